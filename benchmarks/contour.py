"""Score the second paper's methods on pairs of consecutive frames.

    python benchmarks/contour.py DATA [--every 10] [--methods knn-kl-g knn-kl parzen]

DATA holds video/davis/frames/<sequence>/ and video/davis/truth/<sequence>/. The true mask of each pair's first frame
is the reference. Prints the mean IoU on the second frames, and the seconds that a pair takes.
"""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

import regioncli


def pairs(folder: Path, every: int) -> Iterator[tuple[list[np.ndarray], list[np.ndarray]]]:
    for sequence in sorted((folder / "frames").iterdir()):
        paths = sorted(sequence.iterdir())
        for pair in zip(paths[::every], paths[1::every], strict=False):
            truths = [folder / "truth" / sequence.name / f"{path.stem}.png" for path in pair]
            masks = [np.asarray(Image.open(path).convert("L")) > 127 for path in truths]
            if masks[0].any():
                yield [np.asarray(Image.open(path)) for path in pair], masks


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--every", type=int, default=10, help="frames between the starts of pairs")
    parser.add_argument("--methods", nargs="+", default=["knn-kl-g", "knn-kl", "parzen"])
    args = parser.parse_args()
    print("| method | pairs | mean IoU | mean seconds | most seconds |\n|---|---|---|---|---|")
    for method in ["copy", *args.methods]:
        scores, seconds = [], []
        for frames, (given, truth) in pairs(args.data / "video" / "davis", args.every):
            start = time.perf_counter()
            mask = given if method == "copy" else list(regioncli.track_roi(frames, given, method=method))[1].mask
            seconds.append(time.perf_counter() - start)
            scores.append((mask & truth).sum() / max(1, (mask | truth).sum()))
        print(f"| {method} | {len(scores)} | {np.mean(scores):.3f} | {np.mean(seconds):.2f} | {max(seconds):.2f} |")


if __name__ == "__main__":
    main()

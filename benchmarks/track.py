"""Accuracy and speed of `track-roi` beside flow with grabCut and, with --deep, SAM 2.1 tiny.

    python -m benchmarks.track DATA [--deep] [--held-out FOLDER] [--only accuracy speed sam]

DATA holds video/<set>/frames and truth. The networks were fitted on all of DAVIS, so that set is scored only through
FOLDER, the held-out/ that `make weights` leaves.
"""

import argparse
import multiprocessing
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from threadpoolctl import threadpool_limits

from benchmarks.measuring import REGIONCLI, measure, print_header, print_row
from regioncli import networks, track_roi
from regioncli.metrics import boundary_f, iou
from training.data import sequence_names

PEERS = (sys.executable, "-m", "benchmarks.peers")
TIMED = ("bmx-bumps", "horsejump-low", "stroller")
SAM_FRAMES = 8
KINDS = {"default": {}, "fast": {"fast": True}, "deep": {"features": "deep"}}
FLAGS = {"default": [], "one core": ["--jobs", "1"], "fast": ["--fast"], "deep": ["--features", "deep"]}


def _ids(path: Path) -> np.ndarray:
    image = Image.open(path)
    return np.asarray(image) if image.mode == "P" else np.uint8(np.asarray(image.convert("L")) > 127)


def _scores(truths: list[np.ndarray], masks: list[np.ndarray], number: int) -> np.ndarray:
    """J and F by the DAVIS protocol, which leaves out the first and the last frame."""
    pairs = [(truth == number, mask == number) for truth, mask in zip(truths[1:-1], masks[1:-1], strict=True)]
    return np.mean([(iou(*pair), boundary_f(*pair)) for pair in pairs], axis=0)


def _follow(job: tuple[Path, str, str, bool, Path | None]) -> list[np.ndarray]:
    root, name, kind, alone, weights = job
    cv2.setNumThreads(1)
    threadpool_limits(1)
    if weights:
        networks.use_weights(weights)
    frames = [np.asarray(Image.open(path).convert("RGB")) for path in sorted((root / "frames" / name).iterdir())]
    truths = [_ids(path) for path in sorted((root / "truth" / name).iterdir())]
    numbers, scores = np.unique(truths[0])[1:], []
    for group in numbers[:, None] if alone else [numbers]:
        first = truths[0] * np.isin(truths[0], group)
        masks = [result.mask for result in track_roi(frames, first, **KINDS[kind])]
        scores += [_scores(truths, masks, number) for number in group]
    return scores


def accuracy(data: Path, deep: bool, held_out: Path | None) -> None:
    print_header("Set", "Kind", "J", "F")
    kinds = list(KINDS)[: 2 + deep]
    runs = [("davis", kind, False) for kind in kinds if held_out]
    runs += [(name, kind, False) for name in ("segtrack", "multi") for kind in kinds] + [("multi", "default", True)]
    for name, kind, alone in runs:
        root = data / "video" / name
        everything = sorted(path.name for path in (root / "frames").iterdir())
        names = sequence_names(data, held_back=True) if name == "davis" else everything
        weights = held_out if name == "davis" else None
        with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
            scores = np.concatenate(list(pool.map(_follow, [(root, each, kind, alone, weights) for each in names])))
        print_row(name + ", each object alone" * alone, kind, *(f"{score:.3f}" for score in scores.mean(axis=0)))


def _clip(
    root: Path, name: str, folder: Path, count: int | None = None, height: int | None = None
) -> tuple[Path, Path]:
    """A sequence's first frames and first mask, enlarged to `height` if that is given."""
    (folder / "frames").mkdir(parents=True)
    mask = Image.open(min((root / "truth" / name).iterdir()))
    size = (round(mask.width * height / mask.height), height) if height else mask.size
    for path in sorted((root / "frames" / name).iterdir())[:count]:
        if height:
            Image.open(path).resize(size, Image.Resampling.BICUBIC).save(folder / "frames" / path.name, quality=90)
        else:
            (folder / "frames" / path.name).symlink_to(path.resolve())
    mask.resize(size, Image.Resampling.NEAREST).save(folder / "first.png")
    return folder / "frames", folder / "first.png"


def _race(title: str, clips: list[tuple[Path, Path]], method: str, truth: Path | None = None) -> None:
    """`method` is a peer or one of `KINDS`. With `truth`, whose sequences name the clips' folders, J too."""
    costs, frames, overlaps = [], 0, []
    for folder, first in clips:
        out = first.with_name(f"{first.stem}-{method}")
        if method in FLAGS:
            command = *REGIONCLI, "track-roi", folder, first, *FLAGS[method], "--force", "-o", out
            runs = sorted((measure(command) for _ in range(1 if method == "deep" else 3)), key=lambda run: run.seconds)
            costs.append(runs[len(runs) // 2])
        else:
            costs.append(measure([*PEERS, method, folder, first, out]))
        paths = sorted(out.glob("*.png"))
        frames += len(paths)
        if truth:
            truths = [_ids(truth / folder.parent.name / path.name) for path in paths]
            overlaps.append(f"{_scores(truths, list(map(_ids, paths)), 1)[0]:.3f}")
    seconds, megabytes = sum(cost.seconds for cost in costs), max(cost.megabytes for cost in costs)
    print_row(title, method, frames, f"{seconds:.1f}", f"{frames / seconds:.2f}", megabytes, ", ".join(overlaps))


def speed(data: Path, scratch: Path, deep: bool) -> None:
    davis = data / "video/davis"
    clips = [_clip(davis, name, scratch / name) for name in TIMED]
    for method in ["flow-grabcut", *KINDS][: 3 + deep]:
        _race("480p", clips, method)
    _race("480p", clips, "one core")
    for height in (480, 1080, 2160):
        _race(f"one clip at {height}p", [_clip(davis, TIMED[1], scratch / str(height), height=height)], "default")
    frames, first = _clip(data / "video/multi", "schoolgirls", scratch / "seven")
    ids = _ids(first)
    Image.fromarray(ids == np.bincount(ids[ids > 0]).argmax()).save(first.with_name("largest.png"))
    _race("seven objects", [(frames, first)], "default")
    _race("the largest of them", [(frames, first.with_name("largest.png"))], "default")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--deep", action="store_true")
    parser.add_argument("--held-out", type=Path)
    parser.add_argument("--only", nargs="+", default=["accuracy", "speed", "sam"])
    options = parser.parse_args()
    if "accuracy" in options.only:
        accuracy(options.data, options.deep, options.held_out)
    print_header("Clips", "Method", "Frames", "Seconds", "Frames a second", "MB", "J of each clip")
    with tempfile.TemporaryDirectory() as scratch:
        if "speed" in options.only:
            speed(options.data, Path(scratch), options.deep)
        if "sam" in options.only and options.deep:
            davis = options.data / "video/davis"
            clips = [_clip(davis, name, Path(scratch, "short", name), SAM_FRAMES) for name in TIMED[:2]]
            for method in ("sam", "deep"):
                _race(f"480p, {SAM_FRAMES} frames each", clips, method, davis / "truth")


if __name__ == "__main__":
    main()

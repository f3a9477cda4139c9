"""Accuracy and speed of `track-roi` beside flow with grabCut and, with --deep, SAM 2.1 tiny.

    python -m benchmarks.track DATA [--deep] [--weights FOLDER] [--only accuracy speed sam] [--sets NAME ...]

docs/benchmarks.md describes DATA.
"""

import argparse
import sys
import tempfile
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image
from scipy.stats import spearmanr

from benchmarks.measuring import REGIONCLI, measure, print_header, print_row
from regioncli import track_roi
from regioncli.metrics import boundary_f, iou
from regioncli.networks import Weights
from training.data import sequence_names

PEERS = (sys.executable, "-m", "benchmarks.peers")
TIMED = ("bmx-bumps", "horsejump-low", "stroller")
SAM_FRAMES = 8
RUNS = 3
KINDS = {"default": {}, "fast": {"fast": True}, "deep": {"features": "deep"}}
FLAGS = {"default": [], "one core": ["--jobs", "1"], "fast": ["--fast"], "deep": ["--features", "deep"]}
SETS = ("davis", "segtrack", "multi", "cells", "mri")


def _ids(path: Path) -> np.ndarray:
    image = Image.open(path)
    ids = np.asarray(image if image.mode == "P" else image.convert("L"))
    return np.uint8(ids > 127) if image.mode != "P" and ids.max() > 127 else ids


def _scores(truths: list[np.ndarray], masks: list[np.ndarray], number: int, ends: bool = False) -> np.ndarray:
    """J and F by the DAVIS protocol, which leaves out the first and the last frame.

    With `ends`, so are the frames without the object: a cell that divides gets new ids.
    """
    pairs = [(truth == number, mask == number) for truth, mask in zip(truths[1:-1], masks[1:-1], strict=True)]
    return np.array([(iou(*pair), boundary_f(*pair)) for pair in pairs if pair[0].any() or not ends]).reshape(-1, 2)


def _follow(options: dict, path: Path) -> tuple[list, list[tuple[float, float]]]:
    """The scores of each object, and its confidence and J in each frame where it was not lost.

    A volume is followed from its widest slice, and scored by IoU in three dimensions.
    """
    truth = path.parents[1] / "truth" / path.name
    if path.is_dir():
        frames = [np.asarray(Image.open(each).convert("RGB")) for each in sorted(path.iterdir())]
        truths, first = [_ids(each) for each in sorted(truth.iterdir())], 0
    else:
        frames, truths = tifffile.imread(path), list(np.uint8(tifffile.imread(truth) > 0))
        first = int(np.argmax(np.sum(truths, axis=(1, 2))))
    results = list(track_roi(frames, truths[first], reference=first, slices=not path.is_dir(), **options))
    masks, scores = [result.mask for result in results], []
    is_cells = path.parents[1].name == "cells"
    for number in np.unique(truths[first])[1:] if path.is_dir() else ():
        by_frame = _scores(truths, masks, number, is_cells)
        scores += list(by_frame) if is_cells else [by_frame.mean(axis=0)]
    scores = scores or [(iou(np.equal(truths, 1), np.equal(masks, 1)), np.nan)]
    said = [
        (state.confidence, iou(truths[index] == state.id, result.mask == state.id))
        for index, result in enumerate(results)
        for state in result.objects
        if index != first and not state.lost and (not is_cells or state.id in truths[index])
    ]
    return scores, said


def accuracy(data: Path, sets: list[str], kinds: list[str], weights: Path | None) -> None:
    print_header("Set", "Kind", "J", "F", "Confidence", "J of each")
    given = {"weights": Weights({path.stem: path.read_bytes() for path in weights.glob("*.onnx")})} if weights else {}
    for name, kind in product(sets, kinds):
        folder = data / ("volumes/mri/images" if name == "mri" else f"video/{name}/frames")
        clips = [folder / each for each in sequence_names(data, True)] if name == "davis" else sorted(folder.iterdir())
        scores, said = (
            np.concatenate(parts) for parts in zip(*map(partial(_follow, KINDS[kind] | given), clips), strict=True)
        )
        honesty = f"{np.mean(said[:, 0] - said[:, 1]):+.3f}, {spearmanr(said).statistic:.2f}"
        print_row(
            name,
            kind,
            *(f"{score:.3f}" for score in scores.mean(axis=0)),
            honesty,
            " ".join(f"{j:.2f}" for j in scores[:, 0] if name != "cells"),
        )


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
            runs = sorted(
                (measure(command) for _ in range(1 if method == "deep" else RUNS)), key=lambda run: run.seconds
            )
            costs.append(runs[len(runs) // 2])
        else:
            costs.append(measure([*PEERS, method, folder, first, out]))
        paths = sorted(out.glob("*.png"))
        frames += len(paths)
        if truth:
            truths = [_ids(truth / folder.parent.name / path.name) for path in paths]
            overlaps.append(f"{_scores(truths, list(map(_ids, paths)), 1)[:, 0].mean():.3f}")
    seconds, megabytes = sum(cost.seconds for cost in costs), max(cost.megabytes for cost in costs)
    print_row(title, method, frames, f"{seconds:.1f}", f"{frames / seconds:.2f}", megabytes, ", ".join(overlaps))


def _crowd(folder: Path) -> tuple[Path, Path]:
    """Forty frames of 30 drifting discs."""
    (folder / "frames").mkdir(parents=True)
    rng, (rows, columns) = np.random.default_rng(0), np.indices((512, 512))
    centres = np.stack(np.meshgrid(np.arange(6) * 80 + 56, np.arange(5) * 90 + 76), axis=-1).reshape(-1, 2)
    for number, places in enumerate(centres + np.cumsum(rng.normal(0, 1.2, (40, 30, 2)), axis=0)):
        ids = np.max([(np.hypot(columns - x, rows - y) < 20) * (n + 1) for n, (x, y) in enumerate(places)], axis=0)
        Image.fromarray(np.uint8(rng.normal(60, 8, ids.shape) + 90 * (ids > 0))).save(
            folder / f"frames/{number:02}.png"
        )
        if not number:
            Image.fromarray(np.uint8(ids)).save(folder / "first.png")
    return folder / "frames", folder / "first.png"


def speed(data: Path, scratch: Path, deep: bool) -> None:
    davis = data / "video/davis"
    clips = [_clip(davis, name, scratch / name) for name in TIMED]
    for method in ["flow-grabcut", *KINDS][: 3 + deep]:
        _race("480p", clips, method)
    _race("480p", clips, "one core")
    for height in (1080, 2160):
        _race(f"one clip at {height}p", [_clip(davis, TIMED[1], scratch / str(height), height=height)], "default")
    frames, first = _crowd(scratch / "crowd")
    Image.fromarray(_ids(first) == 1).save(first.with_name("one.png"))
    _race("30 cells at 512 x 512", [(frames, first)], "default")
    _race("one of them", [(frames, first.with_name("one.png"))], "default")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--deep", action="store_true")
    parser.add_argument("--weights", type=Path, help="a folder of networks to score in place of the shipped ones")
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    parser.add_argument("--kinds", nargs="+", choices=KINDS)
    parser.add_argument("--only", nargs="+", default=["accuracy", "speed", "sam"])
    options = parser.parse_args()
    if "accuracy" in options.only:
        accuracy(options.data, options.sets, options.kinds or list(KINDS)[: 2 + options.deep], options.weights)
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

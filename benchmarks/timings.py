"""Time and peak memory of every command, method, format and output, on a small, a usual and a ten times larger input.

    python -m benchmarks.timings [--deep] [WORD ...]

The inputs are the sample data, scaled. With WORDs, only the rows whose name holds one of them are run.
"""

import argparse
import shutil
import sys
import tempfile
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path

import cv2
import numpy as np
import tifffile
from PIL import Image

from benchmarks.measuring import REGIONCLI, measure, print_header, print_row
from regioncli.files.video import mp4_writer

SAMPLES = Path(__file__).parents[1] / "sample_data"
SIZES = {"320 x 240": (320, 240), "800 x 600": (800, 600), "2528 x 1896": (2528, 1896)}
FRAMES = 10
_API = """import sys, numpy, regioncli
arrays = [numpy.load(path, mmap_mode="r") for path in sys.argv[2:]]
result = getattr(regioncli, sys.argv[1])(*arrays)
for _ in result if sys.argv[1] == "track_roi" else (): pass"""


def _scaled(path: Path, size: tuple[int, int]) -> Image.Image:
    image = Image.open(path)
    return image.resize(size, Image.Resampling.BICUBIC if path.suffix == ".jpg" else Image.Resampling.NEAREST)


def make_inputs(folder: Path, size: tuple[int, int]) -> None:
    image, mask = _scaled(SAMPLES / "images/horse.jpg", size), _scaled(SAMPLES / "masks/horse.png", size)
    for part, picture, name in (("images", image, "a.jpg"), ("masks", mask, "a.png")):
        (folder / part).mkdir(parents=True)
        picture.save(folder / part / name, quality=92)
    for suffix in ("png", "webp", "bmp"):
        image.save(folder / f"a.{suffix}", compress_level=1, method=0)
    pixels = np.asarray(image)
    tifffile.imwrite(
        folder / "a.tif", np.dstack([pixels, pixels[..., :2]]).astype(np.uint16) * 16, planarconfig="contig"
    )
    cv2.imwrite(str(folder / "soft.png"), cv2.blur(np.asarray(mask.convert("L")), (size[0] // 40,) * 2))
    labels = _scaled(SAMPLES / "labels/horse.png", size)
    labels.save(folder / "labels.png")
    (folder / "frames").mkdir()
    frames = [_scaled(path, size) for path in sorted((SAMPLES / "clip/frames").iterdir())[:FRAMES]]
    with mp4_writer(folder / "clip.mp4", Fraction(25), size[::-1]) as append:
        for number, frame in enumerate(frames):
            frame.save(folder / f"frames/{number}.jpg", quality=92)
            append(np.asarray(frame))
    first = _scaled(SAMPLES / "clip/first.png", size)
    first.save(folder / "first.png")
    for name, array in {"a": pixels, "mask": mask, "labels": labels, "clip": np.stack(frames), "first": first}.items():
        np.save(folder / f"{name}.npy", np.asarray(array))
    for kind, name in {"coco": "coco.json", "cvat": "cvat.xml", "yolo": "yolo", "labelme": "labelme"}.items():
        measure([*REGIONCLI, "refine", folder / "images", folder / "masks", "--format", kind, "-o", folder / name])


def rows(folder: Path, deep: bool) -> Iterator[tuple[str, list[object]]]:
    """Each row's name and command."""
    out, pair = folder / "out", (folder / "images", folder / "masks")
    refine, to = (*REGIONCLI, "refine"), ("-o", out / "result")
    yield "only read and write (OpenCV)", [sys.executable, "-m", "benchmarks.peers", "copy", *pair, out]
    yield "refine", [*refine, *pair, *to]
    yield "refine, API", [sys.executable, "-c", _API, "refine", folder / "a.npy", folder / "mask.npy"]
    for method in ("kde", "gmm", "snakes"):
        yield f"refine --method {method}", [*refine, *pair, "--method", method, *to]
    for suffix in ("png", "webp", "bmp", "tif", "npy"):
        yield f"refine, {suffix} image", [*refine, folder / f"a.{suffix}", folder / "masks/a.png", *to]
    yield "refine, soft mask", [*refine, folder / "images/a.jpg", folder / "soft.png", *to]
    for name, suffix in {"coco": ".json", "cvat": ".xml", "yolo": "", "labelme": ""}.items():
        yield f"refine, {name}", [*refine, pair[0], folder / f"{name}{suffix}", "-o", out / f"result{suffix}"]
    for option, path in {"overlay": "o", "cutout": "c", "soft": "s", "report": "review.html"}.items():
        yield f"refine --{option} {Path(path).suffix}".strip(), [*refine, *pair, *to, f"--{option}", out / path]
    yield "evaluate", [*REGIONCLI, "evaluate", folder / "masks/a.png", folder / "soft.png"]
    resegment = (*REGIONCLI, "resegment-labels", folder / "images/a.jpg")
    yield "resegment-labels", [*resegment, folder / "labels.png", *to]
    yield (
        "resegment-labels, API",
        [sys.executable, "-c", _API, "resegment_labels", folder / "a.npy", folder / "labels.npy"],
    )
    yield "resegment-labels --method kde", [*resegment, folder / "labels.png", "--method", "kde", *to]
    yield "resegment-labels, no labels", [*resegment, *to]
    track = (*REGIONCLI, "track-roi", folder / "frames", folder / "first.png", *to)
    yield "track-roi", [*track]
    yield "track-roi, API", [sys.executable, "-c", _API, "track_roi", folder / "clip.npy", folder / "first.npy"]
    yield "track-roi, mp4", [*REGIONCLI, "track-roi", folder / "clip.mp4", folder / "first.png", *to]
    yield "track-roi --overlay .mp4", [*track, "--overlay", out / "preview.mp4"]
    for method in ("knn-kl-g", "knn-kl", "parzen"):
        yield f"track-roi --method {method}", [*track, "--method", method]
    if deep:
        yield "refine --features deep", [*refine, *pair, "--features", "deep", *to]
        yield "track-roi --features deep", [*track, "--features", "deep"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--deep", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folders = [Path(scratch, str(index)) for index in range(len(SIZES))]
        for folder, size in zip(folders, SIZES.values(), strict=True):
            make_inputs(folder, size)
        print_header("Seconds, MB", *SIZES)
        for row in zip(*(rows(folder, options.deep) for folder in folders), strict=True):
            name, cells = row[0][0], []
            if options.words and not any(word in name for word in options.words):
                continue
            for folder, (_, command) in zip(folders, row, strict=True):
                (folder / "out").mkdir()
                cost = measure(command)
                cells.append(f"{cost.seconds:.2f}, {cost.megabytes}")
                shutil.rmtree(folder / "out")
            print_row(name, *cells)


if __name__ == "__main__":
    main()

"""Annotation files: speed on a large COCO set, and what writing polygons costs in accuracy.

    python -m benchmarks.annotations speed DATA --images 5000 --objects 36000 [-- OPTIONS OF refine]
    python -m benchmarks.annotations polygons DATA

DATA holds stills/duts/images and stills/duts/truth.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from regioncli.datasets import patches
from regioncli.datasets.canvas import Canvas
from regioncli.datasets.model import Tag
from regioncli.datasets.regions import Object
from regioncli.datasets.registry import format_named
from regioncli.results import Patch

SIZE = 480, 640
# The side of the square that an object's photograph is scaled into, and how often: small ones are most common in COCO.
SIDES, SHARES = (48, 110, 240), (0.41, 0.34, 0.25)
LASSO_VERTICES = 12
ROUGH_SHARE = 0.02  # of that side: how far a rough polygon may stray


def read_stills(data: Path, count: int) -> list[tuple[np.ndarray, np.ndarray]]:
    folder = data / "stills/duts"
    return [
        (np.asarray(Image.open(path).convert("RGB")), np.asarray(Image.open(folder / f"truth/{path.stem}.png")) > 0)
        for path in sorted((folder / "images").iterdir())[:count]
    ]


def shrunk(mask: np.ndarray, side: int) -> np.ndarray:
    return cv2.resize(mask.astype(np.float32), (side, side), interpolation=cv2.INTER_AREA) > 0.5


def make_set(data: Path, folder: Path, images: int, objects: int) -> None:
    """Photographs pasted small onto larger ones, each with a rough polygon around its object."""
    stills, rng = read_stills(data, 300), np.random.default_rng(0)
    (folder / "images").mkdir()
    pages, coco = [], format_named("coco")
    for number, count in enumerate(np.diff(np.linspace(0, objects, images + 1).round().astype(int))):
        scene, entries = cv2.resize(stills[rng.integers(len(stills))][0], SIZE[::-1]), []
        for side in sorted(rng.choice(SIDES, count, p=SHARES).tolist(), reverse=True):
            photograph, mask = stills[rng.integers(len(stills))]
            top, left = (int(rng.integers(length - side)) for length in SIZE)
            pasted = cv2.resize(photograph, (side, side), interpolation=cv2.INTER_AREA)
            scene[Patch(top, left, pasted).window] = pasted
            rough = Object(Tag("", "object"), patches.cropped(shrunk(mask, side), top, left))
            entries.append(coco.new_page(f"{number}.jpg", Canvas(SIZE, SIZE, tolerance=ROUGH_SHARE * side), [rough]))
        Image.fromarray(scene).save(folder / f"images/{number}.jpg", quality=90)
        entries[0].entries.extend(entry for page in entries[1:] for entry in page.entries)
        pages.append(entries[0])
    (folder / "instances.json").write_bytes(coco.create(pages, pages[0].categories))


def speed(data: Path, images: int, objects: int, options: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        make_set(data, Path(folder), images, objects)
        command = [sys.executable, "-m", "regioncli", "refine", "images", "instances.json", "-o", "out.json", *options]
        used = 0.0
        for run in ("first run", "nothing to do"):
            started = time.perf_counter()
            subprocess.run(command, cwd=folder, check=True)
            seconds, usage = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
            print(
                f"{run}: {seconds:.1f} s, {objects / seconds:.0f} objects a second, "
                f"{usage.ru_utime + usage.ru_stime - used:.1f} s of CPU, largest process {usage.ru_maxrss >> 10} MB"
            )
            used = usage.ru_utime + usage.ru_stime


def polygons(data: Path) -> None:
    """True masks over 1,000 pixels, at their own size and small, written as polygons and filled again."""
    masks = [each for _, mask in read_stills(data, 100) for each in (mask, shrunk(mask, 100)) if each.sum() > 1000]
    print(f"{len(masks)} objects\nformat   tolerance  lowest IoU  mean IoU  vertices  approxPolyDP  mean shift")
    for format, tolerance in [
        *((name, 0.5) for name in ("coco", "yolo", "labelme")),
        ("coco", 1),
        ("coco", 2),
        ("coco", None),
    ]:
        figures = []
        for mask in masks:
            given = Object(Tag("", vertices=LASSO_VERTICES), patches.cropped(mask))
            codec, canvas = format_named(format), Canvas(mask.shape, mask.shape, tolerance=tolerance)
            page = codec.new_page("", canvas, [given])
            (back,) = codec.objects(page, canvas)
            vertices = sum(codec.describe(page, index).vertices for index in range(len(page.entries)))
            contours, _ = cv2.findContours(mask.astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
            peer = sum(len(cv2.approxPolyDP(contour, tolerance or 1, True)) for contour in contours)
            filled = patches.seen_through(back.patch, 0, 0, mask.shape)
            shift = np.argwhere(filled).mean(axis=0) - np.argwhere(mask).mean(axis=0)
            figures.append([patches.iou(back.patch, given.patch), vertices, peer, *shift])
        lowest, (overlap, vertices, peer, *shift) = np.min(figures, axis=0)[0], np.mean(figures, axis=0)
        print(f"{format:8} {tolerance or 'default':>9} {lowest:11.4f} {overlap:9.4f}", end=" ")
        print(f"{vertices:9.0f} {peer:13.0f} {np.hypot(*shift):11.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["speed", "polygons"])
    parser.add_argument("data", type=Path)
    parser.add_argument("--images", type=int, default=500)
    parser.add_argument("--objects", type=int, default=3600, help="at least as many as images")
    arguments, options = parser.parse_known_args()
    if arguments.what == "speed":
        speed(arguments.data, arguments.images, arguments.objects, [option for option in options if option != "--"])
    else:
        polygons(arguments.data)


if __name__ == "__main__":
    main()

"""Folders of frames for tests of `track-roi`, and running it."""

import csv
from pathlib import Path

import numpy as np
from click.testing import CliRunner
from PIL import Image

from regioncli.cli import main
from tests.tracking.paper_scenes import BLUE, RED, disc_mask, iou, painted

PALETTE = [0, 0, 0, 128, 0, 0, 0, 128, 0, 0, 0, 128] + [0] * 756


def true_ids(number, objects=1):
    first, second = disc_mask((64, 96), 14 + 3 * number, 20, 11), disc_mask((64, 96), 80 - 3 * number, 48, 10)
    return (first + 3 * second * (objects > 1)).astype(np.uint8)


def frame(number, objects=1):
    ids = true_ids(number, objects)
    return painted(ids.shape, [(ids == 1, RED), (ids == 3, BLUE)], number)


def save(path, pixels, palette=None):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    image = Image.fromarray(pixels)
    if palette:
        image.putpalette(palette)
    image.save(path)


def save_frames(numbers, folder="frames", objects=1):
    for number in numbers:
        save(f"{folder}/f{number}.png", frame(number, objects))


def save_mask(path, number):
    save(path, true_ids(number) * np.uint8(255))


def load(path):
    return np.asarray(Image.open(path))


def worst_iou(numbers, folder="out"):
    return min(iou(load(f"{folder}/f{number}.png"), true_ids(number)) for number in numbers)


def track(arguments, status=0, method="adaptive"):
    """Returns what was printed."""
    result = CliRunner().invoke(main, ["track-roi", "--method", method, *arguments.split()], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def report(path="out/report.csv"):
    with Path(path).open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def column(name, path="out/report.csv"):
    return [row[name] for row in report(path)]


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).glob("[!.]*")}

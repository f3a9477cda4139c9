"""A scene with a ring and a disc that the image's edge cuts, and ways to run commands on it."""

import csv
import json

import numpy as np
from PIL import Image

from regioncli.datasets.pairing import reader_of
from regioncli.datasets.registry import open_dataset
from regioncli.files.images import read_image
from regioncli.settings.batch import MaskOptions
from tests.adaptive.scenes import BLUE, RED, disc, painted
from tests.batch.running import invoke

SIZE = (120, 200)
RING, DISC, CUT = (
    disc(SIZE, 50, 60, 42) & ~disc(SIZE, 50, 60, 16),
    disc(SIZE, 130, 40, 26),
    disc(SIZE, 195, 90, 25),
)
IMAGE = painted((RING, RED), (DISC | CUT, BLUE))


def circle(x, y, radius):
    angles = np.linspace(0, 2 * np.pi, 24, endpoint=False)
    return np.column_stack([np.cos(angles), np.sin(angles)]) * radius + (x + 0.5, y + 0.5)


def saved(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, np.ndarray):
        Image.fromarray(content).save(path)
    else:
        path.write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")
    return path


def succeed(*arguments):
    done = invoke(*arguments, "--jobs", 1)
    assert done.exit_code == 0, done.output
    return done.output


def fail(*arguments):
    done = invoke(*arguments, "--jobs", 1)
    assert done.exit_code in (1, 2)
    return done.output


def rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def objects(path, image):
    """The label and the mask of each shape with an area, as the file's format reads them."""
    dataset = open_dataset(path)
    regions, found = reader_of(dataset, MaskOptions()).read(dataset.references[0], read_image(image)), []
    for item in regions.as_objects():
        if item.has_area:
            found.append((item.tag.label, mask := np.zeros(regions.size, bool)))
            mask[item.patch.window] = item.patch.values
    return found

"""What only a whole set can tell: the form of its rows, and its splits."""

import numpy as np
import pytest
import yaml

from regioncli.datasets.pairing import reader_of
from regioncli.datasets.registry import open_dataset
from regioncli.settings.batch import MaskOptions
from tests.datasets.discs import DISC, IMAGE, circle, saved, succeed

TURNED = "0 0.5 0.2 0.8 0.5 0.5 0.8 0.2 0.5"
UPRIGHT = "0 0.2 0.2 0.8 0.2 0.8 0.8 0.2 0.8"
POSE = "0 0.5 0.5 0.2 0.2 0.41 0.41 0.59 0.59 0.41 0.59 0.59 0.41"
HUDDLED_POSE = "0 0.5 0.5 0.2 0.2 0.51 0.51 0.52 0.55 0.55 0.52 0.56 0.56"
POLYGONS = [" ".join(map(str, [0, *(circle(50, 50, 30)[::step] / 100).ravel()])) for step in (1, 2, 3)]


def kind_of(row, others, folder):
    for number, text in enumerate([row, *others]):
        saved(folder / f"{number}.txt", f"{text}\n{text}\n")
    dataset = open_dataset(folder)
    return reader_of(dataset, MaskOptions()).read(dataset.references[0]).objects[0].tag.kind


@pytest.mark.parametrize(
    ("row", "others", "alone", "in_the_set"),
    [
        (TURNED, POLYGONS, "box", "polygon"),
        (POSE, POLYGONS, "other", "polygon"),
        (UPRIGHT, [TURNED] * 2, "polygon", "box"),
        (HUDDLED_POSE, [POSE] * 2, "polygon", "other"),
    ],
)
def test_a_doubtful_file_goes_by_the_rest_of_its_set(tmp_path, row, others, alone, in_the_set):
    assert (kind_of(row, [], tmp_path), kind_of(row, others, tmp_path)) == (alone, in_the_set)


@pytest.mark.parametrize(
    "splits",
    [
        {"train": "Train", "val": "Validation", "test": "Test"},
        {"train": "images/train2017", "val": "images/val2017"},
        {"train": "site", "val": "valid"},
    ],
)
def test_a_conversion_keeps_held_out_images_out_of_training(tmp_path, splits):
    for folder in splits.values():
        saved(tmp_path / f"i/{folder}/a.png", IMAGE)
        saved(tmp_path / f"m/{folder}/a.png", DISC * np.uint8(255))
    succeed("refine", tmp_path / "i", tmp_path / "m", "-o", tmp_path / "out", "--format", "yolo")
    written = yaml.safe_load((tmp_path / "out/dataset.yaml").read_text())
    assert written == {split: f"./{folder}" for split, folder in splits.items()} | {"names": {0: "object"}}

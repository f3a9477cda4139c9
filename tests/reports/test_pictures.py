import json

import cv2
import numpy as np
import pytest
from PIL import Image

from benchmarks.small_inputs import disc_image, disc_region, rough_disc, save
from regioncli.reports.cutout import cutout
from regioncli.reports.pictures import AFTER_RGB, BEFORE_RGB, overlay
from regioncli.results import Patch
from tests.batch.running import invoke

RED, GREEN = np.array([210, 30, 40]), np.array([20, 200, 60])


def blended_disc(side, blur):
    rows, columns = np.indices((side, side))
    alpha = cv2.GaussianBlur((np.hypot(rows - side / 2, columns - side / 2) < 0.4 * side).astype(float), (0, 0), blur)
    return np.rint(alpha[..., None] * RED + (1 - alpha[..., None]) * GREEN).astype(np.uint8), alpha


@pytest.mark.parametrize("overshoot", [0, 1])
def test_a_cutout_recovers_the_true_opacity_and_leaves_no_halo(overshoot):
    image, alpha = blended_disc(450, blur=0.6)
    mask = cv2.dilate(
        (alpha > 0.5).astype(np.uint8), cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3)), iterations=overshoot
    )
    picture = cutout(image, mask).astype(float)
    opacity, edge = picture[..., 3] / 255, (alpha > 0.02) & (alpha < 0.98)
    assert np.abs(opacity - alpha)[edge].mean() < 0.06
    assert (opacity[..., None] * np.abs(picture[..., :3] - RED)).max() < 20
    assert not picture[alpha < 1e-9].any() and (picture[alpha > 1 - 1e-9] == [*RED, 255]).all()


def test_a_cutout_has_soft_edges_where_colours_cannot_tell():
    opacity = cutout(np.full((64, 96), 90, np.uint8), disc_region())[..., 3]
    assert np.array_equal(opacity > 127, disc_region()) and len(np.unique(opacity)) > 8


def test_a_cutout_keeps_a_line_of_one_pixel():
    mask = np.eye(40, dtype=bool)
    assert cutout(np.where(mask[..., None], RED, GREEN).astype(np.uint8), mask)[mask, 3].min() > 240


def test_an_overlay_draws_both_outlines_and_those_of_overlapping_objects():
    square = np.ones((10, 10), bool)
    picture = overlay(
        np.zeros((40, 40), np.uint16), [Patch(25, 25, square)], [Patch(2, 2, square), Patch(6, 6, square)]
    )
    assert [tuple(picture[at]) for at in ((25, 30), (11, 8), (8, 6), (8, 8))] == [
        BEFORE_RGB,
        AFTER_RGB,
        AFTER_RGB,
        (0, 0, 0),
    ]


@pytest.mark.parametrize("annotated", [False, True])
def test_refine_writes_each_kind_of_picture(tmp_path, monkeypatch, annotated):
    monkeypatch.chdir(tmp_path)
    save(tmp_path / "images/a/disc.png", disc_image())
    save(tmp_path / "masks/a/disc.png", rough_disc())
    entry = {"id": 1, "image_id": 1, "segmentation": [[25, 12, 60, 12, 60, 46, 25, 46]]}
    (tmp_path / "in.json").write_text(
        json.dumps({"images": [{"id": 1, "file_name": "a/disc.png"}], "annotations": [entry]})
    )
    folders = ["--overlay", "overlay", "--cutout", "cutout", "--soft", "soft"]
    assert invoke("refine", "images", "in.json" if annotated else "masks", "-o", "out", *folders).exit_code == 0
    drawn, cut, soft = (np.asarray(Image.open(f"{kind}/a/disc.png")) for kind in folders[1::2])
    assert np.array_equal(cut[..., 3] > 127, disc_region()) and np.array_equal(soft > 127, disc_region())
    assert tuple(drawn[29, 23]) == AFTER_RGB and (drawn == BEFORE_RGB).all(axis=2).any()

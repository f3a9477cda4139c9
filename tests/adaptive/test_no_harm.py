"""The default refiner where the image says little, on real images, and on several regions at once."""

from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from regioncli import refine, refine_objects
from regioncli.refining.adaptive import Refiner
from regioncli.results import Patch
from regioncli.settings.adaptive import AdaptiveSettings
from tests.adaptive.scenes import BLUE, GREEN, GREY, RED, disc, grown, iou, painted
from tests.adaptive.test_refine import sample

PHOTOS = Path(__file__).parents[2] / "sample_data/photos"
SHAPE = 160, 200
ROWS, COLUMNS = np.ogrid[-80:80, -100:100]
BLOB = np.hypot(ROWS, COLUMNS) < 48 + 7 * np.sin(5 * np.arctan2(ROWS, COLUMNS))


def photo(name):
    image, rough, truth = (
        np.asarray(Image.open(next(PHOTOS.glob(f"{part}/{name}.*")))) for part in ("images", "masks", "truth")
    )
    return image, rough > 0, truth > 0


def mottled(seed, sigma=2.0, depth=14):
    noise = cv2.GaussianBlur(np.random.default_rng(seed).normal(0, 1, SHAPE), (0, 0), sigma)
    return 120 + depth * noise / noise.std()


def outlines(mask):
    return len(cv2.findContours(mask.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0])


@pytest.mark.parametrize(("name", "floor"), [("astronaut", 0.972), ("coffee", 0.983), ("rocket", 0.88), ("cell", 0.93)])
def test_real_images_reach_their_floor_and_their_ground_truth_is_kept(name, floor):
    image, rough, truth = photo(name)
    result = refine(image, rough).mask
    assert iou(truth, result) >= max(floor, iou(truth, rough)) and outlines(result) <= 2
    assert iou(truth, refine(image, truth).mask) > 0.99


@pytest.mark.parametrize("seed", range(6))
def test_without_evidence_the_mask_stays(seed):
    result = refine(mottled(seed, sigma=1 + seed).clip(0, 255).astype(np.uint8), BLOB).mask
    assert iou(BLOB, result) > 0.99 and outlines(result) == 1


@pytest.mark.parametrize("seed", range(6))
def test_a_good_mask_of_a_faint_lesion_is_not_spoilt(seed):
    lesion = cv2.GaussianBlur(np.roll(BLOB, 2, seed % 2) * 25.0, (0, 0), 6)
    result = refine((mottled(seed, depth=6) - lesion).clip(0, 255).astype(np.uint8), BLOB).mask
    assert iou(BLOB, result) > 0.99 and outlines(result) == 1


def test_the_confidences_follow_the_true_iou():
    image, _, truth = photo("coffee")
    masks = truth, np.roll(truth, 6, 1), np.roll(truth, 25, 1), grown(truth, -30)
    results = [refine(image, mask) for mask in masks]
    for mask, result in zip(masks, results, strict=True):
        assert result.given_confidence == pytest.approx(iou(truth, mask), abs=0.06)
        assert result.confidence == pytest.approx(iou(truth, result.mask), abs=0.06)
    assert (np.diff([result.given_confidence for result in results]) < 0).all()


def test_a_part_that_a_network_missed_is_mended():
    image, _, truth = photo("coffee")
    bitten = cv2.GaussianBlur(np.float32(truth & ~disc(truth.shape, 150, 280, 60)), (0, 0), 4) > 0.5
    assert 1 - iou(truth, refine(image, bitten).mask) < 0.4 * (1 - iou(truth, bitten))


def test_growth_is_never_cut_straight_where_a_window_ends():
    bar = np.zeros((120, 900), bool)
    bar[45:75] = True
    rough = bar & disc(bar.shape, 450, 60, 40)
    result = refine(painted((bar, RED)), cv2.GaussianBlur(np.float32(rough), (0, 0), 9)).mask
    heights = result.sum(axis=0)
    assert result[60].all() or np.abs(np.diff(heights)).max() < 28


def street():
    """Sky above a wall and a hedge, above a pavement; every border is drawn a little off."""
    truth = np.zeros(SHAPE, np.uint8)
    truth[40:, :100], truth[40:, 100:], truth[110:], truth[60:140, 40:70] = 1, 2, 3, 4
    colors = BLUE, RED, GREEN, GREY, (230, 220, 60)
    image = painted(*((truth == number, color) for number, color in enumerate(colors)))
    return image, np.hstack([truth[:, :4], truth[:, :-4]]), truth


def test_in_a_map_that_fills_the_image_zero_is_a_class_like_any_other():
    image, rough, truth = street()
    result = refine(image, rough).mask
    assert not (result[50:] == 0).any() and (result != truth).sum() < 0.25 * (rough != truth).sum()


@pytest.mark.parametrize("keep", [(1, 2, 3, 4), (2, 4), (4,)], ids=["filled", "on a background", "one object"])
def test_adding_one_to_every_id_changes_nothing(keep):
    image, rough, _ = street()
    rough = rough * np.isin(rough, keep)
    assert (refine(image, rough + 1, mask_kind="ids").mask == refine(image, rough, mask_kind="ids").mask + 1).all()


def test_touching_objects_of_one_colour_stay_apart_and_leave_no_gap():
    both = disc(SHAPE, 75, 80, 35) | disc(SHAPE, 125, 80, 35)
    left, right = both & (COLUMNS < 0), both & (COLUMNS >= 0)
    first, second = (
        each.mask for each in refine_objects(painted((both, RED)), [left & grown(both, -3), right & grown(both, -3)])
    )
    assert not (first & second).any() and iou(both, first | second) > 0.97
    assert min(iou(left, first), iou(right, second)) > 0.93


def test_boxes_that_overlap_share_out_the_pixels():
    both = disc(SHAPE, 75, 80, 35) | disc(SHAPE, 125, 80, 35)
    first, second = (
        each.mask for each in refine_objects(painted((both, RED)), boxes=[(40, 45, 111, 116), (90, 45, 161, 116)])
    )
    assert not (first & second).any() and iou(both, first | second) > 0.93


def test_an_object_within_another_stays_within_it():
    outer, inner = disc(SHAPE, 100, 80, 60), disc(SHAPE, 100, 80, 15)
    found = refine_objects(painted((outer, RED), (inner, (230, 90, 60))), [np.roll(outer, 3, 0), np.roll(inner, 2, 1)])
    assert iou(inner, found[1].mask) > 0.9 and found[0].mask[inner].all()


def test_a_box_is_not_taken_for_the_shape_of_its_object():
    image, _, truth = photo("astronaut")
    left, top, width, height = cv2.boundingRect(truth.astype(np.uint8))
    assert iou(truth, refine_objects(image, boxes=[(left, top, left + width, top + height)])[0].mask) > 0.92


def test_a_mask_far_off_its_object_takes_several_passes_to_it():
    image, _, truth = sample("horse")
    assert iou(truth, refine(image, np.roll(truth, int(0.2 * truth.sum() ** 0.5), 1)).mask) > 0.975


def test_the_network_is_shown_the_neighbours():
    image, _, truth = photo("coffee")
    own = cv2.GaussianBlur(np.uint8(truth & ~disc(truth.shape, 150, 280, 60)) * 255, (0, 0), 4)
    other, refiner = np.uint8(truth & (own < 128)) * 255, Refiner(image, AdaptiveSettings())
    alone, beside = (refiner.propose(Patch(0, 0, own), each, False) for each in (None, other.__getitem__))
    assert np.count_nonzero(beside.probability != alone.probability) > 1000

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from regioncli import refine
from regioncli.errors import InputError, UsageError
from regioncli.refining.api import refine_patches
from regioncli.results import Patch
from tests.adaptive.scenes import BLUE, GREY, RED, disc, grown, iou, painted

SAMPLES = Path(__file__).parents[2] / "sample_data"
SHAPE = 128, 160
DISC = disc(SHAPE, 80, 64, 36)
IMAGE = painted((DISC, RED))
SHIFTED = np.roll(DISC, (3, 4), (0, 1))


def sample(name):
    folders = {"images": "jpg", "masks": "png", "truth": "png"}
    image, rough, truth = (np.asarray(Image.open(SAMPLES / f"{part}/{name}.{kind}")) for part, kind in folders.items())
    return image, rough > 0, truth > 0


@pytest.mark.parametrize(
    "rough",
    [
        grown(DISC, 4),
        grown(DISC, -4),
        grown(DISC, 10),
        SHIFTED,
        DISC[4::8, 4::8].repeat(8, 0).repeat(8, 1),
        cv2.GaussianBlur(np.float32(SHIFTED), (0, 0), 3),
    ],
    ids=["loose", "tight", "lasso", "displaced", "blocky", "soft"],
)
def test_each_kind_of_rough_mask_lands_on_the_edge(rough):
    assert iou(DISC, refine(IMAGE, rough).mask) > 0.98


@pytest.mark.parametrize("name", ["horse", "leaf", "pebbles", "wreath"])
def test_the_samples_lose_three_quarters_of_their_error_and_their_truth_is_left_alone(name):
    image, rough, truth = sample(name)
    assert 1 - iou(truth, refine(image, rough).mask) < 0.25 * (1 - iou(truth, rough))
    assert iou(truth, refine(image, truth).mask) > 0.99


@pytest.mark.parametrize(
    "image",
    [
        IMAGE[..., 0],
        IMAGE.astype(np.uint16) * 16,
        IMAGE / 255,
        np.where(disc(SHAPE, 40, 30, 2)[..., None], np.nan, IMAGE.astype(np.float32)),
        np.dstack([IMAGE, np.full(SHAPE, 255, np.uint8)]),
        np.dstack([np.random.default_rng(0).normal(500, 80, (*SHAPE, 7)), IMAGE[..., 0] / 20]),
    ],
    ids=["grey", "12 of 16 bits", "float", "NaN", "opaque alpha", "only the eighth band tells"],
)
def test_any_depth_and_band_count_serves(image):
    assert iou(DISC, refine(image, SHIFTED).mask) > 0.97


def test_holes_and_pieces_survive():
    truth = (DISC & ~disc(SHAPE, 80, 64, 14)) | disc(SHAPE, 140, 20, 9)
    result = refine(painted((truth, RED)), np.roll(truth, 2, 1)).mask
    assert iou(truth, result) > 0.97


@pytest.mark.parametrize("radius", [20, 300])
def test_a_ring_two_pixels_wide_is_no_worse(radius):
    shape, middle = (2 * radius + 40,) * 2, radius + 20
    ring = disc(shape, middle, middle, radius) & ~disc(shape, middle, middle, radius - 2)
    image = painted((ring, RED))
    assert iou(ring, refine(image, ring).mask) > 0.99
    assert iou(ring, refine(image, grown(ring, 1)).mask) >= iou(ring, grown(ring, 1))


def test_an_object_cut_by_the_edge_stays_at_the_edge():
    truth = disc(SHAPE, 5, 10, 50)
    result = refine(painted((truth, RED)), grown(truth, 4)).mask
    assert iou(truth, result) > 0.98 and result[0, :40].all()


def test_a_hundred_small_objects_are_each_refined():
    truth = np.tile(disc((40, 40), 20, 20, 7), (10, 10))
    assert iou(truth, refine(painted((truth, RED)), np.roll(truth, 2, 0)).mask) > 0.93


def test_the_outline_does_not_depend_on_the_canvas():
    truth = disc((2048, 2048), 1000, 1000, 6)
    image, rough, window = painted((truth, RED)), np.roll(truth, 2, 0), np.s_[968:1032, 968:1032]
    small = refine(image[window], rough[window]).mask
    assert (refine(image, rough).mask[window] == small).all() and iou(truth[window], small) > 0.9


def test_a_large_object_gets_teeth_that_the_working_scale_cannot_show():
    rows, columns = np.ogrid[-800:800, -800:800]
    truth = np.hypot(rows, columns) < 600 + 4 * np.sin(200 * np.arctan2(rows, columns))
    result = refine(painted((truth, RED)), disc(truth.shape, 815, 790, 620)).mask
    assert (result != truth).sum() < 0.03 * (disc(truth.shape, 800, 800, 600) != truth).sum()


def test_classes_keep_their_ids_and_share_out_the_pixels():
    truth = np.broadcast_to(np.array([3, 7, 200], np.uint16).repeat([50, 60, 50]), SHAPE)
    rough = np.array([3, 7, 200], np.uint16).repeat([54, 52, 54])[None].repeat(SHAPE[0], 0)
    result = refine(painted((truth == 3, RED), (truth == 7, BLUE)), rough).mask
    assert result.dtype == np.uint16 and set(np.unique(result)) == {3, 7, 200}
    assert (result != truth).sum() < 0.1 * (rough != truth).sum()


def test_an_ignored_area_neither_grows_nor_shrinks():
    rough = SHIFTED.astype(np.uint8)
    rough[:, :55] = 255
    result = refine(IMAGE, rough, ignore=255).mask
    assert ((result == 255) == (rough == 255)).all()
    assert iou(DISC[:, 55:], result[:, 55:] == 1) > 0.97


def test_a_box_gives_the_object_in_it():
    box = Patch(28, 44, np.ones((73, 73), bool))
    found = refine_patches(painted((DISC, RED), ground=GREY), [box], boxes=[True])[0].probability
    assert iou(DISC[found.window], found.values > 127) > 0.97


@pytest.mark.parametrize("method", ["adaptive", "kde"])
@pytest.mark.parametrize("mask", [DISC & False, DISC | True, disc(SHAPE, 9, 9, 0)], ids=["empty", "full", "one pixel"])
def test_masks_with_nothing_to_refine_pass_through(mask, method):
    assert (refine(IMAGE, mask, method=method).mask == mask).all()


def test_confidence_is_lower_where_the_image_says_less():
    faint = painted((DISC, (54, 150, 60)), noise=25)
    assert refine(faint, SHIFTED).confidence < refine(IMAGE, SHIFTED).confidence - 0.02


def test_the_result_is_the_same_on_any_thread_after_any_other():
    image, rough, _ = sample("horse")
    first = refine(image, rough)
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(refine, [IMAGE, image] * 3, [SHIFTED, rough] * 3))
    assert all((result.probability == first.probability).all() for result in results[1::2])


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.integers(0, 999), st.integers(1, 70), st.integers(1, 70), st.integers(1, 6), st.integers(1, 4))
def test_any_input_keeps_its_shape_its_ids_and_itself(seed, height, width, bands, classes):
    rng = np.random.default_rng(seed)
    image = rng.integers(0, 256, (height, width, bands), np.uint8) * np.uint8(seed % 5 > 0)
    ids = rng.integers(0, classes + 1, (6, 6), np.uint8)
    mask = cv2.resize(ids, (width, height), interpolation=cv2.INTER_NEAREST)
    image.flags.writeable = mask.flags.writeable = False
    result = refine(image, mask, mask_kind="ids")
    assert result.mask.shape == mask.shape and result.mask.dtype == mask.dtype
    assert set(np.unique(result.mask)) - {0} == set(np.unique(mask)) - {0}
    assert 0 <= result.confidence <= 1


def test_wrong_input_is_named():
    with pytest.raises(InputError, match=r"\(160, 128\).*\(128, 160, 3\)"):
        refine(IMAGE, DISC.T)
    with pytest.raises(UsageError, match=r"^iterations is not used"):
        refine(IMAGE, DISC, iterations=2)

import base64
import io

import numpy as np
import pytest
from PIL import Image

from regioncli.reports.review.previews import object_view, view
from regioncli.results import Patch


def pixels(layer):
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(layer.partition(",")[2]))).convert("RGBA"))


def colours(layer):
    return [tuple(colour) for colour in pixels(layer)[0, 60::120].tolist()]


def test_the_map_of_errors_tells_extra_missed_and_wrong_ids_apart():
    truth, result = np.array([[0, 1, 2, 3]]), np.array([[1, 0, 3, 3]])
    extra, missed, wrong, right = colours(view(np.zeros((1, 4)), None, result, truth)["afterErrors"])
    assert (extra, missed, wrong, right[3]) == ((255, 60, 40, 255), (60, 170, 255, 255), (255,) * 4, 0)
    regions = view(np.zeros((1, 4)), None, np.array([[7, 7, 7, 9]]), np.array([[1, 1, 2, 2]]), regions=True)
    assert [colour[3] for colour in colours(regions["afterErrors"])] == [0, 0, 255, 0]


def test_close_ups_of_a_large_photograph_show_its_own_pixels_where_the_outline_changed_most():
    image = np.zeros((3000, 4000), np.uint8)
    image[:, ::2] = 255
    before, after = np.zeros((2, *image.shape), bool)
    before[500:2500, 500:3500] = after[500:2500, 500:3500] = True
    after[470:500, 3000:3060] = after[1500:1520, 480:500] = True
    largest, second = view(image, before, after)["closeUps"]
    for close_up, (x, y) in ((largest, (3030, 485)), (second, (490, 1510))):
        left, top, width, height = close_up["box"]
        assert abs(left + width / 2 - x) < width / 4 and abs(top + height / 2 - y) < height / 4
        shown = pixels(close_up["image"])[..., 0].astype(int)
        assert np.abs(shown - image[top : top + height, left : left + width]).max() < 20


@pytest.mark.parametrize("seed", range(8))
def test_an_object_looks_the_same_as_a_patch_and_as_a_mask(seed):
    random = np.random.default_rng(seed)
    image = random.integers(0, 255, (*random.integers(1, 400, 2), 3), np.uint8)
    patches, masks = [], np.zeros((3, *image.shape[:2]), bool)
    for mask in masks:
        top, left = random.integers(0, mask.shape)
        patches.append(
            Patch(int(top), int(left), np.ones(random.integers(1, mask[top:, left:].shape, endpoint=True), bool))
        )
        mask[patches[-1].window] = True
    assert object_view(image, *patches) == view(image, *masks)

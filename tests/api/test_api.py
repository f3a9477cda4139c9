import doctest
import importlib
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps

import regioncli
from regioncli.errors import InputError, UsageError
from tests.adaptive.scenes import BLUE, RED, disc, grown, iou, painted
from tests.volumes.scenes import ball, imaged, wobbled

SHAPE = (120, 240)
DISCS = np.array([disc(SHAPE, 60, 50, 33), disc(SHAPE, 170, 70, 38)])
IMAGE = painted((DISCS[0], RED), (DISCS[1], BLUE))
ROUGH = np.array([np.roll(grown(each, 2), 3, axis=1) for each in DISCS])
CLASSES = DISCS[0] + 2 * DISCS[1]
BOXES = [(27, 17, 94, 84), (132, 32, 209, 109)]
RECIPES = re.findall("```python\n(.*?)```", (Path(__file__).parents[2] / "docs/api.md").read_text("utf-8"), re.DOTALL)


def logits_of(mask, shape):
    return cv2.resize(mask.astype(np.float32), shape[::-1], interpolation=cv2.INTER_AREA) * 11.3 - 5.65


def scores_of(shape, extra=0):
    planes = [~ROUGH.any(axis=0), *ROUGH, *np.zeros((extra, *SHAPE), bool)]
    return np.array([logits_of(plane, shape) for plane in planes])


def padded(mask, side, centering):
    return np.asarray(ImageOps.pad(Image.fromarray(mask * np.uint8(255)), (side, side), centering=centering)) > 127


def assert_precise(masks, truths=DISCS, floor=0.96):
    assert np.shape(masks) == np.shape(truths)
    assert min(map(iou, truths, masks)) > floor > max(map(iou, DISCS, ROUGH)) + 0.04


def assert_classes(classes):
    assert_precise([classes == 1, classes == 2])


def test_the_recipes_give_precise_masks():
    detections = SimpleNamespace(
        orig_img=IMAGE[..., ::-1].copy(),
        masks=SimpleNamespace(data=np.array([padded(each, 160, (0.5, 0.5)) for each in ROUGH], np.float32)),
        boxes=SimpleNamespace(xyxy=np.array(BOXES, np.float32)),
    )
    low = np.array([logits_of(padded(each, 240, (0, 0)), (64, 64)) for each in ROUGH])
    names = {
        "np": np,
        "regioncli": regioncli,
        "model": lambda path: [detections],
        "predictor": SimpleNamespace(predict=lambda box: (ROUGH, np.array([0.2, 0.9]), low)),
        "records": [{"segmentation": each} for each in ROUGH],
        "network": lambda batch: scores_of((64, 64), extra=147)[None],
        **dict.fromkeys(["path", "box", "batch"]),
    }
    checks = {
        "masks": assert_precise,
        "mask": lambda mask: assert_precise([mask], DISCS[1:]),
        "classes": assert_classes,
    }
    assert len(RECIPES) == 6
    for recipe in RECIPES:
        exec(recipe, names)
        (name,) = checks.keys() & names.keys()
        checks[name](names.pop(name))


@pytest.mark.parametrize("module", ["masks", "objects", "labels", "tracks"])
def test_the_docstrings_examples_hold(module):
    failed, attempted = doctest.testmod(importlib.import_module(f"regioncli.api.{module}"))
    assert attempted and not failed


def test_every_layout_gives_the_same_result():
    expected = regioncli.refine(IMAGE, ROUGH[0]).mask
    planes, grey = np.moveaxis(IMAGE, 2, 0), Image.fromarray(ROUGH[0])
    for image, mask, options in [
        (planes, ROUGH[:1], {}),
        (planes[None], ROUGH[None, :1], {"channel_axis": 1}),
        (np.moveaxis(IMAGE, 2, 1), ROUGH[0, ..., None], {"channel_axis": -2}),
        (Image.fromarray(IMAGE), grey, {}),
        (Image.fromarray(IMAGE).convert("CMYK"), grey.convert("RGB"), {}),
        (np.asfortranarray(IMAGE), np.asfortranarray(ROUGH[0]).astype(">u2"), {"letterbox": True}),
    ]:
        assert np.array_equal(regioncli.refine(image, mask, **options).mask != 0, expected), options


def test_tensors_work_as_a_network_leaves_them():
    torch = pytest.importorskip("torch")
    image = torch.tensor(IMAGE).permute(2, 0, 1) / 255
    scores = torch.tensor(scores_of((30, 60)), requires_grad=True)[None].bfloat16()
    assert_classes(regioncli.refine(image, scores, channel_axis=0).mask)
    assert_precise(np.asarray(regioncli.refine_objects(image, scores[0, 1:, None])))
    *_, last = regioncli.track_roi(torch.stack([image] * 3), torch.tensor(DISCS[0]), reference=1)
    assert_precise([last.mask], DISCS[:1])


@pytest.mark.parametrize("form", ["logits", "softmax", "last", "one-hot"])
def test_scores_of_classes_become_their_indices(form):
    logits = scores_of((30, 60))
    scores = {
        "logits": logits,
        "softmax": (np.exp(logits) / np.exp(logits).sum(axis=0)).astype(np.float16),
        "last": np.moveaxis(logits, 0, 2),
        "one-hot": np.eye(3, dtype=np.uint8)[logits.argmax(axis=0)],
    }[form]
    result = regioncli.refine(IMAGE, scores)
    assert result.mask.dtype == np.uint8
    assert_classes(result.mask)


def test_two_classes_are_refined_as_the_second_ones_probability():
    logit = logits_of(ROUGH[0], SHAPE)
    chance = 1 / (1 + np.exp(-logit))
    expected = regioncli.refine(IMAGE, chance).mask
    for scores in (logit, [1 - chance, chance], [7 - logit, np.full_like(logit, 7)]):
        assert np.array_equal(regioncli.refine(IMAGE, scores).mask, expected)


def test_a_coarse_map_keeps_its_ids_and_type():
    coarse = (ROUGH[0] * 7 + ROUGH[1] * 300).astype(np.int64)[1::3, 1::3]
    mask = regioncli.refine(IMAGE, coarse).mask
    assert mask.dtype == np.int64 and np.unique(mask).tolist() == [0, 7, 300]
    assert_precise([mask == 7, mask == 300])


def test_objects_keep_their_order_and_may_overlap_or_be_empty():
    first, empty, second, again = regioncli.refine_objects(IMAGE, [ROUGH[0], ROUGH[0] * 0, ROUGH[1] * 9, ROUGH[0]])
    assert_precise([first.mask, second.mask, again.probability > 127], DISCS[[0, 1, 0]])
    assert (empty.mask.shape, empty.mask.any(), empty.box, empty.confidence) == (SHAPE, False, None, 0)
    assert np.abs(np.subtract(second.box, BOXES[1])).max() <= 1 and second.confidence > 0.9
    assert regioncli.refine_objects(IMAGE, []) == regioncli.refine_objects(IMAGE, boxes=np.zeros((0, 4))) == []


def test_boxes_are_known_by_their_shape_and_cut_to_the_image():
    *objects, outside, _ = regioncli.refine_objects(IMAGE, [*BOXES, (300, 0, 340, 50), (-9, -9, 30, 500)])
    assert_precise(np.asarray(objects))
    assert outside.box is None


@pytest.mark.parametrize(
    ("function", "given", "options", "message"),
    [
        ("refine", ROUGH[0, :64, :64], {}, r"\(64, 64\).*\(120, 240, 3\).*stretch_mask=True.*letterbox=True"),
        ("refine", scores_of((64, 64)), {}, "stretch_mask=True"),
        ("refine", scores_of((8, 8), extra=5), {"stretch_mask": True}, "class_axis=0"),
        ("refine", scores_of((8, 16)) * np.nan, {}, "NaN"),
        ("refine", ROUGH, {}, "refine_objects"),
        ("refine", ROUGH.astype(np.float32), {}, "refine_objects"),
        ("refine", painted((ROUGH[0], RED), noise=0), {}, "colours"),
        ("refine", np.zeros((2, 3, *SHAPE)), {}, "in one image"),
        ("refine", "mask.png", {}, "str"),
        ("refine", ROUGH[0], {"channel_axis": None}, "channel_axis=None"),
        ("refine", ROUGH[0] * 99.5, {}, 'mask_kind="probabilities"$'),
        ("refine_objects", ROUGH[0], {}, "a list of masks"),
        ("refine_objects", [CLASSES], {}, "index 0.*several ids"),
        ("refine_objects", [BOXES[0], (132, 32, 77, 77)], {}, "index 1.*xyxy"),
        ("refine_objects", [(0.1, 0.1, 0.4, 0.7)], {}, "give pixels"),
        ("refine_objects", [(*BOXES[0], 0.9, 1)], {}, "four numbers"),
        ("resegment_labels", ROUGH, {}, r"\(2, 120, 240\)"),
    ],
)
def test_doubtful_input_is_refused_with_the_way_out(function, given, options, message):
    with pytest.raises(InputError, match=message):
        getattr(regioncli, function)(IMAGE, given, **options)


@pytest.mark.parametrize("function", ["refine", "refine_objects", "resegment_labels", "track_roi"])
def test_an_unknown_keyword_is_a_type_error(function):
    with pytest.raises(TypeError, match=r"^unexpected keyword argument 'colour'"):
        getattr(regioncli, function)(IMAGE, [ROUGH[0]], colour=3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"spatial_bandwith": 3}, "did you mean 'spatial_bandwidth'"),
        ({"spatial_bandwidth": 3}, '^spatial_bandwidth is not used by method="adaptive"; leave'),
        ({"method": "kde", "color_bandwidth": -1}, "^color_bandwidth is -1; "),
        ({"mask_kind": "soft"}, "^mask_kind is 'soft'; "),
        ({"model": "models--x--y"}, "^model is 'models--x--y'; .* features=\"deep\"$"),
        ({"channel_axis": 3}, "^channel_axis is 3; "),
        ({"letterbox": True, "stretch_mask": True}, "only one of"),
    ],
)
def test_options_are_named_as_python_spells_them(options, message):
    with pytest.raises(UsageError, match=message):
        regioncli.refine(IMAGE, ROUGH[0], **options)


def test_importing_gives_the_errors_and_loads_no_numeric_library():
    code = "import sys, regioncli; print(regioncli.errors.InputError.__name__, 'numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "InputError False\n"


def test_a_volume_is_refined_once_its_axes_are_named():
    truth = ball(7, step=3)
    image, rough = imaged(truth), wobbled(truth, 2.5)
    result = regioncli.refine(image, rough * np.int16(5), channel_axis=None)
    assert (result.mask.dtype, result.mask.max(), result.probability.shape) == (np.int16, 5, truth.shape)
    assert iou(truth, result.mask > 0) > 0.96 > 0.9 > iou(truth, rough > 0)
    assert iou(truth, regioncli.refine(np.array([image] * 3), rough * 7.5 - 3.7, channel_axis=0).mask) > 0.96
    with pytest.raises(InputError, match="volume give channel_axis=None"):
        regioncli.refine(image, rough * 0.8 + 0.1)


def test_the_estimators_leave_the_environment_as_it_was():
    code = "import os; os.environ.pop('OMP_WAIT_POLICY', 0); import regioncli.density.knn; print(sorted(os.environ))"
    assert "OMP_WAIT_POLICY" not in subprocess.check_output([sys.executable, "-c", code], text=True)

from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from pycocotools import mask as coco_mask

from regioncli.datasets import outlines, patches, rasters
from regioncli.datasets.canvas import Canvas
from regioncli.datasets.model import Page, Tag
from regioncli.datasets.names import match_names
from regioncli.datasets.regions import Object
from regioncli.datasets.registry import format_named
from tests.annotations.oracles import FORMATS, coco_pixels, iou, pixels, topology, yolo_points

SIZE = (150, 200)
ROWS, COLUMNS = np.indices(SIZE)
RADII = np.hypot(ROWS - 70.3, COLUMNS - 90.6)
SEEDED = settings(derandomize=True, deadline=None, max_examples=60, database=None)
MASKS = arrays(bool, st.tuples(st.integers(1, 12), st.integers(1, 12))).filter(np.any)


def blob(seed):
    noise = np.random.default_rng(seed).standard_normal((6, 8))
    return cv2.resize(noise, SIZE[::-1], interpolation=cv2.INTER_CUBIC) > 0.5


SHAPES = {
    "disc": RADII < 18.1,
    "ring": (RADII < 20) & (RADII > 8),
    "thin ring": (RADII < 66) & (RADII > 63),
    "cut disc and island": ((RADII < 30) & (abs(COLUMNS - 90) > 3)) | (np.hypot(ROWS - 20, COLUMNS - 170) < 4),
    "island in a hole": (RADII < 6) | ((RADII < 40) & (RADII > 20)),
    "full": RADII >= 0,
    **{f"blob {seed}": blob(seed) for seed in range(3)},
}


def written(format, mask, tolerance=0.5):
    codec, canvas = format_named(format), Canvas(mask.shape, mask.shape, tolerance=tolerance)
    page = codec.new_page("a.png", canvas, [Object(Tag("1", "thing"), patches.cropped(mask))])
    return codec.create([page], page.categories)


def whole(patch, size):
    return patches.seen_through(patch, 0, 0, size)


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("name", SHAPES)
def test_a_written_object_keeps_its_pixels_holes_and_pieces_without_drift(format, name):
    mask = SHAPES[name]
    back = pixels(format, written(format, mask), SIZE)
    assert iou(back, mask) >= 0.99
    assert topology(back) == topology(mask)
    assert np.abs(np.argwhere(back).mean(axis=0) - np.argwhere(mask).mean(axis=0)).max() < 0.25


@pytest.mark.parametrize("format", FORMATS)
@SEEDED
@given(MASKS)
def test_tiny_ragged_objects_are_written_faithfully(format, mask):
    assert iou(pixels(format, written(format, mask), mask.shape), mask) >= 0.99


@pytest.mark.parametrize("name", ["disc", "ring", "thin ring"])
def test_a_yolo_polygon_of_one_piece_also_suits_a_reader_that_truncates_and_includes_the_outline(name):
    mask = SHAPES[name]
    polygon = yolo_points(written("yolo", mask).decode(), SIZE).astype(np.int32)
    assert iou(cv2.fillPoly(np.zeros(SIZE, np.uint8), [polygon], 1) > 0, mask) >= 0.99


def test_a_rectangle_has_four_vertices_in_each_convention():
    patch = patches.cropped(np.ones((10, 30), bool), 5, 7)
    assert sorted(outlines.trace(patch, 0.5)[0].tolist()) == [[7, 5], [7, 15], [37, 5], [37, 15]]
    assert sorted(outlines.trace_inclusive(patch, 0.5)[0].tolist()) == [[7, 5], [7, 14], [36, 5], [36, 14]]


@pytest.mark.parametrize("tolerance", [0.5, 1, 3])
def test_polygons_stay_within_the_tolerance_with_few_vertices(tolerance):
    mask = RADII < 60
    (polygon,) = outlines.trace(patches.cropped(mask), tolerance)
    rows, columns = np.nonzero(mask[:, 1:] != mask[:, :-1])
    edge = zip(columns + 1.0, rows + 0.5, strict=True)
    assert max(abs(cv2.pointPolygonTest(polygon.astype(np.float32), at, True)) for at in edge) <= tolerance + 1e-3
    (contour,), _ = cv2.findContours(mask.astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    assert len(polygon) <= len(cv2.approxPolyDP(contour, tolerance, True))


def test_a_large_tolerance_does_not_flatten_a_small_object():
    mask = RADII < 5
    assert iou(pixels("coco", written("coco", mask, tolerance=20), SIZE), mask) > 0.6


@SEEDED
@given(MASKS)
def test_run_lengths_agree_with_pycocotools(mask):
    packed = coco_mask.encode(np.asfortranarray(mask, np.uint8))["counts"]
    counts = rasters.unpack_counts(packed)
    assert np.array_equal(whole(rasters.columns_to_patch(counts, mask.shape), mask.shape), mask)
    assert rasters.patch_to_columns(patches.cropped(mask), mask.shape) == counts.tolist()


@SEEDED
@given(st.lists(st.floats(-20, 220), min_size=6, max_size=20).filter(lambda numbers: len(numbers) % 2 == 0))
def test_polygons_fill_as_in_pycocotools(numbers):
    assert np.array_equal(whole(rasters.fill_polygons([numbers], SIZE), SIZE), coco_pixels([numbers], SIZE))


def test_a_lopsided_mask_reads_and_writes_alike_in_all_three_run_length_forms():
    mask = np.zeros((5, 10), bool)
    mask[0, :3] = mask[1:, 9] = True
    plain = {"size": [5, 10], "counts": [0, 1, 4, 1, 4, 1, 35, 4]}
    packed = {"size": [5, 10], "counts": coco_mask.frPyObjects(plain, 5, 10)["counts"].decode()}
    box = {"left": "0", "top": "0", "width": "10", "height": "5"}
    cvat = {"tag": "mask", "attrib": {"rle": "0, 3, 16, 1, 9, 1, 9, 1, 9, 1", **box}, "children": []}
    for format, entry in (("coco", {"segmentation": plain}), ("coco", {"segmentation": packed}), ("cvat", cvat)):
        codec, canvas = format_named(format), Canvas((5, 10), (5, 10))
        (found,) = codec.objects(Page("a.png", (5, 10), [entry]), canvas)
        assert np.array_equal(whole(found.patch, (5, 10)), mask)
        assert codec.draw(entry, found.patch, canvas, 0)[0].items() >= entry.items()


@pytest.mark.parametrize(
    ("tag", "attrib", "box"),
    [
        ("box", {"xtl": 50, "ytl": 60, "xbr": 110, "ybr": 80, "rotation": 90}, (40, 70, (60, 20))),
        ("ellipse", {"cx": 80, "cy": 70, "rx": 30, "ry": 10}, (60, 50, (20, 60))),
    ],
)
def test_cvat_boxes_and_ellipses_turn_about_their_centres(tag, attrib, box):
    (found,) = format_named("cvat").objects(
        Page("", SIZE, [{"tag": tag, "attrib": attrib, "children": []}]), Canvas(SIZE, SIZE)
    )
    assert (found.patch.top, found.patch.left, found.patch.values.shape) == box


@pytest.mark.parametrize(
    ("names", "found"),
    [
        (["1.jpg", "a/1.jpg"], ["1.jpg", "a/1.jpg"]),
        (["C:\\data\\a\\1.jpg", "./b/2.jpg"], ["a/1.jpg", "b/2.jpg"]),
        (["2.jpg", "cafe\u0301.JPG"], ["b/2.jpg", "caf\u00e9.jpg"]),
        (["b/2"], ["b/2.jpg"]),
        (["a/2.jpg", "3.jpg", "../../secret.jpg", ""], [None] * 4),
        (["x/1.jpg", "y/1.jpg"], [None, None]),
        (["val/1.jpg", "images/1.jpg"], [None, "1.jpg"]),
    ],
)
def test_names_find_their_own_image_or_none(names, found):
    root = Path("/data/images")
    listed = [root / name for name in ("1.jpg", "a/1.jpg", "b/2.jpg", "a/3.jpg", "b/3.jpg", "caf\u00e9.jpg")]
    assert match_names(names, listed, root) == [name and root / name for name in found]

from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from pycocotools import mask as coco_masks
from scipy.ndimage import binary_erosion
from sklearn.metrics import jaccard_score

from regioncli.matching import Detections, match_ids, match_patches
from regioncli.metrics import Scores, boundary_f, boundary_iou, confusion, iou_by_class, score
from regioncli.results import Patch

PAIRS = array_shapes(min_dims=2, max_dims=2, max_side=12).flatmap(
    lambda shape: arrays(np.uint8, (2, *shape), elements=st.integers(0, 3))
)
QUICK = settings(derandomize=True, deadline=None, max_examples=150)


def literal_f(truth, result, radius):
    def points(mask):
        return [(y, x) for y, x in np.ndindex(mask.shape) if (mask[y : y + 2, x : x + 2] != mask[y, x]).any()]

    def near(these, those):
        return np.mean([any(np.hypot(y - v, x - u) <= radius for v, u in those) for y, x in these])

    first, second = points(truth), points(result)
    if not first or not second:
        return float(first == second)
    recall, precision = near(first, second), near(second, first)
    return 2 * recall * precision / (recall + precision) if recall else 0.0


@QUICK
@given(PAIRS, st.integers(1, 4))
def test_boundary_f_equals_a_literal_search(pair, radius):
    assert boundary_f(*(pair > 1), radius) == pytest.approx(literal_f(*(pair > 1), radius))


def eroded_band_iou(truth, result, width):
    first, second = (mask & ~binary_erosion(mask, np.ones((3, 3)), width) for mask in (truth, result))
    return jaccard_score(first.ravel(), second.ravel(), zero_division=1)


def blobs(seed, count=6):
    """Rectangles, and the same ones a little off, in another order, one short and one extra."""
    rng = np.random.default_rng(seed)
    boxes = np.hstack([rng.integers(2, 24, (count + 1, 2)), rng.integers(3, 14, (count + 1, 2))])
    moved = rng.permutation(boxes[1:] + rng.integers(-2, 3, (count, 4)))
    return [[Patch(y, x, np.ones((h, w), bool)) for y, x, h, w in side.tolist()] for side in (boxes[:-1], moved)]


def drawn(patches):
    ids = np.zeros((44, 44), np.uint8)
    for number, patch in enumerate(patches, 1):
        ids[patch.window] = number
    return ids


@pytest.mark.parametrize("seed", range(8))
def test_boundary_iou_equals_that_of_eroded_bands(seed):
    truth, result = (np.tile(drawn(side)[6:, 6:] > 0, (3, 3)) for side in blobs(seed))
    assert boundary_iou(truth, result, 1) == pytest.approx(eroded_band_iou(truth, result, 1))
    assert score(truth, result).boundary_iou == pytest.approx(eroded_band_iou(truth, result, 3))


@QUICK
@given(PAIRS)
def test_class_scores_equal_those_of_each_class_alone(pair):
    truth, result = pair
    ious = {n: np.sum((truth == n) & (result == n)) / np.sum((truth == n) | (result == n)) for n in np.unique(pair)}
    scores = score(truth, result)
    assert scores.erroneous_pixels == np.sum(truth != result)
    assert scores.class_iou == pytest.approx(np.mean(list(ious.values())))
    if objects := [n for n in ious if n]:
        assert scores.iou == pytest.approx(np.mean([ious[n] for n in objects]))
        outlines = [literal_f(truth == n, result == n, 1) * (n in truth and n in result) for n in objects]
        assert scores.boundary_f == pytest.approx(np.mean(outlines))


def test_a_data_sets_iou_by_class_equals_scikit_learns():
    rng = np.random.default_rng(0)
    truths, results = rng.choice([0, 1, 15, 255], (5, 9, 7)), rng.choice([0, 1, 15, 70000], (5, 9, 7))
    total = Counter()
    for truth, result in zip(truths, results, strict=True):
        total.update(confusion(truth, result, truth == 255))
    expected = jaccard_score(truths[truths != 255], results[truths != 255], average=None)
    assert iou_by_class(total) == pytest.approx(dict(zip([0, 1, 15, 70000], expected, strict=True)))


def coco_ious(truths, results):
    first, second = ([coco_masks.encode(np.asfortranarray(m, np.uint8)) for m in side] for side in (truths, results))
    return coco_masks.iou(first, second, [0] * len(second))


@pytest.mark.parametrize("seed", range(20))
def test_matched_instances_give_panoptic_quality_by_its_definition(seed):
    truth, result = map(drawn, blobs(seed))
    ious = coco_ious(*([ids == n for n in np.unique(ids)[1:]] for ids in (truth, result)))
    hits = ious[ious > 0.5]
    missed, spurious = (side - len(hits) for side in ious.shape)
    found = match_ids(confusion(truth, result)).detections
    assert (found.true_positives, found.false_positives, found.false_negatives) == (len(hits), spurious, missed)
    assert found.panoptic_quality == pytest.approx(hits.sum() / (len(hits) + (missed + spurious) / 2))
    assert (found + found).f1 == pytest.approx(2 * len(hits) / sum(ious.shape))


@pytest.mark.parametrize("seed", range(20))
def test_overlapping_objects_are_matched_best_first(seed):
    sides = blobs(seed)
    ious = coco_ious(*([drawn([patch]) for patch in side] for side in sides))
    matching = match_patches(*sides)
    while ious.any():
        true, found = np.unravel_index(ious.argmax(), ious.shape)
        assert (matching.partners.pop(true), matching.ious[true]) == (found, pytest.approx(ious.max()))
        ious[true], ious[:, found] = 0, 0
    assert matching.partners == {}


def test_objects_of_another_class_do_not_match():
    square = [Patch(1, 1, np.ones((4, 4), bool))]
    assert match_patches(square, square * 2, ["cat"], ["dog", "cat"]).partners == {0: 1}
    assert match_patches(square, []).detections == Detections(0, 0, 1, 0)


def test_renumbering_gives_instances_their_partners_ids_and_the_rest_new_ones():
    truth, result = np.array([[0, 1, 1, 255, 255, 0, 0]], np.uint8), np.array([[0, 7, 7, 1, 1, 0, 255]], np.uint8)
    assert match_ids(confusion(truth, result)).renumbered(result).tolist() == [[0, 1, 1, 255, 255, 0, 256]]


def test_void_pixels_do_not_count():
    truth = np.array([[0, 0, 1, 1, 0, 0]], bool)
    void = np.array([[0, 1, 0, 0, 1, 0]], bool)
    assert score(truth, truth | void, void) == Scores(0, 1, 1, 1, 1)
    assert score(truth, truth | void).iou == 0.5


def test_an_empty_truth_is_matched_only_by_an_empty_result():
    empty = np.zeros((4, 4), bool)
    assert (score(empty, empty).iou, score(empty, np.eye(4, dtype=bool)).iou) == (1, 0)

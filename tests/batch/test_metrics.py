import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from regioncli.metrics import Scores, boundary_f, score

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


@QUICK
@given(PAIRS)
def test_class_scores_equal_those_of_each_class_alone(pair):
    truth, result = pair
    ious = {n: np.sum((truth == n) & (result == n)) / np.sum((truth == n) | (result == n)) for n in np.unique(truth)}
    scores = score(truth, result)
    assert scores.erroneous_pixels == np.sum(truth != result)
    assert scores.class_iou == pytest.approx(np.mean(list(ious.values())))
    if objects := [n for n in ious if n]:
        assert scores.iou == pytest.approx(np.mean([ious[n] for n in objects]))
        assert scores.boundary_f == pytest.approx(np.mean([literal_f(truth == n, result == n, 1) for n in objects]))


def test_void_pixels_do_not_count():
    truth = np.array([[0, 0, 1, 1, 0, 0]], bool)
    void = np.array([[0, 1, 0, 0, 1, 0]], bool)
    assert score(truth, truth | void, void) == Scores(0, 1, 1, 1)
    assert score(truth, truth | void).iou == 0.5


def test_an_empty_truth_is_matched_only_by_an_empty_result():
    empty = np.zeros((4, 4), bool)
    assert (score(empty, empty).iou, score(empty, np.eye(4, dtype=bool)).iou) == (1, 0)

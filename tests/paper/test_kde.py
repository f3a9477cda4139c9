import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from regioncli.errors import UsageError
from regioncli.refining import paper
from regioncli.refining.paper import refine_by_kde
from regioncli.settings.refine import KERNELS, SWEEPS, KdeSettings


def kernel(kind, squared_distance, bandwidth):
    if kind == "uniform":
        return squared_distance < bandwidth**2
    return np.exp(-squared_distance / (2 * bandwidth**2))


def literal_rule(image, labels, chosen, frozen=None):
    """Equations 5 and 7, pixel by pixel, each summed over the whole image."""
    colors = image.reshape(labels.size, -1).astype(float)
    rows, columns = np.indices(labels.shape).reshape(2, -1)
    ids, current = np.unique(labels.ravel(), return_inverse=True)
    free = np.ones(labels.size, bool) if frozen is None else ~frozen.ravel()
    support = np.ones(labels.size)
    for _ in range(chosen.iterations):
        voting = current if chosen.sweep == "in-place" else current.copy()
        for i in np.flatnonzero(free):
            apart = (rows - rows[i]) ** 2 + (columns - columns[i]) ** 2
            weights = kernel(chosen.spatial_kernel, apart, chosen.spatial_bandwidth) * free
            weights = weights * kernel(chosen.color_kernel, ((colors - colors[i]) ** 2).sum(1), chosen.color_bandwidth)
            densities = np.bincount(voting, weights, len(ids))
            if densities.max() > densities[current[i]]:
                current[i] = densities.argmax()
            support[i] = densities.max() / densities.sum()
    return ids[current].reshape(labels.shape), support.reshape(labels.shape)


def scene(seed, shape, bands=3, count=3, contrast=80):
    rng = np.random.default_rng(seed)
    image = (255 - rng.integers(0, contrast, (*shape, bands))).astype(np.uint8)
    blocks = rng.integers(0, count, [side // 3 + 1 for side in shape])
    return image, np.kron(blocks, np.ones((3, 3), int))[: shape[0], : shape[1]]


@pytest.mark.parametrize(("space", "color", "sweep"), list(itertools.product(KERNELS, KERNELS, SWEEPS)))
@settings(max_examples=10, derandomize=True, deadline=None)
@given(
    seed=st.integers(0, 999),
    shape=st.tuples(st.integers(1, 40), st.integers(1, 24)),
    bands=st.sampled_from([1, 3, 5]),
    count=st.sampled_from([2, 3, 60]),
    radius=st.sampled_from([0.5, 2, 3.5, 5, 17, 1000]),
    spread=st.sampled_from([0.3, 5, 16, 40]),
    passes=st.integers(0, 4),
    void_share=st.sampled_from([0, 0.3]),
)
def test_labels_are_those_of_a_literal_loop(
    space, color, sweep, seed, shape, bands, count, radius, spread, passes, void_share
):
    image, labels = scene(seed, shape, bands, count)
    frozen = np.random.default_rng(seed).random(shape) < void_share
    chosen = KdeSettings(radius, spread, passes, space, color, sweep)
    expected, _ = literal_rule(image, labels, chosen, frozen)
    np.testing.assert_array_equal(refine_by_kde(image, labels, chosen, frozen)[0], expected)


@pytest.mark.parametrize("sweep", SWEEPS)
@pytest.mark.parametrize("contrast", [1, 2])
def test_ties_and_near_ties_fall_as_in_the_literal_loop(sweep, contrast):
    image, labels = scene(1, (36, 36), bands=1, contrast=contrast)
    chosen = KdeSettings(3, 200, 3, sweep=sweep)
    np.testing.assert_array_equal(refine_by_kde(image, labels, chosen)[0], literal_rule(image, labels, chosen)[0])


def test_a_tie_keeps_the_label():
    labels = np.array([[9, 4]])
    assert refine_by_kde(np.zeros((1, 2), np.uint8), labels, KdeSettings())[0].tolist() == [[9, 4]]


@pytest.mark.parametrize("room", [0, 20_000, 1 << 30])
def test_many_passes_down_a_tall_image_whatever_room_there_is_for_tallies(monkeypatch, room):
    monkeypatch.setattr(paper, "_TALLY_BYTES", room)
    image, labels = scene(2, (100, 18), count=20)
    chosen = KdeSettings(6, 20, 7)
    expected, expected_support = literal_rule(image, labels, chosen)
    result, support = refine_by_kde(image, labels, chosen)
    np.testing.assert_array_equal(result, expected)
    np.testing.assert_allclose(support, expected_support, atol=1e-3)


@pytest.mark.parametrize("sweep", SWEEPS)
def test_passes_stop_once_nothing_changes(sweep):
    image, labels = scene(3, (50, 12))
    expected, _ = literal_rule(image, labels, KdeSettings(9, 30, 25, sweep=sweep))
    np.testing.assert_array_equal(refine_by_kde(image, labels, KdeSettings(9, 30, 10**9, sweep=sweep))[0], expected)


@pytest.mark.parametrize("ids", [np.array([False, True]), np.int8([-128, 127]), np.uint32([7, 2**32 - 1])])
def test_ids_and_type_come_back(ids):
    image, labels = scene(4, (20, 20), count=2)
    result, _ = refine_by_kde(image, ids[labels], KdeSettings(4))
    assert result.dtype == ids.dtype
    np.testing.assert_array_equal(result, ids[refine_by_kde(image, labels, KdeSettings(4))[0]])


@pytest.mark.parametrize(
    "wrong",
    [
        {"spatial_bandwidth": 0},
        {"color_bandwidth": float("nan")},
        {"color_bandwidth": float("inf")},
        {"iterations": -1},
        {"iterations": 1.5},
        {"spatial_kernel": "box"},
        {"sweep": "sideways"},
    ],
)
def test_a_setting_out_of_range_is_named(wrong):
    with pytest.raises(UsageError, match="--" + next(iter(wrong)).replace("_", "-")):
        KdeSettings(**wrong)

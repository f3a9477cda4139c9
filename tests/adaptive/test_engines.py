import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage
from scipy.spatial.distance import cdist

from regioncli import geometry
from regioncli.density.local import LocalDensity
from regioncli.density.ratios import NeighborRatio
from regioncli.refining.confidence import expected_iou
from regioncli.tracking.motion import measure_motion, whole_view

seeded = settings(derandomize=True, max_examples=40, deadline=None)


def blobs(seed, shape):
    return ndimage.gaussian_filter(np.random.default_rng(seed).standard_normal(shape), 3) > 0.08


@pytest.mark.parametrize("bandwidth", [7.0, 16.0, np.inf])
def test_low_rank_ratios_follow_the_exact_local_densities(bandwidth):
    rng = np.random.default_rng(0)
    palette = rng.normal(0, 1, (6, 3))
    patches = ndimage.zoom(rng.integers(0, 6, (12, 12)), 4, order=0)
    values = (palette[patches] + rng.normal(0, 0.02, (48, 48, 3))).astype(np.float32)
    inside = (patches < 3) ^ (rng.random((48, 48)) < 0.2)
    places, colors = np.indices((48, 48)).reshape(2, -1).T, values.reshape(-1, 3)
    near = np.exp(-cdist(places, places, "sqeuclidean") / (2 * bandwidth**2))
    alike = near * np.exp(-cdist(colors, colors, "sqeuclidean") / (2 * 0.15**2))
    exact = np.subtract(*(np.log(alike @ side.ravel() / (near @ side.ravel())) for side in (inside, ~inside)))

    density = LocalDensity(values.transpose(2, 0, 1), np.ones((48, 48), bool))
    found = density.log_ratios(np.float32(inside), np.float32(~inside), (bandwidth,)).ravel()
    assert np.corrcoef(exact, found)[0, 1] > 0.97
    assert np.abs(exact - found).mean() < 0.2 * np.abs(exact).mean()


def test_local_densities_tell_one_colour_apart_by_where_it_is():
    values = np.zeros((1, 32, 128), np.float32)
    values[:, :16] = 1
    inside = np.zeros((32, 128), np.float32)
    inside[:16, :64] = inside[16:, 64:] = 1
    local, overall = LocalDensity(values, inside > -1).log_ratios(inside, 1 - inside, (7.0, np.inf))
    assert local[4, 10] > 3 and local[4, 118] < -3
    assert np.abs(overall).max() < 0.01


@pytest.mark.parametrize(("dimensions", "k"), [(5, 3), (384, 1)])
def test_neighbour_radii_are_those_of_a_full_search(dimensions, k):
    vectors = np.random.default_rng(1).standard_normal((900, dimensions), np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    inside, outside, points = np.split(vectors, 3)
    found = NeighborRatio(inside, outside, k).log_radii(points.reshape(15, 20, -1), floor=0.05)
    exact = [np.log(np.sort(cdist(points, side))[:, k - 1] + 0.05) for side in (inside, outside)]
    np.testing.assert_allclose(found.reshape(2, -1), exact, atol=1e-4)


def test_the_sortless_radius_lies_between_the_nearest_and_a_far_neighbour():
    vectors = np.random.default_rng(2).standard_normal((600, 16), np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    samples, points = np.split(vectors, 2)
    found = np.exp(NeighborRatio(samples, samples).log_radii(points[None], floor=0))[0, 0]
    exact = np.sort(cdist(points, samples))
    assert (found >= exact[:, 0] - 1e-5).all()
    assert found.mean() == pytest.approx(exact[:, 2].mean(), rel=0.03)


@seeded
@given(st.integers(0, 999), st.integers(9, 200), st.integers(9, 200))
def test_a_cover_holds_each_active_pixel_once(seed, height, width):
    active, covered = blobs(seed, (height, width)), np.zeros((height, width), int)
    for window in geometry.cover(active, cell=8, longest=64, gap=16):
        covered[window] += 1
        assert max(geometry.shape_of(window)) <= 64
    assert covered.max() <= 1
    assert covered[active].all()


@seeded
@given(st.integers(0, 999), st.integers(1, 40), st.integers(1, 40))
def test_the_bounds_of_ids_are_scipys(seed, height, width):
    ids = np.random.default_rng(seed).integers(0, 60, (height, width)) * blobs(seed, (height, width))
    expected = {number: window for number, window in enumerate(ndimage.find_objects(ids), 1) if window}
    assert geometry.bounds_of_ids(ids) == expected


def test_confidence_is_the_iou_that_the_probabilities_promise():
    rng = np.random.default_rng(3)
    probability = rng.beta(0.3, 0.3, (300, 300))
    truth, mask = rng.random((300, 300)) < probability, probability > 0.5
    promised = expected_iou(np.rint(255 * probability).astype(np.uint8))
    assert promised == pytest.approx((truth & mask).sum() / (truth | mask).sum(), abs=0.01)


@pytest.mark.parametrize("shape", [(120, 160), (720, 1280)])
def test_flow_and_camera_recover_a_pan(shape):
    noise = np.random.default_rng(4).standard_normal((shape[0] + 20, shape[1] + 20, 3), np.float32)
    scenery = ndimage.gaussian_filter(noise, (shape[0] / 60, shape[0] / 60, 0))
    scenery = (128 + 40 * scenery / scenery.std()).clip(0, 255).astype(np.uint8)
    motion = measure_motion(scenery[: shape[0], : shape[1]].copy(), scenery[3:-17, 7:-13].copy())
    flow = motion.steps_back(whole_view(shape, (30, 40)))[1]
    np.testing.assert_allclose(np.median(flow, axis=(0, 1)), (7, 3), atol=0.3)
    moved = motion.camera @ (shape[1] / 2, shape[0] / 2, 1)
    np.testing.assert_allclose(moved[:2] / moved[2], (shape[1] / 2 + 7, shape[0] / 2 + 3), atol=0.4)
    assert not motion.cut

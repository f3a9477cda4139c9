"""The second paper's derivative, its parts, and its claims."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from regioncli.errors import UsageError
from regioncli.settings import choose
from regioncli.settings.track import METHODS
from regioncli.tracking.contour import ContourTracker, Template, diamond_search
from regioncli.tracking.energy import KnnEnergy, ParzenEnergy
from regioncli.tracking.joint_space import spread_pixels
from regioncli.tracking.spline import enclosed, outline_splines
from tests.tracking.paper_scenes import BLUE, RED, disc, disc_mask, figure, iou, painted, repeated_colours


def found(reference, target, method="knn-kl-g", **options):
    tracker = ContourTracker(reference[0], reference[1].astype(np.uint8), choose(METHODS, method, options))
    return tracker.step(target[0], None)().mask


def samples():
    random = np.random.default_rng(0)
    return random.normal(0.7, 1.2, (300, 5)), random.normal(0, 1, (400, 5))


def finite_differences(energy, target):
    """|T| times the rise of the divergence as each sample leaves the target."""
    without = [energy.divergence(np.delete(target, row, axis=0)) for row in range(len(target))]
    return len(target) * (np.array(without) - energy.divergence(target))


@pytest.mark.parametrize(("derivative", "least"), [("balloon", 0.8), ("sample-point", 0.9)])
def test_equation_20_follows_finite_differences_only_with_its_first_sign_turned(derivative, least):
    target, reference = samples()
    energy = KnnEnergy(reference, 3, derivative)
    exact, (match, crowding) = finite_differences(energy, target), energy.terms(target, target)
    assert np.corrcoef(exact, energy.shape_derivative(target, target))[0, 1] > least
    assert np.corrcoef(exact, crowding - match)[0, 1] < -0.6


def test_equation_12_matches_finite_differences():
    target, reference = samples()
    energy = ParzenEnergy(reference, 1.5)
    exact = finite_differences(energy, target)
    assert np.abs(energy.shape_derivative(target, target) - exact).mean() < 0.1 * np.abs(exact).mean()


@settings(derandomize=True, deadline=None)
@given(st.integers(-60, 60), st.integers(-60, 60), st.integers(1, 9))
def test_the_diamond_search_finds_the_bottom_of_a_bowl(x, y, stride):
    assert diamond_search(lambda at: (at[0] - x) ** 2 + (at[1] - y) ** 2, (0, 0), stride) == (x, y)


@pytest.mark.parametrize("method", ["knn-kl-g", "parzen"])
def test_registration_finds_the_translation(method):
    template = Template(*repeated_colours(70), METHODS[method]())
    assert template.register(repeated_colours(83, seed=1)[0], (0, 0)) == (13, 0)


def test_splines_keep_holes_and_pieces_and_face_outward():
    ring = disc_mask((80, 90), 40, 40, 30) & ~disc_mask((80, 90), 40, 40, 16)
    region = ring | disc_mask((80, 90), 40, 40, 6)
    splines = outline_splines(region, 3.0)
    assert iou(enclosed(splines, region.shape), region) > 0.96
    for spline in splines:
        columns, rows = np.rint(spline.points() + 2 * spline.outward_normals()).astype(int).T
        assert not region[rows, columns].any()


def test_samples_spread_over_a_rectangle_whose_width_is_their_step():
    assert len(np.unique(spread_pixels(np.ones((100, 20), bool), 100)[:, 0])) == 20


def test_colour_alone_leaks_into_repeated_colours_and_geometry_does_not():
    reference, target = repeated_colours(70), repeated_colours(78, seed=1)

    def leak(method):
        return found(reference, target, method, start="circle")[~target[1]].sum() / target[1].sum()

    assert leak("knn-kl") > 0.5
    assert leak("knn-kl-g") < 0.03


@pytest.mark.parametrize(
    ("method", "options"),
    [
        ("knn-kl-g", {}),
        ("knn-kl-g", {"derivative": "balloon", "color_space": "yuv"}),
        ("knn-kl-g", {"neighbors": "sqrt", "position_weight": 0.5}),
        ("knn-kl", {}),
        ("parzen", {}),
    ],
)
def test_the_contour_converges_from_a_far_circle(method, options):
    reference, target = disc(40, radius=18), disc(46, radius=18, seed=1)
    assert iou(Template(*reference, METHODS[method]()).far_circle((6, 0)), target[1]) < 0.45
    assert iou(found(reference, target, method, start="circle", **options), target[1]) > 0.85


@pytest.mark.parametrize("start", [np.ones((64, 96), bool), disc_mask((64, 96), 38, 26, 7)])
def test_the_contour_converges_from_a_given_mask(start):
    target = disc(46, radius=18, seed=1)
    assert iou(found(disc(40, radius=18), target, start=start), target[1]) > 0.93


def test_the_area_weight_recovers_a_limb_that_has_swung():
    reference, target = figure(0), figure(15, seed=1)
    plain, weighted = found(reference, target), found(reference, target, area_weight=0.004)
    assert plain[target[2]].mean() < 0.5
    assert weighted[target[2]].mean() > 0.9
    assert iou(weighted, target[1]) > 0.93


def test_several_objects_keep_their_ids():
    def scene(step):
        first, second = disc_mask((64, 96), 20 + step, 30, 11), disc_mask((64, 96), 70 - step, 34, 11)
        return painted((64, 96), [(first, RED), (second, BLUE)], step), first + 2 * second

    mask = found(scene(0), scene(4))
    assert min(iou(mask == number, scene(4)[1] == number) for number in (1, 2)) > 0.9


@pytest.mark.parametrize(
    ("method", "options"),
    [
        ("knn-kl", {"position_weight": 1}),
        ("parzen", {"neighbors": 3}),
        ("adaptive", {"area_weight": 0.1}),
        ("knn-kl-g", {"neighbors": 0}),
        ("knn-kl-g", {"position_weight": 0}),
        ("knn-kl-g", {"area_weight": float("nan")}),
        ("parzen", {"start": "middle"}),
    ],
)
def test_unused_and_impossible_settings_are_refused(method, options):
    with pytest.raises(UsageError, match="--" + next(iter(options)).replace("_", "-")):
        choose(METHODS, method, options)

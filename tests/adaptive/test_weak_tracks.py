"""Tracking where looks say little: changing light, touching cells, twins, ends and returns."""

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from regioncli import track_roi
from regioncli.geometry import View
from regioncli.tracking.follower import Sighting
from regioncli.tracking.motion import measure_motion
from regioncli.tracking.rivals import yield_to_rivals
from tests.adaptive.scenes import disc, iou
from tests.adaptive.test_no_harm import photo

SHAPE = 150, 200


def grain(seed, sigma, depth, shape=SHAPE):
    noise = cv2.GaussianBlur(np.random.default_rng(seed).normal(0, 1, shape), (0, 0), sigma)
    return depth * noise / noise.std()


def filmed(image, seed, noise=2):
    return (image + np.random.default_rng(seed).normal(0, noise, image.shape)).clip(0, 255).astype(np.uint8)


def cells():
    """Six that touch, of the ground's own grey, told by their grain and faint rims."""
    centres = [(50 + 48 * (n % 3), 52 + 46 * (n // 3)) for n in range(6)]
    rows, columns = np.indices(SHAPE)
    distances = np.array([np.hypot(columns - x, rows - y) for x, y in centres])
    ids = np.uint8((distances.argmin(axis=0) + 1) * (distances.min(axis=0) < 28))
    rims = cv2.GaussianBlur(np.float32(cv2.morphologyEx(ids, cv2.MORPH_GRADIENT, np.ones((2, 2))) > 0), (0, 0), 1)
    return 110 + grain(0, 1.5, 7) * (ids > 0) - 12 * rims, ids


def mean_iou(truth, mask):
    return np.mean([iou(truth == number, mask == number) for number in np.unique(truth)[1:]])


@settings(derandomize=True, max_examples=15, deadline=None)
@given(st.floats(0.55, 0.93), st.integers(-10, 15), st.integers(0, 6))
def test_a_change_of_light_is_measured_under_motion(gain, offset, shift):
    image = photo("coffee")[0][::2, ::2]
    before, now = image[:, 10:280], (image[:, 10 + shift : 280 + shift] * gain + offset).clip(0, 255).astype(np.uint8)
    motion = measure_motion(np.ascontiguousarray(before), now)
    assert (
        not motion.cut
        and np.abs(motion.light.applied(np.ascontiguousarray(image)) - (image * gain + offset).clip(0)).mean() < 2.5
    )


def test_motion_alone_is_no_change_of_light():
    image = photo("coffee")[0][::2, ::2]
    assert not measure_motion(image[:, :270].copy(), image[:, 9:279].copy()).light


@pytest.mark.parametrize(
    "light",
    [lambda image, t: image, lambda image, t: image - 20 * (t > 2), lambda image, t: image * (1 + 0.2 * (t % 2))],
    ids=["steady", "a step", "flicker"],
)
def test_faint_touching_cells_keep_their_borders_in_any_light(light):
    image, ids = cells()
    frames = [filmed(light(np.roll(image, t, 1), t), t) for t in range(10)]
    assert mean_iou(np.roll(ids, 9, 1), list(track_roi(frames, ids))[-1].mask) > 0.85


def test_bleaching_changes_nothing():
    ids = np.uint8(disc(SHAPE, 60, 70, 16) + 2 * disc(SHAPE, 130, 80, 13))
    glow = cv2.GaussianBlur((ids > 0) * (170 + grain(1, 2, 20)), (0, 0), 1.2)
    frames = [filmed(12 + np.roll(glow, t, 0) * 0.93**t, t, noise=1.5) for t in range(22)]
    assert mean_iou(np.roll(ids, 21, 0), list(track_roi(frames, ids))[-1].mask) > 0.88


@pytest.mark.parametrize("heading", [35, 90, 135, 180])
def test_a_fly_keeps_its_course_through_its_twin_and_the_confidence_dips(heading):
    def fly(degrees, time):
        step = 4 * (time - 12) * np.array([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))])
        return cv2.ellipse(np.zeros(SHAPE, np.uint8), ((100 + step[0], 75 + step[1]), (22, 11), degrees), 1, -1) > 0

    frames = [
        filmed(cv2.GaussianBlur(np.where(fly(0, t) | fly(heading, t), 50.0, 180), (0, 0), 0.7), t) for t in range(25)
    ]
    results = list(track_roi(frames, fly(0, 0)))
    assert iou(fly(0, 24), results[-1].mask) > 0.8
    confidences = [result.objects[0].confidence for result in results]
    assert min(confidences[9:16]) < min(confidences[1:4]) - 0.02


def test_a_region_that_fades_out_ends_there_and_does_not_jump_to_its_like():
    other = disc(SHAPE, 160, 40, 14)
    truths = [disc(SHAPE, 70, 80, 30 * np.sqrt(1 - (z / 9) ** 2)) if z < 9 else other & False for z in range(15)]
    frames = [
        filmed(90 + grain(z // 3, 3, 6) + cv2.GaussianBlur((truth | other) * 50.0, (0, 0), 1.5), z)
        for z, truth in enumerate(truths)
    ]
    results = list(track_roi(frames, truths[0]))
    assert iou(np.array(truths), np.array([result.mask for result in results])) > 0.95
    assert all(result.objects[0].lost for result in results[11:])


def test_after_a_cut_the_object_is_found_elsewhere_on_another_ground():
    (cup, _, inside), size = photo("coffee"), (105, 70)
    cup, inside = cv2.resize(cup, size, interpolation=cv2.INTER_AREA), cv2.resize(np.float32(inside), size) > 0.5

    def shot(ground, left, top):
        frame, truth = cv2.resize(ground, (300, 200), interpolation=cv2.INTER_AREA), np.zeros((200, 300), bool)
        truth[top : top + 70, left : left + 105] = inside
        frame[truth] = cup[inside]
        return frame, truth

    grounds = photo("rocket")[0], np.dstack([filmed(level + grain(3, 5, 30), 0) for level in (90, 150, 80)])
    frames, truths = zip(
        *(shot(grounds[t > 2], (20 if t < 3 else 170) + t, 20 if t < 3 else 110) for t in range(7)), strict=True
    )
    assert iou(truths[-1], list(track_roi(frames, truths[0]))[-1].mask) > 0.85


def test_objects_that_claim_the_same_pixels_yield_and_the_large_one_first():
    view, small = View((slice(0, 150), slice(0, 200)), SHAPE), disc(SHAPE, 100, 75, 12)
    claims = {1: disc(SHAPE, 80, 75, 60), 2: small}
    sightings = {number: Sighting(view, np.float32(0.9) * mask, (), np.empty(0)) for number, mask in claims.items()}
    settled = yield_to_rivals(sightings, {1: 106, 2: 21})
    assert ((settled[2].probability > 0.5) == small).all()
    assert ((settled[1].probability > 0.5) == claims[1] & ~small).all()


def test_in_time_an_object_comes_back_and_in_a_volume_it_does_not():
    spot = disc(SHAPE, 70, 80, 20)
    frames = [filmed(90 + 70.0 * (spot & (step not in (2, 3))), step) for step in range(6)]
    assert [list(track_roi(frames, spot, slices=slices))[-1].mask.any() for slices in (False, True)] == [True, False]


def test_an_object_that_fades_away_does_not_take_another_that_is_followed():
    first, second = disc(SHAPE, 55, 70, 20), disc(SHAPE, 135, 90, 18)
    frames = [filmed(15 + 150.0 * first + max(170.0 - 17 * step, 0) * second, step) for step in range(14)]
    assert min(iou(first, each.mask == 1) for each in track_roi(frames, np.uint8(first + 2 * second))) > 0.95

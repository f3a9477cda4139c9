from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from regioncli import track_roi
from regioncli.errors import InputError
from regioncli.settings.track import FollowingSettings
from regioncli.tracking.adaptive import AdaptiveTracker
from tests.adaptive.scenes import BLUE, GREY, RED, disc, iou, painted

SAMPLES = Path(__file__).parents[2] / "sample_data"
SHAPE = 96, 160


def clip(columns, *others, radius=16):
    truths = [disc(SHAPE, column, 48, radius) for column in columns]
    return [painted((truth, RED), *others, seed=seed) for seed, truth in enumerate(truths)], truths


def test_the_sample_clip_is_followed_object_by_object():
    frames, truths = (
        [np.asarray(Image.open(path)) for path in sorted((SAMPLES / "clip" / part).iterdir())]
        for part in ("frames", "truth")
    )
    results = list(track_roi(frames, truths[0]))
    for number in (1, 2):
        assert np.mean([iou(t == number, r.mask == number) for t, r in zip(truths, results, strict=True)]) > 0.98


def test_a_small_fast_object_is_kept():
    frames, truths = clip(range(10, 150, 14), radius=6)
    assert min(iou(t, r.mask) for t, r in zip(truths, track_roi(frames, truths[0]), strict=True)) > 0.75


def test_a_bar_in_front_is_not_taken():
    bar = np.zeros(SHAPE, bool)
    bar[:, 74:86] = True
    frames, truths = clip(range(40, 124, 4), (bar, GREY))
    results = list(track_roi(frames, truths[0]))
    assert max((result.mask & bar).sum() for result in results) < 20
    assert min(iou(truth & ~bar, result.mask) for truth, result in zip(truths, results, strict=True)) > 0.75
    assert iou(truths[-1], results[-1].mask) > 0.95


def test_an_object_that_leaves_is_lost_and_found_again_elsewhere():
    frames, truths = clip(
        [120, 130, 140, 150, 160, 170, 300, 300, 300, 300, -5, 5, 15, 25], (disc(SHAPE, 80, 20, 14), BLUE)
    )
    results = list(track_roi(frames, truths[0]))
    assert all(result.objects[0].lost and not result.mask.any() for result in results[6:10])
    assert all(iou(truth, result.mask) > 0.9 for truth, result in zip(truths[12:], results[12:], strict=True))


def test_a_cut_does_not_smear_the_mask():
    first, second = (np.asarray(Image.open(SAMPLES / f"images/{name}.jpg")) for name in ("horse", "pebbles"))
    truth = np.asarray(Image.open(SAMPLES / "truth/horse.png")) > 0
    second = cv2.resize(second, truth.shape[::-1])
    results = list(track_roi([first, first, second, second, first, first], truth))
    assert [result.objects[0].lost for result in results] == [False, False, True, True, False, False]
    assert iou(truth, results[-1].mask) > 0.95


def test_a_look_alike_that_passes_by_is_left_alone():
    twin = disc(SHAPE, 80, 80, 13)
    truths = [disc(SHAPE, column, 40, 13) for column in range(20, 140, 6)]
    results = track_roi([painted((truth | twin, RED), seed=seed) for seed, truth in enumerate(truths)], truths[0])
    assert min(iou(truth, result.mask) for truth, result in zip(truths, results, strict=True)) > 0.9


def test_large_frames_get_edges_at_full_resolution():
    truths = [disc((1080, 1920), 800 + 20 * step, 540, 400) for step in range(3)]
    result = list(track_roi([painted((truth, RED)) for truth in truths], truths[0]))[-1]
    assert (result.mask != truths[-1]).sum() < 0.3 * 2 * np.pi * 400


@pytest.mark.parametrize("shape", [(24, 24), (1, 1), (3, 200), (200, 2), (3000, 20)])
@pytest.mark.parametrize("side", [1, 2, 500])
def test_tiny_frames_and_masks_give_finite_results(shape, side):
    mask = np.zeros(shape, bool)
    mask[:side, :side] = True
    results = list(track_roi([painted((mask, RED), seed=seed) for seed in range(4)], mask))
    assert len(results) == 4 and all(0 <= result.objects[0].confidence <= 1 for result in results)


def test_frames_too_long_to_warp_are_refused():
    mask = np.ones((2, 40_000), bool)
    with pytest.raises(InputError, match="40000 pixels; crop"):
        list(track_roi([mask] * 2, mask))


@pytest.mark.parametrize("method", ["adaptive", "knn-kl-g"])
@pytest.mark.parametrize("bands", [5, 200])
def test_any_number_of_bands_is_tracked_from_a_larger_reference(bands, method):
    frames, truths = clip([60, 63, 66])
    frames = [frame.take(np.arange(bands) * 3 // bands, axis=2) for frame in frames]
    reference, mask = (array.repeat(3, axis=0).repeat(3, axis=1) for array in (frames[0], truths[0]))
    assert iou(truths[-1], list(track_roi(frames, mask, reference=reference, method=method))[-1].mask) > 0.8


def test_fast_follows_too():
    truths = [disc((200, 300), column, 100, 60) for column in range(100, 140, 8)]
    frames = [painted((truth, RED), seed=seed) for seed, truth in enumerate(truths)]
    fast, usual = (list(track_roi(frames, truths[0], fast=fast))[-1] for fast in (True, False))
    assert iou(truths[-1], fast.mask) > 0.97 and (fast.probability != usual.probability).any()


def test_a_restored_tracker_goes_on_exactly_and_its_state_stays_bounded():
    frames, truths = clip([40 + abs(20 - step) * 3 for step in range(44)])
    first, second = (AdaptiveTracker(frames[0], truths[0].astype(np.uint8), FollowingSettings()) for _ in range(2))

    def step(tracker, index):
        return tracker.step(frames[index], tracker.prepare(frames[index - 1], frames[index]))().probability

    for index in range(1, 30):
        step(first, index)
    saved = first.state()
    second.restore(saved)
    assert all((step(first, index) == step(second, index)).all() for index in range(30, 44))
    assert first.state()["1.memory1.recent"].shape == saved["1.memory1.recent"].shape

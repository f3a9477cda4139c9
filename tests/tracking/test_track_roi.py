"""`regioncli.track_roi`, on the quickest of the paper's methods unless a test is about all of them."""

import itertools
import tracemalloc

import cv2
import numpy as np
import pytest

import regioncli
from regioncli.errors import InputError, UsageError
from regioncli.results import ObjectState, TrackedFrame
from regioncli.settings.track import METHODS
from regioncli.tracking import propagation
from regioncli.tracking.ahead import map_ahead
from regioncli.tracking.blend import blend
from regioncli.tracking.divergence import Appearance
from tests.tracking.paper_scenes import BLUE, RED, disc, disc_behind_bar, disc_mask, iou, painted


def clip(count):
    frames, masks = zip(*(disc(20 + 4 * index, seed=index) for index in range(count)), strict=True)
    return list(frames), list(masks)


def track(frames, mask, **options):
    return list(regioncli.track_roi(frames, mask, **{"method": "knn-kl-g", **options}))


def assert_follows(results, masks, least=0.85):
    assert min(iou(result, mask) for result, mask in zip(results, masks, strict=True)) > least


@pytest.fixture
def threads():
    before = cv2.getNumThreads()
    yield cv2.setNumThreads
    cv2.setNumThreads(before)


class Still:
    """A tracker that never moves, so that each result tells which keyframe it came from."""

    def __init__(self, key, settings):
        self.result = key.result

    def follow(self, frames):
        return ((frame, self.result) for frame in frames)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_follows_a_disc_and_keeps_its_id_and_type(method):
    frames, masks = clip(4)
    results = track(iter(frames), masks[0] * np.uint16(700), method=method)
    assert_follows(results, masks, 0.8)
    assert np.array_equal(results[0].mask, masks[0] * 700)
    assert results[0].objects == (ObjectState(700, False, 1.0, 0.0),)
    assert results[3].mask.dtype == np.uint16
    assert set(np.unique(results[3].mask)) == {0, 700}
    assert 0 <= results[3].objects[0].divergence < 1


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("side", [1, 2, 24])
def test_tiny_frames_with_tiny_and_full_masks_are_tracked(method, side):
    frames = [disc(12, 12, 5, (24, 24), seed)[0] for seed in range(3)]
    mask = np.zeros((24, 24), bool)
    mask[-side:, -side:] = True
    states = [result.objects[0] for result in track(frames, mask, method=method)]
    assert len(states) == 3
    assert all(0 <= state.confidence <= 1 and (state.lost or np.isfinite(state.divergence)) for state in states)


def test_a_reference_in_mid_clip_tracks_both_ways_from_lists_and_streams_alike():
    frames, masks = clip(7)
    listed, streamed = track(frames, masks[4], reference=4), track(iter(frames), masks[4], reference=4)
    assert_follows(listed, masks)
    assert np.array_equal(listed, streamed)
    assert np.array_equal(listed[4], masks[4])


@pytest.mark.parametrize("change", ["none", "doubled", "cut out"])
def test_a_reference_from_elsewhere_may_have_another_size(change):
    frames, masks = clip(3)
    image, mask = disc(22, seed=9)
    if change == "doubled":
        image, mask = (array.repeat(2, axis=0).repeat(2, axis=1) for array in (image, mask))
    if change == "cut out":
        frames, masks = zip(*(disc(44 + 3 * index, seed=index) for index in range(3)), strict=True)
        image, mask = image[12:52, 2:42], mask[12:52, 2:42]
    assert_follows(track(frames, mask, reference=image), masks, 0.8)


def test_frames_may_share_a_buffer_and_be_deep_or_grey():
    frames, masks = clip(4)
    buffer = np.empty((64, 96), np.uint16)

    def camera():
        for frame in frames:
            buffer[:] = frame[..., 0] * np.uint16(16)
            yield buffer

    assert_follows(track(camera(), masks[0]), masks)


def test_keyframes_are_kept_exactly_and_rule_the_frames_nearest_to_them(monkeypatch):
    monkeypatch.setattr(propagation, "Propagation", Still)
    frames, masks = clip(8)
    results = track(iter(frames), {2: masks[2], 7: masks[7]})
    assert np.array_equal(results, [masks[2]] * 5 + [masks[7]] * 3)


def test_a_keyframe_may_bring_a_new_object_and_another_may_be_empty():
    first, second = disc_mask((64, 96), 20, 30, 11), disc_mask((64, 96), 70, 34, 11)
    frames = [painted((64, 96), [(first, RED), (second, BLUE)], seed) for seed in range(7)]
    results = track(frames, {0: np.zeros((64, 96), int), 2: first * 9, 5: first * 9 + second * 4})
    assert not results[0].mask.any()
    assert [state.id for state in results[6].objects] == [4, 9]
    for result in results[3:]:
        assert min(iou(result.mask == 9, first), iou(result.mask == 4, second)) > 0.85


def test_between_keyframes_confidence_outweighs_a_little_nearness():
    def result(column, confidence):
        mask = np.eye(1, 3, column, np.uint8)
        return TrackedFrame(mask, (ObjectState(1, False, confidence, None),), mask * np.uint8(255))

    assert blend(result(0, 0.9), result(2, 0.9), 0.4).mask.tolist() == [[1, 0, 0]]
    assert blend(result(0, 0.2), result(2, 0.9), 0.4).mask.tolist() == [[0, 0, 1]]


def test_memory_does_not_grow_with_the_gap_between_keyframes(monkeypatch):
    monkeypatch.setattr(propagation, "Propagation", Still)
    image, mask = disc(40, shape=(120, 160))

    def peak(count):
        tracemalloc.start()
        for _ in regioncli.track_roi(itertools.repeat(image, count), {0: mask, count - 1: mask}, method="knn-kl"):
            pass
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    assert peak(120) < peak(20) + 20 * image.nbytes


def test_an_endless_stream_yields_results():
    image, mask = disc(40)
    results = regioncli.track_roi(itertools.repeat(image), mask, method="knn-kl-g")
    assert_follows(itertools.islice(results, 3), [mask] * 3)


def test_the_divergence_rises_and_falls_as_a_disc_passes_behind_a_bar():
    appearance = Appearance(*disc_behind_bar(20))
    before, behind, after = (appearance.divergence(*disc_behind_bar(x, seed=x)) for x in (30, 62, 100))
    assert behind > max(before, after) + 0.25


@pytest.mark.parametrize("count", [1, 3])
def test_work_ahead_keeps_order_stays_near_and_hands_over_its_results_before_an_error(threads, count):
    threads(count)
    read = []

    def items():
        for item in range(20):
            read.append(item)
            yield item
        raise OSError

    results = map_ahead(abs, items(), 2)
    assert next(results) == 0
    assert len(read) <= 4
    assert list(itertools.islice(results, 19)) == list(range(1, 20))
    with pytest.raises(OSError):
        next(results)


def test_what_cannot_be_tracked_is_refused():
    frames, masks = clip(2)
    with pytest.raises(InputError, match="empty"):
        regioncli.track_roi(frames, np.zeros((64, 96), bool))
    with pytest.raises(UsageError, match=r"^neighbors"):
        regioncli.track_roi(frames, masks[0], neighbors=3)
    with pytest.raises(InputError, match="end before frame 0"):
        track([], masks[0])
    with pytest.raises(InputError, match="end before frame 5"):
        track(frames, masks[0], reference=5)
    with pytest.raises(InputError, match=r"64 x 96.*96 x 64"):
        track(frames, masks[0].T)
    with pytest.raises(InputError, match=r"96 x 9,.*96 x 64"):
        track([frames[0], frames[1][:9]], masks[0])

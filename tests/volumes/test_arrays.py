from dataclasses import replace

import numpy as np

from regioncli.labels.api import resegment_labels
from regioncli.labels.volumes import resegment_volume
from regioncli.metrics import iou
from regioncli.refining import volumes
from regioncli.refining.api import refine
from regioncli.refining.volumes import refine_volume
from tests.volumes.scenes import ball, imaged, wobbled


def refined(image, mask, **options):
    return np.stack([result.mask for result in refine_volume(zip(image, mask, strict=True), **options)])


def alone(image, mask):
    return np.stack([refine(*pair, mask_kind="ids").mask for pair in zip(image, mask, strict=True)])


def test_neighbours_undo_what_noise_misled_a_plane_into(monkeypatch):
    truth = ball().astype(np.uint8)
    mistakes, unsure = iter(wobbled(truth)), np.full_like(truth[0], 128)
    monkeypatch.setattr(
        volumes,
        "refine",
        lambda image, mask, **_: replace(refine(image, mask), mask=next(mistakes), probability=unsure),
    )
    result = refined(imaged(truth, contrast=4), truth)
    assert 1 - iou(truth > 0, result > 0) < 0.7 * (1 - iou(truth > 0, wobbled(truth) > 0))


def test_what_was_given_and_found_alike_stays():
    truth = ball()
    image, rough = imaged(truth, contrast=12), wobbled(truth)
    flat, result = alone(image, rough), refined(image, rough)
    np.testing.assert_array_equal(result[flat == rough], rough[flat == rough])
    assert (result != flat).any()


def test_an_object_that_jumps_is_not_smeared():
    truth = np.stack([np.roll(plane, 3 * (index % 2), axis=1) for index, plane in enumerate(ball(5))])
    image = imaged(truth)
    assert iou(truth, refined(image, wobbled(truth)) > 0) > iou(truth, alone(image, wobbled(truth)) > 0) - 0.002


def test_each_plane_keeps_its_ids_its_void_and_its_lack_of_background():
    truth = 1 + ball(7) + ball(7, radius=4) * np.uint8(1)
    rough = wobbled(truth)
    rough[2], rough[4, 28:31] = 1, 9
    result = refined(imaged(truth, contrast=6), rough, ignore=9)
    assert [np.unique(plane).tolist() for plane in result] == [np.unique(plane).tolist() for plane in rough]
    np.testing.assert_array_equal(result == 9, rough == 9, strict=True)


def test_planes_are_read_one_ahead():
    truth, read = ball(5), []
    planes = (read.append(pair) or pair for pair in zip(imaged(truth), truth, strict=True))
    assert [len(read) for _ in refine_volume(planes)] == [2, 3, 4, 5, 5]


def test_specks_go_but_tips_and_threads_stay():
    labels = np.zeros((5, 64, 64), np.uint8)
    labels[:, 30:60, 30:60] = labels[:, 5, 40] = labels[:2, 5:20, 5:20] = labels[2, 11:14, 11:14] = 1
    image, given = imaged(labels * (np.arange(5) < 2)[:, None, None] * (np.arange(64) != 40)), labels.copy()
    given[3, 50:53, 8:11] = 1
    result = np.stack([each.mask for each in resegment_volume(image, given)])
    assert not resegment_labels(image[2], given[2]).mask[12, 12]
    assert (result[2, 12, 12], result[2, 5, 40], result[3, 51, 9]) == (1, 1, 0)


def test_supervoxels_are_merged_alike_in_every_slice():
    z, y, x = np.indices((6, 64, 64))
    labels = (1 + y // 8 * 8 + x // 8 + 64 * ((z + x // 8 % 2 * 2) // 4)).astype(np.uint16)
    halves = x >= 32
    result = np.stack([each.mask for each in resegment_volume(imaged(halves), labels)])
    assert len(np.unique(result)) < len(np.unique(labels)) / 3
    assert not set(result[halves].tolist()) & set(result[~halves].tolist())
    assert np.mean([np.bincount(result[labels == n]).max() / np.sum(labels == n) for n in np.unique(labels)]) > 0.97

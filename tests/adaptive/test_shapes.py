"""The rules that keep shapes clean, and the arithmetic of caution, on probabilities made by hand."""

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from regioncli.refining import confidence
from regioncli.refining.shapes import SPECK, clean, take_back_leaks
from tests.adaptive.scenes import disc, iou

SHAPE = 100, 140
BODY, SPOT, DOT = disc(SHAPE, 50, 50, 35), disc(SHAPE, 115, 20, 4), disc(SHAPE, 115, 80, 1)
HOLE, PINHOLE = disc(SHAPE, 50, 50, 5), disc(SHAPE, 40, 35, 1)


def probabilities(*layers):
    values = np.where(BODY, np.uint8(255), np.uint8(0))
    for mask, value in layers:
        values[mask] = value
    return values


@pytest.mark.parametrize(
    ("given_mask", "proposed", "expected"),
    [
        (BODY, [(SPOT, 170), (DOT, 255)], BODY),
        (BODY, [(SPOT, 250)], BODY | SPOT),
        (BODY, [(HOLE, 90), (PINHOLE, 0)], BODY),
        (BODY, [(HOLE, 5)], BODY & ~HOLE),
        (BODY | SPOT | DOT, [(SPOT, 80), (DOT, 80)], BODY | SPOT | DOT),
        (BODY | SPOT, [(SPOT, 3)], BODY),
        (BODY & ~HOLE, [(HOLE, 160)], BODY & ~HOLE),
        (BODY & ~HOLE, [(HOLE, 252)], BODY),
        (BODY | DOT, [(disc(SHAPE, 115, 80, 8), 150)], BODY | DOT),
        (BODY | DOT, [(disc(SHAPE, 115, 80, 8), 250)], BODY | disc(SHAPE, 115, 80, 8)),
        (BODY, [(BODY, 40)], BODY),
    ],
    ids=[
        *("doubtful new pieces", "a sure new piece", "doubtful new holes", "a sure new hole"),
        *("pieces in doubt", "a piece that is surely none", "a hole in doubt", "a hole that is surely none"),
        *("swelling in doubt", "sure swelling", "nothing left"),
    ],
)
def test_topology_changes_only_on_strong_evidence(given_mask, proposed, expected):
    assert ((clean(probabilities(*proposed), given_mask) > 127) == expected).all()


def noisy(seed):
    rng = np.random.default_rng(seed)
    noise = cv2.GaussianBlur(rng.normal(0, 400, SHAPE), (0, 0), rng.uniform(0.7, 2))
    return (cv2.GaussianBlur(BODY * 255.0, (0, 0), 6) + noise).clip(0, 255).astype(np.uint8)


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.integers(0, 9999))
def test_no_speck_or_pinhole_comes_out_of_noise(seed):
    mask = clean(noisy(seed), BODY) > 127
    holes = ndimage.binary_fill_holes(mask) & ~mask
    for side, structure in ((mask, np.ones((3, 3))), (holes, None)):
        assert (np.bincount(ndimage.label(side, structure)[0].ravel())[1:] >= SPECK).all()


def test_growth_into_the_end_of_the_window_is_taken_back_and_other_growth_stays():
    leak, bump, rim = np.zeros(SHAPE, bool), disc(SHAPE, 50, 12, 8), np.zeros(SHAPE, bool)
    leak[45:55, 60:] = rim[:, -1] = True
    result = take_back_leaks(probabilities((leak | bump, 255)), BODY, rim)
    assert ((result > 127) == BODY | bump).all()


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.integers(0, 9999))
def test_the_ious_from_histograms_are_those_of_the_masks(seed):
    probability, truth = noisy(seed), np.roll(BODY, 3, 0)
    found = confidence.ious(*(confidence.histogram(probability, BODY, where) for where in (None, truth)))
    masks = [confidence.with_caution(probability, BODY, caution) > 127 for caution in confidence.CAUTIONS]
    assert found == pytest.approx([iou(truth, mask) for mask in masks])
    changes = [(mask != BODY).sum() for mask in masks]
    assert changes == sorted(changes, reverse=True) and changes[0] > changes[-1] == 0

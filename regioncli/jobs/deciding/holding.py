"""A worker's part: fingerprints, and which of an image's results give way to the masks as given."""

import zlib
from collections.abc import Mapping, Sequence

import cv2
import numpy as np

from regioncli.datasets import patches
from regioncli.datasets.model import Size
from regioncli.geometry import bounds, shape_of, widen
from regioncli.jobs.deciding.matching import Choices, match
from regioncli.reports.tables import Row
from regioncli.results import Patch
from regioncli.settings.decisions import Limits

# No digits and no vowels, so that no spreadsheet takes a fingerprint for a number, a date or a word.
_LETTERS = str.maketrans("0123456789abcdef", "bcdfghjkmnpqrstv")


def fingerprint(given: Patch, refined: Patch) -> str:
    sums = (
        zlib.crc32(each.values.tobytes(), zlib.crc32(b"%d %d %d" % (each.top, each.left, len(each.values))))
        for each in (given, refined)
    )
    return "{:08x}-{:08x}".format(*sums).translate(_LETTERS)


def hold_back(
    choices: Choices | None, rows: Sequence[Row], changes: Mapping[int, tuple[Patch, Patch]], size: Size
) -> set[int]:
    """The positions of the rows that stay as given; they learn why. `changes` has each one's mask before and after."""
    if choices is None:
        return set()
    chosen, held = match(choices.decisions, rows).chosen, set()
    for at, (before, after) in changes.items():
        row = rows[at]
        if choices.limits.max_shift is not None:
            row["shift"] = round(largest_shift(*_in_one_window(before, after, size)), 1)
        if chosen.get(at) == "revert":
            row |= {"status": "reverted", "message": "left as given by decision"}
        elif chosen.get(at) != "keep" and row["status"] == "ok" and (why := _exceeded(choices.limits, row)):
            row |= {"status": "held", "message": f"left as given: {why}"}
        else:
            continue
        held.add(at)
    return held


def _exceeded(limits: Limits, row: Row) -> str:
    reasons = []
    if limits.min_confidence is not None and row["confidence"] < limits.min_confidence:
        reasons.append(f"a confidence of {row['confidence']:g} is under --min-confidence {limits.min_confidence:g}")
    if limits.max_shift is not None and row["shift"] > limits.max_shift:
        reasons.append(f"a shift of {row['shift']:g} pixels is over --max-shift {limits.max_shift:g}")
    return " and ".join(reasons)


def _in_one_window(before: Patch, after: Patch, size: Size) -> list[np.ndarray]:
    """With the pixels around them, except at the image's border, which is no outline."""
    window = widen(patches.aligned([before, after])[0].window, 1, size)
    return [patches.seen_through(each, window[0].start, window[1].start, shape_of(window)) for each in (before, after)]


def largest_shift(before: np.ndarray, after: np.ndarray) -> float:
    """How far an outline moved, in pixels: the greatest distance of a changed pixel from the old or the new outline.

    So a piece that appears or goes counts by its distance from the rest. The masks are boolean or ids.
    """
    changed = before != after
    if not changed.any():
        return 0.0
    window = widen(bounds((before != 0) | (after != 0)), 1, changed.shape)
    changed, furthest = changed[window], 0.0
    for ids in (before[window], after[window]):
        beside = _beside_an_outline(ids)
        if beside.any():
            distances = cv2.distanceTransform((~beside).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
            furthest = max(furthest, float(distances[changed].max()))
    return furthest + 1


def _beside_an_outline(ids: np.ndarray) -> np.ndarray:
    beside = np.zeros(ids.shape, bool)
    for values, marks in ((ids, beside), (ids.T, beside.T)):
        steps = values[1:] != values[:-1]
        marks[1:] |= steps
        marks[:-1] |= steps
    return beside

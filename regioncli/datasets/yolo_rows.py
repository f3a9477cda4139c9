"""What the rows of a YOLO file are. The format does not say, so rows are judged together, by file and by set."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

_LONGEST_BOX = 6  # words, with a class and a confidence
_CORNER_SLACK = 1e-4
_LEAST_REACH = 0.4  # of the way from a box's centre to each of its sides
_BOX_SLACK = 1.15  # keypoints may lie a little outside their box


class Layout(NamedTuple):
    """`form` is "shapes" (boxes and polygons), "pose" or "oriented". `tail` counts the confidence and the track id."""

    form: str = "shapes"
    tail: int = 0


def words_of(text: str) -> list[str]:
    return text.partition("#")[0].split()


def usual_form(files: Iterable[Sequence[str]]) -> tuple[str, int] | None:
    """The form of a set's rows, from the lines of some of its files, and their length if they are no polygons.

    Poses and oriented boxes all have one length, and show for what they are in many of the files.
    """
    forms, lengths = Counter[str](), set[int]()
    for lines in files:
        if own := {len(row) - 1 for row in map(words_of, lines) if len(row) > _LONGEST_BOX}:
            forms[layout_of(lines).form] += 1
            lengths |= own
    if forms.total() < 2:
        return None
    form = max(("pose", "oriented"), key=forms.__getitem__)
    if len(lengths) == 1 and forms[form] >= forms.total() / 3:
        return form, lengths.pop()
    return ("shapes", 0) if forms["shapes"] > forms.total() / 2 else None


def layout_of(lines: Sequence[str], keypoints: int = 0, usual: tuple[str, int] | None = None) -> Layout:
    """`keypoints` is how many numbers the data set says that a pose has, and `usual` is its `usual_form`."""
    words = [row for row in map(words_of, lines) if row]
    try:
        rows = [np.array(row[1:], float) for row in words]
    except ValueError:
        rows = []
    lengths = {len(row) - 1 for row in words}
    if keypoints and any(length >= 4 + keypoints for length in lengths):
        return Layout("pose")
    form = usual[0] if usual and (usual[0] == "shapes" or lengths == {usual[1]}) else None
    is_even = len(lengths) == 1 and bool(rows)
    if form == "pose" or (is_even and (_has_flags(np.array(rows)) or (not form and _span_boxes(np.array(rows))))):
        return Layout("pose")
    # One line of odd length among even ones has lost a number, where all of them would end in a confidence.
    tail = int(all(length % 2 for length in lengths))
    if not tail and rows and all(row[-1].isdecimal() for row in words) and _end_in_track_ids(rows):
        tail = 2
    if form:
        return Layout(form, tail)
    if rows and lengths == {8 + tail} and _are_turned_boxes(np.array(rows)[:, :8].reshape(-1, 4, 2)):
        return Layout("oriented", tail)
    return Layout("shapes", tail)


def _has_flags(rows: np.ndarray) -> bool:
    """A box, then points with a visibility of 0, 1 or 2."""
    flags = rows[:, 6::3]
    if rows.shape[1] < 7 or (rows.shape[1] - 4) % 3:
        return False
    return bool(np.isin(flags, (0, 1, 2)).all() and (flags.size > 2 or (flags == 2).any()))


def _span_boxes(rows: np.ndarray) -> bool:
    """A box, then points that span that box and lie in it."""
    shapes = [(step, tail) for step in (2, 3) for tail in (0, 1, 2) if (rows.shape[1] - 4 - tail) % step == 0]
    spanned = any(all(_spans_box(row[: len(row) - tail], step) for row in rows) for step, tail in shapes)
    return spanned and (len(rows) > 1 or _crosses_itself(rows[0, : rows.shape[1] // 2 * 2].reshape(-1, 2)))


def _crosses_itself(points: np.ndarray) -> bool:
    """As no outline does. Only the first two sides and the last are tried, which a box's numbers would make."""
    ends = np.roll(points, -1, axis=0)

    def side(start: np.ndarray, end: np.ndarray, point: np.ndarray) -> np.ndarray:
        return (end - start)[..., 0] * (point - start)[..., 1] - (end - start)[..., 1] * (point - start)[..., 0]

    start, end = points[[0, 1, -1], None], ends[[0, 1, -1], None]
    straddled = side(start, end, points) * side(start, end, ends) < 0
    return bool((straddled & (side(points, ends, start) * side(points, ends, end) < 0)).any())


def _spans_box(row: np.ndarray, step: int) -> bool:
    points = row[4:].reshape(-1, step)[:, :2]
    points = points[points.any(axis=1)]
    if len(points) < 3 or not (row[2:4] > 0).all():
        return False
    offsets = (points - row[:2]) / row[2:4] * 2
    # Read as a polygon, the box's centre and size would be two vertices next to each other, and on the outline.
    leaps = np.hypot(*(row[2:4] - row[:2])) > 0.25 * np.hypot(*row[2:4])
    reach = min(*-offsets.min(axis=0), *offsets.max(axis=0))
    return bool(np.abs(offsets).max() <= _BOX_SLACK and reach > (0 if leaps else _LEAST_REACH))


def _end_in_track_ids(rows: Sequence[np.ndarray]) -> bool:
    """An id of 1 could be a last vertex on the image's lower edge, unless that would lie far from all the others."""
    if any(len(row) < 6 or row[-1] < 1 or not 0 <= row[-2] <= 1 for row in rows):
        return False
    if max(row[-1] for row in rows) > 1:
        return all(row[:-1].max() <= 2 for row in rows)
    if len(rows) > 1:
        return False
    points = rows[0].reshape(-1, 2)
    if len(points) == 3:
        return bool((np.abs(points[0] - 0.5) + points[1] / 2 <= 0.501).all())
    sides = np.hypot(*(points - np.roll(points, 1, axis=0)).T)
    return bool(min(sides[0], sides[-1]) > 2 * np.hypot(*(points[0] - points[-2])) and points[:-1, 1].max() < 0.99)


def _are_turned_boxes(corners: np.ndarray) -> bool:
    """Scaled to the unit square, a rectangle is a parallelogram."""
    parallel = np.abs(corners[:, 0] + corners[:, 2] - corners[:, 1] - corners[:, 3]).max() < 10 * _CORNER_SLACK
    return bool(parallel and np.abs(corners[:, 1] - corners[:, 0]).min(axis=1).max() > _CORNER_SLACK)

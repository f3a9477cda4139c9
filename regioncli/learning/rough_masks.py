"""The ways in which rough masks go wrong. Each takes a boolean truth and its size, the square root of its area."""

import cv2
import numpy as np
from numpy.random import Generator

from regioncli.geometry import bounds, outline_length, resize, signed_distance, widen
from regioncli.learning.randomness import between, blur, field, pick


def displaced(rng: Generator, mask: np.ndarray, amount: float, wavelength: float, shift: float = 0) -> np.ndarray:
    """A float32 copy of `mask`, moved unevenly by about `amount` pixels and as a whole by about `shift`."""
    down, across = (
        place + float(amount) * field(rng, mask.shape, wavelength) + np.float32(shift * rng.standard_normal())
        for place in (np.arange(mask.shape[0], dtype=np.float32)[:, None], np.arange(mask.shape[1], dtype=np.float32))
    )
    return cv2.remap(mask.astype(np.float32), across, down, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def _exact(rng: Generator, truth: np.ndarray, size: float) -> np.ndarray:
    return truth


def _nearly(rng: Generator, truth: np.ndarray, size: float) -> np.ndarray:
    return displaced(rng, truth, between(rng, 0.35, max(0.8, 0.009 * size)), size * between(rng, 0.07, 0.25)) > 0.5


def _warped(rng: Generator, truth: np.ndarray, size: float) -> np.ndarray:
    return displaced(rng, truth, size * between(rng, 0.012, 0.06), size * between(rng, 0.2, 0.55)) > 0.5


def _shifted(rng: Generator, truth: np.ndarray, size: float) -> np.ndarray:
    amount = between(rng, max(0.8, 0.008 * size), max(3, 0.07 * size))
    return displaced(rng, truth, amount * rng.choice([0, 0.3]), size, amount) > 0.5


def _low_resolution(rng: Generator, truth: np.ndarray, size: float) -> np.ndarray:
    cell = max(2, size * between(rng, 0.035, 0.18))
    moved = displaced(rng, truth, size * rng.uniform(0, 0.02), size / 3)
    small = resize(moved, (max(2, round(truth.shape[0] / cell)), max(2, round(truth.shape[1] / cell))))
    blocky = rng.random() < 0.2
    return cv2.resize(small, truth.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT if blocky else 1) > 0.5


def _polygon(rng: Generator, truth: np.ndarray, size: float) -> np.ndarray:
    mode = cv2.RETR_EXTERNAL if rng.random() < 0.8 else cv2.RETR_LIST
    outlines = cv2.findContours(truth.astype(np.uint8), mode, cv2.CHAIN_APPROX_SIMPLE)[0]
    tolerance = size * between(rng, 0.012, 0.09)
    jitter = min(size * 0.014, tolerance / 3) * rng.uniform(0.3, 1)
    corners = [cv2.approxPolyDP(outline, tolerance, True) for outline in outlines]
    points = [np.rint(corner + rng.normal(0, jitter, corner.shape)).astype(np.int32) for corner in corners]
    return cv2.fillPoly(np.zeros(truth.shape, np.uint8), points, 1) > 0


def _offset(rng: Generator, distance: np.ndarray, size: float, margin: float) -> np.ndarray:
    unevenness = 0 if rng.random() < 0.15 else rng.uniform(0.15, 0.5)
    return distance + margin * (1 + unevenness * field(rng, distance.shape, size * between(rng, 0.2, 0.7))) > 0


def _margin(rng: Generator, size: float, least: float, most: float) -> float:
    """Mostly a share of the size. Around a small object, a few pixels are more often a convention than an error."""
    floors = (1, 3.5) if rng.random() < 0.2 else (0.6, 1.2)
    return between(rng, max(floors[0], least * size), max(floors[1], most * size))


def _loose(rng: Generator, truth: np.ndarray, size: float) -> np.ndarray:
    return _offset(rng, signed_distance(truth), size, _margin(rng, size, 0.015, 0.085))


def _tight(rng: Generator, truth: np.ndarray, size: float) -> np.ndarray:
    return _offset(rng, signed_distance(truth), size, -_margin(rng, size, 0.012, 0.06))


def _lasso(rng: Generator, truth: np.ndarray, size: float) -> np.ndarray:
    """A loop drawn around the object: smooth, of few corners, or the outer side of a broad brush stroke."""
    smooth = blur(signed_distance(truth), max(0.7, size * between(rng, 0.015, 0.09)))
    loop = truth | _offset(rng, smooth, size, size * between(rng, 0.045, 0.19))
    style = rng.random()
    if style < 0.25:
        return truth | _polygon(rng, loop, size * 0.6)
    if style < 0.35:
        hull = cv2.convexHull(cv2.findNonZero(_loose(rng, truth, size).astype(np.uint8) | truth))
        return cv2.fillPoly(np.zeros(truth.shape, np.uint8), [hull], 1) > 0
    return loop


def _speckled(rng: Generator, truth: np.ndarray, size: float) -> np.ndarray:
    grain = field(rng, truth.shape, between(rng, 1, max(2, 0.05 * size)))
    return np.tanh(signed_distance(truth) / (size * between(rng, 0.01, 0.06))) + rng.uniform(0.25, 0.6) * grain > 0


KINDS = {
    "exact": _exact,
    "close": _nearly,
    "warped": _warped,
    "shifted": _shifted,
    "coarse": _low_resolution,
    "polygon": _polygon,
    "loose": _loose,
    "tight": _tight,
    "lasso": _lasso,
    "speckled": _speckled,
}
_SHARES = dict(zip(KINDS.values(), (12, 14, 11, 3, 12, 12, 10, 9, 9, 2), strict=True))


def wrong_parts(rng: Generator, image: np.ndarray, truth: np.ndarray, size: float) -> np.ndarray:
    """Probabilities with whole parts missed or added along the image's own edges, as networks do."""
    belief, distance = truth.astype(np.float32), signed_distance(truth)
    for _ in range(rng.integers(0, 5)):
        radius, missed = size * between(rng, 0.06, 0.4), rng.random() < 0.55
        places = np.flatnonzero((np.abs(distance) < radius / 2 + 1) & (truth == missed))
        if not len(places):
            continue
        row, column = divmod(int(rng.choice(places)), truth.shape[1])
        window = widen((slice(row, row + 1), slice(column, column + 1)), int(2 * radius) + 2, truth.shape)
        colors = blur(image[window].astype(np.float32), 1.5)
        rows, columns = np.ogrid[window]
        unlike = np.abs(colors - colors[row - rows[0, 0], column - columns[0, 0]]).sum(axis=2) / between(rng, 40, 250)
        far = np.hypot(rows - row, columns - column) / radius + unlike + 0.2 * field(rng, unlike.shape, radius / 2)
        share = np.clip((1.2 - far) * rng.uniform(1.5, 5), 0, rng.uniform(0.5, 1.3)).clip(0, 1)
        belief[window] += share * (float(not missed) - belief[window])
    return belief


def _network(rng: Generator, image: np.ndarray, truth: np.ndarray, size: float) -> np.ndarray:
    belief = displaced(rng, wrong_parts(rng, image, truth, size), size * between(rng, 0.002, 0.016), size / 7)
    softness = max(0.5, size * between(rng, 0.004, 0.04))
    belief = blur(belief, softness)
    if rng.random() < 0.5:  # the wider context that a network's deep layers add
        belief += rng.uniform(0, 0.5) * (blur(belief, 3 * softness) - belief)
    logit = np.log((belief + 0.003) / (1.003 - belief)) + rng.normal(0.1, 0.5)
    logit += rng.uniform(0, 0.9) * field(rng, truth.shape, size * between(rng, 0.04, 0.4))
    return 1 / (1 + np.exp(-logit * between(rng, 0.8, 3)))


def _blunder(rng: Generator, truth: np.ndarray, size: float) -> np.ndarray:
    """A label error: an outline that was dragged off its object, or that leaves out one side of it."""
    rough, angle = (_polygon if rng.random() < 0.7 else _exact)(rng, truth, size / 3), rng.uniform(0, 2 * np.pi)
    if rng.random() < 0.55:
        shift = size * between(rng, 0.1, 0.55) * np.array([[np.cos(angle)], [np.sin(angle)]])
        return cv2.warpAffine(rough.view(np.uint8), np.hstack([np.eye(2), shift.round()]), truth.shape[::-1]) > 0
    angle = np.pi / 2 * round(angle / (np.pi / 2)) if rng.random() < 0.6 else angle
    rows, columns = np.ogrid[: truth.shape[0], : truth.shape[1]]
    along = np.cos(angle) * columns + np.sin(angle) * rows
    return rough & (along < np.quantile(along[truth], rng.uniform(0.4, 0.8)))


def roughened(
    rng: Generator, image: np.ndarray, truth: np.ndarray, parts: bool, box_share: float
) -> tuple[np.ndarray, bool]:
    """Return uint8 probabilities that stand for a rough mask, and whether they are a bounding box.

    With `parts`, the image shows what belongs to the object, so whole parts may be wrong.
    """
    size = float(np.sqrt(np.count_nonzero(truth)))
    shares = {
        "one": 64,
        "twice": 2,
        "patchy": 3,
        "trimap": 1.5,
        "network": 14 if parts else 5,
        "parts": 2 * parts,
        "blunder": 3.5 * parts,
    }
    style = "box" if rng.random() < box_share else pick(rng, shares)
    if style == "box":
        rough = np.zeros(truth.shape, bool)
        slack = np.rint(rng.normal(0.01, 0.025, (2, 2)) * size * (rng.random() < 0.45)).astype(int)
        sides = zip(bounds(truth), slack, strict=True)
        rough[tuple(slice(max(side.start - before, 0), side.stop + after) for side, (before, after) in sides)] = True
    elif style == "network":
        rough = _network(rng, image, truth, size)
        rough = rough > 0.5 if rng.random() < 0.55 else rough
    elif style == "blunder":
        rough = _blunder(rng, truth, size)
    elif style == "trimap":
        rough = 0.498 * (truth | _loose(rng, truth, size)) + 0.502 * (truth & _tight(rng, truth, size))
        rough = np.where((rough > 0) & (rough < 1), 128 / 255, rough)
    else:
        base = wrong_parts(rng, image, truth, size) > 0.5 if style == "parts" else truth
        rough = pick(rng, _SHARES)(rng, base if base.any() else truth, size)
        if style == "twice" and rough.any():
            rough = pick(rng, _SHARES)(rng, rough, size)
        elif style == "patchy":
            rough = np.where(field(rng, truth.shape, size) > 0, rough, pick(rng, _SHARES)(rng, truth, size))
        if rng.random() < 0.04:
            rough = blur(rough.astype(np.float32), between(rng, 0.5, max(1, 0.03 * size)))
    return np.rint(np.float32(255) * rough).astype(np.uint8), style == "box"


def rough_neighbors(rng: Generator, neighbors: np.ndarray, truth: np.ndarray, rough: np.ndarray) -> np.ndarray:
    """The other regions beside the boolean `rough`, wrong by about as much, so that they do not give the truth away."""
    error = np.count_nonzero(rough != truth) / (outline_length(truth) + 1)
    if (neighbors | truth).all():
        return ~rough
    together = neighbors | truth & cv2.dilate(neighbors.view(np.uint8), None, iterations=1 + int(3 * error)).view(bool)
    moved = displaced(rng, together if rng.random() < 0.6 else neighbors, error, between(rng, 8, 50)) > 0.5
    return (signed_distance(moved) + error * rng.normal(0, 0.8) > 0) & ~rough

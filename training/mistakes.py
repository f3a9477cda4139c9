"""The ways in which rough masks go wrong. Each takes a boolean truth and its size, the square root of its area."""

import cv2
import numpy as np
from numpy.random import Generator

from regioncli.geometry import bounds, resize, signed_distance, widen
from training.chance import between, blur, field, pick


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


def _loose(rng: Generator, truth: np.ndarray, size: float) -> np.ndarray:
    return _offset(rng, signed_distance(truth), size, between(rng, max(1, 0.015 * size), max(4, 0.085 * size)))


def _tight(rng: Generator, truth: np.ndarray, size: float) -> np.ndarray:
    return _offset(rng, signed_distance(truth), size, -between(rng, max(1, 0.012 * size), max(3, 0.06 * size)))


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
_HARD = dict(zip(KINDS.values(), (8, 12, 10, 4, 11, 11, 10, 10, 14, 2), strict=True))


def _wrong_parts(rng: Generator, image: np.ndarray, truth: np.ndarray, size: float) -> np.ndarray:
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
    belief = displaced(rng, _wrong_parts(rng, image, truth, size), size * between(rng, 0.002, 0.016), size / 7)
    softness = max(0.5, size * between(rng, 0.004, 0.04))
    belief = blur(belief, softness)
    if rng.random() < 0.5:  # the wider context that a network's deep layers add
        belief += rng.uniform(0, 0.5) * (blur(belief, 3 * softness) - belief)
    logit = np.log((belief + 0.003) / (1.003 - belief)) + rng.normal(0.1, 0.5)
    logit += rng.uniform(0, 0.9) * field(rng, truth.shape, size * between(rng, 0.04, 0.4))
    return 1 / (1 + np.exp(-logit * between(rng, 0.8, 3)))


def roughened(rng: Generator, image: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, bool]:
    """Return uint8 probabilities that stand for a rough mask, and whether they are a bounding box."""
    size = float(np.sqrt(np.count_nonzero(truth)))
    style = pick(rng, {"one": 64, "twice": 3, "patchy": 3, "network": 17, "parts": 3, "trimap": 2, "box": 8})
    if style == "box":
        rough = np.zeros(truth.shape, bool)
        slack = np.rint(rng.normal(0.01, 0.025, (2, 2)) * size * (rng.random() < 0.6)).astype(int)
        sides = zip(bounds(truth), slack, strict=True)
        rough[tuple(slice(max(side.start - before, 0), side.stop + after) for side, (before, after) in sides)] = True
    elif style == "network":
        rough = _network(rng, image, truth, size)
        rough = rough > 0.5 if rng.random() < 0.3 else rough
    elif style == "trimap":
        rough = 0.498 * (truth | _loose(rng, truth, size)) + 0.502 * (truth & _tight(rng, truth, size))
        rough = np.where((rough > 0) & (rough < 1), 128 / 255, rough)
    else:
        base = _wrong_parts(rng, image, truth, size) > 0.5 if style == "parts" else truth
        rough = pick(rng, _HARD)(rng, base if base.any() else truth, size)
        if style == "twice" and rough.any():
            rough = pick(rng, _HARD)(rng, rough, size)
        elif style == "patchy":
            rough = np.where(field(rng, truth.shape, size) > 0, rough, pick(rng, _HARD)(rng, truth, size))
        if rng.random() < 0.06:
            rough = blur(rough.astype(np.float32), between(rng, 0.5, max(1, 0.03 * size)))
    return np.rint(255 * rough).astype(np.uint8), style == "box"

"""The one rule that tells ids, probabilities and trimaps apart. `docs/files.md` gives it in words."""

from dataclasses import dataclass

import numpy as np

from regioncli.errors import InputError, UsageError
from regioncli.settings.batch import MASK_KINDS

_CHUNK = 1 << 20
_SAMPLED_ROWS = 256
_FAINTEST_SHADES = 32  # a map that stays below this is taken for class numbers
_MANY = 32  # more values than class maps usually have
_OVERSHOOT = 0.25  # bicubic enlargement pushes probabilities a little outside 0 to 1


@dataclass(frozen=True)
class Reading:
    """`kind` is binary or ids, with whole `values`, or probabilities or trimap, with floats from 0 to 1."""

    kind: str
    values: np.ndarray

    @property
    def soft(self) -> bool:
        return self.kind in ("probabilities", "trimap")

    @property
    def ids(self) -> np.ndarray:
        """The mask as whole numbers: a soft one is cut at one half, into 0 and 255."""
        return (self.values >= 0.5).view(np.uint8) * np.uint8(255) if self.soft else self.values

    def keep_definite(self, result: np.ndarray, full: int = 1) -> np.ndarray:
        """Return `result` with a trimap's definite areas as given: `full` inside and 0 outside."""
        if self.kind != "trimap":
            return result
        result = result.copy()
        result[self.values == 0], result[self.values == 1] = 0, full
        return result


def interpret(values: np.ndarray, kind: str = "auto", *, lossy: bool = False) -> Reading:
    """Read a (height, width) array as `kind`, or by the automatic rule. `lossy` says that it went through JPEG."""
    if kind not in MASK_KINDS:
        raise UsageError(f"--mask-kind is {kind!r}; it must be one of {', '.join(MASK_KINDS)}")
    if values.dtype == bool:
        return Reading("binary", values)
    if values.dtype.kind == "f":
        return _interpret_floats(values, kind)
    levels = distinct(values)
    if lossy and kind != "trimap":
        return _interpret_lossy(values, levels, kind)
    if kind == "auto":
        kind = _guess_kind(values, levels)
    elif kind == "ids" and len(levels) > _MANY and is_photograph(values):
        raise InputError("it looks like a photograph, not a map of ids: few pixels equal their neighbours")
    if kind == "ids":
        return Reading("binary" if levels[levels != 0].tolist() in ([], [1], [255], [65535]) else "ids", values)
    shades = _fractions(values, _full_scale(values, int(levels[-1])))
    return _trimap(shades, margin=0.1 if lossy else 0) if kind == "trimap" else Reading(kind, shades)


def distinct(values: np.ndarray) -> np.ndarray:
    """The values that occur, sorted. Only the first pixel of each run is looked at, which is quick on masks."""
    flat, found = values.ravel(), []
    for start in range(0, flat.size, _CHUNK):
        found.append(_run_starts(np.sort(_run_starts(flat[start : start + _CHUNK]))))
    return _run_starts(np.sort(np.concatenate(found)))


def is_photograph(values: np.ndarray) -> bool:
    """Whether a map is too restless to hold regions."""
    return bool(_Neighbors(values, values.min(), values.max()).flat.mean() < 0.2)


def has_blended_edges(values: np.ndarray) -> bool:
    """Whether most of a map's values never fill a 2 x 2 block, as with colours mixed along an outline."""
    around = _Neighbors(values, values.min(), values.max())
    count = len(distinct(around.centre))
    return count > _MANY // 2 and (not around.flat.any() or len(distinct(around.centre[around.flat])) < count / 4)


def ambiguous(found: str) -> InputError:
    return InputError(f"{found}; say what it holds with --mask-kind ids, probabilities or trimap")


def _run_starts(flat: np.ndarray) -> np.ndarray:
    return np.concatenate([flat[:1], flat[1:][flat[1:] != flat[:-1]]])


class _Neighbors:
    """How pixels with values from `low` to `high` relate to their neighbours, on a sample of rows."""

    def __init__(self, values: np.ndarray, low: float, high: float) -> None:
        rows = np.flatnonzero(((values >= low) & (values <= high)).any(axis=1))
        rows = rows[:: len(rows) // _SAMPLED_ROWS + 1]
        lines = np.stack([values.take(rows + step, axis=0, mode="clip") for step in (-1, 0, 1)])
        lines = np.pad(lines, ((0, 0), (0, 0), (1, 1)), mode="edge")
        chosen = (lines[1, :, 1:-1] >= low) & (lines[1, :, 1:-1] <= high)
        up, centre, down = (line[:, 1:-1][chosen] for line in lines)
        left, right, corner = lines[1, :, :-2][chosen], lines[1, :, 2:][chosen], lines[2, :, 2:][chosen]
        self.centre = centre
        self.flat = (centre == right) & (centre == down) & (centre == corner)
        self.on_ramp = _between(up, centre, down) | _between(left, centre, right)
        self.step = np.maximum(np.maximum(right, down), centre) - np.minimum(np.minimum(right, down), centre)


def _between(first: np.ndarray, middle: np.ndarray, last: np.ndarray) -> np.ndarray:
    return (np.minimum(first, last) < middle) & (middle < np.maximum(first, last))


def _guess_kind(values: np.ndarray, levels: np.ndarray) -> str:
    low, top = int(levels[0]), int(levels[-1])
    numbered = len(levels) > top / 2
    if len(levels) <= 2 or low < 0 or not _FAINTEST_SHADES <= top <= 65535 or (numbered and 255 < top < 32768):
        return "ids"
    if levels.tolist() in ([0, 127, 255], [0, 128, 255]) and _is_band(values, levels[1]):
        return "trimap"
    margin = (top - low) // 10
    middling = levels[(levels > low + margin) & (levels < top - margin)]
    inner = middling if middling.size else levels[1:-1]
    around = _Neighbors(values, inner[0], inner[-1])
    steps = around.step[around.step > 0]
    if around.on_ramp.sum() > around.flat.sum() or (len(levels) > _MANY and np.mean(steps <= 2) > 0.75):
        if np.mean(np.abs(values[::4, ::4] / top - 0.5) < 0.2) > 0.4:
            raise ambiguous("much of it is mid-grey, more like a photograph than a mask")
        return "probabilities"
    if not (numbered and top < 230) and has_blended_edges(values):
        raise ambiguous(f"it has solid grey areas as well as shaded edges ({len(levels)} values)")
    if len(levels) > _MANY and 230 <= top <= 255 and _is_two_sided(values, top):
        raise ambiguous(f"its {len(levels)} values lie in solid blocks, mostly near black or white")
    return "ids"


def _is_band(values: np.ndarray, grey: int) -> bool:
    """Whether `grey` parts 0 from 255: it touches both, and they hardly touch each other."""
    outer = inner = direct = 0
    for first, second in ((values[1:], values[:-1]), (values[:, 1:], values[:, :-1])):
        differ = first != second
        totals = first[differ].astype(int) + second[differ]
        outer, inner, direct = (np.sum(totals == total) + count for total, count in
                                ((grey, outer), (int(grey) + 255, inner), (255, direct)))  # fmt: skip
    return bool(direct < min(outer, inner) / 4)


def _is_two_sided(values: np.ndarray, top: int) -> bool:
    """Whether the darkest and the brightest tenth each hold more pixels than tenths between, as in probabilities."""
    tenths = np.histogram(values[::4, ::4], bins=10, range=(0, top))[0]
    return bool(min(tenths[0], tenths[-1]) > 3 * tenths[1:-1].mean())


def _full_scale(values: np.ndarray, top: int) -> int:
    """The value that means certain: a top value that fills a plateau, else the top of the bit depth."""
    if top in (255, 65535) or np.count_nonzero(values == top) > np.count_nonzero(values > top // 2) / 3:
        return max(top, 1)
    return 255 if top <= 255 else max(top, 65535)


def _fractions(values: np.ndarray, full: float) -> np.ndarray:
    shades = np.divide(values, full, dtype=np.float32)
    return np.clip(shades, 0, 1, out=shades)


def _trimap(shades: np.ndarray, margin: float = 0) -> Reading:
    return Reading("trimap", ((shades > margin).astype(np.float32) + (shades >= 1 - margin)) / 2)


def _interpret_lossy(values: np.ndarray, levels: np.ndarray, kind: str) -> Reading:
    """Compression leaves no exact value, so only one object can be told from its background."""
    if kind == "ids":
        raise InputError("lossy compression has mixed its ids; save it as PNG")
    top = int(levels[-1])
    bright = values[values > top // 2]
    typical = int(np.median(bright[:: bright.size // _CHUNK + 1])) if top else 1
    plateau = np.count_nonzero(bright == typical) > bright.size / 4
    full = typical if plateau else 255
    if kind == "auto" and full > _FAINTEST_SHADES:
        around = _Neighbors(values, 0.2 * full, 0.8 * full)
        grey = around.centre[around.flat]
        if grey.size > max(64, around.centre.size / 3) and np.bincount(grey).max() > grey.size / 4:
            raise ambiguous("it is compressed with loss and has solid grey areas, like several classes")
    return Reading("probabilities", _fractions(values, full))


def _interpret_floats(values: np.ndarray, kind: str) -> Reading:
    low, top = float(values.min()), float(values.max())
    if not np.isfinite([low, top]).all():
        raise InputError("it holds NaN or infinite values; replace them with 0")
    if kind != "ids" and low >= -_OVERSHOOT and top <= 1 + _OVERSHOOT:
        shades = _fractions(values, 1)
        return _trimap(shades) if kind == "trimap" else Reading("probabilities", shades)
    if max(-low, top) < 2**31 and np.array_equal(whole := values.astype(np.int32), values):
        return interpret(whole, kind)
    found = f"it holds fractions from {low:g} to {top:g}"
    if kind == "auto":
        raise InputError(f"{found}; if these are logits or shades up to 255, give --mask-kind probabilities")
    if kind != "probabilities":
        raise InputError(f"{found}, which cannot be read as {kind}; try --mask-kind probabilities")
    if low < 0:
        return Reading(kind, (np.tanh(values / 2, dtype=np.float32) + 1) / 2)
    return Reading(kind, _fractions(values, max(top, 255)))

"""The one rule that tells ids, probabilities and trimaps apart. `docs/files.md` gives it in words."""

from dataclasses import dataclass

import numpy as np

from regioncli.errors import InputError, UsageError
from regioncli.mask_kinds.blends import blended_solids, blended_steps
from regioncli.mask_kinds.neighbors import Neighbors, distinct, shrunk
from regioncli.mask_kinds.trimaps import band_kind, is_band
from regioncli.settings.batch import MASK_KINDS

_CHUNK = 1 << 20
_FAINTEST_SHADES = 32  # a map that stays below this is taken for class numbers
_FEWEST_BLOCKS = 12
_SMALLEST_BLOCK = 4
_MOST = 0.7
_RIDGE_SHARE = 0.1
_MANY = 32  # more values than class maps usually have
_MOST_LAYERS = 12  # thin classes that are numbered in their order look just like a ramp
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


def interpret(values: np.ndarray, kind: str = "auto", *, image: np.ndarray | None = None) -> Reading:
    """Read a (height, width) array as `kind`, or by the automatic rule, which may need the `image` under it."""
    reading = interpret_values(values, kind)
    return settle_band(reading, image) if kind == "auto" else reading


def settle_band(reading: Reading, image: np.ndarray | None) -> Reading:
    """Ids of 0, 128 and 255 in which the grey lies between the others are a trimap if the image says so."""
    levels = distinct(reading.values).tolist() if reading.kind == "ids" else []
    if levels not in ([0, 127, 255], [0, 128, 255]) or not is_band(reading.values, levels[1]):
        return reading
    kind = None if image is None else band_kind(reading.values, image)
    if kind is None:
        raise ambiguous(f"its {levels[1]} lies around its 255, as in a trimap, or as one class around another")
    return interpret_values(reading.values, kind)


def interpret_values(values: np.ndarray, kind: str = "auto", *, lossy: bool = False) -> Reading:
    """The part of `interpret` that needs no image. `lossy` says that the values went through JPEG."""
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
    shades = _fractions(values, _full_scale(values, levels))
    return _trimap(shades, margin=0.1 if lossy else 0) if kind == "trimap" else Reading(kind, shades)


def is_photograph(values: np.ndarray) -> bool:
    """Whether a map is too restless to hold regions."""
    return bool(Neighbors(values, values.min(), values.max()).flat.mean() < 0.2)


def has_blended_edges(values: np.ndarray) -> bool:
    """Whether most of a map's values never fill a 2 x 2 block, as with colours mixed along an outline."""
    around = Neighbors(values, values.min(), values.max())
    count = len(distinct(around.centre))
    return count > _MANY // 2 and (not around.flat.any() or len(distinct(around.centre[around.flat])) < count / 4)


def ambiguous(found: str) -> InputError:
    return InputError(f"{found}; say what it holds with --mask-kind ids, probabilities or trimap")


def _guess_kind(values: np.ndarray, levels: np.ndarray) -> str:
    low, top = int(levels[0]), int(levels[-1])
    numbered = len(levels) > top / 2
    if len(levels) <= 2 or low < 0 or top > 65535 or (numbered and (255 < top < 32768 or top < _MOST_LAYERS)):
        return "ids"
    solids = blended_solids(values)
    has_classes = solids is not None and _has_classes(values, solids) and not _are_ridges(values, levels, solids)
    if solids is not None and (top < _FAINTEST_SHADES or has_classes):
        raise ambiguous(f"it has solid areas of {', '.join(map(str, solids[:8]))} with blended edges between them")
    if top < _FAINTEST_SHADES:
        return "ids"
    if (steps := blended_steps(values, levels)) is not None and not _are_ridges(values, levels, steps):
        raise ambiguous(f"it has solid areas of {', '.join(map(str, steps))} with blended edges between them")
    heights = (levels - low) / (top - low)
    if np.all(np.abs(heights - 0.5) > 0.3) and _is_speckled(values, levels, heights):
        return "probabilities"
    middling = levels[np.abs(heights - 0.5) < 0.4]
    if not middling.size:
        return _ids_unless_in_blocks(values, levels)
    around = Neighbors(values, middling[0], middling[-1])
    counted = numbered and top < 230
    if _is_shaded(around, len(levels)) or (len(levels) > _MANY and not counted and around.is_gentle):
        _refuse_doubtful_shades(values, around, _full_scale(values, levels))
        return "probabilities"
    if len(levels) > 3 and _is_coarse_and_soft(values, levels, middling, counted):
        return "probabilities"
    if solids is not None or (not counted and has_blended_edges(values)):
        raise ambiguous(f"it has solid grey areas as well as shaded edges ({len(levels)} values)")
    return _ids_unless_in_blocks(values, levels)


def _ids_unless_in_blocks(values: np.ndarray, levels: np.ndarray) -> str:
    """A network's output of a few cells, enlarged, has too few to show a ramp, and nearly a value for each."""
    steps = np.diff(levels)
    if len(levels) < 4 or levels[-1] < 128 or len(np.unique(steps)) < 3 or len(levels) > levels[-1] / 2:
        return "ids"
    rows, columns = shrunk(values)
    side = np.gcd.reduce(np.r_[rows, columns])
    if side >= _SMALLEST_BLOCK and min(len(rows), len(columns)) > 2:
        cells = np.unique(values[::side, ::side], return_counts=True)[1]
        if np.median(cells) <= 2:
            raise ambiguous(f"it is made of blocks of {side} pixels, most with a grey of their own")
    return "ids"


def _has_classes(values: np.ndarray, solids: np.ndarray) -> bool:
    """Whether three solid values stand out. The plateaus of probabilities fade into the values next to them."""
    counts = np.pad(np.bincount(values[::2, ::2].ravel().astype(np.intp), minlength=int(solids[-1]) + 1), 3)
    beside = [max(counts[value + 3 + step] for step in (-3, -2, 2, 3)) for value in solids.tolist()]
    spikes = solids[counts[solids.astype(np.intp) + 3] > 4 * np.array(beside)]
    return bool(np.sum(np.diff(spikes) > 4) >= 2)


def _are_ridges(values: np.ndarray, levels: np.ndarray, solids: np.ndarray) -> bool:
    """Blurring makes a small grey plateau of a thin part, among wide ramps. A class outweighs its blends."""
    middling = values[(values > levels[0]) & (values < levels[-1])]
    return bool(len(levels) > _MANY and np.isin(middling, solids).mean() < _RIDGE_SHARE)


def _is_coarse_and_soft(values: np.ndarray, levels: np.ndarray, middling: np.ndarray, counted: bool) -> bool:
    """Whether a map holds probabilities that are noisy, or that were enlarged by blocks."""
    rows, columns = shrunk(values)
    blocks = Neighbors(values[rows][:, columns], middling[0], middling[-1])
    if blocks.centre.size < _FEWEST_BLOCKS:
        return False
    tenths = np.histogram(values[::2, ::2], bins=10, range=(0, int(levels[-1])))[0]
    dark, bright = tenths[[0, -1]] > 2 * tenths[1:-1].mean()
    if dark and bright and not counted and len(levels) > _MANY and blocks.flat.mean() < 0.05:
        return True
    is_uneven = len(np.unique(np.diff(levels))) > 3  # unlike ids, which are counted off
    return bool(
        blocks.on_ramp.mean() > _MOST and not counted and ((dark and bright) or (is_uneven and (dark or bright)))
    )


def _is_speckled(values: np.ndarray, levels: np.ndarray, heights: np.ndarray) -> bool:
    """Whether black and white both have specks of noise, as when a JPEG is saved again as PNG."""
    shades = min(np.sum(heights < 0.5), np.sum(heights > 0.5))
    return bool(shades > 2 or (shades == 2 and Neighbors(values, levels[1], levels[-2]).flat.mean() < 0.2))


def _is_shaded(around: Neighbors, levels: int) -> bool:
    """Specks and thin lines of a class lie on a ramp by chance, so with few values most pixels must."""
    return bool(around.on_ramp.mean() > (around.flat.mean() if levels > _MANY else _MOST))


def _refuse_doubtful_shades(values: np.ndarray, around: Neighbors, full: int) -> None:
    solid = np.bincount(around.centre[around.flat], minlength=1).max()
    # A class's grey is far commoner than the shades on the ramps beside it.
    usual = np.sort(np.bincount(around.centre, minlength=_MANY))[-6]
    if solid > max(64, min(around.centre.size / 4, max(around.centre.size / 30, 5 * usual))):
        raise ambiguous("it has a solid grey area as well as shaded edges, like smoothed or compressed classes")
    doubt = np.abs(values[::4, ::4] / full - 0.5)
    is_grey = np.mean(doubt < 0.15) > 0.3 and around.flat.mean() < 0.2
    is_textured = np.mean(doubt < 0.4) > 0.4 and np.mean(doubt < 0.15) > 0.05 and around.on_peak.mean() > 0.12
    if is_grey or is_textured:
        raise ambiguous("much of it is mid-grey, more like a photograph than a mask")


def _full_scale(values: np.ndarray, levels: np.ndarray) -> int:
    """The value that means certain: a top value that fills a plateau on black, else the top of the bit depth."""
    top = int(levels[-1])
    depth = 255 if top <= 255 else max(top, 65535)
    if 0 < top < depth and levels[0] == 0:
        return top if np.count_nonzero(values == top) > np.count_nonzero(values > top // 2) / 3 else depth
    return depth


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
        _refuse_doubtful_shades(values, Neighbors(values, 0.2 * full, 0.8 * full), full)
    return Reading("probabilities", _fractions(values, full))


def _interpret_floats(values: np.ndarray, kind: str) -> Reading:
    low, top = float(values.min()), float(values.max())
    if not np.isfinite([low, top]).all():
        raise InputError("it holds NaN or infinite values; replace them with 0")
    if kind != "ids" and low >= -_OVERSHOOT and top <= 1 + _OVERSHOOT:
        shades = _fractions(values, 1)
        return _trimap(shades) if kind == "trimap" else Reading("probabilities", shades)
    if max(-low, top) < 2**31 and np.array_equal(whole := values.astype(np.int32), values):
        return interpret_values(whole, kind)
    found = f"it holds fractions from {low:g} to {top:g}"
    if kind == "auto":
        raise InputError(f"{found}; if these are logits or shades up to 255, give --mask-kind probabilities")
    if kind != "probabilities":
        raise InputError(f"{found}, which cannot be read as {kind}; try --mask-kind probabilities")
    if low < 0:
        return Reading(kind, (np.tanh(values / 2, dtype=np.float32) + 1) / 2)
    return Reading(kind, _fractions(values, max(top, 255)))

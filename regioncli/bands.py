"""Bring images of any depth and band count to the 0 to 255 scale that the bandwidths assume.

A pixel has no data if it is NaN or infinite, or holds a usual fill value that lies far from all the other values.
Such pixels take no part in an image's range, and get the values of the nearest pixel, so that they make no edge.
"""

import cv2
import numpy as np

from regioncli.errors import InputError

_RANGE_SAMPLES = 1 << 18
_OUTLIER_PERCENT = 0.05
_FILL_VALUES = (-999, -9999, -32767, -32768, -99999, 32767, 65535)
_HUGE = 2e9  # the ends of 32-bit integers and of floats serve as fill values too
_LEAST_8_BIT_TOP = 32


def as_bands(image: np.ndarray) -> np.ndarray:
    """Check an image and return it as (height, width, bands), without copying."""
    image = np.asarray(image)
    if image.ndim not in (2, 3) or image.size == 0 or image.dtype.kind not in "buif":
        raise InputError(
            f"the image is {image.dtype} of shape {image.shape}; give numbers of shape (height, width[, bands])"
        )
    return image[..., None] if image.ndim == 2 else image


def no_data(image: np.ndarray) -> np.ndarray | None:
    """The (height, width) map of the pixels that have no data in any band, or None if there are none."""
    missing = _missing(as_bands(image))
    return gaps if missing is not None and (gaps := np.asarray(missing.all(axis=2))).any() else None


def fill_no_data(image: np.ndarray) -> np.ndarray:
    """Return (height, width, bands) with each missing value taken from the nearest pixel that has one."""
    image = as_bands(image)
    if (missing := _missing(image)) is None:
        return image
    filled, gaps, nearest = image.copy(), None, None
    for band in np.flatnonzero(missing.any(axis=(0, 1))):
        if gaps is None or not np.array_equal(gaps, missing[..., band]):
            gaps = np.ascontiguousarray(missing[..., band])
            labels = cv2.distanceTransformWithLabels(
                gaps.view(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL
            )
            nearest = labels[1][gaps] - 1
        filled[gaps, band] = 0 if gaps.all() else image[~gaps, band][nearest]
    return filled


def value_range(image: np.ndarray) -> tuple[float, float]:
    """The values that map to 0 and 255: those of 8-bit images, else the span in use, less a few hot pixels."""
    if image.dtype == np.uint8:
        return 0.0, 255.0
    sample = _sample(image)
    if (missing := _missing(sample)) is not None:
        sample = sample[~missing]
    if not sample.size:
        return 0.0, 1.0
    low, high = _span(sample)
    if image.dtype.kind == "f" and _LEAST_8_BIT_TOP <= high <= 255 and (sample == sample.clip(0, 255).round()).all():
        return 0.0, 255.0  # 8-bit values, cast so that they can hold NaN
    return low, high if high > low else low + 1


def to_levels(image: np.ndarray, span: tuple[float, float] | None = None) -> np.ndarray:
    """Return (height, width, bands) uint8, with `span` (default: `value_range`) stretched over 0 to 255."""
    image = as_bands(image)
    if image.dtype == np.uint8:
        return image
    low, high = span or value_range(image)
    levels = np.clip(fill_no_data(image), low, high, dtype=np.result_type(image.dtype, np.float32))
    levels -= low
    levels *= 255 / (high - low)
    return np.rint(levels, out=levels).astype(np.uint8)


def _sample(image: np.ndarray) -> np.ndarray:
    step = max(1, int(np.sqrt(image.size / _RANGE_SAMPLES)))
    return image[::step, ::step].astype(np.float64)


def _span(values: np.ndarray) -> tuple[float, float]:
    low, high = np.percentile(values, [_OUTLIER_PERCENT, 100 - _OUTLIER_PERCENT])
    return (float(low), float(high)) if high > low else (float(values.min()), float(values.max()))


def _missing(image: np.ndarray) -> np.ndarray | None:
    """Which samples hold no data. A saturated object is data: its blurred rim leads up to the top value."""
    if image.dtype.itemsize == 1:
        return None
    ends, missing = [image.min(), image.max()], None
    if not np.isfinite(ends).all():
        missing = ~np.isfinite(image)
        ends = [image.min(where=~missing, initial=0), image.max(where=~missing, initial=0)]
    suspects = [end for end in map(float, ends) if end in _FILL_VALUES or abs(end) > _HUGE]
    if not suspects:
        return missing
    sample = _sample(image)
    others = sample[np.isfinite(sample) & ~np.isin(sample, suspects)]
    low, high = _span(others) if others.size else (0.0, 0.0)
    for value in suspects:
        if low < high and max(low - value, value - high) > (high - low) / (1 if value > 0 else 10):
            missing = image == value if missing is None else missing | (image == value)
    return missing

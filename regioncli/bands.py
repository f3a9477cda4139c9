"""Bring images of any depth and band count to the 0 to 255 scale that the bandwidths assume."""

import numpy as np

from regioncli.errors import InputError

_RANGE_SAMPLES = 1 << 18
_OUTLIER_PERCENT = 0.05


def as_bands(image: np.ndarray) -> np.ndarray:
    """Check an image and return it as (height, width, bands), without copying."""
    image = np.asarray(image)
    if image.ndim not in (2, 3) or image.size == 0 or image.dtype.kind not in "buif":
        raise InputError(
            f"the image is {image.dtype} of shape {image.shape}; give numbers of shape (height, width[, bands])"
        )
    return image[..., None] if image.ndim == 2 else image


def value_range(image: np.ndarray) -> tuple[float, float]:
    """The values that map to 0 and 255: those of 8-bit images, else the span in use, less a few hot pixels."""
    if image.dtype == np.uint8:
        return 0.0, 255.0
    step = max(1, int(np.sqrt(image.size / _RANGE_SAMPLES)))
    sample = image[::step, ::step].astype(np.float64).ravel()
    sample = sample[np.isfinite(sample)]
    if not sample.size:
        return 0.0, 1.0
    low, high = np.percentile(sample, [_OUTLIER_PERCENT, 100 - _OUTLIER_PERCENT])
    if high <= low:
        low, high = sample.min(), sample.max()
    return float(low), float(high if high > low else low + 1)


def to_levels(image: np.ndarray, span: tuple[float, float] | None = None) -> np.ndarray:
    """Return (height, width, bands) uint8, with `span` (default: `value_range`) stretched over 0 to 255."""
    image = as_bands(image)
    if image.dtype == np.uint8:
        return image
    low, high = span or value_range(image)
    levels = np.clip(image, low, high, dtype=np.result_type(image.dtype, np.float32))
    levels -= low
    levels *= 255 / (high - low)
    return np.rint(np.nan_to_num(levels, copy=False), out=levels).astype(np.uint8)

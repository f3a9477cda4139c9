"""Reading photographs and other images."""

from dataclasses import dataclass, field
from typing import Any

import cv2
import numpy as np

from regioncli.files.names import StrPath
from regioncli.files.planes import Calibration
from regioncli.files.rasters import Raster, read_raster

# For each EXIF orientation: whether to transpose the stored pixels, then which axes to reverse.
_TURNS = {2: (False, (1,)), 3: (False, (0, 1)), 4: (False, (0,)), 5: (True, ()), 6: (True, (1,)), 7: (True, (0, 1)),
          8: (True, (0,))}  # fmt: skip
_CV2_FLIPS: dict[tuple[int, ...], int] = {(0,): 0, (1,): 1, (0, 1): -1}


@dataclass(frozen=True)
class Picture:
    """`pixels` is upright, (height, width) or (height, width, bands), in the file's depth; colour is RGB.

    `orientation` is the EXIF code that was applied, and `geo` holds a GeoTIFF's tags. Where the file declares that it
    has no data, the pixels are floats and NaN.
    """

    pixels: np.ndarray
    path: StrPath = "the image"
    orientation: int = 1
    geo: tuple[Any, ...] = ()
    calibration: Calibration = field(default_factory=Calibration)

    @property
    def is_blank(self) -> bool:
        """Whether it only stands for a size, as where there is no image."""
        return not any(self.pixels.strides)


def read_image(path: StrPath, axes: str | None = None) -> Picture:
    return picture_of(read_raster(path, axes), path)


def picture_of(raster: Raster, path: StrPath, may_have_alpha: bool = True) -> Picture:
    pixels = raster.pixels
    if raster.palette is not None and not raster.palette_is_display:
        pixels = raster.palette.take(pixels, axis=0)
    elif pixels.dtype == bool or raster.bits:
        pixels = pixels.view(np.uint8) * np.uint8(255 // (2 ** (raster.bits or 1) - 1))
    if may_have_alpha and pixels.shape[2:] in ((2,), (4,)) and pixels[..., -1].min() == pixels[..., -1].max():
        pixels = pixels[..., 0] if pixels.shape[2] == 2 else pixels[..., :3]  # an opaque alpha band is no evidence
    if raster.no_data is not None:
        gaps = raster.pixels == raster.no_data
        if gaps.ndim == 3 and (pixels.dtype == np.uint8 or not raster.no_data or gaps.shape != pixels.shape):
            gaps = gaps.all(axis=2)  # 0 or 255 in one band alone is a colour
        if gaps.any():
            pixels = pixels.astype(np.result_type(pixels.dtype, np.float32))
            pixels[gaps] = np.nan
    return Picture(turn_upright(pixels, raster.orientation), path, raster.orientation, raster.geo, raster.calibration)


def turn_upright(stored: np.ndarray, orientation: int) -> np.ndarray:
    """Apply an EXIF orientation. The result is contiguous."""
    transposed, reversed_axes = _TURNS.get(orientation, (False, ()))
    if stored.dtype == np.uint8 and stored.shape[2:] in ((), (3,)):  # OpenCV turns photographs many times faster
        stored = cv2.transpose(stored) if transposed else np.ascontiguousarray(stored)
        return cv2.flip(stored, _CV2_FLIPS[reversed_axes]) if reversed_axes else stored
    return np.ascontiguousarray(np.flip(stored.swapaxes(0, 1) if transposed else stored, reversed_axes))


def turn_back(upright: np.ndarray, orientation: int) -> np.ndarray:
    """Undo `turn_upright`."""
    return turn_upright(upright, {6: 8, 8: 6}.get(orientation, orientation))

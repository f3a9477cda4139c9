"""How a mask was stored, so that its result is stored the same way."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from regioncli.errors import InputError
from regioncli.files.images import turn_back
from regioncli.files.names import StrPath
from regioncli.files.planes import Calibration
from regioncli.files.png import encode_png
from regioncli.files.rasters import padded


@dataclass(frozen=True)
class Coding:
    """The default is plain grey in the ids' own dtype.

    `colors` pairs sorted ids with the pixel that stands for each. `orientation` is undone on writing, for a mask that
    came in its image's stored order. `container` is the suffix to use where PNG will not do. `no_data` is the value
    that a TIFF declares; in a mask of floats, `void_value` pairs the void id with it.
    """

    dtype: np.dtype[Any] | None = None
    bits: int | None = None
    palette: np.ndarray | None = None
    colors: tuple[np.ndarray, np.ndarray] | None = None
    orientation: int = 1
    geo: tuple[Any, ...] = ()
    container: str = ".tif"
    no_data: float | None = None
    void_value: tuple[int, float] | None = None
    calibration: Calibration = field(default_factory=Calibration)


def encode_mask(ids: np.ndarray, coding: Coding, choices: Sequence[StrPath]) -> tuple[str, bytes]:
    """Encode upright `ids` for the best of the paths in `choices`. Returns that path and the bytes."""
    pixels = _stored_pixels(turn_back(ids, coding.orientation), coding)
    palette, bits = coding.palette, coding.bits
    if palette is not None or bits:  # ids from another keyframe may need more room than the reference had
        top = int(pixels.max())
        palette, bits = None if palette is None else padded(palette, top + 1), bits if top < 2 ** (bits or 8) else None
    fits_png = pixels.dtype in (bool, np.uint8, np.uint16) and (palette is None or pixels.dtype == np.uint8)
    best = ".tif" if coding.geo or coding.no_data is not None else ".png" if fits_png else coding.container
    path = next((choice for choice in choices if str(choice).endswith(best)), choices[0])
    suffix = Path(path).suffix.lower()
    if suffix == ".png":
        if not fits_png:
            raise InputError(f"{path}: PNG cannot hold {pixels.dtype} ids; name a .tif or .npy file")
        return str(path), encode_png(pixels, palette, bits)
    if suffix in (".nii", ".gz"):
        raise InputError(f"{path}: NIfTI is written for stacks, and this is one picture; name a .png or .tif file")
    if suffix == ".npy":
        np.save(buffer := io.BytesIO(), pixels)
        return str(path), buffer.getvalue()
    from regioncli.files.tiff_writing import encode_tiff

    return str(path), encode_tiff(pixels, palette, coding.geo, coding.no_data, coding.calibration)


def _stored_pixels(ids: np.ndarray, coding: Coding) -> np.ndarray:
    if coding.colors is not None:
        known, pixels = coding.colors
        bands = np.array_split(ids, ids.size // 2**20 + 1)  # positions take eight bytes a pixel
        ids = np.concatenate([pixels.take(known.searchsorted(band), axis=0) for band in bands])
    if coding.void_value is not None:
        ids = np.where(ids == coding.void_value[0], coding.void_value[1], ids)
    return ids if coding.dtype is None else ids.astype(coding.dtype, copy=False)

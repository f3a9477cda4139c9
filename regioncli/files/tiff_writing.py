"""Writing masks as TIFF: one picture, or a stack in the dialect of the file that it came from."""

import io
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import imageio.v3 as iio
import numpy as np
import tifffile
from imageio.plugins.tifffile_v3 import TifffilePlugin
from tifffile import PHOTOMETRIC

from regioncli.files.axes import PLANE_AXES
from regioncli.files.planes import Calibration, Layout
from regioncli.files.rasters import padded
from regioncli.files.tiff import NO_DATA_TAG, TiffStack

_IMAGEJ_TYPES = "BHf"
_OME_TYPES = "?bBhHiIfd"
_IMAGEJ_NOTES = ("unit", "yunit", "zunit", "spacing", "finterval", "tunit", "fps", "xorigin", "yorigin", "zorigin",
                 "Labels", "Info")  # fmt: skip
_CLASSIC_BYTES = 2**32 - 2**25


def encode_tiff(
    pixels: np.ndarray, palette: np.ndarray | None, geo: tuple[Any, ...], no_data: float | None, scale: Calibration
) -> bytes:
    colored = pixels.ndim == 3 and pixels.shape[2] > 2
    calibrated = scale.pixel and not geo and pixels.ndim == 2
    options = _calibrated("YX", pixels.dtype, scale) if calibrated else {"metadata": None}
    dialect: dict[str, Any] = {name: options.pop(name, False) for name in ("imagej", "ome")}
    file: Any
    with iio.imopen(buffer := io.BytesIO(), "w", plugin=TifffilePlugin, **dialect) as file:
        file.write(
            pixels,
            photometric="palette" if palette is not None else "rgb" if colored else "minisblack",
            colormap=_colormap(palette, pixels.dtype),
            planarconfig="contig" if pixels.ndim == 3 else None,
            compression="zlib",
            extratags=_tags(geo, no_data),
            **options,
        )
    return buffer.getvalue()


def write_tiff_stack(
    path: Path, planes: Iterable[np.ndarray], like: Layout, dtype: np.dtype, *, is_mask: bool, colored: bool = False
) -> None:
    """Write planes with the axes and calibration of `like`. If that `is_mask`, its look and no-data value are kept."""
    kept = [(letter, side) for letter, side in zip(like.axes, like.shape, strict=True) if letter != "C"]
    axes, shape = "".join(letter for letter, _ in kept), tuple(side for _, side in kept)
    usual = "".join(letter for letter in PLANE_AXES + "YX" if letter in axes)
    colors = (3,) * colored
    data: Any = (plane.astype(dtype, copy=False) for plane in planes)
    if axes != usual:
        whole = np.stack(list(data)).reshape(*map(like.length, usual), *colors)
        data = np.moveaxis(whole, [usual.index(letter) for letter in axes], range(len(axes)))
    options = _dialect(axes + "S" * colored, dtype, like)
    palette = like.palette if is_mask and dtype == like.dtype else None
    inverted = is_mask and isinstance(like, TiffStack) and like.page.photometric == PHOTOMETRIC.MINISWHITE
    tifffile.imwrite(
        path,
        data,
        shape=shape + colors,
        dtype=dtype,
        photometric="rgb"
        if colored
        else "palette"
        if palette is not None
        else "miniswhite"
        if inverted
        else "minisblack",
        colormap=_colormap(palette, dtype),
        compression="zlib",
        maxworkers=1,
        bigtiff=not options.get("imagej") and like.length("TZQYX") * dtype.itemsize > _CLASSIC_BYTES,
        extratags=_tags(like.geo, like.no_data if is_mask else None),
        **options,
    )


def _dialect(axes: str, dtype: np.dtype, like: Layout) -> dict[str, Any]:
    """tifffile's options for the metadata."""
    if not isinstance(like, TiffStack):
        return _calibrated(axes, dtype, like.calibration)
    if like.file.is_ome or (like.file.is_imagej and not _suits_imagej(axes, dtype)):
        return _calibrated(axes, dtype, like.calibration, prefer_ome=True)
    options = {"resolution": like.page.resolution, "resolutionunit": like.page.resolutionunit}
    if like.file.is_imagej:
        notes = {name: value for name, value in like.file.imagej_metadata.items() if name in _IMAGEJ_NOTES}
        if like.length("C") > 1:
            notes.pop("Labels", None)  # one for each page
        return options | {"imagej": True, "metadata": notes | {"axes": axes}}
    return options | {"metadata": {} if "Q" in axes else {"axes": axes}}


def _suits_imagej(axes: str, dtype: np.dtype) -> bool:
    return dtype.char in _IMAGEJ_TYPES and axes.removesuffix("S") in ("YX", "ZYX", "TYX", "TZYX")


def _calibrated(axes: str, dtype: np.dtype, scale: Calibration, prefer_ome: bool = False) -> dict[str, Any]:
    height, width = scale.pixel or (1, 1)
    options: dict[str, Any] = {"resolution": (1 / width, 1 / height)}
    notes: dict[str, Any]
    if _suits_imagej(axes, dtype) and not prefer_ome:
        notes = {"unit": scale.unit, "spacing": scale.depth, "finterval": scale.seconds}
        options["imagej"] = True
    else:
        sides = {"X": width, "Y": height, "Z": scale.depth} if scale.pixel else {}
        notes = {f"PhysicalSize{axis}": side for axis, side in sides.items()} | {"TimeIncrement": scale.seconds}
        notes |= {
            f"PhysicalSize{axis}Unit": "µm" if scale.unit == "um" else scale.unit for axis in sides if sides[axis]
        }
        if dtype.char in _OME_TYPES and "YX" in axes[-3:]:
            options["ome"], notes["UUID"] = (
                True,
                "urn:uuid:00000000-0000-0000-0000-000000000000",
            )  # equal runs, equal files
    return options | {"metadata": {"axes": axes} | {name: value for name, value in notes.items() if value}}


def _colormap(palette: np.ndarray | None, dtype: np.dtype) -> np.ndarray | None:
    return None if palette is None else padded(palette, 256**dtype.itemsize)[:, :3].T * np.uint16(257)


def _tags(geo: tuple[Any, ...], no_data: float | None) -> list[Any]:
    return [*geo, *([] if no_data is None else [(NO_DATA_TAG, "s", 0, f"{no_data:.17g}", True)])]

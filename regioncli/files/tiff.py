"""TIFF and GeoTIFF."""

from typing import Any, BinaryIO

import imageio.v3 as iio
import numpy as np
import tifffile
from tifffile import COMPRESSION, PHOTOMETRIC

from regioncli.errors import InputError
from regioncli.files.rasters import ORIENTATION_TAG, Raster, bands_last, check_size, padded

_GEO_TAGS = (33550, 33922, 34264, 34735, 34736, 34737, 50844)
_BAND_AXES = "SCQE"  # samples, channels, unnamed and wavelength; of pages, depth or time only the first is read
_ASCII = 2


def read_tiff(file: BinaryIO) -> Raster:
    with tifffile.TiffFile(file) as tiff:
        series, page = tiff.series[0], tiff.pages.first
        check_size(page.imagelength, page.imagewidth, series.nbytes)
        if max(np.add(page.dataoffsets, page.databytecounts)) > tiff.filehandle.size:
            raise InputError("it is cut short; copy or export it again")
        pixels = series.asarray(maxworkers=1)
        check_size(page.imagelength, page.imagewidth, pixels.nbytes)  # a damaged header can decode to nothing
        pixels = pixels[tuple(slice(None) if axis in "YX" + _BAND_AXES else 0 for axis in series.axes)]
        planar = pixels.ndim == 3 and series.axes.endswith(("SYX", "CYX"))
        pixels = np.moveaxis(pixels, 0, -1) if planar else pixels if series.axes == "YXS" else bands_last(pixels)
        if page.photometric == PHOTOMETRIC.SEPARATED and pixels.dtype == np.uint8 and pixels.shape[2:] == (4,):
            pixels = ((255 - pixels[..., :3]).astype(np.uint16) * (255 - pixels[..., 3:]) // 255).astype(np.uint8)
        palette = None
        if page.photometric == PHOTOMETRIC.PALETTE and pixels.ndim == 2 and pixels.dtype.kind == "u":
            palette = padded(_palette(page.colormap), int(pixels.max()) + 1)
        return Raster(
            np.ascontiguousarray(pixels),
            palette=palette,
            orientation=int(page.tags.valueof(ORIENTATION_TAG, 1)),
            lossy=page.compression in (COMPRESSION.JPEG, COMPRESSION.OJPEG),
            geo=tuple(_portable(page.tags[code]) for code in _GEO_TAGS if code in page.tags),
        )


def encode_tiff(pixels: np.ndarray, palette: np.ndarray | None, geo: tuple[Any, ...]) -> bytes:
    colored = pixels.ndim == 3 and pixels.shape[2] > 2
    return iio.imwrite(
        "<bytes>",
        pixels,
        plugin="tifffile",
        extension=".tif",
        photometric="palette" if palette is not None else "rgb" if colored else "minisblack",
        colormap=None if palette is None else padded(palette, 256**pixels.itemsize)[:, :3].T * np.uint16(257),
        planarconfig="contig" if pixels.ndim == 3 else None,
        compression="zlib",
        extratags=geo,
        metadata=None,
    )


def _palette(colormap: np.ndarray) -> np.ndarray:
    colors = colormap.T >> 8 if colormap.max() > 255 else colormap.T
    return np.insert(colors, 3, 255, axis=1).astype(np.uint8)


def _portable(tag: Any) -> tuple[Any, ...]:
    """A tag in the form that tifffile writes."""
    value = tag.value.encode() if tag.dtype == _ASCII else tag.value
    return tag.code, int(tag.dtype), tag.count, value, True

"""Reading TIFF: single pictures, GeoTIFF, plain pages, and ImageJ and OME stacks."""

import math
import threading
from functools import cached_property
from typing import Any

import numpy as np
import tifffile
from tifffile import COMPRESSION, PHOTOMETRIC

from regioncli.errors import InputError
from regioncli.files.axes import PLANE_AXES, name_axes
from regioncli.files.decoding import check_size
from regioncli.files.geo import GEO_TAGS
from regioncli.files.names import StrPath
from regioncli.files.planes import Selection, Stack
from regioncli.files.tiff_calibration import read_calibration

NO_DATA_TAG = 42113
_ASCII = 2
_JPEG = (COMPRESSION.JPEG, COMPRESSION.OJPEG)
# Unless it is told the axes, tifffile saves slices as channels, and three or four as the colours of one picture.
_DOUBTFUL_BANDS = (("imagej", "CYX"), ("ome", "CYX"), ("shaped", "SYX"))
_YCBCR_TO_RGB = np.array([[1, 1, 1], [0, -0.344136, 1.772], [1.402, -0.714136, 0]], np.float32)


class TiffStack(Stack):
    """`page` is the first page, whose tags stand for all. `axes` are the user's, if any."""

    def __init__(self, path: StrPath, axes: str | None = None) -> None:
        self.path, self.file, self._lock = path, tifffile.TiffFile(path), threading.Lock()
        try:
            self._series = _only_series(self.file)
            self.page, self.shape, self.dtype = self._series.keyframe, self._series.shape, self._series.dtype
            self.axes = name_axes(self._series.axes, self.shape, axes)
            self._read_tags()
            self._check()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self.file.close()

    def _read_tags(self) -> None:
        tags = self.page.tags
        self.geo = tuple(_portable(tags[code]) for code in GEO_TAGS if code in tags)
        self.orientation = int(tags.valueof("Orientation", 1))
        self.palette_is_display = self.file.is_imagej
        self.bands_may_be_planes = (self._series.kind, self._series.axes) in _DOUBTFUL_BANDS
        self.lossy = self.page.compression in _JPEG
        self.calibration = read_calibration(self.file, self.geo)
        if declared := tags.valueof(NO_DATA_TAG):
            self.no_data = float(declared.replace(",", "."))
        if self.page.photometric == PHOTOMETRIC.PALETTE and self.length("C") == 1 and self.dtype.kind == "u":
            colors = self.page.colormap.T
            self.palette = np.insert(colors >> 8 if colors.max() > 255 else colors, 3, 255, axis=1).astype(np.uint8)

    def __getitem__(self, index: int) -> np.ndarray:
        """Other colour models arrive as RGB."""
        pixels, model = super().__getitem__(index), self.page.photometric
        if model == PHOTOMETRIC.SEPARATED and pixels.dtype == np.uint8 and pixels.shape[2:] == (4,):
            return ((255 - pixels[..., :3]).astype(np.uint16) * (255 - pixels[..., 3:]) // 255).astype(np.uint8)
        if model == PHOTOMETRIC.YCBCR and not self.lossy and pixels.dtype.kind == "u" and pixels.shape[2:] == (3,):
            top = np.iinfo(pixels.dtype).max
            centred = pixels - np.array([0, (top + 1) / 2, (top + 1) / 2], np.float32)
            return (centred @ _YCBCR_TO_RGB).round().clip(0, top).astype(pixels.dtype)
        return pixels

    def _check(self) -> None:
        if self.dtype.kind not in "buif":
            raise InputError(f"it holds {self.dtype}; give real numbers")
        held = self.length("YXC") if self._pages is not None else math.prod(self.shape)
        check_size(*self.size, held * self.dtype.itemsize)
        if self.page.is_subsampled and not self.lossy:
            raise InputError("it is YCbCr with subsampled colours; convert it with `tiff2rgba`")
        start = self._series.dataoffset
        end = (
            max(np.add(self.page.dataoffsets, self.page.databytecounts))
            if start is None
            else start + self._series.nbytes
        )
        promised = (self.file.imagej_metadata or {}).get("images", 1) * self.page.imagelength * self.page.imagewidth
        if end > self.file.filehandle.size or promised > self._series.size or _chain_is_cut(self.file):
            raise InputError("it is cut short; copy or export it again")

    @cached_property
    def _pages(self) -> np.ndarray | None:
        """The pages' numbers, along the axes that run over pages. None if a plane cuts across the pages."""
        for split in range(len(self.shape)):
            if math.prod(self.shape[split:]) == self.page.size:
                whole_planes = not set(self.axes[split:]) & set(PLANE_AXES) and not set(self.axes[:split]) & set("YX")
                return np.arange(math.prod(self.shape[:split])).reshape(self.shape[:split]) if whole_planes else None
        return None

    @cached_property
    def _array(self) -> np.ndarray:
        return self._series.asarray(maxworkers=1).reshape(self.shape)

    def _read(self, selection: Selection) -> np.ndarray:
        with self._lock:
            if self._pages is None:
                return self._array[selection]
            numbers = self._pages[selection[: self._pages.ndim]]
            pages = [self._read_page(int(number)) for number in numbers.flat]
        return (np.stack(pages) if len(pages) > 1 else pages[0]).reshape(numbers.shape + self.shape[self._pages.ndim :])

    def _read_page(self, number: int) -> np.ndarray:
        if (start := self._series.dataoffset) is not None:  # ImageJ lists only the first page of a huge stack
            self.file.filehandle.seek(start + number * self.page.nbytes)
            return self.file.filehandle.read_array(self.file.byteorder + self.dtype.char, self.page.size)
        page = self._series[number]
        if page is None:
            raise InputError(f"page {number} is missing, or lies in another file; export the stack as one file")
        if max(np.add(page.dataoffsets, page.databytecounts)) > page.parent.filehandle.size:
            raise InputError("it is cut short; copy or export it again")
        return page.asarray(maxworkers=1)


def _only_series(file: tifffile.TiffFile) -> tifffile.TiffPageSeries:
    """The one image or stack in a file. Thumbnails, pyramid levels and a slide's label do not count."""
    first, *others = file.series
    if first.kind not in ("generic", "shaped", "ome"):
        return first
    others = [series for series in others if not _is_thumbnail(series.keyframe, first.keyframe)]
    if not others:
        return first
    page = first.keyframe
    if first.kind == "ome" or any((one.keyframe.shape, one.dtype) != (page.shape, page.dtype) for one in others):
        raise InputError(
            f"it holds {len(others) + 1} separate images or stacks; "
            "save each in a file of its own, as `tiffsplit` or `bfconvert -series` does"
        )
    # Pages that were appended one by one.
    pages = sorted((page for series in (first, *others) for page in series), key=lambda page: page.index)
    return tifffile.TiffPageSeries(pages, (len(pages), *page.shape), page.dtype, "I" + page.axes, kind="generic")


def _is_thumbnail(page: tifffile.TiffPage, main: tifffile.TiffPage) -> bool:
    across, down = page.imagewidth / main.imagewidth, page.imagelength / main.imagelength
    return bool(page.is_reduced or page.is_mask or (across <= 0.51 and math.isclose(across, down, rel_tol=0.05)))


def _chain_is_cut(file: tifffile.TiffFile) -> bool:
    """Whether the last page found points on to another, which tifffile only logs."""
    file.filehandle.seek(file.pages.next_page_offset)
    return any(file.filehandle.read(file.tiff.offsetsize))


def _portable(tag: Any) -> tuple[Any, ...]:
    """A tag in the form that tifffile writes."""
    value = tag.value.encode() if tag.dtype == _ASCII else tag.value
    return tag.code, int(tag.dtype), tag.count, value, True

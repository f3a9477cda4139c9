"""The one decoder: any supported picture to its stored samples, with the facts needed to write them back."""

import io
import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from PIL import Image

from regioncli.errors import InputError
from regioncli.files.decoding import check_size, decoding, naming
from regioncli.files.names import StrPath
from regioncli.files.planes import Calibration, Stack
from regioncli.files.png import without_packed_notes
from regioncli.files.signatures import HEAD_BYTES, foreign_format, is_tiff, nifti_version

__all__ = ["Raster", "check_size", "naming", "padded", "read_raster"]

ORIENTATION_TAG = 274

_PILLOW_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "WEBP", "AVIF")
_ANIMATED_FORMATS = ("GIF", "PNG", "WEBP", "AVIF")  # the further pictures in a phone's JPEG or HEIC are aids


@dataclass(frozen=True)
class Raster:
    """`pixels` is (height, width) or (height, width, bands), in stored order.

    With a `palette` of (entries, 4) RGBA they are indices. `bits` is the depth of narrow grey or of indices.
    `orientation` is the EXIF code, `geo` holds a GeoTIFF's tags, and `no_data` is the value that marks its gaps.
    """

    pixels: np.ndarray
    palette: np.ndarray | None = None
    bits: int | None = None
    orientation: int = 1
    lossy: bool = False
    geo: tuple[Any, ...] = ()
    no_data: float | None = None
    calibration: Calibration = field(default_factory=Calibration)
    palette_is_display: bool = False


def read_raster(path: StrPath, axes: str | None = None) -> Raster:
    """Decode a single picture by its content, whatever its suffix says. `axes` are the user's names for a TIFF's."""
    if (stack := open_planes(path, axes)) is not None:
        with stack:
            if len(stack) > 1:
                raise InputError(
                    f"{path}: it is a stack of {stack}, where one picture is needed; "
                    "pair it with a stack, or give --axes CYX if its pages are the bands of one image"
                )
            return plane_of(stack, 0)
    with decoding(path), Path(path).open("rb") as file:
        head = file.read(32)
        file.seek(0)
        if head.startswith(b"\x93NUMPY"):
            return _read_npy(path, axes)
        if not head:
            raise InputError("the file is empty")
        return _read_with_pillow(path, file, head)


def open_planes(path: StrPath, axes: str | None = None) -> Stack | None:
    """Open a TIFF or NIfTI file. None for the formats that hold no stacks."""
    with decoding(path):
        if Path(path).is_dir():
            raise InputError(foreign_format(path) or "it is a folder, not a file")
        with Path(path).open("rb") as file:
            head = file.read(HEAD_BYTES)
        if is_tiff(head):
            from regioncli.files.tiff import TiffStack

            return TiffStack(path, axes)
        if nifti_version(head):
            from regioncli.files.nifti import NiftiStack

            return NiftiStack(path, head, axes)
    return None


def plane_of(stack: Stack, index: int) -> Raster:
    pixels = stack[index]
    return Raster(
        pixels,
        None if stack.palette is None else padded(stack.palette, int(pixels.max()) + 1),
        orientation=stack.orientation,
        lossy=stack.lossy,
        geo=stack.geo,
        no_data=stack.no_data,
        calibration=stack.calibration,
        palette_is_display=stack.palette_is_display,
    )


def padded(palette: np.ndarray, entries: int) -> np.ndarray:
    """`palette`, with black added so that it has at least that many entries."""
    return np.vstack([palette, np.full((max(0, entries - len(palette)), 4), (0, 0, 0, 255), np.uint8)])


def _read_npy(path: StrPath, axes: str | None) -> Raster:
    """The bands are the first axis if that is the shortest, else the last."""
    array = np.load(path, mmap_mode="r", allow_pickle=False)
    while array.ndim > 2 and 1 in (array.shape[0], array.shape[-1]):
        array = array[..., 0] if array.shape[-1] == 1 else array[0]
    if array.ndim not in (2, 3) or array.dtype.kind not in "buif" or (array.ndim == 3 and set(axes or "") & set("TZ")):
        raise InputError(
            f"it holds {array.dtype} of shape {array.shape}; "
            "give numbers as (height, width[, bands]), and save a stack as TIFF or NIfTI"
        )
    if array.ndim == 3 and (axes == "CYX" if axes else array.shape[0] < min(array.shape[1:])):
        array = np.moveaxis(array, 0, -1)
    check_size(array.shape[0], array.shape[1], array.nbytes)
    return Raster(np.array(array, dtype=array.dtype.newbyteorder("="), order="C"))


def _read_with_pillow(path: StrPath, file: BinaryIO, head: bytes) -> Raster:
    png_depth = head[24] if head.startswith(b"\x89PNG") else None
    if png_depth:
        file = io.BytesIO(without_packed_notes(file.read()))
    image = _open(path, file, head)
    check_size(image.height, image.width, math.prod(image.size) * len(image.getbands()))
    if image.format in _ANIMATED_FORMATS and getattr(image, "is_animated", False):
        raise InputError("it is an animation, where one picture is needed; split it: `ffmpeg -i FILE frames/%05d.png`")
    orientation = image.getexif().get(ORIENTATION_TAG, 1)
    if png_depth == 16 and image.mode in ("RGB", "RGBA"):  # Pillow would drop the low byte
        from imagecodecs import png_decode

        file.seek(0)
        bands = {2: 3, 4: 2, 6: 4}[head[25]]
        return Raster(png_decode(file.read())[..., :bands], orientation=orientation)
    if image.mode == "P":
        image.apply_transparency()
        indices, palette = np.asarray(image), np.array(image.getpalette("RGBA"), np.uint8).reshape(-1, 4)
        return Raster(indices, padded(palette, int(indices.max()) + 1), png_depth, orientation)
    if image.mode == "1":
        return Raster(np.asarray(image.convert("L")) != 0, orientation=orientation)
    if png_depth in (2, 4):  # Pillow stretches these to 255
        return Raster(np.asarray(image) // (255 // (2**png_depth - 1)), bits=png_depth, orientation=orientation)
    lossy = image.format in ("JPEG", "MPO", "HEIF", "AVIF") or (image.format == "WEBP" and _is_lossy_webp(file))
    pixels = np.asarray(image.convert("RGB") if image.mode == "CMYK" else image)
    return Raster(pixels, orientation=orientation, lossy=lossy)


def _open(path: StrPath, file: BinaryIO, head: bytes) -> Image.Image:
    """As `Image.open`, less its size guard, which is lower than `check_size` and holds for the whole process."""
    if head[4:8] == b"ftyp" and b"avi" not in head[8:]:
        return _open_heic(file, head)
    Image.preinit()
    for name in _PILLOW_FORMATS:
        if name not in Image.OPEN:
            Image.init()
        factory, accepts = Image.OPEN[name]
        if accepts and accepts(head):
            return factory(file, "")
    raise InputError(
        foreign_format(path) or "it is damaged, or not PNG, JPEG, TIFF, WebP, BMP, AVIF, HEIC, NIfTI or .npy"
    )


def _open_heic(file: BinaryIO, head: bytes) -> Image.Image:
    if not head.startswith((b"hei", b"hev", b"mif1", b"msf1"), 8):
        raise InputError("it is a video, where one picture is needed; `track-roi` takes videos")
    try:
        from pillow_heif import HeifImageFile
    except ImportError as error:
        raise InputError("reading HEIC needs an extra; in the project's folder run: pip install '.[heic]'") from error
    return HeifImageFile(file)


def _is_lossy_webp(file: BinaryIO) -> bool:
    file.seek(12)
    while (chunk := file.read(8)) and chunk[:4] not in (b"VP8 ", b"VP8L"):
        size = int.from_bytes(chunk[4:], "little")
        file.seek(size + size % 2, 1)
    return chunk[:4] == b"VP8 "

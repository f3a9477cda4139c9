"""The one decoder: any supported file to its stored samples, with the facts needed to write them back."""

import logging
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from PIL import Image, PngImagePlugin, UnidentifiedImageError

from regioncli.errors import InputError
from regioncli.files.names import StrPath

MAX_PIXELS = 300_000_000
MAX_BYTES = 8 << 30
ORIENTATION_TAG = 274

_PILLOW_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "WEBP")
_TIFF_MARKS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")

Image.MAX_IMAGE_PIXELS = None  # check_size applies the limit
PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_MEMORY  # editors leave megabytes of history in a file
# The decoders' remarks on odd metadata would break a good run's silence.
warnings.filterwarnings("ignore", module=r"PIL\.")
for _decoder in ("PIL", "imagecodecs", "tifffile"):
    logging.getLogger(_decoder).addHandler(logging.NullHandler())


@dataclass(frozen=True)
class Raster:
    """`pixels` is (height, width) or (height, width, bands), in stored order.

    With a `palette` of (entries, 4) RGBA they are indices. `bits` is the depth of narrow grey or of indices.
    `orientation` is the EXIF code, and `geo` holds a GeoTIFF's tags.
    """

    pixels: np.ndarray
    palette: np.ndarray | None = None
    bits: int | None = None
    orientation: int = 1
    lossy: bool = False
    geo: tuple[Any, ...] = ()


def read_raster(path: StrPath) -> Raster:
    """Decode a file by its content, whatever its suffix says."""
    with naming(path), _decoding(), Path(path).open("rb") as file:
        head = file.read(32)
        file.seek(0)
        if head.startswith(_TIFF_MARKS):
            from regioncli.files.tiff import read_tiff

            return read_tiff(file)
        if head.startswith(b"\x93NUMPY"):
            return _read_npy(path)
        if not head:
            raise InputError("the file is empty")
        return _read_with_pillow(file, head)


@contextmanager
def naming(path: StrPath) -> Iterator[None]:
    """Put a file's name in front of any complaint about its content."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def check_size(height: int, width: int, sample_bytes: int) -> None:
    """Refuse, from the header alone, what is past the limits. `sample_bytes` is the decoded size."""
    if not height * width * sample_bytes:
        raise InputError("it has no pixels")
    if height * width > MAX_PIXELS or sample_bytes > MAX_BYTES:
        raise InputError(
            f"it is {width} x {height} pixels and {sample_bytes / 2**30:.1f} GiB decoded; the limits are "
            f"{MAX_PIXELS // 10**6} megapixels and {MAX_BYTES >> 30} GiB, so cut it into tiles"
        )


def bands_last(array: np.ndarray) -> np.ndarray:
    """Lay out an array with unnamed axes: the bands are the first axis if that is the shortest, else the last."""
    while array.ndim > 2 and 1 in (array.shape[0], array.shape[-1]):
        array = array[..., 0] if array.shape[-1] == 1 else array[0]
    if array.ndim not in (2, 3) or array.dtype.kind not in "buif":
        raise InputError(f"it holds {array.dtype} of shape {array.shape}; give numbers as (height, width[, bands])")
    return np.moveaxis(array, 0, -1) if array.ndim == 3 and array.shape[0] < min(array.shape[1:]) else array


def padded(palette: np.ndarray, entries: int) -> np.ndarray:
    """`palette`, with black added so that it has at least that many entries."""
    return np.vstack([palette, np.full((max(0, entries - len(palette)), 4), (0, 0, 0, 255), np.uint8)])


@contextmanager
def _decoding() -> Iterator[None]:
    try:
        yield
    except (InputError, MemoryError):
        raise
    except UnidentifiedImageError as error:
        raise InputError("it is damaged, or not PNG, JPEG, TIFF, WebP, BMP, HEIC or .npy") from error
    except Exception as error:  # decoders answer damaged bytes with errors of every type
        if isinstance(error, OSError) and error.filename:
            raise InputError(f"it cannot be opened ({error.strerror})") from error
        cause = str(error).partition("\n")[0]
        raise InputError(f"it is damaged or cut short ({cause}); copy or export it again") from error


def _read_npy(path: StrPath) -> Raster:
    mapped = bands_last(np.load(path, mmap_mode="r", allow_pickle=False))
    check_size(mapped.shape[0], mapped.shape[1], mapped.nbytes)
    return Raster(np.array(mapped, dtype=mapped.dtype.newbyteorder("="), order="C"))


def _read_with_pillow(file: BinaryIO, head: bytes) -> Raster:
    formats = _heic_formats() if head[4:8] == b"ftyp" else _PILLOW_FORMATS
    image = Image.open(file, formats=formats)
    check_size(image.height, image.width, math.prod(image.size) * len(image.getbands()))
    png_depth = head[24] if image.format == "PNG" else None
    if png_depth:
        image.verify()  # decoding alone does not check the checksums of the pixel data
        image = Image.open(file, formats=formats)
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
    lossy = image.format in ("JPEG", "MPO", "HEIF") or (image.format == "WEBP" and _is_lossy_webp(file))
    pixels = np.asarray(image.convert("RGB") if image.mode == "CMYK" else image)
    return Raster(pixels, orientation=orientation, lossy=lossy)


def _heic_formats() -> tuple[str]:
    try:
        from pillow_heif import register_heif_opener
    except ImportError as error:
        raise InputError("reading HEIC needs an extra; in the project's folder run: pip install '.[heic]'") from error
    register_heif_opener()
    return ("HEIF",)


def _is_lossy_webp(file: BinaryIO) -> bool:
    file.seek(12)
    while (chunk := file.read(8)) and chunk[:4] not in (b"VP8 ", b"VP8L"):
        size = int.from_bytes(chunk[4:], "little")
        file.seek(size + size % 2, 1)
    return chunk[:4] == b"VP8 "

"""Telling what a file is from its first bytes. Nothing here imports the numeric stack."""

import os
import zlib
from pathlib import Path

from regioncli.files.names import StrPath

HEAD_BYTES = 1024

_TIFF_MARKS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
GZIP_MARK = b"\x1f\x8b"
_ZARR_FILES = (".zarray", ".zgroup", "zarr.json")
_ZARR = "a Zarr store; convert it to OME-TIFF, as `raw2ometiff` or `tifffile.imwrite` does"
_TO_NIFTI = "convert it to NIfTI, as `SimpleITK.WriteImage` or 3D Slicer does"
_TO_OME = "convert it with Bio-Formats: `bfconvert FILE out.ome.tif`"
# The offset of a mark, the mark, and what to tell the user.
_FOREIGN = (
    (128, b"DICM", "DICOM; convert its series to NIfTI with `dcm2niix`"),
    (0, b"\0\0\x27\x0a", "a shapefile; convert it with `ogr2ogr out.geojson FILE`, or to a mask with `gdal_rasterize`"),
    (0, b"SQLite format 3", "a GeoPackage or another database; export it with `ogr2ogr` or `gdal_translate`"),
    (0, b"\x89HDF", "HDF5; save the array in it as TIFF, as `tifffile.imwrite` does"),
    (0, b"NRRD", f"NRRD; {_TO_NIFTI}"),
    (0, b"ObjectType", f"MetaImage; {_TO_NIFTI}"),
    (344, b"ni1\0", f"the header of a NIfTI pair; {_TO_NIFTI}"),
    (0, b"ZISRAWFILE", f"Zeiss CZI; {_TO_OME}"),
    (0, b"\xda\xce\xbe\x0a", f"Nikon ND2; {_TO_OME}"),
    (4, b"jP  ", "JPEG 2000; convert it with `gdal_translate FILE out.tif`"),
    (0, b"8BPS", "a Photoshop document; export it as PNG"),
    (0, b"%PDF", "a PDF; export its pages as PNG with `pdftoppm -png`"),
    (0, b"PK\3\4", "a ZIP archive, such as .npz; unpack it"),
    (0, b"#EXTM3U", "a playlist; give the video file itself"),
    (0, b"ffconcat", "a playlist; give the video file itself"),
    (0, b"version https://git-lfs", "a Git LFS pointer; fetch the file with `git lfs pull`"),
)


def is_tiff(head: bytes) -> bool:
    return head.startswith(_TIFF_MARKS)


def nifti_version(head: bytes) -> int | None:
    """1 or 2 for NIfTI in a single file, compressed or not."""
    if head.startswith(GZIP_MARK):
        head = zlib.decompressobj(zlib.MAX_WBITS | 16).decompress(head, HEAD_BYTES)
    return 1 if head[344:348] == b"n+1\0" else 2 if head[4:8] == b"n+2\0" else None


def foreign_format(path: StrPath) -> str | None:
    """For a well-known format that is not read, a complaint that says what it is and how to convert it."""
    path = Path(path)
    if path.is_dir():
        return f"it is {_ZARR}" if any((path / name).exists() for name in _ZARR_FILES) else None
    if not path.is_file() or not os.access(path, os.R_OK):
        return None
    with path.open("rb") as file:
        head = file.read(HEAD_BYTES)
    return next((f"it is {advice}" for offset, mark, advice in _FOREIGN if head.startswith(mark, offset)), None)


def foreign_content(folder: Path) -> str | None:
    """The like complaint, with its path, about a folder in which nothing was found, or about its first files."""
    paths = [folder, *sorted(folder.iterdir())[:3]] if folder.is_dir() else []
    return next((f"{path}: {complaint}" for path in paths if (complaint := foreign_format(path))), None)

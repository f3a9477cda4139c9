"""NIfTI, on nibabel. A plane is a slice along the third axis, with the first axis running across."""

import gzip
import shutil
import tempfile
import threading
from collections.abc import Iterable
from contextlib import ExitStack, nullcontext
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO

import nibabel
import numpy as np
from nibabel.arrayproxy import ArrayProxy

from regioncli.errors import InputError
from regioncli.files.decoding import check_size
from regioncli.files.names import StrPath
from regioncli.files.planes import Calibration, Layout, Selection, Stack
from regioncli.files.signatures import GZIP_MARK, nifti_version
from regioncli.files.units import METRES, SECONDS, length_unit

_UNIT_NAMES = {"um": "micron", "mm": "mm", "m": "meter"}


class NiftiStack(Stack):
    """The axes are listed slowest first, as in a TIFF, which is the reverse of nibabel's order.

    The fourth axis is time, unless the user's `axes` name bands and no time. The third is time if they say TYX.
    """

    is_nifti = True

    def __init__(self, path: StrPath, head: bytes, axes: str | None = None) -> None:
        self.path, self._packed, self._held, self._lock = (
            path,
            head.startswith(GZIP_MARK),
            ExitStack(),
            threading.Lock(),
        )
        with self._open() as file:
            self.header: Any = (
                nibabel.Nifti1Header if nifti_version(head) == 1 else nibabel.Nifti2Header
            ).from_fileobj(file)
        sides, stored = self.header.get_data_shape(), self.header.get_data_dtype()
        if not 2 <= len(sides) <= 5 or stored.kind not in "uif":
            raise InputError(f"it holds {stored} of shape {sides}; give real numbers on 2 to 5 axes")
        fourth_is_bands = axes is not None and "C" in axes and "T" not in axes
        usual = "XYT" if len(sides) == 3 and "T" in (axes or "") and "Z" not in (axes or "") else "XYZTC"
        self.axes = ("XYZCC" if fourth_is_bands else usual)[: len(sides)][::-1]
        self.shape, self.dtype = sides[::-1], stored.newbyteorder("=")
        check_size(*self.size, self.length("YXC") * self.dtype.itemsize)
        self.calibration = _calibration(self.header)
        affine = self.header.get_best_affine()
        # Scripts that know no better save a mask with the identity.
        if (self.header["sform_code"] or self.header["qform_code"]) and not np.array_equal(affine, np.eye(4)):
            self.affine = affine

    def close(self) -> None:
        self._held.close()

    def _open(self) -> Any:
        return gzip.open(self.path) if self._packed else Path(self.path).open("rb")

    @cached_property
    def _voxels(self) -> ArrayProxy:
        file = self._held.enter_context(self._open())
        if self._packed:  # each step back in gzip would start again from the first byte
            shutil.copyfileobj(file, file := self._held.enter_context(tempfile.TemporaryFile()))  # noqa: SIM115
        return ArrayProxy(file, self.header, mmap=False)

    def _read(self, selection: Selection) -> np.ndarray:
        with self._lock:
            return self._voxels[selection[::-1]].T


def write_nifti(path: Path, planes: Iterable[np.ndarray], like: Layout, dtype: np.dtype, packed: bool) -> None:
    """Write single-band planes, with the header of `like` if that is NIfTI, and else with its calibration."""
    header = like.header.copy() if isinstance(like, NiftiStack) else _header_for(like)
    sides = header.get_data_shape()
    if like.length("C") > 1 and isinstance(like, NiftiStack):
        header.set_data_shape(sides[: 4 if "T" in like.axes else 3])
    header.set_data_dtype(np.uint8 if dtype.kind == "b" else dtype)
    header.set_slope_inter(1, 0)
    header.set_data_offset(0)
    header["cal_min"] = header["cal_max"] = 0
    with path.open("wb") as raw, _packing(raw) if packed else nullcontext(raw) as file:
        header.write_to(file)
        file.write(bytes(header.get_data_offset() - file.tell()))
        for plane in planes:
            file.write(plane.astype(header.get_data_dtype()).tobytes())


def _packing(file: BinaryIO) -> gzip.GzipFile:
    """Without a name or a time, so that equal volumes give equal files."""
    return gzip.GzipFile("", "wb", 6, file, mtime=0)


def _calibration(header: Any) -> Calibration:
    space, time = header.get_xyzt_units()
    width, height, depth, interval = (float(f"{abs(side):.7g}") for side in header["pixdim"][1:5])
    seconds = interval * SECONDS.get(time, 0) or None
    # nibabel states no unit unless it is asked to, and the field then takes millimetres.
    unit = length_unit(space) or (None if width == height == depth == 1 else "mm")
    return (
        Calibration((height, width), depth, unit, seconds) if unit and width * height else Calibration(seconds=seconds)
    )


def _header_for(like: Layout) -> Any:
    header, scale = nibabel.Nifti1Header(), like.calibration
    times = (like.length("T"),) if "T" in like.axes else ()
    header.set_data_shape((*like.size[::-1], like.length("ZQ"), *times))
    sides = np.ones(3)
    if scale.pixel and scale.unit in METRES:
        unit = scale.unit if scale.unit in _UNIT_NAMES else "um"
        sides = np.array([*scale.pixel[::-1], scale.depth or 1]) * METRES[scale.unit] / METRES[unit]
        header.set_xyzt_units(_UNIT_NAMES[unit])
    header.set_zooms((*sides, *[scale.seconds or 1] * len(times)))
    header.set_xyzt_units(header.get_xyzt_units()[0], "sec" if scale.seconds else None)
    header.set_sform(np.diag([*sides, 1]), "aligned")
    return header

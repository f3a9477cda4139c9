"""A stack of masks, whose planes are all read by one rule and written back as they were stored."""

import shutil
import tempfile
import weakref
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

import numpy as np

from regioncli.errors import InputError
from regioncli.files.codings import Coding
from regioncli.files.decoding import naming
from regioncli.files.masks import Mask
from regioncli.files.names import NIFTI_SUFFIXES, StrPath, is_stack_name, suffix_of
from regioncli.files.planes import Stack
from regioncli.files.rasters import open_planes
from regioncli.files.stacks import write_stack
from regioncli.labels.api import renumbered
from regioncli.mask_kinds import distinct, has_blended_edges, interpret_values
from regioncli.settings.batch import MaskOptions

_WHOLE = 1e-3  # NIfTI's scaling leaves ids a little off
_CHANNEL_SHIFTS = np.array([16, 8, 0], np.uint32)


def open_masks(path: StrPath, options: MaskOptions) -> "MaskStack | None":
    """The masks in a file, if it holds several planes or is NIfTI. None for a single mask, or for annotations."""
    stack = open_planes(path, options.axes) if is_stack_name(path) else None
    if stack is None:
        return None
    if len(stack) > 1 or stack.is_nifti:
        return MaskStack(stack, options)
    stack.close()
    if stack.bands_may_be_planes and not options.axes:
        raise InputError(f"{path}: its {stack.length('C')} planes may be slices or colours; give --axes ZYX or CYX")
    return None


class MaskStack:
    """A stack of masks, read through once so that all its planes are taken for the same `kind`.

    Indexing gives a plane's values as in a `Reading`. `levels` has the ids, and `drawn` the planes that mark anything.
    """

    def __init__(self, stack: Stack, options: MaskOptions) -> None:
        self.stack, self.void = stack, options.ignore
        weakref.finalize(self, stack.close)
        self._colored = stack.length("C") == 3 and stack.dtype == np.uint8
        with naming(stack.path):
            if stack.length("C") > 1 and not self._colored:
                raise InputError(f"it has {stack.length('C')} bands; if those are slices, give --axes ZYX")
            if options.stretch or options.letterbox:
                raise InputError("a stack is not scaled; leave out --stretch-mask and --letterbox")
        self.levels, self._is_whole = np.zeros(0), True
        richest, most = 0, 0
        for index in range(len(stack)):
            levels = distinct(self._values(index))
            self._is_whole &= bool(np.abs(levels - np.rint(levels * 1.0)).max() < _WHOLE)
            self.levels = np.union1d(self.levels, levels if self._is_whole else levels[[0, -1]])
            richest, most = max((richest, most), (index, len(levels)), key=lambda plane: plane[1])
        with naming(stack.path):
            self._settle_kind(self._values(richest), options.kind)

    def _settle_kind(self, plane: np.ndarray, kind: str) -> None:
        if self._is_whole:
            self.levels, plane = np.unique(np.rint(self.levels)).astype(np.int64), _as_ids(plane)
        is_indexed = self.stack.palette is not None and not self.stack.palette_is_display
        declared = 255 if is_indexed and self.stack.no_data is None else self.stack.no_data
        # Beside a single other value, 0 is the background and 255 the object.
        may_be_void = len(self.levels) > 2 or (declared != 0 and self.stack.no_data is not None)
        if self.void is None and declared is not None and declared in self.levels and may_be_void:
            self.void = int(declared)
        if self._colored and (kind not in ("auto", "ids") or self.stack.lossy or has_blended_edges(plane)):
            raise InputError("a stack of colours must hold solid ones; save probabilities as grey")
        if kind == "auto" and (self.void is not None or self._colored or is_indexed):
            kind = "ids"
        if not self._is_whole:  # refuses NaN, and fractions that are not of this kind
            interpret_values(np.array([[self.levels[0], 0.5, self.levels[-1]]]), kind)
        reading = interpret_values(plane, kind, lossy=self.stack.lossy)
        self.kind = reading.kind if reading.soft else "ids"
        self._are_logits = reading.soft and self.levels[0] < -0.25
        scaled_by = plane.max() / max(reading.values.max(), 1e-9) if self._is_whole and reading.soft else 1
        self._full = 255 if not self._is_whole and self.levels[-1] > 1.25 and not self._are_logits else round(scaled_by)

    @cached_property
    def drawn(self) -> list[int]:
        planes = (self.mask(index).ids for index in range(len(self)))
        return [index for index, ids in enumerate(planes) if ((ids != 0) & (ids != self.void)).any()]

    def __len__(self) -> int:
        return len(self.stack)

    def __getitem__(self, index: int) -> np.ndarray:
        values = self._values(index)
        if self.kind == "ids":
            return _as_ids(values)
        shades = (np.tanh(values / 2) + 1) / 2 if self._are_logits else values / max(self._full, 1)
        return interpret_values(shades.clip(0, 1).astype(np.float32), self.kind).values

    def mask(self, index: int) -> Mask:
        is_binary = self.kind == "ids" and self.levels.tolist() in ([0, 1], [0, 255], [0, 65535])
        palette = self.stack.palette if self.kind == "ids" else None
        coding = Coding(palette=palette, geo=self.stack.geo, calibration=self.stack.calibration)
        return Mask("binary" if is_binary else self.kind, self[index], coding, self.void, self.description)

    @property
    def description(self) -> str:
        void = "" if self.void is None else f", void {self.void}"
        return f"{self.kind} ({self.stack.dtype}, {self.stack}){void}"

    def write(self, path: Path, name: StrPath, planes: Iterable[np.ndarray], relabel: bool = False) -> None:
        """Write results to `path` as these masks are stored, in the format that `name` asks for.

        With `relabel`, the ids that are left are numbered from 1, which takes a second pass over the file.
        """
        if relabel:
            self.write(path, name, planes)
            self._relabel(path, name)
            return
        if self.kind != "ids":
            full = 1 if self.stack.is_nifti and not self._is_whole else self._full
            planes = ((plane != 0) * full for plane in planes)
        dtype = self.stack.dtype
        if self.kind == "ids" and dtype.kind in "iu" and self.levels[-1] > np.iinfo(dtype).max:
            dtype = np.dtype(np.int32)  # a header's scaling, or colours, made the ids larger than their type
        if self._colored and suffix_of(str(name)) not in NIFTI_SUFFIXES:
            planes, dtype = (
                ((plane[..., None] >> _CHANNEL_SHIFTS).astype(np.uint8) for plane in planes),
                self.stack.dtype,
            )
            write_stack(path, name, planes, self.stack, dtype, is_mask=True, colored=True)
        else:
            write_stack(path, name, planes, self.stack, dtype, is_mask=True)

    def _relabel(self, path: Path, name: StrPath) -> None:
        with tempfile.TemporaryDirectory() as folder:
            written = open_planes(shutil.move(path, Path(folder, "ids")), self.stack.axes.replace("Q", "Z"))
            assert written
            with written:
                masks = MaskStack(written, MaskOptions("ids", ignore=self.void))
                numbers = renumbered(masks.levels[None], self.void)[0]
                self.write(path, name, (numbers[masks.levels.searchsorted(masks[at])] for at in range(len(masks))))

    def _values(self, index: int) -> np.ndarray:
        plane = self.stack[index]
        if self._colored:
            return (plane << _CHANNEL_SHIFTS).sum(axis=2, dtype=np.uint32)
        return plane.view(np.uint8) if plane.dtype == bool else plane


def _as_ids(values: np.ndarray) -> np.ndarray:
    return np.rint(values).astype(np.int32) if values.dtype.kind == "f" else values

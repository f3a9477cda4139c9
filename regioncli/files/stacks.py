"""Stacks of images and of masks: opening them, checking that they belong together, and writing results."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from regioncli.errors import InputError
from regioncli.files.decoding import naming
from regioncli.files.geo import check_same_ground
from regioncli.files.images import Picture, picture_of
from regioncli.files.names import NIFTI_SUFFIXES, StrPath, suffix_of
from regioncli.files.planes import Stack
from regioncli.files.rasters import open_planes, plane_of
from regioncli.mask_kinds import Reading, distinct, interpret_values
from regioncli.settings.batch import MaskOptions

_WHOLE = 1e-3  # NIfTI's scaling leaves ids a little off
_CHANNEL_SHIFTS = np.array([16, 8, 0], np.uint32)


def open_stack(path: StrPath, axes: str | None = None) -> Stack | None:
    """The open file, if it holds several planes or is NIfTI. None for a single picture."""
    stack = open_planes(path, axes)
    if stack is None or len(stack) > 1 or stack.is_nifti:
        return stack
    stack.close()
    return None


def picture_at(stack: Stack, index: int) -> Picture:
    """A plane as an image. Stacks are taken as stored: no viewer of them applies an EXIF orientation."""
    return picture_of(plane_of(stack, index, turned=False), f"{stack.path}, plane {index}")


def open_images_under(masks: Stack, path: StrPath, axes: str | None = None) -> Stack:
    """The stack of images that `masks` lies on, plane for plane."""
    images = open_planes(path, axes)
    if images is None:
        raise InputError(f"{masks.path}: it is a stack of {masks}, but {path} is one picture; give a stack of images")
    if images.is_nifti and len(images) > len(masks) == images.length("Z"):
        images.close()  # as with the contrasts of an MRI scan: one mask for all of the fourth axis
        images = open_planes(path, "CZYX")
        assert images is not None
    try:
        check_aligned(masks, images)
    except InputError:
        images.close()
        raise
    return images


def check_aligned(masks: Stack, other: Stack) -> None:
    """Refuse a stack of masks that does not lie on the `other` stack, plane for plane."""
    with naming(masks.path):
        if (len(masks), masks.size) != (len(other), other.size):
            raise InputError(
                f"it has {masks}, but {other.path} has {other}; check that they belong together, "
                "or name their axes with --axes, such as ZYX or ZCYX"
            )
        check_same_ground(masks.geo, masks.size, other.geo, other.size)
        if masks.affine is not None and other.affine is not None:
            corners = np.vstack([np.zeros(3), np.diag([*masks.size[::-1], masks.length("Z")])])
            apart = np.abs(np.insert(corners, 3, 1, axis=1) @ (masks.affine - other.affine).T).max()
            if apart > np.linalg.norm(other.affine[:3, :3], axis=0).min() / 2:
                raise InputError(
                    f"its affine puts it {apart:.3g} {other.calibration.unit or 'units'} from {other.path}; check that "
                    "they belong together, or resample it as `nibabel.processing.resample_from_to` does with order=0"
                )


class MaskStack:
    """A stack of masks, read through once so that all its planes are taken for the same `kind`.

    Indexing gives a plane's values as in a `Reading`. `levels` has the ids, and `drawn` the planes that mark anything.
    """

    def __init__(self, stack: Stack, options: MaskOptions) -> None:
        self.stack, self.void = stack, options.ignore
        self._colored = stack.length("C") == 3 and stack.dtype == np.uint8
        with naming(stack.path):
            if stack.length("C") > 1 and not self._colored:
                raise InputError(f"it has {stack.length('C')} bands; if those are slices, give --axes ZYX")
            if options.stretch or options.letterbox:
                raise InputError("a stack is not scaled; leave out --stretch-mask and --letterbox")
        self.levels, self.drawn, self._is_whole = np.zeros(0), [], True
        richest, most = 0, 0
        for index in range(len(stack)):
            levels = distinct(self._values(index))
            self._is_whole &= bool(np.abs(levels - np.rint(levels * 1.0)).max() < _WHOLE)
            self.levels = np.union1d(self.levels, levels if self._is_whole else levels[[0, -1]])
            richest, most = max((richest, most), (index, len(levels)), key=lambda plane: plane[1])
            self.drawn += [index] if len(levels) > 1 or levels[0] > 0 else []
        with naming(stack.path):
            self._settle_kind(self._values(richest), options.kind)

    def _settle_kind(self, plane: np.ndarray, kind: str) -> None:
        if self._is_whole:
            self.levels, plane = np.unique(np.rint(self.levels)).astype(np.int64), _as_ids(plane)
        declared = self.stack.no_data
        if (
            declared is not None
            and declared in self.levels
            and self.void is None
            and (declared or len(self.levels) > 2)
        ):
            self.void = int(declared)
        if self.stack.palette is not None and self.void is None and 255 in self.levels and len(self.levels) > 2:
            self.void = 255
        if kind == "auto" and (self.void is not None or self._colored or self.stack.palette is not None):
            kind = "ids"
        if not self._is_whole:  # refuses NaN, and fractions that are not of this kind
            interpret_values(np.array([[self.levels[0], 0.5, self.levels[-1]]]), kind)
        reading = interpret_values(plane, kind, lossy=self.stack.lossy)
        self.kind = reading.kind if reading.soft else "ids"
        self._are_logits = reading.soft and self.levels[0] < -0.25
        scaled_by = plane.max() / max(reading.values.max(), 1e-9) if self._is_whole and reading.soft else 1
        self._full = 255 if not self._is_whole and self.levels[-1] > 1.25 and not self._are_logits else round(scaled_by)

    def __len__(self) -> int:
        return len(self.stack)

    def __getitem__(self, index: int) -> np.ndarray:
        values = self._values(index)
        if self.kind == "ids":
            return _as_ids(values)
        shades = (np.tanh(values / 2) + 1) / 2 if self._are_logits else values / max(self._full, 1)
        return interpret_values(shades.clip(0, 1).astype(np.float32), self.kind).values

    def ids(self, index: int) -> np.ndarray:
        return Reading(self.kind, self[index]).ids

    @property
    def description(self) -> str:
        void = "" if self.void is None else f", void {self.void}"
        return f"{self.kind} ({self.stack.dtype}, {self.stack}){void}"

    def write(self, path: Path, name: StrPath, planes: Iterable[np.ndarray]) -> None:
        """Write results to `path` as these masks are stored, in the format that `name` asks for."""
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

    def _values(self, index: int) -> np.ndarray:
        plane = self.stack[index]
        if self._colored:
            return (plane << _CHANNEL_SHIFTS).sum(axis=2, dtype=np.uint32)
        return plane.view(np.uint8) if plane.dtype == bool else plane


def _as_ids(values: np.ndarray) -> np.ndarray:
    return np.rint(values).astype(np.int32) if values.dtype.kind == "f" else values


def write_stack(
    path: Path,
    name: StrPath,
    planes: Iterable[np.ndarray],
    like: Stack,
    dtype: np.dtype,
    *,
    is_mask: bool = False,
    colored: bool = False,
) -> None:
    """Stream planes to `path`, with the axes, calibration and affine of `like`, in the format that `name` asks for."""
    suffix = suffix_of(str(name))
    if suffix in NIFTI_SUFFIXES:
        from regioncli.files.nifti import write_nifti

        write_nifti(path, planes, like, dtype, packed=suffix == ".nii.gz")
    else:
        from regioncli.files.tiff_writing import write_tiff_stack

        write_tiff_stack(path, planes, like, dtype, is_mask=is_mask, colored=colored)

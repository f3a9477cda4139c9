"""Opening stacks, checking that they belong together, and writing results."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from regioncli.errors import InputError
from regioncli.files.decoding import naming
from regioncli.files.geo import check_same_ground
from regioncli.files.images import Picture, picture_of
from regioncli.files.names import NIFTI_SUFFIXES, StrPath, suffix_of
from regioncli.files.planes import Layout, Stack
from regioncli.files.rasters import open_planes, plane_of


def open_stack(path: StrPath, axes: str | None = None) -> Stack | None:
    """The open file, if it holds several planes or is NIfTI. None for a single picture."""
    stack = open_planes(path, axes)
    if stack is None or len(stack) > 1 or stack.is_nifti:
        return stack
    stack.close()
    return None


def picture_at(stack: Stack, index: int) -> Picture:
    """A plane as an image. It is taken as stored, and an even band stays, since it may change in the next plane."""
    raster = replace(plane_of(stack, index), orientation=1)
    return picture_of(raster, f"{stack.path}, plane {index}", may_have_alpha=False)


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
        crossed = 1 < masks.length("T") < len(masks) and other.length("T") not in (1, masks.length("T"), len(other))
        if crossed or (len(masks), masks.size) != (len(other), other.size):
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


def write_stack(
    path: Path,
    name: StrPath,
    planes: Iterable[np.ndarray],
    like: Layout,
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

"""A stack as a clip, with as much of a `Video` as tracking needs."""

import weakref
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path

from regioncli.errors import InputError
from regioncli.files.images import Picture
from regioncli.files.stacks import open_stack, picture_at

_PREVIEW_RATE = Fraction(10)  # a time-lapse is not watched in real time


class StackClip:
    """`seconds` has each plane's time from the first, or None where the file does not say."""

    fault = None
    rate = _PREVIEW_RATE

    def __init__(self, path: Path, axes: str | None) -> None:
        if (stack := open_stack(path, axes)) is None:
            raise InputError(f"{path} is one image; give the folder of frames, a stack or a video file")
        weakref.finalize(self, stack.close)
        if stack.length("T") > 1 and stack.length("Z") > 1:
            raise InputError(
                f"{path}: it has {stack.length('T')} time points of {stack.length('Z')} slices, and a region is "
                "followed along one axis; save one slice, a projection or one time point, or, if the time points are "
                "bands, give --axes CZYX"
            )
        self._stack, self.is_volume = stack, stack.length("Z") > 1
        step = stack.calibration.seconds if stack.length("T") > 1 else None
        self.seconds = [step and index * step for index in range(len(stack))]

    def __len__(self) -> int:
        return len(self._stack)

    def read(self, indices: range) -> Iterator[Picture | None]:
        """None stands for a plane that is damaged."""
        for index in indices:
            try:
                yield picture_at(self._stack, index)
            except InputError:
                yield None

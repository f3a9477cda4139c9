"""A stored array as a run of planes, each read when it is asked for."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from regioncli.files.axes import PLANE_AXES
from regioncli.files.decoding import decoding
from regioncli.files.names import StrPath

Selection = tuple[int | slice, ...]


@dataclass(frozen=True)
class Calibration:
    """A pixel's (height, width) and the `depth` from slice to slice, in `unit`; the `seconds` from frame to frame.

    A stored value times `gain`, plus `offset`, is the value that was measured.
    """

    pixel: tuple[float, float] | None = None
    depth: float | None = None
    unit: str | None = None
    seconds: float | None = None
    gain: float = 1.0
    offset: float = 0.0


@dataclass(eq=False)
class Layout:
    """All about a stack but its pixels. `axes` has a letter of `files.axes` for each side of `shape`.

    `affine` leads from voxels to a scanner's space, where the file says so. The other fields are those of a `Raster`.
    """

    axes: str
    shape: tuple[int, ...]
    dtype: np.dtype
    calibration: Calibration = Calibration()
    no_data: float | None = None
    palette: np.ndarray | None = None
    geo: tuple[Any, ...] = ()
    affine: np.ndarray | None = None

    def length(self, letters: str) -> int:
        """The product of the sides that bear any of the letters."""
        return math.prod(side for letter, side in zip(self.axes, self.shape, strict=True) if letter in letters)

    @property
    def size(self) -> tuple[int, int]:
        return self.length("Y"), self.length("X")

    def __len__(self) -> int:
        return self.length(PLANE_AXES)

    def __str__(self) -> str:
        times = self.length("T")
        count = f"{times} times {len(self) // times}" if 1 < times < len(self) else len(self)
        return "{0} planes of {2} x {1}".format(count, *self.size)


class Stack(Layout, ABC):
    """An open file. Its planes are numbered through depth first and then through time, whatever their order in it.

    `palette_is_display` says that the values are measurements, which the palette only tints.
    """

    path: StrPath
    orientation = 1
    lossy = is_nifti = palette_is_display = bands_may_be_planes = False

    @abstractmethod
    def _read(self, selection: Selection) -> np.ndarray:
        """The array at an index for each axis of planes, and a whole slice for each other axis."""

    @abstractmethod
    def close(self) -> None: ...

    def __getitem__(self, index: int) -> np.ndarray:
        """A plane as stored: (height, width) or (height, width, bands)."""
        time, depth = divmod(range(len(self))[index], self.length("ZQ"))
        places: dict[str, int | slice] = {"T": time, "Z": depth, "Q": depth}
        with decoding(self.path):
            plane = self._read(tuple(places.get(letter, slice(None)) for letter in self.axes))
        left = [letter for letter in self.axes if letter not in PLANE_AXES]
        plane = np.moveaxis(plane, (left.index("Y"), left.index("X")), (0, 1))
        plane = plane.reshape(self.size if self.length("C") == 1 else (*self.size, -1))
        return np.ascontiguousarray(plane, plane.dtype.newbyteorder("="))

    def __iter__(self) -> Iterator[np.ndarray]:
        return map(self.__getitem__, range(len(self)))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

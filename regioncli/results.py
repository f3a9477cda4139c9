"""What the algorithms return."""

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Patch:
    """A rectangle of values placed in an image; everything outside it is zero."""

    top: int
    left: int
    values: np.ndarray

    @property
    def window(self) -> tuple[slice, slice]:
        height, width = self.values.shape[:2]
        return slice(self.top, self.top + height), slice(self.left, self.left + width)

    @classmethod
    def at(cls, window: tuple[slice, slice], values: np.ndarray) -> "Patch":
        return cls(window[0].start, window[1].start, values)


@dataclass(frozen=True)
class MaskResult:
    """A result that `np.asarray` reads as its mask."""

    mask: np.ndarray

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.mask, dtype=dtype, copy=copy)


@dataclass(frozen=True)
class Refinement(MaskResult):
    """`mask` has the dtype and ids given, or is boolean for probabilities.

    `confidence` is the IoU with the ground truth that the result is expected to have, and `given_confidence` that of
    the mask as given. `probability` is (height, width) uint8: 255 times the chance that a pixel is not background.
    """

    confidence: float
    probability: np.ndarray
    given_confidence: float


@dataclass(frozen=True)
class RefinedObject:
    """One object refined. `probability` holds uint8 values, of which 128 and above are the object."""

    probability: Patch
    confidence: float
    given_confidence: float


@dataclass(frozen=True)
class ObjectState:
    """One object in one frame. `divergence` is the kNN-KL divergence from the reference, None while lost."""

    id: int
    lost: bool
    confidence: float
    divergence: float | None


@dataclass(frozen=True)
class TrackedFrame(MaskResult):
    """`mask` has the dtype and ids of the reference mask; `probability` is as in `Refinement`."""

    objects: tuple[ObjectState, ...]
    probability: np.ndarray

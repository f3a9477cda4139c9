"""Settings of `track-roi`, by method."""

from dataclasses import dataclass
from math import inf
from typing import Any

from regioncli.settings import require
from regioncli.settings.adaptive import AdaptiveSettings

COLOR_SPACES = ("rgb", "yuv")
DERIVATIVES = ("balloon", "sample-point")
STARTS = ("previous", "reference", "circle")


@dataclass(frozen=True)
class FollowingSettings(AdaptiveSettings):
    """The adaptive tracker. `fast` works on a coarser scale."""

    fast: bool = False


@dataclass(frozen=True)
class ContourSettings:
    """What the second paper's methods share.

    `area_weight` is its lambda, in nats a pixel: times the region's area, it is how much worse than the region's mean a
    pixel may match and still be taken. `start` is one of `STARTS`, or a mask to start each frame's contour from.
    """

    area_weight: float = 0.0
    color_space: str = "rgb"
    start: Any = "previous"

    def __post_init__(self) -> None:
        require(0 <= self.area_weight < inf, "area_weight", self.area_weight, "0 or more")
        require(self.color_space in COLOR_SPACES, "color_space", self.color_space, " or ".join(COLOR_SPACES))
        known = not isinstance(self.start, str) or self.start in STARTS
        require(known, "start", self.start, ", ".join(STARTS) + " or a mask")


@dataclass(frozen=True)
class GeometrySettings(ContourSettings):
    """At a `position_weight` of 1, the side of a square of the reference's area is as far as 255 levels of colour."""

    position_weight: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        require(0 < self.position_weight < inf, "position_weight", self.position_weight, "above 0")


@dataclass(frozen=True)
class KnnSettings(ContourSettings):
    """Colour alone. `neighbors` is k, or "sqrt" for the square root of the number of samples."""

    neighbors: int | str = 3
    derivative: str = "sample-point"

    def __post_init__(self) -> None:
        super().__post_init__()
        counted = str(self.neighbors).isdecimal() and int(self.neighbors) > 0
        require(counted or self.neighbors == "sqrt", "neighbors", self.neighbors, "a whole number above 0, or sqrt")
        require(self.derivative in DERIVATIVES, "derivative", self.derivative, " or ".join(DERIVATIVES))


@dataclass(frozen=True)
class KnnGeometrySettings(KnnSettings, GeometrySettings):
    """Colour and position."""


@dataclass(frozen=True)
class ParzenSettings(GeometrySettings):
    """Colour and position under a fixed Gaussian window, whose deviation is `bandwidth` levels of colour."""

    bandwidth: float = 12.0

    def __post_init__(self) -> None:
        super().__post_init__()
        require(0 < self.bandwidth < inf, "bandwidth", self.bandwidth, "above 0")


METHODS: dict[str, type] = {
    "adaptive": FollowingSettings,
    "knn-kl-g": KnnGeometrySettings,
    "knn-kl": KnnSettings,
    "parzen": ParzenSettings,
}

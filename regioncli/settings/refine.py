"""Settings of `refine`, by method."""

import math
from dataclasses import dataclass
from numbers import Integral, Real

from regioncli.settings import require
from regioncli.settings.adaptive import AdaptiveSettings

KERNELS = ("uniform", "gaussian")
SWEEPS = ("together", "in-place")


def require_count(name: str, value: object, least: int = 1) -> None:
    """Refuse anything but a whole number from `least` up."""
    require(isinstance(value, Integral) and int(value) >= least, name, value, f"a whole number of {least} or more")


def _require_positive(name: str, value: object) -> None:
    require(isinstance(value, Real) and 0 < float(value) < math.inf, name, value, "a finite number above 0")


@dataclass(frozen=True)
class KdeSettings:
    """The first paper's rule. Bandwidths are in pixels and in levels of 0 to 255; larger ones smooth more."""

    spatial_bandwidth: float = 32.0
    color_bandwidth: float = 16.0
    iterations: int = 10
    spatial_kernel: str = "uniform"
    color_kernel: str = "gaussian"
    sweep: str = "together"

    def __post_init__(self) -> None:
        _require_positive("spatial_bandwidth", self.spatial_bandwidth)
        _require_positive("color_bandwidth", self.color_bandwidth)
        require_count("iterations", self.iterations, least=0)
        for name, choices in (("spatial_kernel", KERNELS), ("color_kernel", KERNELS), ("sweep", SWEEPS)):
            require(getattr(self, name) in choices, name, getattr(self, name), " or ".join(choices))


@dataclass(frozen=True)
class GmmSettings:
    """A global colour mixture for each class."""

    components: int = 10

    def __post_init__(self) -> None:
        require_count("components", self.components)


@dataclass(frozen=True)
class SnakesSettings:
    """An active contour on the image's edges."""


METHODS: dict[str, type] = {
    "adaptive": AdaptiveSettings,
    "kde": KdeSettings,
    "gmm": GmmSettings,
    "snakes": SnakesSettings,
}

"""Settings of `refine`, by method."""

from dataclasses import dataclass

from regioncli.settings.adaptive import AdaptiveSettings


@dataclass(frozen=True)
class KdeSettings:
    """The first paper's rule."""

    spatial_bandwidth: float = 32.0
    color_bandwidth: float = 16.0
    iterations: int = 10
    spatial_kernel: str = "uniform"
    color_kernel: str = "gaussian"
    sweep: str = "together"


@dataclass(frozen=True)
class GmmSettings:
    """A global colour mixture for each class."""

    components: int = 10


@dataclass(frozen=True)
class SnakesSettings:
    """An active contour on the image's edges."""


METHODS: dict[str, type] = {
    "adaptive": AdaptiveSettings,
    "kde": KdeSettings,
    "gmm": GmmSettings,
    "snakes": SnakesSettings,
}

"""Settings of the adaptive refiner and tracker."""

from dataclasses import dataclass
from typing import Any

from regioncli.errors import UsageError
from regioncli.settings import require

FEATURES = ("default", "deep")


@dataclass(frozen=True)
class AdaptiveSettings:
    """`features="deep"` adds a pretrained embedding as evidence; `model` is a folder that holds it.

    `weights` are those of `learn`, or the path of their file.
    """

    features: str = "default"
    model: str | None = None
    weights: Any = None

    def __post_init__(self) -> None:
        require(self.features in FEATURES, "features", self.features, " or ".join(FEATURES))
        require(self.model is None or self.features == "deep", "model", self.model, "given with --features deep")
        is_for_deep = any(name.endswith("-deep") for name in getattr(self.weights, "replaced", ()))
        if self.weights is not None and self.features == "deep" and not is_for_deep:
            raise UsageError("--weights are learnt for the default features; leave out them or --features deep")

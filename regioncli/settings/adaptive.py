"""Settings of the adaptive refiner and tracker."""

from dataclasses import dataclass

from regioncli.settings import require

FEATURES = ("default", "deep")


@dataclass(frozen=True)
class AdaptiveSettings:
    """`features="deep"` adds a pretrained embedding as evidence; `model` is a folder that holds it."""

    features: str = "default"
    model: str | None = None

    def __post_init__(self) -> None:
        require(self.features in FEATURES, "features", self.features, " or ".join(FEATURES))
        require(self.model is None or self.features == "deep", "model", self.model, "given with --features deep")

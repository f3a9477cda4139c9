"""Settings of `resegment-labels`, by method."""

from dataclasses import dataclass

from regioncli.settings import require
from regioncli.settings.refine import KdeSettings, require_count

LABELS_KINDS = ("auto", "regions", "classes")


@dataclass(frozen=True)
class CleaningSettings:
    """`regions` are merged, down to a count if one is given. `classes` are cleaned, and none of their ids vanishes."""

    labels_kind: str = "auto"
    regions: int | None = None

    def __post_init__(self) -> None:
        require(self.labels_kind in LABELS_KINDS, "labels_kind", self.labels_kind, " or ".join(LABELS_KINDS))
        if self.regions is not None:
            require_count("regions", self.regions)
            require(self.labels_kind != "classes", "regions", self.regions, "left out with --labels-kind classes")


METHODS: dict[str, type] = {"adaptive": CleaningSettings, "kde": KdeSettings}


@dataclass(frozen=True)
class NumberingOptions:
    """`relabel` numbers the results' ids from 1."""

    relabel: bool = False

"""Settings that every command shares."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar

from regioncli.settings import require

MASK_KINDS = ("auto", "ids", "probabilities", "trimap")
REPORT_SUFFIXES = (".csv", ".json", ".html")


@dataclass(frozen=True)
class MaskOptions:
    """How a mask file is read. `stretch` lets it have other proportions than its image; `ignore` is a void id."""

    kind: str = "auto"
    stretch: bool = False
    ignore: int | None = None
    letterbox: bool = False
    axes: str | None = None

    is_truth: ClassVar[bool] = False

    def __post_init__(self) -> None:
        require(self.ignore is None or self.kind in ("auto", "ids"), "ignore", self.ignore, "used on masks of ids")
        letters = set(self.axes or "")
        is_named = self.axes is None or (set("YX") <= letters <= set("TZCYX") and len(letters) == len(self.axes))
        require(is_named, "axes", self.axes, "Y, X and any of T, Z and C, each once, as in ZYX")

    @property
    def for_truth(self) -> "MaskOptions":
        """The truth of ids is ids, but that of probabilities or trimaps need not be soft."""
        return replace(_TruthOptions(**vars(self)), kind="ids" if self.kind == "ids" else "auto")


class _TruthOptions(MaskOptions):
    is_truth = True


@dataclass(frozen=True)
class BatchOptions:
    """How a batch runs. None of these changes a result."""

    jobs: int = 1
    force: bool = False
    dry_run: bool = False
    dask: str | None = None
    reports: tuple[Path, ...] = ()

"""The `refine` job. Only its workers load the numeric stack."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from regioncli.jobs.batch import open_batch
from regioncli.jobs.items import Item, Outcome
from regioncli.jobs.pairs import Sources, plan_pairs
from regioncli.jobs.pictures import with_previews
from regioncli.settings.batch import BatchOptions, MaskOptions
from regioncli.settings.pictures import PictureOptions

COLUMNS = ("image", "status", "mask_read_as", "pixels_changed", "seconds", "confidence")
TRUTH_COLUMNS = tuple(
    f"{name}_{when}" for name in ("erroneous_pixels", "iou", "boundary_f", "class_iou") for when in ("before", "after")
)


@dataclass(frozen=True)
class RefineTask:
    method: str
    settings: Any
    masks: MaskOptions
    pictures: PictureOptions

    def __call__(self, item: Item) -> Outcome:
        from regioncli.jobs.refine_item import refine_item

        return refine_item(item, self)

    def shown(self) -> dict[str, Any]:
        """The settings, for a report."""
        return {"method": self.method, **asdict(self.settings), "masks": asdict(self.masks)}


def check_extras(method: str, settings: Any) -> None:
    """Stop before the batch, not in every item, if the method needs something that is not installed."""
    if method in ("gmm", "snakes"):
        from regioncli.refining.rivals import check_available

        check_available(method)
    if getattr(settings, "features", None) == "deep":
        from regioncli.density import backbone

        backbone.check_available(settings.model)


def refine_files(sources: Sources, out: Path, task: RefineTask, options: BatchOptions) -> int:
    """Refine every pair. Returns the number of failures."""
    items, destination = plan_pairs(sources, out, list(task.pictures.folders.values()))
    check_extras(task.method, task.settings)
    with open_batch(with_previews(items, task.pictures), destination, options) as batch:
        batch.run(task)
        batch.report("refine", [*COLUMNS, *(TRUTH_COLUMNS if sources.truth else ()), "message"], task.shown())
    return batch.failures

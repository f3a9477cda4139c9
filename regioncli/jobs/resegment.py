"""The `resegment-labels` job. Only its workers load the numeric stack."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from regioncli.jobs.batch import open_batch
from regioncli.jobs.items import Item, Outcome
from regioncli.jobs.pairs import Sources, plan_pairs
from regioncli.jobs.pictures import with_previews
from regioncli.settings.batch import BatchOptions, MaskOptions
from regioncli.settings.pictures import PictureOptions

COUNTS = ("labels_before", "labels_after", "regions_before", "regions_after", "pixels_changed")
COLUMNS = ("image", "status", "labels_read_as", "labels_kind", *COUNTS, "seconds")
TRUTH_COLUMNS = ("asa_before", "asa_after", "boundary_recall_before", "boundary_recall_after")


@dataclass(frozen=True)
class ResegmentTask:
    method: str
    settings: Any
    masks: MaskOptions
    relabel: bool
    pictures: PictureOptions

    def __call__(self, item: Item) -> Outcome:
        from regioncli.jobs.resegment_item import resegment_item

        return resegment_item(item, self)


def resegment_files(sources: Sources, out: Path, task: ResegmentTask, options: BatchOptions) -> int:
    """Clean every label map. Returns the number of failures."""
    items, destination = plan_pairs(sources, out, list(task.pictures.folders.values()))
    with open_batch(with_previews(items, task.pictures), destination, options) as batch:
        batch.run(task)
        settings = {
            "method": task.method,
            **asdict(task.settings),
            "relabel": task.relabel,
            "masks": asdict(task.masks),
        }
        batch.report("resegment-labels", [*COLUMNS, *(TRUTH_COLUMNS if sources.truth else ()), "message"], settings)
    return batch.failures

"""Cleaning one label file."""

import time
from dataclasses import asdict, replace

import numpy as np

from regioncli.files.codings import Coding, encode_mask
from regioncli.files.images import read_image
from regioncli.files.masks import read_mask
from regioncli.files.rasters import naming
from regioncli.jobs.items import Item, Outcome
from regioncli.jobs.pictures import picture_files, preview_keys
from regioncli.jobs.resegment import COUNTS, ResegmentTask
from regioncli.labels.api import Resegmentation, resegment_labels
from regioncli.labels.quality import achievable_accuracy, boundary_recall
from regioncli.reports.tables import Row


def resegment_item(item: Item, task: ResegmentTask) -> Outcome:
    started = time.perf_counter()
    image_path, labels_path, truth_path = item.inputs
    assert image_path
    image = read_image(image_path)
    given, truth = (read_mask(path, image, task.masks) if path else None for path in (labels_path, truth_path))
    labels, void, coding = (given.values, given.void, given.coding) if given else (None, None, Coding(geo=image.geo))
    with naming(labels_path or image_path):
        result = resegment_labels(
            image.pixels, labels, method=task.method, ignore=void, relabel=task.relabel, **asdict(task.settings)
        )
    ids = result.mask
    if task.relabel and coding.colors is not None and ids.max() < 1 << 16:
        ids = ids.astype(np.uint16)  # colours were read as 32-bit ids, which PNG would not hold
    if task.relabel:
        coding = replace(coding, colors=None, palette=None, bits=None, dtype=None)
    path, data = encode_mask(ids, coding, item.outputs[: len(item.outputs) - task.pictures.count])
    row = {
        "status": "ok",
        "labels_read_as": given.description if given else "none (Mean Shift)",
        "labels_kind": result.kind,
        **{name: getattr(result, name) for name in COUNTS},
        "seconds": round(time.perf_counter() - started, 4),
    }
    true_ids = truth.values if truth else None
    unknown = truth.values == truth.void if truth and truth.void is not None else None
    if true_ids is not None:
        row |= _scores(result, true_ids, None if unknown is None else ~unknown)

    def views() -> list[dict[str, str]]:
        from regioncli.reports.review.previews import view

        return [view(image.pixels, result.start, ids, true_ids, unknown=unknown, regions=True)]

    pictures = picture_files(item, task.pictures, image.pixels, result.start, ids, None, views)
    return Outcome([row | preview_keys(item, task.pictures)], {path: data, **pictures})


def _scores(result: Resegmentation, truth: np.ndarray, known: np.ndarray | None) -> Row:
    return {
        f"{name}_{when}": round(measure(labels, truth, known), 6)
        for name, measure in (("asa", achievable_accuracy), ("boundary_recall", boundary_recall))
        for when, labels in (("before", result.start), ("after", result.mask))
    }

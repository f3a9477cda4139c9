"""Refining one image file."""

import time
from dataclasses import asdict

import numpy as np

from regioncli.files.codings import encode_mask
from regioncli.files.images import read_image
from regioncli.files.masks import Mask, read_mask
from regioncli.files.rasters import naming
from regioncli.jobs.items import Item, Outcome
from regioncli.jobs.pictures import picture_files, preview_keys
from regioncli.jobs.refine import RefineTask
from regioncli.jobs.scoring import comparable, score_columns, unknown_pixels
from regioncli.refining.api import refine


def refine_item(item: Item, task: RefineTask) -> Outcome:
    mask, after, outcome = refine_mask(item, task)
    path, data = encode_mask(after, mask.coding, item.outputs[: len(item.outputs) - task.pictures.count])
    return Outcome(outcome.rows, {path: data, **outcome.files})


def refine_mask(item: Item, task: RefineTask) -> tuple[Mask, np.ndarray, Outcome]:
    """The mask as read, the refined ids, and their row and pictures."""
    started, options = time.perf_counter(), task.masks
    image_path, mask_path, truth_path = item.inputs
    assert image_path and mask_path
    image = read_image(image_path)
    mask = read_mask(mask_path, image, options)
    truth = read_mask(truth_path, image, options.for_truth) if truth_path else None
    with naming(image_path):
        kind = mask.kind if mask.soft else "ids"
        result = refine(
            image.pixels, mask.values, method=task.method, mask_kind=kind, ignore=mask.void, **asdict(task.settings)
        )
    before, after = mask.ids, result.mask * np.uint8(255) if mask.soft else result.mask
    row = {
        "status": _status(mask, before),
        "mask_read_as": mask.description,
        "pixels_changed": int(np.count_nonzero(before != after)),
        "seconds": round(time.perf_counter() - started, 4),
        "confidence": round(float(result.confidence), 4),
    }
    if truth:
        row |= score_columns(truth, mask, {"_before": before, "_after": after})
    pictures = (
        _pictures(item, task, image.pixels, mask, truth, after, result.probability) if task.pictures.count else {}
    )
    return mask, after, Outcome([row | preview_keys(item, task.pictures)], pictures)


def _pictures(
    item: Item, task: RefineTask, image: np.ndarray, mask: Mask, truth: Mask | None, after: np.ndarray, soft: np.ndarray
) -> dict[str, bytes]:
    from regioncli.reports.review.previews import view

    before, after = (ids if mask.void is None else ids * (ids != mask.void) for ids in (mask.ids, after))

    def views() -> list[dict[str, str]]:
        if truth is None:
            return [view(image, before, after)]
        true_ids, old, new = comparable(truth, mask, before, after)
        return [view(image, old, new, true_ids, unknown=unknown_pixels(truth, true_ids.dtype == bool))]

    return picture_files(item, task.pictures, image, before, after, lambda: soft, views)


def _status(mask: Mask, ids: np.ndarray) -> str:
    """Masks that leave nothing to refine pass through, and the report says so."""
    area = np.count_nonzero(ids if mask.void is None else (ids != 0) & (ids != mask.void))
    if area == ids.size and ids.min() == ids.max():
        return "full"
    return {0: "empty", 1: "one-pixel"}.get(int(area), "ok")

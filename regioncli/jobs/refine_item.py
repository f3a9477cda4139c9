"""Refining one image file."""

import time
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from regioncli.files.codings import encode_mask
from regioncli.files.images import read_image
from regioncli.files.masks import Mask, read_mask
from regioncli.files.rasters import naming
from regioncli.jobs.items import Item, Outcome
from regioncli.jobs.scoring import score_columns
from regioncli.refining.api import refine
from regioncli.settings.batch import MaskOptions


def refine_item(item: Item, method: str, settings: Any, options: MaskOptions) -> Outcome:
    started = time.perf_counter()
    image_path, mask_path, truth_path = item.inputs
    assert image_path and mask_path
    image = read_image(image_path)
    mask = read_mask(mask_path, image, options)
    truth = read_mask(truth_path, image, replace(options, kind="auto")) if truth_path else None
    with naming(image_path):
        kind = mask.kind if mask.soft else "ids"
        result = refine(image.pixels, mask.values, method=method, mask_kind=kind, ignore=mask.void, **asdict(settings))
    before, after = mask.ids, result.mask * np.uint8(255) if mask.soft else result.mask
    path, data = encode_mask(after, mask.coding, item.outputs)
    row = {
        "status": _status(mask, before),
        "mask_read_as": mask.description,
        "pixels_changed": int(np.count_nonzero(before != after)),
        "seconds": round(time.perf_counter() - started, 4),
        "confidence": round(float(result.confidence), 4),
    }
    if truth:
        row |= score_columns(truth, mask, {"_before": before, "_after": after})
    return Outcome([row], {path: data})


def _status(mask: Mask, ids: np.ndarray) -> str:
    """Masks that leave nothing to refine pass through, and the report says so."""
    area = np.count_nonzero(ids if mask.void is None else (ids != 0) & (ids != mask.void))
    if area == ids.size and ids.min() == ids.max():
        return "full"
    return {0: "empty", 1: "one-pixel"}.get(int(area), "ok")

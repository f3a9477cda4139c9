"""Scoring masks from files against a truth file."""

from dataclasses import asdict

import numpy as np

from regioncli.files.images import Picture
from regioncli.files.masks import Mask, read_mask
from regioncli.mask_kinds import distinct
from regioncli.metrics import boundary_f, iou, score
from regioncli.reports.tables import Row
from regioncli.settings.batch import MaskOptions

_UNDECIDED = np.float32(128) / np.float32(255)


def comparable(truth: Mask, given: Mask, *results: np.ndarray) -> list[np.ndarray]:
    """The truth's ids and each of `results`, which are coded like `given`, in terms that can be compared.

    Ids are compared as they are where both sides number classes; otherwise everything but background is one object.
    Void counts as background.
    """
    maps = [_without_void(truth.ids, truth.void), *(_without_void(ids, given.void) for ids in results)]
    return maps if _number_classes(truth, given) else [ids != 0 for ids in maps]


def unknown_pixels(truth: Mask, one_object: bool = False) -> np.ndarray | None:
    """Where the truth does not say: its void id, a trimap's band, or the grey 128 between black and white."""
    if truth.soft:
        return truth.values == (0.5 if truth.kind == "trimap" else _UNDECIDED)
    if one_object and truth.kind == "ids" and distinct(truth.values).tolist() == [0, 128, 255]:
        return truth.values == 128
    return None if truth.void is None else truth.values == truth.void


def score_columns(truth: Mask, given: Mask, results: dict[str, np.ndarray]) -> Row:
    """The scores of each result, in columns that end with its key."""
    true_ids, *maps = comparable(truth, given, *results.values())
    void = unknown_pixels(truth, one_object=true_ids.dtype == bool)
    return {
        name + ending: round(value, 6)
        for ending, ids in zip(results, maps, strict=True)
        for name, value in asdict(score(true_ids, ids, void)).items()
    }


def score_image_file(result_path: str, truth_path: str, options: MaskOptions) -> Row:
    result, truth = _read_pair(result_path, truth_path, options)
    return {"status": "ok", "mask_read_as": result.description, **score_columns(truth, result, {"": result.ids})}


def score_frame_file(result_path: str, truth_path: str, first_truth_path: str, options: MaskOptions) -> list[Row]:
    """J and F of each object that the sequence's first truth shows."""
    result, truth = _read_pair(result_path, truth_path, options)
    first = read_mask(first_truth_path, options=options.for_truth)
    numbers = [number for number in distinct(first.ids).tolist() if number not in (0, first.void)]
    true_ids, ids = _without_void(truth.ids, truth.void), _without_void(result.ids, result.void)
    alone = len(numbers) == 1 and (first.kind != "ids" or result.kind != "ids")
    pairs = ((true_ids == number, ids != 0 if alone else ids == number) for number in numbers)
    return [
        {"object": int(number), "status": "ok", "j": round(iou(*pair), 6), "f": round(boundary_f(*pair), 6)}
        for number, pair in zip(numbers, pairs, strict=True)
    ]


def _read_pair(result_path: str, truth_path: str, options: MaskOptions) -> tuple[Mask, Mask]:
    truth = read_mask(truth_path, options=options.for_truth)
    return read_mask(result_path, Picture(truth.values, truth_path), options), truth


def _without_void(ids: np.ndarray, void: int | None) -> np.ndarray:
    return ids if void is None else ids * (ids != void)


def _number_classes(truth: Mask, given: Mask) -> bool:
    if truth.soft or given.soft:
        return False
    if truth.coding.palette is not None and given.coding.palette is not None and truth.kind == given.kind == "ids":
        return True
    first, second = (set(distinct(mask.values).tolist()) - {0, mask.void} for mask in (truth, given))
    return max(len(first), len(second)) > 1 and bool(first & second) and {255} not in (first, second)

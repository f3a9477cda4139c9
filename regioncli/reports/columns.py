"""The columns of each command's report. `docs/reports.md` says what they mean."""

from collections.abc import Iterable, Mapping


def _before_and_after(*names: str) -> tuple[str, ...]:
    return tuple(f"{name}_{when}" for name in names for when in ("before", "after"))


PHYSICAL = ("physical_size", "physical_unit")

REFINE = (
    "image", "status", "mask_read_as", "pixels_changed", "seconds", "confidence", "confidence_before", "area",
    "fingerprint",
)  # fmt: skip
REFINE_SCORES = _before_and_after("erroneous_pixels", "iou", "boundary_f", "class_iou", "boundary_iou")
REFINE_OBJECTS = (
    "image", "annotation", "label", "status", "shape", "area", "pixels_changed", "seconds", "confidence",
    "confidence_before", "mask_read_as", "fingerprint",
)  # fmt: skip
REFINE_OBJECT_SCORES = _before_and_after("erroneous_pixels", "iou", "boundary_f", "boundary_iou")

RESEGMENT_COUNTS = (*_before_and_after("labels", "regions"), "pixels_changed")
RESEGMENT = ("image", "status", "labels_read_as", "labels_kind", *RESEGMENT_COUNTS, "seconds", "area")
RESEGMENT_SCORES = _before_and_after("asa", "boundary_recall")

TRACK = (
    "frame", "sequence", "time", "object", "label", "status", "area", "centroid_x", "centroid_y", "box_x", "box_y",
    "box_width", "box_height", "divergence", "confidence", "j", "f", "mask_read_as", "message",
)  # fmt: skip

EVALUATE = (
    "image",
    "status",
    "mask_read_as",
    "erroneous_pixels",
    "iou",
    "boundary_f",
    "class_iou",
    "boundary_iou",
    "compared_as",
    "area",
    *PHYSICAL,
    "message",
)
EVALUATE_DAVIS = ("image", "sequence", "object", "status", "j", "f", "area", "message")


def measured(rows: Iterable[Mapping[str, object]]) -> list[str]:
    """The columns of `track-roi` that depend on the frames: their calibration, and their bands."""
    return list({name: None for row in rows for name in row if name.startswith(("physical_", "mean_intensity"))})

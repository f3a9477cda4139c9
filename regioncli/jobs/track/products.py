"""A tracked frame as report rows and encoded files."""

from dataclasses import dataclass

import cv2
import numpy as np

from regioncli.errors import InputError
from regioncli.geometry import bounds
from regioncli.jobs.pictures import picture_files, preview_keys
from regioncli.jobs.track.mask_files import Given, MaskFiles
from regioncli.jobs.track.plan import Clip
from regioncli.jobs.track.task import TrackTask
from regioncli.metrics import boundary_f, iou
from regioncli.reports.tables import Row
from regioncli.results import ObjectState, TrackedFrame


@dataclass(frozen=True)
class Products:
    """Its methods only read, so several frames may be made at once."""

    clip: Clip
    task: TrackTask
    masks: MaskFiles

    def make(
        self, index: int, image: np.ndarray, result: TrackedFrame, given: Given | None = None
    ) -> tuple[list[Row], dict[str, bytes]]:
        """A row for each object, and the frame's files. `given` is a keyframe's own mask."""
        outputs, stem = self.task.outputs, self.clip.stem(index)
        rows = [_describe(state, result.mask, given) for state in result.objects] or [{"status": "given"}]
        truth = None
        if index in self.clip.truth and not given:
            try:
                truth = self.masks.read_truth(index, image, [state.id for state in result.objects])
            except InputError as error:
                rows.append({"status": "failed", "message": str(error)})
            else:
                for row, state in zip(rows, result.objects, strict=False):
                    pair = truth == state.id, result.mask == state.id
                    row |= {"j": round(iou(*pair), 6), "f": round(boundary_f(*pair), 6)}
        files = self.masks.encode(index, result.mask, rows, given)
        item, options = outputs.picture_item(stem), outputs.pictures

        def views() -> list[dict[str, str]]:
            from regioncli.reports.review.previews import view

            numbers = [state.id for state in result.objects]
            return [
                view(image, None, result.mask == number, None if truth is None else truth == number)
                for number in numbers
            ]

        files |= picture_files(item, options, image, None, result.mask, lambda: result.probability, views)
        for place in range(len(result.objects)):
            rows[place] |= preview_keys(item, options, place)
        return rows, files


def _describe(state: ObjectState, mask: np.ndarray, given: Given | None) -> Row:
    row: Row = {"object": state.id, "status": "given" if given else "lost" if state.lost else "ok", "area": 0}
    if not state.lost:
        region = mask == state.id
        rows, columns = window = bounds(region)
        moments = cv2.moments(region[window].view(np.uint8), binaryImage=True)
        row |= {
            "area": int(moments["m00"]),
            "centroid_x": round(columns.start + moments["m10"] / moments["m00"], 2),
            "centroid_y": round(rows.start + moments["m01"] / moments["m00"], 2),
            "box_x": columns.start,
            "box_y": rows.start,
            "box_width": columns.stop - columns.start,
            "box_height": rows.stop - rows.start,
            "divergence": round(state.divergence or 0.0, 4),
        }
    return row | {"confidence": round(state.confidence, 4)} | ({"mask_read_as": given.description} if given else {})

"""What a report says of a volume, gathered while its planes stream by."""

import zlib
from typing import NamedTuple

import numpy as np

from regioncli.files.mask_stacks import MaskStack
from regioncli.files.planes import Stack
from regioncli.jobs.deciding.holding import fingerprint, largest_shift
from regioncli.jobs.volumes.scores import VolumeScores
from regioncli.mask_kinds import distinct
from regioncli.reports.measures import physical_size
from regioncli.reports.tables import Row
from regioncli.results import Patch


class Cleaned(NamedTuple):
    """A plane's new ids, with the confidences of `refine` or the `kind` of `resegment-labels`."""

    ids: np.ndarray
    confidence: float = 1.0
    given_confidence: float = 1.0
    kind: str | None = None


class VolumeTally:
    """`most_changed` is a plane's index and its ids before and after: by area, or `by_shift` of its outlines."""

    most_changed: tuple[int, np.ndarray, np.ndarray]

    def __init__(self, masks: MaskStack, scores: VolumeScores | None, by_shift: bool) -> None:
        self._masks, self._scores, self._by_shift = masks, scores, by_shift
        self._area = self._changed = 0
        self._record, self._labels, self._kinds = -1.0, set[int](), set[str]()
        self._confidences, self._checksums = np.zeros(2), [0, 0]

    def add(self, index: int, plane: Cleaned) -> np.ndarray:
        before, after = self._masks.mask(index).ids, plane.ids
        area, changed = area_of(after, self._masks), int(np.count_nonzero(before != after))
        if (change := largest_shift(before, after) if self._by_shift else changed) > self._record:
            self._record, self.most_changed = change, (index, before, after)
        self._area, self._changed = self._area + area, self._changed + changed
        self._labels.update(distinct(after).tolist())
        self._kinds.update(filter(None, [plane.kind]))
        self._confidences += area * np.array([plane.confidence, plane.given_confidence])
        self._checksums = list(map(zlib.crc32, (before.tobytes(), after.tobytes()), self._checksums))
        if self._scores:
            self._scores.add(index, {"_before": before, "_after": after})
        return after

    def totals(self, *stacks: Stack) -> Row:
        scores = self._scores.row() if self._scores else {}
        return {"pixels_changed": self._changed, **size_columns(self._area, *stacks), **scores}

    def refined(self) -> Row:
        """The confidences are the planes', weighted by area."""
        confidence, given = (self._confidences / self._area).round(4).tolist() if self._area else (1.0, 1.0)
        return {
            "status": "ok" if self._area else "empty",
            "mask_read_as": self._masks.description,
            "confidence": confidence,
            "confidence_before": given,
            "fingerprint": fingerprint(*(Patch(0, 0, np.array([[each]])) for each in self._checksums)),
        }

    def resegmented(self) -> Row:
        void = {self._masks.void}
        return {
            "status": "ok",
            "labels_read_as": self._masks.description,
            "labels_kind": " and ".join(sorted(self._kinds)) or None,
            "labels_before": len({*self._masks.levels.tolist()} - void),
            "labels_after": len(self._labels - void),
        }


def area_of(ids: np.ndarray, masks: MaskStack) -> int:
    return int(np.count_nonzero((ids != 0) & (ids != masks.void)))


def size_columns(area: int, *stacks: Stack) -> Row:
    """By the first stack that is calibrated: a volume if it has slices, else the sum of the planes' areas."""
    stack = next((each for each in stacks if each.calibration.pixel), stacks[0])
    return {"area": area, **physical_size(area, stack.calibration, is_volume=stack.length("Z") > 1)}

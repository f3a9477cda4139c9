"""Pair found instances with true ones, whatever their ids, and count them as detection benchmarks do."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import astuple, dataclass

import numpy as np

from regioncli.geometry import within
from regioncli.results import Patch

MATCHING_IOU = 0.5  # above it, an instance of a label map can have one partner only
_TOO_MANY_TO_BE_CONFUSED = 5


@dataclass(frozen=True)
class Detections:
    """Counts that add up over a data set. `iou_sum` is over the true positives."""

    true_positives: int = 0
    false_positives: int = 0
    false_negatives: int = 0
    iou_sum: float = 0.0

    def __add__(self, other: "Detections") -> "Detections":
        return Detections(*(mine + theirs for mine, theirs in zip(astuple(self), astuple(other), strict=True)))

    @property
    def f1(self) -> float:
        return self._per_instance(self.true_positives)

    @property
    def panoptic_quality(self) -> float:
        """PQ of Kirillov et al., "Panoptic Segmentation", CVPR 2019, over all classes together."""
        return self._per_instance(self.iou_sum)

    def _per_instance(self, total: float) -> float:
        instances = self.true_positives + (self.false_positives + self.false_negatives) / 2
        return total / instances if instances else 1.0


@dataclass(frozen=True)
class Matching:
    """`partners` and `ious` are keyed by the true instances that overlap a found one, however little."""

    true_ids: Sequence[int]
    found_ids: Sequence[int]
    partners: dict[int, int]
    ious: dict[int, float]

    @property
    def detections(self) -> Detections:
        hits = [iou for iou in self.ious.values() if iou > MATCHING_IOU]
        return Detections(len(hits), len(self.found_ids) - len(hits), len(self.true_ids) - len(hits), sum(hits))

    @property
    def ids_are_unrelated(self) -> bool:
        """Whether many regions agree but for their ids, and most do so: more than a classifier would get wrong."""
        differ = [true != self.partners[true] for true, iou in self.ious.items() if iou > MATCHING_IOU]
        return len(differ) >= _TOO_MANY_TO_BE_CONFUSED and 2 * sum(differ) > len(differ)

    def renumbered(self, result: np.ndarray) -> np.ndarray:
        """The map of found instances with their partners' ids. The others get ids that the truth does not have."""
        spare = sorted(set(self.found_ids) - set(self.partners.values()))
        first_unused = max([0, *self.true_ids]) + 1
        new_ids = {0: 0, **{found: true for true, found in self.partners.items()}}
        new_ids.update({found: number for number, found in enumerate(spare, first_unused)})
        old, new = np.array(sorted(new_ids.items())).T
        # An instance that lies wholly in the void was never counted, and does not matter.
        return new.take(old.searchsorted(result), mode="clip")


def match_ids(counts: Mapping[tuple[int, int], int]) -> Matching:
    """Match the instances of two label maps or volumes, from their `metrics.confusion`. 0 is the background."""
    true_areas: Counter[int] = Counter()
    found_areas: Counter[int] = Counter()
    for (true, found), pixels in counts.items():
        true_areas[true] += pixels
        found_areas[found] += pixels
    del true_areas[0], found_areas[0]
    return _best_first({pair: pixels for pair, pixels in counts.items() if all(pair)}, true_areas, found_areas)


def match_patches(
    truth: Sequence[Patch],
    result: Sequence[Patch],
    true_classes: Sequence[Hashable] | None = None,
    found_classes: Sequence[Hashable] | None = None,
) -> Matching:
    """Match boolean objects, which may overlap, by index. Given their classes, only those of one class match."""
    corners = np.array([(p.top, p.left, p.window[0].stop, p.window[1].stop) for p in result], int).reshape(-1, 4)
    shared = {}
    for true, patch in enumerate(truth):
        starts = np.maximum(corners[:, :2], (patch.top, patch.left))
        stops = np.minimum(corners[:, 2:], [side.stop for side in patch.window])
        for found in np.flatnonzero((starts < stops).all(axis=1)).tolist():
            if true_classes and found_classes and true_classes[true] != found_classes[found]:
                continue
            rows, columns = map(slice, starts[found], stops[found])
            first, second = (each.values[within((rows, columns), each.window)] for each in (patch, result[found]))
            if pixels := int(np.count_nonzero(first & second)):
                shared[true, found] = pixels
    areas = ({index: int(np.count_nonzero(p.values)) for index, p in enumerate(side)} for side in (truth, result))
    return _best_first(shared, *areas)


def _best_first(
    shared: Mapping[tuple[int, int], int], true_areas: Mapping[int, int], found_areas: Mapping[int, int]
) -> Matching:
    ious = {pair: pixels / (true_areas[pair[0]] + found_areas[pair[1]] - pixels) for pair, pixels in shared.items()}
    partners: dict[int, int] = {}
    taken = set()
    for true, found in sorted(ious, key=lambda pair: (-ious[pair], pair)):
        if true not in partners and found not in taken:
            partners[true] = found
            taken.add(found)
    return Matching(
        sorted(true_areas), sorted(found_areas), partners, {pair[0]: ious[pair] for pair in partners.items()}
    )

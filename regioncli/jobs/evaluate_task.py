"""What `evaluate` does with one result and its truth."""

from dataclasses import dataclass

import numpy as np

from regioncli.datasets.formats import Reader
from regioncli.datasets.identities import track_ids
from regioncli.datasets.model import Sample
from regioncli.datasets.regions import Regions
from regioncli.files.images import Picture
from regioncli.jobs import scoring
from regioncli.jobs.items import Item, Outcome, failed
from regioncli.jobs.volumes.tasks import evaluate_volume
from regioncli.mask_kinds import distinct
from regioncli.matching import match_ids
from regioncli.metrics import confusion
from regioncli.reports.tables import Row


@dataclass(frozen=True)
class EvaluateTask:
    """An item's subject is its sample and, by the DAVIS protocol, the first of its sequence."""

    reader: Reader
    truth_reader: Reader
    ids: str = "auto"

    def __call__(self, item: Item) -> Outcome:
        sample, first = item.subject
        if outcome := evaluate_volume(sample, self.reader.options, self.ids):
            return outcome
        result, truth = self._read(sample)
        assert result
        faults = map(failed, [*result.problems(item.inputs[0]), *truth.problems(item.truth[0])])
        if first:
            sequence = {"sequence": sample.stem.rpartition("/")[0]}
            return Outcome([row | sequence for row in [*_score_frame(result, truth, *self._read(first)), *faults]])
        compared = scoring.compare(truth, result, ids=self.ids)
        row = {"status": "ok", "mask_read_as": result.description, "area": int(np.count_nonzero(compared.results[0]))}
        return Outcome([row | scoring.score_maps(compared), *faults])

    def _read(self, sample: Sample) -> tuple[Regions | None, Regions]:
        """The result is fitted to the truth, unless that states no size."""
        assert sample.truth
        if sample.regions and self.reader.format.states_size and not self.truth_reader.format.states_size:
            result = self.reader.read(sample.regions)
            return result, self.truth_reader.read(sample.truth, _blank(result, sample.regions.path))
        format = self.truth_reader.format
        alike = [sample.regions] if sample.regions and self.reader.format.name == format.name else []
        truth = self.truth_reader.read(sample.truth, image := format.stand_in([sample.truth, *alike]))
        return sample.regions and self.reader.read(sample.regions, image or _blank(truth, sample.truth.path)), truth


def _blank(regions: Regions, path: str) -> Picture:
    return Picture(
        np.broadcast_to(np.uint8(0), regions.size), path, geo=regions.mask.coding.geo if regions.mask else ()
    )


def _score_frame(result: Regions, truth: Regions, first_result: Regions | None, first: Regions) -> list[Row]:
    """J and F of each object of the sequence's first truth. Annotations are matched there, if they have track ids."""

    def true_ids(regions: Regions) -> np.ndarray:
        return track_ids(regions)[0] if regions.mask is None else scoring.without_void(scoring.true_mask(regions))

    def found_ids(regions: Regions) -> np.ndarray:
        return track_ids(regions)[0] if regions.mask is None else scoring.without_void(regions.mask)

    named, true, found = true_ids(first), true_ids(truth), found_ids(result)
    numbers = [number for number in distinct(named).tolist() if number]
    partners = {number: number for number in numbers}
    if result.mask is None or truth.mask is None:
        lasting = first_result and track_ids(result)[1] and track_ids(truth)[1]
        counts = confusion(named, found_ids(first_result)) if first_result and lasting else confusion(true, found)
        partners = match_ids(counts).partners
    alone = len(numbers) == 1 and not first.as_mask().kind == result.as_mask().kind == "ids"
    regions = {number: found != 0 if alone else found == partners.get(number, -1) for number in numbers}
    return [
        {
            "object": int(number),
            "status": "ok",
            "area": int(region.sum()),
            **scoring.score_track(true == number, region),
        }
        for number, region in regions.items()
    ]

"""What `evaluate` does with one result and its truth."""

from dataclasses import dataclass

import numpy as np

from regioncli.datasets.formats import Reader
from regioncli.datasets.identities import track_ids
from regioncli.datasets.regions import Regions
from regioncli.datasets.results import read_pair
from regioncli.datasets.truth import true_mask
from regioncli.errors import InputError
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
        missing = f"{sample.truth.path}{f': {sample.truth.name}' * bool(sample.truth.page)}: it has no result"
        if sample.regions is None and self.reader.format.lists_empty:
            raise InputError(missing)
        is_file = sample.regions and not sample.regions.page
        if is_file and (outcome := evaluate_volume(sample, self.reader.options, self.ids)):
            return outcome
        result, truth = read_pair(sample, self.reader, self.truth_reader)
        if result is None and true_mask(truth).labels.any():
            raise InputError(missing)
        result = result or Regions(truth.size)
        faults = map(failed, [*result.problems(item.source), *truth.problems(item.truth[0])])
        if first:
            rows = _score_frame(result, truth, *read_pair(first, self.reader, self.truth_reader))
            return Outcome([*rows, *faults])
        compared = scoring.compare(truth, result, ids=self.ids)
        row = {"status": "ok", "mask_read_as": result.description, "area": int(np.count_nonzero(compared.results[0]))}
        return Outcome([row | scoring.score_maps(compared), *faults])


def _score_frame(result: Regions, truth: Regions, first_result: Regions | None, first: Regions) -> list[Row]:
    """J and F of each object of the sequence's first truth. Annotations are matched there, if they have track ids."""
    named, true = (true_mask(each).labels if each.mask else track_ids(each)[0] for each in (first, truth))
    found = track_ids(result)[0]
    numbers = [number for number in distinct(named).tolist() if number]
    partners = {number: number for number in numbers}
    if result.mask is None or truth.mask is None:
        lasting = first_result and track_ids(result)[1] and track_ids(truth)[1]
        counts = confusion(named, track_ids(first_result)[0]) if first_result and lasting else confusion(true, found)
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

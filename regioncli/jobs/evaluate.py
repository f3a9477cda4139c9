"""The `evaluate` job. It keeps no state, so it needs no folder to write to."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

from regioncli.datasets.model import Images, Sample
from regioncli.datasets.pairing import Sources, reader_of, refuse_unused_options
from regioncli.datasets.registry import format_named
from regioncli.datasets.results import numbers_classes, pair_results
from regioncli.datasets.stacks import refuse_unused_axes
from regioncli.errors import UsageError
from regioncli.files.names import natural_key
from regioncli.jobs.console import say_scores
from regioncli.jobs.evaluate_task import EvaluateTask
from regioncli.jobs.items import Item
from regioncli.jobs.runner import Destination, open_batch
from regioncli.reports import columns
from regioncli.reports.tables import Report, Row, davis_totals
from regioncli.settings.batch import BatchOptions, MaskOptions

_FRAME = re.compile(r"[^/]+/\d{5}")


def evaluate_files(
    results: Path, truth: Path, protocol: str, ids: str, mask_suffix: str, masks: MaskOptions, options: BatchOptions
) -> int:
    """Score every result, print the means and write the reports asked for. Returns the number of failures."""
    suffix = Sources(results, mask_suffix=mask_suffix).mask_suffix
    found, true, samples = pair_results(results, truth, suffix, masks, as_frames=protocol == "davis")
    refuse_unused_options(masks, mask_suffix, found, true)
    refuse_unused_axes(masks, Images(results, ()), found, true)
    sequences = defaultdict(list)
    for sample in sorted((each for each in samples if each.truth), key=lambda each: natural_key(each.stem)):
        sequences[sample.stem.rpartition("/")[0]].append(sample)
    numbered = all(len(each) > 2 and all(_FRAME.fullmatch(one.stem) for one in each) for each in sequences.values())
    davis = protocol == "davis" or (protocol == "auto" and numbered)
    if ids != "auto" and (davis or any(format_named(each.format).holds_objects for each in (found, true))):
        raise UsageError("--ids is for two label maps, scored image by image; leave it out")
    firsts = {sample.key: each[0] for each in sequences.values() for sample in each[1:-1]} if davis else None
    if firsts == {}:
        raise UsageError("--protocol davis leaves out the first and last frame, and there are no others; leave it out")
    readers = reader_of(found, masks), reader_of(true, masks.for_truth)
    meaning = "numbered" if ids == "auto" and not davis and all(map(numbers_classes, (found, true), readers)) else ids
    names = {sample.key: sample.stem.rpartition("/")[0] for sample in samples}

    def in_sequences(rows: Iterator[Row]) -> Iterator[Row]:
        return (row | {"sequence": names[row["image"]]} for row in rows)

    claims = [Item("", inputs=[str(results), str(truth)])]
    with open_batch("evaluate", [_item(each, firsts) for each in samples], Destination(), options, claims) as batch:
        batch.run(EvaluateTask(*readers, meaning))
        if not options.dry_run:
            report = batch.report(
                columns.EVALUATE_DAVIS if davis else columns.EVALUATE,
                in_sequences,
                settings={"protocol": "davis" if davis else "images", "ids": ids, "masks": asdict(masks)},
                totals=davis_totals(in_sequences(batch.rows())) if davis else {},
                inputs={"results": str(results), "truth": str(truth)},
            )
            _print_means(report)
    return batch.failures


def _item(sample: Sample, firsts: dict[str, Sample] | None) -> Item:
    """By the DAVIS protocol, `firsts` has the frame that names the objects, for each frame that is scored."""
    verdict = None
    if sample.truth is None:
        verdict = {"status": "skipped", "message": "it has no truth"}
    elif firsts is not None and sample.key not in firsts:
        verdict = {"status": "skipped", "message": "the first and last frame are not scored"}
    inputs, truth = ([each.path] if each else [] for each in (sample.regions, sample.truth))
    return Item(sample.key, (sample, (firsts or {}).get(sample.key)), inputs, truth=truth, verdict=verdict)


def _print_means(report: Report) -> None:
    print(f"{'protocol':18}{report.settings['protocol']}")
    for status, count in Counter(row["status"] for row in report.rows()).items():
        print(f"{'scored' if status == 'ok' else status:18}{count}")
    say_scores(report)

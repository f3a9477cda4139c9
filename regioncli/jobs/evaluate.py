"""The `evaluate` job. It keeps no state, so it needs no folder to write to."""

import re
from collections import defaultdict
from dataclasses import asdict
from pathlib import Path

from regioncli.datasets.model import Images, Sample
from regioncli.datasets.pairing import Sources, pair_results, reader_of, refuse_unused_options
from regioncli.datasets.registry import format_named
from regioncli.datasets.stacks import refuse_unused_axes
from regioncli.errors import UsageError
from regioncli.files.names import natural_key
from regioncli.jobs.console import say_scores
from regioncli.jobs.items import Item, failed
from regioncli.jobs.runner import Destination, open_batch
from regioncli.reports import columns
from regioncli.reports.tables import Report, davis_totals, totals
from regioncli.settings.batch import BatchOptions, MaskOptions

_FRAME = re.compile(r"[^/]+/\d{5}")


def evaluate_files(
    results: Path, truth: Path, protocol: str, ids: str, mask_suffix: str, masks: MaskOptions, options: BatchOptions
) -> int:
    """Score every result, print the means and write the reports asked for. Returns the number of failures."""
    from regioncli.jobs.evaluate_task import EvaluateTask

    found = Sources(truth, None, results, mask_suffix).open()[1]
    true = Sources(results, None, truth, mask_suffix).open()[1]
    assert found and true
    refuse_unused_options(masks, mask_suffix, found, true)
    refuse_unused_axes(masks, Images(results, ()), found, true)
    samples = pair_results(found, true)
    if not any(sample.regions and sample.truth for sample in samples):
        raise UsageError(f"nothing in {results} has its truth in {truth}; they pair by relative path and stem")
    sequences = defaultdict(list)
    for sample in sorted((each for each in samples if each.truth), key=lambda each: natural_key(each.stem)):
        sequences[sample.stem.rpartition("/")[0]].append(sample)
    numbered = all(len(each) > 2 and all(_FRAME.fullmatch(one.stem) for one in each) for each in sequences.values())
    davis = protocol == "davis" or (protocol == "auto" and numbered)
    if ids != "auto" and (davis or any(format_named(each.format).holds_objects for each in (found, true))):
        raise UsageError("--ids is for two label maps, scored image by image; leave it out")
    firsts = {sample.key: each[0] for each in sequences.values() for sample in each[1:-1]} if davis else None
    claims = [Item("", inputs=[str(results), str(truth)])]
    with open_batch("evaluate", [_item(each, firsts) for each in samples], Destination(), options, claims) as batch:
        batch.run(EvaluateTask(reader_of(found, masks), reader_of(true, masks.for_truth), ids))
        if not options.dry_run:
            report = batch.report(
                columns.EVALUATE_DAVIS if davis else columns.EVALUATE,
                settings={"protocol": "davis" if davis else "images", "ids": ids, "masks": asdict(masks)},
                totals=davis_totals(batch.rows()) if davis else {},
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
    elif sample.regions is None:
        verdict = failed(f"{sample.truth.path}{f': {sample.truth.name}' * bool(sample.truth.page)}: it has no result")
    inputs, truth = ([each.path] if each else [] for each in (sample.regions, sample.truth))
    sequence = {"sequence": sample.stem.rpartition("/")[0]}
    return Item(
        sample.key,
        (sample, (firsts or {}).get(sample.key)),
        inputs,
        truth=truth,
        verdict=verdict and verdict | sequence,
    )


def _print_means(report: Report) -> None:
    figures = totals(report)
    print(f"{'protocol':18}{report.settings['protocol']}")
    for status, count in figures["statuses"].items():
        print(f"{'scored' if status == 'ok' else status:18}{count}")
    say_scores(figures)

"""The `evaluate` job. It keeps no state, so it needs no folder to write to."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import closing
from dataclasses import asdict, dataclass
from itertools import groupby
from pathlib import Path
from statistics import fmean

from regioncli.errors import InputError, UsageError
from regioncli.files.atomic import replacing
from regioncli.files.names import stem_key
from regioncli.jobs.batch import run_items, starts_alike
from regioncli.jobs.console import complain, printable, with_progress
from regioncli.jobs.items import Item, Outcome
from regioncli.jobs.overwrites import refuse_overwrites
from regioncli.jobs.pairs import index_by_stem
from regioncli.reports.tables import Report, Row, totals, write_report
from regioncli.settings.batch import BatchOptions, MaskOptions

_IMAGE_COLUMNS = ("image", "status", "mask_read_as", "erroneous_pixels", "iou", "boundary_f", "class_iou", "message")
_DAVIS_COLUMNS = ("image", "sequence", "object", "status", "j", "f", "message")
_FRAME = re.compile(r"[^/]+/\d{5}")


@dataclass(frozen=True)
class EvaluateTask:
    """An item's inputs are a result, its truth and, by the DAVIS protocol, the truth that names the objects."""

    masks: MaskOptions

    def __call__(self, item: Item) -> Outcome:
        from regioncli.jobs.scoring import score_frame_file, score_image_file

        result, truth, *first = map(str, item.inputs)
        if first:
            return Outcome(score_frame_file(result, truth, first[0], self.masks))
        return Outcome([score_image_file(result, truth, self.masks)])


def evaluate_files(
    results: Path, truth: Path, protocol: str, mask_suffix: str, masks: MaskOptions, options: BatchOptions
) -> int:
    """Score every result, print the means and write the reports asked for. Returns the number of failures."""
    only = None if results.is_dir() else stem_key(results.name)
    result_of = index_by_stem(results, (mask_suffix, ""), [truth], only)
    truth_of = index_by_stem(truth, (mask_suffix, ""), [results], only)
    if not result_of.keys() & truth_of.keys():
        raise UsageError(f"no mask in {results} has its truth in {truth}; they pair by relative path and stem")
    sequences = [list(keys) for _, keys in groupby(truth_of, lambda key: key.rpartition("/")[0])]
    numbered = all(map(_FRAME.fullmatch, truth_of)) and min(map(len, sequences)) > 2
    davis = protocol == "davis" or (protocol == "auto" and numbered)
    items = _plan(result_of, truth_of, sequences if davis else None)
    refuse_overwrites([*items, Item("the report", outputs=tuple(map(str, options.reports)))])
    due = [item for item in items if not item.verdict]
    if options.dry_run:
        for item in due:
            print(printable(f"to do: {item.inputs[0]} against {item.inputs[1]}"))
        return 0
    with closing(run_items(EvaluateTask(masks), due, len(due), options)) as outcomes:
        scored = {item.name: outcome.rows for item, outcome in with_progress(outcomes, len(due))}
    rows = [
        {"image": item.name, "sequence": item.name.rpartition("/")[0], **row}
        for item in items
        for row in ([item.verdict] if item.verdict else scored[item.name])
    ]
    failed = [row["message"] for row in rows if row["status"] == "failed"]
    for message in failed:
        complain(message)
    settings = {"protocol": "davis" if davis else "images", "masks": asdict(masks)}
    columns = _DAVIS_COLUMNS if davis else _IMAGE_COLUMNS
    report = Report("evaluate", columns, lambda: rows, settings, davis_totals(rows) if davis else {})
    _print_means(report)
    for path in options.reports:
        _save(report, path, options.force)
    return len(failed)


def davis_totals(rows: Iterable[Row]) -> Row:
    """J and F: each object's mean over its frames, then the mean over the objects."""
    frames = defaultdict(list)
    for row in rows:
        if row.get("j") is not None:
            frames[f"{row.get('sequence', '')}/{row['object']}".lstrip("/")].append(row)
    objects = {name: {key: fmean(row[key] for row in own) for key in "jf"} for name, own in frames.items()}
    means = {key: fmean(scores[key] for scores in objects.values()) for key in "jf" if objects}
    return {**means, "objects": objects}


def _plan(result_of: dict[str, str], truth_of: dict[str, str], sequences: list[list[str]] | None) -> list[Item]:
    firsts = {key: (truth_of[keys[0]],) for keys in sequences or () for key in keys[1:-1]}
    begun = {key.rpartition("/")[0] for key in result_of}
    items = []
    for key in {**truth_of, **result_of}:
        result, truth, verdict = result_of.get(key), truth_of.get(key), None
        if truth is None:
            verdict = {"status": "skipped", "message": "it has no truth"}
        elif sequences and key not in firsts:
            verdict = {"status": "skipped", "message": "the first and last frame are not scored"}
        elif result is None:
            gap = sequences and key.rpartition("/")[0] in begun  # leaving out frames would flatter a sequence
            verdict = {"status": "failed" if gap else "skipped", "message": f"{truth}: it has no result"}
        name = key + os.path.splitext(result or str(truth))[1]  # noqa: PTH122
        items.append(Item(name, (result, truth, *firsts.get(key, ())), verdict=verdict))
    return items


def _print_means(report: Report) -> None:
    figures = totals(report)
    print(f"{'protocol':18}{report.settings['protocol']}")
    for status, count in figures["statuses"].items():
        print(f"{'scored' if status == 'ok' else status:18}{count}")
    means = {key: figures[key] for key in "jf" if key in figures} if "objects" in figures else figures["means"]
    for name, value in means.items():
        print(f"{name:18}{value:.4f}")


def _save(report: Report, path: Path, force: bool) -> None:
    with replacing(path) as draft:
        write_report(report, path.suffix, draft)
        if not force and path.exists() and not starts_alike(path, draft):
            raise InputError(f"{path}: it is not a report of this kind, so it is kept; give --force to replace it")

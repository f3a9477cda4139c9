"""Planning the commands that take one image at a time, running them as a batch, and reporting."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from os.path import relpath
from pathlib import Path
from typing import NamedTuple

from regioncli.datasets.model import Sample
from regioncli.datasets.pairing import Sources, Unpaired, list_images, pair_up
from regioncli.datasets.stacks import refuse_unused_axes
from regioncli.errors import UsageError
from regioncli.jobs.console import say_scores
from regioncli.jobs.deciding.review import Review
from regioncli.jobs.items import Item
from regioncli.jobs.plans import Job, Plan
from regioncli.jobs.recipes import Request
from regioncli.jobs.runner import Destination, open_batch
from regioncli.jobs.samples import process_sample
from regioncli.reports import columns
from regioncli.reports.drawing import pictures_recipe
from regioncli.settings.batch import BatchOptions
from regioncli.settings.decisions import DecisionOptions


class Command(NamedTuple):
    """`module` does the work. `tables` are the columns and scores of a row for each image, and for each object."""

    name: str
    module: str
    tables: Sequence[tuple[Sequence[str], Sequence[str]]]
    mask_kind: str = "auto"


_REFINE_TABLES = (columns.REFINE, columns.REFINE_SCORES), (columns.REFINE_OBJECTS, columns.REFINE_OBJECT_SCORES)
REFINE = Command("refine", "regioncli.jobs.refine", _REFINE_TABLES)
RESEGMENT = Command(
    "resegment-labels", "regioncli.jobs.resegment", [(columns.RESEGMENT, columns.RESEGMENT_SCORES)], "ids"
)


def run_samples(
    command: Command, sources: Sources, out: Path, request: Request, options: BatchOptions, decisions: DecisionOptions
) -> int:
    """Process every sample. Returns the number of failures."""
    review, job = Review(decisions), Job(sources, out, request, command.mask_kind)
    source, truth, plan, writer, output = job.source, job.truth, job.plan, job.plan.writer, job.plan.output
    pairing = pair_up(images := list_images(sources, source, job.written), source, truth)
    refuse_unused_axes(request.masks, images, source)
    if output.file and not writer.one_file and not pairing.single:
        raise UsageError(f"{out} names a file, but {writer.name} has one for each image; give a folder to -o")
    items = [_item(sample, plan, pairing.unpaired.get(sample.key)) for sample in pairing.samples]
    destination = Destination.of(
        output, writer.shared_paths(source, output), job.own.holds_objects or writer.holds_objects
    )
    claims = [Item("", inputs=list(map(str, sources.paths)))]
    with open_batch(command.name, items, destination, options, claims) as batch:
        items[:] = review.assign(items, batch.store)
        folders, page = replace(request.pictures, review=None), request.pictures.review
        extras = f"{pictures_recipe(folders, out)} {out.name * bool(output.file)} {truth and truth.context}"
        task = partial(process_sample, command.name, command.module, plan)
        batch.run(task, plan.recipe, extras, relpath(page, out) if page else None)
        if options.dry_run:
            return batch.failures
        for fault in source.faults if source else ():
            batch.fail(fault)
        job.assemble(batch, plan, [str(source.path)] if source and job.own.one_file else [], output.in_kind)
        if not pairing.single:
            batch.find_orphans()
        names, scores = command.tables[-1 if job.own.holds_objects else 0]
        value = ["value"] * ("annotation" in names and not writer.holds_objects)
        review.conclude(batch.rows(), batch.store, reported=bool(batch.reports))
        report = batch.report(
            [*names, *value, *(scores if truth else ()), *columns.PHYSICAL, *review.columns, "message"],
            review.amend,
            settings=request.shown(writer) | review.settings,
            inputs=sources.shown(out),
        )
        if truth and (pairing.single or sys.stdout.isatty()):
            say_scores(report)
    return batch.failures


def _item(sample: Sample, plan: Plan, unpaired: Unpaired | None) -> Item:
    regions, truth = sample.regions, sample.truth
    inputs = (*([sample.image.path] if sample.image else []), *(regions.own_files if regions else ()))
    item = Item(sample.key, sample, inputs, () if unpaired else plan.outputs(sample), regions and regions.page)
    item = item._replace(truth=truth.own_files, truth_detail=truth.page) if truth else item
    return item._replace(verdict=unpaired._asdict()) if unpaired else item

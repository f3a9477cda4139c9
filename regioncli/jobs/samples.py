"""The commands that take one image at a time. Only their workers load the numeric stack."""

import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from os.path import relpath
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from regioncli.datasets.formats import Format, Reader
from regioncli.datasets.model import Fragment, Output, RegionsRef, Sample
from regioncli.datasets.pairing import Sources, list_images, pair_up, reader_of, refuse_unused_options
from regioncli.datasets.registry import choose_output, format_named
from regioncli.datasets.stacks import refuse_unused_axes
from regioncli.errors import InputError, UsageError
from regioncli.files.names import is_stack_name
from regioncli.jobs.console import say_scores
from regioncli.jobs.deciding.review import Review
from regioncli.jobs.items import Item, Outcome
from regioncli.jobs.overwrites import refuse_shared_folders
from regioncli.jobs.recipes import Request
from regioncli.jobs.runner import Destination, open_batch
from regioncli.reports import columns
from regioncli.reports.drawing import Drawing, draw_pictures, draw_previews, picture_paths, pictures_recipe
from regioncli.reports.tables import Row, totals
from regioncli.settings.batch import BatchOptions
from regioncli.settings.decisions import DecisionOptions

if TYPE_CHECKING:
    from regioncli.datasets.regions import Object, Regions
    from regioncli.files.images import Picture


class Command(NamedTuple):
    """`module` has `process(Loaded, Request) -> Processed`. With `object_columns`, each object gets a row."""

    name: str
    module: str
    columns: Sequence[str]
    scores: Sequence[str]
    object_columns: Sequence[str] = ()
    object_scores: Sequence[str] = ()
    mask_kind: str = "auto"


REFINE = Command(
    "refine",
    "regioncli.jobs.refine",
    *(columns.REFINE, columns.REFINE_SCORES, columns.REFINE_OBJECTS, columns.REFINE_OBJECT_SCORES),
)
RESEGMENT = Command(
    "resegment-labels", "regioncli.jobs.resegment", columns.RESEGMENT, columns.RESEGMENT_SCORES, mask_kind="ids"
)


class Loaded(NamedTuple):
    """A sample in pixels. `as_written` tells what the output will make of a changed object."""

    item: Item
    image: "Picture"
    given: "Regions | None"
    truth: "Regions | None"
    as_written: "Callable[[Object], Object]"


class Processed(NamedTuple):
    """New regions, with one row for the image or one for each of their objects."""

    regions: "Regions"
    rows: list[Row]
    drawing: Drawing
    memo: bytes | None = None


@dataclass(frozen=True)
class SampleTask:
    """Read a sample, let the command process it, and encode the result with its pictures."""

    command: Command
    request: Request
    reader: Reader | None
    truth_reader: Reader | None
    writer: Format
    output: Output

    def __call__(self, item: Item) -> Outcome:
        if item.subject.image and item.subject.regions and is_stack_name(item.subject.regions.path):
            from regioncli.jobs.volumes.tasks import process_volume

            if outcome := process_volume(self.command.name, item, self.request, self.output):
                return outcome
        from regioncli.reports.measures import physical_size

        process, started = import_module(self.command.module).process, time.perf_counter()
        sample, pictures = item.subject, self.request.pictures
        image, given, truth = load_sample(sample, self.reader, self.truth_reader, self.request.masks.axes)
        as_written = partial(self.writer.as_written, size=image.pixels.shape[:2], output=self.output)
        regions, rows, drawing, memo = process(Loaded(item, image, given, truth, as_written), self.request)
        fragment = self.writer.encode(regions, sample, image, self.output)
        _add_notes(rows, regions, fragment)
        for row in rows:
            row |= physical_size(row.get("area"), image.calibration)
        for index in drawing.viewed:
            rows[index]["seconds"] = round((time.perf_counter() - started) / len(drawing.viewed), 4)
        files = {**fragment.files, **draw_pictures(pictures, sample.stem, image.pixels, drawing)}
        previews = draw_previews(pictures, sample.key, drawing, rows)
        return Outcome(rows, files, previews, [fragment.part] if fragment.part else [], memo)

    def item(self, sample: Sample) -> Item:
        image = [sample.image.path] if sample.image else []
        outputs = (*self.writer.paths(sample, self.output), *picture_paths(self.request.pictures, sample.stem).values())
        (inputs, page), (truth, true_page) = made_of(sample.regions), made_of(sample.truth)
        return Item(sample.key, sample, (*image, *inputs), outputs, page, truth, true_page)


def load_sample(
    sample: Sample, reader: Reader | None, truth_reader: Reader | None = None, axes: str | None = None
) -> tuple["Picture", "Regions | None", "Regions | None"]:
    """A sample's image, and its regions and truth fitted to that."""
    from regioncli.files.images import read_image

    if sample.image is None:
        assert reader and sample.regions
        image = reader.format.embedded_image(sample.regions)
    else:
        image = read_image(sample.image.path, axes)
    try:
        given = reader.read(sample.regions, image) if reader and sample.regions else None
    except InputError as error:
        raise InputError(f"{error}{'; or were the images not given first?' * ('photograph' in str(error))}") from error
    return image, given, truth_reader.read(sample.truth, image) if truth_reader and sample.truth else None


def made_of(reference: RegionsRef | None) -> tuple[tuple[str, ...], object]:
    """What to sign of a reference: its own file, or its page of a shared one."""
    return ((), reference and reference.page) if not reference or reference.page else ((reference.path,), None)


def _add_notes(rows: list[Row], regions: "Regions", fragment: Fragment) -> None:
    if "annotation" not in rows[0]:
        if said := {at: note.message for at, note in fragment.notes.items() if note.message}:
            objects = regions.as_objects()
            rows[0]["message"] = "; ".join(f"id {objects[at].tag.id}: {message}" for at, message in said.items())
        return
    for at, note in fragment.notes.items():
        row = rows[at]
        message = "; ".join(filter(None, [row.get("message"), note.message]))
        row |= {"message": message} | ({} if note.value is None else {"value": note.value})
        if note.omitted:
            row["message"] = (
                message.replace("copied unchanged", "left out") if "copied" in message else f"left out: {message}"
            )
            row["status"] = "failed" if row["status"] == "failed" else "omitted"


def run_samples(
    command: Command,
    sources: Sources,
    out: Path,
    request: Request,
    options: BatchOptions,
    decisions: DecisionOptions | None = None,
) -> int:
    """Process every sample. Returns the number of failures."""
    review = Review(decisions or DecisionOptions())
    written = [out, *request.pictures.folders.values()]
    refuse_shared_folders(sources.paths, written)
    source, truth = sources.open(written)
    request.check(source)
    refuse_unused_options(request.masks, sources.mask_suffix, source, truth, usual_kind=command.mask_kind)
    writer, output = choose_output(out, request.annotations, source)
    pairing = pair_up(images := list_images(sources, source, written), source, truth)
    refuse_unused_axes(request.masks, images, source)
    if output.file and not writer.one_file and not pairing.single:
        raise UsageError(f"{out} names a file, but {writer.name} has one for each image; give a folder to -o")
    own = format_named(source.format if source else None)
    converting = source and writer.holds_objects and not output.in_kind
    categories = own.classes(source, request.masks) if source and converting else source.categories if source else {}
    reader = reader_of(source, request.masks, categories) if source else None
    task = SampleTask(
        command, request, reader, reader_of(truth, request.masks.for_truth) if truth else None, writer, output
    )
    items = [
        task.item(sample)._replace(outputs=(), verdict=verdict._asdict())
        if (verdict := pairing.unpaired.get(sample.key))
        else task.item(sample)
        for sample in pairing.samples
    ]
    destination = Destination.of(output, writer.shared_paths(source, output), own.holds_objects or writer.holds_objects)
    recipe = f"{request.recipe(writer)} {reader and reader.context}"
    with open_batch(
        command.name, items, destination, options, [Item("", inputs=list(map(str, sources.paths)))]
    ) as batch:
        items[:] = review.assign(items, batch.store)
        folders, page = replace(request.pictures, review=None), request.pictures.review
        extras = f"{pictures_recipe(folders, out)} {out.name * bool(output.file)} {truth and truth.context}"
        batch.run(task, recipe, extras, relpath(page, out) if page else None)
        if options.dry_run:
            return batch.failures
        for fault in source.faults if source else ():
            batch.fail(fault)
        if destination.shared and (output.in_kind or batch.has_parts()):
            make = partial(writer.assemble, source=source, categories=categories, output=output)
            whole = [str(source.path)] if source and own.one_file else []
            batch.assemble(make, f"{recipe} {categories} {source and source.digest}", whole, writer.one_file)
        if not pairing.single:
            batch.find_orphans()
        names, scores = command.columns, command.scores
        if own.holds_objects and command.object_columns:
            names, scores = (*command.object_columns, *["value"] * (not writer.holds_objects)), command.object_scores
        review.conclude(batch.rows(), batch.store, reported=bool(destination.report or options.reports))
        report = batch.report(
            [*names, *(scores if truth else ()), *columns.PHYSICAL, *review.columns, "message"],
            review.amend,
            settings=request.shown(writer) | review.settings,
            inputs=sources.shown(out),
        )
        if truth and (pairing.single or sys.stdout.isatty()):
            say_scores(totals(report))
    return batch.failures

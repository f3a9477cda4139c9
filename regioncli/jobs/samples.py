"""A worker's part in the commands that take one image at a time. Only calling it loads the numeric stack."""

import time
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

from regioncli.datasets.formats import Reader
from regioncli.datasets.model import Fragment, Sample
from regioncli.errors import InputError
from regioncli.files.names import is_stack_name
from regioncli.jobs.items import Item, Outcome
from regioncli.jobs.plans import Plan
from regioncli.reports.drawing import Drawing, draw_pictures, draw_previews
from regioncli.reports.tables import Row

if TYPE_CHECKING:
    from regioncli.datasets.regions import Object, Regions
    from regioncli.files.images import Picture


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


def process_sample(command: str, module: str, plan: Plan, item: Item) -> Outcome:
    """Read a sample, hand it to the `process(Loaded, Request) -> Processed` of `module`, and encode the result."""
    sample, request = item.subject, plan.request
    if sample.image and sample.regions and is_stack_name(sample.regions.path):
        from regioncli.jobs.volumes.tasks import process_volume

        if outcome := process_volume(command, item, request, plan.output):
            return outcome
    from regioncli.reports.measures import physical_size

    process, started = import_module(module).process, time.perf_counter()
    image, given, truth = load_sample(sample, plan.reader, plan.truth_reader, request.masks.axes)
    as_written = partial(plan.writer.as_written, size=image.pixels.shape[:2], output=plan.output)
    regions, rows, drawing, memo = process(Loaded(item, image, given, truth, as_written), request)
    fragment = plan.writer.encode(regions, sample, image, plan.output)
    _add_notes(rows, regions, fragment)
    for row in rows:
        row |= physical_size(row.get("area"), image.calibration)
    for index in drawing.viewed:
        rows[index]["seconds"] = round((time.perf_counter() - started) / len(drawing.viewed), 4)
    files = {**fragment.files, **draw_pictures(request.pictures, sample.stem, image.pixels, drawing)}
    previews = draw_previews(request.pictures, sample.key, drawing, rows)
    return Outcome(rows, files, previews, [fragment.part] if fragment.part else [], memo)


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

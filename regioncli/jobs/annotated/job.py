"""Run the plan, then put together the files that cover every image."""

import hashlib
import json
import sys
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from pathlib import Path

from regioncli.errors import InputError, UsageError
from regioncli.files.annotations import documents, yolo
from regioncli.files.annotations.model import Categories, Page
from regioncli.files.annotations.objects import only_boxes
from regioncli.jobs.annotated.item import AnnotationTask
from regioncli.jobs.annotated.plan import Source, Target, plan
from regioncli.jobs.batch import Batch, open_batch
from regioncli.jobs.console import complain
from regioncli.jobs.items import Item
from regioncli.jobs.ledger import Ledger
from regioncli.jobs.overwrites import refuse_overwrites
from regioncli.jobs.pairs import Sources, refuse_shared_folders
from regioncli.jobs.pictures import with_previews
from regioncli.jobs.refine import COLUMNS, TRUTH_COLUMNS, RefineTask, check_extras
from regioncli.settings.annotations import AnnotationSettings
from regioncli.settings.batch import BatchOptions, MaskOptions

_ASSEMBLED = "/assembled/"  # no item has such a name
_OBJECT_COLUMNS = ("image", "annotation", "label", "status", "shape", "area", "pixels_changed", "seconds", "confidence")


def refine_annotated(
    sources: Sources, out: Path, refining: RefineTask, settings: AnnotationSettings, options: BatchOptions
) -> int:
    """Refine annotations, or masks into annotations. Returns the number of failures."""
    assert sources.masks
    source = Source.open(sources.masks)
    _refuse_mask_options(source, sources, refining.masks)
    target = Target.choose(settings.format or source.format, out, source)
    extras = list(refining.pictures.folders.values())
    read = [path for path in (sources.images, sources.masks, sources.truth) if path and path.is_dir()]
    refuse_shared_folders(read, extras if target.file == out else [out, *extras])
    items = with_previews(plan(sources, source, target, extras), refining.pictures)
    converting = source.format != target.format
    categories = source.categories(numbered=converting)
    last = _last_output(source, target)
    outputs = filter(None, [last, *{target.destination.report, *options.reports}])
    inputs = filter(None, [sources.masks, sources.truth])
    refuse_overwrites([*items, Item("the output", tuple(map(str, inputs)), tuple(map(str, outputs)))])
    check_extras(refining.method, refining.settings)
    boxes = settings.from_boxes or bool(source.document and only_boxes(source.document.pages))
    task = AnnotationTask(
        refining, source.format, target.format, settings.tolerance, boxes, {} if source.document else categories
    )
    with open_batch(items, target.destination, options) as batch:
        if last and not batch.ledger.written(last):
            batch.ledger.check_replaceable(last)
        batch.run(task)
        if options.dry_run:
            return batch.failures
        _name_leftovers(batch, source)
        if last:
            made_of = f"{target.format} {categories} {batch.ledger.digest(source.path)}"
            _write_whole(batch, last, partial(_assemble, items, source, target, categories), made_of, options.force)
        scores = TRUTH_COLUMNS if source.format == "png" else [name for name in TRUTH_COLUMNS if "class" not in name]
        columns = COLUMNS if source.format == "png" else _OBJECT_COLUMNS
        values = ["value"] if target.format == "png" else []
        shown = {**refining.shown(), "annotations": asdict(settings) | {"format": target.format}}
        batch.report("refine", [*columns, *values, *(scores if sources.truth else ()), "message"], shown)
    return batch.failures


def _refuse_mask_options(source: Source, sources: Sources, masks: MaskOptions) -> None:
    given = {
        "--mask-kind": masks.kind != "auto",
        "--ignore": masks.ignore is not None,
        "--mask-suffix": sources.mask_suffix and not sources.truth,
    }
    if source.format != "png" and (flag := next(filter(given.get, given), None)):
        raise UsageError(f"{flag} is for masks, and {source.path} holds {source.format} annotations; leave it out")


def _last_output(source: Source, target: Target) -> Path | None:
    """The file that is made once all images are done: the whole document, or YOLO's class names."""
    if target.file or target.format != "yolo":
        return target.file if target.whole else None
    if source.format != "yolo":
        return target.out / yolo.NAMES_FILE
    return next((target.out / name for name in yolo.NAMES_FILES if (source.folder / name).is_file()), None)


def _write_whole(
    batch: Batch, path: Path, assemble: Callable[[dict[str, Page]], bytes], made_of: str, force: bool
) -> None:
    texts = {row["image"]: row["page"] for row in batch.rows() if "page" in row}
    signature = partial(batch.ledger.signature, made_of + "".join(texts.values()), [path])
    if not force and batch.ledger.get(_ASSEMBLED) == signature():
        return
    try:
        pages = {name: Page(**json.loads(text)) for name, text in texts.items()}
        write_changed(batch.ledger, path, assemble(pages), force)
        batch.ledger.put(_ASSEMBLED, signature())
    except InputError as error:
        batch.failures += 1
        complain(str(error))


def _assemble(
    items: list[Item], source: Source, target: Target, categories: Categories, pages: dict[str, Page]
) -> bytes:
    if source.format == target.format == "yolo":
        return next(filter(Path.is_file, (source.folder / name for name in yolo.NAMES_FILES))).read_bytes()
    if target.format == "yolo":
        return yolo.encode_names(documents.categories_of(list(pages.values()), categories))
    if source.document and source.format == target.format:
        given = zip(items, source.document.pages, strict=False)
        return documents.encode_changed(source.document, [pages.get(item.name, page) for item, page in given])
    return documents.encode_new(target.format, list(pages.values()), categories)


def write_changed(ledger: Ledger, path: Path, data: bytes, force: bool) -> None:
    """Leave the file alone if it is up to date, or was edited by hand while nothing else changed."""
    digest, key = hashlib.sha256(data).hexdigest(), f"/{path.name}"
    if ledger.is_own(path):
        if path.read_bytes() == data:
            return
    elif path.exists() and not force and ledger.get(key) == digest:
        return
    ledger.put(key, None)
    ledger.write(path, data)
    ledger.put(key, digest)


def _name_leftovers(batch: Batch, source: Source) -> None:
    """An annotation that refines to nothing is a result worth a word; one without an image is a failure."""
    for row in batch.rows():
        if row["status"] == "vanished":
            print(row["message"], file=sys.stderr)
    for stray in source.document.strays if source.document else ():
        batch.failures += 1
        complain(f"{source.path}: annotation {stray} belongs to no image of the file")

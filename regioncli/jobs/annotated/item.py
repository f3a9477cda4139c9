"""Refining one image's annotations."""

import base64
import json
import tempfile
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np

from regioncli.bands import to_levels
from regioncli.errors import InputError
from regioncli.files.annotations import documents, id_maps, patches
from regioncli.files.annotations.model import Categories, Document, Page, Size, Tag
from regioncli.files.annotations.objects import Object, compromise, new_page, only_boxes, read_objects, redraw
from regioncli.files.images import Picture, read_image, turn_back
from regioncli.files.masks import proportional
from regioncli.files.png import encode_png
from regioncli.files.rasters import check_size, naming
from regioncli.geometry import resize
from regioncli.jobs.annotated.truth import score_object, true_patches
from regioncli.jobs.items import Item, Outcome
from regioncli.jobs.pictures import picture_files, preview_keys
from regioncli.jobs.refine import RefineTask
from regioncli.jobs.refine_item import refine_mask
from regioncli.refining.api import refine_patches
from regioncli.reports.pictures import flattened
from regioncli.reports.review.previews import object_view
from regioncli.reports.tables import Row
from regioncli.results import Patch, RefinedObject

_BINARY_TAG = Tag("1", label="object")


@dataclass(frozen=True)
class AnnotationTask:
    """`source` and `target` are formats. `categories` are those of a whole folder of YOLO or labelme files."""

    refining: RefineTask
    source: str
    target: str
    tolerance: float
    boxes: bool
    categories: Categories

    def __call__(self, item: Item) -> Outcome:
        if self.source == "png":
            return self._from_mask(item)
        started = time.perf_counter()
        document = None if item.detail.page else documents.read_document(Path(str(item.inputs[1])), self.categories)
        page = document.pages[0] if document else item.detail.page
        if page.format != self.source:
            raise InputError(f"{item.inputs[1]}: it is {page.format}, among {self.source} files; move it away")
        image = _fitted(_read_image(item, document), page.size, self.refining.masks.stretch)
        size = image.pixels.shape[0], image.pixels.shape[1]
        objects = read_objects(page, size)
        refined = self._refine(image, objects, self.boxes or (document is not None and only_boxes([page])))
        results = [_result(given, refined.get(index)) for index, given in enumerate(objects)]
        changed = [index for index in refined if results[index] is not objects[index]]
        if self.target == self.source:
            changes = [(objects[index], results[index].patch) for index in changed]
            outcome = self._deliver(item, redraw(page, size, changes, self.tolerance), document)
        else:
            outcome = self._convert(item, results, size)

        rows = [
            self._row(item, *pair, refined.get(index)) for index, pair in enumerate(zip(objects, results, strict=True))
        ]
        if self.target == "png":
            for value, index in enumerate((index for index, each in enumerate(results) if _is_region(each)), 1):
                rows[index]["value"] = value
        before, after = ([source[index].patch for index in refined] for source in (objects, results))
        truths = true_patches(item, image, [objects[index] for index in refined], self.source, self.refining.masks)
        for view, index in enumerate(refined):
            rows[index] |= score_object(before[view], after[view], truths[view], size)
            rows[index] |= preview_keys(item, self.refining.pictures, view)
            rows[index]["seconds"] = round((time.perf_counter() - started) / len(refined), 4)
        pictures = picture_files(
            item,
            self.refining.pictures,
            image.pixels,
            before,
            after,
            soft=lambda: flattened([each.probability for each in refined.values()], size),
            views=lambda: [object_view(image.pixels, *shapes) for shapes in zip(before, after, truths, strict=True)],
        )
        rows = rows or [{"status": "empty", "message": "it has no annotations"}]
        return Outcome([rows[0] | outcome.rows[0], *rows[1:]], outcome.files | pictures)

    def _refine(self, image: Picture, objects: Sequence[Object], boxes: bool) -> dict[int, RefinedObject]:
        chosen = {
            index: each
            for index, each in enumerate(objects)
            if each.has_area and not each.tag.void and (boxes or each.tag.kind != "box")
        }
        with naming(image.path):
            results = refine_patches(
                image.pixels,
                [each.patch for each in chosen.values()],
                boxes=[each.tag.kind == "box" for each in chosen.values()],
                method=self.refining.method,
                **asdict(self.refining.settings),
            )
        return dict(zip(chosen, results, strict=True))

    def _row(self, item: Item, given: Object, result: Object, refined: RefinedObject | None) -> Row:
        tag = given.tag
        row: Row = {"annotation": tag.id, "label": tag.label, "title": f"{item.name}: {tag.id}"}
        converted = self.target != self.source
        fate = "left out" if converted and not _is_region(result, boxes=self.target != "png") else "copied unchanged"
        where = f"{item.inputs[1] or item.inputs[0]}: annotation {tag.id}"
        if given.problem:
            return row | {"status": "failed", "message": f"{where} is {fate}: {given.problem}"}
        row |= {"shape": tag.kind, "area": int(np.count_nonzero(result.patch.values))}
        if refined is None:
            why = "it has no area" if not given.has_area else "it is void" if tag.void else "a box needs --from-boxes"
            return row | {"status": "kept" if fate != "left out" else "omitted", "message": f"{fate}: {why}"}
        row |= {"pixels_changed": patches.pixels_apart(given.patch, result.patch)}
        if result is given:
            return row | {
                "status": "vanished",
                "confidence": 0.0,
                "message": f"{where} refines to nothing; it is {fate}",
            }
        return row | {
            "status": "ok",
            "confidence": round(refined.confidence, 4),
            "message": compromise(self.target, result),
        }

    def _from_mask(self, item: Item) -> Outcome:
        mask, ids, outcome = refine_mask(item, self.refining)
        tags = dict.fromkeys([1, int(ids.max())], _BINARY_TAG) if mask.kind != "ids" else None
        objects = id_maps.objects_of(ids, tags, mask.void)
        written = self._convert(item, objects, ids.shape)
        notes = [f"id {each.tag.id}: {note}" for each in objects if (note := compromise(self.target, each))]
        return Outcome(
            [outcome.rows[0] | written.rows[0] | {"message": "; ".join(notes)}], written.files | outcome.files
        )

    def _convert(self, item: Item, objects: Sequence[Object], size: Size) -> Outcome:
        if self.target == "png":
            ids = id_maps.paint_with_void([each for each in objects if _is_region(each)], size)
            return Outcome([{}], {item.outputs[0]: encode_png(ids, id_maps.palette() if ids.itemsize == 1 else None)})
        name = item.detail.image if documents.CODECS[self.target].ONE_FILE else Path(item.detail.image).name
        return self._deliver(item, new_page(self.target, name, size, objects, self.tolerance), None)

    def _deliver(self, item: Item, page: Page, document: Document | None) -> Outcome:
        """The page as its own file, or for the parent to put together: as text in a row, quick to pass over."""
        if documents.CODECS[self.target].ONE_FILE:
            return Outcome([{"page": json.dumps(vars(page))}])
        data = documents.encode_changed(document, [page]) if document else documents.encode_new(self.target, [page])
        return Outcome(
            [{} if document else {"page": json.dumps(vars(page) | {"entries": []})}], {item.outputs[0]: data}
        )


def _is_region(item: Object, boxes: bool = False) -> bool:
    return item.has_area and (boxes or item.tag.kind != "box")


def _result(given: Object, refined: RefinedObject | None) -> Object:
    """The object with its new pixels, or the very same object if it was not refined or nothing was left of it."""
    soft: Patch = refined.probability if refined else patches.NOTHING
    patch = patches.cropped(soft.values >= 128, soft.top, soft.left)
    return Object(replace(given.tag, kind="polygon"), patch) if patch.values.size else given


def _read_image(item: Item, document: Document | None) -> Picture:
    if item.inputs[0] or not document:
        return read_image(str(item.inputs[0]))
    with tempfile.TemporaryDirectory() as folder:
        try:
            (path := Path(folder, "image")).write_bytes(base64.b64decode(document.root["imageData"]))
            return replace(read_image(path), path=str(item.inputs[1]))
        except (ValueError, TypeError) as error:
            raise InputError(f"{item.inputs[1]}: its imageData is damaged; put the image file beside it") from error


def _fitted(image: Picture, size: Size | None, stretch: bool) -> Picture:
    """The image as its annotations see it: in stored order if only that fits, and at the size that they state."""
    pixels, actual = image.pixels, image.pixels.shape[:2]
    if size is None or size == actual:
        return image
    if not proportional(size, actual) and image.orientation in (5, 6, 7, 8) and proportional(size[::-1], actual):
        return _fitted(Picture(turn_back(pixels, image.orientation), image.path), size, stretch)
    with naming(image.path):
        if not (stretch or proportional(size, actual)):
            raise InputError(
                f"it is {actual[1]} x {actual[0]} but its annotations are for {size[1]} x {size[0]}; "
                "check that they belong together, or give --stretch-mask"
            )
        check_size(*size, size[0] * size[1] * pixels[0, 0].size)
    return Picture(resize(to_levels(pixels), size), image.path)

"""COCO results: a JSON list of a model's detections, each with the id of its image and a score."""

import json
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from regioncli.datasets.canvas import Canvas
from regioncli.datasets.coco import Coco, in_place
from regioncli.datasets.model import Categories, Dataset, Images, Note, Page, RegionsRef, Tag, class_names
from regioncli.datasets.names import last_number
from regioncli.datasets.parsing import declared_size, head, parse_json
from regioncli.datasets.regions import Object
from regioncli.datasets.shapes import Document
from regioncli.files.names import stem_key
from regioncli.results import Patch

_LIST = re.compile(rb'[^\w{\[]*\[\s*\{.*"image_id"\s*:', re.DOTALL)


class CocoResults(Coco):
    name = "coco-results"
    states_size = lists_empty = False

    def recognise(self, path: Path) -> bool:
        return bool(_LIST.match(start := head(path))) and bool(re.search(rb'"(category_id|segmentation)"\s*:', start))

    def parse(self, data: bytes, context: Mapping[str, Any]) -> Document:
        root = parse_json(data)
        keys = {str(entry.get("category_id")) for entry in root}
        # Numbered so that a conversion to COCO instances has the same ids.
        numbers = {key: int(key) - ("0" not in keys) for key in keys} if all(map(str.isdecimal, keys)) else {}
        categories = {key: (numbers.get(key, at), key) for at, key in enumerate(sorted(keys))}
        pages = []
        for name, indices in _places(root).items():
            entries = [root[index] for index in indices]
            sizes = (each["segmentation"].get("size") for each in entries if isinstance(each.get("segmentation"), dict))
            used = {key: categories[key] for key in (str(entry.get("category_id")) for entry in entries)}
            pages.append(Page(name, declared_size(*next(sizes, None) or (0, 0)), entries, used))
        return Document(pages, categories, root)

    def image_ids(self, root: Any, pages: Sequence[Page]) -> Mapping[str, str]:
        return {}

    def match(self, dataset: Dataset, images: Images) -> list[tuple[RegionsRef, str | None]]:
        """An id is one that the truth gives, else an image's stem, else the number that ends it."""
        by_stem, by_number = defaultdict(list), defaultdict(list)
        for name in images.names:
            by_stem[stem := stem_key(name.rpartition("/")[2]).removesuffix(images.suffix)].append(name)
            by_number[str(last_number(stem))].append(name)

        def image_of(key: str) -> str | None:
            found = by_stem.get(key) or by_stem.get(stem_key(key)) or by_number.get(key, [])
            return images.ids.get(key) if images.ids else found[0] if len(found) == 1 else None

        return [(reference, image_of(reference.name)) for reference in dataset.references]

    def named_by(self, dataset: Dataset, truth: Dataset) -> Dataset:
        """A ground truth with image ids is the COCO file that has these category ids too. Others go by number."""
        by_number = class_names(truth.categories)
        categories = {
            key: (number, truth.categories.get(key, (0, key))[1] if truth.image_ids else by_number.get(number, key))
            for key, (number, _) in dataset.categories.items()
        }
        references = [
            each._replace(page=replace(page, categories={key: categories[key] for key in page.categories}))
            for each in dataset.references
            if (page := each.page)
        ]
        return replace(dataset, references=references, categories=categories)

    def join(self, root: Any, pages: Sequence[Page]) -> bytes:
        return json.dumps(in_place(root, list(_places(root).values()), pages)).encode()

    def create(self, pages: Sequence[Page], categories: Categories, like: Any = None) -> bytes:
        entries = []
        for page in pages:
            stem = stem_key(page.name.rpartition("/")[2])
            image = {"image_id": int(stem) if stem.isdecimal() else stem}
            entries += [{**image, **entry, **({} if page.place is not None else image)} for entry in page.entries]
        return json.dumps(
            [{key: value for key, value in entry.items() if value is not None} for entry in entries]
        ).encode()

    def describe(self, page: Page, index: int) -> Tag:
        tag, entry = super().describe(page, index), page.entries[index]
        return replace(tag, attributes={**tag.attributes, "score": entry["score"]}) if "score" in entry else tag

    def note(self, item: Object) -> Note:
        if item.tag.crowd or item.tag.void:
            return Note("a results list cannot mark a crowd or void", omitted=True)
        return super().note(item)

    def blank(self, tag: Tag) -> Any:
        return {"category_id": tag.number + 1, "score": tag.attributes.get("score", 1.0)}

    def enclose(self, blank: Any, patch: Patch, canvas: Canvas) -> list[Any]:
        return self.draw({**blank, "bbox": None}, patch, canvas, 0)

    def draw(self, entry: Any, patch: Patch, canvas: Canvas, vertices: int) -> list[Any]:
        """New shapes are compressed run lengths, as `COCO.loadRes` wants. An entry gains no key but that."""
        given = {**entry, "segmentation": entry.get("segmentation") or {"counts": ""}}
        (drawn,) = super().draw(given, patch, canvas, vertices)
        return [{key: drawn[key] for key in given}]


def _places(root: Any) -> dict[str, list[int]]:
    places = defaultdict(list)
    for index, entry in enumerate(root):
        places[str(entry["image_id"])].append(index)
    return places


FORMAT = CocoResults()

"""YOLO: a text file for each image, a line for each object: its class, then coordinates from 0 to 1."""

import hashlib
import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from regioncli.datasets import patches, rasters, splicing, yolo_sets
from regioncli.datasets.canvas import Canvas
from regioncli.datasets.model import (
    Categories,
    Content,
    Dataset,
    Images,
    Kind,
    Link,
    Note,
    Output,
    Page,
    RegionsRef,
    Sample,
    Search,
    Tag,
)
from regioncli.datasets.parsing import MALFORMED, head
from regioncli.datasets.regions import Object
from regioncli.datasets.shapes import Document, ShapeFormat, merged
from regioncli.datasets.yolo_rows import layout_of, usual_form, words_of
from regioncli.datasets.yolo_sets import Description, Splits, label_name
from regioncli.files.images import Picture
from regioncli.results import Patch

_ROW = re.compile(rb"^[^\w\n]*\d[\d.]*([ \t]+[-+\d.eE]+){4}", re.MULTILINE)
_NAMES = re.compile(rb"^\W*names\W*:", re.MULTILINE)
_FARTHEST = 2.0
_FILES_JUDGED = 40


class _Set(NamedTuple):
    """The extras of a `Dataset`. It has `splits` if it was given as a whole."""

    description: Description | None
    splits: Splits | None = None


class Yolo(ShapeFormat):
    name = "yolo"
    suffixes = (".txt",)
    states_size = False

    def recognise(self, path: Path) -> bool:
        if path.suffix.lower() == ".txt":
            return bool(_ROW.search(head(path)))
        # Names alone may be those of masks. With empty files beside them, they are of images that have no objects.
        return bool(_NAMES.search(head(path))) and any(not each.stat().st_size for each in path.parent.rglob("*.txt"))

    def index(self, path: Path, search: Search) -> Dataset:
        folder, splits = path if path.is_dir() else path.parent, None
        is_yaml = path.suffix.lower() in (".yaml", ".yml") and path.is_file()
        description = yolo_sets.read_description(path) if is_yaml else yolo_sets.find_description(folder)
        if description and (is_yaml or (search.own_images and _describes(description, folder))):
            given = description.path if path.is_absolute() else Path(os.path.relpath(description.path))
            splits = yolo_sets.find_splits(replace(description, path=given))
            names = list(dict.fromkeys(name for listed in splits.images.values() for name in listed))
            stems = (name.rpartition(".")[0] for name in names)
            found = (RegionsRef(f"{stem}.txt", f"{splits.root / label_name(stem)}.txt") for stem in stems)
            references = [each for each in found if os.path.lexists(each.path)]
            dataset = Dataset(self.name, path, references, images=Images(splits.root, names))
        else:
            dataset = super().index(path, search)
            references = [each for each in dataset.references if Path(each.name).name != "classes.txt"]
        context = {"usual": usual_form(map(_lines, references[:: len(references) // _FILES_JUDGED + 1]))}
        if description is None:
            return replace(dataset, references=references, context=context, extras=_Set(None))
        return replace(
            dataset,
            references=references,
            categories=description.categories,
            context={**context, "categories": description.categories, "keypoints": description.keypoints},
            extras=_Set(description, splits),
            digest=hashlib.sha256(
                f"{description.text} {splits and splits.images}".encode(errors="replace")
            ).hexdigest(),
        )

    def parse(self, data: bytes, context: Mapping[str, Any]) -> Document:
        lines = {number: line.strip() for number, line in enumerate(data.decode("utf-8-sig").splitlines(), 1)}
        form, tail = layout_of(list(lines.values()), context.get("keypoints", 0), context.get("usual"))
        entries = [{"line": number, "text": text, "form": form, "tail": tail} for number, text in lines.items() if text]
        return Document([Page("", None, entries)], {}, None)

    def only_boxes(self, pages: Iterable[Page]) -> bool:
        """Oriented boxes are a kind of data set of their own, so they become outlines only on request."""
        return all(entry["form"] == "shapes" for page in pages for entry in page.entries) and super().only_boxes(pages)

    def join(self, root: Any, pages: Sequence[Page]) -> bytes:
        return "".join(f"{entry['text']}\n" for entry in pages[0].entries).encode()

    def create(self, pages: Sequence[Page], categories: Categories, like: Any = None) -> bytes:
        return self.join(None, pages)

    def identify(self, page: Page, index: int) -> str:
        return f"line {page.entries[index]['line']}"

    def describe(self, page: Page, index: int) -> Tag:
        entry = page.entries[index]
        if not (words := words_of(entry["text"])):
            return Tag(self.identify(page, index), kind="other")
        number, count = float(words[0]), len(_coordinates(entry))
        if number < 0 or not number.is_integer():
            raise ValueError(f"its class is {words[0]}, not a whole number from 0")
        kinds: dict[str, Kind] = {"pose": "other", "oriented": "box", "shapes": "box" if count == 4 else "polygon"}
        return Tag(
            self.identify(page, index),
            label=page.categories.get(str(int(number)), (0, str(int(number))))[1],
            number=int(number),
            kind=(kind := kinds[entry["form"]]),
            track=int(words[-1]) if entry["tail"] == 2 else None,
            vertices=count // 2 if kind == "polygon" else 0,
            rotated=entry["form"] == "oriented",
        )

    def fill(self, page: Page, index: int, canvas: Canvas) -> Patch:
        return canvas.fill([rasters.checked_points(_points(page.entries[index]), canvas.size) * canvas.size[::-1]])

    def blank(self, tag: Tag) -> Any:
        return {"line": 0, "text": str(tag.number), "form": "shapes", "tail": 0}

    def draw(self, entry: Any, patch: Patch, canvas: Canvas, vertices: int) -> list[Any]:
        return [_with_points(entry, splicing.joined(canvas.trace(patch, vertices, True)) / canvas.size[::-1])]

    def note(self, item: Object) -> Note:
        if item.tag.crowd or item.tag.void:
            return Note("YOLO cannot mark a crowd or void", omitted=True)
        if (pieces := patches.count_pieces(item.patch)) > 1 and not item.tag.background:
            return Note(f"YOLO holds one polygon for an object, so its {pieces} pieces are joined by lines of no width")
        return super().note(item)

    def finish(self, page: Page, sample: Sample, image: Picture, output: Output) -> Page:
        """Ultralytics drops an image whose file mixes boxes with polygons, so there boxes become four corners."""
        if super().only_boxes([page]):
            return page
        entries = list(page.entries)
        for index, entry in enumerate(entries):
            with suppress(*MALFORMED):  # it was named on reading, and stays as it is
                if len(_coordinates(entry)) == 4 and self.describe(page, index).kind == "box":
                    entries[index] = _with_points(entry, _points(entry))
        return replace(page, entries=entries)

    def paths(self, sample: Sample, output: Output) -> Sequence[str]:
        stem = sample.regions.name.rpartition(".")[0] if output.in_kind and sample.regions else sample.stem
        return super().paths(Sample(sample.key, label_name(stem)), output)

    def summary(self, page: Page, sample: Sample) -> str:
        image = sample.image and sample.image.index is None and str(Path(sample.image.path).absolute())
        used = {} if page.entries and page.entries[0]["line"] else page.categories
        return json.dumps({"stem": sample.stem, "image": image, "categories": used})

    def shared_paths(self, source: Dataset | None, output: Output) -> Sequence[Path]:
        if output.file:
            return []
        description, splits = source.extras if source and output.in_kind else (None, None)
        beside = description and source and description.path.parent == source.path.absolute()
        return [output.path / (description.path.name if description and (splits or beside) else yolo_sets.YAML_NAME)]

    def assemble(
        self, parts: Iterable[str], source: Dataset | None, categories: Categories, output: Output
    ) -> Mapping[str, Content]:
        """A whole set and a conversion come out as a set to train on. A folder of labels only takes its names along."""
        summaries, out = [json.loads(part) for part in parts], output.path
        categories = merged(categories, *(summary["categories"] for summary in summaries))
        (path,) = self.shared_paths(source, output)
        description, splits = source.extras if source and output.in_kind else (None, None)
        files: dict[str, Content] = {}
        places: Mapping[str, Sequence[str]] = {}
        if splits:
            every = next(iter(splits.entries.values()))  # Ultralytics trains on no set that lacks one of these
            places = {"train": every, "val": every, **splits.entries}
            for entry, names in splits.images.items():
                files |= {str(out / name): Link(str(splits.root / name)) for name in names}
                if (splits.root / entry).is_file():
                    lines = (f"./{os.path.relpath(name, Path(entry).parent)}\n" for name in names)
                    files[str(out / entry)] = os.fsencode("".join(lines))
        elif description and path.name == description.path.name:
            return {str(path): description.text.encode()}
        elif not output.in_kind:
            places, files = _beside_images([summary for summary in summaries if summary["image"]], out)
        return {str(path): yolo_sets.encode_description(places, categories, description if splits else None), **files}


def _lines(reference: RegionsRef) -> list[str]:
    try:
        return Path(reference.path).read_text("utf-8-sig").splitlines()
    except (OSError, UnicodeError):  # it fails later, by itself
        return []


def _describes(description: Description, folder: Path) -> bool:
    """Whether `folder` is the whole of a set, and not a part."""
    return description.path.parent == folder.absolute() or description.path.stem == folder.absolute().name


def _beside_images(summaries: Sequence[Any], out: Path) -> tuple[Mapping[str, Sequence[str]], dict[str, Content]]:
    """The splits of converted labels, and links to their images, unless Ultralytics finds the labels from those."""
    if not summaries:
        return {}, {}
    links = {each["stem"] + Path(each["image"]).suffix: each["image"] for each in summaries}
    splits = yolo_sets.split_folders(links)
    root, (name, image) = ".", next(iter(links.items()))
    if image.endswith(name) and Path(label_name(image)).resolve() == (out / name).resolve():
        root, links = os.path.relpath(image.removesuffix(name), out), {}
    places = {split: [f"{root}/{folder}" for folder in folders] for split, folders in splits.items()}
    places = places or {"train": [root], "val": [root]}
    return places, {str(out / name): Link(image) for name, image in links.items()}


def _coordinates(entry: Any) -> list[str]:
    words = words_of(entry["text"])
    return words[1 : len(words) - entry["tail"]]


def _points(entry: Any) -> np.ndarray:
    numbers = np.array(_coordinates(entry), float)
    if (np.abs(numbers) > _FARTHEST).any():
        raise ValueError(f"it has the coordinate {np.abs(numbers).max():g}; divide by the image's width and height")
    if numbers.size != 4:
        return numbers
    centre, sides = numbers.reshape(2, 2)
    return rasters.box_corners(*(centre - sides / 2), *(centre + sides / 2))


def _with_points(entry: Any, points: np.ndarray) -> Any:
    words, (_, mark, comment) = words_of(entry["text"]), entry["text"].partition("#")
    # Rounded up, as rasterisers round a vertex that lies halfway between two of their steps.
    numbers = [f"{number:.6f}" for number in (np.ceil((points.clip(0, 1) * 1e6).round(3)) / 1e6).ravel().tolist()]
    text = " ".join([words[0], *numbers, *words[len(words) - entry["tail"] :], mark + comment])
    return {**entry, "text": text.rstrip(), "form": "shapes"}


FORMAT = Yolo()

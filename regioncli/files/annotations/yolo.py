"""YOLO: a text file for each image, a line for each object: its class, then coordinates from 0 to 1."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from regioncli.errors import InputError
from regioncli.files.annotations import outlines, rasters, splicing
from regioncli.files.annotations.model import MALFORMED, Categories, Document, Page, Pen, Size, Tag, cause, class_names
from regioncli.results import Patch

SUFFIX = ".txt"
ONE_FILE = False
NAMES_FILE = "dataset.yaml"
NAMES_FILES = (NAMES_FILE, "data.yaml", "classes.txt")
_FOLDERS_SEARCHED = 3  # labels/train, labels, and the set's own folder
_MOST_CLASSES = 4096
_FARTHEST = 2.0


def split(root: str) -> Document:
    lines = [(number, line.strip()) for number, line in enumerate(root.splitlines(), 1) if line.strip()]
    # Predictions end in a confidence. One line of odd length among even ones has lost a number instead.
    scored = all(len(_words(text)) % 2 == 0 for _, text in lines)
    entries = [{"line": number, "text": text, "scored": scored} for number, text in lines]
    return Document("yolo", [Page("yolo", "", None, entries)], {}, None)


def join(root: None, pages: Sequence[Page]) -> bytes:
    return "".join(f"{entry['text']}\n" for entry in pages[0].entries).encode()


def create(pages: Sequence[Page], categories: Categories) -> bytes:
    return join(None, pages)


def read_names(folder: Path) -> Categories:
    """The class names kept in or just above a folder of labels, if any."""
    folders = [folder.absolute(), *folder.absolute().parents][:_FOLDERS_SEARCHED]
    path = next((place / name for place in folders for name in NAMES_FILES if (place / name).is_file()), None)
    if path is None:
        return {}
    import yaml

    try:
        text = path.read_text("utf-8-sig")
        lines = [line.strip() for line in text.splitlines() if line.strip()]
        names = lines if path.suffix == SUFFIX else yaml.load(text, yaml.BaseLoader).get("names", [])
        pairs = names.items() if isinstance(names, dict) else enumerate(names)
        return {str(int(number)): (int(number), str(name)) for number, name in pairs}
    except (*MALFORMED, OSError, yaml.YAMLError) as error:
        raise InputError(f"{path}: cannot read the class names ({cause(error)}); mend or remove the file") from error


def encode_names(categories: Categories) -> bytes:
    import yaml

    known = class_names(categories)
    # Ultralytics allows no gap in the numbers.
    names = {number: str(number) for number in range(min(max(known, default=0), _MOST_CLASSES))} | known
    return yaml.safe_dump({"names": names}, allow_unicode=True, encoding="utf-8")


def _words(text: str) -> list[str]:
    return text.partition("#")[0].split()


def _coordinates(entry: Any) -> list[str]:
    return _words(entry["text"])[1 : -1 if entry["scored"] else None]


def identify(page: Page, index: int) -> str:
    return f"line {page.entries[index]['line']}"


def describe(page: Page, index: int) -> Tag:
    entry = page.entries[index]
    if not (words := _words(entry["text"])):
        return Tag(identify(page, index), kind="other")
    number, count = float(words[0]), len(_coordinates(entry))
    if number < 0 or not number.is_integer():
        raise ValueError(f"its class is {words[0]}, not a whole number from 0")
    return Tag(
        identify(page, index),
        label=page.categories.get(str(int(number)), (0, str(int(number))))[1],
        number=int(number),
        kind="box" if count == 4 else "polygon",
        vertices=0 if count == 4 else count // 2,
    )


def fill(page: Page, index: int, size: Size) -> Patch:
    numbers = np.array(_coordinates(page.entries[index]), float)
    if (np.abs(numbers) > _FARTHEST).any():
        raise ValueError(f"it has the coordinate {np.abs(numbers).max():g}; divide by the image's width and height")
    if numbers.size == 4:
        centre, sides = numbers.reshape(2, 2)
        numbers = rasters.box_corners(*(centre - sides / 2), *(centre + sides / 2))
    return rasters.fill_polygons([rasters.checked_points(numbers, size) * size[::-1]], size)


def blank(tag: Tag) -> Any:
    return {"line": 0, "text": str(tag.number), "scored": False}


def enclose(blank: Any, patch: Patch, size: Size) -> Any:
    sides = np.array(patch.values.shape[::-1])
    box = np.array([sides / 2 + (patch.left, patch.top), sides]) / size[::-1]
    return {**blank, "text": " ".join([blank["text"], *_written(box)])}


def groups(page: Page) -> list[Any]:
    return []


def _written(points: np.ndarray) -> list[str]:
    # Rounded up, as rasterisers round a vertex that lies halfway between two of their steps.
    return [f"{number:.6f}" for number in (np.ceil(points.clip(0, 1) * 1e6) / 1e6).ravel().tolist()]


def redraw(page: Page, index: int, patch: Patch, pen: Pen) -> list[Any]:
    entry = page.entries[index]
    polygon = splicing.joined(outlines.trace(patch, pen.tolerance, truncated=True)) / pen.size[::-1]
    words, (_, mark, comment) = _words(entry["text"]), entry["text"].partition("#")
    score = words[-1:] if entry["scored"] else []
    return [{**entry, "text": " ".join([words[0], *_written(polygon), *score, mark + comment]).rstrip()}]


def renew(entry: Any, size: Size) -> Any:
    return entry

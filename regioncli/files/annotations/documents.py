"""Tell the formats apart, read their files and encode them again."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

from regioncli.errors import InputError
from regioncli.files.annotations import coco, cvat, labelme, yolo
from regioncli.files.annotations.model import MALFORMED, Categories, Document, Format, Page, cause

CODECS: dict[str, Format] = {"coco": coco, "yolo": yolo, "labelme": labelme, "cvat": cvat}


def read_document(path: Path, categories: Categories | None = None) -> Document:
    """Read one annotation file. `categories` are those of a YOLO or labelme file's whole folder, if known."""
    try:
        name, root = _parse(path)
        document = CODECS[name].split(root)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: byte {error.start} is not UTF-8 text; save the file as UTF-8") from error
    except (json.JSONDecodeError, ParseError) as error:
        found = f"it is not valid {path.suffix[1:].upper()} ({error})" if path.stat().st_size else "the file is empty"
        raise InputError(f"{path}: {found}; export it again") from error
    except MALFORMED as error:
        raise InputError(f"{path}: cannot be read as annotations: {cause(error)}") from error
    if CODECS[name].ONE_FILE:
        return document
    if categories is None:
        categories = yolo.read_names(path.parent) if name == "yolo" else {}
    page = document.pages[0]
    known = {**page.categories, **categories}
    return replace(document, pages=[replace(page, name=page.name or path.stem, categories=known)], categories=known)


def _parse(path: Path) -> tuple[str, Any]:
    if path.suffix.lower() == yolo.SUFFIX:
        return "yolo", path.read_text("utf-8-sig")
    if path.suffix.lower() == cvat.SUFFIX:
        return "cvat", cvat.parse(path.read_bytes())
    root = json.loads(path.read_bytes())
    if not isinstance(root, dict) or not root.keys() & {"shapes", "images"}:
        raise ValueError('it has neither the "images" of COCO nor the "shapes" of labelme')
    return "labelme" if "shapes" in root else "coco", root


def labelme_categories(paths: Iterable[Path]) -> Categories:
    """Number the labels of many files in alphabetical order. A file that cannot be read fails later, by itself."""
    labels: set[str] = set()
    for path in paths:
        try:
            labels.update(read_document(path).categories)
        except InputError:
            continue
    return {label: (number, label) for number, label in enumerate(sorted(labels, key=labelme.label_order))}


def encode_changed(document: Document, pages: Sequence[Page]) -> bytes:
    """The document's file with other pages, and all else as it was."""
    return CODECS[document.format].join(document.root, pages)


def encode_new(format: str, pages: Sequence[Page], categories: Categories | None = None) -> bytes:
    """A file of pages from `objects.new_page`: all of them for COCO and CVAT, one for YOLO and labelme."""
    return CODECS[format].create(pages, categories_of(pages, categories or {}))


def categories_of(pages: Sequence[Page], declared: Categories) -> Categories:
    """The classes that new pages use and those that their source declared, by number."""
    every = [*declared.values(), *(value for page in pages for value in page.categories.values())]
    return {str(number): (number, name) for number, name in every}

"""PASCAL VOC: an XML file of boxes for each image. Its pixels count from 1, and a box includes both ends."""

import copy
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import numpy as np

from regioncli.datasets import rasters
from regioncli.datasets.canvas import Canvas
from regioncli.datasets.elements import as_element, as_entry, encoded
from regioncli.datasets.model import Categories, Note, Output, Page, RegionsRef, Sample, Tag
from regioncli.datasets.parsing import declared_size, head, parse_xml
from regioncli.datasets.regions import Object
from regioncli.datasets.shapes import Document, ShapeFormat, alphabetical, category
from regioncli.datasets.splicing import joined
from regioncli.errors import InputError
from regioncli.files.images import Picture
from regioncli.results import Patch

_SIGNATURE = re.compile(rb"<annotation[\s>/]")
_SIDES = ("xmin", "ymin", "xmax", "ymax")
_FLAGS = ("truncated", "difficult", "occluded")


class Voc(ShapeFormat):
    name = "voc"
    suffixes = (".xml",)
    lists_classes = False

    def recognise(self, path: Path) -> bool:
        start = head(path)
        return bool(_SIGNATURE.search(start)) and b"<annotations" not in start

    def other_name(self, reference: RegionsRef) -> str:
        try:
            return self.load(reference.path, {}).pages[0].name
        except InputError:
            return ""

    def parse(self, data: bytes, context: Mapping[str, Any]) -> Document:
        root = parse_xml(data)
        if root.tag != "annotation":
            raise ValueError(f"it begins with <{root.tag}>, not with PASCAL VOC's <annotation>")
        objects = root.findall("object")
        categories = alphabetical(map(_label, objects))
        size = declared_size(_text(root, "size/height"), _text(root, "size/width"))
        return Document([Page(_text(root, "filename"), size, [*map(as_entry, objects)], categories)], categories, root)

    def finish(self, page: Page, sample: Sample, image: Picture, output: Output) -> Page:
        return replace(page, extras=image.pixels.shape[2] if image.pixels.ndim == 3 else 1)

    def join(self, root: Element, pages: Sequence[Page]) -> bytes:
        root = copy.deepcopy(root)
        first = next((index for index, child in enumerate(root) if child.tag == "object"), len(root))
        root[first:] = [*map(as_element, pages[0].entries), *(child for child in root[first:] if child.tag != "object")]
        ElementTree.indent(root, "\t")
        return encoded(root, pages[0].name)

    def create(self, pages: Sequence[Page], categories: Categories, like: Any = None) -> bytes:
        root, (height, width) = Element("annotation"), pages[0].size or (0, 0)
        _set(root, {"filename": Path(pages[0].name).name})
        _set(SubElement(root, "size"), {"width": width, "height": height, "depth": pages[0].extras})
        return self.join(root, pages)

    def describe(self, page: Page, index: int) -> Tag:
        element = as_element(page.entries[index])
        vertices = len(_polygon(element)) // 2
        return Tag(
            self.identify(page, index),
            kind="polygon" if vertices else "other" if element.find("robndbox") is not None else "box",
            vertices=vertices,
            attributes={name: text.lower() in ("1", "true") for name in _FLAGS if (text := _text(element, name))},
            **category(page, _label(element)),
        )

    def fill(self, page: Page, index: int, canvas: Canvas) -> Patch:
        element = as_element(page.entries[index])
        if polygon := _polygon(element):
            return canvas.fill([polygon])
        if missing := [side for side in _SIDES if not _text(element, f"bndbox/{side}")]:
            raise ValueError(f"its bndbox has no {missing[0]}")
        left, top, right, bottom = (float(_text(element, f"bndbox/{side}")) for side in _SIDES)
        if right < left or bottom < top:
            raise ValueError(f"its box from {left:g}, {top:g} to {right:g}, {bottom:g} has a negative side")
        return canvas.fill([rasters.box_corners(left - 1, top - 1, right, bottom)])

    def blank(self, tag: Tag) -> Any:
        flags = {name: int(tag.attributes.get(name) is True) for name in _FLAGS}
        flags["difficult"] |= tag.crowd  # which VOC's scoring passes over
        _set(element := Element("object"), {"name": tag.label, "pose": "Unspecified", **flags})
        return as_entry(element)

    def note(self, item: Object) -> Note:
        outlined = item.tag.kind != "box" or item.tag.rotated
        return Note("PASCAL VOC keeps only its box" * outlined, item.tag.background or item.tag.void)

    def draw(self, entry: Any, patch: Patch, canvas: Canvas, vertices: int) -> list[Any]:
        element, (rows, columns) = as_element(entry), patch.window
        corners = (np.array([[columns.start, rows.start], [columns.stop, rows.stop]]) / canvas.zoom).round()
        sides = [*(corners[0] + 1), *np.maximum(corners[1], corners[0] + 1)]
        _set(_child(element, "bndbox"), dict(zip(_SIDES, map(int, sides), strict=True)))
        if _polygon(element):
            (polygon := _child(element, "polygon")).clear()
            for number, (x, y) in enumerate(joined(canvas.trace(patch, vertices)).tolist(), 1):
                SubElement(polygon, f"x{number}").text, SubElement(polygon, f"y{number}").text = str(x), str(y)
        return [as_entry(element)]


def _text(element: Element, path: str) -> str:
    return (element.findtext(path) or "").strip()


def _label(element: Element) -> str:
    return _text(element, "name") or "object"


def _polygon(element: Element) -> list[str]:
    """The x1, y1, x2 and so on that Roboflow adds to a box."""
    return [child.text or "" for child in element.iterfind("polygon/*") if re.fullmatch(r"[xy]\d+", str(child.tag))]


def _child(parent: Element, tag: str) -> Element:
    child = parent.find(tag)
    return SubElement(parent, tag) if child is None else child


def _set(parent: Element, values: Mapping[str, object]) -> None:
    for tag, value in values.items():
        _child(parent, tag).text = str(value)


FORMAT = Voc()

"""CVAT for images 1.1: one XML file. Its exporters fill polygons with pycocotools."""

import codecs
import copy
import json
from collections.abc import Sequence
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import numpy as np

from regioncli.files.annotations import outlines, patches, rasters
from regioncli.files.annotations.model import (
    Categories,
    Document,
    Kind,
    Page,
    Pen,
    Size,
    Tag,
    category,
    class_names,
    declared_size,
)
from regioncli.results import Patch

SUFFIX = ".xml"
ONE_FILE = True
_KINDS: dict[str, Kind] = {"polygon": "polygon", "ellipse": "polygon", "mask": "mask", "box": "box"}
_BOX, _ELLIPSE, _MASK_BOX = ("xtl", "ytl", "xbr", "ybr"), ("cx", "cy", "rx", "ry"), ("left", "top", "width", "height")
_ELLIPSE_VERTICES = 180
_COMMENT = "!--"


def parse(data: bytes) -> Element:
    builder = ElementTree.TreeBuilder(insert_comments=True)
    return ElementTree.fromstring(data.removeprefix(codecs.BOM_UTF8).lstrip(), ElementTree.XMLParser(target=builder))


def _entry(element: Element) -> dict[str, Any]:
    tag = element.tag if isinstance(element.tag, str) else _COMMENT
    children = [_entry(child) for child in element]
    return {"tag": tag, "attrib": element.attrib, "text": element.text, "tail": element.tail, "children": children}


def _element(entry: dict[str, Any]) -> Element:
    element: Any = ElementTree.Comment() if entry["tag"] == _COMMENT else Element(entry["tag"], entry["attrib"])
    element.text, element.tail = entry.get("text"), entry.get("tail")
    element.extend([_element(child) for child in entry.get("children", ())])
    return element


def split(root: Element) -> Document:
    if root.tag != "annotations" or (root.find("track") is not None and root.find("image") is None):
        raise ValueError("it is not 'CVAT for images'; export it again in that format")
    declared = dict.fromkeys(name.text or "" for name in root.iterfind("meta/*/labels/label/name"))
    categories = {name: (number, name) for number, name in enumerate(declared)}
    pages = []
    for image in root.iterfind("image"):
        labels = [shape.get("label", "") for shape in image if shape.tag in _KINDS]
        used = {label: categories.setdefault(label, (len(categories), label)) for label in labels}
        name = "/".join(filter(None, [image.get("subset"), image.attrib["name"]]))
        size = declared_size(image.get("height"), image.get("width"))
        pages.append(Page("cvat", name, size, [_entry(shape) for shape in image], used))
    return Document("cvat", pages, categories, root)


def join(root: Element, pages: Sequence[Page]) -> bytes:
    root = copy.deepcopy(root)
    for image, page in zip(root.iterfind("image"), pages, strict=True):
        image[:] = [_element(entry) for entry in page.entries]
    return _encode(root)


def create(pages: Sequence[Page], categories: Categories) -> bytes:
    root = Element("annotations")
    SubElement(root, "version").text = "1.1"
    labels = SubElement(SubElement(SubElement(root, "meta"), "task"), "labels")
    for name in class_names(categories).values():
        SubElement(SubElement(labels, "label"), "name").text = name
    return create_like(root, pages)


def create_like(parsed: Element, pages: Sequence[Page]) -> bytes:
    """A file of other `pages` that keeps a parsed one's task, labels and their attributes."""
    root = Element(parsed.tag, parsed.attrib)
    root.extend([copy.deepcopy(child) for child in parsed if child.tag != "image"])
    for number, page in enumerate(pages):
        height, width = page.size or (0, 0)
        image = SubElement(root, "image", id=str(number), name=page.name, width=str(width), height=str(height))
        image.extend([_element(entry) for entry in page.entries])
    ElementTree.indent(root)
    return _encode(root)


def _encode(root: Element) -> bytes:
    return ElementTree.tostring(root, "utf-8", xml_declaration=True, short_empty_elements=False) + b"\n"


def identify(page: Page, index: int) -> str:
    return page.entries[index]["attrib"].get("id") or f"shape {index + 1}"


def describe(page: Page, index: int) -> Tag:
    entry = page.entries[index]
    attrib = entry["attrib"]
    written = {item["attrib"].get("name"): item["text"] for item in entry["children"] if item["tag"] == "attribute"}
    return Tag(
        identify(page, index),
        kind=_KINDS.get(entry["tag"], "other"),
        group=int(attrib.get("group_id") or 0) or None,
        layer=int(attrib.get("z_order") or 0),
        vertices=attrib["points"].count(",") if entry["tag"] == "polygon" else 0,
        attributes={name: {"true": True, "false": False}.get(text, text or "") for name, text in written.items()},
        **category(page, attrib.get("label", "")),
    )


def fill(page: Page, index: int, size: Size) -> Patch:
    tag, attrib = page.entries[index]["tag"], page.entries[index]["attrib"]
    if tag == "polygon":
        return rasters.fill_polygons([attrib["points"].replace(";", " ").replace(",", " ").split()], size)
    if tag == "mask":
        left, top, width, height = (int(float(attrib[name])) for name in _MASK_BOX)
        rasters.checked_points([left, top, width, height], size, 2)
        runs = rasters.checked_counts([int(count) for count in attrib["rle"].split(",")], width * height)
        return patches.clipped(Patch(top, left, rasters.expand_runs(runs).reshape(height, width)), size)
    numbers = [float(attrib[name]) for name in (_BOX if tag == "box" else _ELLIPSE)]
    if tag == "box":
        points = rasters.box_corners(*numbers)
    else:
        angles = np.linspace(0, 2 * np.pi, _ELLIPSE_VERTICES, endpoint=False)
        points = np.column_stack([np.cos(angles), np.sin(angles)]) * numbers[2:] + numbers[:2]
    if turn := np.radians(float(attrib.get("rotation") or 0)):
        centre = points.mean(axis=0)
        points = (points - centre) @ np.array([[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]]) + centre
    return rasters.fill_polygons([points], size)


def blank(tag: Tag) -> Any:
    group = {"group_id": str(tag.group)} if tag.group else {}
    attrib = {"label": tag.label, "source": "auto", "occluded": "0", "z_order": str(tag.layer), **group}
    written = {name: value if isinstance(value, str) else json.dumps(value) for name, value in tag.attributes.items()}
    children = [{"tag": "attribute", "attrib": {"name": name}, "text": text} for name, text in written.items()]
    return {"tag": "polygon", "attrib": attrib, "children": children}


def enclose(blank: Any, patch: Patch, size: Size) -> Any:
    rows, columns = patch.window
    box = zip(_BOX, map(str, (columns.start, rows.start, columns.stop, rows.stop)), strict=True)
    return {**blank, "tag": "box", "attrib": {**blank["attrib"], **dict(box)}}


def groups(page: Page) -> list[Any]:
    return [entry["attrib"].get("group_id") for entry in page.entries]


def redraw(page: Page, index: int, patch: Patch, pen: Pen) -> list[Any]:
    entry = page.entries[index]
    if entry["tag"] == "mask":
        box = zip(_MASK_BOX, map(str, (patch.left, patch.top, *patch.values.shape[::-1])), strict=True)
        rle = ", ".join(map(str, rasters.count_runs(patch.values.ravel())))
        return [{**entry, "attrib": {**entry["attrib"], "rle": rle, **dict(box)}}]
    attrib = {name: value for name, value in entry["attrib"].items() if name not in (*_BOX, *_ELLIPSE, "rotation")}
    polygons = outlines.trace(patch, pen.tolerance)
    if len(polygons) > 1 and not int(attrib.get("group_id") or 0):
        attrib["group_id"] = str(next(pen.groups))
    written = [";".join(f"{x:.2f},{y:.2f}" for x, y in polygon.tolist()) for polygon in polygons]
    return [{**entry, "tag": "polygon", "attrib": {**attrib, "points": points}} for points in written]


def renew(entry: Any, size: Size) -> Any:
    return entry

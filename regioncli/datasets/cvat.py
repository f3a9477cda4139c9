"""CVAT for images 1.1: one XML file. Its exporters fill polygons with pycocotools."""

import copy
import json
from collections.abc import Mapping, Sequence
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import numpy as np

from regioncli.datasets import rasters
from regioncli.datasets.canvas import Canvas
from regioncli.datasets.elements import as_element, as_entry, encoded
from regioncli.datasets.model import Categories, Kind, Output, Page, Sample, Tag, class_names
from regioncli.datasets.parsing import declared_size, parse_xml
from regioncli.datasets.shapes import Document, ShapeFormat, category
from regioncli.files.images import Picture
from regioncli.results import Patch

KINDS: dict[str, Kind] = {"polygon": "polygon", "ellipse": "polygon", "mask": "mask", "box": "box"}
_BOX, _ELLIPSE, _MASK_BOX = ("xtl", "ytl", "xbr", "ybr"), ("cx", "cy", "rx", "ry"), ("left", "top", "width", "height")


class Cvat(ShapeFormat):
    name = "cvat"
    suffixes = (".xml",)
    one_file = True
    for_video = "cvat-video"

    def parse(self, data: bytes, context: Mapping[str, Any]) -> Document:
        root = parse_xml(data)
        if root.tag != "annotations":
            raise ValueError(f"it holds <{root.tag}>, where CVAT has <annotations>")
        categories, pages = declared_labels(root), []
        for image in root.iterfind("image"):
            labels = [shape.get("label", "") for shape in image if shape.tag in KINDS]
            used = {label: categories.setdefault(label, (len(categories), label)) for label in labels}
            name = "/".join(filter(None, [image.get("subset"), image.attrib["name"]]))
            size = declared_size(image.get("height"), image.get("width"))
            pages.append(Page(name, size, [as_entry(shape) for shape in image], used))
        return Document(pages, categories, root)

    def finish(self, page: Page, sample: Sample, image: Picture, output: Output) -> Page:
        """Refuse here what XML cannot hold, so that it costs this image alone."""
        if page.place is None:
            element = Element("image", name=page.name)
            element.extend(map(as_element, page.entries))
            encoded(element, str(image.path))
        return page

    def join(self, root: Element, pages: Sequence[Page]) -> bytes:
        root = copy.deepcopy(root)
        for image, page in zip(root.iterfind("image"), pages, strict=True):
            image[:] = map(as_element, page.entries)
        return encoded(root)

    def create(self, pages: Sequence[Page], categories: Categories, like: Any = None) -> bytes:
        root = heading(categories, like)
        for number, page in enumerate(pages):
            height, width = page.size or (0, 0)
            image = SubElement(root, "image", id=str(number), name=page.name, width=str(width), height=str(height))
            image.extend(map(as_element, page.entries))
        ElementTree.indent(root)
        return encoded(root)

    def identify(self, page: Page, index: int) -> str:
        return page.entries[index]["attrib"].get("id") or super().identify(page, index)

    def describe(self, page: Page, index: int) -> Tag:
        entry = page.entries[index]
        attrib = entry["attrib"]
        written = {item["attrib"].get("name"): item["text"] for item in entry["children"] if item["tag"] == "attribute"}
        group = int(attrib.get("group_id") or 0) or None
        return Tag(
            self.identify(page, index),
            kind=KINDS.get(entry["tag"], "other"),
            group=group,
            track=written.get("track_id", group),
            layer=int(attrib.get("z_order") or 0),
            vertices=attrib["points"].count(",") if entry["tag"] == "polygon" else 0,
            rotated=bool(float(attrib.get("rotation") or 0) % 90),
            attributes={name: {"true": True, "false": False}.get(text, text or "") for name, text in written.items()},
            **category(page, attrib.get("label", "")),
        )

    def fill(self, page: Page, index: int, canvas: Canvas) -> Patch:
        tag, attrib = page.entries[index]["tag"], page.entries[index]["attrib"]
        if tag == "polygon":
            return canvas.fill([attrib["points"].replace(";", " ").replace(",", " ").split()])
        if tag == "mask":
            left, top, width, height = (int(float(attrib[name])) for name in _MASK_BOX)
            rasters.checked_points([left, top, width, height], canvas.size, 2)
            runs = rasters.checked_counts([int(count) for count in attrib["rle"].split(",")], width * height)
            return canvas.to_grid(Patch(top, left, rasters.expand_runs(runs).reshape(height, width)))
        return canvas.fill([_outline(tag, attrib)])

    def blank(self, tag: Tag) -> Any:
        group = {"group_id": str(tag.group)} if tag.group else {}
        attrib = {"label": tag.label, "source": "auto", "occluded": "0", "z_order": str(tag.layer), **group}
        texts = {name: value if isinstance(value, str) else json.dumps(value) for name, value in tag.attributes.items()}
        children = [{"tag": "attribute", "attrib": {"name": name}, "text": text} for name, text in texts.items()]
        return {"tag": "polygon", "attrib": attrib, "children": children}

    def tracked(self, entry: Any, track: int, copied: bool) -> Any:
        return (
            {**entry, "attrib": {**entry["attrib"], "group_id": str(track)}}
            if copied and isinstance(track, int)
            else entry
        )

    def enclose(self, blank: Any, patch: Patch, canvas: Canvas) -> list[Any]:
        rows, columns = patch.window
        box = zip(_BOX, map(str, (columns.start, rows.start, columns.stop, rows.stop)), strict=True)
        return [{**blank, "tag": "box", "attrib": {**blank["attrib"], **dict(box)}}]

    def draw(self, entry: Any, patch: Patch, canvas: Canvas, vertices: int) -> list[Any]:
        if entry["tag"] == "mask":
            patch = canvas.from_grid(patch)
            box = zip(_MASK_BOX, map(str, (patch.left, patch.top, *patch.values.shape[::-1])), strict=True)
            rle = ", ".join(map(str, rasters.count_runs(patch.values.ravel())))
            return [{**entry, "attrib": {**entry["attrib"], "rle": rle, **dict(box)}}]
        polygons = canvas.trace(patch, vertices)
        if len(polygons) > 1 and not int(entry["attrib"].get("group_id") or 0):
            entry = {**entry, "attrib": {**entry["attrib"], "group_id": str(next(canvas.groups))}}
        return [as_polygon(entry, polygon) for polygon in polygons]


def as_polygon(entry: dict[str, Any], points: np.ndarray | None = None) -> dict[str, Any]:
    """A shape as a polygon of these points; by default, of the outline of its box or ellipse."""
    points = _outline(entry["tag"], entry["attrib"]) if points is None else points
    attrib = {name: value for name, value in entry["attrib"].items() if name not in (*_BOX, *_ELLIPSE, "rotation")}
    written = ";".join(f"{x:.2f},{y:.2f}" for x, y in points.tolist())
    return {**entry, "tag": "polygon", "attrib": {**attrib, "points": written}}


def _outline(tag: str, attrib: Mapping[str, str]) -> np.ndarray:
    numbers = [float(attrib[name]) for name in (_BOX if tag == "box" else _ELLIPSE)]
    points = rasters.box_corners(*numbers) if tag == "box" else rasters.ellipse_points(*numbers)
    degrees, centre = float(attrib.get("rotation") or 0), points.mean(axis=0)
    return rasters.turned(points - centre, degrees) + centre if degrees else points


def declared_labels(root: Element) -> dict[str, tuple[int, str]]:
    names = dict.fromkeys(name.text or "" for name in root.iterfind("meta/*/labels/label/name"))
    return {name: (number, name) for number, name in enumerate(names)}


def heading(categories: Categories, like: Element | None) -> Element:
    """A file with no shapes: the task and labels of `like`, or else new ones."""
    if like is not None:
        root = Element(like.tag, like.attrib)
        root.extend([copy.deepcopy(child) for child in like if child.tag not in ("image", "track")])
        return root
    root = Element("annotations")
    SubElement(root, "version").text = "1.1"
    labels = SubElement(SubElement(SubElement(root, "meta"), "task"), "labels")
    for name in class_names(categories).values():
        SubElement(SubElement(labels, "label"), "name").text = name
    return root


FORMAT = Cvat()

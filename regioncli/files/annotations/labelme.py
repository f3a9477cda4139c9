"""labelme: a JSON file for each image. Pillow draws its shapes, outline included."""

import base64
import io
import json
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image

from regioncli.files.annotations import outlines, patches, rasters
from regioncli.files.annotations.model import Categories, Document, Kind, Page, Pen, Size, Tag, category, declared_size
from regioncli.results import Patch

SUFFIX = ".json"
ONE_FILE = False
_VOID = "__ignore__"
_KINDS: dict[str, Kind] = {
    "polygon": "polygon",
    "circle": "polygon",
    "mask": "mask",
    "rectangle": "box",
    "oriented_rectangle": "box",
}


def label_order(label: str) -> tuple[bool, str]:
    return label == _VOID, label


def split(root: Any) -> Document:
    shapes = root["shapes"]
    if not isinstance(shapes, list):
        raise ValueError("its shapes are not a list")
    labels = sorted({str(shape.get("label")) for shape in shapes if isinstance(shape, dict)}, key=label_order)
    categories = {label: (number, label) for number, label in enumerate(labels)}
    size = declared_size(root.get("imageHeight"), root.get("imageWidth"))
    page = Page("labelme", str(root.get("imagePath") or ""), size, shapes, categories)
    return Document("labelme", [page], categories, root)


def join(root: Any, pages: Sequence[Page]) -> bytes:
    text = json.dumps({**root, "shapes": pages[0].entries}, indent=2, ensure_ascii=False)
    return text.encode(errors="backslashreplace")


def create(pages: Sequence[Page], categories: Categories) -> bytes:
    height, width = pages[0].size or (None, None)
    image = {"imagePath": pages[0].name, "imageData": None, "imageHeight": height, "imageWidth": width}
    return join({"version": "5.4.1", "flags": {}, "shapes": [], **image}, pages)


def _type(shape: Any) -> str:
    return shape.get("shape_type") or "polygon"


def identify(page: Page, index: int) -> str:
    return f"shape {index + 1}"


def describe(page: Page, index: int) -> Tag:
    shape = page.entries[index]
    return Tag(
        identify(page, index),
        kind=_KINDS.get(_type(shape), "other"),
        group=shape.get("group_id"),
        layer=index,
        vertices=len(shape["points"]) if _type(shape) == "polygon" else 0,
        void=shape["label"] == _VOID,
        attributes=dict(shape.get("flags") or {}),
        **category(page, shape["label"]),
    )


def fill(page: Page, index: int, size: Size) -> Patch:
    shape = page.entries[index]
    kind = _type(shape)
    points = rasters.checked_points(shape["points"], size, 2 if kind in ("circle", "mask", "rectangle") else 3)
    if kind == "mask":
        left, top = points[0].astype(int).tolist()
        return patches.clipped(Patch(top, left, _decode(shape["mask"], size)), size)
    if kind == "circle":
        radius = np.hypot(*(points[1] - points[0]))
        return rasters.draw_with_pillow("ellipse", np.array([points[0] - radius, points[0] + radius]), size)
    if kind == "rectangle":
        return rasters.draw_with_pillow("rectangle", np.array([points.min(axis=0), points.max(axis=0)]), size)
    return rasters.draw_with_pillow("polygon", points, size)


def _decode(text: str, size: Size) -> np.ndarray:
    try:
        with Image.open(io.BytesIO(base64.b64decode(text)), formats=["PNG"]) as picture:
            if picture.width * picture.height > 4 * size[0] * size[1]:
                raise ValueError(f"its mask of {picture.width} x {picture.height} is larger than the image")
            return np.asarray(picture.convert("L")) > 0
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise ValueError("its mask is not a readable PNG") from error


def blank(tag: Tag) -> Any:
    flags = {name: value for name, value in tag.attributes.items() if isinstance(value, bool)}
    label = _VOID if tag.void else tag.label
    return {"label": label, "points": [], "group_id": tag.group, "shape_type": "polygon", "flags": flags}


def enclose(blank: Any, patch: Patch, size: Size) -> Any:
    return {**blank, "points": _corners(patch), "shape_type": "rectangle"}


def _corners(patch: Patch) -> list[list[float]]:
    rows, columns = patch.window
    return [[float(columns.start), float(rows.start)], [columns.stop - 1.0, rows.stop - 1.0]]


def groups(page: Page) -> list[Any]:
    return [shape.get("group_id") for shape in page.entries if isinstance(shape, dict)]


def redraw(page: Page, index: int, patch: Patch, pen: Pen) -> list[Any]:
    shape = page.entries[index]
    if _type(shape) == "mask":
        Image.fromarray(patch.values.view(np.uint8)).save(png := io.BytesIO(), "PNG")
        return [{**shape, "points": _corners(patch), "mask": base64.b64encode(png.getvalue()).decode()}]
    polygons = outlines.trace_inclusive(patch, pen.tolerance)
    if len(polygons) > 1 and shape.get("group_id") is None:
        shape = {**shape, "group_id": next(pen.groups)}
    return [{**shape, "points": polygon.astype(float).tolist(), "shape_type": "polygon"} for polygon in polygons]


def renew(entry: Any, size: Size) -> Any:
    return entry

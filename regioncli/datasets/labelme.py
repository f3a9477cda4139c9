"""labelme: a JSON file for each image. Pillow draws its shapes, outline included."""

import base64
import io
import json
import os
import re
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from regioncli.bands import as_bands, to_levels
from regioncli.datasets import rasters
from regioncli.datasets.canvas import Canvas
from regioncli.datasets.model import Categories, Kind, Output, Page, RegionsRef, Sample, Size, Tag
from regioncli.datasets.parsing import declared_size, head, parse_json
from regioncli.datasets.shapes import Document, ShapeFormat, alphabetical, category
from regioncli.errors import InputError
from regioncli.files.images import Picture, read_image
from regioncli.results import Patch

_VOID, _BACKGROUND = "__ignore__", "_background_"
_SIGNATURE = re.compile(rb'"(shapes|imageData)"\s*:')
_KINDS: dict[str, Kind] = {
    "polygon": "polygon",
    "circle": "polygon",
    "mask": "mask",
    "rectangle": "box",
    "oriented_rectangle": "box",
    "rotation": "box",  # X-AnyLabeling's name for it
    **dict.fromkeys(("point", "points", "line", "linestrip"), "other"),
}


class Labelme(ShapeFormat):
    name = "labelme"
    suffixes = (".json",)
    fills_inclusively = True
    lists_classes = False

    def recognise(self, path: Path) -> bool:
        return bool(_SIGNATURE.search(head(path)))

    def parse(self, data: bytes, context: Mapping[str, Any]) -> Document:
        root = parse_json(data)
        if not isinstance(shapes := root["shapes"], list):
            raise ValueError("its shapes are not a list")
        categories = _numbered(str(shape.get("label")) for shape in shapes if isinstance(shape, dict))
        size = declared_size(root.get("imageHeight"), root.get("imageWidth"))
        return Document([Page(str(root.get("imagePath") or ""), size, shapes, categories)], categories, root)

    def other_name(self, reference: RegionsRef) -> str:
        return str(self._root(reference).get("imagePath") or "")

    def embeds_image(self, reference: RegionsRef) -> bool:
        return bool(self._root(reference).get("imageData"))

    def embedded_image(self, reference: RegionsRef) -> Picture:
        with tempfile.TemporaryDirectory() as folder:
            try:
                (path := Path(folder, "image")).write_bytes(base64.b64decode(self._root(reference)["imageData"]))
                return replace(read_image(path), path=reference.path)
            except (ValueError, TypeError, KeyError) as error:
                raise InputError(f"{reference.path}: its imageData is damaged; put the image file beside it") from error

    def finish(self, page: Page, sample: Sample, image: Picture, output: Output) -> Page:
        """labelme looks for the image from the file's own folder. A frame that is no file goes into it."""
        if sample.image is None:
            return page
        if sample.image.index is not None:
            return replace(page, name=Path(sample.key).name, extras=_encoded(to_levels(as_bands(image.pixels))))
        folder = Path(self.paths(sample, output)[0]).parent.resolve()
        path = Path(sample.image.path)
        return replace(page, name=Path(os.path.relpath(path.parent.resolve() / path.name, folder)).as_posix())

    def join(self, root: Any, pages: Sequence[Page]) -> bytes:
        (page,) = pages
        root = {
            **root,
            "shapes": page.entries,
            "imagePath": page.name,
            "imageData": page.extras or root.get("imageData"),
        }
        return json.dumps(root, indent=2, ensure_ascii=False).encode(errors="backslashreplace")

    def create(self, pages: Sequence[Page], categories: Categories, like: Any = None) -> bytes:
        height, width = pages[0].size or (None, None)
        image = {"imagePath": None, "imageData": None, "imageHeight": height, "imageWidth": width}
        return self.join({"version": "5.4.1", "flags": {}, "shapes": [], **image}, pages)

    def describe(self, page: Page, index: int) -> Tag:
        shape = page.entries[index]
        if _type(shape) not in _KINDS:
            raise ValueError(f"its shape_type {shape['shape_type']!r} is none of labelme's")
        return Tag(
            self.identify(page, index),
            kind=_KINDS[_type(shape)],
            group=shape.get("group_id"),
            track=shape.get("group_id"),
            layer=index,
            vertices=len(shape["points"]) if _type(shape) == "polygon" else 0,
            rotated=_type(shape) in ("oriented_rectangle", "rotation"),
            void=shape["label"] == _VOID,
            background=shape["label"] == _BACKGROUND,
            attributes=dict(shape.get("flags") or {}),
            **category(page, shape["label"]),
        )

    def fill(self, page: Page, index: int, canvas: Canvas) -> Patch:
        shape = page.entries[index]
        kind = _type(shape)
        points = rasters.checked_points(
            shape["points"], canvas.size, 2 if kind in ("circle", "mask", "rectangle") else 3
        )
        if kind == "mask":
            left, top = np.rint(points[0]).astype(int).tolist()  # dragging leaves fractions
            return canvas.to_grid(Patch(top, left, _decode(shape["mask"], canvas.size)))
        if kind == "circle":
            radius = np.hypot(*(points[1] - points[0]))
            return canvas.fill_inclusive("ellipse", np.array([points[0] - radius, points[0] + radius]))
        if kind == "rectangle":
            return canvas.fill_inclusive("rectangle", np.array([points.min(axis=0), points.max(axis=0)]))
        return canvas.fill_inclusive("polygon", points)

    def blank(self, tag: Tag) -> Any:
        flags = {name: value for name, value in tag.attributes.items() if isinstance(value, bool)}
        label = _VOID if tag.void else tag.label
        return {"label": label, "points": [], "group_id": tag.group, "shape_type": "polygon", "flags": flags}

    def tracked(self, entry: Any, track: int, copied: bool) -> Any:
        return {**entry, "group_id": track} if copied and isinstance(track, int) else entry

    def enclose(self, blank: Any, patch: Patch, canvas: Canvas) -> list[Any]:
        return [{**blank, "points": _corners(patch), "shape_type": "rectangle"}]

    def draw(self, entry: Any, patch: Patch, canvas: Canvas, vertices: int) -> list[Any]:
        if _type(entry) == "mask":
            patch = canvas.from_grid(patch)
            return [{**entry, "shape_type": "mask", "points": _corners(patch), "mask": _encoded(patch.values)}]
        polygons = canvas.trace_inclusive(patch, vertices)
        if len(polygons) > 1 and entry.get("group_id") is None:
            entry = {**entry, "group_id": next(canvas.groups)}
        return [{**entry, "points": polygon.astype(float).tolist(), "shape_type": "polygon"} for polygon in polygons]

    def _root(self, reference: RegionsRef) -> dict[str, Any]:
        try:
            return self.load(reference.path, {}).root
        except InputError:
            return {}


def _numbered(labels: Iterable[str]) -> Categories:
    return alphabetical(set(labels) - {_VOID, _BACKGROUND})


def _type(shape: Any) -> str:
    return (shape.get("shape_type") or "polygon").strip().lower()


def _corners(patch: Patch) -> list[list[float]]:
    rows, columns = patch.window
    return [[float(columns.start), float(rows.start)], [columns.stop - 1.0, rows.stop - 1.0]]


def _encoded(pixels: np.ndarray) -> str:
    if pixels.ndim == 3:
        pixels = pixels[..., :3] if pixels.shape[2] >= 3 else pixels[..., 0]
    Image.fromarray(pixels.astype(np.uint8)).save(png := io.BytesIO(), "PNG", compress_level=3)
    return base64.b64encode(png.getvalue()).decode()


def _decode(text: str, size: Size) -> np.ndarray:
    try:
        with Image.open(io.BytesIO(base64.b64decode(text)), formats=["PNG"]) as picture:
            if picture.width * picture.height > 4 * size[0] * size[1]:
                raise ValueError(f"its mask of {picture.width} x {picture.height} is larger than the image")
            return np.asarray(picture.convert("L")) > 0
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise ValueError("its mask is not a readable PNG") from error


FORMAT = Labelme()

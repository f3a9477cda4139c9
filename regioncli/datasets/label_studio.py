"""Label Studio JSON: one list of tasks. An entry is a region: all the results of an annotation that share an id."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, quote, unquote, urlsplit

import numpy as np

from regioncli.datasets import patches, rasters
from regioncli.datasets.brush import decode_brush, encode_brush
from regioncli.datasets.canvas import Canvas
from regioncli.datasets.model import Categories, Kind, Note, Page, RegionsRef, Tag
from regioncli.datasets.parsing import declared_size, head, parse_json
from regioncli.datasets.regions import Object
from regioncli.datasets.shapes import Document, ShapeFormat, alphabetical, category
from regioncli.datasets.splicing import joined
from regioncli.files.names import IMAGE_SUFFIXES
from regioncli.results import Patch

_TASK_KEY = re.compile(rb'"(from_name|completed_by|file_upload|annotation_id|predictions|original_width)"\s*:')
_RESULTS = re.compile(rb'"result"\s*:\s*\[')
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")
_LOCAL_FILES = "/data/local-files/?d="
# For each shape, the key that tells it and its kind.
_SHAPES: dict[str, tuple[str, Kind]] = {
    "brush": ("rle", "mask"),
    "polygon": ("points", "polygon"),
    "ellipse": ("radiusX", "polygon"),
    "rectangle": ("height", "box"),
}
_GEOMETRY = ("x", "y", "width", "height", "radiusX", "radiusY", "rotation", "points", "closed", "rle", "format")

Result = dict[str, Any]


class LabelStudio(ShapeFormat):
    name = "label-studio"
    suffixes = (".json",)
    one_file = True

    def recognise(self, path: Path) -> bool:
        start = head(path)
        is_list = start.find(b"[") in range(start.find(b"{"))
        return bool(is_list and (_TASK_KEY.search(start) or _RESULTS.search(start))) or (
            bool(_RESULTS.search(start)) and b'"from_name"' in start
        )

    def other_name(self, reference: RegionsRef) -> str:
        """An uploaded file's own name."""
        return _UPLOAD_PREFIX.sub("", reference.name.rpartition("/")[2])

    def parse(self, data: bytes, context: Mapping[str, Any]) -> Document:
        root = parse_json(data)
        if not all(isinstance(task.get("data"), dict) for task in _tasks(root)):
            raise ValueError('its tasks have no "data", as in Label Studio\'s JSON-MIN; export it again as JSON')
        found = [(task, _regions(annotation)) for task, annotation in _annotated(root)]
        categories = alphabetical(_label(region) for _, regions in found for region in regions if _outline(region))
        pages = []
        for task, regions in found:
            outlined = [region for region in regions if _outline(region)]
            first = _outline(outlined[0]) if outlined else {}
            size = declared_size(first.get("original_height"), first.get("original_width"))
            used = {label: categories[label] for label in map(_label, outlined)}
            pages.append(Page(_image_name(task), size, regions, used))
        return Document(pages, categories, root)

    def join(self, root: Any, pages: Sequence[Page]) -> bytes:
        root = json.loads(json.dumps(root))
        annotations = [annotation for _, annotation in _annotated(root)]
        controls = {
            (each.get("type"), each.get("from_name")) for one in annotations for each in one.get("result") or ()
        }
        for annotation, page in zip(annotations, pages, strict=True):
            if page.entries != _regions(annotation):
                annotation["result"] = [
                    _under_its_control(result, controls) for region in page.entries for result in region
                ]
        return json.dumps(root).encode()

    def create(self, pages: Sequence[Page], categories: Categories, like: Any = None) -> bytes:
        tasks = []
        for page in pages:
            height, width = page.size or (None, None)
            size = {"original_width": width, "original_height": height}
            results = [
                {"id": f"region{number}", **result, **size}
                for number, region in enumerate(page.entries, 1)
                for result in region
            ]
            tasks.append(
                {
                    "data": {"image": _LOCAL_FILES + quote(page.name, errors="surrogateescape")},
                    "annotations": [{"result": results}],
                }
            )
        return json.dumps(tasks).encode()

    def identify(self, page: Page, index: int) -> str:
        return str(page.entries[index][0].get("id") or super().identify(page, index))

    def describe(self, page: Page, index: int) -> Tag:
        region = page.entries[index]
        if not (result := _outline(region)):
            return Tag(self.identify(page, index), _label(region), kind="other")
        shape, value = _shape(result), result["value"]
        return Tag(
            self.identify(page, index),
            kind=_SHAPES[shape][1],
            vertices=len(value["points"]) if shape == "polygon" else 0,
            rotated=bool(float(value.get("rotation") or 0) % 90),
            attributes={"score": result["score"]} if "score" in result else {},
            **category(page, _label(region)),
        )

    def fill(self, page: Page, index: int, canvas: Canvas) -> Patch:
        result = _outline(page.entries[index])
        shape, value, unit = _shape(result), result["value"], np.array(canvas.size[::-1]) / 100
        if shape == "brush":
            return canvas.to_grid(patches.cropped(decode_brush(value["rle"], canvas.size)))
        if shape == "polygon":
            return canvas.fill([rasters.checked_points(value["points"], (100, 100)) * unit])
        if shape == "ellipse":
            points = rasters.ellipse_points(0, 0, float(value["radiusX"]), float(value["radiusY"]))
        else:
            points = rasters.box_corners(0, 0, float(value["width"]), float(value["height"]))
        # A rectangle turns about its first corner, and an ellipse about its centre.
        points = rasters.turned(points * unit, float(value.get("rotation") or 0))
        return canvas.fill([points + unit * (float(value["x"]), float(value["y"]))])

    def blank(self, tag: Tag) -> Any:
        shape = "brush" if tag.kind == "mask" else "rectangle" if tag.kind == "box" and not tag.rotated else "polygon"
        value = {_SHAPES[shape][0]: None, f"{shape}labels": [tag.label]}
        score = {"score": tag.attributes["score"]} if "score" in tag.attributes else {}
        return [{"type": f"{shape}labels", "from_name": shape, "to_name": "image", "value": value, **score}]

    def note(self, item: Object) -> Note:
        return Note(omitted=item.tag.background or item.tag.void)

    def enclose(self, blank: Any, patch: Patch, canvas: Canvas) -> list[Any]:
        x, y, width, height = np.divide([patch.left, patch.top, *patch.values.shape[::-1]], 2 * canvas.size[::-1]) * 100
        return [_reshaped(blank, "rectangle", {"x": x, "y": y, "width": width, "height": height, "rotation": 0})]

    def draw(self, entry: Any, patch: Patch, canvas: Canvas, vertices: int) -> list[Any]:
        if _shape(_outline(entry)) == "brush":
            mask = patches.seen_through(canvas.from_grid(patch), 0, 0, canvas.size)
            return [_reshaped(entry, "brush", {"format": "rle", "rle": encode_brush(mask)})]
        points = joined(canvas.trace(patch, vertices)) * 100 / canvas.size[::-1]
        return [_reshaped(entry, "polygon", {"points": points.round(6).tolist(), "closed": True})]


def _tasks(root: Any) -> list[dict[str, Any]]:
    return root if isinstance(root, list) else [root]


def _annotated(root: Any) -> list[tuple[dict[str, Any], dict[str, Any]]]:
    """Each task with its newest annotation that was not skipped, or else its newest prediction."""
    found = []
    for task in _tasks(root):
        for key in ("annotations", "completions", "predictions"):
            whole = [each for each in task.get(key) or () if isinstance(each, dict)]  # else they are only ids
            if done := [each for each in whole if not (each.get("was_cancelled") or each.get("skipped"))]:
                found.append((task, max(reversed(done), key=lambda each: str(each.get("created_at") or ""))))
                break
    return found


def _image_name(task: dict[str, Any]) -> str:
    """The path in an upload's, a local file's or a bucket's address."""
    data, names = task["data"], []
    for address in (data.get("image"), *data.values(), task.get("file_upload")):
        if isinstance(address, str) and not address.startswith("data:"):
            with_query = "?" in address or "://" in address or address.startswith("/data/")
            parts = urlsplit(address if with_query else "")
            names.append(parse_qs(parts.query).get("d", [unquote(parts.path)])[0] if with_query else address)
    named = (name for name in names if Path(name).suffix.lower() in IMAGE_SUFFIXES)
    return next(named, names[0] if names else f"task {task.get('id')}")


def _regions(annotation: dict[str, Any]) -> list[list[Result]]:
    regions: dict[Any, list[Result]] = {}
    for index, result in enumerate(annotation.get("result") or ()):
        region = regions.setdefault(str(result["id"]) if result.get("id") else index, [])
        # Scripts give one id to many shapes.
        if _shape(result) and any(other.get("type") == result.get("type") for other in region):
            region = regions.setdefault(index, [])
        region.append(result)
    return list(regions.values())


def _shape(result: Result) -> str:
    """Empty for points, lines, relations, tracks in a video, and shapes on the further images of a gallery."""
    value = result.get("value")
    if not isinstance(value, dict) or result.get("item_index"):
        return ""
    return next((shape for shape, (key, _) in _SHAPES.items() if key in value), "")


def _outline(region: list[Result]) -> Result:
    return next(filter(_shape, region), {})


def _label(region: list[Result]) -> str:
    values = (result["value"] for result in region if isinstance(result.get("value"), dict))
    lists = (labels for value in values for key, labels in value.items() if key.endswith("labels") and labels)
    labels = next(lists, "object")
    return str(labels[0] if isinstance(labels, list) else labels)


def _reshaped(region: list[Result], shape: str, geometry: dict[str, Any]) -> list[Result]:
    """The region with another geometry, which its labels, choices and texts each repeat."""
    results = []
    for result in region:
        if old := _shape(result):
            kept = {key.replace(old, shape): item for key, item in result["value"].items() if key not in _GEOMETRY}
            result = {**result, "type": result["type"].replace(old, shape), "value": {**geometry, **kept}}
        results.append(result)
    return results


def _under_its_control(result: Result, controls: set[tuple[Any, Any]]) -> Result:
    """A rectangle that has become a polygon moves to the project's control for polygons, if it has used one."""
    if (result.get("type"), result.get("from_name")) in controls:
        return result
    names = sorted(name for kind, name in controls if kind == result.get("type") and name)
    return {**result, "from_name": names[0]} if names else result


FORMAT = LabelStudio()

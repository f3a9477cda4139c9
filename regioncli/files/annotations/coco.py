"""COCO instances: one JSON file of images, annotations and categories."""

import json
from collections.abc import Iterable, Sequence
from itertools import count
from pathlib import Path
from typing import Any

from pycocotools import mask as coco_mask

from regioncli.files.annotations import outlines, rasters
from regioncli.files.annotations.model import (
    Categories,
    Document,
    Page,
    Pen,
    Size,
    Tag,
    category,
    class_names,
    declared_size,
)
from regioncli.files.annotations.names import match_names
from regioncli.results import Patch

SUFFIX = ".json"
ONE_FILE = True


def split(root: Any) -> Document:
    ordered = sorted(root.get("categories") or [], key=lambda item: str(item["id"]).zfill(20))
    categories = {str(item["id"]): (number, str(item.get("name", item["id"]))) for number, item in enumerate(ordered)}
    places, strays = _places(root)
    pages = []
    for image, indices in zip(root["images"], places, strict=True):
        entries = [root["annotations"][index] for index in indices]
        keys = [str(entry.get("category_id")) for entry in entries]
        used = {key: categories.setdefault(key, (len(categories), key)) for key in keys}
        size = declared_size(image.get("height"), image.get("width"))
        pages.append(Page("coco", str(image.get("file_name") or image["coco_url"].split("/")[-1]), size, entries, used))
    return Document("coco", pages, categories, root, [_identify(root["annotations"][index], index) for index in strays])


def _places(root: Any) -> tuple[list[list[int]], list[int]]:
    """The positions of each image's annotations, and of those without an image."""
    places: dict[str, list[int]] = {}
    for image in root["images"]:
        if str(image["id"]) in places:
            raise ValueError(f"two images have the id {image['id']}")
        places[str(image["id"])] = []
    strays: list[int] = []
    for index, entry in enumerate(root.get("annotations") or []):
        (places.get(str(entry.get("image_id")), strays) if isinstance(entry, dict) else strays).append(index)
    return list(places.values()), strays


def join(root: Any, pages: Sequence[Page]) -> bytes:
    annotations = list(root.get("annotations") or [])
    for page, indices in zip(pages, _places(root)[0], strict=True):
        for index, entry in zip(indices, page.entries, strict=True):
            annotations[index] = entry
    return json.dumps({**root, "annotations": annotations} if annotations else root).encode()


def create(pages: Sequence[Page], categories: Categories) -> bytes:
    images, annotations = [], list[dict[str, Any]]()
    for image_id, page in enumerate(pages, 1):
        height, width = page.size or (0, 0)
        images.append({"id": image_id, "file_name": page.name, "width": width, "height": height})
        for entry in page.entries:
            annotations.append({"id": len(annotations) + 1, "image_id": image_id, **entry})
    named = [{"id": number + 1, "name": name} for number, name in class_names(categories).items()]
    root = {"info": {}, "licenses": [], "images": images, "annotations": annotations, "categories": named}
    return json.dumps(root).encode()


def create_like(root: dict, pages: Sequence[Page]) -> bytes:
    """A file of other `pages` that keeps a parsed one's categories and other keys, and the ids of what it held."""
    names = [str(image.get("file_name")) for image in root["images"]]
    listed = dict(zip(match_names(names, [Path(page.name) for page in pages]), root["images"], strict=True))
    new_image_ids = count(_after(image["id"] for image in root["images"]))
    new_ids = count(_after(entry.get("id") for entry in root["annotations"] if isinstance(entry, dict)))
    images, annotations = [], []
    for page in pages:
        height, width = page.size or (0, 0)
        image = listed.get(Path(page.name)) or {"id": next(new_image_ids)}
        images.append({**image, "file_name": page.name, "width": width, "height": height})
        for entry in page.entries:
            annotations.append(
                {**entry, "id": next(new_ids) if entry.get("id") is None else entry["id"], "image_id": image["id"]}
            )
    return json.dumps({**root, "images": images, "annotations": annotations}).encode()


def _after(ids: Iterable[object]) -> int:
    return 1 + max((number for number in ids if isinstance(number, int)), default=0)


def _identify(entry: Any, index: int) -> str:
    return str(entry["id"]) if isinstance(entry, dict) and "id" in entry else f"#{index + 1}"


def identify(page: Page, index: int) -> str:
    return _identify(page.entries[index], index)


def describe(page: Page, index: int) -> Tag:
    entry = page.entries[index]
    shape, attributes = entry.get("segmentation"), entry.get("attributes")
    polygons = [] if isinstance(shape, dict) else _polygons(entry)
    return Tag(
        identify(page, index),
        kind="polygon" if polygons else "mask" if shape and any(shape) else "box" if entry.get("bbox") else "other",
        vertices=sum(len(polygon) for polygon in polygons) // 2,
        crowd=entry.get("iscrowd") in (1, "1"),
        attributes=attributes if isinstance(attributes, dict) else {},
        **category(page, entry.get("category_id")),
    )


def _polygons(entry: Any) -> list[Any]:
    shape = entry.get("segmentation") or []
    if not isinstance(shape, list):
        raise ValueError("its segmentation is neither polygons nor run lengths")
    # Some tools leave out the outer list when there is one polygon.
    return [polygon for polygon in shape if polygon] if shape and isinstance(shape[0], list) else [shape][: len(shape)]


def _counts(shape: dict[str, Any], size: Size) -> Any:
    if tuple(map(int, shape["size"])) != size:
        raise ValueError(f"its run lengths are for a height and width of {shape['size']}, the image's are {list(size)}")
    return rasters.unpack_counts(shape["counts"].encode()) if isinstance(shape["counts"], str) else shape["counts"]


def fill(page: Page, index: int, size: Size) -> Patch:
    entry = page.entries[index]
    if (shape := entry.get("segmentation")) and isinstance(shape, dict):
        return rasters.columns_to_patch(_counts(shape, size), size)
    if polygons := _polygons(entry):
        return rasters.fill_polygons(polygons, size)
    left, top, width, height = map(float, entry["bbox"])
    if min(width, height) < 0:
        raise ValueError(f"its box {entry['bbox']} has a negative side")
    return rasters.fill_polygons([rasters.box_corners(left, top, left + width, top + height)], size)


def blank(tag: Tag) -> Any:
    attributes = {"attributes": dict(tag.attributes)} if tag.attributes else {}
    return {"category_id": tag.number + 1, "iscrowd": int(tag.crowd or tag.void), **attributes}


def enclose(blank: Any, patch: Patch, size: Size) -> Any:
    box = [patch.left, patch.top, *patch.values.shape[::-1]]
    return {**blank, "segmentation": [], "area": patch.values.size, "bbox": box}


def groups(page: Page) -> list[Any]:
    return []


def redraw(page: Page, index: int, patch: Patch, pen: Pen) -> list[Any]:
    entry = page.entries[index]
    old = entry.get("segmentation")
    shape: Any
    if not (old and isinstance(old, dict)) and (old or not describe(page, index).crowd):
        shape = [polygon.ravel().tolist() for polygon in outlines.trace(patch, pen.tolerance)]
    else:
        shape = {**(old or {}), "counts": rasters.patch_to_columns(patch, pen.size), "size": list(pen.size)}
        if old and isinstance(old["counts"], str):
            shape["counts"] = coco_mask.frPyObjects(shape, *pen.size)["counts"].decode()
    return [{**entry, "segmentation": shape}]


def renew(entry: Any, size: Size) -> Any:
    if isinstance(shape := entry["segmentation"], dict):
        rle = coco_mask.frPyObjects({"counts": list(map(int, _counts(shape, size))), "size": list(size)}, *size)
    else:
        rle = rasters.polygons_to_rle(_polygons(entry), size)
    return {**entry, "area": int(coco_mask.area(rle)), "bbox": coco_mask.toBbox(rle).tolist()}

"""COCO instances: one JSON file of images, annotations and categories."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import Any

from pycocotools import mask as coco_mask

from regioncli.datasets import rasters
from regioncli.datasets.canvas import Canvas
from regioncli.datasets.model import Categories, Images, Page, RegionsRef, Size, Tag, class_names
from regioncli.datasets.names import match_images
from regioncli.datasets.parsing import declared_size, parse_json
from regioncli.datasets.shapes import Document, ShapeFormat, category
from regioncli.results import Patch

_TRACK_ID = "track_id"
_RELEASE_PREFIX = re.compile(r"^COCO_[a-z]+\d{4}_")  # of 2014's names, which LVIS 0.5 kept for 2017's images


class Coco(ShapeFormat):
    name = "coco"
    suffixes = (".json",)
    one_file = True

    def parse(self, data: bytes, context: Mapping[str, Any]) -> Document:
        if (root := parse_json(data)) == []:
            raise ValueError("it is an empty list")
        if not isinstance(root, dict) or "images" not in root:
            raise ValueError('it has no "images" as COCO has, and is in no other format that regioncli reads')
        if any(isinstance(entry, dict) and "segments_info" in entry for entry in root.get("annotations") or []):
            raise ValueError(
                "it is COCO panoptic, whose regions lie in PNG files; give the folder of those as the masks"
            )
        ordered = sorted(root.get("categories") or [], key=lambda item: str(item["id"]).zfill(20))
        categories = {str(item["id"]): (at, str(item.get("name", item["id"]))) for at, item in enumerate(ordered)}
        places, strays = _places(root)
        pages = []
        for image, indices in zip(root["images"], places, strict=True):
            entries = [root["annotations"][index] for index in indices]
            keys = [str(entry.get("category_id")) for entry in entries]
            used = {key: categories.setdefault(key, (len(categories), key)) for key in keys}
            name = str(image.get("file_name") or image["coco_url"].split("/")[-1])
            pages.append(Page(name, declared_size(image.get("height"), image.get("width")), entries, used))
        faults = [
            f"annotation {_identify(root['annotations'][at], at)} belongs to no image of the file" for at in strays
        ]
        return Document(pages, categories, root, faults)

    def image_ids(self, root: Any, pages: Sequence[Page]) -> Mapping[str, str]:
        return {str(image["id"]): page.name for image, page in zip(root["images"], pages, strict=True)}

    def other_name(self, reference: RegionsRef) -> str:
        return _RELEASE_PREFIX.sub("", reference.name)

    def join(self, root: Any, pages: Sequence[Page]) -> bytes:
        annotations = in_place(root.get("annotations") or [], _places(root)[0], pages)
        return json.dumps({**root, "annotations": annotations} if root.get("annotations") else root).encode()

    def create(self, pages: Sequence[Page], categories: Categories, like: Any = None) -> bytes:
        named = [{"id": number + 1, "name": name} for number, name in class_names(categories).items()]
        root = like or {"info": {}, "licenses": [], "images": [], "annotations": [], "categories": named}
        names = [str(image.get("file_name")) for image in root["images"]]
        found = match_images(names, Images(Path(), [page.name for page in pages]))
        listed = dict(zip(found, root["images"], strict=True))
        listed |= {page.name: root["images"][page.place] for page in pages if like and page.place is not None}
        new_image_ids = count(_after(image["id"] for image in root["images"]))
        new_ids = count(_after(entry.get("id") for entry in root["annotations"] if isinstance(entry, dict)))
        images, annotations = [], []
        for page in pages:
            image = listed.get(page.name) or {"id": next(new_image_ids)}
            size = {"width": page.size[1], "height": page.size[0]} if page.size else {}
            images.append({**image, "file_name": page.name, **size})
            for entry in page.entries:
                ids = {"id": next(new_ids) if entry.get("id") is None else entry["id"], "image_id": image["id"]}
                annotations.append({**ids, **entry, **ids})
        return json.dumps({**root, "images": images, "annotations": annotations}).encode()

    def identify(self, page: Page, index: int) -> str:
        return _identify(page.entries[index], index)

    def describe(self, page: Page, index: int) -> Tag:
        entry = page.entries[index]
        shape, attributes = entry.get("segmentation"), entry.get("attributes")
        attributes = attributes if isinstance(attributes, dict) else {}
        polygons = [] if isinstance(shape, dict) else _polygons(entry)
        return Tag(
            self.identify(page, index),
            kind="polygon" if polygons else "mask" if shape and any(shape) else "box" if entry.get("bbox") else "other",
            track=attributes.get(_TRACK_ID, entry.get(_TRACK_ID)),
            vertices=sum(len(polygon) for polygon in polygons) // 2,
            crowd=_is_crowd(entry),
            attributes=attributes,
            **category(page, entry.get("category_id")),
        )

    def fill(self, page: Page, index: int, canvas: Canvas) -> Patch:
        entry = page.entries[index]
        if (shape := entry.get("segmentation")) and isinstance(shape, dict):
            return rasters.columns_to_patch(_counts(shape, canvas.size), canvas.size, canvas.grid)
        if polygons := _polygons(entry):
            return canvas.fill(polygons)
        left, top, width, height = map(float, entry["bbox"])
        if min(width, height) < 0:
            raise ValueError(f"its box {entry['bbox']} has a negative side")
        return canvas.fill([rasters.box_corners(left, top, left + width, top + height)])

    def blank(self, tag: Tag) -> Any:
        attributes = {"attributes": dict(tag.attributes)} if tag.attributes else {}
        return {"category_id": tag.number + 1, "iscrowd": int(tag.crowd or tag.void), **attributes}

    def tracked(self, entry: Any, track: int, copied: bool) -> Any:
        return {**entry, _TRACK_ID: track, "id": None} if copied else {**entry, _TRACK_ID: track}

    def enclose(self, blank: Any, patch: Patch, canvas: Canvas) -> list[Any]:
        box = [patch.left, patch.top, *patch.values.shape[::-1]]
        return [{**blank, "segmentation": [], "area": patch.values.size, "bbox": box}]

    def draw(self, entry: Any, patch: Patch, canvas: Canvas, vertices: int) -> list[Any]:
        old, size = entry.get("segmentation"), canvas.size
        shape: Any
        if not (old and isinstance(old, dict)) and (old or not _is_crowd(entry)):
            shape = [polygon.ravel().tolist() for polygon in canvas.trace(patch, vertices)]
            rle = rasters.polygons_to_rle(shape, size)
        else:
            shape = {**(old or {}), "counts": rasters.patch_to_columns(patch, size, canvas.grid), "size": list(size)}
            rle = coco_mask.frPyObjects(shape, *size)
            if old and isinstance(old["counts"], str):
                shape["counts"] = rle["counts"].decode()
        return [
            {**entry, "segmentation": shape, "area": int(coco_mask.area(rle)), "bbox": coco_mask.toBbox(rle).tolist()}
        ]


def in_place(entries: Sequence[Any], places: Sequence[Sequence[int]], pages: Sequence[Page]) -> list[Any]:
    """A file's entries, with those of each page in the places that its image's had. A page may have lost some."""
    replaced = [[entry] for entry in entries]
    for page, indices in zip(pages, places, strict=True):
        for at, index in enumerate(indices):
            replaced[index] = page.entries[at : at + 1]
    return [entry for group in replaced for entry in group]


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


def _after(ids: Iterable[object]) -> int:
    return 1 + max((number for number in ids if isinstance(number, int)), default=0)


def _identify(entry: Any, index: int) -> str:
    return str(entry["id"]) if isinstance(entry, dict) and "id" in entry else f"#{index + 1}"


def _is_crowd(entry: Any) -> bool:
    return entry.get("iscrowd") in (1, "1")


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


FORMAT = Coco()

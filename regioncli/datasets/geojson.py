"""GeoJSON: a file for each image, in its GeoTIFF's map coordinates, or in pixels as QuPath writes them."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import shapely

from regioncli.datasets.canvas import Canvas
from regioncli.datasets.coordinates import WGS84, Coordinates, Extent
from regioncli.datasets.model import Categories, Note, Output, Page, RegionsRef, Sample, Tag
from regioncli.datasets.parsing import MALFORMED, head, parse_json
from regioncli.datasets.regions import Object, Regions
from regioncli.datasets.shapes import Document, ShapeFormat, alphabetical, category
from regioncli.errors import InputError
from regioncli.files.images import Picture
from regioncli.files.rasters import naming
from regioncli.results import Patch
from regioncli.settings.batch import MaskOptions

_SIGNATURE = re.compile(rb'"type"\s*:\s*"Feature(Collection)?"')
_EPSG = re.compile(r"EPSG\b.*?(\d+)$", re.IGNORECASE)
_AREAS = ("Polygon", "MultiPolygon")
_CLASS_KEYS = ("classification", "class", "class_name", "label", "category", "class_id", "dn")
_QUPATH_TYPE_KEYS = ("objectType", "object_type")
_QUPATH_GRIDS = ("tile", "tmaCore", "PathTileObject", "TMACoreObject")
_TRACK_ID = "track_id"


class _Placed(NamedTuple):
    """The extras of a page."""

    root: Any
    coordinates: Coordinates


class _Traced(NamedTuple):
    """A feature's new outline, which is in pixels until `finish`."""

    feature: dict[str, Any]
    polygons: list[np.ndarray]


class GeoJson(ShapeFormat):
    name = "geojson"
    suffixes = (".geojson", ".json")
    states_size = False
    lists_classes = False

    def recognise(self, path: Path) -> bool:
        return path.suffix.lower() == self.suffixes[0] or bool(_SIGNATURE.search(head(path)))

    def other_name(self, reference: RegionsRef) -> str:
        """As in slide.tif.geojson."""
        return reference.name.rpartition(".")[0]

    def parse(self, data: bytes, context: Mapping[str, Any]) -> Document:
        root = parse_json(data)
        if isinstance(root, dict) and root.get("type") in _AREAS:
            root = {"type": "Feature", "geometry": root, "properties": {}}
        features = root if isinstance(root, list) else [root] if root.get("type") == "Feature" else root["features"]
        if not isinstance(features, list) or not all(isinstance(feature, dict) for feature in features):
            raise ValueError("its features are not a list of objects")
        categories = alphabetical(_label(feature) for feature in features if _is_area(feature))
        return Document([Page("", None, features, categories)], categories, root)

    def stand_in(self, references: Sequence[RegionsRef]) -> Picture:
        documents = [self.load(reference.path, {}) for reference in references]
        systems = [_system(document.root) for document in documents]
        if len({system or WGS84 for system in systems}) > 1:
            first, second = (system or "longitude and latitude, or pixels" for system in systems)
            raise InputError(
                f"{references[1].path}: it is in {second}, but its truth in {first}; convert it with ogr2ogr"
            )
        return Extent.around([area for document in documents for area in _areas(document.pages[0])])

    def read(
        self, reference: RegionsRef, image: Picture | None, options: MaskOptions, context: Mapping[str, Any]
    ) -> Regions:
        document = self.load(reference.path, context)
        (page,) = document.pages
        with naming(reference.path):
            if image is None:
                raise InputError("GeoJSON states no image size; give its image")
            by_qupath = any(_qupath_type(feature) for feature in page.entries)
            coordinates = Coordinates.fitting(_areas(page), _system(document.root), image, by_qupath)
        categories = {**page.categories, **context.get("categories", {})}
        page = replace(page, categories=categories, extras=_Placed(document.root, coordinates))
        regions = super().read(reference._replace(page=page), image, options, context)
        return replace(regions, description=f"{self.name} ({'pixels' if coordinates.matrix is None else 'map'})")

    def identify(self, page: Page, index: int) -> str:
        name = page.entries[index].get("id")
        return f"feature {index + 1}" if name is None or str(name).startswith("Path") else str(name)

    def describe(self, page: Page, index: int) -> Tag:
        feature = page.entries[index]
        if not _is_area(feature):
            return Tag(self.identify(page, index), _label(feature), kind="other")
        properties = _properties(feature)
        plain = {key: value for key, value in properties.items() if isinstance(value, str | int | float)}
        return Tag(
            self.identify(page, index),
            track=properties.get(_TRACK_ID),
            vertices=sum(len(ring) - 1 for rings in _polygons(feature) for ring in rings),
            attributes={key: plain[key] for key in plain if key not in (*_CLASS_KEYS, *_QUPATH_TYPE_KEYS)},
            **category(page, _label(feature)),
        )

    def fill(self, page: Page, index: int, canvas: Canvas) -> Patch:
        return page.extras.coordinates.fill(_area(page.entries[index]))

    def blank(self, tag: Tag) -> Any:
        return {"type": "Feature", "geometry": None, "properties": {**tag.attributes, "class": tag.label}}

    def note(self, item: Object) -> Note:
        return Note(omitted=item.tag.background or item.tag.void)

    def tracked(self, entry: Any, track: int, copied: bool) -> Any:
        return {**entry, "properties": {**_properties(entry), _TRACK_ID: track}}

    def draw(self, entry: Any, patch: Patch, canvas: Canvas, vertices: int) -> list[Any]:
        return [_Traced(entry, canvas.trace(patch, vertices))]

    def finish(self, page: Page, sample: Sample, image: Picture, output: Output) -> Page:
        placed = page.extras or _Placed(_collection(on_map := Coordinates.of_image(image)), on_map)
        features = [
            _redrawn(entry, placed.coordinates, as_read=bool(page.extras)) if isinstance(entry, _Traced) else entry
            for entry in page.entries
        ]
        return replace(page, entries=features, extras=placed)

    def join(self, root: Any, pages: Sequence[Page]) -> bytes:
        root, features = pages[0].extras.root, pages[0].entries
        if isinstance(root, list) or root.get("type") == "Feature":
            root = features[0] if isinstance(root, dict) and features else features
        else:
            root = {**root, "features": features}
            if len(root.get("bbox") or ()) == 4 and (areas := _areas(pages[0])):
                root["bbox"] = shapely.total_bounds([*areas, shapely.box(*root["bbox"])]).tolist()
        return json.dumps(root, ensure_ascii=False).encode(errors="backslashreplace")

    def create(self, pages: Sequence[Page], categories: Categories, like: Any = None) -> bytes:
        return self.join(None, pages)


def _properties(feature: dict[str, Any]) -> dict[str, Any]:
    return properties if isinstance(properties := feature.get("properties"), dict) else {}


def _qupath_type(feature: dict[str, Any]) -> str:
    """Before version 0.3 it stood in the id."""
    properties, name = _properties(feature), str(feature.get("id"))
    old = name if name.endswith("Object") and name.startswith(("Path", "TMA")) else ""
    return next((properties[key] for key in _QUPATH_TYPE_KEYS if key in properties), old)


def _label(feature: dict[str, Any]) -> str:
    properties = {key.lower(): value for key, value in _properties(feature).items()}
    label = next((properties[key] for key in _CLASS_KEYS if properties.get(key) not in (None, "")), "object")
    if isinstance(label, dict):
        return str(label.get("name") or ": ".join(map(str, label.get("names") or ["object"])))
    return str(label)


def _is_area(feature: dict[str, Any]) -> bool:
    """Whether it outlines something in the image, which is a stack's first plane to QuPath."""
    geometry = feature.get("geometry")
    if not isinstance(geometry, dict) or geometry.get("type") not in _AREAS or _qupath_type(feature) in _QUPATH_GRIDS:
        return False
    plane = geometry.get("plane")
    return not (isinstance(plane, dict) and (plane.get("z") or plane.get("t")))


def _polygons(feature: dict[str, Any]) -> list[Any]:
    geometry = feature["geometry"]
    return [geometry["coordinates"]] if geometry["type"] == "Polygon" else geometry["coordinates"]


def _area(feature: dict[str, Any]) -> shapely.Geometry:
    polygons = [[np.array([point[:2] for point in ring], float) for ring in rings] for rings in _polygons(feature)]
    if not all(ring.shape[1:] == (2,) and len(ring) >= 3 for rings in polygons for ring in rings):
        raise ValueError("one of its rings is not three or more x, y pairs")
    if not all((np.abs(ring) < 1e15).all() for rings in polygons for ring in rings):
        raise ValueError("a coordinate is missing or not a number")
    return shapely.MultiPolygon([(rings[0], rings[1:]) for rings in polygons if rings])


def _areas(page: Page) -> list[shapely.Geometry]:
    areas = []
    for feature in filter(_is_area, page.entries):
        with suppress(*MALFORMED):  # it fails later, by itself
            areas.append(_area(feature))
    return [area for area in areas if not area.is_empty]


def _system(root: Any) -> str | None:
    """The name in a `crs` member, which GDAL writes for all but longitude and latitude."""
    crs = root.get("crs") if isinstance(root, dict) else None
    if not crs:
        return None
    stated = _properties(crs) if isinstance(crs, dict) else {"name": crs}
    name = f"EPSG:{stated['code']}" if "code" in stated else str(stated.get("name", crs)).strip()
    return WGS84 if name.upper().endswith("CRS84") else f"EPSG:{code[1]}" if (code := _EPSG.search(name)) else name


def _collection(coordinates: Coordinates) -> dict[str, Any]:
    root: dict[str, Any] = {"type": "FeatureCollection"}
    if coordinates.matrix is not None and coordinates.epsg and f"EPSG:{coordinates.epsg}" != WGS84:
        root["crs"] = {"type": "name", "properties": {"name": f"urn:ogc:def:crs:EPSG::{coordinates.epsg}"}}
    return root


def _redrawn(traced: _Traced, coordinates: Coordinates, as_read: bool) -> dict[str, Any]:
    """`as_read` says that the feature was read on this very image."""
    feature, given = dict(traced.feature), traced.feature["geometry"] or {}
    area = coordinates.area(traced.polygons, _area(feature) if as_read else None)
    parts = [shapely.geometry.mapping(part)["coordinates"] for part in shapely.get_parts(area) if not part.is_empty]
    single = len(parts) == 1 and given.get("type") != "MultiPolygon"
    kept = {key: value for key, value in given.items() if key not in ("isEllipse", "bbox")}
    feature["geometry"] = {**kept, "type": _AREAS[not single], "coordinates": parts[0] if single else parts}
    if "bbox" in feature:
        feature["bbox"] = area.bounds
    if not given and coordinates.matrix is None:
        properties = dict(feature["properties"])
        classification = {"name": properties.pop("class")}
        feature["properties"] = {**properties, "objectType": "annotation", "classification": classification}
    elif not as_read and coordinates.matrix is not None:
        feature["properties"] = {k: v for k, v in _properties(feature).items() if k not in _QUPATH_TYPE_KEYS}
    return feature


FORMAT = GeoJson()

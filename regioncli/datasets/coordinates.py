"""Between an image's pixels and coordinates that may be a map's, for geometries as Shapely holds them."""

import math
from dataclasses import dataclass

import numpy as np
import shapely

from regioncli.datasets.model import Size
from regioncli.datasets.patches import NOTHING, cropped
from regioncli.errors import InputError
from regioncli.files.geo import epsg_code, map_transform
from regioncli.files.images import Picture
from regioncli.polygons import wound_around
from regioncli.results import Patch

WGS84 = "EPSG:4326"
_DIGITS_WITHIN_A_PIXEL = 3
_SNAP_TO_EDGE = 1.0  # pixels
_LARGEST_PIXEL_COORDINATE, _STAND_IN_SIDE = 8192, 4096


@dataclass(frozen=True)
class Coordinates:
    """`matrix` takes (column, row, 1), from the corner of the image, to the map. Without it, they are pixels."""

    size: Size
    matrix: np.ndarray | None = None
    epsg: int | None = None

    @classmethod
    def of_image(cls, image: Picture) -> "Coordinates":
        """Its map's, if it is georeferenced."""
        return cls((image.pixels.shape[0], image.pixels.shape[1]), map_transform(image.geo), epsg_code(image.geo))

    @classmethod
    def fitting(
        cls, areas: list[shapely.Geometry], system: str | None, image: Picture, known_pixels: bool
    ) -> "Coordinates":
        """Those in which `areas` lie on the image. `system` is the one that their file names, if any."""
        on_map = cls.of_image(image)
        if isinstance(image, Extent):
            return cls(on_map.size, image.matrix)
        pixels, own = cls(on_map.size), on_map.epsg and f"EPSG:{on_map.epsg}"
        if not system and known_pixels:
            return pixels._holding(areas, image)
        if not system and areas and not (on_map.matrix is not None and on_map.touches(areas)):
            could_be_degrees = (np.abs(shapely.total_bounds(areas)) <= (180, 90, 180, 90)).all()
            if could_be_degrees and (on_map.matrix is not None or _are_tiny(areas)):
                system = WGS84  # which is what GeoJSON means when it names none
            elif pixels.touches(areas):
                return pixels._holding(areas, image)
        if system and on_map.matrix is None:
            raise InputError(
                f"its coordinates are in {system}, but {image.path} has no georeferencing; give the GeoTIFF"
            )
        if system and own and system != own:
            raise InputError(
                f"its coordinates are in {system}, but {image.path} is in {own}; "
                f"convert them with `ogr2ogr -t_srs {own} new.geojson old.geojson`"
            )
        if areas and not on_map.touches(areas):
            raise InputError(
                f"none of its polygons lies on {image.path}: they span {_span(shapely.total_bounds(areas))}"
                f"{f' in {system}' if system else ''}, and the image {_span(on_map.footprint.bounds)}; "
                "check that they belong together, in one coordinate system"
            )
        return on_map

    @property
    def footprint(self) -> shapely.Geometry:
        return self._placed(shapely.box(0, 0, *self.size[::-1]))

    def touches(self, areas: list[shapely.Geometry]) -> bool:
        return bool(shapely.intersects(self.footprint, shapely.envelope(areas)).any())

    def fill(self, area: shapely.Geometry) -> Patch:
        """As GDAL does it: a pixel is inside when its centre is."""
        if self.matrix is not None:
            inverse, origin = np.linalg.inv(self.matrix[:, :2]), self.matrix[:, 2]
            area = shapely.transform(area, lambda points: (points - origin) @ inverse.T)
        if (area := _valid(area)).is_empty:
            return NOTHING
        low, high = np.reshape(area.bounds, (2, 2)).clip(0, self.size[::-1])
        corner = low.astype(int)
        rings = shapely.get_rings(shapely.get_parts(shapely.orient_polygons(area, exterior_cw=True)))
        shape = (np.ceil(high).astype(int) - corner)[::-1]
        inside = wound_around([shapely.get_coordinates(ring) - corner - 0.5 for ring in rings], tuple(shape))
        return cropped(inside, int(corner[1]), int(corner[0]))

    def area(self, polygons: list[np.ndarray], given: shapely.Geometry | None) -> shapely.Geometry:
        """A valid area from traced polygons. What the `given` one had beyond the image's edge stays."""
        beyond = shapely.MultiPolygon() if given is None else _valid(given).difference(self.footprint)
        if not beyond.is_empty:  # a simplified outline may stop just short of the edge, which would leave a slit
            end = np.array(self.size[::-1])
            polygons = [np.where(each > end - _SNAP_TO_EDGE, end, each * (each >= _SNAP_TO_EDGE)) for each in polygons]
        area = _valid(self._placed(shapely.MultiPolygon([shapely.Polygon(polygon) for polygon in polygons])))
        pixel = 1 if self.matrix is None else math.sqrt(abs(np.linalg.det(self.matrix[:, :2])))
        grid = 10.0 ** (math.floor(math.log10(pixel)) - _DIGITS_WITHIN_A_PIXEL)
        if not beyond.is_empty:
            area = _valid(shapely.union(area, beyond, grid_size=grid))
        return shapely.orient_polygons(shapely.set_precision(area, grid))

    def _holding(self, areas: list[shapely.Geometry], image: Picture) -> "Coordinates":
        """A map's polygons may reach far beyond a tile, but pixels that do were counted on another image."""
        boxes = shapely.envelope(areas)
        if areas and 2 * shapely.area(shapely.intersection(boxes, self.footprint)).sum() < shapely.area(boxes).sum():
            raise InputError(
                f"its polygons span {_span(shapely.total_bounds(areas))}, mostly outside the {self.size[1]} x "
                f"{self.size[0]} pixels of {image.path}; give the image that they were drawn on, uncropped and unscaled"
            )
        return self

    def _placed(self, area: shapely.Geometry) -> shapely.Geometry:
        matrix = self.matrix
        return (
            area if matrix is None else shapely.transform(area, lambda points: points @ matrix[:, :2].T + matrix[:, 2])
        )


@dataclass(frozen=True)
class Extent(Picture):
    """A blank image that spans some areas, in whatever coordinates they have."""

    matrix: np.ndarray | None = None

    @classmethod
    def around(cls, areas: list[shapely.Geometry]) -> "Extent":
        """What may be pixels is kept so, and anything else is scaled."""
        low, high = shapely.total_bounds(areas or [shapely.box(0, 0, 1, 1)]).reshape(2, 2)
        matrix = None
        if high.max() > _LARGEST_PIXEL_COORDINATE or high.min() <= 0 or (areas and _are_tiny(areas)):
            step = (high - low).max() / _STAND_IN_SIDE or 1
            matrix, high = np.column_stack([np.eye(2) * step, low]), (high - low) / step
        return cls(np.broadcast_to(np.uint8(0), (high[::-1] + 1).astype(int)), matrix=matrix)


def _are_tiny(areas: list[shapely.Geometry]) -> bool:
    """Whether most would be smaller than a pixel."""
    corners = shapely.bounds(areas)
    return bool(np.median((corners[:, 2:] - corners[:, :2]).max(axis=1)) < 1)


def _valid(area: shapely.Geometry) -> shapely.Geometry:
    """Without crossings, parts that have no area, or the cuts by which holes hang on an outline."""
    # Mending all the parts at once is slow, and needed only if they overlap.
    for whole in (False, True):
        if area.geom_type == "MultiPolygon" and area.is_valid:
            break
        parts = np.array([area]) if whole else shapely.get_parts(area)
        broken = ~shapely.is_valid(parts)
        parts[broken] = shapely.make_valid(parts[broken], method="structure", keep_collapsed=False)
        parts = shapely.get_parts(parts)
        area = shapely.MultiPolygon(parts[shapely.area(parts) > 0].tolist())
    return area


def _span(bounds: tuple[float, ...]) -> str:
    return "x {0:.8g} to {2:.8g} and y {1:.8g} to {3:.8g}".format(*bounds)

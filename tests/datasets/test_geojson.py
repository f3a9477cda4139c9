import json

import numpy as np
import pytest
import shapely
import tifffile
from scipy.ndimage import gaussian_filter
from shapely.geometry import mapping, shape

from regioncli.datasets.canvas import Canvas
from regioncli.datasets.coordinates import Coordinates
from regioncli.datasets.patches import cropped, seen_through
from tests.adaptive.scenes import iou
from tests.datasets.discs import CUT, DISC, IMAGE, RING, SIZE, circle, fail, objects, rows, saved, succeed

PIXELS = np.array([[1.0, 0, 0], [0, 1, 0]])
UTM = np.array([[0.5, 0, 733601], [0, -0.5, 3725139]])
TURNED = np.array([[0.4, 0.3, 733601], [0.3, -0.4, 3725139]])
DEGREES = np.array([[2.7e-6, 0, 11.5], [0, -2.7e-6, 48.1]])
CRS = {"type": "name", "properties": {"name": "urn:ogc:def:crs:EPSG::32616"}}
ROUGH = [
    shapely.Polygon(circle(52, 61, 44), [circle(52, 61, 13)]),
    shapely.MultiPolygon([shapely.Polygon(circle(132, 42, 28)), shapely.Polygon(circle(196, 91, 27))]),
]


def geotiff(path, pixels, matrix=UTM, epsg=32616):
    full = np.eye(4)
    full[:2, [0, 1, 3]] = matrix
    keys = (1, 1, 0, 2, 1024, 0, 1, 2 if epsg == 4326 else 1, 2048 if epsg == 4326 else 3072, 0, 1, epsg)
    path.parent.mkdir(exist_ok=True)
    tifffile.imwrite(path, pixels, extratags=[(34264, "d", 16, full.ravel().tolist()), (34735, "H", len(keys), keys)])
    return path


def placed(area, matrix):
    return shapely.transform(area, lambda points: points @ matrix[:, :2].T + matrix[:, 2])


def burnt(area, matrix):
    """The pixels whose centres GEOS finds inside."""
    down, across = np.indices(SIZE) + 0.5
    return shapely.contains_xy(area, *np.tensordot(matrix, [across, down, np.ones(SIZE)], 1))


def collection(matrix, properties=None, **members):
    areas = [*ROUGH, shapely.box(400, 0, 450, 40), shapely.Point(3, 4)]
    features = [
        {"type": "Feature", "id": at, "geometry": mapping(placed(area, matrix)), "properties": properties}
        for at, area in enumerate(areas)
    ]
    return json.loads(json.dumps({"type": "FeatureCollection", "name": "roofs", **members, "features": features}))


@pytest.mark.parametrize(
    ("matrix", "epsg", "members"),
    [(UTM, 32616, {"crs": CRS}), (UTM, 32616, {}), (TURNED, 32616, {"crs": CRS}), (DEGREES, 4326, {})],
)
def test_map_polygons_are_refined_and_all_else_is_kept(tmp_path, matrix, epsg, members):
    image, given = geotiff(tmp_path / "a.tif", IMAGE, matrix, epsg), collection(matrix, {"é": [1, None]}, **members)
    succeed("refine", image, saved(tmp_path / "a.geojson", given), "-o", tmp_path / "out.geojson")
    written = json.loads((tmp_path / "out.geojson").read_bytes())
    ring, pair = (shape(feature["geometry"]) for feature in written["features"][:2])
    assert iou(burnt(ring, matrix), RING) > 0.97 and iou(burnt(pair, matrix), DISC | CUT) > 0.96
    assert ring.is_valid and ring.exterior.is_ccw and len(ring.interiors) == 1
    assert pair.is_valid and len(pair.geoms) == 2
    beyond = placed(shapely.box(200, 0, 300, 200), matrix)
    assert (pair & beyond).area / (placed(ROUGH[1], matrix) & beyond).area == pytest.approx(1, 1e-3)
    for index in (0, 1):
        written["features"][index]["geometry"] = given["features"][index]["geometry"]
    assert written == given


@pytest.mark.parametrize("georeferenced", [False, True])
@pytest.mark.parametrize("as_list", [False, True])
def test_qupaths_objects_are_in_pixels(tmp_path, georeferenced, as_list):
    image = geotiff(tmp_path / "i/a.tif", IMAGE) if georeferenced else saved(tmp_path / "i/a.tif", IMAGE)
    properties = {"objectType": "annotation", "classification": {"names": ["Tumor", "Positive"], "color": [1, 2, 3]}}
    given = collection(PIXELS, properties)
    given["features"][0]["geometry"] |= {"isEllipse": True, "plane": {"c": -1, "z": 0, "t": 0}}
    given["features"][1]["geometry"]["plane"] = {"c": -1, "z": 3, "t": 0}
    saved(tmp_path / "m/a.tif.geojson", given["features"] if as_list else given)
    succeed("refine", image.parent, tmp_path / "m", "-o", tmp_path / "out")
    written = json.loads((tmp_path / "out/a.tif.geojson").read_bytes())
    first, *others = written if as_list else written["features"]
    assert iou(burnt(shape(first["geometry"]), PIXELS), RING) > 0.97
    assert (first["properties"], set(first["geometry"])) == (properties, {"type", "coordinates", "plane"})
    assert others == given["features"][1:]
    assert rows(tmp_path / "out/report.csv")[0]["label"] == "Tumor: Positive"


@pytest.mark.parametrize(
    ("given", "epsg", "named"),
    [
        (collection(UTM, crs=CRS), 32617, ["EPSG:32616", "EPSG:32617", "ogr2ogr"]),
        (collection(DEGREES), 32616, ["EPSG:4326", "EPSG:32616"]),
        (collection(DEGREES, crs={"properties": {"name": "urn:ogc:def:crs:OGC:1.3:CRS84"}}), 32616, ["EPSG:4326"]),
        (collection(UTM, crs=CRS), None, ["EPSG:32616", "no georeferencing"]),
        (collection(DEGREES), None, ["EPSG:4326", "no georeferencing"]),
        (collection(UTM + np.array([0, 0, 9000])), 32616, ["none of its polygons"]),
        (collection(PIXELS * 2, {"objectType": "annotation"}), None, ["mostly outside", "unscaled"]),
    ],
)
def test_other_coordinates_than_the_images_are_refused_by_name(tmp_path, given, epsg, named):
    image = geotiff(tmp_path / "a.tif", IMAGE, UTM, epsg) if epsg else saved(tmp_path / "a.tif", IMAGE)
    said = fail("refine", image, saved(tmp_path / "a.geojson", given), "-o", tmp_path / "out.geojson")
    assert [words for words in [*named, "a.geojson"] if words not in said] == []
    assert not (tmp_path / "out.geojson").exists()


@pytest.mark.parametrize("matrix", [UTM, PIXELS])
def test_a_class_raster_becomes_polygons_of_the_same_pixels(tmp_path, matrix):
    write = geotiff if matrix is UTM else saved
    image, mask = write(tmp_path / "a.tif", IMAGE), write(tmp_path / "m.tif", np.uint8(RING * 3 + (DISC | CUT) * 7))
    succeed("refine", image, mask, "-o", tmp_path / "out.tif")
    succeed("refine", image, mask, "-o", tmp_path / "out", "--format", "geojson", "--tolerance", 0)
    written, classes = json.loads((tmp_path / "out/a.geojson").read_bytes()), tifffile.imread(tmp_path / "out.tif")
    assert written.get("crs") == (CRS if matrix is UTM else None)
    for number, feature in zip((3, 7), written["features"], strict=True):
        for_qupath = {"objectType": "annotation", "classification": {"name": str(number)}}
        assert feature["properties"] == ({"class": str(number)} if matrix is UTM else for_qupath)
        np.testing.assert_array_equal(burnt(shape(feature["geometry"]), matrix), classes == number)
    for pair in (["out/a.geojson", "out.tif"], ["out.tif", "out/a.geojson"]):
        succeed("evaluate", *(tmp_path / name for name in pair), "--report", tmp_path / "scores.csv")
        assert rows(tmp_path / "scores.csv")[0]["iou"] == "1.0"


@pytest.mark.parametrize("matrix", [UTM, DEGREES, PIXELS])
def test_two_files_are_compared_without_an_image(tmp_path, matrix):
    first, second = shapely.box(10, 10, 50, 50), shapely.box(20, 10, 80, 50)
    paths = [
        saved(tmp_path / f"{at}.geojson", mapping(placed(area, matrix))) for at, area in enumerate([second, first])
    ]
    succeed("evaluate", *paths, "--report", tmp_path / "scores.csv")
    assert float(rows(tmp_path / "scores.csv")[0]["iou"]) == pytest.approx(3 / 7, abs=1e-3)


def test_a_damaged_feature_fails_alone_and_is_copied(tmp_path):
    given = collection(PIXELS)
    given["features"][1]["geometry"]["coordinates"][0][0][2] = [None, 4]
    image = saved(tmp_path / "a.png", IMAGE)
    assert "not a number" in fail("refine", image, saved(tmp_path / "a.json", given), "-o", tmp_path / "out.json")
    assert json.loads((tmp_path / "out.json").read_bytes())["features"][1] == given["features"][1]
    assert iou(objects(tmp_path / "out.json", image)[0][1], RING) > 0.97


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("tolerance", [0, None, 3])
def test_any_mask_gives_a_valid_area_that_fills_as_in_geos(seed, tolerance):
    mask = gaussian_filter(np.random.default_rng(seed).normal(size=(40, 50)), seed / 2) > 0
    coordinates = Coordinates(SIZE, TURNED)
    area = coordinates.area(Canvas(SIZE, SIZE, tolerance=tolerance).trace(cropped(mask, 7, 9)), None)
    filled = seen_through(coordinates.fill(area), 0, 0, SIZE)
    assert area.is_valid
    assert iou(filled[7:47, 9:59], mask) >= {0: 1, None: 0.95, 3: 0.6}[tolerance]
    assert np.mean(filled != burnt(area, TURNED)) <= (0 if tolerance == 0 else 0.002)

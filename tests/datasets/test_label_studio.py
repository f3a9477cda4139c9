import copy
import json

import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis.extra.numpy import array_shapes, arrays

from regioncli.datasets.brush import decode_brush, encode_brush
from tests.adaptive.scenes import grown, iou
from tests.datasets.discs import CUT, DISC, IMAGE, RING, SIZE, circle, fail, objects, rows, saved, succeed

# Made by encode_rle of label-studio-sdk: 4 x 3 pixels of a red stroke at 70% opacity, one of them at its faint rim.
STROKE = list(bytes.fromhex("00000030391bfc7657c000c884780b2032211e02caf80019108f0050"))
PERCENT = 100 / np.array(SIZE[::-1])


def result(name, kind, **value):
    size = {"original_width": SIZE[1], "original_height": SIZE[0], "image_rotation": 0}
    return {"id": name, "type": kind, "from_name": kind, "to_name": "image", "value": value, **size}


def task(results, image="/data/upload/7/0a1b2c3d-a.png", **more):
    return {"id": 5, "data": {"note": "x", "img": image}, "annotations": [{"id": 9, "result": results}], **more}


POINTS = (circle(132, 42, 28) * PERCENT).tolist()
RESULTS = [
    result("p", "polygon", points=POINTS),
    result("p", "labels", points=POINTS, labels=["disc"]),
    result("p", "textarea", points=POINTS, text=["é"]),
    result("b", "brushlabels", format="rle", rle=encode_brush(grown(RING, 2)), brushlabels=["ring"]),
    result("r", "rectanglelabels", x=85, y=54, width=15, height=43, rotation=0, rectanglelabels=["disc"]),
    result("k", "keypointlabels", x=5, y=5, width=0.3, keypointlabels=["tip"]),
    {"type": "relation", "from_id": "p", "to_id": "b", "direction": "right"},
]


def test_a_brush_is_read_as_label_studio_wrote_it():
    assert np.argwhere(decode_brush(STROKE, (3, 4))).tolist() == [[0, 0], [1, 1], [1, 2]]
    assert decode_brush([f"{byte}.0" for byte in STROKE], (3, 4)).sum() == 3
    for damaged, size in [(STROKE[:-9], (3, 4)), (STROKE, (4, 4)), ([300], (3, 4)), (10**12, (3, 4))]:
        with pytest.raises(ValueError, match="its brush"):
            decode_brush(damaged, size)


def test_values_listed_one_by_one_are_read():
    listed = "".join(f"{value:08b}" for value in (9, 9, 255, 9, 9, 9, 0))
    bits = f"{8:032b}{7:05b}0010001101111111" + f"100000{9:08b}" + f"000110{listed}"
    assert decode_brush(np.packbits(np.array(list(bits), int)).tolist(), (1, 2)).tolist() == [[True, False]]


@settings(derandomize=True, deadline=None, max_examples=40)
@given(arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=300)))
def test_any_mask_survives_the_brush(mask):
    np.testing.assert_array_equal(decode_brush(encode_brush(mask), mask.shape), mask)


def test_regions_are_refined_and_all_else_is_kept(tmp_path):
    image = saved(tmp_path / "images/a.png", IMAGE)
    tasks = [task(RESULTS, predictions=[{"result": RESULTS}]), {"data": {"img": "b.png"}, "annotations": []}]
    tasks[0]["annotations"].append({"was_cancelled": True, "result": RESULTS[:1]})
    succeed("refine", image.parent, saved(tmp_path / "export.json", tasks), "-o", tmp_path / "out.json")
    (first, disc), (second, ring), _ = objects(tmp_path / "out.json", image)
    assert (first, second) == ("disc", "ring") and min(iou(disc, DISC), iou(ring, RING)) > 0.96
    written, expected = json.loads((tmp_path / "out.json").read_bytes()), json.loads(json.dumps(tasks))
    found, results = (each[0]["annotations"][0]["result"] for each in (written, expected))
    for each in results[:3]:
        each["value"] |= {"points": found[0]["value"]["points"], "closed": True}
    results[3]["value"]["rle"] = found[3]["value"]["rle"]
    assert written == expected


def test_a_rectangle_becomes_a_polygon_of_the_projects_own_control(tmp_path):
    polygon = result("p", "polygonlabels", points=POINTS, polygonlabels=["disc"])
    image, export = saved(tmp_path / "a.png", IMAGE), saved(tmp_path / "export.json", [task([polygon, RESULTS[4]])])
    succeed("refine", image, export, "-o", tmp_path / "out.json", "--from-boxes")
    box = json.loads((tmp_path / "out.json").read_bytes())[0]["annotations"][0]["result"][1]
    assert (box["id"], box["type"], box["from_name"]) == ("r", "polygonlabels", "polygonlabels")
    assert set(box["value"]) == {"points", "closed", "polygonlabels"}
    assert iou(objects(tmp_path / "out.json", image)[1][1], CUT) > 0.9


def test_rectangles_turn_about_their_corner_and_ellipses_about_their_centre(tmp_path):
    shapes = [
        result("r", "rectanglelabels", x=25, y=10, width=30, height=25, rotation=30, rectanglelabels=["a"]),
        result("e", "ellipselabels", x=50, y=50, radiusX=20, radiusY=10, rotation=60, ellipselabels=["a"]),
    ]
    ellipse = shapely.affinity.scale(shapely.Point(100, 60).buffer(1), 40, 12)
    expected = shapely.affinity.rotate(shapely.box(50, 12, 110, 42), 30, (50, 12)), shapely.affinity.rotate(ellipse, 60)
    found = objects(saved(tmp_path / "export.json", [task(shapes)]), saved(tmp_path / "a.png", IMAGE))
    for (_, mask), area in zip(found, expected, strict=True):
        assert iou(mask, shapely.contains_xy(area, *np.indices(SIZE)[::-1] + 0.5)) > 0.98


@pytest.mark.parametrize(
    "address",
    [
        "/data/upload/1/9f8e7d6c-my a.png",
        "/data/local-files/?d=sets/images/my%20a.png",
        "s3://bucket/images/my a.png",
        "https://example.org/images/my%20a.png?signature=1.jpg",
        "C:\\images\\my a.png",
    ],
)
def test_images_are_found_by_any_address_and_predictions_stand_in(tmp_path, address):
    saved(tmp_path / "images/my a.png", IMAGE)
    export = saved(tmp_path / "export.json", {"data": {"image": address}, "predictions": [{"result": RESULTS[:2]}]})
    succeed("refine", tmp_path / "images", export, "-o", tmp_path / "out.json")
    assert [(row["image"], row["status"]) for row in rows(tmp_path / "out.report.csv")] == [("my a.png", "ok")]


def test_the_newest_annotation_is_the_one_read(tmp_path):
    both = task(RESULTS[:2])
    both["annotations"].append({**copy.deepcopy(both["annotations"][0]), "result": RESULTS[3:4]})
    both["annotations"][0]["created_at"], both["annotations"][1]["created_at"] = "2024-05-02", "2024-05-01"
    found = objects(saved(tmp_path / "export.json", [both]), saved(tmp_path / "a.png", IMAGE))
    assert [label for label, _ in found] == ["disc"]


def test_masks_become_tasks(tmp_path):
    image, mask = saved(tmp_path / "a b.png", IMAGE), saved(tmp_path / "m.png", np.uint8(RING + 2 * (DISC | CUT)))
    succeed("refine", image, mask, "-o", tmp_path / "out.json", "--format", "label-studio")
    (written,) = json.loads((tmp_path / "out.json").read_bytes())
    assert written["data"] == {"image": "/data/local-files/?d=a%20b.png"}
    assert [each["id"] for each in written["annotations"][0]["result"]] == ["region1", "region2"]
    (_, ring), (_, pair) = objects(tmp_path / "out.json", image)
    assert min(iou(ring, RING), iou(pair, DISC | CUT)) > 0.96


def test_json_min_is_refused_by_name(tmp_path):
    export = saved(tmp_path / "export.json", [{"image": "a.png", "annotation_id": 1, "label": [{"points": POINTS}]}])
    assert "JSON-MIN" in fail("refine", saved(tmp_path / "a.png", IMAGE), export, "-o", tmp_path / "out.json")

"""Files are read as their own tools mean them, and written so that those tools take them."""

import base64
import json
import tracemalloc
from pathlib import Path
from xml.etree import ElementTree

import cv2
import numpy as np
import pytest
import yaml
from PIL import Image
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO

from benchmarks.small_inputs import disc_image, disc_region, encoded, rough_disc, save
from regioncli.datasets import outlines, patches, splicing
from tests.annotations.oracles import UNREFINED, coco_pixels, iou, rows, yolo_points
from tests.annotations.test_command import POLYGON, ROUGH, SIZE, YOLO_LINE, coco, cvat, labelme
from tests.batch.running import invoke, run_here


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    save(tmp_path / "images/disc.png", disc_image())
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("regioncli.jobs.pool.run_locally", run_here)


def write(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(content if isinstance(content, str) else json.dumps(content))
    return name


def run(*arguments, status=0):
    done = invoke(*arguments)
    assert done.exit_code == status, done.output
    return done


def refine(*arguments, status=0):
    return run("refine", "images", *arguments, status=status)


def load(path):
    return np.asarray(Image.open(path))


def trainable(description):
    """Each split's labels by image, found and checked by the rules of Ultralytics' `verify_image_label`."""
    data, found = yaml.safe_load(Path(description).read_bytes()), {}
    assert "path" not in data
    for split in data.keys() & {"train", "val", "test"}:
        place = (Path(description).parent / data[split]).resolve()
        listed = (
            [place.parent / line for line in place.read_text().split()] if place.is_file() else place.rglob("*.png")
        )
        for image in listed:
            assert Image.open(image).size
            label = Path("/labels/".join(str(image).rsplit("/images/", 1))).with_suffix(".txt")
            lines = [line.split() for line in label.read_text().splitlines()] if label.exists() else []
            assert all(len(line) > 6 and len(line) % 2 and int(line[0]) < len(data["names"]) for line in lines)
            assert all(0 <= float(number) <= 1 for line in lines for number in line[1:])
            found[split, image.name] = lines
    assert {"train", "val"} <= {split for split, _ in found}
    return found


BOX = f"0 {40.5 / 96:.6f} {29.5 / 64:.6f} {41 / 96:.6f} {41 / 64:.6f}"


@pytest.mark.parametrize(
    "line",
    [
        f"{BOX} 0.3 0.2 2 0.55 0.3 1 0 0 0 0.4 0.7 2",
        f"{BOX} 0.3 0.2 0.55 0.3 0.4 0.7",
        f"{BOX} 0.3 0.2 0.98 0.55 0.3 0.91 0.4 0.7 0.6 0.87",
        "0 0.4 0.1 0.65 0.4 0.45 0.8 0.2 0.5",
    ],
    ids=["pose", "pose without visibility", "predicted pose", "oriented box"],
)
def test_yolo_poses_and_oriented_boxes_stay_what_they_are(line):
    refine(write("labels/disc.txt", line + "\n"), "-o", "out")
    assert (Path("out/disc.txt").read_text(), rows(Path("out/report.csv"))[0]["status"]) == (line + "\n", "kept")


@pytest.mark.parametrize("track", ["1", "12"])
@pytest.mark.parametrize("shape", [BOX, YOLO_LINE], ids=["box", "polygon"])
def test_a_yolo_row_keeps_its_confidence_and_track_id(shape, track):
    refine(write("labels/disc.txt", f"{shape} 0.87 {track}\n"), "-o", "out")
    line, *tail = Path("out/disc.txt").read_text().rsplit(maxsplit=2)
    assert tail == ["0.87", track]
    assert iou(coco_pixels([yolo_points(line, SIZE).ravel().tolist()], SIZE), disc_region()) > 0.9


def test_a_conversion_to_yolo_is_a_set_to_train_on_without_crowds():
    crowd = coco_mask.encode(np.asfortranarray(disc_region(30, 5), np.uint8))
    crowd = {"segmentation": {**crowd, "counts": crowd["counts"].decode()}, "iscrowd": 1}
    given = write("in.json", coco({"segmentation": [POLYGON]}, {"bbox": [1, 1, 9, 9]}, crowd))
    refine(given, "-o", "out", "--format", "yolo", *UNREFINED)
    polygon, _ = trainable("out/dataset.yaml")["train", "disc.png"]
    np.testing.assert_allclose(yolo_points(" ".join(polygon), SIZE), ROUGH, atol=1e-3)
    assert [row["status"] for row in rows(Path("out/report.csv"))] == ["ok", "kept", "omitted"]
    refine(given, "-o", "masks", "--format", "png", *UNREFINED)
    assert np.unique(load("masks/disc.png")).tolist() == [0, 1, 255]


def test_labels_written_beside_their_images_need_no_links():
    refine(write("in.json", PLAIN := coco({"segmentation": [POLYGON]})), "-o", "labels", "--format", "yolo", *UNREFINED)
    assert len(trainable("labels/dataset.yaml")["val", "disc.png"]) == len(PLAIN["annotations"])
    assert not list(Path("labels").glob("*.png"))


def test_labelmes_void_and_background_are_no_objects():
    square = [[0, 0], [9, 0], [9, 9], [0, 9]]
    hole = {"points": [[40, 26], [46, 26], [46, 32], [40, 32]], "label": "_background_"}
    write("labels/disc.json", labelme({"points": ROUGH.tolist()}, {"points": square, "label": "__ignore__"}, hole))
    refine("labels", "-o", "masks", "--format", "png", *UNREFINED)
    assert load("masks/disc.png")[[20, 5, 29], [43, 5, 43]].tolist() == [1, 255, 0]
    refine("labels", "-o", "out", "--format", "yolo", *UNREFINED)
    assert len(trainable("out/dataset.yaml")["train", "disc.png"]) == 1
    assert yaml.safe_load(Path("out/dataset.yaml").read_bytes())["names"] == {0: "円盤"}


def test_colours_become_classes_from_0_in_all_files_alike():
    red, green = np.zeros((2, *SIZE, 3), np.uint8)
    red[rough_disc() > 0], red[:9, :9], green[rough_disc() > 0] = (255, 0, 0), (0, 255, 0), (255, 0, 0)
    save(Path("masks/disc.png"), red)
    save(Path("masks/other.png"), green)
    save(Path("images/other.png"), disc_image())
    refine("masks", "-o", "out", "--format", "yolo", *UNREFINED)
    found = trainable("out/dataset.yaml")
    assert [[line[0] for line in found["train", name]] for name in ("disc.png", "other.png")] == [["0", "1"], ["1"]]
    assert yaml.safe_load(Path("out/dataset.yaml").read_bytes())["names"] == {0: "#00ff00", 1: "#ff0000"}


@pytest.mark.parametrize(
    ("description", "images"),
    [
        ("path: ../datasets/coco8\ntrain: images/train\nval: images/val\ntest:\n", ("images/train", "images/val")),
        ("train: ../train/images\nval: ../valid/images\ntest: ../test/images\n", ("train/images", "valid/images")),
        ("train: /content/set/train/images\nval: C:\\set\\valid\\images\n", ("train/images", "valid/images")),
        ("train: train.txt\nval: images/val\n", ("images/train", "images/val")),
    ],
)
@pytest.mark.parametrize("given", ["set/data.yaml", "set"])
def test_a_whole_detection_set_becomes_a_segmentation_set(description, images, given):
    write("set/data.yaml", f"{description}nc: 1\nnames: ['no']\nroboflow:\n  version: 3\n")
    write("set/train.txt", "./images/train/a.png\n/old/images/train/empty.png\n")
    for folder, name in zip(images, "ab", strict=True):
        save(Path(f"set/{folder}/{name}.png"), disc_image())
        write(f"set/{folder.replace('images', 'labels')}/{name}.txt", BOX)
    save(Path(f"set/{images[0]}/empty.png"), disc_image())
    for _ in range(2):
        assert run("refine", given, "-o", "out").output == ""
    found = trainable("out/data.yaml")
    assert {key: len(lines) for key, lines in found.items()} == {
        ("train", "a.png"): 1,
        ("train", "empty.png"): 0,
        ("val", "b.png"): 1,
    }
    assert (
        yaml.safe_load(Path("out/data.yaml").read_text()).items()
        >= {"names": ["no"], "nc": 1, "roboflow": {"version": 3}}.items()
    )
    assert Path("out", images[1], "b.png").read_bytes() == Path("set", images[1], "b.png").read_bytes()


def test_names_are_found_in_any_yaml_file_and_a_change_to_them_counts():
    write("labels/disc.txt", YOLO_LINE)
    for name in ("ball", "disc"):
        write("coco8-seg.yaml", f"train: images\nnames:\n  0: a\n  1: {name}\n")
        refine("labels", "-o", "out.json", *UNREFINED)
        assert json.loads(Path("out.json").read_text())["categories"][1]["name"] == name


def test_labels_that_regioncli_wrote_are_read_beside_others():
    for split in ("train", "val"):
        save(Path(f"set/{split}/disc.png"), disc_image())
    write("labels/val/disc.txt", YOLO_LINE)
    run("refine", "set/train", "labels/val", "-o", "labels/train", *UNREFINED)
    run("refine", "set", "labels", "-o", "out", *UNREFINED)
    assert [row["status"] for row in rows(Path("out/report.csv"))] == ["ok", "ok"]


def test_labelme_finds_the_image_from_the_output():
    refine(write("in.json", coco({"segmentation": [POLYGON]})), "-o", "far/away", "--format", "labelme", *UNREFINED)
    root = json.loads(Path("far/away/disc.json").read_text())
    assert (Path("far/away", root["imagePath"]).samefile("images/disc.png"), root["imageData"]) == (True, None)


def test_shapes_lie_where_their_tools_draw_them():
    stamp = base64.b64encode(encoded(np.ones((5, 5), np.uint8), ".png")).decode()
    dragged = {"points": [[10.7, 20.6], [14.7, 24.6]], "shape_type": "mask", "mask": stamp}
    write("labels/disc.json", labelme(dragged, {"points": ROUGH.tolist(), "shape_type": "Polygon"}))
    refine("labels", "-o", "out", "--format", "png", *UNREFINED)
    assert np.argwhere(load("out/disc.png") == 1)[0].tolist() == [21, 11] and load("out/disc.png").max() == 2
    shapes = (
        '<box label="a" xtl="20" ytl="28" xbr="70" ybr="32" rotation="30"/><polygon label="a" points="1,1;9,1;9,9"/>'
    )
    refine(write("in.xml", cvat(shapes)), "-o", "out.json", *UNREFINED)
    assert json.loads(Path("out.json").read_text())["annotations"][0]["area"] == pytest.approx(200, abs=15)


def test_what_xml_cannot_hold_is_refused():
    given = coco({"segmentation": [POLYGON]})
    given["categories"][0]["name"] = "a\vb"
    assert "XML cannot hold" in refine(write("in.json", given), "-o", "out.xml", *UNREFINED, status=1).stderr
    assert not Path("out.xml").exists()


@pytest.mark.parametrize(
    ("name", "content", "told"),
    [
        ("in.json", coco({"segments_info": [], "file_name": "disc.png"}), "COCO panoptic"),
        ("in.json", json.dumps(coco({"deep": 0})).replace('"deep": 0', '"deep": ' + "[" * 600 + "]" * 600), "nested"),
        ("in.xml", cvat("<a>" * 3000 + "</a>" * 3000), "nested"),
        ("data.yaml", "a: &a [x, x]\nb: &b [*a, *a]\nnames: [*b, *b]\n", "plain text"),
    ],
    ids=["panoptic", "deep JSON", "deep XML", "aliases"],
)
def test_what_cannot_be_read_is_refused_by_name(name, content, told):
    assert told in refine(write(name, content), "-o", "out", status=1).stderr


def test_lvis_names_find_their_images():
    refine(write("in.json", coco({"segmentation": [POLYGON]}, name="COCO_val2014_disc.png")), "-o", "out.json")
    assert rows(Path("out.report.csv"))[0]["status"] == "ok"


def test_memory_follows_the_real_size_of_an_image_declared_huge():
    size, scaled = (12800, 19200), [200 * number for number in POLYGON]
    runs = coco_mask.frPyObjects([scaled], *size)[0]
    given = coco({"segmentation": [scaled]}, {"segmentation": {**runs, "counts": runs["counts"].decode()}}, size=size)
    refine(write("warm.json", coco({"segmentation": [POLYGON]})), "-o", "warm-out.json")
    tracemalloc.start()
    refine(write("in.json", given), "-o", "out.json")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30e6
    assert "scaled from 19200 x 12800" in rows(Path("out.report.csv"))[0]["mask_read_as"]
    for entry in json.loads(Path("out.json").read_text())["annotations"]:
        assert entry["area"] == pytest.approx(200**2 * disc_region().sum(), rel=0.08)


def test_a_results_list_keeps_its_scores_and_order_and_loads_in_pycocotools():
    save(Path("images/000000000042.png"), disc_image())
    runs = coco_mask.encode(np.asfortranarray(rough_disc() > 0, np.uint8))
    runs["counts"] = runs["counts"].decode()
    given = [{"image_id": number, "category_id": 18, "segmentation": runs, "score": 0.5} for number in (7, 42, 7)]
    truth = coco({"segmentation": [POLYGON], "area": 1})
    truth["images"].append({"id": 42, "file_name": "000000000042.png", "height": 64, "width": 96})
    assert ": 7: it has no image" in refine(write("found.json", given), "-o", "out.json", status=1).stderr
    refine("found.json", "-o", "out.json", "--truth", write("truth.json", truth | {"info": {}}))
    out = json.loads(Path("out.json").read_text())
    assert [entry | {"segmentation": runs} for entry in out] == given
    loaded = COCO("truth.json").loadRes("out.json")
    assert min(iou(coco_pixels(entry["segmentation"], SIZE), disc_region()) for entry in loaded.anns.values()) > 0.93


def test_a_refined_polygon_stays_editable():
    rows_, columns = np.indices((300, 300))
    angles = np.arctan2(rows_ - 150, columns - 150)
    mask = np.hypot(rows_ - 150, columns - 150) < 100 + 20 * np.sin(3 * angles) + 0.5 * np.sin(90 * angles)
    (exact,), (simple,) = (outlines.trace(patches.cropped(mask), None, vertices=count) for count in (0, 30))
    assert len(simple) <= 45 < len(exact) / 2
    filled = coco_pixels([simple.ravel().tolist()], mask.shape)
    assert iou(filled, mask) > 0.985 and filled.sum() == pytest.approx(mask.sum(), rel=0.003)


def test_thousands_of_pieces_join_into_one_polygon_of_their_area():
    square = np.array([[0, 0], [2, 0], [2, 2], [0, 2]], float)
    whole = splicing.joined([square + 4 * np.array(place) for place in np.ndindex(40, 40)])
    assert cv2.contourArea(whole.astype(np.float32)) == 4 * 1600
    assert np.hypot(*np.diff(whole, axis=0).T).mean() < 40


def tracks(path):
    """For each track, its label and its shapes' frames, negative where it is outside."""
    root = ElementTree.parse(path).getroot()
    assert all(len({shape.tag for shape in track}) == 1 for track in root.iter("track"))
    return {
        (track.get("id"), track.get("label")): [
            int(each.get("frame")) * (1 - 2 * int(each.get("outside"))) for each in track
        ]
        for track in root.iter("track")
    }


def test_refining_a_track_of_boxes_gives_a_track_of_polygons():
    save(Path("images/next.png"), disc_image(1))
    boxes = "".join(
        f'<box frame="{at}" outside="{at // 2}" keyframe="{1 - at % 2}" xtl="20" ytl="9" xbr="61" ybr="50"/>'
        for at in range(3)
    )
    refine(write("in.xml", f'<annotations><track id="5" label="ball">{boxes}</track></annotations>'), "-o", "out.xml")
    assert tracks("out.xml") == {("5", "ball"): [0, 1, -2]}
    assert [shape.get("keyframe") for shape in ElementTree.parse("out.xml").iter("polygon")] == ["1"] * 3


def test_class_names_beside_masks_do_not_make_them_yolo():
    save(Path("masks/disc.png"), rough_disc())
    write("masks/data.yaml", "names: [disc]\n")
    refine("masks", "-o", "out", *UNREFINED)
    np.testing.assert_array_equal(load("out/disc.png"), rough_disc())

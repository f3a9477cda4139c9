import base64
import json
import os
from xml.etree import ElementTree

import numpy as np
import pytest
import yaml
from PIL import Image
from pycocotools import mask as coco_mask

from benchmarks.small_inputs import HEIGHT, WIDTH, disc_image, disc_region, encoded, rough_disc, save
from regioncli.files import images
from regioncli.jobs import refine as worker
from regioncli.results import Patch, RefinedObject
from tests.annotations import oracles
from tests.annotations.oracles import FORMATS, OUTPUTS, UNREFINED, coco_pixels, iou, result_file, rows
from tests.batch.running import invoke

SIZE = HEIGHT, WIDTH
TURNS = np.linspace(0, 2 * np.pi, 10, endpoint=False)
ROUGH = np.column_stack([43.5 + 19 * np.cos(TURNS), 29.5 + 19 * np.sin(TURNS)]).round(2)
POLYGON = ROUGH.ravel().tolist()
POINTS = ";".join(f"{x},{y}" for x, y in ROUGH)
YOLO_LINE = "1 " + " ".join(f"{number:.6f}" for number in (ROUGH / SIZE[::-1]).ravel())
EXACT = ("--tolerance", 0.5)


def coco(*entries, name="disc.png", size=SIZE):
    return {
        "images": [{"id": 7, "file_name": name, "height": size[0], "width": size[1], "camera": "left"}],
        "annotations": [{"id": 100 + at, "image_id": 7, "category_id": 18, **each} for at, each in enumerate(entries)],
        "categories": [{"id": 18, "name": "円盤", "colour": "red"}, {"id": 3, "name": "unused"}],
        "custom": {"kept": [1, None]},
    }


def labelme(*shapes, **keys):
    shapes = [{"label": "円盤", "group_id": None, "shape_type": "polygon", "flags": {}, **shape} for shape in shapes]
    return {"shapes": shapes, "imagePath": "disc.png", "imageHeight": HEIGHT, "imageWidth": WIDTH, **keys}


def cvat(shapes):
    return (
        '<?xml version="1.0" encoding="utf-8"?>\n<annotations>\n<!-- note --><meta><task><id>4</id></task></meta>\n'
        f'<image id="3" name="disc.png" width="{WIDTH}" height="{HEIGHT}">\n{shapes}\n</image>\n</annotations>\n'
    )


PLAIN = {
    "coco": ("in.json", coco({"segmentation": [POLYGON]})),
    "yolo": ("labels/disc.txt", f"{YOLO_LINE}\n"),
    "labelme": ("labels/disc.json", labelme({"points": ROUGH.tolist()})),
    "cvat": ("in.xml", cvat(f'<polygon label="円盤" points="{POINTS}"/>')),
}
BOXES = {
    "coco": coco({"bbox": [20, 9, 41, 41], "segmentation": []}),
    "yolo": f"1 {40.5 / WIDTH} {29.5 / HEIGHT} {41 / WIDTH} {41 / HEIGHT}\n",
    "labelme": labelme({"points": [[60, 49], [20, 9]], "shape_type": "rectangle"}),
    "cvat": cvat('<box label="円盤" xtl="20" ytl="9" xbr="61" ybr="50"/>'),
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    save(tmp_path / "images/disc.png", disc_image())
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def refine(folder):
    def run(format, content=None, *options, to=None, status=0):
        """Write an input, refine it, and return the command's result with the output's bytes as `data`."""
        name, plain = PLAIN[format]
        content = plain if content is None else content
        text = json.dumps(content, indent=1, ensure_ascii=False) if isinstance(content, dict) else content
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        target = ("--format", to) if to else ()
        result = invoke("refine", "images", name.split("/")[0], "-o", OUTPUTS[to or format], *target, *options)
        assert result.exit_code == status, result.output
        path = result_file(folder, to or format)
        result.data = path.read_bytes() if path.exists() else None
        return result

    return run


@pytest.mark.parametrize("to", [*FORMATS, "png"])
@pytest.mark.parametrize("format", FORMATS)
def test_any_format_is_refined_into_any_other_in_silence(refine, format, to):
    result = refine(format, None, *EXACT * (to != "png"), to=to)
    assert iou(oracles.pixels(to, result.data, SIZE), disc_region()) > 0.99
    assert result.output == ""


def test_the_default_method_improves_a_polygon(refine, folder):
    save(folder / "truth/disc.png", disc_region())
    after = iou(oracles.pixels("coco", refine("coco", None, "--truth", "truth").data, SIZE), disc_region())
    (row,) = rows(folder / "out.report.csv")
    assert float(row["iou_before"]) == pytest.approx(iou(coco_pixels([POLYGON], SIZE), disc_region()), abs=1e-5)
    assert float(row["iou_after"]) == pytest.approx(after, abs=1e-5)
    assert after > float(row["iou_before"])


@pytest.mark.parametrize("format", FORMATS)
def test_masks_become_annotations_which_can_be_the_truth(refine, folder, format):
    save(folder / "masks/disc.png", rough_disc())
    truth = f"true-{OUTPUTS[format]}"
    assert invoke("refine", "images", "masks", "-o", truth, "--format", format).exit_code == 0
    refine("coco", None, "--truth", truth)
    (row,) = rows(folder / "out.report.csv")
    assert float(row["iou_before"]) < 0.85 and float(row["iou_after"]) > 0.98


@pytest.mark.parametrize("format", FORMATS)
def test_a_polygon_that_refining_leaves_alone_keeps_its_vertices(refine, format):
    data = refine(format, None, *UNREFINED).data.decode()
    if format in ("yolo", "cvat"):
        assert {"yolo": YOLO_LINE, "cvat": POINTS}[format] in data
    else:
        entries, key = ("annotations", "segmentation") if format == "coco" else ("shapes", "points")
        assert json.loads(data)[entries][0][key] == PLAIN[format][1][entries][0][key]


def test_coco_keeps_all_but_the_geometry(refine):
    packed = coco_mask.encode(np.asfortranarray(disc_region(3), np.uint8))
    runs = np.diff(np.flatnonzero(np.r_[True, np.diff(disc_region(-3).T.ravel()), True])).tolist()
    given = coco(
        {"segmentation": [POLYGON], "area": 1, "bbox": [0, 0, 1, 1], "attributes": {"worn": True}, "score": 0.5},
        {"segmentation": {**packed, "counts": packed["counts"].decode()}, "iscrowd": 0},
        {"segmentation": {"size": list(SIZE), "counts": runs}, "iscrowd": 1, "id": 900100204805},
        {"keypoints": [1, 2, 2]},
        {"bbox": [1, 1, 9, 9]},
    )
    out = json.loads(refine("coco", given, *EXACT).data)
    assert list(out) == list(given) and {**out, "annotations": 0} == {**given, "annotations": 0}
    assert out["annotations"][3:] == given["annotations"][3:]
    for before, after in zip(given["annotations"][:3], out["annotations"], strict=False):
        mask = coco_pixels(after["segmentation"], SIZE)
        assert iou(mask, disc_region()) > 0.99
        assert after == {**before, "segmentation": after["segmentation"], "area": mask.sum(), "bbox": [23, 12, 35, 35]}
    assert [type(entry["segmentation"]["counts"]) for entry in out["annotations"][1:3]] == [str, list]


def test_cvat_keeps_all_but_the_geometry(refine):
    given = cvat(
        '<polyline label="wire" points="1,2;3,4"/><!-- why -->\n'
        f'<polygon label="a &amp; b" z_order="2" extra="x" points="{POINTS}">'
        '<attribute name="n">&lt;3</attribute></polygon>'
        '<tag label="day"/>'
    )
    data = refine("cvat", given).data.decode()
    points = ElementTree.fromstring(data).find("image/polygon").get("points")
    canonical = (ElementTree.canonicalize(text, with_comments=True) for text in (data, given.replace(POINTS, points)))
    assert len(set(canonical)) == 1 and points != POINTS


def test_labelme_keeps_all_but_the_geometry(refine):
    left, right = ([[x, 13], [x + 17, 13], [x + 17, 45], [x, 45]] for x in (24, 42))
    stamp = base64.b64encode(encoded(np.ones((30, 30), np.uint8), ".png")).decode()
    given = labelme(
        {"points": left, "group_id": 4, "description": "left"},
        {"points": [[1, 1]], "shape_type": "point"},
        {"points": right, "group_id": 4, "description": "right"},
        {"points": ROUGH.tolist(), "label": "__ignore__"},
        {"points": [[28, 14], [57, 43]], "shape_type": "mask", "mask": stamp},
        other="kept",
    )
    out = json.loads(refine("labelme", given, *EXACT).data)
    assert {**out, "shapes": 0} == {**given, "shapes": 0, "imagePath": "../images/disc.png", "imageData": None}
    assert out["shapes"][1::2] == given["shapes"][1::2]
    blanked = ([{**shape, "points": 0, "mask": 0} for shape in side["shapes"]] for side in (given, out))
    assert next(blanked) == next(blanked)
    first, second, stamped = (oracles.labelme_pixels(shape, SIZE) for shape in out["shapes"][::2])
    assert min(iou(first | second, disc_region()), iou(stamped, disc_region())) > 0.99
    assert not first[:, 42:].any() and not second[:, :42].any()


def test_yolo_keeps_classes_scores_and_names(refine, folder):
    (folder / "labels").mkdir()
    (folder / "labels/classes.txt").write_text("square\ndisc\n")
    words = refine("yolo", f"{YOLO_LINE} 0.87\n").data.decode().split()
    assert (words[0], words[-1]) == ("1", "0.87")
    assert (folder / "yolo/classes.txt").read_text() == "square\ndisc\n"
    out = json.loads(refine("yolo", None, to="coco").data)
    assert {"id": out["annotations"][0]["category_id"], "name": "disc"} in out["categories"]


def test_a_conversion_carries_classes_and_boxes_and_says_what_it_cannot(refine, folder):
    apart = [[0, 0, 9, 0, 9, 9], [80, 50, 90, 50, 90, 60]]
    given = coco({"segmentation": apart}, {"bbox": [24, 16, 48, 32]}, {"keypoints": [1, 2, 2]})
    lines = refine("coco", given, *UNREFINED, to="yolo").data.decode().splitlines()
    assert sorted(oracles.yolo_points(lines[1], SIZE).round().tolist()) == [[24, 16], [24, 48], [72, 16], [72, 48]]
    assert yaml.safe_load((folder / "yolo/dataset.yaml").read_bytes())["names"] == {0: "unused", 1: "円盤"}
    joined, box, points = rows(folder / "yolo/report.csv")
    assert "2 pieces" in joined["message"] and (box["status"], points["status"]) == ("kept", "omitted")


@pytest.mark.parametrize("format", FORMATS)
def test_a_file_of_boxes_gives_outlines(refine, format):
    assert iou(oracles.pixels(format, refine(format, BOXES[format]).data, SIZE), disc_region()) > 0.95


def test_boxes_among_polygons_are_refined_on_request(refine):
    given = coco({"segmentation": [POLYGON]}, {"bbox": [20, 9, 41, 41]})
    assert "segmentation" not in json.loads(refine("coco", given).data)["annotations"][1]
    assert json.loads(refine("coco", given, "--from-boxes").data)["annotations"][1]["segmentation"]


@pytest.mark.parametrize(
    "shape",
    [
        [[1, 2, 30, 40]],
        [[1, 2, 30, 40, 5]],
        [["a", 2, 30, 40, 5, 6]],
        [[1e12, 2, 30, 40, 5, 6]],
        [[None] * 6],
        "text",
        {"size": list(SIZE), "counts": [5, 5]},
        {"size": list(SIZE), "counts": "\u00e9!"},
        {"size": [WIDTH, HEIGHT], "counts": [0, WIDTH * HEIGHT]},
        {"counts": [5]},
    ],
)
def test_a_bad_annotation_is_named_and_copied_while_the_others_are_refined(refine, shape):
    given = coco({"segmentation": shape}, {"segmentation": [POLYGON]})
    result = refine("coco", given, status=1)
    bad, good = json.loads(result.data)["annotations"]
    assert "annotation 100 " in result.stderr and "unexpected" not in result.stderr
    assert bad == given["annotations"][0] and good["area"] == pytest.approx(disc_region().sum(), rel=0.01)


@pytest.mark.parametrize(
    "line", ["1 10 20 50 20 50 60", "cat .1 .1 .5 .1 .5 .5", "1 .1 .1 .5 .1 .5", "1 0,1 0,2 0,3 0,4"]
)
def test_a_bad_yolo_line_is_named_and_copied(refine, line):
    result = refine("yolo", f"{YOLO_LINE}\n\n{line}\n", status=1)
    assert "disc.txt" in result.stderr and "line 3" in result.stderr and result.data.decode().splitlines()[1] == line


def test_an_annotation_that_refines_to_nothing_is_named_and_copied(refine, monkeypatch):
    nothing = RefinedObject(Patch(0, 0, np.zeros((2, 2), np.uint8)), 1.0, 1.0)
    monkeypatch.setattr(worker, "refine_patches", lambda *_, **__: [nothing])
    result = refine("coco")
    assert "annotation 100 " in result.stderr and json.loads(result.data) == PLAIN["coco"][1]


@pytest.mark.parametrize("format", FORMATS)
def test_a_file_saved_on_windows_reads_like_a_clean_one(refine, format):
    clean = refine(format, None).data
    content = PLAIN[format][1]
    text = json.dumps(content, indent=1) if isinstance(content, dict) else content
    assert refine(format, ("\n" + text + "\n\n").replace("\n", "\r\n").encode("utf-8-sig")).data == clean


@pytest.mark.parametrize("format", FORMATS)
def test_a_damaged_file_gives_a_message_or_a_result(refine, folder, format):
    refine(format, None, *UNREFINED)
    path, rng = folder / PLAIN[format][0], np.random.default_rng(0)
    sound = path.read_bytes()
    for trial in range(40):
        data = bytearray(sound[: rng.integers(len(sound))] if trial % 4 == 0 else sound)
        data[(at := rng.integers(len(sound))) : at + 1] = rng.choice([b"9", b"-", b"e", b"x", b" ", b"\xff", b"."])
        path.write_bytes(data)
        result = invoke("refine", "images", PLAIN[format][0], "-o", "again", *UNREFINED)
        assert "unexpected" not in result.output and bool(result.stderr) >= bool(result.exit_code)


@pytest.mark.parametrize("name", ["../secret.png", "..\\secret.png", "{folder}/secret.png"])
def test_a_name_never_leads_outside_the_folders(refine, folder, name):
    save(folder / "secret.png", disc_image())
    given = coco({"segmentation": [POLYGON]}, {"segmentation": [POLYGON], "image_id": 8}, name="../../disc.png")
    given["images"].append({"id": 8, "file_name": name.format(folder=folder)})
    assert "secret.png" in refine("coco", given, "--overlay", "seen", to="png", status=1).stderr
    made = {path.relative_to(folder).as_posix() for path in folder.rglob("*.png")}
    assert made == {"images/disc.png", "secret.png", "png/disc.png", "seen/disc.png"}


@pytest.mark.parametrize("stored_order", [False, True])
def test_annotations_of_a_turned_photograph_may_be_upright_or_in_stored_order(refine, folder, stored_order):
    (exif := Image.Exif())[274] = 6
    save(folder / "images/disc.png", disc_image() if stored_order else np.rot90(disc_image()), exif=exif)
    assert iou(oracles.pixels("coco", refine("coco", None).data, SIZE), disc_region()) > 0.98


def test_an_image_of_another_size_is_scaled_or_refused(refine, folder):
    save(folder / "images/disc.png", disc_image().repeat(2, axis=0).repeat(2, axis=1))
    assert iou(oracles.pixels("coco", refine("coco", None).data, SIZE), disc_region()) > 0.98
    save(folder / "images/disc.png", disc_image()[:, :60])
    result = refine("coco", None, status=1)
    assert "60 x 64" in result.stderr and "96 x 64" in result.stderr and json.loads(result.data) == PLAIN["coco"][1]


def test_labelme_needs_no_image_file_if_it_holds_the_image(refine, folder):
    image = folder / "images/disc.png"
    given = labelme({"points": ROUGH.tolist()}, imageData=base64.b64encode(image.read_bytes()).decode())
    image.unlink()
    assert iou(oracles.pixels("labelme", refine("labelme", given).data, SIZE), disc_region()) > 0.97


def test_a_second_run_redoes_only_the_images_that_changed(refine, folder, monkeypatch):
    given = coco(*({"segmentation": [POLYGON], "image_id": number} for number in (7, 8, 7)))
    given["images"].append({"id": 8, "file_name": "sub\\другой.png"})
    save(folder / "images/sub/другой.png", disc_image(1))
    first, stamp = refine("coco", given).data, (folder / "out.json").stat().st_ctime_ns
    assert [entry["id"] for entry in json.loads(first)["annotations"]] == [100, 101, 102]
    decoded, read_image = [], images.read_image
    monkeypatch.setattr(images, "read_image", lambda path, *rest: decoded.append(path) or read_image(path, *rest))
    refine("coco", given)
    assert (folder / "out.json").stat().st_ctime_ns == stamp
    given["annotations"][0]["note"] = "new"
    assert refine("coco", given).data.replace(b'"note": "new", ', b"") == first
    assert decoded == [os.path.join("images", "disc.png")]  # noqa: PTH118


def test_a_foreign_or_corrected_output_is_replaced_only_by_force(refine, folder):
    (folder / "out.json").write_text("foreign")
    assert refine("coco", None, status=1).data == b"foreign"
    refine("coco", None, "--force")
    (folder / "out.json").write_text("corrected")
    assert refine("coco", None).data == b"corrected"
    assert refine("coco", None, *UNREFINED, status=1).data == b"corrected"
    assert refine("coco", None, "--force").data.startswith(b"{")


@pytest.mark.parametrize(
    ("options", "told"),
    [
        (["-o", "in.json", "--force"], "would replace the input"),
        (["-o", "out.json", "--report", "in.json", "--force"], "would replace the input"),
        (["-o", "out.json", "--report", "out.json"], "both be written"),
        (["-o", "out.xml", "--format", "coco"], "--format"),
        (["-o", "out.json", "--mask-kind", "ids"], "--mask-kind"),
        (["-o", "out.json", "--tolerance", "-1"], "--tolerance"),
    ],
)
def test_wrong_usage_is_refused_before_any_work(folder, options, told):
    (folder / "in.json").write_text(json.dumps(PLAIN["coco"][1]))
    result = invoke("refine", "images", "in.json", *options)
    assert result.exit_code == 2 and told in result.stderr
    assert sorted(path.name for path in folder.iterdir()) == ["images", "in.json"]


def test_a_dry_run_writes_nothing(refine, folder):
    assert "to do" in refine("coco", None, "--dry-run").stdout
    assert sorted(path.name for path in folder.iterdir()) == ["images", "in.json"]

import json
from xml.etree import ElementTree

import numpy as np
import pytest
from pycocotools.coco import COCO

from tests.adaptive.scenes import iou
from tests.datasets.discs import DISC, IMAGE, circle, fail, objects, rows, saved, succeed

SIDES = ("xmin", "ymin", "xmax", "ymax")


def box(*sides):
    return (
        "<bndbox>"
        + "".join(f"<{name}> {side} </{name}>" for name, side in zip(SIDES, sides, strict=False))
        + "</bndbox>"
    )


def annotation(*things, size=(200, 120)):
    listed = "".join(f"<object>{thing}</object>" for thing in things)
    return (
        "<annotation verified='yes'><filename>a.png</filename><!-- seen -->"
        f"<size><width>{size[0]}</width><height>{size[1]}</height></size>{listed}<owner>é</owner></annotation>"
    )


THING = (
    f"<part><name>rim</name>{box(1, 1, 9, 9)}</part><name>disc</name><difficult>1</difficult>{box(103, 13, 159.0, 69)}"
)


def test_pixels_count_from_one_and_a_part_is_no_object(tmp_path):
    ((label, mask),) = objects(saved(tmp_path / "a.xml", annotation(THING)), saved(tmp_path / "a.png", IMAGE))
    assert (label, np.argwhere(mask)[[0, -1]].tolist(), mask.sum()) == ("disc", [[12, 102], [68, 158]], 57 * 57)


def test_boxes_become_outlines_with_one_numbering_of_classes(tmp_path):
    for stem, label in (("a", "disc"), ("b", "coin")):
        saved(tmp_path / f"JPEGImages/{stem}.png", IMAGE)
        saved(tmp_path / f"Annotations/{stem}.xml", annotation(THING.replace("disc", label)))
    succeed("refine", tmp_path / "JPEGImages", tmp_path / "Annotations", "-o", tmp_path / "out.json")
    coco = COCO(tmp_path / "out.json")
    assert [coco.cats[each["category_id"]]["name"] for each in coco.anns.values()] == ["disc", "coin"]
    assert iou(coco.annToMask(first := coco.anns[1]) > 0, DISC) > 0.95
    assert json.dumps(first["attributes"]) == '{"difficult": true}'


@pytest.mark.parametrize("scale", [1, 2])
def test_in_its_own_format_a_box_is_tightened_and_all_else_is_kept(tmp_path, scale):
    thing = THING.replace(box(103, 13, 159.0, 69), box(*np.multiply([103, 13, 159, 69], scale)))
    given = saved(tmp_path / "a.xml", annotation(thing, size=(200 * scale, 120 * scale)))
    succeed("refine", saved(tmp_path / "a.png", IMAGE), given, "-o", tmp_path / "out.xml")
    root, expected = ElementTree.parse(tmp_path / "out.xml"), ElementTree.parse(given)
    sides = [int(root.findtext(f"object/bndbox/{side}")) / scale for side in SIDES]
    assert sides == pytest.approx([105, 15, 157, 67], abs=1.5)
    for side in SIDES:
        expected.find(f"object/bndbox/{side}").text = root.findtext(f"object/bndbox/{side}")
    texts = (ElementTree.tostring(each.getroot()) for each in (root, expected))
    assert len({ElementTree.canonicalize(text, strip_text=True) for text in texts}) == 1
    assert "<!-- seen -->" in (tmp_path / "out.xml").read_text("utf-8")
    assert "only its box" in rows(tmp_path / "out.report.csv")[0]["message"]


def test_a_polygon_beside_the_box_is_refined(tmp_path):
    points = "".join(f"<x{n}>{x}</x{n}><y{n}>{y}</y{n}>" for n, (x, y) in enumerate(circle(132, 42, 28), 1))
    image, given = saved(tmp_path / "a.png", IMAGE), annotation(f"{THING}<polygon>{points}</polygon>")
    succeed("refine", image, saved(tmp_path / "a.xml", given), "-o", tmp_path / "out.xml")
    assert iou(objects(tmp_path / "out.xml", image)[0][1], DISC) > 0.96


def test_a_mask_becomes_a_box(tmp_path):
    image, mask = saved(tmp_path / "a.png", IMAGE), saved(tmp_path / "m.png", DISC)
    succeed("refine", image, mask, "-o", tmp_path / "out", "--format", "voc", "--method", "kde", "--iterations", 0)
    root = ElementTree.parse(tmp_path / "out/a.xml")
    paths = ["filename", "size/width", "size/height", "size/depth", *(f"object/bndbox/{side}" for side in SIDES)]
    assert list(map(root.findtext, paths)) == ["a.png", "200", "120", "3", "105", "15", "157", "67"]


@pytest.mark.parametrize(("sides", "cause"), [((9, 9, 3, 20), "negative side"), ((9, 9, 30), "no ymax")])
def test_a_wrong_box_fails_alone(tmp_path, sides, cause):
    given = saved(tmp_path / "a.xml", annotation(f"<name>x</name>{box(*sides)}", THING))
    assert cause in fail("refine", saved(tmp_path / "a.png", IMAGE), given, "-o", tmp_path / "out.xml")
    assert [row["status"] for row in rows(tmp_path / "out.report.csv")] == ["failed", "ok"]

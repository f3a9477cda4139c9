"""Annotation files as the reference and the output of `track-roi`."""

import json
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from pycocotools.coco import COCO

from regioncli.datasets.pairing import reader_of
from regioncli.datasets.registry import open_dataset
from regioncli.files.video import Video
from regioncli.settings.batch import MaskOptions
from tests.annotations.oracles import coco_pixels
from tests.files.clips import write_clip
from tests.tracking.clips import PALETTE, column, frame, load, save, save_frames, track, true_ids
from tests.tracking.paper_scenes import iou


@pytest.fixture(autouse=True)
def frames(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_frames(range(1, 4), objects=2)


def last_of(path):
    """A file's format, and the stem and the number of objects of its last image."""
    dataset = open_dataset(Path(path))
    last = dataset.references[-1]
    return dataset.format, Path(last.name).stem, len(reader_of(dataset, MaskOptions()).read(last).objects)


def circles(number):
    """The outlines of the two objects in a frame."""
    angles = np.linspace(0, 2 * np.pi, 24, endpoint=False)
    ring = np.column_stack([np.cos(angles), np.sin(angles)])
    return [(ring * 11 + [14.5 + 3 * number, 20.5]).round(2), (ring * 10 + [80.5 - 3 * number, 48.5]).round(2)]


def save_coco(number, extra=(), boxes=False):
    annotations = [
        {"id": 40 + at, "image_id": 9, "category_id": 18, "mine": at, "bbox": [*ring.min(0) - 1, *np.ptp(ring, 0) + 2]}
        | ({} if boxes else {"segmentation": [ring.ravel().tolist()]})
        for at, ring in enumerate(circles(number))
    ]
    root = {
        "info": {"by": "me"},
        "images": [{"id": 9, "file_name": f"C:\\shots\\f{number}.png", "width": 96, "height": 64}],
        "categories": [{"id": 18, "name": "ball", "supercategory": "toy"}],
        "annotations": [*annotations, *extra],
    }
    Path("ref.json").write_text(json.dumps(root))
    return root


def test_coco_keeps_all_but_the_geometry_and_names_a_bad_annotation():
    bad = {"id": 7, "image_id": 9, "category_id": 18, "segmentation": [[1, 2, 3, 4]]}
    root = save_coco(2, [bad])
    assert "annotation 7" in track("frames ref.json -o tracked.json --overlay seen.mp4", status=1)
    coco = COCO("tracked.json")
    assert (coco.dataset["info"], coco.dataset["categories"]) == (root["info"], root["categories"])
    assert coco.imgToAnns[9] == [{"track_id": at + 1, **root["annotations"][at]} for at in (0, 1)] + [bad]
    assert len(coco.anns) == 7
    (last,) = (image["id"] for image in coco.imgs.values() if image["file_name"] == "f3.png")
    for at, (entry, number) in enumerate(zip(coco.imgToAnns[last], (1, 3), strict=True)):
        assert (entry["track_id"], entry["mine"], entry["category_id"]) == (at + 1, at, 18)
        assert iou(coco.annToMask(entry), true_ids(3, 2) == number) > 0.8
        assert entry["area"] == coco.annToMask(entry).sum()
    assert column("label", "tracked.report.csv")[:6] == ["ball"] * 6
    assert len(Video(Path("seen.mp4"))) == 3


def test_boxes_are_outlined_before_they_are_tracked():
    save_coco(1, boxes=True)
    track("frames ref.json -o out --format png")
    assert iou(load("out/f3.png") == 1, true_ids(3, 2) == 1) > 0.8


@pytest.mark.parametrize(
    ("format", "out", "last"),
    [
        ("coco", "a.json", "a.json"),
        ("cvat", "a.xml", "a.xml"),
        ("yolo", "a", "a/f3.txt"),
        ("labelme", "a", "a/f3.json"),
    ],
)
def test_each_format_comes_out_of_masks_and_serves_as_keyframes(format, out, last):
    save("mask.png", true_ids(1, 2), PALETTE)
    track(f"frames mask.png -o {out} --format {format}")
    assert last_of(last)[2] == 2
    save_frames([4], objects=2)
    track(f"frames {out} -o out --format png")
    assert column("status") == ["given"] * 6 + ["ok"] * 2
    assert min(iou(load("out/f4.png") == at, true_ids(4, 2) == number) for at, number in ((1, 1), (2, 3))) > 0.8
    track(f"frames {out} -o {out.replace('a', 'b')}")
    assert last_of(last.replace("a", "b").replace("f3", "f4")) == (format, "f4", 2)


def test_cvat_keeps_its_task_and_the_attributes_of_its_labels():
    label = "<label><name>ball</name><color>#fa3253</color></label>"
    meta = f"<meta><task><name>match</name><labels>{label}</labels></task></meta>"
    points = ";".join(f"{x},{y}" for x, y in circles(1)[0])
    image = f'<image id="0" name="f1.png" width="96" height="64"><polygon label="ball" points="{points}"/></image>'
    Path("ref.xml").write_text(f"<annotations>{meta}{image}</annotations>")
    track("frames ref.xml -o tracked.xml")
    root = ElementTree.parse("tracked.xml")
    assert [root.findtext(f"meta/task/{path}") for path in ("name", "labels/label/color")] == ["match", "#fa3253"]
    assert len(root.findall("image/polygon")) == 3


def test_objects_of_one_label_keep_their_numbers_in_whatever_order_a_keyframe_lists_them():
    for number, order in ((1, 1), (3, -1)):
        shapes = [{"label": "ball", "points": ring.tolist()} for ring in circles(number)[::order]]
        Path(f"frames/f{number}.json").write_text(json.dumps({"shapes": shapes, "imagePath": f"f{number}.png"}))
    track("frames frames -o out --format png")
    assert [load(f"out/f{number}.png")[20, 20] for number in (1, 2, 3)] == [1, 1, 1]


def test_cvat_tracks_are_the_reference_and_the_output_of_a_video():
    write_clip(Path("clip.mp4"), [frame(number, 2) for number in range(1, 9)])

    def shapes(which, start):
        """As CVAT exports a track with one keyframe: standing still to the end."""
        points = ";".join(f"{x},{y}" for x, y in circles(start + 1)[which])
        each = '<polygon frame="{}" keyframe="{:d}" outside="0" points="{}"><attribute name="a">b</attribute></polygon>'
        return "".join(each.format(at, at == start, points) for at in range(start, 8))

    given = f'<track id="0" label="ball">{shapes(0, 0)}</track><track id="7" label="ball">{shapes(1, 5)}</track>'
    Path("ref.xml").write_text(f"<annotations><meta><task><name>match</name></task></meta>{given}</annotations>")
    track("clip.mp4 ref.xml -o tracked.xml")
    root = ElementTree.parse("tracked.xml")
    assert ([each.get("id") for each in root.iter("track")], root.findtext("meta/task/name")) == (["0", "7"], "match")
    for which, number in ((0, 1), (1, 3)):
        for shape in root.findall("track")[which][-3:]:
            points = list(map(float, shape.get("points").replace(";", ",").split(",")))
            assert iou(coco_pixels([points], (64, 96)), true_ids(int(shape.get("frame")) + 1, 2) == number) > 0.75
            assert (shape.get("keyframe"), shape.findtext("attribute")) == ("1", "b")
    save("mask.png", true_ids(1, 2), PALETTE)
    track("clip.mp4 mask.png -o new.xml")
    assert [len(each) for each in ElementTree.parse("new.xml").iter("track")] == [8, 8]

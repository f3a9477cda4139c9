import json

import numpy as np
import pytest
import tifffile
from pycocotools import mask as coco_masks
from sklearn.metrics import jaccard_score

from tests.adaptive.scenes import grown, iou
from tests.datasets.discs import CUT, DISC, IMAGE, RING, fail, saved, succeed


def scores(tmp_path, results, truths, *options):
    """The totals and rows of `evaluate`, on lists of maps or on annotation files."""
    paths = []
    for name, side in (("results", results), ("truth", truths)):
        if isinstance(side, list):
            for at, ids in enumerate(side):
                saved(tmp_path / name / f"{at}.png", ids)
        paths.append(tmp_path / name if isinstance(side, list) else side)
    printed = succeed("evaluate", *paths, "--report", tmp_path / "scores.json", *options)
    report = json.loads((tmp_path / "scores.json").read_bytes())
    return report["totals"], report["items"], printed


def cells(*ids, dtype=np.uint8):
    """A row of squares of 10 pixels on a background."""
    return np.pad(np.array([ids], dtype).repeat(10, axis=0).repeat(10, axis=1), 5)


def coco(path, *images):
    """Each image is a list of (class name, map of one object, whether it is a crowd)."""
    names = sorted({name for image in images for name, *_ in image}, reverse="truth" in path.name)
    root = {"images": [], "annotations": [], "categories": [{"id": n, "name": name} for n, name in enumerate(names)]}
    for number, image in enumerate(images):
        root["images"].append({"id": number, "file_name": f"{number}.png", "height": 20, "width": 50})
        for name, mask, *crowd in image:
            rle = coco_masks.encode(np.asfortranarray(mask > 0, np.uint8))
            entry = {"id": len(root["annotations"]), "image_id": number, "category_id": names.index(name)}
            entry |= {"segmentation": {**rle, "counts": rle["counts"].decode()}, "iscrowd": len(crowd)}
            root["annotations"].append(entry)
    return saved(path, root)


def test_miou_sums_the_pixels_of_the_whole_data_set(tmp_path):
    truths = [cells(15, 15, 255, 3), cells(15, 0, 0, 0), cells(1, 1, 0, 0), cells(7, 7, 7, 0), cells(0, 0, 0, 0)]
    results = [cells(15, 3, 9, 3), cells(8, 0, 0, 0), cells(1, 0, 0, 0), cells(0, 0, 0, 0), cells(0, 1, 0, 0)]
    totals, rows, printed = scores(tmp_path, results, truths)
    known = np.array(truths) != 255
    expected = jaccard_score(np.array(truths)[known], np.array(results)[known], average=None)
    assert totals["iou_by_class"] == pytest.approx(
        dict(zip(["0", "1", "3", "7", "8", "15"], expected, strict=True)), 1e-5
    )
    assert totals["miou"] == pytest.approx(expected.mean(), 1e-5)
    assert (rows[1]["iou"], "panoptic_quality" in totals) == (0, False)
    assert f"miou              {expected.mean():.4f}\n" in printed and "class 15          0.3333\n" in printed


@pytest.mark.parametrize(("dtype", "count"), [(np.uint16, 3), (np.uint8, 6)])
def test_instances_are_matched_whatever_their_ids(tmp_path, dtype, count):
    ids = list(range(1, count + 1))
    truth, result = cells(*ids, 40, 0, dtype=dtype), cells(*np.roll(ids, 1), 0, 41, dtype=dtype)
    totals, (row,), _ = scores(tmp_path, [result], [truth])
    assert (row["compared_as"], row["iou"]) == ("instances", pytest.approx(count / (count + 2), 1e-5))
    assert [totals[name] for name in ("true_positives", "false_positives", "false_negatives")] == [count, 1, 1]
    assert totals["panoptic_quality"] == pytest.approx(count / (count + 1), 1e-5)


@pytest.mark.parametrize(
    ("count", "options", "kind"), [(6, [], "instances"), (2, ["--ids", "instances"], "instances"), (2, [], "classes")]
)
def test_a_volumes_instances_are_matched_through_all_its_planes(tmp_path, count, options, kind):
    ids = np.arange(1, count + 1)
    tifffile.imwrite(tmp_path / "a.tif", np.array([cells(*np.roll(ids, 1))] * 5 + [cells(*0 * ids)]))
    tifffile.imwrite(tmp_path / "b.tif", np.array([cells(*ids)] * 6))
    totals, (row,), _ = scores(tmp_path, tmp_path / "a.tif", tmp_path / "b.tif", *options)
    expected = pytest.approx(5 / 6 * (kind == "instances"), 1e-5)
    assert (row["compared_as"], row["iou"], totals["iou_by_class"]["1"]) == (kind, expected, expected)
    assert totals.get("panoptic_quality", 0) == row["boundary_iou"] == expected


def test_a_few_swapped_ids_are_confused_classes_unless_told(tmp_path):
    sides = [cells(2, 1, 3)], [cells(1, 2, 3)]
    assert scores(tmp_path, *sides)[1][0]["iou"] == pytest.approx(1 / 3, 1e-5)
    assert scores(tmp_path, *sides, "--ids", "instances")[0]["panoptic_quality"] == 1


@pytest.mark.parametrize(
    ("found", "true", "expected"), [(255, 15, 1), (1, 15, 1), (15, 1, 1), (8, 15, 0), (200, 100, 1)]
)
def test_lone_ids_are_foreground_unless_both_are_class_numbers(tmp_path, found, true, expected):
    assert scores(tmp_path, [cells(found)], [cells(true)])[1][0]["iou"] == expected


def test_a_binary_result_against_instances_is_one_object_or_its_pieces(tmp_path):
    sides = [cells(1, 1, 0, 1)], [cells(1, 2, 0, 3, dtype=np.uint16)]
    assert scores(tmp_path, *sides)[1][0]["iou"] == 1
    assert scores(tmp_path, *sides, "--ids", "instances")[0]["f1"] == pytest.approx(1 / 2.5)


def test_objects_match_within_their_class_by_its_name_and_crowds_excuse(tmp_path):
    first, second, third, fourth = (cells(*row) for row in np.eye(4, dtype=int))
    truth = coco(tmp_path / "truth.json", [("cat", first), ("dog", second), ("cat", third, True)], [("dog", fourth)])
    results = coco(tmp_path / "found.json", [("cat", third), ("cat", second), ("cat", first)], [("dog", fourth)])
    totals, _, _ = scores(tmp_path, results, truth)
    assert totals["iou_by_class"] == {"background": 1, "cat": 0.5, "dog": 0.5}
    assert [totals[name] for name in ("true_positives", "false_positives", "false_negatives")] == [2, 1, 1]
    assert "--ids" in fail("evaluate", results, truth, "--ids", "classes")


def test_unnamed_classes_take_the_truths_names(tmp_path):
    truth = coco(tmp_path / "truth.json", [("cat", cells(1, 0, 0, 0))], [])
    for stem in "01":
        saved(tmp_path / f"labels/{stem}.txt", "0 0.1 0.25 0.299 0.25 0.299 0.749 0.1 0.749")
    assert scores(tmp_path, tmp_path / "labels", truth)[0]["iou_by_class"]["cat"] == 0.5


@pytest.mark.parametrize("suffix", [".png", ".json"])
def test_a_run_on_one_file_prints_its_scores(tmp_path, suffix):
    true = RING + 2 * (DISC | CUT).astype(np.uint8)
    rough = grown(RING, 2) + 2 * grown(DISC | CUT, 2).astype(np.uint8)
    image, truth, given = (saved(tmp_path / f"{at}/a.png", each) for at, each in enumerate([IMAGE, true, rough]))
    if suffix == ".json":
        succeed("refine", image, given, "-o", given := tmp_path / "given.json", "--method", "kde", "--iterations", 0)
    printed = succeed("refine", image, given, "-o", tmp_path / f"out{suffix}", "--truth", truth)
    table = {line[:18].strip(): line[18:].split() for line in printed.splitlines()}
    assert table[""] == ["before", "after"]
    for name in ("class 1", "miou", "boundary_iou"):
        assert float(table[name][0]) + 0.05 < float(table[name][1]) <= 1
    assert float(table["class 1"][0]) == pytest.approx(iou(RING, rough == 1), abs=0.005)


def test_a_run_on_folders_stays_silent_and_has_the_scores_in_its_report(tmp_path):
    folders = [saved(tmp_path / f"{at}/a.png", each).parent for at, each in enumerate([IMAGE, grown(DISC, 2), DISC])]
    for report in ("first.json", "resumed.json"):
        options = ["-o", tmp_path / "out", "--truth", folders[2], "--report", tmp_path / report]
        assert succeed("refine", *folders[:2], *options) == ""
        totals = json.loads((tmp_path / report).read_bytes())["totals"]
        assert totals["iou_by_class_before"]["1"] == pytest.approx(iou(DISC, grown(DISC, 2)), 1e-5)
        assert totals["miou_after"] > 0.98

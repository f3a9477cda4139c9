"""Results and ground truths that come in different forms."""

import numpy as np
import pytest
import tifffile

from tests.datasets.discs import CUT, DISC, IMAGE, SIZE, circle, fail, rows, saved, succeed

DISC_POLYGON, OTHER_POLYGON = (circle(x, y, 26).ravel().tolist() for x, y in ((130, 40), (50, 60)))


@pytest.fixture(autouse=True)
def _here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def scores(*arguments):
    return dict(line.rsplit(None, 1) for line in succeed("evaluate", *arguments).splitlines())


def coco(path, *categories):
    """An image with an object for each of the categories, then an image with none."""
    shapes = zip(categories, (DISC_POLYGON, OTHER_POLYGON), strict=False)
    entries = [{"image_id": 5, "category_id": key, "segmentation": [shape]} for key, shape in shapes]
    images = [{"id": key, "file_name": name, "height": 120, "width": 200} for key, name in ((5, "a.png"), (6, "b.png"))]
    names = [{"id": 3, "name": "car"}, {"id": 18, "name": "dog"}]
    saved(path, {"images": images, "annotations": entries, "categories": names})
    return [entry | {"score": 0.9} for entry in entries]


def test_a_results_list_has_the_category_ids_of_its_truth_and_no_word_on_empty_images(tmp_path):
    results = coco(tmp_path / "truth.json", 18, 3)
    found = scores(saved(tmp_path / "results.json", results), "truth.json")
    assert (found["scored"], found["miou"], found["class dog"], found["true_positives"]) == ("2", *["1.0000"] * 2, "2")
    results[0]["category_id"] = 3
    assert scores(saved(tmp_path / "results.json", results), "truth.json")["class dog"] == "0.0000"
    elsewhere = [entry | {"image_id": 6} for entry in results]
    assert "a.png: it has no result" in fail("evaluate", saved(tmp_path / "results.json", elsewhere), "truth.json")


def test_named_classes_meet_a_class_map_by_their_overlap(tmp_path):
    coco(tmp_path / "results.json", 18)
    saved(tmp_path / "truth/a.png", DISC * np.uint8(12))
    assert float(scores("results.json", "truth")["miou"]) > 0.95


def test_a_lone_class_1_is_a_class_among_class_maps_and_the_object_among_binary_masks(tmp_path):
    for name, found, true in (("a", 1, 7), ("b", 1, 7)):
        saved(tmp_path / f"found/{name}.png", DISC * np.uint8(found))
        saved(tmp_path / f"true/{name}.png", DISC * np.uint8(true))
    assert (scores("found", "true")["iou"], scores("true", "found")["iou"]) == ("1.0000", "1.0000")
    saved(tmp_path / "found/b.png", DISC * np.uint8(7))
    assert scores("found", "true")["iou"] == scores("true", "found")["iou"] == "0.5000"


def test_a_stack_is_scored_against_single_frames_and_by_the_davis_protocol(tmp_path):
    tifffile.imwrite("truth.tif", np.stack([DISC] * 5).view(np.uint8))
    for number in range(5):
        saved(tmp_path / f"found/f{number}.png", (CUT if number == 4 else DISC) * np.uint8(255))
    for sides in (("found", "truth.tif"), ("truth.tif", "found")):
        found = scores(*sides)
        assert (found["iou"], found["erroneous_pixels"]) == ("0.8000", str(round((DISC | CUT).sum() / 5)))
    assert scores("found", "truth.tif", "--protocol", "davis")["j"] == "1.0000"
    assert "no others" in fail("evaluate", "found/f0.png", "found/f1.png", "--protocol", "davis")


def test_a_volume_has_a_void_rim_and_instances_as_a_picture_has():
    volume = np.stack([DISC * np.uint8(15)] * 5)
    tifffile.imwrite("found.tif", volume)
    tifffile.imwrite("rim.tif", np.where((np.roll(volume, 2, 2) != volume), 255, volume).astype(np.uint8))
    assert scores("found.tif", "rim.tif")["miou"] == "1.0000"
    tifffile.imwrite("cells.tif", np.arange(30, dtype=np.uint16).reshape(5, 2, 3).repeat(9, 1).repeat(9, 2))
    assert scores("cells.tif", "cells.tif")["true_positives"] == "29"


def test_stacks_whose_time_and_depth_differ_do_not_pair():
    for name, shape in (("a.tif", (2, 3)), ("b.tif", (3, 2))):
        tifffile.imwrite(name, np.ones((*shape, *SIZE), np.uint8), imagej=True, metadata={"axes": "TZYX"})
    assert "2 times 3 planes" in fail("evaluate", "a.tif", "b.tif")


def test_a_whole_set_is_a_truth_by_its_folder_or_its_yaml_file(tmp_path):
    saved(tmp_path / "set/data.yaml", "train: images/train\nval: images/train\nnames: [disc]\n")
    saved(tmp_path / "set/images/train/a.png", IMAGE)
    saved(tmp_path / "set/labels/train/a.txt", " ".join(map(str, [0, *(circle(130, 40, 26) / SIZE[::-1]).ravel()])))
    succeed("refine", "set", "-o", "out", "--truth", "set")
    assert float(rows(tmp_path / "out/report.csv")[0]["iou_after"]) > 0.9
    succeed("resegment-labels", "set/data.yaml", "-o", "cleaned")
    for sides in (("out", "set/data.yaml"), ("cleaned/data.yaml", "set")):
        assert float(scores(*sides)["class disc"]) > 0.9


def test_an_empty_truth_that_states_no_size_takes_that_of_its_result(tmp_path):
    images, masks = saved(tmp_path / "i/a.png", IMAGE).parent, saved(tmp_path / "m/a.png", np.zeros(SIZE, bool)).parent
    succeed("refine", images, masks, "-o", "tasks.json", "--format", "label-studio")
    assert scores(masks, "tasks.json")["scored"] == "1"

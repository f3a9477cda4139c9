"""--decisions, --min-confidence and --max-shift, on the command line."""

import csv
import json
from pathlib import Path

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image
from scipy.spatial.distance import directed_hausdorff
from skimage.segmentation import find_boundaries

from benchmarks.small_inputs import disc_image, disc_region, rough_disc, save
from regioncli.jobs import refine as job
from regioncli.jobs.deciding.holding import largest_shift
from tests.batch.running import invoke, stamps

IDS = 7, 900100123456
SQUARE = [25.25, 12.5, 60.125, 12, 60, 46.75, 25, 46]


@pytest.fixture(autouse=True)
def inputs(tmp_path, monkeypatch):
    """Two images of two discs each, with masks, COCO polygons and YOLO rows."""
    monkeypatch.chdir(tmp_path)
    polygons = [SQUARE, [value + 96 * (at % 2 == 0) for at, value in enumerate(SQUARE)]]
    Path("labels").mkdir()
    for name in "ab":
        save(tmp_path / f"images/{name}.png", cv2.GaussianBlur(np.hstack([disc_image()] * 2), (0, 0), 1.5))
        save(tmp_path / f"masks/{name}.png", np.hstack([rough_disc()] * 2))
        save(tmp_path / f"truth/{name}.png", np.hstack([disc_region()] * 2))
        shares = (np.reshape(polygons, (2, -1, 2)) / (192, 64)).reshape(2, -1)
        Path(f"labels/{name}.txt").write_text("".join(f"0 {' '.join(f'{v:.7f}' for v in row)}\n" for row in shares))
    entries = [
        {"id": number + image, "image_id": image, "category_id": 1, "segmentation": [polygon], "area": 1.5}
        for image in (0, 1)
        for number, polygon in zip(IDS, polygons, strict=True)
    ]
    images = [{"id": at, "file_name": f"{name}.png", "width": 192, "height": 64} for at, name in enumerate("ab")]
    coco = {"images": images, "annotations": entries, "categories": [{"id": 1, "name": "disc"}]}
    Path("in.json").write_text(json.dumps(coco))


@pytest.fixture
def stop_refining(monkeypatch):
    return lambda: [monkeypatch.setattr(job, name, lambda *_, **__: 1 / 0) for name in ("refine", "refine_patches")]


def refine(given, *options, status=0):
    """Returns the report's rows and what was said."""
    out = "out.json" if given == "in.json" else "out"
    result = invoke("refine", "images", given, "-o", out, "--jobs", 1, *options)
    assert result.exit_code == status, result.stderr
    with Path("out.report.csv" if given == "in.json" else "out/report.csv").open(newline="") as file:
        return list(csv.DictReader(file)), result.stderr


def decide(rows, choices, path="d.csv"):
    with Path(path).open("w", newline="") as file:
        table = csv.DictWriter(file, {**rows[0], "decision": ""}, delimiter=";")
        table.writeheader()
        table.writerows(row | {"decision": choice} for row, choice in zip(rows, choices, strict=False))
    return "--decisions", path


def entries(path):
    return json.loads(Path(path).read_text())["annotations"]


def column(rows, name):
    return [row[name] for row in rows]


def test_a_reverted_polygon_is_exactly_as_given_and_neither_that_nor_undoing_it_refines(stop_refining):
    rows, _ = refine("in.json", "--report", "review.html")
    given, refined = entries("in.json"), entries("out.json")
    assert all(old != new for old, new in zip(given, refined, strict=True))
    stop_refining()
    rows[1]["annotation"] = "9.001E+11"  # as Excel saves it
    decided, said = refine("in.json", *decide(rows, ["keep", "revert", "fix", ""]))
    assert entries("out.json") == [refined[0], given[1], *refined[2:]] and not said
    assert column(decided, "status") == ["ok", "reverted", "ok", "ok"] and decided[1]["pixels_changed"] == "0"
    assert column(decided, "decision") == ["keep", "revert", "fix", ""]
    refine("in.json", *decide(decided, ["keep", "keep"]), "--report", "review.html")
    assert entries("out.json") == refined


def test_a_reverted_mask_is_a_copy_and_its_scores_and_pictures_are_those_of_the_copy(stop_refining):
    Image.open("masks/a.png").resize((96, 32), Image.Resampling.BILINEAR).save("masks/a.png")
    options = "--truth", "truth", "--soft", "soft"
    rows, _ = refine("masks", *options, "--report", "review.html")
    before = stamps(Path("out"))
    stop_refining()
    decided, _ = refine("masks", *options, *decide(rows, ["revert", "keep"]))
    assert Path("out/a.png").read_bytes() == Path("masks/a.png").read_bytes()
    assert stamps(Path("out"))["b.png"] == before["b.png"] and decided[1] == rows[1] | {"decision": "keep"}
    assert decided[0]["iou_after"] == rows[0]["iou_before"] != rows[0]["iou_after"]
    assert np.count_nonzero(Image.open("soft/a.png")) == int(decided[0]["area"])
    after = stamps(Path("out"))
    refine("masks", *options, "--decisions", "d.csv")
    assert stamps(Path("out")) == after


def test_a_reverted_volume_is_a_copy_and_is_not_refined_again(monkeypatch):
    for folder, plane in (("images", disc_image()[..., 0]), ("stacks", rough_disc().astype(np.uint8))):
        Path(folder).mkdir(exist_ok=True)
        tifffile.imwrite(f"{folder}/v.tif", np.stack([plane] * 5), imagej=True, metadata={"axes": "ZYX"})
    rows, _ = refine("stacks")
    refined = Path("out/v.tif").read_bytes()
    with monkeypatch.context() as patched:
        patched.setattr("regioncli.refining.volumes.refine_volume", lambda *_, **__: 1 / 0)
        rows, _ = refine("stacks", *decide(rows[-1:], ["revert"]))
    assert Path("out/v.tif").read_bytes() == Path("stacks/v.tif").read_bytes() and rows[-1]["pixels_changed"] == "0"
    assert refine("stacks", "--max-shift", 1)[0][-1]["status"] == "held"
    assert refine("stacks", "--max-shift", 30)[0][-1]["status"] == "ok" and Path("out/v.tif").read_bytes() == refined


def test_the_report_itself_may_carry_the_decisions_run_after_run():
    options = decide(refine("masks")[0], ["revert"], "out/report.csv")
    for _ in range(2):
        rows, said = refine("masks", *options)
        assert column(rows, "status") == ["reverted", "ok"] and not said


def test_a_decision_follows_its_yolo_row_when_the_one_above_is_deleted():
    options = decide(refine("labels")[0], ["keep", "revert"])
    Path("labels/a.txt").write_text(line := Path("labels/a.txt").read_text().splitlines(keepends=True)[1])
    _, said = refine("labels", *options)
    assert Path("out/a.txt").read_text() == line and "row 2: keep of a.png" in said and "revert" not in said


@pytest.mark.parametrize("columns", [("image", "fingerprint"), ("image",)])
@pytest.mark.parametrize("applied_once", [False, True])
def test_a_decision_on_no_item_or_on_a_changed_one_is_named_each_time_and_not_applied(columns, applied_once):
    rows = [{name: row[name] for name in columns} for row in refine("masks")[0]]
    options = decide([*rows, {"image": "gone.png"}], ["revert"] * 3)
    if applied_once:
        refine("masks", *options)
    save(Path("masks/a.png"), np.roll(np.hstack([rough_disc()] * 2), 1, axis=0))
    for _ in range(2):
        rows, said = refine("masks", *options)
        assert column(rows, "status") == ["ok", "reverted"] and "has changed" in rows[0]["message"]
        assert said.splitlines() == [
            "Warning: d.csv, row 2: revert of a.png is not applied: the item has changed since",
            "Warning: d.csv, row 4: revert of gone.png matches no item",
        ]
    rows, said = refine("masks", *decide([{name: row[name] for name in columns} for row in rows], ["revert"]))
    assert column(rows, "status") == ["reverted", "ok"] and not said


def test_with_another_result_a_revert_still_holds_and_a_keep_does_not():
    options = decide(refine("masks")[0], ["revert", "keep"])
    rows, said = refine("masks", *options, "--method", "kde", "--spatial-bandwidth", 2, "--max-shift", 0)
    assert column(rows, "status") == ["reverted", "held"] and said.count("result has changed") == 2


def test_a_revert_never_replaces_a_correction_and_says_so():
    options = decide(refine("masks")[0], ["revert"])
    save(Path("out/a.png"), np.eye(64, 192, dtype=bool))
    assert "revert of a.png is not applied: the output was edited" in refine("masks", *options)[1]
    assert np.count_nonzero(Image.open("out/a.png")) == 64
    options = decide(refine("in.json")[0], ["revert"])
    Path("out.json").write_text(edited := Path("out.json").read_text().replace("disc", "ball"))
    assert "out.json: it was edited" in refine("in.json", *options, status=1)[1]
    assert Path("out.json").read_text() == edited


@pytest.mark.parametrize(("option", "strict", "loose"), [("--min-confidence", 1, 0.1), ("--max-shift", 2, 30)])
def test_a_limit_holds_items_back_unless_they_are_kept_and_the_report_says_why(option, strict, loose, stop_refining):
    rows, _ = refine("in.json", option, strict)
    assert entries("out.json") == entries("in.json")
    assert all(row["status"] == "held" and f"{option} {strict}" in row["message"] for row in rows)
    stop_refining()
    rows, _ = refine("in.json", option, strict, *decide(rows, ["keep", "fix"]))
    assert column(rows, "status") == ["ok", "held", "held", "held"]
    assert column(refine("in.json", option, loose)[0], "status") == ["ok"] * 4
    assert all(old != new for old, new in zip(entries("in.json"), entries("out.json"), strict=True))


def test_with_no_report_what_is_held_back_is_said():
    result = invoke("refine", "images/a.png", "masks/a.png", "-o", "a.png", "--max-shift", 1)
    assert result.exit_code == 0 and "left as given: a shift of" in result.stderr


@pytest.mark.parametrize("option", [("--min-confidence", 80), ("--max-shift", "nan"), ("--decisions", "in.json")])
def test_a_wrong_limit_or_file_stops_the_run_before_it_writes(option):
    assert invoke("refine", "images", "masks", "-o", "out", *option).exit_code == 2 and not Path("out").exists()


@pytest.mark.parametrize("seed", range(10))
def test_the_shift_is_the_hausdorff_distance_of_the_outlines(seed):
    rows, columns = np.indices((120, 120))
    discs = np.random.default_rng(seed).uniform((50, 50, 20), (70, 70, 40), (2, 3))
    before, after = (np.hypot(rows - y, columns - x) < radius for y, x, radius in discs)
    after[2, 2] = seed % 2
    old, new = (np.argwhere(find_boundaries(mask, mode="inner")) for mask in (before, after))
    expected = max(directed_hausdorff(old, new)[0], directed_hausdorff(new, old)[0])
    assert largest_shift(before, after) == pytest.approx(expected, abs=1)

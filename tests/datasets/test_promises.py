"""What every command promises, for every format: one that is not the product's among them."""

import json
import re
import shutil
from pathlib import Path

import pytest

from benchmarks.small_inputs import disc_image, disc_region, rough_disc, save
from regioncli.datasets.registry import FORMATS, Entry
from tests.annotations.oracles import UNREFINED, rows
from tests.batch.running import invoke, run_here

# Each format's data set by its name, and the result in it that a person might edit.
TABLE = {
    "png": ("", "0.png"),
    "toy": ("", "0.toy"),
    "yolo": ("", "0.txt"),
    "labelme": ("", "0.json"),
    "coco": (".json", ""),
    "coco-results": (".json", ""),
    "cvat": (".xml", ""),
    "voc": ("", "0.xml"),
    "label-studio": (".json", ""),
    "geojson": ("", "0.geojson"),
    "cvat-video": (".xml", ""),
}
OUTLINES = [name for name in TABLE if name != "voc"]  # which keeps only boxes
COMMANDS = ("refine", "resegment-labels", "track-roi")


@pytest.fixture(autouse=True)
def scene(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(FORMATS, "toy", Entry("tests.datasets.toy", (".toy",)))  # the one line
    for number in range(2):
        save(Path(f"images/{number}.png"), disc_image(number))
        save(Path(f"true/{number}.png"), disc_region())
    save(Path("rough/0.png"), rough_disc())


def run(*arguments, status=0):
    done = invoke(*arguments, "-j", 1)
    assert done.exit_code == status, done.output
    return done


def as_format(masks, format):
    out = f"{masks}-{format}{TABLE[format][0]}"
    run("refine", "images", masks, "-o", out, "--format", format, *UNREFINED)
    return out


def report(format):
    return rows(Path("out.report.csv" if TABLE[format][0] else "out/report.csv"))


def iou_of(results, truth, status=0):
    return float(re.search(r"^iou +(\S+)", run("evaluate", results, truth, status=status).stdout, re.MULTILINE)[1])


@pytest.fixture(autouse=True)
def in_this_process(monkeypatch):
    monkeypatch.setattr("regioncli.jobs.pool.run_locally", run_here)


@pytest.mark.parametrize("format", TABLE)
@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_resumes_keeps_edits_and_fails_by_name(command, format):
    out = f"out{TABLE[format][0]}"
    arguments, result = (command, "images", as_format("rough", format), "-o", out), Path(out, TABLE[format][1])
    assert "to do" in run(*arguments, "--dry-run").stdout
    assert not list(Path().glob("*out*"))
    assert run(*arguments).output == ""
    made = result.read_bytes(), result.stat().st_ctime_ns
    assert "to do" not in run(*arguments, "--dry-run").stdout
    run(*arguments)
    assert (result.read_bytes(), result.stat().st_ctime_ns) == made

    result.write_bytes(made[0][:40])
    run(*arguments)
    assert result.read_bytes() == made[0]

    result.write_bytes(edited := made[0] + b"\n")
    for more in ((), ("--overlay", "seen")):
        run(*arguments, *more)
        assert (result.read_bytes(), report(format)[0]["status"]) == (edited, "edited")
    run(*arguments, "--force")
    assert result.read_bytes() == made[0]

    Path("images/0.png").write_text("no picture")
    assert "0.png" in run(*arguments, status=1).stderr


@pytest.mark.parametrize("format", [name for name in OUTLINES if name != "geojson"])  # in pixels, it states no size
@pytest.mark.parametrize("command", COMMANDS)
def test_regions_of_a_smaller_copy_are_scaled_and_the_report_says_so(command, format):
    given, truth, out = as_format("rough", format), as_format("true", format), f"out{TABLE[format][0]}"
    shutil.rmtree("images")
    for number in range(2):
        save(Path(f"images/{number}.png"), disc_image(number).repeat(2, axis=0).repeat(2, axis=1))
    run(command, "images", given, "-o", out, "--truth", truth)
    first, *_, last = report(format) if command == "track-roi" else report(format)[:1] * 2
    assert format == "yolo" or "scaled" in first.get("mask_read_as", first.get("labels_read_as"))
    assert int(first["area"]) == pytest.approx(4 * disc_region().sum(), rel=0.3)
    score = {"refine": "iou_after", "resegment-labels": "asa_after", "track-roi": "j"}[command]
    assert float(last[score]) > (0.93 if command != "track-roi" else 0.6)
    assert iou_of(out, truth, status=int(command != "track-roi")) > 0.6


@pytest.mark.parametrize("format", OUTLINES)
def test_either_side_of_evaluate_may_have_any_format_and_a_missing_result_fails(format):
    exact, rough = as_format("true", format), as_format("rough", format)
    expected = (disc_region() & (rough_disc() > 0)).sum() / (disc_region() | (rough_disc() > 0)).sum()
    assert min(iou_of(exact, "true"), iou_of("true", exact), iou_of(exact, exact)) > 0.99
    assert iou_of(rough, exact, status=1) == pytest.approx(expected, abs=0.01)
    assert "it has no result" in run("evaluate", rough, "true", "--report", "r.json", status=1).stderr
    assert json.loads(Path("r.json").read_text())["totals"]["statuses"] == {"ok": 1, "failed": 1}


@pytest.mark.parametrize("command", COMMANDS)
def test_an_outputs_name_gives_its_format_and_unused_options_are_refused(command):
    run(command, "images", "rough", "-o", "r.json")
    assert json.loads(Path("r.json").read_text())["annotations"]
    assert "--tolerance" in run(command, "images", "rough", "-o", "out", "--tolerance", 1, status=2).stderr
    assert "--ignore" in run(command, "images", "r.json", "-o", "out", "--ignore", 1, status=2).stderr

"""Outputs and reports over the life of a folder."""

import io
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest

from benchmarks.small_inputs import disc_image, rough_disc, save
from regioncli.cli import options
from regioncli.datasets.registry import format_named
from regioncli.jobs import console, store
from regioncli.jobs.recipes import Request
from regioncli.settings.annotations import AnnotationSettings
from regioncli.settings.batch import MaskOptions
from tests.annotations.oracles import UNREFINED
from tests.batch.running import invoke, report, run_here, shout


@pytest.fixture(autouse=True)
def pair(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(Path("images/a.png"), disc_image())
    save(Path("masks/a.png"), rough_disc())


def refine(*more, out="out", status=0):
    done = invoke("refine", "images", "masks", "-o", out, *more)
    assert done.exit_code == status, done.output
    return done


def test_an_edit_outlasts_new_weights_that_give_another_result(tmp_path, monkeypatch):
    (weights := tmp_path / "weights").mkdir()
    monkeypatch.setattr("regioncli.jobs.pool.run_locally", run_here)
    monkeypatch.setattr(store, "WEIGHTS", weights)
    (tmp_path / "a.txt").write_text("one")
    (tmp_path / "b.txt").write_text("two")
    first = shout(tmp_path)[0]
    (tmp_path / "out/a.txt").write_text("corrected")
    (weights / "outline.onnx").write_text("new")
    monkeypatch.setattr("tests.batch.running.Shout.__call__", _in_lower_case)
    rows, failures = shout(tmp_path)
    assert (rows["a"]["status"], failures, rows["b"]["run"] != first["b"]["run"]) == ("edited", 0, True)
    assert [(tmp_path / "out" / name).read_text() for name in ("a.txt", "b.txt")] == ["corrected", "two"]


def _in_lower_case(_, item):
    return store.Outcome([{"status": "ok", "run": 0}], {item.outputs[0]: Path(item.inputs[0]).read_bytes()})


def test_a_report_saved_by_a_spreadsheet_moves_aside_only_when_there_is_news():
    refine()
    mine = b"\xef\xbb\xbf" + Path("out/report.csv").read_bytes().replace(b",", b";")
    Path("out/report.csv").write_bytes(mine)
    refine()
    assert Path("out/report.csv").read_bytes() == mine
    refine(*UNREFINED)
    assert (Path("out/report.edited.csv").read_bytes(), report(Path("out"))["a.png"]["status"]) == (mine, "ok")


def test_outputs_of_renamed_inputs_stay_and_are_listed_while_their_previews_go():
    refine("--report", "review.html")
    (preview,) = Path("review_files").iterdir()
    for folder in ("images", "masks"):
        Path(folder, "a.png").rename(Path(folder, "b.png"))
    refine()
    assert {name: row["status"] for name, row in report(Path("out")).items()} == {"b.png": "ok", "a.png": "orphaned"}
    assert (Path("out/a.png").exists(), preview.exists()) == (True, False)


def test_one_page_shows_whichever_folder_ran_last():
    shown = []
    for out, more in (("first", ()), ("second", UNREFINED), ("first", ())):
        refine("--report", "review.html", *more, out=out)
        shown += [path.read_bytes() for path in Path("review_files").iterdir()]
    assert shown[0] == shown[2] != shown[1]


def test_another_commands_folder_is_refused_before_any_work():
    refine()
    before = Path("out/a.png").read_bytes()
    done = invoke("resegment-labels", "images", "masks", "-o", "out")
    assert (done.exit_code, "refine" in done.stderr, Path("out/a.png").read_bytes()) == (2, True, before)


def test_an_input_that_changes_during_the_run_is_done_again(monkeypatch):
    from regioncli.files import images

    def read_another(path, *rest):
        shutil.move(path, "away.png")
        save(Path(path), disc_image()[::-1])
        picture = read_image(path, *rest)
        shutil.move("away.png", path)
        return picture

    read_image = images.read_image
    with monkeypatch.context() as patch:
        patch.setattr(images, "read_image", read_another)
        refine()
    assert refine("--dry-run").stdout.startswith("to do")


def test_no_more_jobs_than_cores(monkeypatch):
    asked = []
    monkeypatch.setattr(options, "usable_cores", lambda: 3)
    monkeypatch.setattr("regioncli.jobs.images.run_samples", lambda *arguments: asked.append(arguments[4].jobs))
    refine("--jobs", 100000)
    assert asked == [3]


def test_a_listing_escapes_what_the_stream_cannot_hold(monkeypatch):
    monkeypatch.setattr("sys.stdout", stream := io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True))
    console.say("é猫.png")
    assert stream.buffer.getvalue() == b"\xe9\\u732b.png\n"


def test_a_config_file_nested_without_end_is_named():
    Path("a.toml").write_text("jobs = " + "[" * 5000 + "]" * 5000)
    assert "a.toml" in refine("--config", "a.toml", status=2).stderr


def test_the_content_of_a_weights_file_is_signed_and_not_its_place():
    @dataclass
    class Settings:
        weights: str | None = None

    def recipe(name, content):
        Path(name).write_text(content)
        return Request("adaptive", Settings(name), MaskOptions(), AnnotationSettings(), None).recipe(format_named())

    assert recipe("a", "one") == recipe("b", "one") != recipe("b", "two")

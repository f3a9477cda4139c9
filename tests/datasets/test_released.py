"""Folders that release 0.1.0 wrote."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from tests.annotations.oracles import rows
from tests.batch.running import invoke
from tests.datasets.make_released import RUNS
from tests.tracking.clips import load, save, save_frames, save_mask, worst_iou


@pytest.fixture(autouse=True)
def released(tmp_path, monkeypatch):
    shutil.unpack_archive(Path(__file__).with_name("released.zip"), tmp_path)
    monkeypatch.chdir(tmp_path)


def again(out, status=0):
    done = invoke(*RUNS[out].split())
    assert done.exit_code == status, done.output
    report = Path(out.replace(".json", ".report.csv") if "." in out else f"{out}/report.csv")
    return [row["status"] for row in rows(report)]


def edit(path):
    if path.suffix == ".png":
        save(path, np.flipud(load(path)))
    else:
        path.write_text(json.dumps(json.loads(path.read_text()) | {"checked": True}))
    return path.read_bytes()


@pytest.mark.parametrize("out", RUNS)
def test_an_edit_survives_the_upgrade(out):
    edited = edit(path := Path(out if "." in out else f"{out}/f2.png"))
    for _ in range(2):
        assert "edited" in again(out)
        assert path.read_bytes() == edited


def test_an_edit_of_a_result_whose_mask_has_changed_since_is_kept_and_named():
    edited = edit(Path("refined/f2.png"))
    save("masks/f2.png", np.fliplr(load("masks/f2.png")))
    assert again("refined", status=1)[1] == "failed"
    assert Path("refined/f2.png").read_bytes() == edited


def test_the_json_report_keeps_its_keys_and_an_output_without_input_is_listed():
    old = json.loads(Path("refined/report.json").read_text())
    Path("frames/f1.png").unlink()
    Path("masks/f1.png").unlink()
    assert again("refined")[-1] == "orphaned"
    new = json.loads(Path("refined/report.json").read_text())
    assert new["format"] == old["format"] and new.keys() >= old.keys()
    assert new["items"][0].keys() >= old["items"][0].keys()


@pytest.mark.parametrize("cleaned", [(), (1, 2)])
def test_a_grown_clip_goes_on(cleaned):
    for number in cleaned:
        Path(f"frames/f{number}.png").unlink()
    for last in (5, 6):
        save_frames([last])
        assert again("tracked") == ["given"] + ["ok"] * (last - 1)
    assert worst_iou(range(1, 7), "tracked") > 0.85
    again("tracked.json")
    assert len(json.loads(Path("tracked.json").read_text())["annotations"]) == 6


def test_another_command_is_kept_out():
    save_mask("masks/f3.png", 3)
    assert invoke("resegment-labels", "frames", "masks", "-o", "refined").exit_code == 2

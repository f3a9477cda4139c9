"""`regioncli track-roi`, run again."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from regioncli.jobs.store import Store
from regioncli.jobs.track import run
from regioncli.tracking.course import Leg
from tests.tracking.clips import column, contents, load, report, save, save_frames, save_mask, track, true_ids

STATE = Path("out/.regioncli-state.npz")


@pytest.fixture(autouse=True)
def steps(tmp_path, monkeypatch):
    """The indices of the frames that trackers have stepped onto."""
    monkeypatch.chdir(tmp_path)
    save_mask("keys/f1.png", 1)
    taken, follow = [], Leg.steps

    def counted(leg, frames):
        for frame, result in follow(leg, frames):
            taken.append(frame[0])
            yield frame, result

    monkeypatch.setattr(Leg, "steps", counted)
    return taken


def rerun(steps, arguments="", **options):
    steps.clear()
    track(f"frames keys -o out {arguments}", **options)
    return sorted(steps)


def assert_as_one_run(**options):
    track("frames keys -o fresh", **options)
    assert contents("out") == contents("fresh")


@pytest.mark.parametrize("method", ["adaptive", "knn-kl-g"])
def test_a_folder_that_grew_goes_on_from_saved_state(steps, method):
    save_frames(range(1, 4))
    assert rerun(steps, method=method) == [1, 2]
    assert rerun(steps, method=method) == []
    save_frames(range(4, 7))
    assert rerun(steps, method=method) == [3, 4, 5]
    assert_as_one_run(method=method)
    assert np.load(STATE, allow_pickle=False)["format"] == 1


def test_a_last_frame_being_written_is_left_for_the_next_run(steps):
    save_frames(range(1, 4))
    Path("frames/f3.png").write_bytes(Path("frames/f3.png").read_bytes()[:900])
    assert track("frames keys -o out") == ""
    assert column("status") == ["given", "ok", "pending"]
    assert "f3.png" in report()[2]["message"]
    assert not Path("out/f3.png").exists()
    save_frames([4])
    assert rerun(steps, status=1) == [3]
    save_frames([3])
    rerun(steps)
    assert_as_one_run()


@pytest.mark.parametrize("damage", ["cut", "newer", "gone"])
def test_unusable_state_only_costs_time(steps, damage):
    save_frames([1, 2])
    rerun(steps)
    if damage == "cut":
        STATE.write_bytes(STATE.read_bytes()[:300])
    elif damage == "newer":
        np.savez(STATE, **{**np.load(STATE), "format": 99})
    else:
        STATE.unlink()
    save_frames([3])
    assert rerun(steps) == [1, 2]
    assert_as_one_run()


def test_an_interrupted_run_goes_on_from_its_last_state(steps, monkeypatch):
    save_frames(range(1, 7))
    monkeypatch.setattr(run, "_FRAMES_BETWEEN_STATES", 2)
    commit = Store.commit

    def interrupted(store, key, *rest):
        if key == "f5.png":
            raise KeyboardInterrupt
        return commit(store, key, *rest)

    with monkeypatch.context() as patch:
        patch.setattr(Store, "commit", interrupted)
        rerun(steps, status=130)
    assert rerun(steps) == [3, 4, 5]
    assert_as_one_run()


def test_a_correction_redoes_only_the_gaps_beside_it(steps):
    save_frames(range(1, 7))
    save_mask("keys/f3.png", 3)
    assert rerun(steps) == [1, 1, 3, 4, 5]
    save_mask("keys/f5.png", 5)
    assert rerun(steps) == [3, 3, 5]
    assert_as_one_run()


def test_changed_frames_and_settings_missing_outputs_and_force_are_redone(steps):
    save_frames([1, 2, 3])
    rerun(steps)
    assert rerun(steps, "--neighbors 4") == [1, 2]
    assert rerun(steps, "--neighbors 4 --force") == [1, 2]
    rerun(steps)
    Path("out/f2.png").unlink()
    shutil.copy("frames/f2.png", "frames/f3.png")
    rerun(steps)
    assert_as_one_run()


def test_an_edited_output_is_never_lost(steps):
    save_frames([1, 2, 3])
    rerun(steps)
    corrected = true_ids(2) * np.uint8(255)
    corrected[0, 0] = 255
    save("out/f2.png", corrected)
    save_frames([4])
    assert rerun(steps) == [3]
    assert column("status") == ["given", "edited", "ok", "ok"]
    assert "f2.png: it was edited" in track("frames keys -o out --neighbors 4", status=1)
    shutil.copy("out/f2.png", "keys")
    rerun(steps)
    assert np.array_equal(load("out/f2.png"), corrected)
    Path("keys/f2.png").unlink()
    rerun(steps, "--force")
    assert_as_one_run()


def test_a_dry_run_writes_nothing_and_knows_what_is_done(steps):
    save_frames([1, 2])
    assert track("frames keys -o out --dry-run").startswith("to do: frames (2 frames)")
    assert not Path("out").exists()
    rerun(steps)
    assert track("frames keys -o out --dry-run").startswith("up to date")

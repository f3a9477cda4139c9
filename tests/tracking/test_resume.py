"""`regioncli track-roi`, run again."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from regioncli.jobs.store import Store
from regioncli.jobs.track import run
from regioncli.jobs.track.progress import Progress
from regioncli.tracking.propagation import Propagation
from tests.files.clips import write_clip
from tests.tracking.clips import (
    column,
    contents,
    frame,
    load,
    report,
    save,
    save_frames,
    save_mask,
    track,
    true_ids,
    worst_iou,
)

STATE = Path("out/.regioncli-state.npz")


@pytest.fixture(autouse=True)
def steps(tmp_path, monkeypatch):
    """The indices of the frames that trackers have stepped onto."""
    monkeypatch.chdir(tmp_path)
    save_mask("keys/f1.png", 1)
    taken, follow = [], Propagation.steps

    def counted(propagation, frames):
        for step in follow(propagation, frames):
            taken.append(step[0][0])
            yield step

    monkeypatch.setattr(Propagation, "steps", counted)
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
    assert rerun(steps, "--fast") == [1, 2]
    assert rerun(steps, "--fast --force") == [1, 2]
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
    save("keys/f1.png", true_ids(1))  # other inputs, and results of 0 and 1
    assert "f2.png: it was edited" in track("frames keys -o out", status=1)
    save_mask("keys/f1.png", 1)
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


@pytest.mark.parametrize("cleaned", [(1, 2, 3), (1, 2, 3, 4, 5), (2, 3)])
@pytest.mark.parametrize("mask", ["mask.png", "keys"])
def test_cleaning_old_frames_away_moves_no_mask(steps, cleaned, mask):
    save_frames(range(1, 6))
    save_mask("mask.png", 1)
    track(f"frames {mask} -o out", method="adaptive")
    for number in cleaned:
        Path(f"frames/f{number}.png").unlink()
    track(f"frames {mask} -o out", method="adaptive")
    save_frames([6, 7])
    steps.clear()
    track(f"frames {mask} -o out", method="adaptive")
    assert (steps, column("status")) == ([5, 6], ["given"] + ["ok"] * 6)
    save_frames(range(1, 8))
    track("frames keys -o fresh", method="adaptive")
    assert contents("out") | {"report.csv": 0} == contents("fresh") | {"report.csv": 0}


@pytest.mark.parametrize("more", ["--force", "--fast", "--overlay seen.mp4 --soft soft"])
def test_frames_are_redone_from_the_first_result_left_after_a_clean_up(steps, more):
    save_frames(range(1, 9))
    rerun(steps)
    for number in range(1, 6):
        Path(f"frames/f{number}.png").unlink()
    assert rerun(steps, more) == [6, 7]
    save_frames([9])
    assert rerun(steps, more.replace("--force", "")) == [8]
    assert worst_iou(range(1, 10)) > 0.85


def test_a_new_lone_mask_is_not_put_on_a_frame_that_is_gone():
    save_frames([1, 2, 3])
    save_mask("mask.png", 1)
    track("frames mask.png -o out")
    Path("frames/f1.png").unlink()
    save_mask("mask.png", 2)
    assert "--reference" in track("frames mask.png -o out", status=2)
    track("frames mask.png -o out --reference f2")
    assert column("status") == ["given", "given", "ok"]


@pytest.mark.parametrize("name", ["00000.png", "f0.png", "frame_0000.png"])
def test_a_mask_named_for_a_frame_that_is_not_there_is_refused(name):
    save_frames([2, 3])
    save_mask(name, 0)
    assert "--reference" in track(f"frames {name} -o out", status=2)


@pytest.mark.parametrize("frames", ["frames", "clip.mp4"])
def test_a_name_that_is_a_number_means_that_frame(frames):
    save_frames(range(3))
    write_clip(Path("clip.mp4"), [frame(number) for number in range(3)])
    save_mask("frame_0002.png", 2)
    track(f"{frames} frame_0002.png -o out")
    assert column("status") == ["ok", "ok", "given"]


@pytest.mark.parametrize("suffix", ["", ".mp4"])
def test_a_shorter_clip_is_not_mixed_into_the_results_of_a_longer_one(suffix):
    save_mask("mask.png", 1)
    for name, last in (("long", 5), ("short", 3)):
        save_frames(range(1, last), name)
        write_clip(Path(f"{name}.mp4"), [frame(number) for number in range(1, last)])
    track(f"long{suffix} mask.png -o out")
    before = contents("out")
    assert "another clip" in track(f"short{suffix} mask.png -o out", status=2)
    assert contents("out") == before
    track(f"short{suffix} mask.png -o out --force")
    assert len(list(Path("out").glob("*.png"))) == 2


def test_a_frame_that_was_away_in_mid_run_is_done_again(steps, monkeypatch):
    save_frames(range(1, 5))
    begin = Progress.begin
    with monkeypatch.context() as patch:
        patch.setattr(Progress, "begin", lambda *given: (begin(*given), shutil.move("frames/f2.png", "away")))
        rerun(steps, status=1)
    shutil.move("away", "frames/f2.png")
    rerun(steps)
    assert_as_one_run()


def test_cleaning_a_damaged_frame_away_ends_its_failure_and_redoes_nothing(steps):
    save_frames(range(1, 6))
    Path("frames/f2.png").write_text("damaged")
    rerun(steps, status=1)
    for number in (1, 2):
        Path(f"frames/f{number}.png").unlink()
    save_frames([6])
    assert rerun(steps, "--report review.html") == [3, 4, 5]
    save_frames([7])
    Path("frames/f3.png").unlink()
    assert rerun(steps, "--report review.html") == [6]
    assert (column("frame"), len(list(Path("review_files").iterdir()))) == (
        [f"f{n}.png" for n in (1, 3, 4, 5, 6, 7)],
        4,
    )

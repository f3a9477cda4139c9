import os
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from regioncli.errors import RegionError
from regioncli.jobs import cores, store
from tests.batch.running import shout


@pytest.fixture
def note(tmp_path):
    """One input, already done."""
    (tmp_path / "a.txt").write_text("one")
    shout(tmp_path)
    return tmp_path / "a.txt"


def is_redone(folder, change=lambda: None, **options):
    before = shout(folder)[0]["a"]["run"]
    change()
    return shout(folder, **options)[0]["a"]["run"] != before


def test_only_what_changed_is_redone(tmp_path, note, monkeypatch):
    def rewrite_with_the_same_size_and_date():
        status = note.stat()
        note.write_text("two")
        os.utime(note, ns=(status.st_atime_ns, status.st_mtime_ns))

    def lose_to_a_power_cut():
        status = (out := tmp_path / "out/a.txt").stat()
        out.write_bytes(b"")
        os.utime(out, ns=(status.st_atime_ns, status.st_mtime_ns))

    assert not is_redone(tmp_path)
    assert not is_redone(tmp_path, note.touch)
    assert not is_redone(tmp_path, lambda: (tmp_path / "b.txt").write_text("new"))
    (tmp_path / "b.txt").unlink()
    assert is_redone(tmp_path, rewrite_with_the_same_size_and_date)
    assert is_redone(tmp_path, (tmp_path / "out/a.txt").unlink)
    assert is_redone(tmp_path, lose_to_a_power_cut)
    assert (tmp_path / "out/a.txt").read_text() == "TWO"
    assert is_redone(tmp_path, ending="!")
    assert is_redone(tmp_path, force=True)
    assert is_redone(tmp_path, lambda: monkeypatch.setattr(store, "__version__", "99"))


def test_a_moved_folder_is_still_up_to_date(tmp_path_factory, note):
    before = shout(note.parent)
    assert shout(note.parent.rename(tmp_path_factory.mktemp("elsewhere") / "moved")) == before


def test_a_hand_correction_is_replaced_only_by_force(tmp_path, note):
    (result := tmp_path / "out/a.txt").write_text("corrected")
    rows, failures = shout(tmp_path)
    assert (rows["a"]["status"], failures) == ("edited", 0)
    note.write_text("two")
    for _ in range(2):
        rows, failures = shout(tmp_path)
        assert (failures, result.read_text()) == (1, "corrected")
        assert "--force" in rows["a"]["message"]
    assert (shout(tmp_path, force=True)[1], result.read_text()) == (0, "TWO")


def test_a_list_that_was_emptied_by_hand_stays_empty(tmp_path, note):
    (result := tmp_path / "out/a.txt").write_text("")
    os.utime(result, (0, result.stat().st_mtime + 60))
    assert (shout(tmp_path)[0]["a"]["status"], result.read_text()) == ("edited", "")


def test_a_correction_stands_when_a_change_gives_the_same_result(tmp_path, note):
    (result := tmp_path / "out/a.txt").write_text("corrected")
    note.write_text("One")
    rows, failures = shout(tmp_path)
    assert (rows["a"]["status"], failures, result.read_text()) == ("edited", 0, "corrected")


def test_an_odd_name_is_reported_on_one_line(tmp_path, capsys):
    (tmp_path / os.fsdecode(b"a\n\x1b[2J\xff.txt")).write_text("refuse")
    assert shout(tmp_path)[1] == 1
    assert capsys.readouterr().err == f"Error: {tmp_path}/a\\n\\x1b[2J\\udcff.txt: refused\n"


@pytest.mark.parametrize("name", ["a.txt", "report.csv"])
def test_a_foreign_file_is_kept(tmp_path, name, capsys):
    (tmp_path / "a.txt").write_text("one")
    (tmp_path / "out").mkdir()
    (foreign := tmp_path / "out" / name).write_text("mine")
    assert (shout(tmp_path)[1], foreign.read_text()) == (1, "mine")
    assert f"{foreign}: it was not written by regioncli" in capsys.readouterr().err


def test_an_output_that_changes_format_leaves_no_twin(tmp_path, note):
    note.write_text("other format")
    shout(tmp_path)
    assert [path.name for path in tmp_path.glob("out/a.*")] == ["a.md"]


@pytest.mark.parametrize("renamed", [False, True])
@pytest.mark.parametrize("then", ["one", "two"])
def test_a_stop_on_either_side_of_the_rename_is_recovered(tmp_path, note, monkeypatch, renamed, then):
    def stop(draft, path):
        if renamed:
            draft.rename(path)
        raise KeyboardInterrupt

    note.write_text("two")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", stop)
        shout(tmp_path)
    note.write_text(then)
    assert (shout(tmp_path)[1], (tmp_path / "out/a.txt").read_text()) == (0, then.upper())


def test_each_kind_of_trouble_costs_one_item(tmp_path, capsys):
    for name, text in zip("abcdef", ["fine", "die", "refuse", "crash", "fine", "fine"], strict=True):
        (tmp_path / f"{name}.txt").write_text(text)
    rows, failures = shout(tmp_path, jobs=2)
    assert [name for name, row in rows.items() if row["status"] == "failed"] == ["b", "c", "d"]
    assert failures == len(capsys.readouterr().err.splitlines()) == 3
    assert all(f"{name}.txt" in rows[name]["message"] for name in "bcd")


def test_a_dry_run_shows_the_plan_and_writes_nothing(tmp_path, note, capsys):
    (tmp_path / "b.txt").write_text("new")
    (tmp_path / "c.txt").write_text("new")
    (tmp_path / "out/c.txt").write_text("mine")
    before = {path: path.read_bytes() for path in tmp_path.glob("out/*")}
    shout(tmp_path, dry_run=True)
    assert [line.split(":")[0] for line in capsys.readouterr().out.splitlines()] == ["up to date", "to do", "blocked"]
    assert {path: path.read_bytes() for path in tmp_path.glob("out/*")} == before


def test_unusable_state_is_named_and_deleting_it_loses_nothing(tmp_path, note):
    with closing(sqlite3.connect(state := tmp_path / "out/.regioncli")) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(RegionError, match="newer regioncli"):
        shout(tmp_path)
    state.write_bytes(b"damaged" * 100)
    with pytest.raises(RegionError, match="delete it and run again"):
        shout(tmp_path)
    state.unlink()
    assert shout(tmp_path)[1] == 0


def test_large_images_get_fewer_workers(tmp_path, monkeypatch):
    (tmp_path / "large.npy").write_bytes(bytes(2 << 20))
    (tmp_path / "small.npy").write_bytes(bytes(1000))
    monkeypatch.setattr(cores, "_usable_memory", lambda: 350 << 20)
    assert cores.affordable_jobs(64, [str(path) for path in tmp_path.iterdir()], "track-roi") == 3
    assert cores.affordable_jobs(64, [str(tmp_path / "small.npy")], "refine") == 64
    large = [str(path) for path in tmp_path.iterdir()]
    assert [cores.affordable_jobs(64, large, each) for each in ("refine", "resegment-labels")] == [5, 1]

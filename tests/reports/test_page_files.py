"""The folder of pictures beside a review page."""

import json
import re
from pathlib import Path

import pytest

from benchmarks.small_inputs import disc_image, disc_region, rough_disc, save
from tests.batch.running import invoke


@pytest.fixture(autouse=True)
def inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "ab":
        for folder, pixels in (("images", disc_image()), ("rough", rough_disc()), ("exact", disc_region())):
            save(tmp_path / folder / f"{name}.png", pixels)


def pictures(masks, out):
    assert invoke("refine", "images", masks, "-o", out, "--report", "review.html", "--jobs", 1).exit_code == 0
    found = re.search(r'<script id="data".*?>(.*?)</script>', Path("review.html").read_text(encoding="utf-8"))
    return json.loads(found[1])["previews"]


def test_one_page_for_two_outputs_shows_the_run_that_wrote_it():
    first = pictures("rough", "one")
    assert len(first) == 2 and pictures("exact", "two") != first and pictures("rough", "one") == first


def test_a_second_page_that_would_have_no_pictures_is_refused():
    result = invoke("refine", "images", "rough", "-o", "out", "--report", "a.html", "--report", "sent/b.html")
    assert result.exit_code == 2 and "one review page" in result.stderr


def test_the_pictures_of_a_deleted_input_go():
    pictures("rough", "out")
    for folder in ("images", "rough"):
        Path(folder, "a.png").unlink()
    assert [*pictures("rough", "out")] == [path.as_posix() for path in Path("review_files").iterdir()]
    assert len([*Path("review_files").iterdir()]) == 1


def test_a_run_without_the_page_in_between_leaves_no_stale_picture():
    first = pictures("rough", "out")
    save(Path("rough/a.png"), disc_region())
    assert invoke("refine", "images", "rough", "-o", "out", "--jobs", 1).exit_code == 0
    again = pictures("rough", "out")
    assert sorted(again[address] == first[address] for address in first) == [False, True]

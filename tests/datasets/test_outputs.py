"""What is written, and what is not, where formats differ."""

from xml.etree import ElementTree

import numpy as np
import pytest

from tests.datasets.discs import DISC, IMAGE, circle, fail, rows, saved, succeed


@pytest.fixture(autouse=True)
def _here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("marks", "shown"),
    [
        ({0: 0, 1: 0, 3: 1}, [0, 1, 2]),
        ({0: 0, 2: 1, 4: 0}, [0, 1, 4, 5]),
        ({0: 0, 1: 1}, [0, 1, 2, 3, 4, 5]),  # a shape drawn on one frame, as CVAT exports it
    ],
)
def test_a_track_is_not_followed_where_it_is_marked_outside(tmp_path, marks, shown):
    for number in range(6):
        saved(tmp_path / f"frames/{number}.png", IMAGE)
    points = ";".join(f"{x},{y}" for x, y in circle(130, 40, 26))
    shapes = "".join(
        f'<polygon frame="{at}" outside="{out}" keyframe="1" points="{points}"/>' for at, out in marks.items()
    )
    saved(tmp_path / "in.xml", f'<annotations><track id="4" label="disc">{shapes}</track></annotations>')
    succeed("track-roi", "frames", "in.xml", "-o", "out.xml")
    written = ElementTree.parse("out.xml").findall("track/polygon[@outside='0']")
    assert [int(shape.get("frame")) for shape in written] == shown
    assert [at for at, row in enumerate(rows(tmp_path / "out.report.csv")) if row["status"] != "lost"] == shown


def test_outputs_of_one_stem_have_a_report_each_and_none_is_written_if_all_fails(tmp_path):
    image = saved(tmp_path / "i/a.png", IMAGE)
    saved(tmp_path / "m/a.png", DISC * np.uint8(255))
    for _ in range(2):
        succeed("refine", "i", "m", "-o", "out.json")
        succeed("refine", "i", "out.json", "-o", "out.xml")
    reports = {path.name: "annotation" in rows(path)[0] for path in tmp_path.glob("*.csv")}
    assert reports == {"out.report.csv": False, "out.xml.report.csv": True}
    saved(image, "damaged")
    for regions in ("m", "out.xml"):
        fail("refine", "i", regions, "-o", "none.json")
        assert not (tmp_path / "none.json").exists()

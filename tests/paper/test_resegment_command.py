import csv

import numpy as np
import pytest
import tifffile
from click.testing import CliRunner
from PIL import Image

from regioncli import resegment_labels
from regioncli.cli import main
from tests.paper.scenes import COLUMNS, over_segmented, photograph, three_parts

TRUTH = three_parts().astype(np.uint8)
IMAGE, LABELS = photograph(TRUTH), over_segmented(TRUTH)


@pytest.fixture(autouse=True)
def folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder, pixels in (("images", IMAGE), ("labels", LABELS), ("truth", TRUTH)):
        (tmp_path / folder).mkdir()
        Image.fromarray(pixels).save(f"{folder}/a.png")


def run(arguments):
    return CliRunner().invoke(main, ["resegment-labels", "--jobs", "1", *arguments.split()])


def report(tmp_path):
    return list(csv.DictReader((tmp_path / "out/report.csv").read_text().splitlines()))


def test_a_folder_gives_the_labels_of_the_api_and_their_report(tmp_path):
    outcome = run("images labels -o out --truth truth --overlay seen --report review.html")
    assert (outcome.exit_code, outcome.output) == (0, "")
    expected, (row,) = resegment_labels(IMAGE, LABELS), report(tmp_path)
    np.testing.assert_array_equal(np.asarray(Image.open("out/a.png")), expected.mask, strict=True)
    assert row["labels_kind"] == "regions"
    assert (int(row["labels_before"]), int(row["regions_after"])) == (LABELS.max(), len(np.unique(expected.mask)))
    assert float(row["asa_before"]) == float(row["boundary_recall_after"]) == 1
    assert Image.open("seen/a.png").size == TRUTH.shape[::-1]


def test_without_labels_and_with_a_count():
    assert run("images/a.png -o three.png --regions 3").exit_code == 0
    assert np.unique(Image.open("three.png")).tolist() == [1, 2, 3]


def test_ids_of_32_bits_and_the_void_come_back():
    labels = np.where(COLUMNS < 10, 7, LABELS + np.uint32(4_000_000_000))
    tifffile.imwrite("wide.tif", labels)
    assert run("images/a.png wide.tif -o out --ignore 7").exit_code == 0
    result = tifffile.imread("out/a.tif")
    assert result.dtype == np.uint32
    assert np.isin(result, labels).all()
    np.testing.assert_array_equal(result == 7, labels == 7)


def test_a_palette_and_its_void_come_back():
    given = Image.fromarray(np.where(COLUMNS == 90, np.uint8(255), TRUTH))
    given.putpalette(np.random.default_rng(0).integers(0, 256, 768).tolist())
    given.save("labels/a.png")
    assert run("images labels -o out").exit_code == 0
    result = Image.open("out/a.png")
    assert result.getpalette() == given.getpalette()
    np.testing.assert_array_equal(np.asarray(result) == 255, COLUMNS == 90)


def test_colours_come_back_or_are_renumbered():
    colors = np.random.default_rng(0).integers(1, 256, (LABELS.max() + 1, 3), np.uint8)
    Image.fromarray(colors[LABELS]).save("labels/a.png")
    assert run("images labels -o out --regions 3").exit_code == 0
    assert {color for _, color in Image.open("out/a.png").getcolors()} < set(map(tuple, colors.tolist()))
    assert run("images labels -o out --regions 3 --relabel").exit_code == 0
    assert np.unique(Image.open("out/a.png")).tolist() == [1, 2, 3]


def test_bad_labels_are_named_and_the_rest_finish(tmp_path):
    for name, labels in (("b", LABELS.T), ("c", IMAGE)):
        Image.fromarray(IMAGE).save(f"images/{name}.png")
        Image.fromarray(labels).save(f"labels/{name}.png")
    outcome = run("images labels -o out")
    assert outcome.exit_code == 1
    assert [row["status"] for row in report(tmp_path)] == ["ok", "failed", "failed"]
    for cause in ("b.png: it is 96 x 128", "c.png: it looks like a photograph"):
        assert cause in outcome.stderr


def test_an_option_of_the_other_method_is_refused():
    outcome = run("images labels -o out --iterations 3")
    assert outcome.exit_code == 2
    assert "--iterations is not used" in outcome.stderr

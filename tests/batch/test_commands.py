import json
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from benchmarks.small_inputs import disc_image, disc_region, rough_disc, save, write_pairs
from regioncli.metrics import iou
from tests.batch.running import invoke, report, run, stamps

DISC = disc_region()


@pytest.fixture
def pair(tmp_path):
    return save(tmp_path / "a.png", disc_image()), save(tmp_path / "rough.png", rough_disc())


def load(path):
    return np.asarray(Image.open(path))


def test_help_loads_no_numeric_library():
    code = "import sys, regioncli.cli; print({'numpy', 'cv2', 'PIL', 'scipy', 'sqlite3', 'tqdm'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_a_mixed_folder_finishes_and_names_each_failure(tmp_path):
    images, masks, truth, out = (tmp_path / name for name in ("images", "masks", "truth", "out"))
    dot = np.pad(np.uint8([[255]]), ((5, 58), (5, 90)))
    given = {"=good": rough_disc(), "empty": dot * 0, "full": dot | 255, "dot": dot, "turned": dot.T, "broken": dot}
    for stem, mask in given.items():
        save(images / f"{stem}.png", disc_image())
        save(masks / f"{stem}.png", mask)
    (images / "broken.png").write_text("not a picture")
    save(images / "alone.png", disc_image())
    save(masks / "orphan.png", dot)
    save(truth / "=good.png", DISC)
    done = run("refine", images, masks, "-o", out, "--truth", truth, "--report", tmp_path / "report.json")
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (1, "", 3)
    assert all(str(path) in done.stderr for path in (images / "broken.png", masks / "turned.png", masks / "orphan.png"))
    assert [row["status"] for row in report(out).values()] == [
        "ok", "skipped", "failed", "one-pixel", "empty", "full", "failed", "failed"
    ]  # fmt: skip
    for stem in ("empty", "full", "dot"):
        np.testing.assert_array_equal(load(out / f"{stem}.png"), given[stem])
    row, result = report(out)["'=good.png"], load(out / "=good.png") > 0
    assert int(row["pixels_changed"]) == np.sum(result != (rough_disc() > 0))
    assert int(row["erroneous_pixels_before"]) == np.sum((rough_disc() > 0) != DISC)
    assert float(row["iou_after"]) == pytest.approx(iou(DISC, result), abs=1e-6)
    document = json.loads((tmp_path / "report.json").read_text())
    assert (document["format"], document["settings"]["method"]) == (1, "adaptive")
    assert (document["items"][0]["image"], document["totals"]["statuses"]["failed"]) == ("=good.png", 3)
    assert document["versions"]["numpy"] == np.__version__


def test_a_good_run_is_silent_and_the_same_alone_or_in_a_batch(tmp_path):
    images, masks = write_pairs(tmp_path, 3)
    (home := tmp_path / "home").mkdir(mode=0o500)
    done = run("refine", images, masks, "-o", tmp_path / "out", env={"HOME": str(home)})
    assert (done.returncode, done.stdout, done.stderr, list(home.iterdir())) == (0, "", "", [])
    before = stamps(tmp_path / "out"), report(tmp_path / "out")
    assert run("refine", images, masks, "-o", tmp_path / "out", env={}).returncode == 0
    assert (stamps(tmp_path / "out"), report(tmp_path / "out")) == before
    invoke("refine", images / "2.png", masks / "2.png", "-o", tmp_path / "alone/2.png")
    assert (tmp_path / "alone/2.png").read_bytes() == (tmp_path / "out/2.png").read_bytes()
    assert not list(tmp_path.glob("alone/*.csv"))


@pytest.mark.parametrize(
    ("name", "pixels"),
    [
        ("grey.png", disc_image()[..., 0]),
        ("rgba.png", np.dstack([disc_image(), np.full(DISC.shape, 255, np.uint8)])),
        ("twelve-bit.tif", disc_image() * np.uint16(16)),
        ("last-band.tif", np.dstack([np.full((*DISC.shape, 4), 100, np.uint8), disc_image()[..., 0]])),
        ("float.npy", disc_image() / 255),
    ],
)
def test_every_kind_of_image_gives_a_sound_mask(tmp_path, pair, name, pixels):
    assert invoke("refine", save(tmp_path / name, pixels), pair[1], "-o", tmp_path / "out.png").exit_code == 0
    assert iou(DISC, load(tmp_path / "out.png") > 0) > 0.93


def test_a_trimaps_definite_areas_are_kept(tmp_path, pair):
    trimap = np.select([disc_region(9, 14), disc_region(9, 22)], [255, 128]).astype(np.uint8)
    invoke("refine", pair[0], save(pair[1], trimap), "-o", tmp_path / "out.png", "--mask-kind", "trimap")
    result = load(tmp_path / "out.png")
    np.testing.assert_array_equal(result[trimap != 128], trimap[trimap != 128])
    assert np.unique(result[trimap == 128]).tolist() == [0, 255]


@pytest.mark.parametrize("colored", [False, True])
def test_an_ignored_area_neither_grows_nor_shrinks(tmp_path, pair, colored):
    ids = np.where(np.arange(96) > 52, 9, 1 + disc_region(3)).astype(np.uint8)
    mask = save(pair[1], np.dstack([ids, ids * 0, ids]) if colored else ids)
    invoke("refine", pair[0], mask, "-o", tmp_path / "out.png", "--ignore", "#090009" if colored else 9)
    result = np.atleast_3d(load(tmp_path / "out.png"))[..., 0]
    np.testing.assert_array_equal(result == 9, ids == 9)
    assert (result != ids).any()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--iterations", 10], "--iterations is not used by --method adaptive"),
        (["--method", "kde", "--spatial-bandwidth", 0], "above 0"),
        (["--jobs", 0], "--jobs"),
        (["--report", "scores.xlsx"], ".csv, .json, .html"),
        (["--ignore", "red"], "whole number"),
    ],
)
def test_wrong_usage_exits_2_before_any_work(tmp_path, pair, arguments, message):
    done = invoke("refine", *pair, "-o", tmp_path / "out", *arguments)
    assert (done.exit_code, message in done.stderr, (tmp_path / "out").exists()) == (2, True, False)


def test_a_config_file_holds_options_and_the_command_line_wins(tmp_path, pair):
    text = (
        'method = "kde"\niterations = 2\n[refine]\nspatial_bandwidth = 5\ncolor-bandwidth = 7\n[evaluate]\njobs = 1\n'
    )
    (config := tmp_path / "a.toml").write_text(text, encoding="utf-8-sig", newline="\r\n")
    path = tmp_path / "report.json"
    invoke("refine", *pair, "-o", tmp_path / "out.png", "--config", config, "--color-bandwidth", 9, "--report", path)
    settings = json.loads(path.read_text())["settings"]
    assert [settings[name] for name in ("iterations", "spatial_bandwidth", "color_bandwidth")] == [2, 5, 9]


@pytest.mark.parametrize("text", ["colour = 1", "jobs = 1.5", "jobs = [1]", "force = 'perhaps'", "jobs: 2", "[other]"])
def test_a_bad_config_file_is_named(tmp_path, pair, text):
    (config := tmp_path / "a.toml").write_text(text)
    done = invoke("refine", *pair, "-o", tmp_path / "out", "--config", config)
    assert (done.exit_code, "a.toml" in done.stderr) == (2, True)


def test_one_report_file_may_serve_runs_on_several_folders(tmp_path, pair):
    for out in ("first", "second"):
        assert invoke("refine", *pair, "-o", tmp_path / out, "--report", tmp_path / "report.json").exit_code == 0


def test_evaluate_prints_the_means_and_keeps_a_foreign_file(tmp_path, pair):
    truth = save(tmp_path / "truth.png", DISC)
    assert f"{iou(DISC, rough_disc() > 0):.4f}" in invoke("evaluate", pair[1], truth).stdout
    (mine := tmp_path / "mine.csv").write_text("mine")
    assert (invoke("evaluate", pair[1], truth, "--report", mine).exit_code, mine.read_text()) == (1, "mine")


def test_evaluate_follows_the_davis_protocol_on_sequences(tmp_path):
    two = np.zeros((20, 20), np.uint8)
    two[2:6, 2:6], two[10:14, 10:18] = 1, 2
    for frame in range(4):
        result = two * (np.arange(20) < 14) if frame in (1, 2) else two * 0
        for folder, ids in (("truth", two), ("results", result.astype(np.uint8))):
            save(tmp_path / folder / f"walk/{frame:05}.png", ids)
    arguments = "evaluate", tmp_path / "results", tmp_path / "truth", "--report", tmp_path / "scores.json"
    assert run(*arguments).returncode == 0
    totals = json.loads((tmp_path / "scores.json").read_text())["totals"]
    assert (totals["j"], totals["objects"]["walk/2"]["j"]) == (0.75, 0.5)
    (tmp_path / "results/walk/00002.png").unlink()
    done = invoke(*arguments)
    assert (done.exit_code, "00002.png: it has no result" in done.stderr) == (1, True)

"""`regioncli track-roi`: what it reads and writes."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from regioncli.files.video import Video
from tests.files.clips import write_clip
from tests.tracking.clips import (
    PALETTE,
    column,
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
from tests.tracking.paper_scenes import iou

pytestmark = pytest.mark.usefixtures("in_tmp_path")


@pytest.fixture
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_frames_go_in_numeric_order_and_a_good_run_is_silent():
    save_frames(range(8, 13))
    Path("frames/notes.txt").write_text("not a frame")
    save_mask("frames/mask.png", 8)
    assert track("frames frames/mask.png -o out") == ""
    assert column("frame") == [f"f{number}.png" for number in range(8, 13)]
    assert column("status") == ["given"] + ["ok"] * 4
    assert worst_iou(range(8, 13)) > 0.85
    given = [report()[0][name] for name in ("area", "centroid_x", "centroid_y", "box_x", "box_y", "box_width")]
    assert list(map(float, given)) == [true_ids(8).sum(), 38, 20, 27, 9, 23]


@pytest.mark.parametrize(
    ("mask", "reference"),
    [
        ("f3.png", ""),
        ("f1.png", "--reference frames/f3.png"),
        ("m.png", "--reference f3"),
        ("m.png", "--reference f3.png"),
    ],
)
def test_a_mask_in_mid_clip_is_tracked_both_ways(mask, reference):
    save_frames(range(1, 6))
    save_mask(mask, 3)
    track(f"frames {mask} -o out {reference}")
    assert column("status") == ["ok", "ok", "given", "ok", "ok"]
    assert worst_iou(range(1, 6)) > 0.85


def test_a_reference_from_elsewhere_may_share_a_frames_name():
    save_frames(range(1, 4))
    save("other/f2.png", frame(0))
    save_mask("mask.png", 0)
    track("frames mask.png -o out --reference other/f2.png")
    assert column("status") == ["ok"] * 3
    assert worst_iou(range(1, 4)) > 0.85


def test_a_palette_its_ids_and_a_correction_saved_as_rgb():
    save_frames(range(1, 6), objects=2)
    rimmed = true_ids(1, 2)
    rimmed[0] = 255
    save("keys/f1.png", rimmed, PALETTE)
    save("keys/f4.png", np.reshape(PALETTE, (-1, 3)).astype(np.uint8)[true_ids(4, 2)])
    save("truth/f3.png", np.reshape(PALETTE, (-1, 3)).astype(np.uint8)[true_ids(3, 2)])
    track("frames keys -o out --truth truth")
    assert min(map(float, column("j")[4:6])) > 0.85
    assert np.array_equal(load("out/f1.png"), rimmed)
    assert np.array_equal(load("out/f4.png"), true_ids(4, 2))
    assert Image.open("out/f5.png").getpalette() == PALETTE
    assert column("object") == ["1", "3"] * 5
    assert min(iou(load("out/f3.png") == number, true_ids(3, 2) == number) for number in (1, 3)) > 0.85


def test_a_keyframe_may_bring_an_id_beyond_the_first_masks_palette():
    save_frames(range(1, 4), objects=2)
    save("keys/f1.png", true_ids(1), PALETTE[:6])
    save("keys/f2.png", true_ids(2, 2), PALETTE)
    track("frames keys -o out")
    assert Image.open("out/f3.png").convert("RGB").getpixel((71, 48)) == (0, 0, 128)


def test_a_cluster_in_another_working_folder_writes_where_asked(tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(n_workers=1, host="127.0.0.1", dashboard_address=None) as cluster:
        (tmp_path / "here").mkdir()
        monkeypatch.chdir("here")
        save_frames([1, 2])
        save_mask("mask.png", 1)
        track(f"frames mask.png -o out --dask {cluster.scheduler_address}")
    assert worst_iou([2]) > 0.85


@pytest.mark.parametrize(("first", "later"), [(1, 255), (255, 1), (True, 255), (7, 255)])
def test_one_object_keeps_its_value_whatever_a_correction_is_saved_as(first, later):
    save_frames(range(1, 4))
    save("keys/f1.png", true_ids(1) > 0 if first is True else true_ids(1) * np.uint8(first))
    save("keys/f3.png", true_ids(3) * np.uint8(later))
    track("frames keys -o out")
    assert len(report()) == 3
    assert [load(f"out/f{number}.png").max() for number in (1, 2, 3)] == [first] * 3


@pytest.mark.parametrize("keyframes", [False, True])
def test_the_davis_layout_is_one_batch_scored_by_its_protocol(keyframes):
    for name in ("a", "b"):
        save_frames(range(1, 5), f"frames/{name}")
        for number in range(1, 5):
            save_mask(f"truth/{name}/f{number}.png", number)
    save_frames([1], "frames/unmarked")
    track("frames truth -o out --truth truth --report scores.json -j 1" + " --keyframes" * keyframes)
    assert column("status").count("given") == (8 if keyframes else 2)
    assert column("status")[-1] == "skipped"
    scores = {(row["sequence"], row["frame"]): float(row["j"]) for row in report() if row["j"]}
    scored = [] if keyframes else [(name, number) for name in "ab" for number in (2, 3)]
    exact = {(name, f"f{n}.png"): iou(load(f"out/{name}/f{n}.png"), true_ids(n)) for name, n in scored}
    assert scores == pytest.approx(exact, abs=1e-6)
    totals = json.loads(Path("scores.json").read_text())["totals"]
    assert totals.get("j") == (None if keyframes else pytest.approx(np.mean([*exact.values()]), abs=1e-6))


@pytest.mark.parametrize("key", [1, 5])
def test_damaged_and_odd_frames_are_named_and_passed(key):
    save_frames(range(1, 7))
    Path("frames/f2.png").write_bytes(Path("frames/f2.png").read_bytes()[:900])
    save("frames/f4.png", frame(4)[:40])
    save_mask(f"f{key}.png", key)
    for _ in range(2):
        printed = track(f"frames f{key}.png -o out", status=1)
        assert "f2.png: it is damaged" in printed
        assert "f4.png: the frame is 96 x 40" in printed
        assert [row["frame"] for row in report() if row["status"] == "failed"] == ["f2.png", "f4.png"]
    assert worst_iou([1, 3, 5, 6]) > 0.85


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        ("frames empty.png -o out", 1, "empty.png: the mask is empty"),
        ("nothing mask.png -o out", 2, "nothing: the folder is empty"),
        ("frames nothing -o out", 2, "nothing: it holds no masks"),
        ("frames later -o out", 2, "no mask bears the stem of a frame"),
        ("frames turned.png -o out", 1, "64 x 96"),
        ("empty.mp4 mask.png -o out", 1, "empty.mp4"),
        ("frames mask.png -o frames", 2, "also the input folder"),
        ("frames kept/f1.png -o kept", 2, "would replace the input"),
        ("frames mask.png -o out.png", 2, "give a folder"),
        ("frames mask.png -o out --reference f9", 2, "neither a file nor a frame"),
        ("frames mask.png -o out --bandwidth 3", 2, "--bandwidth is not used"),
    ],
)
def test_what_cannot_be_tracked_is_a_clear_error(arguments, status, words):
    save_frames([1, 2])
    save_mask("mask.png", 1)
    save_mask("kept/f1.png", 1)
    save_mask("later/f7.png", 7)
    save("empty.png", np.zeros((64, 96), np.uint8))
    save("turned.png", true_ids(1).T)
    Path("nothing").mkdir()
    Path("empty.mp4").touch()
    assert words in track(arguments, status)
    assert not list(Path("out").glob("*.png"))


def test_the_contour_may_start_from_a_mask_file():
    save_frames([1, 2])
    save_mask("mask.png", 1)
    save("start.png", np.zeros((64, 96), np.uint8))
    track("frames mask.png -o out --start start.png", method="knn-kl-g")
    assert column("status") == ["given", "lost"]
    assert not load("out/f2.png").any()
    save("start.png", np.full((64, 96), 255, np.uint8))
    track("frames mask.png -o out --start start.png", method="knn-kl-g")
    assert worst_iou([2]) > 0.85


def test_a_video_gives_numbered_masks_times_and_a_preview():
    write_clip(Path("clip.mp4"), [frame(number) for number in range(5)], rate=4)
    save_mask("mask.png", 2)
    track("clip.mp4 mask.png -o out --reference 2 --overlay preview.mp4")
    assert column("time") == ["0.0", "0.25", "0.5", "0.75", "1.0"]
    assert min(iou(load(f"out/{number:05d}.png"), true_ids(number)) for number in range(5)) > 0.8
    preview = Video(Path("preview.mp4"))
    assert (len(preview), preview.rate) == (5, 4)
    green = next(preview.read(range(4, 5)))[..., 1]
    assert green[9:32, 15:38].max() > 190 > green[:, 50:].max()
    assert "would replace the input" in track("clip.mp4 mask.png -o out --overlay clip.mp4", status=2)
    assert "would replace the input" in track("clip.mp4 out/00002.png -o out", status=2)


def test_a_video_cut_short_is_an_error_that_keeps_its_frames():
    whole = write_clip(Path("clip.avi"), [frame(number) for number in range(8)]).read_bytes()
    Path("clip.avi").write_bytes(whole[: len(whole) * 2 // 3])
    save_mask("mask.png", 0)
    for _ in range(2):
        assert "clip.avi: the video is cut short" in track("clip.avi mask.png -o out", status=1)
    assert column("status")[-1] == "failed"
    assert iou(load("out/00001.png"), true_ids(1)) > 0.8


def test_pictures_and_the_review_page_are_made_for_each_frame():
    save_frames([1, 2])
    save_mask("mask.png", 1)
    track("frames mask.png -o out --overlay seen --cutout cut --soft soft --report review.html")
    mask = load("out/f2.png")
    assert iou(load("soft/f2.png") > 127, mask) == 1
    assert iou(load("cut/f2.png")[..., 3] > 127, mask) > 0.85
    assert 40 < (load("seen/f2.png") != frame(2)).any(axis=2).sum() < 200
    page = Path("review.html").read_text()
    assert page.count("data:image/jpeg") == 2
    assert '"keyframes":[0]' in page

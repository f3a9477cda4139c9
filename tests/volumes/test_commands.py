import csv
import json
import tracemalloc

import nibabel
import numpy as np
import pytest
import tifffile
from PIL import Image

from regioncli.files.video import Video
from regioncli.metrics import iou
from tests.batch.running import invoke
from tests.files.test_stacks import AFFINE, IMAGEJ, OME, nifti, tiff
from tests.volumes.scenes import ball, imaged, wobbled

TRUTH = ball(7, step=3)
IMAGE, ROUGH = imaged(TRUTH), wobbled(TRUTH, 2.5) * np.uint8(5)
DRAWN = TRUTH * np.isin(np.arange(7), [0, 3, 6])[:, None, None] * np.uint16(300)
STORES = {
    "plain": (".tif", tiff),
    "imagej": (".tif", lambda path, array: tiff(path, array, **IMAGEJ)),
    "ome": (".tif", lambda path, array: tiff(path, array, **OME)),
    "nifti": (".nii.gz", nifti),
}


def succeed(*arguments):
    result = invoke(*arguments)
    assert result.exit_code == 0, result.output
    return result.output


def rows_of(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def load(path):
    return tifffile.imread(path) if path.suffix == ".tif" else np.asarray(nibabel.load(path).dataobj).T


def write_folders(root, store, **arrays):
    suffix, write = STORES[store]
    for name, array in arrays.items():
        (root / name).mkdir()
        write(root / name / f"a{suffix}", array)
    return [root / name for name in arrays], root / "out" / f"a{suffix}"


@pytest.mark.parametrize("store", STORES)
def test_a_volume_is_refined_scored_and_measured(tmp_path, store):
    (images, masks, truth), out = write_folders(tmp_path, store, images=IMAGE, masks=ROUGH, truth=TRUTH.view("u1"))
    command = "refine", images, masks, "-o", out.parent, "--truth", truth, "--overlay", tmp_path / "overlay"
    succeed(*command, "--report", tmp_path / "review.html")
    result, (row,) = load(out), rows_of(out.parent / "report.csv")
    assert (result.dtype, np.unique(result).tolist()) == (np.uint8, [0, 5])
    assert float(row["iou_after"]) == pytest.approx(iou(TRUTH, result > 0), abs=1e-6)
    assert float(row["iou_before"]) < 0.9 < 0.96 < float(row["iou_after"])
    size = ("", "") if store == "plain" else (str(np.count_nonzero(result) * 0.25), "um^3")
    assert (int(row["area"]), row["physical_size"], row["physical_unit"]) == (np.count_nonzero(result), *size)
    assert sorted(path.name for path in out.parent.iterdir()) == [".regioncli", out.name, "report.csv"]
    succeed("evaluate", out.parent, truth, "--report", tmp_path / "scores.csv")
    assert rows_of(tmp_path / "scores.csv")[0]["iou"] == row["iou_after"]

    STORES[store][1](out, ROUGH)
    succeed(*command)
    np.testing.assert_array_equal(load(out), ROUGH)
    assert rows_of(out.parent / "report.csv")[0]["status"] == "edited"


def test_blank_planes_lower_the_score(tmp_path):
    result = TRUTH * (np.arange(7) == 0)[:, None, None]
    paths = tiff(tmp_path / "a.tif", result), tiff(tmp_path / "b.tif", TRUTH)
    succeed("evaluate", *paths, "--report", tmp_path / "scores.json")
    (row,) = json.loads((tmp_path / "scores.json").read_text())["items"]
    assert row["iou"] == pytest.approx(iou(TRUTH, result), abs=1e-6)


@pytest.mark.parametrize(("relabel", "ids"), [((), [0, 5]), (("--relabel",), [1, 2])])
def test_labels_of_a_volume_are_cleaned(tmp_path, relabel, ids):
    specked = (TRUTH ^ (np.random.default_rng(0).random(TRUTH.shape) < 0.005)) * np.int16(5)
    paths = nifti(tmp_path / "image.nii", IMAGE), nifti(tmp_path / "labels.nii", specked)
    truth, out = nifti(tmp_path / "truth.nii", TRUTH.view("u1")), tmp_path / "out.nii.gz"
    succeed("resegment-labels", *paths, "-o", out, "--truth", truth, "--report", tmp_path / "r.csv", *relabel)
    result, (row,) = load(out), rows_of(tmp_path / "r.csv")
    assert (result.dtype, np.unique(result).tolist()) == (np.int16, ids)
    assert np.sum((result > ids[0]) != TRUTH) < np.sum((specked > 0) != TRUTH) / 5
    assert float(row["asa_after"]) == pytest.approx(np.mean((result > ids[0]) == TRUTH), abs=1e-6)
    np.testing.assert_array_equal(nibabel.load(out).affine, AFFINE)


def test_time_points_with_channels_are_refined_into_the_masks_shape(tmp_path):
    image = np.stack([IMAGE[:6], 255 - IMAGE[:6]], axis=1).reshape(2, 3, 2, 64, 64)
    paths = tiff(tmp_path / "a.tif", image), tiff(tmp_path / "b.tif", ROUGH[:6].reshape(2, 3, 64, 64), photometric=1)
    command = "refine", *paths, "-o", tmp_path / "out.tif"
    assert "--axes" in invoke(*command).output
    assert not (tmp_path / "out.tif").exists()
    succeed(*command, "--axes", "tzcyx")
    assert iou(TRUTH[:6].reshape(2, 3, 64, 64), load(tmp_path / "out.tif") > 0) > 0.96


@pytest.mark.parametrize(
    ("image", "mask", "more", "said"),
    [
        (IMAGE, ROUGH[0], ["-o", "out.tif"], "--axes CYX"),
        (IMAGE[0], ROUGH, ["-o", "out.tif"], "1 planes"),
        (IMAGE, ROUGH[:6], ["-o", "out.tif"], "6 planes"),
        (IMAGE[:3], ROUGH[:3], ["-o", "out.tif"], "--axes ZYX or CYX"),
        (IMAGE, ROUGH, ["-o", "out.png"], "TIFF and NIfTI"),
        (IMAGE, ROUGH, ["-o", "out", "--format", "labelme"], "TIFF and NIfTI"),
        (IMAGE, ROUGH, ["-o", "out.tif", "--soft", "soft"], "--soft"),
        (IMAGE[0], ROUGH[0], ["-o", "out.nii.gz"], "one picture"),
    ],
)
def test_what_would_lose_planes_is_refused(tmp_path, monkeypatch, image, mask, more, said):
    monkeypatch.chdir(tmp_path)
    paths = [
        tiff(tmp_path / name, array, **({"photometric": "rgb", "planarconfig": "separate"} if len(array) == 3 else {}))
        for name, array in (("a.tif", image), ("b.tif", mask))
    ]
    result = invoke("refine", *paths, *more)
    assert (result.exit_code, said in result.output) == (1, True), result.output
    assert not (tmp_path / more[1]).is_file()


@pytest.mark.parametrize("store", STORES)
def test_three_drawn_slices_give_a_volume(tmp_path, store):
    folders, out = write_folders(tmp_path, store, images=IMAGE, masks=DRAWN, truth=TRUTH.view("u1"))
    image, mask, truth = (folder / out.name for folder in folders)
    succeed("track-roi", image, mask, "-o", out, "--truth", truth, "--report", tmp_path / "r.csv")
    result, rows = load(out), rows_of(tmp_path / "r.csv")
    np.testing.assert_array_equal(result[::3], DRAWN[::3], strict=True)
    assert iou(TRUTH, result == 300) > 0.95
    assert [row["status"] for row in rows] == ["given", "ok", "ok"] * 2 + ["given"]
    assert float(rows[1]["j"]) == pytest.approx(iou(TRUTH[1], result[1] > 0), abs=1e-6)

    written = out.stat().st_ctime_ns
    succeed("track-roi", image, mask, "-o", out, "--truth", truth)
    assert out.stat().st_ctime_ns == written
    redrawn = DRAWN.copy()
    redrawn[5] = ROUGH[5] * np.uint16(60)
    STORES[store][1](mask, redrawn)
    succeed("track-roi", image, mask, "-o", out)
    np.testing.assert_array_equal(load(out)[5], redrawn[5])


def test_a_time_lapse_is_measured_in_its_own_values_and_units(tmp_path):
    frames = np.stack([IMAGE * np.uint16(9) + 1000, np.zeros_like(IMAGE, np.uint16)], axis=1)
    frames[4:, 1] = 77
    notes = {"axes": "TCYX", "unit": "micron", "finterval": 0.5, "tunit": "min"}
    stack = tiff(tmp_path / "a.tif", frames, imagej=True, resolution=(4, 4), metadata=notes)
    Image.fromarray(TRUTH[0]).save(mask := tmp_path / "mask.png")
    succeed("track-roi", stack, mask, "-o", tmp_path / "out.tif", "--overlay", tmp_path / "preview.mp4")
    with tifffile.TiffFile(tmp_path / "out.tif") as file:
        result = file.asarray()
        assert (file.series[0].axes, file.pages.first.resolution) == ("TYX", (4, 4))
        assert file.imagej_metadata["finterval"] == 0.5
    names = "time", "physical_size", "mean_intensity_1", "mean_intensity_2"
    expected = [[30 * t, inside.sum() / 16, *frames[t][:, inside].mean(axis=1)] for t, inside in enumerate(result > 0)]
    rows = rows_of(tmp_path / "out.report.csv")
    np.testing.assert_allclose([[float(row[name]) for name in names] for row in rows], expected, rtol=1e-6)
    assert iou(TRUTH, result > 0) > 0.9
    assert len(Video(tmp_path / "preview.mp4")) == 7


def test_a_folder_of_frames_gives_a_stack_in_which_a_damaged_frame_keeps_its_place(tmp_path):
    (frames := tmp_path / "frames").mkdir()
    for index, image in enumerate(IMAGE):
        Image.fromarray(image).save(frames / f"f{index + 8}.png")
    (frames / "f10.png").write_bytes(b"damaged")
    Image.fromarray(TRUTH[0]).save(tmp_path / "mask.png")
    for mask in (tmp_path / "mask.png", tiff(tmp_path / "drawn.tif", DRAWN)):
        assert invoke("track-roi", frames, mask, "-o", out := tmp_path / f"{mask.stem}-out.tif").exit_code == 1
        assert load(out).any(axis=(1, 2)).tolist() == [True, True, False, True, True, True, True]


def test_time_and_depth_at_once_are_not_tracked_as_one_axis(tmp_path):
    stack = tiff(tmp_path / "a.tif", IMAGE[:6].reshape(3, 2, 64, 64), imagej=True, metadata={"axes": "TZYX"})
    result = invoke("track-roi", stack, tiff(tmp_path / "mask.tif", TRUTH[0]), "-o", tmp_path / "out.tif")
    assert (result.exit_code, "3 time points of 2 slices" in result.output) == (1, True)


@pytest.mark.parametrize("store", ["imagej", "nifti"])
def test_memory_does_not_follow_the_number_of_planes(tmp_path, store):
    suffix, write = STORES[store]
    peaks = []
    for count in (10, 20, 200):
        masks = np.zeros((count, 256, 256), np.uint8)
        masks[:3, :64, :64] = ROUGH[:3]
        paths = write(tmp_path / f"a{suffix}", masks * np.uint16(9)), write(tmp_path / f"b{suffix}", masks)
        del masks
        tracemalloc.start()
        succeed("refine", *paths, "-o", tmp_path / f"{count}{suffix}")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] - peaks[1] < 20 * 256 * 256


@pytest.mark.parametrize(("limit", "status"), [(1, "held"), (30, "ok")])
def test_a_volume_is_held_back_as_a_whole(tmp_path, limit, status):
    (images, masks), out = write_folders(tmp_path, "imagej", images=IMAGE, masks=ROUGH)
    succeed("refine", images, masks, "-o", out.parent, "--max-shift", limit)
    (row,) = rows_of(out.parent / "report.csv")
    assert (row["status"], int(row["pixels_changed"])) == (status, np.sum(load(out) != ROUGH))
    assert np.array_equal(load(out), ROUGH) == (status == "held")


@pytest.mark.parametrize(("axes", "found_again"), [("ZYX", False), ("TYX", True)])
def test_through_slices_an_object_ends_and_in_time_it_may_return(tmp_path, axes, found_again):
    shown = np.concatenate([TRUTH[:3], np.zeros_like(TRUTH[:2]), TRUTH[:3]])
    stack = tiff(tmp_path / "a.tif", imaged(shown), imagej=True, metadata={"axes": axes})
    succeed("track-roi", stack, tiff(tmp_path / "mask.tif", TRUTH[0]), "-o", tmp_path / "out.tif")
    result = load(tmp_path / "out.tif") > 0
    assert (iou(shown[:3], result[:3]) > 0.95, result[-1].any()) == (True, found_again)


@pytest.mark.parametrize("command", ["refine", "track-roi"])
@pytest.mark.parametrize(("axes", "said"), [("ZYX", "leave it out"), ("ZZYX", "each once"), ("QYX", "each once")])
def test_axes_that_are_wrong_or_not_used_are_wrong_usage(tmp_path, command, axes, said):
    (images := tmp_path / "images").mkdir()
    for path in (images / "a.png", tmp_path / "a.png"):
        Image.fromarray(TRUTH[0]).save(path)
    result = invoke(command, images, tmp_path / "a.png", "-o", tmp_path / "out", "--axes", axes)
    assert (result.exit_code, said in result.output) == (2, True)

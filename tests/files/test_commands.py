"""Awkward files through the command line, with the default methods."""

import stat
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

from benchmarks.small_inputs import disc_image, disc_region, rough_disc, save
from regioncli.files.video import Video
from regioncli.metrics import iou
from tests.batch.running import invoke, report
from tests.files.clips import write_clip
from tests.files.test_misreadings import GAPS, geo_tags

DISC = disc_region()


def refined(image, mask, suffix=".png"):
    """The result, and its row in the report."""
    out = image.parent / "out"
    result = invoke("refine", image, mask, "-o", out)
    assert result.exit_code == 0, result.output
    path = out / f"{image.stem}{suffix}"
    return tifffile.imread(path) if suffix == ".tif" else np.asarray(Image.open(path)), report(out)[image.name]


def tracked(frames, mask, out, *options):
    result = invoke("track-roi", frames, mask, "-o", out, *options)
    assert result.exit_code == 0, result.output
    return np.stack([Image.open(path) for path in sorted(out.glob("*.png"))]) > 0


def test_a_cell_keeps_its_nucleus(tmp_path):
    image = np.where(disc_region(radius=8)[..., None], np.uint8([40, 40, 200]), disc_image())
    nested = np.uint8(np.select([disc_region(3, 8), disc_region(3)], [255, 128]))
    result, _ = refined(save(tmp_path / "a.png", image), save(tmp_path / "m.png", nested))
    assert iou(result == 128, DISC & ~disc_region(radius=8)) > 0.85


def test_two_blended_colours_come_back_as_two(tmp_path):
    mask = cv2.resize(np.uint8([[0, 160, 0], [200, 0, 30]])[disc_region(3)[::2, ::2] * 1], None, fx=2, fy=2)
    result, _ = refined(save(tmp_path / "a.png", disc_image()), save(tmp_path / "m.png", mask))
    assert (len(np.unique(result.reshape(-1, 3), axis=0)), iou(result[..., 0] > 0, DISC) > 0.95) == (2, True)


@pytest.mark.parametrize(("orientation", "width"), [(3, 96), (6, 64), (8, 64)])
def test_a_mask_in_stored_order_is_used_so_and_reported(tmp_path, orientation, width):
    exif = Image.Exif()
    exif[274] = orientation
    image = save(tmp_path / "a.jpg", disc_image()[:, :width], exif=exif, quality=95)
    result, row = refined(image, save(tmp_path / "m.png", rough_disc()[:, :width]))
    assert (iou(result > 0, DISC[:, :width]) > 0.95, "stored order" in row["mask_read_as"]) == (True, True)


def test_no_data_stays_void_in_the_mask_and_is_no_evidence_in_the_image(tmp_path):
    heights = np.where(np.arange(96) > 90, -9999, disc_image()[..., 0] / np.float32(50))
    image = save(tmp_path / "a.tif", heights, extratags=geo_tags(no_data="-9999"))
    classes = np.where(GAPS, 255, 1 + disc_region(3)).astype(np.uint8)
    result, row = refined(image, save(tmp_path / "m.tif", classes, extratags=geo_tags(no_data="255")), ".tif")
    np.testing.assert_array_equal(result == 255, GAPS)
    assert (iou(result == 2, DISC & ~GAPS) > 0.95, row["physical_unit"]) == (True, "m^2")
    with tifffile.TiffFile(tmp_path / "out/a.tif") as file:
        assert file.pages.first.nodata == 255


@pytest.mark.parametrize("command", ["refine", "evaluate"])
def test_other_ground_is_refused(tmp_path, command):
    paths = [save(tmp_path / f"{x}.tif", rough_disc(), extratags=geo_tags(x=x)) for x in (0.0, 500.0)]
    result = invoke(command, *paths, *["-o", tmp_path / "out.tif"] * (command == "refine"))
    assert (result.exit_code, "georeferencing" in result.output) == (1, True)


@pytest.mark.parametrize(("name", "mode"), [("a.tiff", "YCbCr"), ("a.avif", "RGB")])
def test_other_codings_of_colour_are_found_in_a_folder(tmp_path, name, mode):
    (images := tmp_path / "images").mkdir()
    Image.fromarray(disc_image()).convert(mode).save(images / name)
    invoke("refine", images, save(tmp_path / "masks/a.png", rough_disc()).parent, "-o", tmp_path / "out")
    assert iou(np.asarray(Image.open(tmp_path / "out/a.png")) > 0, DISC) > 0.95


@pytest.mark.parametrize("command", ["refine", "track-roi", "resegment-labels"])
@pytest.mark.parametrize("as_mask", [False, True])
@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("a.dcm", bytes(128) + b"DICM", "DICOM"),
        ("series/a.dcm", bytes(128) + b"DICM", "DICOM"),
        ("a.zarr/.zarray", b"{}", "Zarr"),
        ("a.shp", b"\0\0\x27\x0a", "shapefile"),
        ("a.m3u8", b"#EXTM3U\n#EXTINF:1,\nb.png\n", "playlist"),
    ],
)
def test_other_formats_are_named(tmp_path, command, as_mask, name, content, said):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_bytes(content)
    other = save(tmp_path / "other/b.png", rough_disc())
    other = other.parent if as_mask and command == "track-roi" else other
    paths = [tmp_path / name.split("/")[0], other]
    result = invoke(command, *paths[:: -1 if as_mask else 1], "-o", tmp_path / "out")
    assert (result.exit_code > 0, f"it is {said}" in result.output.replace(" a ", " ")) == (True, True), result.output


def test_deep_video_is_tracked_as_its_frames_in_files_are(tmp_path):
    frames = [np.roll(disc_image(at)[..., 0], 2 * at, axis=1) * np.uint16(3) + np.uint16(3000) for at in range(4)]
    with av.open(str(tmp_path / "clip.mkv"), "w") as container:
        stream = container.add_stream("ffv1", 10, width=96, height=64, pix_fmt="gray16le")
        for index, image in enumerate(frames):
            save(tmp_path / f"frames/{index}.png", image)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="gray16le")))
        container.mux(stream.encode())
    mask = save(tmp_path / "mask.png", DISC)
    from_video = tracked(tmp_path / "clip.mkv", mask, tmp_path / "one")
    np.testing.assert_array_equal(from_video, tracked(tmp_path / "frames", mask, tmp_path / "other"))


@pytest.mark.skipif(not hasattr(av.VideoStream, "set_display_rotation"), reason="this PyAV cannot write a mirror")
def test_a_video_is_tracked_and_previewed_as_players_show_it(tmp_path):
    frames = [np.roll(disc_image(at), 2 * at, axis=1) for at in range(3)]
    clip = write_clip(tmp_path / "clip.mp4", frames, stamps=[0, 1, 5], mirror=True, aspect=Fraction(2))
    mask = save(tmp_path / "mask.png", DISC[:, ::-1])
    result = tracked(clip, mask, tmp_path / "out", "--overlay", tmp_path / "preview.mp4")
    assert iou(result[2], disc_region(4)[:, ::-1]) > 0.9
    preview = Video(tmp_path / "preview.mp4")
    assert (preview.aspect, preview.seconds) == (2, pytest.approx([0, 0.1, 0.5]))


def test_a_private_output_stays_private_when_made_again(tmp_path):
    paths = save(tmp_path / "a.png", disc_image()), save(tmp_path / "m.png", rough_disc())
    refined(*paths)
    (tmp_path / "out/a.png").chmod(0o600)
    result, _ = refined(paths[0], save(paths[1], rough_disc() // 255))
    assert (result.max(), stat.S_IMODE((tmp_path / "out/a.png").stat().st_mode)) == (1, 0o600)


@pytest.mark.parametrize("band", [1, 4])
def test_a_grey_band_in_the_truth_does_not_count(tmp_path, band):
    truth = np.uint8(np.select([DISC, disc_region(radius=18 + band)], [255, 128]))
    paths = save(tmp_path / "a.png", truth > 0), save(tmp_path / "truth.png", truth)
    assert invoke("evaluate", *paths, "--report", tmp_path / "report.csv").exit_code == 0
    assert report(tmp_path)["a.png"]["iou"] == "1.0"
    image = save(tmp_path / "b.png", disc_image())
    assert invoke("refine", image, paths[0], "--truth", paths[1], "-o", tmp_path / "out").exit_code == 0

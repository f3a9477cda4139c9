"""Masks and images that a plain reading gets wrong without a word."""

import stat
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

import regioncli
from benchmarks.small_inputs import disc_image, disc_region, rough_disc, save
from regioncli.bands import no_data, to_levels
from regioncli.errors import InputError
from regioncli.files.atomic import replacing
from regioncli.files.images import Picture, read_image, turn_back
from regioncli.files.masks import read_mask
from regioncli.mask_kinds import interpret
from regioncli.metrics import iou
from regioncli.settings.batch import MaskOptions
from tests.files.test_masks import DISC, THIRDS, TWO_CLASSES, WHITE, written_back

GAPS = (np.indices(DISC.shape) % 16 < 3).all(axis=0)


def geo_tags(x=440720.0, epsg=32633, no_data=None, pixel=10.0, point=False):
    keys = (1, 1, 0, 3, 1025, 0, 1, 1 + point, 3072, 0, 1, epsg, 3076, 0, 1, 9001)
    tags = [(33550, "d", 3, (pixel, pixel, 0)), (33922, "d", 6, (0, 0, 0, x, 3751320.0 - 5 * point, 0))]
    return [*tags, (34735, "H", 16, keys), *([] if no_data is None else [(42113, "s", 0, no_data)])]


@pytest.mark.parametrize("shift", [0, 2])
def test_a_class_inside_another_is_no_trimap(tmp_path, shift):
    image, nested = disc_image(), np.uint8(np.select([disc_region(shift, 8), disc_region(shift)], [255, 128]))
    image[disc_region(radius=8)] = (40, 40, 200)
    path = save(tmp_path / "a.png", nested)
    assert read_mask(path, Picture(image)).kind == "ids"
    assert np.unique(regioncli.refine(image, nested).mask).tolist() == [0, 128, 255]
    assert read_mask(path).kind == read_mask(path, Picture(disc_image()), MaskOptions().for_truth).kind == "ids"
    for over in (Picture(disc_image()), Picture(np.zeros_like(image))):
        with pytest.raises(InputError, match=r"one class around another.*--mask-kind"):
            read_mask(path, over)


@pytest.mark.parametrize("zoom", [2, 3, 4])
def test_two_colours_stay_two_when_enlarged(tmp_path, zoom):
    colors = np.uint8([[0, 160, 0], [200, 0, 30]])
    path = save(tmp_path / "a.png", cv2.resize(colors[DISC * 1], None, fx=zoom, fy=zoom))
    mask = read_mask(path)
    assert iou(mask.values == 0xC8001E, DISC.repeat(zoom, 0).repeat(zoom, 1)) > 0.97
    np.testing.assert_array_equal(
        np.unique(np.reshape(Image.open(written_back(mask, tmp_path)), (-1, 3)), axis=0), colors
    )


@pytest.mark.parametrize(
    "values", [[0, 128, 255], [0, 38, 75], [0, 10, 20], [0, 15, 255], [[0, 0, 0], [9, 0, 99], [0, 99, 0]]]
)
@pytest.mark.parametrize(
    "smooth",
    [
        lambda ids: cv2.GaussianBlur(ids, (0, 0), 0.7),
        lambda ids: cv2.resize(ids, None, fx=2, fy=2),
        lambda ids: cv2.resize(ids, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA).repeat(4, 0).repeat(4, 1),
    ],
)
def test_blended_classes_are_refused(tmp_path, values, smooth):
    with pytest.raises(InputError, match="--mask-kind"):
        read_mask(save(tmp_path / "a.png", smooth(np.uint8(values)[TWO_CLASSES // 127])))


@pytest.mark.parametrize("block", [2, 4])
def test_noisy_probabilities_in_blocks_are_not_classes(tmp_path, block):
    small = cv2.resize(DISC.astype(np.float32), None, fx=1 / block, fy=1 / block, interpolation=cv2.INTER_AREA)
    logits = np.random.default_rng(0).normal(8 * small - 4, 1)
    mask = read_mask(save(tmp_path / "a.png", np.uint8(255 / (1 + np.exp(-logits))).repeat(block, 0).repeat(block, 1)))
    assert mask.kind == "probabilities"


def test_thin_layers_numbered_in_order_are_classes(tmp_path):
    layers = np.clip((np.indices(DISC.shape)[0] - 20 - 8 * np.sin(np.arange(96) / 9)) // 2, 0, 9).astype(np.uint8)
    assert read_mask(save(tmp_path / "a.png", layers)).kind == "ids"


@pytest.mark.parametrize("orientation", range(2, 9))
@pytest.mark.parametrize("stored_order", [False, True])
def test_where_both_layouts_have_the_size_the_image_decides(tmp_path, orientation, stored_order):
    inside = np.hypot(*(np.indices((90, 90)) - np.reshape([20, 35], (2, 1, 1)))) < 14
    image = np.random.default_rng(0).normal(np.where(inside[..., None], (200, 40, 40), 99), 8).astype(np.uint8)
    upright = np.roll(inside, 2, axis=1) * np.uint8(255)
    stored = turn_back(upright, orientation) if stored_order else upright
    mask = read_mask(save(tmp_path / "a.png", stored), Picture(image, orientation=orientation))
    np.testing.assert_array_equal(mask.values, upright)
    assert ("stored order" in mask.description) == stored_order
    np.testing.assert_array_equal(Image.open(written_back(mask, tmp_path)), stored)


def test_upright_is_meant_where_the_image_cannot_tell(tmp_path):
    noise = np.random.default_rng(0).integers(0, 255, (*DISC.shape, 3), np.uint8)
    np.testing.assert_array_equal(
        read_mask(save(tmp_path / "a.png", WHITE), Picture(noise, orientation=3)).values, WHITE
    )


@pytest.mark.parametrize("top", [0, 16])
def test_letterbox_padding_is_removed(tmp_path, top):
    path = save(tmp_path / "a.png", np.pad(WHITE, ((top, 32 - top), (0, 0)))[::2, ::2])
    with pytest.raises(InputError, match=r"--letterbox.*--stretch-mask"):
        read_mask(path, Picture(disc_image()))
    assert iou(read_mask(path, Picture(disc_image()), MaskOptions(letterbox=True)).values > 0, DISC) > 0.9


@pytest.mark.parametrize(
    ("dtype", "declared"),
    [("u1", "255"), ("u1", "0"), ("i2", "-9999"), ("f4", "-9999"), ("f4", "nan"), ("f4", "-3.4028234663852886e+38")],
)
def test_declared_no_data_is_void_and_keeps_its_tag(tmp_path, dtype, declared):
    stored = np.where(GAPS, float(declared), THIRDS + 1).astype(dtype)
    mask = read_mask(save(tmp_path / "a.tif", stored, extratags=geo_tags(no_data=declared)))
    np.testing.assert_array_equal(mask.values == mask.void, GAPS)
    with tifffile.TiffFile(written_back(mask, tmp_path)) as tiff:
        assert tiff.pages.first.tags[42113].value == declared
        np.testing.assert_array_equal(tiff.asarray(), stored, strict=True)


def test_no_data_of_0_around_a_single_class_is_its_background(tmp_path):
    mask = read_mask(save(tmp_path / "a.tif", WHITE, extratags=geo_tags(no_data="0")))
    assert (mask.kind, mask.void, mask.coding.no_data) == ("binary", None, 0)


@pytest.mark.parametrize("bands", [1, 3, 5])
@pytest.mark.parametrize(
    ("dtype", "fill"), [("f4", -9999), ("f4", np.nan), ("f4", -3e38), ("u2", 65535), ("i2", -32768)]
)
def test_fill_values_in_an_image_are_no_evidence(bands, dtype, fill):
    image = (np.dstack([disc_image(), disc_image(1)])[..., :bands] * (0.01 if dtype == "f4" else 3.0)).astype(dtype)
    clean = regioncli.refine(image, rough_disc()).mask > 0
    gaps = np.zeros_like(DISC)
    gaps[:, :12] = gaps[5:8, 50:53] = gaps[28:31, 38:41] = True
    image[gaps] = fill
    np.testing.assert_array_equal(no_data(image), gaps)
    assert iou(regioncli.refine(image, rough_disc()).mask > 0, clean) > 0.97


def test_a_saturated_object_is_data():
    glow = cv2.GaussianBlur(DISC * np.float32(90_000), (0, 0), 1) + disc_image()[..., 2]
    assert no_data(glow.clip(0, 65535).astype(np.uint16)) is None
    assert no_data(DISC * np.uint16(65535)) is None


def test_declared_no_data_in_an_image_is_nan_and_the_rest_keeps_its_levels(tmp_path):
    stored = np.where(GAPS[..., None], 0, disc_image())
    pixels = read_image(save(tmp_path / "a.tif", stored, extratags=geo_tags(no_data="0"))).pixels
    np.testing.assert_array_equal(np.isnan(pixels).any(axis=2), GAPS)
    np.testing.assert_array_equal(to_levels(pixels)[~GAPS], stored[~GAPS])


@pytest.mark.parametrize("other", [{"x": 440750.0}, {"epsg": 32634}, {"pixel": 11.0}])
def test_a_mask_of_other_ground_is_refused(tmp_path, other):
    image = read_image(save(tmp_path / "image.tif", disc_image(), extratags=geo_tags()))
    with pytest.raises(InputError, match="georeferencing"):
        read_mask(save(tmp_path / "a.tif", WHITE, extratags=geo_tags(**other)), image)


@pytest.mark.parametrize(("step", "same"), [(1, {"x": 440725.0, "point": True}), (2, {"pixel": 20.0})])
def test_the_same_ground_may_be_stated_otherwise(tmp_path, step, same):
    image = read_image(save(tmp_path / "image.tif", disc_image(), extratags=geo_tags()))
    mask = read_mask(save(tmp_path / "a.tif", WHITE[::step, ::step], extratags=geo_tags(**same)), image)
    assert iou(mask.values > 0, DISC) > 0.9


@pytest.mark.parametrize("name", ["a.gif", "a.png", "a.webp"])
def test_an_animation_is_not_cut_to_its_first_frame(tmp_path, name):
    path = save(tmp_path / name, WHITE, save_all=True, append_images=[Image.fromarray(~WHITE)])
    with pytest.raises(InputError, match="animation"):
        read_mask(path)


@pytest.mark.parametrize(("name", "mode"), [("a.tiff", "YCbCr"), ("a.avif", "RGB")])
def test_ycbcr_arrives_as_rgb(tmp_path, name, mode):
    Image.fromarray(disc_image()).convert(mode).save(tmp_path / name)
    assert np.abs(read_image(tmp_path / name).pixels - disc_image().astype(int)).mean() < 9


@pytest.mark.parametrize(
    ("name", "content", "advice"),
    [
        ("a.dcm", bytes(128) + b"DICM" + bytes(99), "DICOM.*dcm2niix"),
        ("a.shp", b"\0\0\x27\x0a" + bytes(96), "shapefile.*ogr2ogr"),
        ("a.zarr/.zarray", b"{}", "Zarr.*OME-TIFF"),
    ],
)
def test_other_formats_are_named_with_a_way_to_convert(tmp_path, name, content, advice):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=advice):
        read_image(tmp_path / name.split("/")[0])


def test_a_private_file_stays_private(tmp_path):
    (path := tmp_path / "a.png").touch(0o600)
    with replacing(path) as draft:
        draft.write_bytes(b"new")
        assert stat.S_IMODE(draft.stat().st_mode) == 0o600
    assert (path.read_bytes(), stat.S_IMODE(path.stat().st_mode)) == (b"new", 0o600)


def test_reading_changes_nothing_in_the_process(tmp_path):
    script = """if True:
        import logging, sys, warnings, cv2, tifffile
        from PIL import Image, PngImagePlugin
        def state():
            limits = Image.MAX_IMAGE_PIXELS, PngImagePlugin.MAX_TEXT_CHUNK
            return limits, [*warnings.filters], [*logging.getLogger("PIL").handlers]
        Image.MAX_IMAGE_PIXELS = 100
        before = state()
        from regioncli.files.masks import read_mask
        read_mask(sys.argv[1])
        assert state() == before
    """
    subprocess.run([sys.executable, "-c", script, save(tmp_path / "a.png", WHITE)], check=True)


@pytest.mark.parametrize("side", [8, 16])
def test_a_soft_mask_of_a_few_blocks_is_never_read_as_classes(side):
    rows, columns = np.mgrid[:64, :96]
    inside = (np.hypot(rows - 29, columns - 45) < 19).astype(np.float32)
    cells = cv2.resize(inside, (96 // side, 64 // side), interpolation=cv2.INTER_AREA)
    with suppress(InputError):
        assert interpret(np.kron(np.rint(255 * cells), np.ones((side, side))).astype(np.uint8)).soft


@pytest.mark.parametrize("step", [51, 85, 127])
def test_evenly_spaced_classes_shrunk_by_area_are_refused(step):
    rows, columns = np.mgrid[:64, :96]
    classes = ((np.hypot(rows - 31, columns - 47) < 25) * (1 + (columns + rows // 3) // 9 % (255 // step))) * step
    assert interpret(classes.astype(np.uint8)).kind == "ids"
    with pytest.raises(InputError, match="--mask-kind"):
        interpret(cv2.resize(classes.astype(np.uint8), (48, 32), interpolation=cv2.INTER_AREA))


@pytest.mark.parametrize("blur", [9, 20, 31])
@pytest.mark.parametrize("name", ["horse", "leaf", "pebbles", "wreath"])
def test_a_blurred_mask_is_probabilities_though_its_thin_parts_become_plateaus(name, blur):
    mask = Image.open(Path(__file__).parents[2] / f"sample_data/masks/{name}.png").convert("L")
    soft = cv2.blur(np.asarray(mask.resize((800, 600), Image.Resampling.NEAREST)), (blur, blur))
    assert interpret(soft).kind == "probabilities"

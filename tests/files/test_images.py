import sys

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps, PngImagePlugin

from benchmarks.small_inputs import disc_image, encoded, oversized_png, save
from regioncli.errors import InputError
from regioncli.files.images import read_image, turn_back, turn_upright

RGB = disc_image()
DEEP = RGB * np.uint16(16) + np.uint16(5)
FIVE = np.dstack([DEEP, DEEP[..., :2]])


@pytest.mark.parametrize(
    ("name", "stored", "options", "expected"),
    [
        ("a.png", RGB, {}, RGB),
        ("a.png", np.dstack([RGB, np.full(RGB.shape[:2], 255, np.uint8)]), {}, RGB),
        ("a.png", np.dstack([RGB, RGB[..., 0]]), {}, None),
        ("a.png", DEEP[..., 0], {}, None),
        ("a.png", RGB[..., 0] > 99, {}, (RGB[..., 0] > 99) * np.uint8(255)),
        ("a.BMP", RGB, {}, None),
        ("a.webp", RGB, {"lossless": True}, None),
        ("a.tif", DEEP, {"compression": "lzw", "byteorder": ">"}, None),
        ("a.tif", DEEP[..., 0] / np.float32(7), {"tile": (16, 16)}, None),
        ("a.tif", FIVE, {}, None),
        ("a.tif", FIVE, {"planarconfig": "contig"}, None),
        ("a.tif", FIVE.transpose(2, 0, 1), {"planarconfig": "separate"}, FIVE),
        ("a.tif", FIVE.transpose(2, 0, 1), {"imagej": True}, FIVE),
        ("a.npy", np.asfortranarray(DEEP.astype(">u2")), {}, DEEP),
        ("a.npy", FIVE.transpose(2, 0, 1)[None], {}, FIVE),
    ],
)
def test_lossless_files_give_their_samples(tmp_path, name, stored, options, expected):
    pixels = read_image(save(tmp_path / name, stored, **options)).pixels
    np.testing.assert_array_equal(pixels, stored if expected is None else expected, strict=True)


def test_sixteen_bit_colour_png_keeps_its_low_byte(tmp_path):
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(DEEP))
    np.testing.assert_array_equal(read_image(tmp_path / "a.png").pixels, DEEP, strict=True)


@pytest.mark.parametrize(
    ("name", "mode", "options"),
    [("a.jpg", "RGB", {"progressive": True}), ("a.jpg", "CMYK", {}), ("a.png", "P", {}), ("a.tiff", "CMYK", {})],
)
def test_other_colour_models_arrive_as_rgb(tmp_path, name, mode, options):
    Image.fromarray(RGB).convert(mode).save(tmp_path / name, **options)
    assert np.abs(read_image(tmp_path / name).pixels - RGB.astype(int)).mean() < 20


def test_heic_is_read_with_its_extra_and_explained_without(tmp_path, monkeypatch):
    pytest.importorskip("pillow_heif").from_pillow(Image.fromarray(RGB)).save(tmp_path / "a.heic", quality=90)
    assert np.abs(read_image(tmp_path / "a.heic").pixels - RGB.astype(int)).mean() < 10
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(InputError, match=r"\.\[heic\]"):
        read_image(tmp_path / "a.heic")


@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientations_agree_with_pillow(tmp_path, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    path = save(tmp_path / "a.jpg", RGB, exif=exif)
    np.testing.assert_array_equal(read_image(path).pixels, ImageOps.exif_transpose(Image.open(path)))
    upright = turn_upright(RGB.astype(np.int32), orientation)
    np.testing.assert_array_equal(upright, turn_upright(RGB, orientation))
    np.testing.assert_array_equal(turn_back(upright, orientation), RGB)


def test_content_decides_the_format(tmp_path):
    (tmp_path / "a.jpg").write_bytes(encoded(DEEP, ".tif"))
    np.testing.assert_array_equal(read_image(tmp_path / "a.jpg").pixels, DEEP)


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".webp", ".bmp", ".tif", ".npy"])
@pytest.mark.parametrize("share", [0, 0.5, 0.95])
def test_a_file_cut_short_is_named(tmp_path, suffix, share):
    data, path = encoded(RGB, suffix), tmp_path / f"cut{suffix}"
    path.write_bytes(data[: int(len(data) * share)])
    with pytest.raises(InputError, match=rf"cut\{suffix}: .*(empty|damaged|cut short)"):
        read_image(path)


def test_oversized_files_are_refused_from_the_header(tmp_path):
    (tmp_path / "a.png").write_bytes(oversized_png())
    with tifffile.TiffFile(save(tmp_path / "a.tif", RGB, metadata=None), mode="r+") as tiff:
        for tag in ("ImageWidth", "ImageLength"):
            tiff.pages.first.tags[tag].overwrite(20_000)
    for name in ("a.png", "a.tif"):
        with pytest.raises(InputError, match="300 megapixels"):
            read_image(tmp_path / name)


def test_a_pickle_is_never_loaded(tmp_path):
    np.save(tmp_path / "a.npy", np.array([[{}]]))
    with pytest.raises(InputError, match="objects"):
        read_image(tmp_path / "a.npy")


def test_megabytes_of_an_editors_notes_do_no_harm(tmp_path):
    notes = PngImagePlugin.PngInfo()
    notes.add_itxt("XML:com.adobe.xmp", "x" * 3_000_000, zip=True)
    Image.fromarray(disc_image()).save(tmp_path / "a.png", pnginfo=notes)
    np.testing.assert_array_equal(read_image(tmp_path / "a.png").pixels, disc_image())

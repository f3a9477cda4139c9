import io

import cv2
import imagecodecs
import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image

from benchmarks.small_inputs import disc_image, disc_region, encoded, save
from regioncli.errors import InputError
from regioncli.files.codings import encode_mask
from regioncli.files.images import Picture, read_image
from regioncli.files.masks import read_mask
from regioncli.files.names import MASK_SUFFIXES
from regioncli.files.png import encode_png
from regioncli.files.rasters import read_raster
from regioncli.mask_kinds import distinct
from regioncli.metrics import iou
from regioncli.settings.batch import MaskOptions

DISC = disc_region()
WHITE = DISC * np.uint8(255)
BLACK = np.zeros_like(WHITE)
SOFT = cv2.GaussianBlur(WHITE, (0, 0), 1)
THIRDS = np.tile(np.arange(96) // 32, (64, 1))
TILES = np.kron(np.arange(512).reshape(16, 32), np.ones((4, 3), int))
RIM = disc_region(radius=21) & ~DISC
TRIMAP = np.select([disc_region(radius=14), disc_region(radius=22)], [255, 128]).astype(np.uint8)
TWO_CLASSES = np.select([disc_region(-15, 14), disc_region(25, 14)], [255, 128]).astype(np.uint8)
CHOICES = [f"out{suffix}" for suffix in MASK_SUFFIXES]
RANDOM = np.random.default_rng(0)
COLORS = RANDOM.integers(1, 255, (512, 3), np.uint8)


def paletted(indices, colors=COLORS[:256]):
    image = Image.fromarray(indices.astype(np.uint8))
    image.putpalette(np.uint8(colors).tobytes())
    return image


HARD = {
    "0 and 1": (".png", DISC.view(np.uint8), "binary"),
    "0 and 255": (".png", WHITE, "binary"),
    "1-bit": (".png", DISC, "binary"),
    "grey and opaque alpha": (".png", np.dstack([WHITE, ~BLACK]), "binary"),
    "grey in rgb": (".png", np.dstack([WHITE] * 3), "binary"),
    "alpha left at zero": (".png", np.dstack([WHITE] * 3 + [BLACK]), "binary"),
    "palette of two": (".png", paletted(DISC, COLORS[:2]), "ids"),
    "palette of three": (".png", paletted(DISC * 2, COLORS[:3]), "ids"),
    "alpha only": (".png", np.dstack([BLACK] * 3 + [WHITE]), "binary"),
    "white with alpha": (".png", np.dstack([WHITE, WHITE]), "binary"),
    "white first in the palette": (".png", paletted(~DISC, [[255] * 3, [0] * 3]), "binary"),
    "red on black": (".png", np.dstack([WHITE, BLACK, BLACK]), "ids"),
    "palette": (".png", paletted(DISC * 7), "ids"),
    "32-bit": (".tif", DISC * np.int32(70_000), "ids"),
    "64-bit": (".npy", DISC * np.int64(3), "ids"),
    "whole floats": (".tif", DISC * np.float32(12), "ids"),
}
CLASSES = {
    "stripes": np.uint8([3, 7, 200])[THIRDS],
    "colours without black": COLORS[THIRDS],
    "512 colours": COLORS[TILES],
    "512 tiles": TILES.astype(np.uint16),
    "256 tiles": (TILES // 2).astype(np.uint8),
    "ids at both ends": np.uint8([0, 1, 254, 255])[THIRDS + DISC],
    "128 apart from 255": TWO_CLASSES,
    "speckled": np.where(RANDOM.random(DISC.shape) < 0.2, RANDOM.choice(np.uint8([0, 90, 255]), DISC.shape), WHITE),
    "thin lines": np.where(np.arange(96) % 12 == 0, np.arange(96) * 2, BLACK).astype(np.uint8),
    "black and white on clear": np.dstack([WHITE, (THIRDS < 2) * np.uint8(255)]),
    "colours on clear": np.dstack([np.uint8([[0, 0, 0], [9, 80, 0], [200, 0, 0]])[THIRDS] * DISC[..., None], WHITE]),
}
SHADED = {
    "blurred": (".png", SOFT),
    "blurred 0 and 200": (".png", cv2.GaussianBlur(DISC * np.uint8(200), (0, 0), 0.6)),
    "enlarged": (".png", cv2.resize(WHITE[::2, ::2], None, fx=2, fy=2)),
    "blocky probabilities": (".png", cv2.GaussianBlur(WHITE, (0, 0), 3)[::2, ::2].repeat(2, 0).repeat(2, 1)),
    "blocky smoothed edges": (".png", cv2.resize(WHITE, (48, 32), interpolation=3).repeat(2, 0).repeat(2, 1)),
    "timid probabilities": (".png", SOFT // 2 + 64),
    "16-bit probabilities": (".png", SOFT * np.uint16(257)),
    "jpeg": (".jpg", WHITE),
    "jpeg saved as png": (".png", np.asarray(Image.open(io.BytesIO(encoded(WHITE, ".jpg"))))),
    "finest jpeg saved as png": (".png", np.asarray(Image.open(io.BytesIO(encoded(WHITE, ".jpg", quality=100))))),
    "dark red jpeg": (".jpg", np.dstack([WHITE // 2, BLACK, BLACK])),
    "lossy webp": (".webp", WHITE),
    "smooth red": (".png", np.dstack([SOFT, BLACK, BLACK])),
    "smooth alpha": (".png", np.dstack([~BLACK] * 3 + [SOFT])),
    "cut-out photograph": (".png", np.dstack([disc_image(), WHITE])),
    "optimised to a palette": (".png", Image.fromarray(SOFT).convert("RGB").quantize(64)),
    "floats": (".npy", SOFT / 255),
    "half floats": (".npy", (SOFT / 255).astype(np.float16)[None]),
    "float tiff": (".tif", SOFT / np.float32(255)),
}


def written_back(mask, folder):
    name, data = encode_mask(mask.ids, mask.coding, CHOICES)
    (folder / name).write_bytes(data)
    return folder / name


def assert_same_file(first, second):
    assert first.suffix == second.suffix
    load = {".npy": np.load, ".tif": tifffile.imread, ".png": lambda path: np.asarray(Image.open(path))}[first.suffix]
    np.testing.assert_array_equal(load(first), load(second), strict=True)
    if first.suffix == ".png":
        assert first.read_bytes()[24:26] == second.read_bytes()[24:26]  # depth and colour type
        assert Image.open(first).getpalette() == Image.open(second).getpalette()


@pytest.mark.parametrize(("suffix", "stored", "kind"), HARD.values(), ids=HARD)
def test_hard_masks_give_the_region_and_come_back_in_their_coding(tmp_path, suffix, stored, kind):
    path = save(tmp_path / f"a{suffix}", stored)
    mask = read_mask(path)
    assert mask.kind == kind
    np.testing.assert_array_equal(mask.ids != 0, DISC)
    assert_same_file(written_back(mask, tmp_path), path)


@pytest.mark.parametrize("stored", CLASSES.values(), ids=CLASSES)
def test_classes_stay_apart_and_unchanged(tmp_path, stored):
    path = save(tmp_path / "a.png", stored)
    mask = read_mask(path)
    assert (mask.kind, len(np.unique(mask.values))) == ("ids", len(np.unique(stored.reshape(DISC.size, -1), axis=0)))
    assert_same_file(written_back(mask, tmp_path), path)


@pytest.mark.parametrize(("suffix", "stored"), SHADED.values(), ids=SHADED)
def test_shades_are_one_object_and_come_back_as_0_and_255(tmp_path, suffix, stored):
    mask = read_mask(save(tmp_path / f"a{suffix}", stored))
    assert mask.kind == "probabilities"
    result = np.asarray(Image.open(written_back(mask, tmp_path)))
    assert (result.dtype, np.unique(result).tolist()) == (np.uint8, [0, 255])
    assert iou(DISC, result > 0) > 0.9


def test_a_band_of_128_around_an_edge_is_a_trimap_unless_told_otherwise(tmp_path):
    path = save(tmp_path / "a.png", TRIMAP)
    mask = read_mask(path, Picture(disc_image()))
    assert (mask.kind, np.unique(mask.values).tolist()) == ("trimap", [0, 0.5, 1])
    np.testing.assert_array_equal(mask.keep_definite(np.zeros_like(DISC)), TRIMAP == 255)
    np.testing.assert_array_equal(mask.keep_definite(np.ones_like(DISC)), TRIMAP > 0)
    assert read_mask(path, options=MaskOptions("ids")).kind == "ids"
    assert read_mask(path, options=MaskOptions(ignore=128)).description == "ids (8-bit), void 128"


@pytest.mark.parametrize(
    ("name", "stored"),
    [
        ("a.png", cv2.GaussianBlur(TWO_CLASSES, (0, 0), 0.7)),
        ("a.png", cv2.GaussianBlur(np.where(disc_region(-35, 12), 128, WHITE).astype(np.uint8), (0, 0), 2)),
        ("a.png", (RANDOM.integers(20, 70, DISC.shape) + 60 * (THIRDS == 1) + 150 * (THIRDS == 2)).astype(np.uint8)),
        ("a.jpg", TWO_CLASSES),
        ("a.png", cv2.GaussianBlur(COLORS[THIRDS + DISC], (0, 0), 1)),
        ("a.png", disc_image()),
        ("a.npy", SOFT / 20 - 6.3),
    ],
    ids=[
        "smoothed classes",
        "a small blurred class",
        "grey photograph",
        "jpeg classes",
        "smoothed colours",
        "photograph",
        "logits",
    ],
)
def test_what_is_ambiguous_is_refused_until_its_kind_is_given(tmp_path, name, stored):
    path = save(tmp_path / name, stored)
    with pytest.raises(InputError, match=f"{name}: .*--mask-kind"):
        read_mask(path)
    assert read_mask(path, options=MaskOptions("probabilities")).ids.any()


@pytest.mark.parametrize("stored", [disc_image(), disc_image()[..., 0]])
def test_a_photograph_is_not_ids(tmp_path, stored):
    with pytest.raises(InputError, match="photograph"):
        read_mask(save(tmp_path / "a.png", stored), options=MaskOptions("ids"))


def test_255_in_a_palette_is_void_unless_it_is_the_only_object(tmp_path):
    path = save(tmp_path / "a.png", paletted(DISC * 15 + RIM * 255))
    mask = read_mask(path)
    assert (mask.void, mask.description) == (255, "ids (palette), void 255")
    assert_same_file(written_back(mask, tmp_path), path)
    assert read_mask(save(path, paletted(WHITE))).void is None


def test_a_mask_of_the_same_proportions_is_scaled(tmp_path):
    image = Picture(disc_image(), "photo.jpg")
    for small in (WHITE[::2, ::2], SOFT[::3, ::3], cv2.resize(DISC * np.uint16(300), (200, 133), interpolation=0)):
        mask = read_mask(save(tmp_path / "a.png", small), image)
        assert "scaled from" in mask.description
        assert iou(DISC, mask.ids != 0) > 0.88


def test_other_proportions_are_refused_unless_stretched(tmp_path):
    path, image = save(tmp_path / "a.png", WHITE.T), Picture(disc_image(), "photo.jpg")
    with pytest.raises(InputError, match=r"a\.png: it is 64 x 96 but photo\.jpg is 96 x 64.*--stretch-mask"):
        read_mask(path, image)
    assert read_mask(path, image, MaskOptions(stretch=True)).values.shape == DISC.shape


@pytest.mark.parametrize("turns", [0, 1], ids=["upright", "stored order"])
def test_a_mask_of_a_turned_photograph_keeps_its_own_layout(tmp_path, turns):
    path = save(tmp_path / "a.png", np.rot90(WHITE, turns))
    mask = read_mask(path, Picture(disc_image(), orientation=6))
    np.testing.assert_array_equal(mask.values, WHITE)
    assert_same_file(written_back(mask, tmp_path), path)


def test_the_mask_of_a_geotiff_is_georeferenced(tmp_path):
    tags = {33550: (60.0, 60.0, 0.0), 33922: (0.0, 0.0, 0.0, 440720.0, 3751320.0, 0.0), 34737: "NAD27|"}
    extratags = [(code, "s" if code == 34737 else "d", len(value), value) for code, value in tags.items()]
    image = read_image(save(tmp_path / "a.tif", disc_image(), extratags=extratags))
    with tifffile.TiffFile(written_back(read_mask(save(tmp_path / "a.png", WHITE), image), tmp_path)) as tiff:
        assert {code: tiff.pages.first.tags[code].value for code in tags} == tags
        np.testing.assert_array_equal(tiff.asarray(), WHITE)


def test_a_palette_grows_for_new_ids_and_survives_in_tiff(tmp_path):
    coding = read_mask(save(tmp_path / "a.png", paletted(DISC, COLORS[:2]))).coding
    for name in ("out.png", "out.tif"):
        (tmp_path / name).write_bytes(encode_mask(DISC * np.uint8(9), coding, [name])[1])
        raster = read_raster(tmp_path / name)
        np.testing.assert_array_equal(raster.pixels, DISC * 9)
        np.testing.assert_array_equal(raster.palette[:2, :3], COLORS[:2])


def test_wide_ids_are_never_squeezed_into_a_png(tmp_path):
    mask = read_mask(save(tmp_path / "a.tif", DISC * np.int32(70_000)))
    with pytest.raises(InputError, match="PNG cannot hold int32"):
        encode_mask(mask.ids, mask.coding, ["out.png"])


@pytest.mark.parametrize("bits", [2, 4])
def test_narrow_grey_keeps_its_depth(tmp_path, bits):
    (path := tmp_path / "a.png").write_bytes(encode_png(THIRDS.astype(np.uint8), bits=bits))
    np.testing.assert_array_equal(Image.open(path), THIRDS * (255 // (2**bits - 1)))
    np.testing.assert_array_equal(read_raster(path).pixels, THIRDS)
    assert written_back(read_mask(path), tmp_path).read_bytes() == path.read_bytes()


@settings(derandomize=True, deadline=None, max_examples=60)
@given(arrays(st.sampled_from([np.uint8, np.uint16]), st.tuples(*[st.integers(1, 9)] * 2, st.integers(1, 4))))
def test_libpng_reads_back_whatever_is_encoded(pixels):
    np.testing.assert_array_equal(imagecodecs.png_decode(encode_png(pixels)).reshape(pixels.shape), pixels)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(arrays(st.sampled_from([bool, np.uint8, np.uint16, np.int8, np.int64]), array_shapes(min_dims=2, max_dims=2)))
def test_any_whole_numbers_are_read_or_refused_by_name(tmp_path_factory, values):
    np.testing.assert_array_equal(distinct(values), np.unique(values))
    try:
        mask = read_mask(save(tmp_path_factory.getbasetemp() / "any.npy", values))
    except InputError as error:
        assert "--mask-kind" in str(error)
    else:
        assert 0 <= mask.values.min() <= mask.values.max() <= 1 if mask.soft else np.array_equal(mask.values, values)

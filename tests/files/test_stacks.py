import nibabel
import numpy as np
import pytest
import tifffile
from PIL import Image

from regioncli.errors import InputError
from regioncli.files.images import read_image
from regioncli.files.mask_stacks import MaskStack, open_masks
from regioncli.files.masks import read_mask
from regioncli.files.planes import Calibration
from regioncli.files.stacks import open_images_under, open_stack
from regioncli.settings.batch import MaskOptions

ROWS, COLUMNS = np.indices((40, 48))
IDS = np.stack([(np.hypot(ROWS - 18, COLUMNS - 20) < 6 + z) * 3 + (COLUMNS > 42) * 7 for z in range(6)]).astype("u1")
NOISE = np.random.default_rng(0).integers(0, 999, (2, 3, 2, 40, 48), np.uint16)
AFFINE = np.array([[0, -0.5, 0, 9], [0.25, 0, 0, -7], [0, 0, 2, 4], [0, 0, 0, 1]])
IMAGEJ = {"imagej": True, "resolution": (4, 2), "metadata": {"axes": "ZYX", "unit": "micron", "spacing": 2.0}}
SIZES = {"PhysicalSizeX": 0.25, "PhysicalSizeY": 0.5, "PhysicalSizeZ": 2000, "PhysicalSizeZUnit": "nm"}
OME = {"ome": True, "metadata": {"axes": "ZYX", **SIZES}}
SCALE = Calibration((0.5, 0.25), pytest.approx(2.0), "um")


def tiff(path, array, **options):
    tifffile.imwrite(path, array, **options)
    return path


def nifti(path, array, affine=AFFINE, **options):
    """`array` is given slowest axis first."""
    image = nibabel.Nifti1Image(array.T, affine, **{"dtype": array.dtype} | options)
    image.header.set_xyzt_units("micron", "msec")
    nibabel.save(image, path)
    return path


def appended(path, planes):
    for plane in planes:
        tifffile.imwrite(path, plane, append=True)
    return path


def by_pillow(path, planes):
    first, *rest = map(Image.fromarray, planes)
    first.save(path, save_all=True, append_images=rest, compression="tiff_lzw")
    return path


WRITERS = {
    "shaped": tiff,
    "plain": lambda path, ids: tiff(path, ids, metadata=None, compression="zlib", byteorder=">"),
    "appended": appended,
    "pillow": by_pillow,
    "imagej": lambda path, ids: tiff(path, ids, **IMAGEJ),
    "huge imagej": lambda path, ids: tiff(path, ids, truncate=True, byteorder=">", **IMAGEJ),
    "ome": lambda path, ids: tiff(path, ids, tile=(16, 16), **OME),
}


def copied(path, out, axes=None, **options):
    with open_stack(path, axes) as stack:
        masks = MaskStack(stack, MaskOptions(**options))
        masks.write(out, out.name, (masks.mask(index).ids for index in range(len(masks))))
    return out


@pytest.mark.parametrize("dtype", ["u1", "u2", "f4"])
@pytest.mark.parametrize("kind", WRITERS)
def test_a_tiff_stack_comes_back_as_it_was_and_is_never_cut(tmp_path, kind, dtype):
    path = WRITERS[kind](tmp_path / "a.tif", IDS.astype(dtype))
    with tifffile.TiffFile(path) as given, tifffile.TiffFile(copied(path, tmp_path / "b.tif")) as result:
        np.testing.assert_array_equal(result.asarray(), IDS.astype(dtype), strict=True)
        assert (result.is_imagej, result.is_ome) == (given.is_imagej, given.is_ome)
        assert result.imagej_metadata == given.imagej_metadata
    with open_stack(tmp_path / "b.tif") as result:
        assert result.calibration == (SCALE if "imagej" in kind or kind == "ome" else Calibration())
    for read in (read_image, read_mask):
        with pytest.raises(InputError, match=r"6 planes of 48 x 40.*--axes"):
            read(path)


@pytest.mark.parametrize("kind", WRITERS)
@pytest.mark.parametrize("share", [0.3, 0.7, 0.9])
def test_a_stack_cut_short_is_not_taken_for_a_shorter_one(tmp_path, kind, share):
    path = WRITERS[kind](tmp_path / "a.tif", NOISE.reshape(-1, 40, 48))
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    with pytest.raises(InputError, match="cut short"), open_stack(path) as stack:
        list(stack)


@pytest.mark.parametrize(("stored", "options"), [("TZCYX", {"imagej": True}), ("CZTYX", {"ome": True}), ("ZTYXC", {})])
def test_planes_run_through_depth_then_time_with_channels_as_bands(tmp_path, stored, options):
    array = NOISE.transpose(["TZCYX".index(letter) for letter in stored])
    with open_stack(
        tiff(tmp_path / "a.tif", array, metadata={"axes": stored}, photometric="minisblack", **options)
    ) as stack:
        np.testing.assert_array_equal(list(stack), NOISE.reshape(6, 2, 40, 48).transpose(0, 2, 3, 1))


def test_unnamed_axes_are_refused_until_they_are_named(tmp_path):
    path = tiff(tmp_path / "a.tif", NOISE[0])
    with pytest.raises(InputError, match="--axes ZCYX"):
        open_stack(path)
    with pytest.raises(InputError, match="does not fit"):
        open_stack(path, "ZYX")
    with open_stack(path, "ZCYX") as images, open_stack(tiff(tmp_path / "b.tif", IDS), "ZCYX") as masks:
        assert (len(images), images[0].shape, len(masks)) == (3, (40, 48, 2), 6)
    np.testing.assert_array_equal(read_image(tmp_path / "b.tif", "CYX").pixels, IDS.transpose(1, 2, 0))


@pytest.mark.parametrize(("axes", "array"), [("YXZ", IDS.transpose(1, 2, 0)), ("ZTYX", IDS.reshape(3, 2, 40, 48))])
def test_a_result_has_the_order_of_axes_that_its_mask_had(tmp_path, axes, array):
    result = copied(tiff(tmp_path / "a.tif", array), tmp_path / "b.tif", axes)
    np.testing.assert_array_equal(tifffile.imread(result), array)


def test_separate_images_are_refused_but_a_thumbnail_is_passed_over(tmp_path):
    np.testing.assert_array_equal(read_image(appended(tmp_path / "a.tif", [IDS[0], IDS[0, ::4, ::4]])).pixels, IDS[0])
    with pytest.raises(InputError, match="2 separate images"):
        read_image(appended(tmp_path / "b.tif", [IDS[0], IDS[0, 3:]]))


@pytest.mark.parametrize("suffix", [".nii", ".nii.gz"])
@pytest.mark.parametrize("array", [IDS, IDS.astype("f8"), IDS.astype("i2").reshape(2, 3, 40, 48), IDS[0]])
def test_nifti_keeps_its_shape_type_and_affine(tmp_path, suffix, array):
    given = nibabel.load(nifti(tmp_path / f"a{suffix}", array))
    result = nibabel.load(copied(tmp_path / f"a{suffix}", tmp_path / f"b{suffix}"))
    np.testing.assert_array_equal(np.asarray(result.dataobj), array.T, strict=True)
    np.testing.assert_array_equal(result.affine, AFFINE)
    assert result.header == given.header


def test_ids_that_nibabel_scaled_are_ids(tmp_path):
    path = nifti(tmp_path / "a.nii", IDS.astype(float), dtype=np.int16)
    np.testing.assert_array_equal(nibabel.load(copied(path, tmp_path / "b.nii")).get_fdata(), IDS.T)


def test_calibration_survives_a_change_of_format(tmp_path):
    result = nibabel.load(copied(tiff(tmp_path / "a.tif", IDS, **IMAGEJ), tmp_path / "b.nii.gz"))
    assert (result.header.get_zooms(), result.header.get_xyzt_units()[0]) == ((0.25, 0.5, 2), "micron")
    with open_stack(copied(tmp_path / "b.nii.gz", tmp_path / "c.tif")) as stack:
        assert stack.calibration == SCALE
        np.testing.assert_array_equal(list(stack), IDS)


def test_masks_must_lie_on_their_images(tmp_path):
    images = nifti(tmp_path / "images.nii", NOISE.reshape(2, 6, 40, 48))
    for affine in (AFFINE, np.eye(4)):
        with open_stack(nifti(tmp_path / "a.nii", IDS, affine)) as masks, open_images_under(masks, images) as stack:
            assert stack[0].shape == (40, 48, 2)
    for ids, affine, found in ((IDS, AFFINE @ np.diag([-1, 1, 1, 1]), "affine"), (IDS[:5], AFFINE, "5 planes")):
        with open_stack(nifti(tmp_path / "a.nii", ids, affine)) as masks, pytest.raises(InputError, match=found):
            open_images_under(masks, images)


@pytest.mark.parametrize(("dtype", "full"), [("u1", 255), ("f4", 1)])
def test_one_kind_holds_for_all_planes(tmp_path, dtype, full):
    shades = np.stack([(radius - np.hypot(ROWS - 18, COLUMNS - 20)) / 4 for radius in (-1, 1, 5, 9, 12)]).clip(0, 1)
    stored = (shades * full).astype(dtype)
    result = tifffile.imread(copied(tiff(tmp_path / "a.tif", stored), tmp_path / "b.tif"))
    np.testing.assert_array_equal(result, ((stored >= full / 2) * full).astype(dtype), strict=True)


@pytest.mark.parametrize("array", [IDS > 0, np.uint8([[0, 0, 0], [200, 9, 0], [0, 1, 255]])[IDS // 3 % 3]])
def test_bits_and_colours_come_back_as_such(tmp_path, array):
    result = tifffile.imread(copied(tiff(tmp_path / "a.tif", array), tmp_path / "b.tif"))
    np.testing.assert_array_equal(result, array, strict=True)


def test_faint_probabilities_and_void_are_not_drawn_planes(tmp_path):
    soft = np.stack([IDS[0] / 50, IDS[0] / 7, IDS[0] / 40]).astype(np.float32)
    assert open_masks(nifti(tmp_path / "a.nii", soft), MaskOptions()).drawn == [1]
    assert open_masks(
        nifti(tmp_path / "b.nii", IDS & np.uint8([4, 7] * 3)[:, None, None]), MaskOptions(ignore=4)
    ).drawn == [1, 3, 5]


@pytest.mark.parametrize("options", [{"imagej": True}, {"ome": True}])
def test_slices_saved_as_channels_need_their_axes_named(tmp_path, options):
    path = tiff(tmp_path / "a.tif", IDS[:2], **options)
    with pytest.raises(InputError, match="--axes ZYX"):
        open_masks(path, MaskOptions())
    assert len(open_masks(path, MaskOptions(axes="ZYX"))) == 2


def test_nifti_with_a_spacing_but_no_unit_is_in_millimetres(tmp_path):
    nibabel.save(nibabel.Nifti1Image(IDS.T, AFFINE), tmp_path / "a.nii")
    with open_stack(tmp_path / "a.nii") as stack:
        assert stack.calibration == Calibration((0.5, 0.25), 2, "mm")

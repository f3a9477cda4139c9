import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter
from skimage.measure import label

from regioncli import resegment_labels
from regioncli.errors import InputError, UsageError
from regioncli.labels import pieces as pieces_module
from regioncli.labels.colors import perceptual_colors
from regioncli.labels.graph import RegionGraph
from regioncli.labels.merging import merge_rounds, shipped_score
from regioncli.labels.pieces import VOID, find_pieces
from regioncli.labels.quality import achievable_accuracy, boundary_recall
from regioncli.refining.paper import refine_by_kde
from regioncli.settings.refine import KdeSettings
from tests.paper.scenes import COLUMNS, ROWS, disc, over_segmented, photograph, three_parts

QUICK = settings(max_examples=40, derandomize=True, deadline=None)
SHAPES = st.tuples(st.integers(1, 24), st.integers(1, 24))


def count_pieces(labels):
    return label(labels.astype(np.int64), background=-(2**40)).max()


@QUICK
@given(st.integers(0, 999), SHAPES, st.integers(1, 5))
def test_pieces_are_those_of_scikit_image(seed, shape, count):
    labels = np.random.default_rng(seed).integers(0, count, shape)
    pieces, piece_ids = find_pieces(labels, labels == 0)
    np.testing.assert_array_equal(pieces + 1, label(labels))
    np.testing.assert_array_equal(piece_ids[pieces[pieces != VOID]], labels[labels != 0])


def test_merging_a_graph_equals_building_it_from_the_merged_map():
    truth = three_parts()
    colors, (pieces, ids) = perceptual_colors(photograph(truth)), find_pieces(over_segmented(truth))
    regions = np.random.default_rng(0).permutation(len(ids)).astype(np.int32) % 9
    merged, rebuilt = RegionGraph.build(colors, pieces).merge(regions), RegionGraph.build(colors, regions[pieces])
    np.testing.assert_allclose(merged.map_features(np.asarray), rebuilt.map_features(np.asarray), atol=1e-4)


def test_accuracy_and_recall_on_a_known_case():
    truth = np.where(COLUMNS < 60, 7, 9)
    assert achievable_accuracy(COLUMNS < 66, truth) == pytest.approx(1 - 6 / COLUMNS.shape[1])
    assert achievable_accuracy(COLUMNS < 66, truth, known=(COLUMNS < 60) | (COLUMNS >= 66)) == 1
    assert [boundary_recall(edge > COLUMNS, truth) for edge in (57, 58, 62, 63)] == [0, 1, 1, 0]


@pytest.mark.parametrize("bands", [1, 3, 5])
def test_an_over_segmentation_becomes_few_connected_regions_that_keep_the_edges(bands):
    truth = three_parts()
    labels = over_segmented(truth)
    result = resegment_labels(photograph(truth, bands), labels)
    assert (result.kind, result.mask.dtype) == ("regions", labels.dtype)
    assert count_pieces(result.mask) == result.regions_after == result.labels_after <= 0.15 * result.labels_before
    assert np.isin(result.mask, labels).all()
    assert achievable_accuracy(result.mask, truth) > 0.999
    assert result.pixels_changed == (result.mask != labels).sum()


def test_every_band_is_evidence():
    truth = disc(48, 60, 25).astype(int)
    image = photograph(np.zeros_like(truth), 6)
    image[..., 4] += np.uint8(80) * (truth > 0)
    assert achievable_accuracy(resegment_labels(image, over_segmented(truth), regions=4).mask, truth) > 0.999


@QUICK
@given(st.integers(0, 999), SHAPES, st.integers(1, 30), st.booleans())
def test_any_map_gives_the_count_asked_for_and_keeps_its_void(seed, shape, count, with_void):
    rng = np.random.default_rng(seed)
    labels = label(rng.integers(1, 4, shape))
    labels[:, : with_void * shape[1] // 3] = 0
    if labels.max() > 32:
        labels = np.kron(labels, np.ones((2, 2), int))
    result = resegment_labels(rng.integers(0, 256, (*labels.shape, 3), np.uint8), labels, regions=count, ignore=0)
    assert result.regions_after == min(count, result.regions_before)
    np.testing.assert_array_equal(result.mask == 0, labels == 0)


def test_the_count_of_true_segments_finds_them():
    truth = three_parts()
    assert (
        achievable_accuracy(resegment_labels(photograph(truth), over_segmented(truth), regions=3).mask, truth) > 0.999
    )


def test_two_pieces_of_one_id_that_both_survive_get_an_id_each():
    truth = np.where(disc(20, 20, 4) | disc(70, 100, 4), 1, 0)
    result = resegment_labels(photograph(truth), np.where(truth, 9999, over_segmented(truth)))
    assert result.labels_after == result.regions_after
    assert 9999 in result.mask


@pytest.mark.parametrize("kind", ["regions", "classes"])
def test_a_distinct_spot_survives_and_a_speck_of_its_size_does_not(kind):
    truth = three_parts()
    image, labels = photograph(truth), over_segmented(truth) if kind == "regions" else truth.copy()
    spot, speck = np.s_[10:12, 10:13], np.s_[80:82, 10:13]
    image[spot] = 250, 20, 250
    labels[spot], labels[speck] = (9001, 9002) if kind == "regions" else (2, 2)
    result = resegment_labels(image, labels)
    assert result.kind == kind
    assert (result.mask[spot] == labels[spot]).all()
    assert (result.mask[5:17, 5:18] == labels[spot][0, 0]).sum() == 6
    assert (result.mask[speck] != labels[speck]).all()


def test_a_spot_given_in_pieces_survives_whole():
    truth = three_parts()
    image, labels = photograph(truth), over_segmented(truth)
    image[10:12, 10:13], labels[10:12, 10:13] = (250, 20, 250), [9001, 9002, 9003]
    cleaned = resegment_labels(image, labels).mask
    assert np.argwhere(cleaned == cleaned[10, 10]).tolist() == [[y, x] for y in (10, 11) for x in (10, 11, 12)]


def test_equal_regions_merge_in_few_rounds():
    pieces, _ = find_pieces(np.arange(8000)[None] // 4)
    graph = RegionGraph.build(perceptual_colors(np.zeros(pieces.shape, np.uint8)), pieces)
    assert len(list(merge_rounds(graph, 200, shipped_score(), insist=True))) < 40


@pytest.mark.parametrize("share", [0.02, 0.25])
def test_noisy_classes_lose_their_noise_and_keep_their_pieces_and_ids(share):
    truth = np.where(disc(15, 15, 7), 2, three_parts())
    rng = np.random.default_rng(0)
    noisy = np.where(rng.random(truth.shape) < share, rng.integers(0, 3, truth.shape), truth)
    noisy[90, 3] = 77
    result = resegment_labels(photograph(truth), noisy)
    assert set(np.unique(result.mask)) == {0, 1, 2, 77}
    assert (result.mask != truth).sum() < 0.15 * (noisy != truth).sum()
    assert (result.mask[disc(15, 15, 5)] == 2).all()


@pytest.mark.parametrize("dtype", [bool, np.int16, np.float32])
def test_exact_classes_stay_as_they_are(dtype):
    truth = disc(48, 60, 25) | disc(8, 8, 2)
    result = resegment_labels(photograph(truth), truth.astype(dtype))
    np.testing.assert_array_equal(result.mask, truth.astype(dtype), strict=True)


def tiles():
    ids = ROWS // 8 * 16 + COLUMNS // 8
    return np.dstack([ids % 8, ids // 8 % 8, ids // 64]).astype(np.uint8) * 30, ids


def instances():
    ids = label((ROWS % 12 - 6) ** 2 + (COLUMNS % 12 - 6) ** 2 < 14)
    return photograph(np.zeros_like(ids)), ids


@pytest.mark.parametrize("scene", [tiles, instances])
def test_many_ids_that_each_mean_something_are_taken_for_classes(scene):
    image, labels = scene()
    result = resegment_labels(image, labels)
    assert (result.kind, result.labels_after) == ("classes", len(np.unique(labels)))


def test_without_labels_the_start_is_mean_shift():
    truth = three_parts()
    result = resegment_labels(photograph(truth, noise=12))
    assert result.labels_after < result.labels_before
    assert np.unique(result.mask).tolist() == list(range(1, result.regions_after + 1))
    assert achievable_accuracy(result.mask, truth) > 0.995


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (7, 1), (3, 3, 3), (5, 5, 2), (2, 1, 7)])
@pytest.mark.parametrize("options", [{}, {"labels_kind": "classes"}, {"labels_kind": "regions"}, {"method": "kde"}])
def test_tiny_and_blank_inputs(shape, options):
    image, labels = np.zeros(shape, np.uint8), np.full(shape[:2], 5)
    assert (resegment_labels(image, **options).mask == 1).all()
    for ignore in (None, 5):
        np.testing.assert_array_equal(resegment_labels(image, labels, ignore=ignore, **options), labels)


@pytest.mark.parametrize(
    ("void", "expected"),
    [(None, [1, 2, 3, 4]), (2, [1, 2, 3, 4]), (90, [1, 2, 3, 90]), (0, [0, 1, 2, 3]), (3, [1, 2, 4, 5])],
)
def test_relabel_numbers_from_one_around_the_void(void, expected):
    stripes = COLUMNS // 32
    labels = np.uint8([0, 2, 40, 90])[stripes]
    result = resegment_labels(photograph(stripes), labels, ignore=void, relabel=True)
    assert result.mask.dtype == np.uint8
    np.testing.assert_array_equal(result.mask, np.array(expected)[stripes])


def test_the_papers_rule_spares_a_distinct_spot():
    image, labels = photograph(np.zeros((20, 20))), np.zeros((20, 20), int)
    image[3:5, 3:6], labels[3:5, 3:6], labels[14:16, 3:6] = (250, 20, 250), 1, 2
    np.testing.assert_array_equal(resegment_labels(image, labels, method="kde"), labels == 1)


def test_kde_is_the_rule_of_refine():
    truth = three_parts()
    image, labels = photograph(truth), over_segmented(truth)
    result = resegment_labels(image, labels, method="kde", spatial_bandwidth=6, iterations=2)
    np.testing.assert_array_equal(result, refine_by_kde(image, labels, KdeSettings(6, iterations=2))[0])
    assert result.regions_after == count_pieces(result.mask)


def shades(backdrop):
    smooth = gaussian_filter(np.random.default_rng(0).normal(128, 400, ROWS.shape), 3).clip(0, 255).astype(np.uint8)
    return np.where(backdrop > COLUMNS, 255, smooth)


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        (three_parts().T, "shape"),
        (shades(0), "photograph"),
        (shades(60), "photograph"),
        (three_parts() / 3, "fractions"),
    ],
)
def test_what_is_not_a_label_map_is_refused(labels, cause):
    with pytest.raises(InputError, match=cause):
        resegment_labels(photograph(three_parts()), labels)


@pytest.mark.parametrize(
    "options", [{"regions": 0}, {"regions": 3, "labels_kind": "classes"}, {"regions": 3, "method": "kde"}]
)
def test_a_count_that_cannot_apply_is_refused(options):
    with pytest.raises(UsageError, match=r"^regions"):
        resegment_labels(photograph(three_parts()), three_parts(), **options)


@pytest.mark.parametrize("rows", [1, 7])
def test_strips_leave_no_seam(monkeypatch, rows):
    truth = three_parts()
    image, labels = photograph(truth), over_segmented(truth)
    labels[40:60, 10:30] = 9999

    def results():
        pieces, _ = find_pieces(labels, labels == 9999)
        features = RegionGraph.build(perceptual_colors(image), pieces).map_features(np.asarray)
        return pieces, features, resegment_labels(image, labels, ignore=9999).mask

    whole = results()
    monkeypatch.setattr(pieces_module, "_PIXELS_IN_A_STRIP", 0)
    monkeypatch.setattr(pieces_module, "_FEWEST_ROWS", rows)
    for expected, found in zip(whole, results(), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-3)


def test_a_boundary_five_pixels_off_moves_to_the_edge():
    truth = (COLUMNS >= 40).astype(np.uint8)
    result = resegment_labels(photograph(truth), np.where(COLUMNS >= 45, 8, 3), regions=2)
    np.testing.assert_array_equal(result.mask, np.where(truth, 8, 3))

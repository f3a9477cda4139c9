import numpy as np
import pytest

from regioncli.errors import UsageError
from regioncli.refining import rivals
from regioncli.refining.rivals import refine_by_gmm, refine_by_snakes
from regioncli.settings.refine import GmmSettings, SnakesSettings

RIVALS = pytest.mark.parametrize(
    ("method", "chosen"), [(refine_by_gmm, GmmSettings(1)), (refine_by_snakes, SnakesSettings())], ids=["gmm", "snakes"]
)
ROWS, COLUMNS = np.indices((64, 96))


def ring(column, outer, inner=0):
    distance = np.hypot(ROWS - 32, COLUMNS - column)
    return (distance < outer) & (distance >= inner)


def photograph(truth):
    noise = np.random.default_rng(0).normal(0, 5, (*truth.shape, 3))
    return (np.where(truth[..., None], (200, 50, 50), (50, 160, 60)) + noise).astype(np.uint8)


@RIVALS
@pytest.mark.parametrize(("column", "inner"), [(48, 0), (48, 10), (4, 0)], ids=["disc", "hole", "cut by the border"])
def test_a_displaced_mask_loses_most_of_its_error(method, chosen, column, inner):
    truth, rough = ring(column, 24, inner), ring(column + 2, 24, inner)
    result, support = method(photograph(truth), rough, chosen)
    assert result.dtype == bool
    assert (result != truth).sum() < 0.4 * (rough != truth).sum()
    assert 0.5 <= support.min() <= support.max() <= 1


@RIVALS
def test_ids_stay_and_a_frozen_area_neither_grows_nor_shrinks(method, chosen):
    labels = np.where(ring(50, 18), 700, 3).astype(np.uint16)
    labels[:, 60:70] = 9
    result, _ = method(photograph(ring(48, 18)), labels, chosen, labels == 9)
    np.testing.assert_array_equal(result == 9, labels == 9)
    assert (result.dtype, set(np.unique(result))) == (np.uint16, {3, 9, 700})


def test_more_components_than_pixels_or_colours():
    truth = ring(48, 1)
    result, _ = refine_by_gmm(truth.astype(np.uint8) * 200, truth, GmmSettings(60))
    np.testing.assert_array_equal(result, truth)


@RIVALS
def test_a_missing_library_names_the_extra(monkeypatch, method, chosen):
    monkeypatch.setattr(rivals, "find_spec", lambda name: None)
    with pytest.raises(UsageError, match=r"\.\[rivals\]"):
        method(photograph(ring(48, 18)), ring(48, 18), chosen)

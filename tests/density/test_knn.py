import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.special import digamma, gamma

from regioncli.density import knn
from regioncli.errors import InputError


def gaussian(count, dimensions, mean=0.0, deviation=1.0, seed=0):
    return np.random.default_rng(seed).normal(mean, deviation, (count, dimensions))


@pytest.mark.parametrize("dimensions", [1, 3, 5])
def test_entropy_converges_on_the_closed_form(dimensions):
    exact = dimensions / 2 * np.log(2 * np.pi * np.e * 4)
    assert knn.entropy(gaussian(20_000, dimensions, deviation=2)) == pytest.approx(exact, abs=0.06)


@pytest.mark.parametrize("dimensions", [1, 3, 5])
def test_cross_entropy_and_divergence_converge_on_the_closed_forms(dimensions):
    target, reference = gaussian(10_000, dimensions, 0.5), gaussian(20_000, dimensions, deviation=1.5, seed=1)
    cross = dimensions / 2 * (np.log(2 * np.pi * 2.25) + 1.25 / 2.25)
    own = dimensions / 2 * np.log(2 * np.pi * np.e)
    assert knn.cross_entropy(target, reference) == pytest.approx(cross, abs=0.06)
    assert knn.divergence(target, reference) == pytest.approx(cross - own, abs=0.08)


def test_the_error_of_the_divergence_falls_with_more_samples():
    def error(count):
        pairs = [(gaussian(count, 3, 1.0, seed=seed), gaussian(count, 3, seed=seed + 9)) for seed in range(4)]
        return np.mean([abs(knn.divergence(*pair) - 1.5) for pair in pairs])

    assert error(8000) < error(100) / 2


@pytest.mark.parametrize("density", [knn.balloon_density, knn.sample_point_density])
def test_densities_converge_on_the_gaussian(density):
    points = gaussian(200, 2, deviation=0.7, seed=1)
    exact = np.exp(-np.square(points).sum(axis=1) / 2) / (2 * np.pi)
    assert np.abs(density(gaussian(10_000, 2), points, k=200) / exact - 1).mean() < 0.08


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.integers(0, 999), st.integers(1, 5), st.integers(1, 6))
def test_each_equation_matches_brute_force(seed, d, k):
    target, reference = gaussian(40, d, seed=seed), gaussian(25, d, 0.3, seed=seed + 1)
    own, across = np.sort(cdist(target, target))[:, k], np.sort(cdist(target, reference))[:, k - 1]
    ball = np.pi ** (d / 2) / gamma(d / 2 + 1)
    spread = (cdist(reference, target) <= own) / (ball * own**d)
    assert knn.balloon_density(reference, target, k) == pytest.approx(k / (ball * 25 * across**d))
    assert knn.sample_point_density(target, reference, k) == pytest.approx(spread.mean(axis=1))
    assert knn.entropy(target, k) == pytest.approx(np.log(ball * 39) - digamma(k) + d * np.log(own).mean())
    assert knn.divergence(target, reference, k) == pytest.approx(np.log(25 / 39) + d * np.log(across / own).mean())


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(1, 6), st.integers(1, 6), st.integers(1, 3), st.integers(1, 9))
def test_duplicate_colours_and_regions_smaller_than_k_stay_finite(targets, references, shades, k):
    random = np.random.default_rng(0)
    target, reference = (random.integers(0, shades, (count, 3), np.uint8) for count in (targets, references))
    nats = [knn.entropy(target, k), knn.cross_entropy(target, reference, k), knn.divergence(target, reference, k)]
    assert np.abs(nats).max() < 50
    assert np.isfinite(knn.balloon_density(reference, target, k)).all()
    assert np.isfinite(knn.sample_point_density(reference, target, k)).all()


@pytest.mark.parametrize("target", [np.empty((0, 2)), np.full((4, 2), np.nan), np.ones((4, 3))])
def test_unusable_samples_are_refused(target):
    with pytest.raises(InputError):
        knn.divergence(target, gaussian(9, 2))


def test_the_estimators_do_not_load_scipy():
    code = "import sys; from regioncli.density import knn; knn.divergence([1, 2], [3]); print('scipy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


@pytest.mark.skipif(sys.platform != "linux", reason="it reads GNU OpenMP's own report")
def test_search_threads_do_not_spin():
    command = [sys.executable, "-c", "import regioncli.density.knn"]
    shown = subprocess.run(command, env={"OMP_DISPLAY_ENV": "verbose"}, capture_output=True, text=True).stderr
    assert "GOMP_SPINCOUNT = '0'" in shown

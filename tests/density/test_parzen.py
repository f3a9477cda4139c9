import numpy as np
import pytest
from scipy.stats import multivariate_normal

from regioncli.density import parzen


def test_the_density_is_a_mean_of_gaussians():
    random = np.random.default_rng(0)
    samples, points, weights = random.normal(100, 3, (30, 5)), random.normal(100, 3, (12, 5)), random.random(30)
    kernels = np.array([multivariate_normal(sample, 4.0).pdf(points) for sample in samples])
    assert parzen.log_density(samples, points, 2.0) == pytest.approx(np.log(kernels.mean(axis=0)))
    assert parzen.log_density(samples, points, 2.0, np.log(weights)) == pytest.approx(np.log(weights @ kernels / 30))


def test_entropy_and_divergence_approach_the_closed_forms():
    random = np.random.default_rng(0)
    target, reference = random.normal(1, 1, (2000, 1)), random.normal(0, 1, (2000, 1))
    assert parzen.entropy(target, 0.2) == pytest.approx(np.log(2 * np.pi * np.e) / 2, abs=0.05)
    assert parzen.divergence(target, reference, 0.2) == pytest.approx(0.5, abs=0.08)


def test_a_far_point_has_a_finite_density():
    assert parzen.log_density(np.zeros((3, 1)), np.array([[1000.0]]), 1.0) == pytest.approx([-500_000.92])

import numpy as np
import pytest

from netwarden_learning.tracking.bands import Band

RANDOM = np.random.default_rng(0)
ERRORS = {
    "normal": RANDOM.normal(size=3000),
    "heavy": RANDOM.standard_cauchy(3000),
    "lopsided": RANDOM.lognormal(size=3000) - 1,
    "shifting": RANDOM.normal(size=3000) * np.repeat([1, 100, 0.1, 10, 1, 1000], 500),
}


@pytest.mark.parametrize("coverage", [0.5, 0.9, 0.99])
@pytest.mark.parametrize("kind", ERRORS)
def test_a_band_holds_its_share(kind, coverage):
    band, held = Band(coverage), []
    for error in ERRORS[kind]:
        low, high = band.offsets()
        held.append(low <= error <= high)
        band.learn(error)
    assert np.mean(held[100:]) == pytest.approx(coverage, abs=0.02)


def test_on_normal_errors_it_is_as_wide_as_the_normal_quantiles():
    band, edges = Band(0.9), []
    for error in ERRORS["normal"]:
        band.learn(error)
        edges.append(band.offsets())
    assert np.mean(edges, axis=0) == pytest.approx([-1.645, 1.645], abs=0.15)

import numpy as np
import pytest
from hypothesis import given
from numpy.testing import assert_allclose, assert_array_equal
from samples import any_sets, simulated
from scipy.special import expit, logit, logsumexp
from scipy.stats import norm

import recal
from recal.numerics.anchored import HYPOTHESES, IDENTITY_PRIOR

GRID = np.linspace(0, 1, 51)


def test_the_prior_sums_to_one():
    assert IDENTITY_PRIOR + sum(one.prior for one in HYPOTHESES.values()) == pytest.approx(1)


def test_laplace_evidence_matches_quadrature():
    p, y = simulated(60, 0.5, 0.8)
    tilt, pivot = HYPOTHESES["tilt"], logit(p.mean())
    z = np.linspace(-6, 6, 241)
    level, slope = pivot + tilt.level_sd * z[:, None, None], 1 + tilt.slope_sd * z[:, None]
    eta = level + slope * (logit(p) - pivot)
    log_prior = norm.logpdf(z) + np.log(z[1] - z[0])
    joint = (y * eta - np.logaddexp(0, eta)).sum(axis=2) + log_prior + log_prior[:, None]
    evidence = tilt.fit(p[None], y[None], np.array([p.mean()]))[2]
    assert evidence == pytest.approx(logsumexp(joint), abs=0.02)


@given(any_sets)
def test_it_rises_strictly_inside_zero_and_one_within_its_band(rows):
    fitted = recal.Anchored().fit(*rows)
    risks, (low, high) = fitted.predict(GRID), fitted.band(GRID)
    assert np.diff(risks).min() >= -1e-15
    assert ((low > 0) & (low <= risks) & (risks <= high) & (high < 1)).all()


def test_it_stays_rising_on_reversed_scores():
    p, y = simulated(5000, slope=-2)
    assert np.diff(recal.Anchored().fit(p, y).predict(GRID)).min() >= -1e-15


def test_no_events_lower_the_risks_without_reaching_zero():
    p, _ = simulated(25)
    risks = recal.Anchored().fit(p, np.zeros(25)).predict(p)
    assert ((risks < p) & (risks > p / 20)).all()


def test_it_is_deterministic():
    first, second = (recal.Anchored().fit(*simulated(50)) for _ in range(2))
    assert_array_equal(first.band(GRID), second.band(GRID))


def test_it_removes_most_of_platts_harm_to_a_perfect_model():
    p, y = simulated((400, 25))
    anchored, platt = (
        np.square(one.recalibrate(p, y, p) - p).mean() for one in (recal.Anchored(), recal.Platt())
    )
    assert anchored < platt / 5


def test_it_finds_a_real_shift():
    fitted = recal.Anchored().fit(*simulated(5000, intercept=-1))
    assert fitted.weights["identity"] < 1e-6
    assert_allclose(fitted.predict([0.1, 0.5]), expit(logit([0.1, 0.5]) - 1), atol=0.02)


@pytest.mark.parametrize("spread", ["uniform", "logit-normal"])
def test_it_learns_a_curve_that_is_not_logistic(spread):
    generator = np.random.default_rng(0)
    p = generator.random(20_000) if spread == "uniform" else simulated(20_000, seed=1)[0]
    truth = 0.1 + 0.8 * p**3
    fitted = recal.Anchored().fit(p, generator.random(20_000) < truth)
    assert np.square(fitted.predict(p) - truth).mean() < 0.0005


def test_the_band_covers_the_truth_and_narrows_with_data():
    at = np.array([0.1, 0.3, 0.6])
    truth = expit(0.4 + 0.8 * logit(at))
    small, large = (
        np.array([recal.Anchored().fit(*simulated(n, 0.4, 0.8, s)).band(at) for s in range(60)])
        for n in (50, 800)
    )
    for bands in (small, large):
        assert ((bands[:, 0] <= truth) & (truth <= bands[:, 1])).mean() > 0.85
    assert np.ptp(large, axis=1).mean() < 0.5 * np.ptp(small, axis=1).mean()

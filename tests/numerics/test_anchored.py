import numpy as np
import pandas as pd
import pytest
from advice_trials import excess_brier
from hypothesis import given
from numpy.testing import assert_allclose, assert_array_equal
from samples import ROOT, any_sets, simulated
from scipy.special import expit, logit, logsumexp
from scipy.stats import norm

import recal
from recal.numerics import shape, tails
from recal.numerics.anchored import PRIORS
from recal.numerics.curves import HYPOTHESES

GRID = np.linspace(0, 1, 51)


def test_the_priors_are_frozen():
    """The external cohorts confirmed these values. Changing one needs new cohorts."""
    assert list(PRIORS.values()) == [0.46, 0.14, 0.14, 0.05, 0.09, 0.04, 0.04, 0.04]
    assert sum(PRIORS.values()) == pytest.approx(1)
    spreads = [(one.level_sd, one.slope_sd) for one in HYPOTHESES.values()]
    assert spreads == [(1, 0.02), (0.3, 0.3), (1.5, 0.5), (0.5, 0.5), (1.5, 0.6)]
    assert shape.CHAINS == ((0, 4), (0, 24), (6, 1), (14, 2), (36, 6))
    assert tails.DISTANCES.tolist() == [60, 12, 9, 7, 6, 5, 4, 3, 2]
    fitted = recal.Anchored().fit(*simulated(300, 0.3, 0.7))
    assert_allclose(
        fitted.predict([0.02, 0.3, 0.9]), [0.068281763, 0.390854496, 0.879732043], rtol=1e-6
    )


def test_the_released_keys_stay():
    fitted = recal.Anchored().fit(*simulated(50))
    released = recal.load_map(ROOT / "tests" / "fixtures" / "maps-v1" / "anchored.json")
    assert set(released.weights) < set(fitted.weights)
    for name, values in released.parameters.items():
        assert fitted.parameters[name].shape == values.shape


def test_the_chain_matches_a_sum_over_all_its_paths():
    ratio = np.random.default_rng(0).normal(0, 2, (1, 1, 3, len(shape.OFFSETS)))
    posterior, factor = shape._forward_backward(ratio)
    first, second, third = np.exp(ratio[0, 0])
    for chain, step in enumerate(shape._transitions(3)[0]):
        paths = np.einsum("i,i,ij,j,jk,k->ijk", shape.LANDING, first, step, second, step, third)
        assert factor[0, chain, 0] == pytest.approx(np.log(paths.sum()))
        assert_allclose(posterior[0, chain, 0, 1], paths.sum(axis=(0, 2)) / paths.sum())


@pytest.mark.parametrize("bands", [8, 9, shape.MAX_BANDS])
@pytest.mark.parametrize("strength", [1, 10_000])
def test_a_long_chain_matches_its_sums_in_logarithms(bands, strength):
    ratio = np.random.default_rng(0).normal(0, strength, (bands, len(shape.OFFSETS)))
    posterior, factor = shape._forward_backward(ratio[None, None])
    for chain, step in enumerate(np.log(shape._transitions(bands)[0])):
        before, after = [np.log(shape.LANDING) + ratio[0]], [np.zeros(len(step))]
        for band in range(1, bands):
            before.append(np.logaddexp.reduce(before[-1][:, None] + step) + ratio[band])
            after.insert(0, np.logaddexp.reduce(step + ratio[-band] + after[0], axis=1))
        total = np.logaddexp.reduce(before[-1])
        assert factor[0, chain, 0] == pytest.approx(total, rel=1e-12)
        assert_allclose(posterior[0, chain, 0], np.exp(np.add(before, after) - total), atol=1e-8)


def test_the_tails_evidence_matches_a_sum_over_its_limits():
    p, y = simulated(80, slope=0.3)
    p[:3], y[:3] = [1e-6, 0, 0.9999], [1, 0, 0]
    centre = logit(p.mean())
    held = [
        p.clip(expit(centre - a), expit(centre + b))
        for a in tails.DISTANCES
        for b in tails.DISTANCES
    ]
    gains = [80 * (recal.log_loss(y, p) - recal.log_loss(y, q)) for q in held]
    factor = tails.fit_tails(p[None], y[None], np.array([p.mean()]), None)[1]
    assert factor == pytest.approx(logsumexp(gains) - np.log(len(held)))


def test_it_learns_shapes_that_no_smooth_curve_can():
    excess = pd.concat(map(excess_brier, range(4))).groupby(level=0, sort=False)["anchored"].mean()
    assert (excess <= [0.00005, 0.001, 0.0015, 0.0002]).all()


def test_one_astonishing_event_moves_only_the_tail():
    p, y = simulated((40, 500))
    usual_cost = np.square(recal.Platt().recalibrate(p, y, p) - p).mean()
    p[:, 0], y[:, 0] = 1e-15, 1
    risks = recal.Anchored().recalibrate(p, y, p)
    assert risks[:, 0].min() > 1e-3
    assert np.square(risks - p)[:, 1:].mean() < usual_cost / 3


def test_condensing_a_large_set_hardly_changes_the_fit(monkeypatch):
    p, y = simulated(40_000, 0.2, 0.8)
    condensed = recal.Anchored().fit(p, y).predict(GRID)
    monkeypatch.setattr("recal.numerics.anchored.CELLS", 10**6)
    assert_allclose(recal.Anchored().fit(p, y).predict(GRID), condensed, atol=2e-4)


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

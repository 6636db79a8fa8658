import itertools
import warnings

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from numpy.testing import assert_allclose, assert_array_equal
from samples import D_P, D_Y, any_sets, simulated, two_class_sets
from scipy.optimize import isotonic_regression
from scipy.special import logit
from sklearn.calibration import _SigmoidCalibration
from sklearn.isotonic import IsotonicRegression

import recal
from paper.venn_abers import VennAbers
from recal.numerics import logistic
from recal.numerics.catalogue import MAPS
from recal.numerics.isotonic import pooled_until_rising
from recal.numerics.refitting import Always

GRID = np.linspace(0, 1, 101)
every_map = pytest.mark.parametrize("make", MAPS.values(), ids=MAPS)


@pytest.mark.parametrize("rows", [200, 60_000])  # the larger takes the warm start
def test_platt_matches_statsmodels(rows):
    p, y = simulated(rows, -0.4, 0.7)
    expected = sm.Logit(y, sm.add_constant(logit(p))).fit(disp=0).params
    assert_allclose(list(recal.Platt().fit(p, y).parameters.values()), expected, atol=1e-6)


def test_a_warm_start_survives_a_sample_with_no_events():
    p, y = simulated(60_000)[0], np.zeros(60_000)
    y[[5, 9]] = 1
    assert recal.Platt().fit(p, y).predict(p).sum() == pytest.approx(2, abs=1e-4)


def test_smoothed_platt_matches_scikit_learn():
    p, y = simulated(60)
    expected = _SigmoidCalibration().fit(logit(p), y).predict(logit(p))
    assert_allclose(recal.Platt(smoothed=True).fit(p, y).predict(p), expected, atol=1e-5)


@pytest.mark.parametrize("seed", range(8))
def test_beta_matches_betacal(seed):
    p, y = simulated(80, 0.3, 0.8, seed)
    with warnings.catch_warnings():  # betacal turns every warning off
        from betacal import BetaCalibration

        expected = BetaCalibration("abm").fit(p, y).predict(p)
    assert_allclose(recal.Beta().fit(p, y).predict(p), expected, atol=3e-3)


def test_beta_refits_after_dropping_a_term():
    p, y = simulated(400, seed=1)
    y[p > 0.75] = 0
    fitted = recal.Beta().fit(p, y).parameters
    expected = sm.Logit(y, sm.add_constant(np.log(p))).fit(disp=0).params
    assert_allclose([fitted["intercept"], fitted["a"], fitted["b"]], [*expected, 0], atol=1e-5)


@given(any_sets)
def test_isotonic_matches_scikit_learn(rows):
    p, y = rows[0].round(2), rows[1]
    expected = IsotonicRegression(out_of_bounds="clip").fit(p, y).predict(GRID)
    assert_allclose(recal.Isotonic().fit(p, y).predict(GRID), expected, atol=1e-12)


def test_isotonic_matches_scipy_on_staircases_that_stall_the_array_passes():
    steps = {e / size: (e, size) for size in range(40, 1, -1) for e in range(1, size)}
    rising = np.concatenate([np.arange(size) < e for _, (e, size) in sorted(steps.items())])
    y = np.array([np.r_[rising, np.zeros(3000)], np.r_[np.ones(3000), rising]])
    p = np.tile(np.linspace(0, 1, y.shape[1]), (2, 1))
    assert_allclose(recal.Isotonic().recalibrate(p, y, p), [isotonic_regression(r).x for r in y])


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_isotonic_pools_ties_in_any_order(order):
    p, y = np.array([[0.2, 0.2, 0.7], [0, 1, 1]])[:, order]
    assert_array_equal(recal.Isotonic().fit(p, y).predict([0.2, 0.2, 0.7]), [0.5, 0.5, 1])


def test_isotonic_holds_its_ends():
    fitted = recal.Isotonic().fit([0.2, 0.4, 0.6, 0.8], [0, 0, 1, 1])
    assert_allclose(fitted.predict([0.1, 0.5, 0.9]), [0, 0.5, 1])


def test_isotonic_between_almost_equal_knots():
    fitted = recal.Isotonic().fit([0, 1e-320, 2e-320, 1], [0, 0, 1, 1])
    assert fitted.predict([1.5e-320])[0] == pytest.approx(0.5, abs=0.01)


def test_isotonic_ties_the_two_zeros():
    assert recal.Isotonic().fit([-0.0, 0.0, 1], [0, 1, 1]).predict([0])[0] == 0.5


@pytest.mark.parametrize(
    "convert",
    [
        list,
        lambda values: np.array(values, dtype=np.float32),
        lambda values: pd.Series(
            values, index=np.random.default_rng(len(str(values))).permutation(10)
        ),
        lambda values: pd.DataFrame({"one": values}).convert_dtypes(),
    ],
)
def test_platt_takes_any_array_type(convert):
    fitted = recal.Platt().fit(convert(D_P), convert(D_Y)).parameters
    assert_allclose([fitted["intercept"], fitted["slope"]], [-0.34039, 1.14202], atol=1e-5)


def test_the_intercept_with_the_slope_fixed():
    fitted = recal.Intercept().fit(D_P, D_Y)
    assert fitted.parameters["intercept"] == pytest.approx(-0.32643, abs=1e-5)


@pytest.mark.parametrize("make", [recal.Platt, recal.Beta, recal.Isotonic, recal.Intercept])
def test_predictions_of_zero_and_one_are_kept(make):
    p, y = [*D_P, 0, 1], [*D_Y, 1, 0]
    # A maximum-likelihood fit reproduces the number of events, which dropping a row would not.
    assert make().fit(p, y).predict(p).sum() == pytest.approx(5, abs=1e-4)


@pytest.mark.parametrize("rows", [4, 100_000])
@pytest.mark.parametrize("make", [recal.Platt, recal.Beta, recal.Isotonic, recal.Intercept])
def test_constant_scores(make, rows):
    assert make().fit([0.3] * rows, [0, 1] * (rows // 2)).predict([0.3]) == pytest.approx(0.5)


def test_beta_is_constant_on_reversed_scores():
    assert_allclose(recal.Beta().fit([0.2, 0.4, 0.6, 0.8], [1, 0, 1, 0]).predict(GRID), 0.5)


@every_map
@given(two_class_sets)
def test_every_map_gives_probabilities_whatever_the_row_order(make, rows):
    risks = make().fit(*rows).predict(rows[0])
    assert ((risks >= 0) & (risks <= 1)).all()
    assert_allclose(make().fit(*rows[:, ::-1]).predict(rows[0]), risks, atol=1e-3)


@pytest.mark.parametrize("make", [recal.Beta, recal.Isotonic, recal.Intercept, recal.Anchored])
@given(two_class_sets)
def test_rising_maps_never_fall(make, rows):
    assert np.diff(make().fit(*rows).predict(np.sort(np.r_[GRID, rows[0]]))).min() >= -1e-15


@every_map
def test_equal_risks_stay_equal_to_the_last_digit(make):
    p, y = simulated(200, slope=2)
    fitted = make().fit(p, y)
    for rows, risk in enumerate(p[:40], start=2):
        assert_array_equal(fitted.predict(np.full(rows, risk)), fitted.predict([risk])[0])


@every_map
def test_a_batch_equals_its_single_fits(make):
    p, y = simulated((30, 25), slope=3)
    y[:, :2] = [0, 1]
    singles = [make().fit(*pair).predict(pair[0]) for pair in zip(p, y, strict=True)]
    assert_array_equal(make().recalibrate(p, y, p), singles)


def test_weighted_maps_match_scikit_learn_and_statsmodels():
    p, y = simulated(300, 0.4, 0.7)
    p, weight = p.round(2), np.random.default_rng(1).integers(0, 9, 300)
    expected = IsotonicRegression(out_of_bounds="clip").fit(p, y, weight).predict(GRID)
    assert_allclose(recal.Isotonic().fit(p, y, weight).predict(GRID), expected, atol=1e-12)
    line = sm.GLM(y, sm.add_constant(logit(p)), sm.families.Binomial(), freq_weights=weight).fit()
    assert_allclose(
        list(recal.Platt().fit(p, y, weight).parameters.values()), line.params, atol=1e-5
    )


@every_map
def test_only_the_ratios_of_weights_matter(make):
    p, y = simulated(200, 0.4)
    weight = np.where(y, 1, 5)

    def curve(*weights):
        return make().fit(p, y, *weights).predict(GRID)

    assert_allclose(curve(np.full(200, 7)), curve(), atol=1e-7)
    assert_allclose(curve(1e6 * weight), curve(weight), atol=1e-7)
    rate = np.average(make().fit(p, y, sample_weight=weight).predict(p), weights=weight)
    assert rate == pytest.approx(np.average(y, weights=weight), abs=0.015)


def test_venn_abers_matches_its_definition():
    p, y = simulated(40)
    p, new = p.round(1), np.linspace(0, 1, 21).round(2)
    low, high = (
        np.array([IsotonicRegression().fit([*p, x], [*y, label]).predict([x])[0] for x in new])
        for label in (0, 1)
    )
    assert_allclose(VennAbers().fit(p, y).predict(new), high / (1 - low + high))


@pytest.mark.parametrize(
    ("p", "y", "cause"),
    [
        ([0.1, np.nan], [0, 1], "NaN.*position 1"),
        ([0.1, 0.2], [0, None], "NaN"),
        (np.ma.array([0.1, 0.2], mask=[0, 1]), [0, 1], "NaN"),
        ([0.1, 1.2], [0, 1], r"\[0, 1\].*1.2"),
        ([0.1, 0.2], [1, 2], "binary"),
        ([0.1, 0.2], ["dead", "alive"], "real numbers"),
        ([0.1, 0.2, 0.3], [0, 1], "lengths differ"),
        ([], [], "empty"),
        ([[0.9, 0.1], [0.4, 0.6]], [0, 1], "take column 1"),
        (D_Y, D_P, r"swapped.*fit\(p, y\)"),
        ([0.1, 0.2], [0, 0], "both classes"),
    ],
)
def test_bad_input_names_its_cause(p, y, cause):
    with pytest.raises(ValueError, match=cause):
        recal.Platt().fit(p, y)


def test_predicting_before_fitting():
    with pytest.raises(recal.InputError, match="not fitted"):
        recal.Beta().predict([0.5])


@pytest.mark.parametrize(("rows", "mean", "spread"), [(6, 0, 1), (25, -3.5, 1.5), (25, 0, 15)])
def test_the_solver_reaches_the_optimum_on_thousands_of_nearly_separable_sets(rows, mean, spread):
    generator = np.random.default_rng(0)
    p = logistic.clip(logistic.sigmoid(generator.normal(mean, spread, (6000, rows))))
    y = (generator.random(p.shape) < p).astype(float)
    p, y = (values[np.ptp(y, axis=1) > 0] for values in (p, y))
    design, ridge = logistic.with_intercept(np.log(p), -np.log(1 - p)), np.array([0, 1e-6, 1e-6])
    fitted = logistic.fit_logistic(design, y, ridge)
    residuals = logistic.sigmoid(logistic.linear(fitted, design)) - y
    assert_allclose(np.einsum("rtn,rn->rt", design, residuals) + ridge * fitted, 0, atol=1e-6)


def test_the_solver_is_bounded(monkeypatch):
    monkeypatch.setattr(logistic, "MAX_STEPS", 2)
    with pytest.raises(recal.InputError, match="did not converge in 2 steps"):
        recal.Platt().fit([0.1, 0.9], [0, 1])


def test_a_class_with_no_weight_leaves_the_model_as_it_is():
    p, y = np.full((3, 2), 0.2), np.tile([0.0, 1.0], (3, 1))
    w = np.array([[4.0, 0], [0, 4], [1, 3]])
    shift = Always(recal.Intercept())
    risks = shift.predict_batch(shift.fit_batch(p, y, w), p)
    assert_allclose(risks[:, 0], [0.2, 0.2, 0.75])


def test_pooling_a_batch_of_sequences_matches_scipy():
    generator = np.random.default_rng(0)
    values = np.linspace(0, 1, 40) + generator.normal(0, 0.3, (30, 40))
    weights = generator.integers(0, 4, values.shape).astype(float)
    fitted = pooled_until_rising(values, weights)
    for ours, raw, weight in zip(fitted, values, weights, strict=True):
        used = weight > 0
        assert ours[used] == pytest.approx(isotonic_regression(raw[used], weights=weight[used]).x)
        assert (ours[~used] == raw[~used]).all()

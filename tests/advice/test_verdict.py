import json

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from numpy.testing import assert_allclose
from samples import D_P, D_Y, any_sets, simulated
from scipy.special import expit, logit
from scipy.stats import binomtest

import recal
from recal.advice.evidence import weigh
from recal.display.text import advice_screen


def verdicts(rows, intercept, sets=200):
    p, y = simulated((sets, rows), intercept)
    return weigh(recal.Anchored().fit_batch(p, y), p, y).verdict


@pytest.mark.parametrize("rows", [10, 100, 1000])
def test_a_perfect_model_is_seldom_told_to_update(rows):
    assert (verdicts(rows, 0) == "update").mean() <= 0.05


def test_a_perfect_model_is_told_to_keep_given_enough_rows():
    assert (verdicts(5000, 0, sets=50) == "keep").mean() >= 0.8


def test_a_model_too_high_by_one_logit_is_told_to_update():
    assert (verdicts(100, -1, sets=500) == "update").mean() >= 0.8


@pytest.mark.parametrize("intercept", [-0.7, 0, 0.7])
def test_scant_evidence_never_reads_as_calibrated(intercept):
    assert "keep" not in verdicts(25, intercept)


def test_a_rare_outcome_predicted_at_half_its_rate_is_not_waved_through():
    generator = np.random.default_rng(0)
    p = expit(generator.normal(-5, 1, 20_000))
    assert recal.advise(generator.random(20_000) < 2 * p, p).verdict == "update"
    assert recal.advise(np.zeros(50), p[:50]).verdict == "undecided"


@pytest.mark.parametrize("rows", [1, 8, 400])
def test_events_among_risks_of_zero_are_not_waved_through(rows):
    assert recal.advise(np.arange(rows) % 4 == 0, np.zeros(rows)).verdict != "keep"


def test_keep_needs_the_count_of_a_rare_outcome_to_be_right():
    generator = np.random.default_rng(0)
    p, chance = expit(generator.normal(-6.5, 0.5, 100_000)), generator.random(100_000)
    assert recal.advise(chance < 2 * p, p).verdict == "update"
    assert recal.advise(chance[:3000] < p[:3000], p[:3000]).verdict == "undecided"


def test_one_event_at_a_risk_rounded_to_zero_does_not_decide(tmp_path):
    p, y = simulated(200)
    p = p.round(2)
    p[y.argmax()] = 0
    advice = recal.advise(y, p)
    assert advice.verdict == "undecided"
    assert advice.slope.low > recal.Platt().fit(p, y).parameters["slope"]
    assert "read as rounded" in advice.warnings[0]
    recal.save_map(advice.map, tmp_path / "map.json")
    assert recal.load_map(tmp_path / "map.json").predict([0]) == advice.map.predict([0]) > 1e-3


def test_the_stated_gain_is_the_true_gain_in_a_large_sample():
    p, y = simulated(20_000, -0.8)
    advice, truth = recal.advise(y, p), expit(logit(p) - 0.8)
    gain = np.square(p - truth).mean() - np.square(advice.map.predict(p) - truth).mean()
    assert advice.expected_gain == pytest.approx(gain, rel=0.12)
    assert advice.gain_interval[0] < advice.expected_gain < advice.gain_interval[1]


def test_diagnostics_match_statsmodels_and_scipy():
    advice = recal.advise(D_Y, D_P)
    line = sm.Logit(D_Y, sm.add_constant(logit(D_P))).fit(disp=0)
    shift = sm.Logit(D_Y, np.ones(10), offset=logit(D_P)).fit(disp=0)
    assert_allclose(
        [advice.intercept, advice.slope], np.c_[line.params, line.conf_int()], atol=1e-5
    )
    assert_allclose(advice.intercept_slope_fixed, [-0.32643, *shift.conf_int()[0]], atol=1e-5)
    rates = np.array([0.4, *binomtest(4, 10).proportion_ci()])
    assert_allclose(advice.observed_to_expected, rates / np.mean(D_P))


def test_plain_maps_are_forecast_to_cost_on_a_small_good_set():
    p, y = simulated(30)
    advice = recal.advise(y, p)
    assert 0 < advice.plain_change["platt"] < advice.plain_change["isotonic"]
    assert f"{advice.more_rows:,} more rows" in advice.reason


def test_row_order_is_immaterial():
    assert recal.advise(D_Y, D_P) == recal.advise(D_Y[::-1], D_P[::-1])


def test_separated_classes_have_no_slope():
    assert recal.advise([0, 0, 1, 1], [0.1, 0.2, 0.7, 0.8]).slope is None


def test_the_other_classs_predictions_get_a_warning():
    p, y = simulated(200)
    assert recal.advise(y, p).warnings == ()
    assert "other class" in recal.advise(y, 1 - p).warnings[0]


@settings(max_examples=12)
@given(any_sets)
def test_any_small_set_gets_valid_json_and_never_keep(rows):
    advice = recal.advise(rows[1], rows[0])
    assert json.loads(json.dumps(advice.to_dict(), allow_nan=False))["verdict"] != "keep"
    assert "nan" not in advice_screen(advice, "")

import json
import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from advice_trials import in_the_family
from hypothesis import given, settings
from numpy.testing import assert_allclose
from samples import D_P, D_Y, INPUTS, any_sets, simulated
from scipy.special import expit, logit
from scipy.stats import binomtest
from sklearn.metrics import roc_auc_score

import recal
from recal.study.rule import noise_floor
from recal.validation.design.rows import designed_rows
from recal.validation.report.screen import advice_screen
from recal.validation.verdict.one_model import judge


def verdicts(rows, intercept, sets=200):
    p, y = simulated((sets, rows), intercept)
    return np.array([judge(designed_rows(*pair)).verdict for pair in zip(y, p, strict=True)])


@pytest.mark.release
@pytest.mark.parametrize("rows", [10, 100, 1000])
def test_a_perfect_model_is_seldom_told_to_update(rows):
    assert (verdicts(rows, 0) == "update").mean() <= 0.05


def test_a_perfect_model_is_told_to_keep_given_enough_rows():
    assert (verdicts(5000, 0, sets=50) == "keep").mean() >= 0.8


@pytest.mark.release
def test_a_model_too_high_by_one_logit_is_told_to_update():
    assert (verdicts(100, -1, sets=500) == "update").mean() >= 0.8


@pytest.mark.release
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
    assert recal.advise(np.arange(rows) % 4 == 0, np.zeros(rows), ignore="scale").verdict != "keep"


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
    assert f"position {y.argmax()} (an event at a risk of 0%)" in advice.warnings[1]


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


def test_plain_maps_are_forecast_to_cost_on_small_good_sets():
    p, y = simulated((30, 60))
    forecasts = pd.DataFrame(recal.advise(*pair).plain_change for pair in zip(y, p, strict=True))
    for plain in (recal.Platt(), recal.Isotonic()):
        new = simulated((30, 2000), seed=1)[0]
        cost = np.square(plain.recalibrate(p, y, new) - new).mean()
        assert forecasts[plain.name].mean() == pytest.approx(cost, rel=0.5)


@pytest.mark.parametrize("truth", [lambda p: np.where(p < 0.3, 0.1, 0.6), lambda p: 1 - p])
def test_the_plain_forecasts_need_no_anchored_curve(truth):
    generator = np.random.default_rng(1)
    p = expit(generator.normal(-1, 1.2, 50_000))
    y = generator.random(50_000) < truth(p)
    forecast = recal.advise(y, p).plain_change
    for plain in (recal.Platt(), recal.Isotonic()):
        change = np.mean((plain.fit(p, y).predict(p) - truth(p)) ** 2 - (p - truth(p)) ** 2)
        assert forecast[plain.name] == pytest.approx(change, rel=0.08, abs=1e-4)


@pytest.mark.release
@pytest.mark.parametrize(("shift", "field"), [(0, "more_rows_if_right"), (-0.7, "more_rows")])
def test_the_rows_asked_for_are_about_what_a_verdict_takes(shift, field):
    p, y = simulated((15, 50), shift)
    asked = [getattr(recal.advise(*pair), field) for pair in zip(y, p, strict=True)]
    total = 50 + int(np.median([rows for rows in asked if rows]))
    assert total < 10_000
    assert (verdicts(total, shift, sets=40) != "undecided").mean() > 0.6
    assert (verdicts(total // 6, shift, sets=40) != "undecided").mean() < 0.5


def test_the_ece_of_a_perfect_model_matches_its_simulation():
    p, y = simulated(300)
    generator = np.random.default_rng(5)
    scores = [recal.ece(generator.random(300) < p, p) for _ in range(1000)]
    expected = [np.mean(scores), *np.quantile(scores, [0.025, 0.975])]
    assert_allclose(recal.advise(y, p).ece_if_perfect, expected, rtol=0.15)


@pytest.mark.parametrize(("shift", "fires"), [(0, False), (-1, True)])
def test_the_manuscripts_rule_is_reported(shift, fires):
    p, y = simulated(2000, shift, seed=2)
    p = expit(3 * logit(p))  # near 0 and 1, a right model's ECE is below the rule's limit
    y = np.random.default_rng(0).random(2000) < expit(logit(p) + shift)
    advice = recal.advise(y, p)
    assert advice.ece == pytest.approx(recal.ece(y, p))
    assert advice.rule_threshold == 1.5 * noise_floor(2000, 250)
    assert advice.rule_fires is (advice.ece > advice.rule_threshold) is fires


def from_file(name):
    rows = pd.read_csv(INPUTS / f"{name}.csv")
    return recal.advise(rows["outcome"], rows["risk"])


def test_a_calibrated_score_with_a_level_of_zero_is_left_alone():
    advice = from_file("points_with_zero")
    assert (advice.verdict != "update", advice.warnings) == (True, ())
    levels = np.unique(advice.rows.p)
    assert_allclose(advice.map.predict(levels), levels, atol=0.002)
    assert advice.slope.low < 1 < advice.slope.high


def test_one_level_that_is_off_is_named_and_mended():
    advice = from_file("points_one_level_off")
    assert advice.verdict == "update"
    assert (
        "Of 4,000 patients with a predicted risk of 10%, about 18 in 100 had the event."
        in advice.reason
    )
    assert_allclose(advice.map.predict([0.1, 0.4]), [0.18, 0.4], atol=0.005)
    assert not advice.equation.close_enough


def test_no_verdict_rests_on_one_row(command):
    printed = json.loads(command("advise", INPUTS / "outlier.csv", "--json")[1])
    assert printed["verdict"] == "undecided"
    assert "rests on one row, which is not enough: line 502" in printed["warnings"][0]


def test_one_certain_risk_does_not_move_the_other_tail():
    risks = from_file("one_certain_risk").map.predict([0.001, 0.005, 0.02])
    assert_allclose(risks, [0.007, 0.012, 0.028], atol=0.002)


def test_a_rare_outcomes_flat_slope_is_not_kept():
    generator = np.random.default_rng(0)
    score = generator.normal(0, 0.9, 150_000)
    y = generator.random(150_000) < expit(-5.83 + 0.48 * score)
    advice = recal.advise(y, expit(score - 6.14))
    assert (advice.verdict, advice.events > 400) == ("update", True)
    assert "too extreme" in advice.reason


def test_keep_needs_a_prior_free_check():
    """Risks that zigzag about the truth leave no rising map anything to gain."""
    p = np.linspace(0.4, 0.41, 10).repeat(2000)
    y = np.arange(20_000) % 100 < 100 * p + np.tile([8, -8], 5).repeat(2000)
    assert recal.advise(y, p).verdict != "keep"


def test_a_default_score_that_is_wrong_stops_keep():
    p, y = simulated(13_000)
    p[:100], y[:100] = 0.2, np.arange(100) < 80
    advice = recal.advise(y, p)
    assert (advice.verdict != "keep", advice.ragged) == (True, True)


def test_a_fault_in_a_tail_is_described_there():
    p, y = simulated(10_000)
    p[:40], y[:40] = 1e-9, np.arange(40) < 8
    advice = recal.advise(y, p)
    assert advice.verdict == "update"
    assert "The most extreme risks are too extreme." in advice.reason


def test_keep_needs_enough_rows_to_expose_a_band_of_certainties():
    def verdict(patients):
        counts = np.array([0, 4, 1.5, 1.5]) * patients
        return recal.advise([1, 0, 1, 0], [0, 0, 0.5, 0.5], counts=counts).verdict

    assert (verdict(1500), verdict(15_000)) == ("undecided", "keep")


def test_the_wide_family():
    right, faulty = (in_the_family(3000, faulty, range(25)) for faulty in (False, True))
    assert (right["verdict"] == "keep").mean() >= 0.85
    material = faulty[faulty["removable"] > 0.01]
    assert len(material) > 5
    assert (material["verdict"] == "update").all()
    assert material["mended"].min() > 0.75


def test_a_backwards_model_is_not_told_to_update():
    p, y = simulated(2000, slope=-1)
    advice = recal.advise(y, p)
    assert (advice.verdict, advice.more_rows) == ("undecided", None)
    assert "backwards" in advice.reason


def test_keep_says_so_when_the_model_is_useless():
    generator = np.random.default_rng(0)
    p = expit(generator.normal(-1, 0.1, 20_000))
    advice = recal.advise(generator.random(20_000) < p, p)
    assert advice.verdict == "keep"
    assert "hardly tells patients apart" in advice.reason


def test_the_advices_map_is_the_anchored_map():
    p, y = simulated(400, 0.5)
    p = p.round(2)
    at = np.linspace(0, 1, 21)
    assert_allclose(
        recal.advise(y, p).map.predict(at), recal.Anchored().fit(p, y).predict(at), atol=1e-7
    )


def test_the_equation_is_the_true_line_and_states_its_departure():
    p, y = simulated(50_000, -0.5, 0.7)
    advice = recal.advise(y, p)
    line = advice.equation
    assert line.close_enough
    assert_allclose([line.intercept, line.slope], [-0.5, 0.7], atol=0.05)
    gaps = np.abs(expit(line.intercept + line.slope * logit(p)) - advice.map.predict(p))
    assert line.departure == pytest.approx(gaps.max(), rel=0.05)


def test_the_intervals_for_auc_and_brier_match_the_bootstrap():
    p, y = simulated(600, 0.3)
    advice, picks = recal.advise(y, p), np.random.default_rng(1).integers(600, size=(600, 600))
    assert advice.auc == pytest.approx(roc_auc_score(y, p))
    for measure, interval in (
        (roc_auc_score, advice.auc_interval),
        (recal.brier, advice.brier_interval),
    ):
        replays = [measure(y[rows], p[rows]) for rows in picks]
        assert_allclose(
            interval, np.quantile(replays, [0.025, 0.975]), atol=0.3 * np.std(replays) * 2
        )


def test_decisions_as_given_and_after():
    p, y = simulated(20_000, -1)
    (decision,), truth = recal.advise(y, p, thresholds=[0.2]).decisions, expit(logit(p) - 1)
    for risks, suffix, tolerance in ((p, "", 1e-9), (truth, "_after", 0.02)):
        treated = risks >= 0.2
        expected = [
            np.mean(treated * y) - np.mean(treated * (1 - y)) / 4,
            treated[y == 1].mean(),
            1 - treated[y == 0].mean(),
        ]
        found = [
            getattr(decision, f"{name}{suffix}")
            for name in ("net_benefit", "sensitivity", "specificity")
        ]
        assert_allclose(found, expected, atol=tolerance)
    assert decision.moved_up == 0
    assert decision.moved_down == pytest.approx(((p >= 0.2) & (truth < 0.2)).sum(), rel=0.05)
    with pytest.raises(recal.InputError, match=r"0\.2 for 20%"):
        recal.advise(y, p, thresholds=[20])


def test_decisions_after_are_out_of_sample():
    """In sample, one patient's event would lift its own risk over the threshold."""
    p, y = np.full(200, 0.3), np.arange(200) < 60
    p[0] = 1e-12
    advice = recal.advise(y, p, thresholds=[0.008])
    assert advice.map.predict([1e-12]) > 0.008
    assert advice.decisions[0].moved_up == 0


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda p, y: (p / 100, y), "over 20 times"),
        (lambda p, y: (p, y * (np.arange(len(y)) % 50 == 0)), "may be percentages"),
        (lambda p, y: (p, p > 0.5), "cut at one half"),
        (lambda p, y: (np.maximum(p, 1 - p), 1 - y), "predicted class"),
    ],
)
def test_doubts_about_the_numbers(change, words):
    p, y = change(*simulated(1000))
    with pytest.raises(recal.InputError, match=words) as caught:
        recal.advise(y, p)
    (name,) = re.findall(r"ignore=\['(\w+)'\]", str(caught.value))
    assert recal.advise(y, p, ignore=[name]).dismissed == (name,)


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


def test_keep_waits_while_a_material_fault_that_no_curve_sees_is_plausible():
    """Twelve levels are off by turns, so the count of events and every smooth curve look right."""
    p, size = np.linspace(0.2, 0.75, 12), 100
    events = np.round(size * p + 1.2 * np.tile([1, -1, -1, 1], 3) * np.sqrt(size * p * (1 - p)))
    assert np.mean((events / size - p) ** 2) > 0.01 * np.mean(p * (1 - p))
    counts = np.concatenate([events, size - events])
    assert recal.advise(np.repeat([1, 0], 12), np.tile(p, 2), counts=counts).verdict == "undecided"


def test_keep_waits_while_a_rare_outcomes_count_could_be_a_quarter_off():
    """The scores barely notice a fault at so low a risk, but the count of events does."""
    assert recal.advise([1, 0], [0.001, 0.001], counts=[108, 99_892]).verdict == "undecided"
    assert recal.advise([1, 0], [0.001, 0.001], counts=[1000, 999_000]).verdict == "keep"

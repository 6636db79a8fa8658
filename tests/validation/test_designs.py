"""Censored follow-up, sampling weights, counts and repeated patients."""

import json
import tracemalloc

import designs
import lxml.html
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from samples import INPUTS, ROOT, simulated
from scipy.special import logit
from sklearn.metrics import roc_auc_score
from sksurv.metrics import brier_score, cumulative_dynamic_auc
from sksurv.nonparametric import cumulative_incidence_competing_risks, kaplan_meier_estimator
from sksurv.util import Surv

import recal
from paper import follow_up
from recal.validation.design.horizon import is_followed_by_risk
from recal.validation.design.rows import designed_rows
from recal.validation.design.sample import make_sample
from recal.validation.measures.estimates import intercept_and_slope

P, Y = simulated(400, 0.3)
GBSG = ROOT / "data" / "example" / "gbsg.csv"


def numbers(advice, *left_out):
    flat = pd.json_normalize(json.loads(json.dumps(advice.to_dict()))).iloc[0]
    return flat.drop(list(left_out)).to_dict()


@pytest.mark.parametrize(
    "design",
    [
        {"time": np.where(Y, 2, 5), "horizon": 5},
        {"sample_weight": np.full(400, 3.7)},
        {"counts": np.ones(400)},
        {"patients": [f"p{number}" for number in range(400)]},
    ],
)
def test_a_design_that_makes_no_difference_gives_the_plain_result(design):
    plain, designed = (recal.advise(Y, P, thresholds=[0.3], **one) for one in ({}, design))
    assert numbers(designed, "horizon", "lost", "reason") == numbers(
        plain, "horizon", "lost", "reason"
    )


@pytest.mark.parametrize("more", [False, True])
def test_counts_equal_the_expanded_rows(more):
    generator = np.random.default_rng(0)
    columns = {"y": Y, "p": P.round(1)}
    if more:
        columns |= {
            "time": generator.integers(1, 9, 400),
            "groups": generator.integers(3, size=400),
        }
        columns["sample_weight"] = generator.integers(1, 3, 400)
    counts, options = (
        generator.integers(0, 6, 400),
        {"thresholds": [0.3], "horizon": 5 if more else None},
    )
    expanded = {name: values.repeat(counts) for name, values in columns.items()}
    assert recal.advise(**columns, counts=counts, **options) == recal.advise(**expanded, **options)


def test_counts_are_not_expanded():
    tracemalloc.start()
    advice = recal.advise([1, 0], [0.1, 0.1], counts=[1e9, 9e9], thresholds=[0.2])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (advice.verdict, advice.n, peak < 2e8) == ("keep", 10**10, True)


def test_only_the_ratios_of_weights_matter():
    weight = np.random.default_rng(0).integers(1, 9, 400)
    first, second = (recal.advise(Y, P, sample_weight=scale * weight) for scale in (1, 1e-6))
    for name in ("observed_to_expected", "slope", "effective_n", "expected_gain", "auc_interval"):
        assert_allclose(getattr(first, name), getattr(second, name), rtol=1e-6)


def test_weighted_figures_match_scikit_learn_and_statsmodels():
    weight = np.random.default_rng(0).lognormal(0, 0.5, 400)
    advice = recal.advise(Y, P, sample_weight=weight)
    assert advice.auc == pytest.approx(roc_auc_score(Y, P, sample_weight=weight))
    assert advice.brier == pytest.approx(np.average((P - Y) ** 2, weights=weight))
    model = sm.GLM(Y, sm.add_constant(logit(P)), sm.families.Binomial(), var_weights=weight)
    line = model.fit(cov_type="HC0")
    assert advice.slope.value == pytest.approx(line.params[1])
    assert advice.slope.high - advice.slope.value == pytest.approx(1.96 * line.bse[1], rel=0.15)
    assert (advice.ece_if_perfect, advice.rule_fires, advice.expected_events) == (None,) * 3
    assert_allclose(advice.map.predict(P), recal.Anchored().fit(P, Y, weight).predict(P))


def test_copies_of_a_patient_add_nothing():
    plain = recal.advise(Y, P)
    copied = recal.advise(Y.repeat(8), P.repeat(8), patients=np.arange(400).repeat(8))
    assert (copied.n, copied.patients, copied.verdict) == (3200, 400, plain.verdict)
    for name in ("effective_n", "slope", "auc_interval", "brier_interval", "expected_gain"):
        assert_allclose(getattr(copied, name), getattr(plain, name), rtol=1e-6)
    assert copied.plain_change["isotonic"] > -copied.expected_gain * 2


def test_censored_figures_match_scikit_survival():
    study = designs.censored(np.random.default_rng(0), 0.2, 1500)
    advice, survival = recal.advise(**study), Surv.from_arrays(study["y"], study["time"])
    times, surviving = kaplan_meier_estimator(study["y"], study["time"])
    risk = 1 - surviving[times <= 1][-1]
    assert advice.observed_risk.value == pytest.approx(risk)
    assert advice.observed_to_expected.value == pytest.approx(risk / study["p"].mean())
    assert advice.brier == pytest.approx(brier_score(survival, survival, 1 - study["p"], 1)[1][0])
    # scikit-survival cannot weigh the last times, which play no part here.
    early = survival.copy()
    early["event"] &= early["time"] <= 1
    early["time"] = np.where(early["time"] > 1.5, 1.5, early["time"])
    assert advice.auc == pytest.approx(cumulative_dynamic_auc(survival, early, study["p"], 1)[0][0])


@pytest.mark.parametrize("digits", [6, 0])
def test_the_observed_risk_is_aalen_johansens_with_its_error(digits):
    frame = follow_up.load("flchain")
    time, status = frame["time"].round(digits) + 0.001, frame["status"]
    times, incidence, limits = cumulative_incidence_competing_risks(
        status.to_numpy(), time.to_numpy(), conf_type="log-log", var_type="Aalen"
    )
    at = (times <= 12.001).sum() - 1
    found = recal.advise(status, np.full(len(time), 0.1), time=time, horizon=12.001).observed_risk
    assert found.value == pytest.approx(incidence[1, at])
    assert_allclose(found[1:], limits[1, :, at], atol=0.0004)


def test_the_influence_of_a_patient_is_what_leaving_them_out_does():
    study = designs.censored(np.random.default_rng(0), 0, 300)
    study["time"] = study["time"].round(1)
    rows = make_sample(**study).rows
    rate = rows.mean(rows.y)
    weights = 1 - 1e-5 * np.eye(300)[rows.origin]
    without = np.array(
        [(one := make_sample(**study, sample_weight=w).rows).mean(one.y) for w in weights]
    )
    influence = rows.follow_up.influence(rows.y - rate)
    assert_allclose(influence / 300, (rate - without) / 1e-5, atol=1e-7)


@pytest.mark.release
@pytest.mark.parametrize("design", designs.DESIGNS)
def test_verdicts_and_coverage_in_simulation(design):
    shares = designs.record(design, sets=600, judged=60)
    assert shares["right"] <= 0.04
    assert shares["ignored"] > 0.15
    assert min(shares["too high"], shares["too low"]) >= 0.8
    assert shares[["ratio", "slope"]].between(0.92, 0.98).all()


def test_loss_that_follows_risk_is_allowed_for():
    generator = np.random.default_rng(0)
    p, y = simulated(10_000)
    event, loss = np.where(y, generator.random(10_000), 9), generator.exponential(1 / (2 * p))
    advice = recal.advise(event < np.minimum(loss, 2), p, time=np.minimum(event, loss), horizon=1)
    assert (advice.verdict != "update", is_followed_by_risk(advice.rows)) == (True, True)
    assert advice.observed_risk.value == pytest.approx(y.mean(), abs=0.012)


def test_heavy_rows_without_events_are_not_taken_for_evidence():
    generator, covered = np.random.default_rng(0), []
    for p, y in zip(*simulated((300, 5000), seed=3), strict=True):
        chance = np.minimum(2 * p**2 + 0.002, 1)
        kept = generator.random(5000) < chance
        slope = intercept_and_slope(
            designed_rows(y[kept], p[kept], sample_weight=1 / chance[kept])
        )[1]
        covered.append(slope.low < 1 < slope.high)
    assert np.mean(covered) >= 0.92


def run(command, *arguments):
    status, out, _ = command("advise", *arguments, "--json")
    assert status == 0
    return json.loads(out)


@pytest.mark.parametrize(
    ("name", "flags", "ratio"),
    [
        ("censored", "--time time --horizon 5", 1.06),
        ("weighted", "--weight sample_weight", 0.93),
        ("counts", "--count count", 1),
        ("repeated_patients", "--patient patient_id", 0.89),
    ],
)
def test_a_design_is_noticed_and_its_flag_mends_the_answer(command, name, flags, ratio):
    status, _, said = command("advise", INPUTS / f"{name}.csv")
    assert (status, " ".join(flags.split()[:2]) in said) == (2, True)
    printed = run(command, INPUTS / f"{name}.csv", *flags.split())
    assert (printed["verdict"] != "update", printed["warnings"]) == (True, [])
    assert printed["observed_to_expected"]["value"] == pytest.approx(ratio, abs=0.005)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("weight", lambda g: g.normal(80, 15, 400).round(1)),
        ("weight", lambda g: (g.normal(3300, 500, 400) - 400 * Y).round()),
        ("weight_kg", lambda g: g.integers(1, 4, 400)),
        ("platelet_count", lambda g: g.integers(100, 400, 400)),
        ("count", lambda g: g.integers(100, 400, 400)),
        ("n", lambda g: np.arange(400) + 1),
        ("time", lambda g: [f"{hour}:30" for hour in g.integers(24, size=400)]),
        ("time", lambda g: g.uniform(0, 24, 400).round(2)),
        ("followup_days", lambda g: np.where(Y, g.integers(1, 365, 400), 365)),
        (
            "followup_days",
            lambda g: np.where(Y, g.integers(1, 365, 400), g.integers(365, 900, 400)),
        ),
        ("age_years", lambda g: (60 - 30 * P + g.normal(0, 5, 400)).round()),
        ("patient_id", lambda g: g.permutation(400)),
        ("surgeon_id", lambda g: g.integers(40, size=400)),
        ("site", lambda g: g.integers(6, size=400)),
    ],
)
def test_no_false_alarm(command, tmp_path, name, values):
    frame = pd.DataFrame({"risk": P, "outcome": Y, name: values(np.random.default_rng(1))})
    frame.to_csv(tmp_path / "rows.csv", index=False)
    assert run(command, tmp_path / "rows.csv")["warnings"] == []


def test_the_german_trial_from_file_to_report_and_new_risks(command, tmp_path):
    saved, report = tmp_path / "map.json", tmp_path / "report.html"
    options = ["--time", "years", "--horizon", 5, "--save", saved, "--report", report]
    printed = run(command, GBSG, *options)
    # McLernon and colleagues (2023) report this observed risk for the same patients.
    assert printed["observed_risk"]["value"] == pytest.approx(0.508, abs=0.001)
    assert (printed["verdict"], printed["lost"] > 250) == ("undecided", True)
    text = lxml.html.fromstring(report.read_bytes()).text_content()
    assert "assumes that censoring was unrelated" in text
    assert recal.load_map(saved).about["horizon"] == 5
    (tmp_path / "new.csv").write_text("risk\n0.5\n")
    status, out, _ = command("apply", saved, tmp_path / "new.csv", "--output", tmp_path / "out.csv")
    assert (status, "by 5 years" in out) == (0, True)


def test_worded_statuses_with_a_competing_event(command, tmp_path):
    frame = follow_up.load("flchain")[::4].assign(risk=0.1)
    expected = recal.advise(frame["status"], frame["risk"], time=frame["time"], horizon=12)
    frame["status"] = frame["status"].map({0: "alive", 1: "heart", 2: "other"})
    frame.to_csv(tmp_path / "rows.csv", index=False)
    options = [tmp_path / "rows.csv", "--time", "time", "--horizon", 12, "--event", "heart"]
    status, _, error = command("advise", *options)
    assert (status, "--competing" in error) == (2, True)
    printed = run(command, *options, "--competing", "other")
    assert printed["observed_risk"] == expected.observed_risk._asdict()


def test_a_horizon_that_few_reach_is_noted():
    rows = pd.read_csv(GBSG)
    advice = recal.advise(rows["status"], rows["risk"], time=rows["years"], horizon=7)
    assert "still followed at the horizon" in " ".join(advice.warnings)


@pytest.mark.parametrize(
    ("design", "cause"),
    [
        ({"time": [1, -2, 3], "horizon": 2}, "times must not be negative"),
        ({"time": [1, 2, 3], "horizon": 5}, "beyond the longest follow-up"),
        ({"time": [1, 2, 3], "horizon": -1}, "above zero"),
        ({"time": [1, 2, 3]}, "need a horizon"),
        ({"horizon": 2}, "needs the follow-up times"),
        ({"y": [0, 1, 3], "time": [1, 2, 3], "horizon": 2}, "competing event"),
        ({"y": [0, 1, 2]}, "binary"),
        ({"sample_weight": [1, -1, 1]}, "weights must not be negative"),
        ({"sample_weight": [0, 0, 0]}, "zero"),
        ({"sample_weight": [1, 1]}, "lengths differ"),
        ({"counts": [1, 1.5, 1]}, "whole numbers"),
        ({"patients": ["a", None, "b"]}, "must not be missing"),
    ],
)
def test_bad_designs(design, cause):
    with pytest.raises(recal.InputError, match=cause):
        recal.advise(**{"y": [0, 1, 0], "p": [0.1, 0.2, 0.3], **design})


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--time t", "--horizon"),
        ("--time t --horizon 1", "line 3: '-2' is negative"),
        ("--count w", "line 2: '1.5' is not a whole number"),
        ("--weight absent", "no column 'absent'"),
        ("--competing 2", "needs --time"),
        ("--weight w --count w", "cannot be both"),
    ],
)
def test_bad_flags(command, tmp_path, flags, cause):
    (tmp_path / "rows.csv").write_text("risk,y,t,w\n0.1,0,1,1.5\n0.2,1,-2,1\n")
    status, _, error = command("advise", tmp_path / "rows.csv", *flags.split())
    assert (status, cause in error) == (2, True), error

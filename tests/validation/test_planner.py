import numpy as np
import pytest
from scipy.special import expit, logit
from scipy.stats import norm
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import recal
from paper.policies import PLAIN
from paper.search import break_even
from paper.training import Simulated
from recal.validation import planned_curves, planner


@pytest.fixture(scope="module")
def example():
    return recal.plan(0.2, 0.75, intercept=-0.5)


def patients(generator, rows):
    """The example's population, with true risks from Bayes's rule."""
    gap = np.sqrt(2) * norm.ppf(0.75)
    y = generator.random(rows) < 0.2
    score = generator.normal(gap * y)
    truth = logit(0.2) + norm.logpdf(score, gap) - norm.logpdf(score)
    return truth + 0.5, y, expit(truth)


def brute_force(name, rows):
    generator = np.random.default_rng(0)
    new, _, truth = patients(generator, 20_000)
    new, truth, changes = np.sort(new), np.sort(truth), []
    for _ in range(400):
        score, y, _ = patients(generator, rows)
        if name == "platt":
            risks = (
                LogisticRegression(C=1e6).fit(score[:, None], y).predict_proba(new[:, None])[:, 1]
            )
        else:
            risks = (
                IsotonicRegression(out_of_bounds="clip").fit(expit(score), y).predict(expit(new))
            )
        changes.append(np.square(risks - truth).mean() - np.square(expit(new) - truth).mean())
    return np.array(changes)


@pytest.mark.release
@pytest.mark.parametrize(("name", "rows"), [("platt", 50), ("isotonic", 100), ("isotonic", 200)])
def test_the_curves_match_brute_force(example, name, rows):
    planned = example.curves.set_index(["map", "n_cal"]).loc[name, rows]
    changes = brute_force(name, rows)
    assert abs(planned["change"] - changes.mean()) < 3 * np.hypot(planned["se"], changes.std() / 20)
    assert planned["harmed"] == pytest.approx((changes > 0).mean(), abs=0.09)


def test_gathering_rows_into_cells_moves_no_curve_by_a_fifth_of_its_error(small_sizes, monkeypatch):
    gathered = recal.plan(0.05, 0.85, slope=0.7).curves
    monkeypatch.setattr(planned_curves, "CELLS", 10**6)
    exact = recal.plan(0.05, 0.85, slope=0.7).curves
    assert not gathered.equals(exact)
    assert ((gathered["change"] - exact["change"]).abs() < exact["se"] / 5).all()


def test_the_plan_does_not_depend_on_the_cores(small_sizes, monkeypatch):
    curves = []
    for cores in (1, 4):
        monkeypatch.setattr("os.cpu_count", lambda cores=cores: cores)
        curves.append(recal.plan(0.2, 0.75, -0.5).curves)
    assert curves[0].equals(curves[1])


def test_the_removable_brier_score_is_the_populations(example):
    score, _, truth = patients(np.random.default_rng(0), 1_000_000)
    assert example.removable_brier == pytest.approx(np.mean((expit(score) - truth) ** 2), rel=0.003)


def test_break_even_lies_where_the_curve_changes_sign(example):
    for name, rows in example.break_even.items():
        curve = example.curves.query("map == @name")
        assert ((curve["change"] < 0) == (curve["n_cal"] >= rows)).all()
        assert example.break_even_events[name] == pytest.approx(0.2 * rows, abs=1)


def test_nothing_pays_for_a_perfect_model():
    assert set(recal.plan(0.5, 0.8).break_even.values()) == {None}


@pytest.mark.release
def test_a_tiny_fault_is_extrapolated_to_the_theoretical_size():
    # A shift δ loses about δ²v/2 in log loss, with v = 0.21 here, and one parameter costs 1/(2n).
    rows = recal.plan(0.5, 0.75, intercept=0.01).break_even["intercept"]
    assert rows == pytest.approx(1 / (0.01**2 * 0.21), rel=0.3)


@pytest.mark.parametrize(
    "options", [{"prevalence": 20}, {"auc": 0.5}, {"slope": 0}, {"intercept": np.nan}]
)
def test_bad_settings(options):
    with pytest.raises(recal.InputError, match=next(iter(options))):
        recal.plan(**{"prevalence": 0.2, "auc": 0.75, **options})


@pytest.fixture
def small_sizes(monkeypatch):
    monkeypatch.setattr(planner, "LARGEST", 800)
    monkeypatch.setattr(planned_curves, "ROWS_PER_SIZE", 60_000)


@pytest.mark.release
@pytest.mark.parametrize(("trained_on", "predictors"), [(150, 15), (600, 3)])
def test_overfitting_is_that_of_models_that_are_really_trained(trained_on, predictors, small_sizes):
    holdout, _ = Simulated(predictors, auc=0.78).train(trained_on, penalty=0, seed=0)
    auc = np.mean(
        [roc_auc_score(y, p) for y, p in zip(holdout.y_test, holdout.p_test, strict=True)]
    )
    planned = recal.plan(0.3, auc, trained_on=trained_on, predictors=predictors)
    found = break_even(holdout, PLAIN["platt"], trained_on).size
    assert abs(np.log(planned.break_even["platt"] / found)) < np.log(2)


@pytest.mark.release
def test_a_shift_takes_over_from_the_training_size(small_sizes):
    alone, shifted = (
        recal.plan(0.2, 0.75, shift, trained_on=5000, predictors=10).break_even["platt"]
        for shift in (0, -0.5)
    )
    assert 3000 < alone < 7000
    assert shifted == pytest.approx(recal.plan(0.2, 0.75, -0.5).break_even["platt"], rel=0.2)


@pytest.mark.parametrize(
    ("training", "cause"),
    [
        ({"trained_on": 500}, "together"),
        ({"trained_on": 20, "predictors": 10}, "over 20 training patients"),
        ({"trained_on": 500, "predictors": 0}, "predictors"),
    ],
)
def test_bad_training(training, cause):
    with pytest.raises(recal.InputError, match=cause):
        recal.plan(0.2, 0.75, **training)


def test_the_command_says_when_there_is_nothing_to_gain(command, small_sizes):
    supposed = ("plan", "--prevalence", 0.3, "--auc", 0.75)
    assert "Nothing to gain" in command(*supposed)[1]
    assert "Nothing to gain" not in command(*supposed, "--trained-on", 500, "--predictors", 10)[1]

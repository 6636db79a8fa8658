"""The analyses behind single chapters."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from samples import simulated
from scipy.special import expit, logit

import recal
from paper import contest, faults, figures
from paper.events import doubling_effects
from paper.sensitivity import Stratified, Unpooled, variant
from paper.simulation import simulate
from recal.advice.rule import noise_floor
from recal.numerics.population import PERFECT
from recal.study.holdout import Holdout
from recal.study.summaries import cells, pooled


def test_a_stratified_set_has_the_cohorts_prevalence():
    pima = recal.load_cohort("pima")
    split = Stratified().draw(pima, 50, range(30), 0)
    assert_allclose(pima.y[split.calibration].sum(axis=1), 50 * pima.y.mean(), atol=1)


def test_unpooled_isotonic_differs_only_at_ties():
    unpooled = Unpooled()
    unpooled.fit(np.array([0.2, 0.4, 1, 1]), np.array([1, 0, 0, 1]))
    assert_allclose(unpooled.predict(np.array([0.2, 0.4, 1])), [1 / 3, 1 / 3, 1])


def test_the_unvaried_variant_is_table_4(grid):
    assert variant()["Platt, 25"] == pooled(cells(grid))["estimate"]["platt", 25]
    assert variant(bins=20)["Platt, 25"] != variant()["Platt, 25"]


def test_doubling_effects_are_told_apart():
    levels = [[25, 50, 100], [1, 0.5, 0.25], range(20)]
    results = pd.MultiIndex.from_product(levels, names=["n_cal", "kept", "repeat"]).to_frame(False)
    results["expected"] = results["n_cal"] * results["kept"]
    results["harm"] = -3 * np.log2(results["n_cal"]) + 0.5 * np.log2(results["expected"])
    assert_allclose(doubling_effects(results, "harm")["effect"], [0, -3, 0.5], atol=1e-9)


@pytest.mark.parametrize("shift", [0, 1])
def test_the_removable_loss_is_the_true_divergence(shift):
    p, y = simulated((2000, 500), shift)
    truth = expit(logit(p) + shift)
    divergence = truth * np.log(truth / p) + (1 - truth) * np.log((1 - truth) / (1 - p))
    found = faults.with_removable(Holdout("c", range(2000), p, y, p, y), {})["removable"]
    assert abs(found.mean() - divergence.mean()) < 3 * found.std() / np.sqrt(2000)


@pytest.mark.parametrize("shape", faults.SHAPES)
def test_a_simulated_fault_has_its_stated_size(shape):
    p, truth = faults.faulty(shape, 0.03).quantiles()
    assert np.sqrt(np.mean((p - truth) ** 2)) == pytest.approx(0.03)


def test_platt_mends_an_offset_before_isotonic_does():
    platt, _, isotonic = faults.break_evens("Offset", 0.06)
    assert 25 < platt < isotonic < 3200


def test_break_even_is_found_for_each_pair():
    results = pd.DataFrame(
        {"cohort": [*"aabb"], "n_cal": [25, 100] * 2, "delta_brier": [1, -1, 1, 1]}
    ).assign(setting="s", learner="l", map="platt")
    assert faults.break_even_by_pair(results, "platt", "brier").tolist() == [50, np.inf]


@pytest.mark.parametrize(
    ("platt", "anchored", "harms", "advice"),
    [
        (0.01, -0.0005, 1, "Leave it, or anchor"),
        (-0.02, -0.02, 0, "Anchor, or Platt"),
        (-0.02, -0.02, 0.1, "Anchor"),
        (-0.01, -0.02, 0, "Anchor"),
    ],
)
def test_the_recommendation(platt, anchored, harms, advice):
    row = pd.Series({"platt": platt, "isotonic": 0.1, "anchored": anchored, "Platt harms": harms})
    assert contest.recommend(row) == advice


def test_a_remeasured_cell_is_the_anchored_maps():
    record = contest.remeasured("ilpd", "naive_bayes", 25)
    assert record["map"] == "anchored"
    assert record["harm"] < -0.1


def test_the_rules_floor_is_the_simulations():
    excess = simulate(PERFECT, [25], ["isotonic"], 20).query("map == 'isotonic'")["delta_ece"]
    assert noise_floor(25, 20) == pytest.approx(excess.mean())


def test_the_simulation_panels_draw_changes_and_levels():
    means = cells(simulate(PERFECT, [25, 50], ["platt"], 5))
    left, right = Figure().subplots(2)
    figures.scaling(left, means)
    figures.break_even(right, means)
    platt = means.query("map == 'platt'")
    assert list(left.lines[-1].get_ydata()) == platt["change"].tolist()
    assert list(right.lines[-1].get_ydata()) == platt["level"].tolist()

"""How soon a map pays, given the size and shape of the model's fault."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
import pandas as pd
from scipy.optimize import brentq

import recal
from paper.simulation import simulate
from recal.numerics.checks import Floats
from recal.numerics.maps import Map
from recal.numerics.metrics import batch_brier, batch_log_loss
from recal.numerics.population import Population
from recal.numerics.refitting import Always
from recal.study.holdout import Holdout
from recal.study.scoring import Columns, named_maps, score
from recal.study.summaries import cells, crossing

PAIR = ["setting", "learner", "cohort"]
CONTENDERS = named_maps([Always(one()) for one in (recal.Platt, recal.Beta, recal.Isotonic)])
# Each turns a true logit into the model's, by a given amount.
SHAPES: dict[str, Callable[[float, Floats], Floats]] = {
    "Offset": lambda amount, t: t + amount,
    "Overconfident": lambda amount, t: t * (1 + amount),
    "Kink": lambda amount, t: t + amount * np.maximum(t, 0),
    "Ripple": lambda amount, t: t + amount * np.sin(2 * t) / 2,
}


def with_removable(holdout: Holdout, maps: Mapping[str, Map]) -> Columns:
    """The usual scores, and the log loss that smoothed Platt could remove with unlimited rows."""
    p, y = holdout.p_test, holdout.y_test
    best = recal.Platt(smoothed=True).recalibrate(p, y, p)
    by_chance = 1 / p.shape[1]
    removable = batch_log_loss(y, p) - batch_log_loss(y, best) - by_chance
    return {**score(holdout, maps), "removable": removable.repeat(len(maps) + 1)}


def break_even_by_pair(results: pd.DataFrame, name: str, measure: str) -> "pd.Series[float]":
    """One map's break-even for each pairing of learner and cohort."""
    own = results[results["map"] == name]
    changes = own.pivot_table(f"delta_{measure}", PAIR, "n_cal")
    return changes.apply(lambda row: crossing(row.dropna()), axis=1)


def faulty(shape: str, error: float) -> Population:
    """The manuscript's population, with risks wrong by `error` in root mean square."""

    def population(amount: float) -> Population:
        return Population(distort=partial(SHAPES[shape], amount))

    def excess(amount: float) -> float:
        return float(np.sqrt(batch_brier(*population(amount).quantiles()))) - error

    return population(brentq(excess, 0, 2))


def break_evens(shape: str, error: float) -> list[float]:
    """Each contender's break-even by Brier score, against one simulated fault."""
    tried = [25 * 2**step for step in range(8)]
    found = simulate(faulty(shape, error), tried, CONTENDERS, 200, None, {"brier": batch_brier})
    means = cells(found, "brier").set_index("n_cal")
    return [crossing(means.loc[means["map"] == name, "change"]) for name in CONTENDERS]

"""How soon a map pays, given the size and shape of the model's fault."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from scipy.optimize import brentq

import recal
from paper.intervals import median_size
from paper.learners import LEARNERS, SETTINGS, everywhere
from paper.policies import PLAIN
from paper.shared import shared
from paper.simulation import simulate
from recal.numerics.checks import Floats
from recal.numerics.metrics import batch_brier, row_log_loss
from recal.numerics.population import Population
from recal.numerics.refitting import Always
from recal.study.holdout import Holdout
from recal.study.scoring import Columns, named_maps, score
from recal.study.summaries import cells, crossing

SIZES = [6, 12, 25, 50, 100, 200, 400, 800, 1600]
PAIR = ["setting", "learner", "cohort"]
CONTENDERS = named_maps([Always(one()) for one in (recal.Platt, recal.Beta, recal.Isotonic)])
# Each turns a true logit into the model's, by a given amount.
SHAPES: dict[str, Callable[[float, Floats], Floats]] = {
    "Offset": lambda amount, t: t + amount,
    "Overconfident": lambda amount, t: t * (1 + amount),
    "Kink": lambda amount, t: t + amount * np.maximum(t, 0),
    "Ripple": lambda amount, t: t + amount * np.sin(2 * t) / 2,
}


@shared
def results() -> pd.DataFrame:
    return everywhere(with_removable, SIZES, repeats=20)


def with_removable(holdout: Holdout) -> Columns:
    """The usual scores, and a test of the formula that uses no patient twice.

    A cohort's even-numbered patients give the log loss that smoothed Platt could remove with
    unlimited rows. The odd-numbered ones give what it does remove.
    """
    p, y, line = holdout.p_test, holdout.y_test, recal.Platt(smoothed=True)
    odd = (np.asarray(holdout.test_rows) % 2).astype(np.float64)

    def change(risks: Floats, among: Floats) -> Floats:
        return np.asarray(np.average(row_log_loss(y, risks) - row_log_loss(y, p), 1, among))

    best = line.predict_batch(line.fit_batch(p, y, 1 - odd), p)
    by_chance = 1 / (1 - odd).sum(axis=1)
    extras = {
        "removable": -change(best, 1 - odd) - by_chance,
        "delta_on_others": change(line.recalibrate(holdout.p_cal, holdout.y_cal, p), odd),
    }
    maps = {name: PLAIN[name] for name in ("platt", "isotonic")}
    return score(holdout, maps) | {name: v.repeat(len(maps) + 1) for name, v in extras.items()}


def patients_needed(name: str) -> dict[str, str]:
    """By learner, a map's median break-even by Brier score, in the model's own population."""
    found = results()
    sizes = break_even_by_pair(found[found["setting"] != SETTINGS[2]], name, "brier")
    return {learner: median_size(sizes.xs(learner, level="learner")) for learner in LEARNERS}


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

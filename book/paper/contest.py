"""The contest of policies, scored by harm and by regret."""

from functools import partial

import numpy as np
import pandas as pd

from paper import external
from paper.learners import LEARNERS, SETTINGS, everywhere
from paper.policies import PLAIN, ClosedTest, CrossValidated, ManuscriptRule
from paper.rivals import GaussianPrior, ShrunkPlatt
from paper.shared import shared
from paper.simulation import noise_floors
from paper.venn_abers import VennAbers
from paper.workers import in_parallel
from recal.numerics.anchored import Anchored, log_odds, posterior, risks_under
from recal.numerics.maps import Map, Platt
from recal.numerics.metrics import batch_brier
from recal.study.grid import sweep
from recal.study.holdout import Holdout
from recal.study.scoring import Columns, named_maps, score

SIZES = [25, 50, 100, 200, 400]
# Regret is measured from the best of these in each cell, chosen with hindsight.
BENCHMARKS = ("none", "platt", "beta", "isotonic")
CELL = ["cohort", "learner", "n_cal"]


def entrants() -> dict[str, Map]:
    floors = noise_floors(tuple(SIZES))
    return named_maps(
        [
            *PLAIN.values(),
            Platt(smoothed=True),
            ManuscriptRule(floors["isotonic"]),
            ManuscriptRule(floors["platt"], "platt"),
            ClosedTest(),
            CrossValidated(),
            VennAbers(),
            ShrunkPlatt(),
            GaussianPrior("fixed_prior", 0.3),
            GaussianPrior("empirical_bayes", 0.03, 0.15, 0.3, 0.6, 1.2, 2.4),
            Anchored(),
        ]
    )


@shared
def results() -> pd.DataFrame:
    return everywhere(partial(score, maps=entrants()), SIZES)


def regrets(results: pd.DataFrame) -> pd.DataFrame:
    """Mean harm and regret with paired standard errors, by cohort, learner, size and policy."""
    changes = results.pivot(index=[*CELL, "repeat"], columns="map", values="delta_brier")
    scored = {}
    for key, harm in changes.groupby(level=CELL):
        regret = harm.sub(harm[harm[list(BENCHMARKS)].mean().idxmin()], axis=0)
        scored[key] = pd.DataFrame(
            {
                "harm": harm.mean(),
                "harm_se": harm.sem(),
                "regret": regret.mean(),
                "regret_se": regret.sem(),
            }
        )
    return pd.concat(scored, names=CELL).reset_index()


@shared
def cells() -> pd.DataFrame:
    """The contest's `regrets`, with each cell's setting and the anchored map's `lead`."""
    found = results()
    scored = regrets(found)
    anchored = scored[scored["map"] == "anchored"].set_index(CELL)["harm"].rename("anchored")
    return scored.assign(
        setting=scored["cohort"].map(found.groupby("cohort")["setting"].first()),
        lead=scored["harm"] - scored.join(anchored, on=CELL)["anchored"],
    )


def standings(cells: pd.DataFrame) -> pd.DataFrame:
    """Each policy's record over the cells of `regrets`.

    The worst cell is judged less two standard errors, since the largest of many noisy means
    overstates. `removed` is the share of Platt's mean harm avoided for logistic models at 25 rows.
    """
    policy = cells["map"]
    scarce = cells[(cells["learner"] == "logistic") & (cells["n_cal"] == 25)]
    scarce_harm = scarce.groupby("map")["harm"].mean()
    platt_harm = scarce_harm["platt"]
    return pd.DataFrame(
        {
            "mean_harm": cells["harm"].groupby(policy).mean(),
            "mean_regret": cells["regret"].groupby(policy).mean(),
            "worst_harm": (cells["harm"] - 2 * cells["harm_se"]).groupby(policy).max(),
            "worst_regret": (cells["regret"] - 2 * cells["regret_se"]).groupby(policy).max(),
            "removed": 1 - scarce_harm / platt_harm if platt_harm > 0 else float("nan"),
        }
    ).sort_values("mean_regret")


def targets() -> pd.DataFrame:
    """The anchored map's record in each setting, beside the goals that were set beforehand."""
    record = {name: standings(own).loc["anchored"] for name, own in cells().groupby("setting")}
    rows = []
    for title, column, side, goal in (
        ("Mean regret", "mean_regret", "at most", 0),
        ("Worst harm, less 2 SE", "worst_harm", "at most", 0.002),
        ("Worst regret, less 2 SE", "worst_regret", "at most", 0.006),
        ("Share of Platt's harm removed, logistic with 25 patients", "removed", "at least", 0.9),
    ):
        values = np.array([record[name][column] for name in SETTINGS])
        met = np.nanmax(values) <= goal if side == "at most" else np.nanmin(values) >= goal
        rows.append((title, f"{side} {goal:g}", *values, "yes" if met else "no"))
    return pd.DataFrame(
        rows, columns=["Criterion", "Target", "Original", "External", "Shifted", "Met"]
    )


def ablation(holdout: Holdout) -> Columns:
    """The anchored map's change in Brier score with each hypothesis alone, and without it."""
    parameters, y = Anchored().fit_batch(holdout.p_cal, holdout.y_cal), holdout.y_test
    odds = log_odds(parameters)
    risks = {name: risks_under(parameters, name, holdout.p_test) for name in odds}
    kept = {"all": list(odds)}
    for name in odds:
        kept[f"only {name}"] = ["identity", name]
        kept[f"without {name}"] = [other for other in odds if other != name]
    changes = {}
    for key, names in kept.items():
        weights = posterior({name: odds[name] for name in names})
        mean = np.sum([weight[:, None] * risks[name] for name, weight in weights.items()], axis=0)
        changes[key] = batch_brier(y, mean) - batch_brier(y, holdout.p_test)
    return changes


def worst_cells() -> pd.DataFrame:
    """The four cells with most harm, and the four that helped but fell furthest short.

    A cell that is chosen for being extreme is partly unlucky, so each is measured again.
    """
    anchored = cells().query("map == 'anchored'")
    worst = pd.concat(
        [anchored.nlargest(4, "harm"), anchored.query("harm < 0").nlargest(4, "regret")]
    )
    tasks = list(worst[CELL].itertuples(index=False, name=None))
    again = pd.DataFrame(in_parallel(remeasured, tasks), index=worst.index)
    return worst.join(again[["harm", "regret", "regret_se"]], rsuffix="_again")


def remeasured(cohort: str, learner: str, size: int) -> "pd.Series[float]":
    """The anchored map's record in one cell, on 200 new repeats."""
    shifted, design = external.shifted()
    chosen = {one.name: one for one in [*external.unshifted(), *shifted]}.get(cohort, cohort)
    analysis = partial(score, maps=named_maps([*PLAIN.values(), Anchored()]))
    found = sweep(analysis, LEARNERS[learner], [chosen], [size], 200, seed=1, design=design)
    return regrets(found.assign(learner=learner)).query("map == 'anchored'").iloc[0]

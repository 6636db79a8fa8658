"""The contest of policies, scored by harm and by regret."""

from collections.abc import Iterable
from functools import partial

import pandas as pd

from paper import external
from paper.learners import LEARNERS
from paper.policies import ClosedTest, CrossValidated, ManuscriptRule
from paper.venn_abers import VennAbers
from recal.advice.rule import noise_floor
from recal.numerics.anchored import Anchored
from recal.numerics.maps import Beta, Intercept, Isotonic, Map, Platt
from recal.numerics.refitting import Always
from recal.study.grid import sweep
from recal.study.scoring import named_maps, score

# Regret is measured from the best of these in each cell, chosen with hindsight.
BENCHMARKS = ("none", "platt", "beta", "isotonic")
# Changes in Brier score that differ by less than this count as equal.
TIE = 0.001


def entrants(sizes: Iterable[int]) -> dict[str, Map]:
    return named_maps(
        [
            *map(Always, (Platt(), Beta(), Isotonic(), Intercept())),
            Platt(smoothed=True),
            ManuscriptRule({size: noise_floor(size) for size in sizes}),
            ClosedTest(),
            CrossValidated(),
            VennAbers(),
            Anchored(),
        ]
    )


def regrets(results: pd.DataFrame) -> pd.DataFrame:
    """Mean harm and regret with paired standard errors, by cohort, learner, size and policy."""
    cell = ["cohort", "learner", "n_cal"]
    changes = results.pivot(index=[*cell, "repeat"], columns="map", values="delta_brier")
    scored = {}
    for key, harm in changes.groupby(level=cell):
        regret = harm.sub(harm[harm[list(BENCHMARKS)].mean().idxmin()], axis=0)
        scored[key] = pd.DataFrame(
            {
                "harm": harm.mean(),
                "harm_se": harm.sem(),
                "regret": regret.mean(),
                "regret_se": regret.sem(),
            }
        )
    return pd.concat(scored, names=cell).reset_index()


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


def remeasured(cohort: str, learner: str, size: int) -> "pd.Series[float]":
    """The anchored map's record in one cell, on 200 new repeats.

    A cell that was chosen for being extreme is partly unlucky.
    """
    shifted, design = external.shifted()
    chosen = {one.name: one for one in [*external.unshifted(), *shifted]}.get(cohort, cohort)
    maps = named_maps([*map(Always, (Platt(), Beta(), Isotonic())), Anchored()])
    analysis = partial(score, maps=maps)
    found = sweep(analysis, LEARNERS[learner], [chosen], [size], 200, seed=1, design=design)
    return regrets(found.assign(learner=learner)).query("map == 'anchored'").iloc[0]


def recommend(row: "pd.Series[float]") -> str:
    """Advice from the maps' mean changes in Brier score, and the share that Platt harms."""
    if row[["platt", "isotonic", "anchored"]].min() > -TIE:
        return "Leave it, or anchor"
    platt_serves = row["platt"] < row["anchored"] + TIE and row["Platt harms"] == 0
    return "Anchor, or Platt" if platt_serves else "Anchor"

"""The contest of policies, scored by harm and by regret."""

from collections.abc import Iterable

import pandas as pd

from recal.numerics.anchored import Anchored
from recal.numerics.maps import Beta, Intercept, Isotonic, Map, Platt
from recal.numerics.venn_abers import VennAbers
from recal.study.policies import Always, ClosedTest, CrossValidated, ManuscriptRule
from recal.study.scoring import named_maps
from recal.study.simulation import noise_floor

# Regret is measured from the best of these in each cell, chosen with hindsight.
BENCHMARKS = ("none", "platt", "beta", "isotonic")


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

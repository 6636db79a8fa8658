"""The grid's experiment on a simulated population."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from paper.shared import shared
from recal.numerics.metrics import MEASURES, Measure, batch_ece
from recal.numerics.population import PERFECT, Population
from recal.study.grid import analyse_sizes, stack
from recal.study.holdout import Holdout
from recal.study.scoring import named_maps, score

SIMULATED_SIZES = (25, 50, 100, 200, 400, 800, 1600)
OVERCONFIDENT = Population(distort=lambda true_logit: 1.5 * true_logit)


def simulate(
    population: Population,
    sizes: Sequence[int] = SIMULATED_SIZES,
    maps: Any = ("platt", "isotonic"),
    repeats: int = 300,
    test_rows: int | None = 20_000,
    measures: Mapping[str, Measure] = MEASURES,
    seed: int = 0,
) -> pd.DataFrame:
    """Results as from `run_grid`, with the sizes nested within each repeat.

    With `test_rows=None` the test outcomes are the true risks, so changes carry no test noise.
    """
    analysis = partial(score, maps=named_maps(maps), measures=measures)
    parts = []
    for sets in population.sets(max(sizes), repeats, test_rows, seed):
        parts += analyse_sizes(analysis, Holdout("simulation", *sets), sizes)
    return stack(parts).drop(columns="redraws")


@shared
def noise_floors(sizes: tuple[int, ...]) -> dict[str, dict[int, float]]:
    """By map and size, the mean excess ECE on a perfect model, as in the first simulation."""
    results = simulate(PERFECT, sizes, measures={"ece": batch_ece})
    means = results.groupby(["map", "n_cal"])["delta_ece"].mean()
    return {name: means[name].to_dict() for name in ("platt", "isotonic")}


def log_log_slope(excess: "pd.Series[float]") -> float:
    """The least-squares slope of log excess error on log size."""
    return float(np.polyfit(np.log(excess.index.to_numpy()), np.log(excess.to_numpy()), 1)[0])

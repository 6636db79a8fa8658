"""Gaussian scores, where the true risk of every row is known."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr

from recal.numerics.checks import Floats
from recal.numerics.logistic import sigmoid
from recal.numerics.metrics import MEASURES, Measure, batch_ece
from recal.study.grid import analyse_sizes, stack
from recal.study.holdout import Holdout
from recal.study.randomness import stream
from recal.study.scoring import named_maps, score

SIMULATED_SIZES = (25, 50, 100, 200, 400, 800, 1600)
CHUNK_ROWS = 200_000


@dataclass(frozen=True)
class Population:
    """Scores that are N(±separation / 2, 1) in the two classes.

    `distort` turns the true logit into the model's. The default is the paper's perfect model.
    """

    prevalence: float = 0.5
    separation: float = 2.0
    distort: Callable[[Floats], Floats] = np.positive

    def sample(self, generator: np.random.Generator, rows: int) -> tuple[Floats, Floats]:
        """Predictions and outcomes. A shorter sample is the start of a longer one."""
        for_outcomes, for_scores = generator.spawn(2)
        y = (for_outcomes.random(rows) < self.prevalence).astype(np.float64)
        scores = for_scores.standard_normal(rows) + self.separation * (y - 0.5)
        return sigmoid(self.distort(self._true_logit(scores))), y

    def quantiles(self) -> tuple[Floats, Floats]:
        """Predictions and true risks at equally likely scores, which stand for the population."""
        count = max(1000, round(50 / min(self.prevalence, 1 - self.prevalence)))
        half = self.separation / 2
        grid = np.linspace(-half - 6, half + 6, 4001)
        below = self.prevalence * ndtr(grid - half) + (1 - self.prevalence) * ndtr(grid + half)
        truth = self._true_logit(np.interp((np.arange(count) + 0.5) / count, below, grid))
        return sigmoid(self.distort(truth)), sigmoid(truth)

    def _true_logit(self, scores: Floats) -> Floats:
        return float(np.log(self.prevalence / (1 - self.prevalence))) + self.separation * scores


PERFECT = Population()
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
    exact = np.array(population.quantiles())

    def draw(part: str, rows: int, chunk: range) -> Floats:
        return np.stack([population.sample(stream(seed, part, r), rows) for r in chunk], axis=1)

    parts = []
    step = max(1, CHUNK_ROWS // max(*sizes, test_rows or exact.shape[1]))
    for start in range(0, repeats, step):
        chunk = range(start, min(start + step, repeats))
        p_cal, y_cal = draw("calibration", max(sizes), chunk)
        if test_rows:
            test = draw("test", test_rows, chunk)
            # Order is immaterial to the measures, and isotonic look-up is faster on sorted scores.
            test = np.take_along_axis(test, test[:1].argsort(axis=2), axis=2)
        else:
            test = np.repeat(exact[:, None], len(chunk), axis=1)
        holdout = Holdout("simulation", chunk, p_cal, y_cal, test[0], test[1])
        parts += analyse_sizes(analysis, holdout, sizes)
    return stack(parts).drop(columns="redraws")


@cache
def noise_floor(n_cal: int, repeats: int = 300) -> float:
    """Isotonic regression's mean excess ECE on a perfect model, as in the first simulation."""
    results = simulate(PERFECT, [n_cal], ["isotonic"], repeats, measures={"ece": batch_ece})
    return max(0.0, float(results.loc[results["map"] == "isotonic", "delta_ece"].mean()))


def log_log_slope(excess: "pd.Series[float]") -> float:
    """The least-squares slope of log excess error on log size."""
    return float(np.polyfit(np.log(excess.index.to_numpy()), np.log(excess.to_numpy()), 1)[0])

"""Gaussian scores, where the true risk of every row is known."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from recal.numerics.checks import Floats
from recal.numerics.logistic import sigmoid
from recal.numerics.randomness import stream

CHUNK_ROWS = 200_000


class Sets(NamedTuple):
    """Predictions and outcomes of shape (repeats, rows)."""

    repeats: range
    p_cal: Floats
    y_cal: Floats
    p_test: Floats
    y_test: Floats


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

    def quadrature(self, points: int) -> tuple[Floats, Floats, Floats]:
        """Predictions and true risks at evenly spaced scores, and the share of patients at each.

        This is the trapezoid rule, which for a smooth function of a Gaussian score needs far fewer
        points than `quantiles` (Trefethen and Weideman, SIAM Review 2014).
        """
        half = self.separation / 2
        scores = np.linspace(-half - 4.5, half + 4.5, points)
        density = self.prevalence * np.exp(-0.5 * (scores - half) ** 2)
        density += (1 - self.prevalence) * np.exp(-0.5 * (scores + half) ** 2)
        truth = self._true_logit(scores)
        return sigmoid(self.distort(truth)), sigmoid(truth), density / density.sum()

    def sets(self, rows: int, repeats: int, test_rows: int | None, seed: int = 0) -> Iterator[Sets]:
        """Calibration and test sets, a few repeats at a time.

        With `test_rows=None` the test outcomes are the true risks, and so carry no noise.
        """
        exact = np.array(self.quantiles())

        def draw(part: str, size: int, chunk: range) -> Floats:
            return np.stack([self.sample(stream(seed, part, r), size) for r in chunk], axis=1)

        step = max(1, CHUNK_ROWS // max(rows, test_rows or exact.shape[1]))
        for start in range(0, repeats, step):
            chunk = range(start, min(start + step, repeats))
            p_cal, y_cal = draw("calibration", rows, chunk)
            if test_rows:
                test = draw("test", test_rows, chunk)
                # Order is immaterial to the measures, and isotonic look-up is faster when sorted.
                test = np.take_along_axis(test, test[:1].argsort(axis=2), axis=2)
            else:
                test = np.repeat(exact[:, None], len(chunk), axis=1)
            yield Sets(chunk, p_cal, y_cal, test[0], test[1])

    def _true_logit(self, scores: Floats) -> Floats:
        return float(np.log(self.prevalence / (1 - self.prevalence))) + self.separation * scores


PERFECT = Population()

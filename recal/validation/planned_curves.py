"""The planner's simulation: what each map does to a supposed model, at each size."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from recal.numerics.anchored import Anchored
from recal.numerics.checks import Floats
from recal.numerics.logistic import logit, sigmoid
from recal.numerics.maps import Beta, Intercept, Isotonic, Platt
from recal.numerics.metrics import bin_sums
from recal.numerics.population import Population
from recal.numerics.randomness import stream
from recal.numerics.refitting import Always

ROWS_PER_SIZE = 400_000
QUADRATURE_POINTS = 128
# A larger set is gathered into this many cells of risk before a smooth curve is fitted to it.
CELLS = 128
REPEATS_PER_TASK = 250
MOST_THREADS = 4


@dataclass(frozen=True)
class Models:
    """Models that the training might have given. Each has logits `offset` + `stretch` × logit p."""

    offset: Floats
    stretch: Floats

    def risks(self, p: Floats, repeats: range) -> Floats:
        """Repeats take the models in turn."""
        turn = np.array(repeats)[:, None] % len(self.offset)
        return sigmoid(self.offset[turn] + self.stretch[turn] * logit(p))


def simulated_curves(population: Population, models: Models, sizes: list[int]) -> pd.DataFrame:
    """Each map's mean change in Brier score, its standard error and the chance of harm, by size."""
    repeats = {size: int(np.clip(ROWS_PER_SIZE // size, 40, 1000)) for size in sizes}
    repeats = {size: count - count % len(models.offset) for size, count in repeats.items()}
    # A repeat's sets are nested, so it is drawn once, at the largest size that needs it.
    samples = []
    for repeat in range(max(repeats.values())):
        largest = max(size for size in sizes if repeat < repeats[size])
        samples.append(np.stack(population.sample(stream(0, "calibration", repeat), largest)))

    def simulated(size: int, chunk: range) -> pd.DataFrame:
        p, y = np.stack([samples[repeat][:, :size] for repeat in chunk], axis=1)
        return _changes(population, models, chunk, p, y)

    tasks = [
        (size, range(count)[start : start + REPEATS_PER_TASK])
        for size, count in repeats.items()
        for start in range(0, count, REPEATS_PER_TASK)
    ]
    # numpy releases Python's lock as it computes, so threads can use several cores. Those of the
    # linear algebra library would only compete with them.
    cores = min(os.cpu_count() or 1, MOST_THREADS)
    with threadpool_limits(1), ThreadPoolExecutor(cores) as threads:
        found = list(threads.map(lambda task: simulated(*task), tasks))
    changes = pd.concat(found, keys=[size for size, _ in tasks], names=["n_cal", None])
    by_size, harmed = changes.groupby("n_cal"), (changes > 0).groupby("n_cal").mean()
    summary = {"change": by_size.mean(), "se": by_size.sem(), "harmed": harmed}
    curves = pd.DataFrame({name: table.stack() for name, table in summary.items()})
    return curves.reset_index(names=["n_cal", "map"])[["map", "n_cal", *summary]]


def _changes(
    population: Population, models: Models, repeats: range, p_cal: Floats, y_cal: Floats
) -> pd.DataFrame:
    """Each map's change in Brier score in each repeat, over the whole population.

    A Brier score is the mean of (risk − true risk)², plus a term that no map can change. A set with
    one class leaves the model as it is, under every map but the anchored one.
    """
    p, truth, share = population.quadrature(QUADRATURE_POINTS)
    p_cal, p = models.risks(p_cal, repeats), models.risks(p, repeats)
    rows = _in_cells(p_cal, y_cal) if p_cal.shape[1] > CELLS else (p_cal, y_cal)
    changes = {}
    for one in (*map(Always, (Intercept(), Platt(), Beta(), Isotonic())), Anchored()):
        given = (p_cal, y_cal) if one.name == Isotonic.name else rows
        risks = one.predict_batch(one.fit_batch(*given), p)
        changes[one.name] = np.vecdot((risks - truth) ** 2 - (p - truth) ** 2, share)
    return pd.DataFrame(changes)


def _in_cells(p: Floats, y: Floats) -> tuple[Floats, Floats, Floats]:
    """Mean risk, event rate and size, in cells of equal width on the logit."""
    score = logit(p)
    place = (score - score.min(axis=1, keepdims=True)) / (np.ptp(score, axis=1)[:, None] + 1e-12)
    size, events, total = (bin_sums(place, values, CELLS) for values in (np.ones_like(p), y, score))
    divisor = np.maximum(size, 1)
    return sigmoid(total / divisor), events / divisor, size

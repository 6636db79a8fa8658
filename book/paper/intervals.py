"""Intervals that treat the cohorts, and not the repeats, as the sample."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import binom, t

from recal.display.labels import num


class Interval(NamedTuple):
    value: float
    low: float
    high: float

    def text(self, spec: str = "+.4f") -> str:
        return f"{num(self.value, spec)} ({num(self.low, spec)} to {num(self.high, spec)})"


def over_cohorts(frame: pd.DataFrame, column: str, unit: str = "cohort") -> Interval:
    """The mean of the cohorts' means, with Student's 95% interval."""
    means = frame.groupby(unit)[column].mean()
    margin = float(t.ppf(0.975, len(means) - 1) * means.std() / np.sqrt(len(means)))
    return Interval(means.mean(), means.mean() - margin, means.mean() + margin)


def median_size(sizes: "pd.Series[float]") -> str:
    """A median break-even, with order statistics that cover it at least 90% of the time.

    An infinite size was not reached. Of two middle values, the lower is taken.
    """
    ordered = np.sort(sizes.to_numpy())
    rank = max(int(binom.ppf(0.05, len(ordered), 0.5)) - 1, 0)
    middle, low, high = (
        num(float(f"{size:.2g}"), ",.0f") if np.isfinite(size) else "not reached"
        for size in ordered[[(len(ordered) - 1) // 2, rank, -1 - rank]]
    )
    return middle if low == high else f"{middle} ({low} to {high})"

"""Figures that the book draws more than once."""

import matplotlib.pyplot as plt
import pandas as pd
from matplotlib.axes import Axes

from recal.display import plots


def scaling(ax: Axes, perfect: pd.DataFrame) -> None:
    """Figure 5a, from the cell means of a perfect model."""
    plots.against_size(ax, perfect.query("map != 'none'"), zero=False)
    ax.set_yscale("log")
    ticks = [0.005, 0.01, 0.02, 0.05, 0.1]
    ax.set_yticks(ticks, map(str, ticks))
    ax.set(title="(a) A perfect model", ylabel="Excess ECE")
    ax.legend()


def break_even(ax: Axes, overconfident: pd.DataFrame) -> None:
    """Figure 5b, from the cell means of an overconfident model."""
    plots.against_size(ax, overconfident, "level", "level_se", zero=False)
    ax.set(title="(b) An overconfident model", ylabel="ECE")
    ax.legend()


def one_cohort(cell_means: pd.DataFrame, cohort: str) -> None:
    """A new figure of one cohort's mean ECE against size."""
    _, ax = plt.subplots(figsize=(6, 2.6))
    own = cell_means[cell_means["cohort"] == cohort]
    plots.against_size(ax, own, "level", "level_se", zero=False)
    ax.set_ylabel("Mean ECE")
    ax.legend(loc="center left", bbox_to_anchor=(1, 0.5))

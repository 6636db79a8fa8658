"""Every repeat of the grid as a dot: with menus for a screen, and still for print."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from paper.widgets import render
from recal.display.labels import label, num, style

MEASURES = ("brier", "ece", "log_loss")


def interactive(results: pd.DataFrame) -> str:
    """`results` is the grid's, with a `learner` column."""
    mapped = results[results["map"] != "none"]
    changes: dict[str, Any] = {}
    for (cohort, learner, size), own in mapped.groupby(["cohort", "learner", "n_cal"], sort=False):
        by_measure = changes.setdefault(label(cohort), {}).setdefault(label(learner), {})
        for measure in MEASURES:
            by_map = own.groupby("map", sort=False)[f"delta_{measure}"]
            by_measure.setdefault(label(measure), {})[str(size)] = [_row(*one) for one in by_map]
    menus = [
        ("cohort", "Cohort", mapped["cohort"].unique()),
        ("learner", "Model", mapped["learner"].unique()),
        ("measure", "Measure", MEASURES),
        ("size", "Patients", sorted(mapped["n_cal"].unique())),
    ]
    labelled = [(name, title, list(map(label, choices))) for name, title, choices in menus]
    return render("explorer.html", changes=changes, menus=labelled)


def still(results: pd.DataFrame, cohort: str, learner: str, size: int) -> None:
    """A new figure of one choice from the menus, by Brier score."""
    chosen = (results[["cohort", "learner", "n_cal"]] == [cohort, learner, size]).all(axis=1)
    by_map = results[chosen & (results["map"] != "none")].groupby("map", sort=False)["delta_brier"]
    _, ax = plt.subplots(figsize=(6.4, 2.4))
    for place, (name, changes) in enumerate(by_map):
        heights = place + np.linspace(-0.2, 0.2, len(changes))
        ax.scatter(changes, heights, 12, style(name)["color"], alpha=0.7)
        ax.vlines(changes.mean(), place - 0.3, place + 0.3, color="black")
    ax.axvline(0, color="#999999", linewidth=0.8)
    ax.set_yticks(range(len(by_map)), [label(name) for name, _ in by_map])
    ax.set_title(f"{label(cohort)}, {label(learner)}, {size} patients")
    ax.set_xlabel("Change in Brier score (above 0 is harm)")
    ax.invert_yaxis()


def _row(name: Any, changes: "pd.Series[float]") -> dict[str, Any]:
    """Only the dots are rounded, so the summary is the one that the full results give."""
    mean, harmed = changes.mean(), (changes > 0).mean()
    return {
        "summary": f"{label(name)}: mean {num(mean, '+.4f')}, {num(harmed, '.0%')} harmed",
        "colour": style(name)["color"],
        "mean": float(f"{mean:.3g}"),
        "dots": [float(f"{change:.3g}") for change in changes],
    }

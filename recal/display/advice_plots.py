"""The report's two figures."""

import numpy as np
from matplotlib.figure import Figure
from scipy.special import betaincinv

from recal.advice.evidence import fit_as_rounded
from recal.display.labels import STYLES
from recal.numerics.anchored import Anchored
from recal.numerics.checks import Floats
from recal.numerics.maps import Parameters
from recal.numerics.metrics import net_benefit
from recal.numerics.randomness import stream
from recal.numerics.refitting import out_of_fold

GREEN, GREY = STYLES["anchored"][0], STYLES["none"][0]


class _AsAdvised(Anchored):
    def fit_batch(self, p: Floats, y: Floats) -> Parameters:
        return fit_as_rounded(p, y)


def calibration_figure(figure: Figure, y: Floats, p: Floats, fitted: Anchored) -> None:
    curve, spread = figure.subplots(2, 1, sharex=True, height_ratios=(4, 1))
    top = min(1.0, max(1.05 * p.max(), 0.01))
    grid = np.linspace(p.min(), p.max(), 200)
    curve.plot([0, top], [0, top], color="#999999", linestyle=":", label="Perfect calibration")
    curve.fill_between(grid, *fitted.band(grid), color=GREEN, alpha=0.2, lw=0, label="95% band")
    curve.plot(grid, fitted.predict(grid), color=GREEN, label="Anchored map")

    # Cutting at values, not ranks, keeps tied predictions in one group.
    cuts = np.quantile(p, np.linspace(0, 1, int(np.clip(len(p) // 25, 2, 10)) + 1)[1:-1])
    _, group = np.unique(np.searchsorted(cuts, p), return_inverse=True)
    rows, events, total = (np.bincount(group, weights) for weights in (None, y, p))
    low, high = (betaincinv(events + 0.5, rows - events + 0.5, tail) for tail in (0.025, 0.975))
    curve.vlines(total / rows, low, high, color=GREY, linewidth=0.8)
    curve.plot(total / rows, events / rows, "o", color=GREY, label="Observed, 95% interval")
    curve.set(ylabel="Event rate", xlim=(0, top), ylim=(0, None))
    figure.legend(loc="outside upper center", ncols=2)

    edges = np.linspace(0, top, 41).tolist()
    names = ["Events", "Others"]
    spread.hist([p[y == 1], p[y == 0]], edges, stacked=True, color=[GREY, "#BBBBBB"], label=names)
    spread.set(xlabel="Predicted risk", ylabel="Rows")
    spread.legend(loc="lower center", bbox_to_anchor=(0.5, 0.9), ncols=2)


def decision_figure(figure: Figure, y: Floats, p: Floats) -> None:
    order = np.lexsort((y, p))[stream(0, "folds").permutation(len(y))]
    y, p = y[order], p[order]
    after = out_of_fold(_AsAdvised(), p[None], y[None])[0] if len(y) > 1 else p
    top = np.clip(np.quantile(np.maximum(p, after), 0.99), 0.02, 0.9)
    thresholds = np.linspace(top / 50, top, 50)
    ax = figure.subplots()
    for risks, name, colour, dashes in (
        (np.ones_like(p), "Treat all", "#999999", "--"),
        (np.zeros_like(p), "Treat none", "#999999", ":"),
        (p, "As given", GREY, "-"),
        (after, "Anchored, cross-validated", GREEN, "-"),
    ):
        benefit = [net_benefit(y, risks, threshold) for threshold in thresholds]
        ax.plot(thresholds, benefit, label=name, color=colour, linestyle=dashes)
    reach = max(y.mean(), 0.01)
    ax.set(xlabel="Treatment threshold", ylabel="Net benefit", ylim=(-0.25 * reach, 1.1 * reach))
    figure.legend(loc="outside upper center", ncols=2)

"""The verdict, from the anchored map's posterior. Batched, so that the book can test it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from recal.numerics.anchored import (
    Anchored,
    alternative_curves,
    compressed,
    posterior_weights,
    weighted_quantiles,
    within,
)
from recal.numerics.checks import Floats
from recal.numerics.logistic import CLIP
from recal.numerics.maps import Parameters
from recal.numerics.metrics import batch_brier, bin_sums
from recal.numerics.pooling import Z95

# "Little can be gained" means less than this share of the Brier score.
NEGLIGIBLE = 0.005
# A rare outcome's risks can be out twofold at almost no cost in Brier score, so `keep` also needs
# the count of the rarer class to be surely within this share of that expected.
COUNT_TOLERANCE = 0.25
# The posterior weight on a gain that `update` needs.
CONFIDENCE = 0.8
# The likelihood-ratio statistics at which `update` and `keep` are usually reached, in simulation.
UPDATE_STATISTIC, KEEP_STATISTIC = 12, 12
POINTS = 128


@dataclass(frozen=True)
class Evidence:
    """One value per repeat. Gains are falls in the Brier score on new patients."""

    verdict: NDArray[np.str_]
    expected_gain: Floats
    gain_low: Floats
    gain_high: Floats
    gain_ceiling: Floats
    threshold: Floats
    rows_if_off: Floats
    rows_if_right: Floats


def fit_as_rounded(p: Floats, y: Floats) -> Parameters:
    """The anchored map, reading a risk of exactly 0 or 1 as halfway to the nearest other risk.

    Taken at its word, one event at a risk exported as 0.00 would outweigh thousands of rows.
    """
    gap = np.minimum(p, 1 - p)
    margin = (gap == 0).any(axis=1) * np.min(gap, axis=1, where=gap > 0, initial=0.05) / 2
    return {**Anchored().fit_batch(within(margin, p), y), "margin": margin}


def weigh(parameters: Parameters, p: Floats, y: Floats) -> Evidence:
    """Judge the anchored map that `parameters` describes, fitted to these rows."""
    threshold = NEGLIGIBLE * batch_brier(y, p)
    p = within(parameters["margin"], p)
    position = _position(p)
    points, share = _condensed(p, position)
    mapped = Anchored().predict_batch(parameters, points)
    curves, weights = alternative_curves(parameters, points)

    def distance(risks: Floats) -> Floats:
        return (np.square(curves - risks[:, None]) @ share[:, :, None])[:, :, 0]

    # Under a true curve q, risks r have Brier score mean (r − q)² above the best possible.
    removable = distance(points)
    loss_if_right = (share * np.square(mapped - points)).sum(axis=1, keepdims=True)
    gains = np.hstack([-loss_if_right, removable - distance(mapped)])
    right = posterior_weights(parameters["log_odds"])[:, :1]
    belief = np.hstack([right, (1 - right) * weights])

    # `keep` gets no help from the prior belief that the model is right: the rows must show it.
    (ceiling,) = weighted_quantiles(removable, weights, np.array([0.95]))
    ceiling = np.maximum(ceiling, _plainly_removable(p, y, position))
    rarer = np.maximum(np.minimum(p.sum(axis=1), (1 - p).sum(axis=1)), CLIP)
    miscount = np.abs((y - p).sum(axis=1)) + Z95 * np.sqrt((p * (1 - p)).sum(axis=1))
    settled = (ceiling < threshold) & (miscount < COUNT_TOLERANCE * rarer)
    helps = (belief * (gains > 0)).sum(axis=1) >= CONFIDENCE
    verdict = np.select([settled, helps], ["keep", "update"], "undecided")

    apparent = (weights[:, None] @ curves)[:, 0].clip(1e-9, 1 - 1e-9)
    variance = apparent * (1 - apparent)
    information = (share * np.square(points - apparent) / variance).sum(axis=1)
    unevenness = (share * variance**2).sum(axis=1) / (share * variance).sum(axis=1) ** 2
    rows_per_count = p.shape[1] / rarer / COUNT_TOLERANCE**2
    low, high = weighted_quantiles(gains, belief, np.array([0.025, 0.975]))
    return Evidence(
        verdict=verdict,
        expected_gain=(belief * gains).sum(axis=1),
        gain_low=low,
        gain_high=high,
        gain_ceiling=ceiling,
        threshold=threshold,
        rows_if_off=UPDATE_STATISTIC / np.maximum(information, 1e-12),
        rows_if_right=KEEP_STATISTIC * np.maximum(unevenness / NEGLIGIBLE, rows_per_count),
    )


def further_rows(evidence: Evidence, rows: int) -> tuple[Floats, Floats]:
    """Roughly how many more rows reach a verdict, if the model is off as it looks, and if right."""
    if_right = np.maximum(evidence.rows_if_right - rows, rows / 2)
    return np.minimum(np.maximum(evidence.rows_if_off - rows, rows / 2), if_right), if_right


def _condensed(p: Floats, position: Floats) -> tuple[Floats, Floats]:
    """Mean prediction and share of rows in narrow bins, so that the cost does not grow with n."""
    rows = bin_sums(position, np.ones_like(p), POINTS)
    return bin_sums(position, p, POINTS) / np.maximum(rows, 1), rows / p.shape[1]


def _plainly_removable(p: Floats, y: Floats, position: Floats) -> Floats:
    """The squared miscalibration in coarse bins, less what chance alone would give.

    It needs no hypothesis, so it stops `keep` for a fault that the priors cannot reach, such as
    events among risks of exactly zero.
    """
    rows, error, noise = (
        bin_sums(position, values, 16) for values in (np.ones_like(p), y - p, p * (1 - p))
    )
    removable: Floats = ((error**2 - noise) / np.maximum(rows, 1)).sum(axis=1) / p.shape[1]
    return removable


def _position(p: Floats) -> Floats:
    position: Floats = (compressed(p) / compressed(np.ones(1)) + 1).clip(0, 2) / 2
    return position

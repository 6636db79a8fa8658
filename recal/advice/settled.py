"""Whether the rows show that little could be gained, and how many rows that would take."""

import numpy as np
from scipy.special import chndtr

from recal.advice.bands import Bands
from recal.advice.evidence import Gains, losses
from recal.numerics.anchored import weighted_quantiles
from recal.numerics.checks import Floats
from recal.numerics.logistic import CLIP, clip
from recal.numerics.metrics import row_log_loss
from recal.numerics.pooling import Z95

# "Little can be gained" means less than this share of the Brier score, and of the log loss.
NEGLIGIBLE = 0.005
# A fault of this share must be ruled out, at this level, without the help of any prior.
MATERIAL, RULED_OUT = 0.01, 0.02
# The count of the rarer class must also be surely within this share of that expected.
COUNT_TOLERANCE = 0.25
# The likelihood-ratio statistics at which `update` and `keep` are usually reached, in simulation.
UPDATE_STATISTIC, KEEP_STATISTIC = 12, 18


def ceiling(gains: Gains, fine: Bands, coarse: Bands) -> Floats:
    """The most that any map is likely to gain, by each score."""
    limits = [_smoothly_removable(gains, fine), gains.high, _plainly_removable(coarse)]
    return np.asarray(np.max(limits, axis=0))


def is_settled(gains: Gains, fine: Bands, coarse: Bands) -> bool:
    return bool(
        _count_is_right(coarse)
        and _hidden_loss(fine) < MATERIAL * gains.scores[1] * fine.size.sum()
        and (ceiling(gains, fine, coarse) < NEGLIGIBLE * gains.scores).all()
        and _rules_out_a_fault(gains, coarse)
    )


def is_ragged(gains: Gains, bands: Bands, risks: Floats) -> bool:
    """Whether narrow bands are clearly off, as when one level of a score is, or they zigzag."""
    variance = bands.size * risks * (1 - risks)
    usable = variance > 0.5
    errors = (bands.size * (bands.observed - risks))[usable]
    excess = (errors**2 / variance[usable] - 1).sum()
    clear = excess > 4 * np.sqrt((2 + 1 / variance[usable]).sum()) + 4
    # Half of Pearson's statistic is about the log loss at stake.
    return bool(clear and excess / 2 > NEGLIGIBLE / 2 * gains.scores[1] * bands.size.sum())


def further_rows(gains: Gains, fine: Bands) -> tuple[float, float]:
    """Roughly how many times these rows reach a verdict, if the model is as it looks, and if right.

    Both are in addition to the rows at hand.
    """
    size, p, truth = fine.size, fine.predicted, gains.apparent_truth.clip(1e-9, 1 - 1e-9)
    variance = truth * (1 - truth)
    information = max(float(size @ (np.square(p - truth) / variance)), 1e-12)
    by_brier = NEGLIGIBLE * (size @ variance) ** 2 / (size @ variance**2)
    by_log_loss = 2 * NEGLIGIBLE * size @ losses(truth, truth)[:, 1]
    by_count = 1.5 * COUNT_TOLERANCE**2 * _rarer_expected(fine)
    to_expose = _hidden_loss(fine) / (MATERIAL * size @ losses(truth, truth)[:, 1])
    if_right = (
        max(KEEP_STATISTIC / np.min([by_brier, by_log_loss, by_count]), float(to_expose), 1.5) - 1
    )
    return min(max(UPDATE_STATISTIC / information - 1, 0.5), if_right), if_right


def _smoothly_removable(gains: Gains, bands: Bands) -> Floats:
    """The 95% upper limit of what knowing the true risks would gain, if their curve is smooth."""
    p, truths = bands.predicted, gains.truths
    brier = np.square(truths - p) @ bands.share
    log_loss = (row_log_loss(truths, p) - row_log_loss(truths, truths)) @ bands.share
    both = np.array([brier, log_loss])
    return np.asarray(weighted_quantiles(both, gains.belief_if_off, np.array([0.95]))[0])


def _plainly_removable(bands: Bands) -> Floats:
    """What moving each band to its event rate gains, less what chance alone would give."""
    p, rate = bands.predicted, bands.observed
    by_chance = np.array([(p * (1 - p)).sum(), len(p) / 2]) / bands.size.sum()
    removable: Floats = bands.share @ (losses(rate, p) - losses(rate, rate)) - by_chance
    return removable


def _rules_out_a_fault(gains: Gains, bands: Bands) -> bool:
    """Whether a material fault, of any shape, would hardly ever leave the bands this close.

    For each score, the bands' misfit is about a multiple of a noncentral chi-square.
    """
    p, rate = bands.predicted, bands.observed
    variance = clip(p) * (1 - clip(p))
    unit = np.array([variance @ variance / variance.sum(), 0.5])
    freedom = np.array([variance.sum() / unit[0], len(p)])
    misfit = bands.size @ (losses(rate, p) - losses(rate, rate))
    fault = MATERIAL * gains.scores * bands.size.sum()
    # Far beyond this the answer is plain, and the library cannot compute it.
    noncentrality = np.minimum(fault / unit, 1e6)
    return bool(
        (
            chndtr(np.maximum(misfit, 0) / fault * noncentrality, freedom, noncentrality)
            < RULED_OUT
        ).all()
    )


def _hidden_loss(bands: Bands) -> float:
    """The log loss that could hide in a band of near certainties, which has shown no surprise yet.

    Three expected events pass unseen one time in twenty.
    """
    p = clip(bands.predicted)
    expected = bands.size * np.minimum(p, 1 - p)
    unseen = np.maximum(np.minimum(3, 0.3 * bands.size), expected)
    return float((unseen * np.log(unseen / expected) - unseen + expected).max())


def _count_is_right(bands: Bands) -> bool:
    size, p = bands.size, bands.predicted
    miscount = abs(size @ (bands.observed - p)) + Z95 * np.sqrt(size @ (p * (1 - p)))
    return bool(miscount < COUNT_TOLERANCE * _rarer_expected(bands))


def _rarer_expected(bands: Bands) -> float:
    events = float(bands.size @ bands.predicted)
    return max(min(events, float(bands.size.sum()) - events), CLIP)

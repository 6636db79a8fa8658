"""The conventional summaries of calibration, with 95% intervals."""

from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv

from recal.numerics.checks import Floats, has_both_classes
from recal.numerics.logistic import CLIP, derivatives, fit_logistic, logit, with_intercept
from recal.numerics.pooling import Z95


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


def observed_to_expected(y: Floats, p: Floats) -> Estimate:
    """The event rate and its Clopper–Pearson interval, over the mean prediction."""
    events, others = y.sum(), len(y) - y.sum()
    low = betaincinv(events, others + 1, 0.025) if events else 0.0
    high = betaincinv(events + 1, others, 0.975) if others else 1.0
    return Estimate(*(float(rate / max(p.mean(), CLIP)) for rate in (y.mean(), low, high)))


def intercept_in_the_large(y: Floats, p: Floats) -> Estimate | None:
    """The calibration intercept with the slope fixed at 1; None with one class."""
    if not has_both_classes(y):
        return None
    return _wald(np.ones((1, 1, len(y))), y, offset=logit(p)[None])[0]


def intercept_and_slope(y: Floats, p: Floats) -> list[Estimate] | list[None]:
    """Fitted together; None where the classes do not overlap, so no finite estimate exists."""
    score = logit(p)
    events, others = score[y == 1], score[y == 0]
    if not has_both_classes(y) or events.min() >= others.max() or others.min() >= events.max():
        return [None, None]
    return _wald(with_intercept(score[None]), y)


def _wald(design: Floats, y: Floats, offset: Floats | None = None) -> list[Estimate]:
    flat = np.zeros(design.shape[1])
    fitted = fit_logistic(design, y[None], flat, offset=offset)
    hessian = derivatives(fitted, design, y[None], flat, flat, offset)[2][0]
    margins = Z95 * np.sqrt(np.diag(np.linalg.inv(hessian)))
    return [
        Estimate(value, value - margin, value + margin)
        for value, margin in zip(fitted[0].tolist(), margins.tolist(), strict=True)
    ]

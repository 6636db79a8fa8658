"""A grid of offsets in logits, and the likelihood of each. Bands of risk and sites both use it."""

import numpy as np

from recal.numerics.checks import Floats
from recal.numerics.logistic import clip

# Fine near zero, where precision matters most, and reaching five logits.
OFFSETS = 0.35 * np.sinh(np.linspace(-3.35, 3.35, 41))
NO_OFFSET = (np.arange(len(OFFSETS)) == len(OFFSETS) // 2).astype(np.float64)


def normal_prior(spread: float, centre: float = 0.0) -> Floats:
    """A normal distribution on the grid: its density times the spacing, scaled to sum to 1."""
    density: Floats = np.exp(-0.5 * ((OFFSETS - centre) / spread) ** 2) * np.gradient(OFFSETS)
    return density / float(density.sum())


def log_likelihood_ratio(size: Floats, events: Floats, risk: Floats, offset: Floats) -> Floats:
    """Binomial, for `events` in `size` rows, of moving their common `risk` by `offset` logits.

    It is events × offset − size × ln(1 − risk + risk × exp(offset)). All arguments broadcast.
    """
    risk = clip(risk)
    normaliser: Floats = np.log(1 - risk + risk * np.exp(offset))
    return events * offset - size * normaliser

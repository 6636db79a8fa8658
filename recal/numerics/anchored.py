"""The anchored map: a Bayesian average of "the model is right" and ways in which it may be wrong.

Each way is a hypothesis: a rising curve, linear in its coefficients on the logit scale, with a
Gaussian prior. It is fitted at its posterior mode and weighted by Laplace's approximation to its
evidence. An average of rising curves rises, so the map never falls.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from recal.errors import InputError
from recal.numerics.checks import Floats, as_probabilities
from recal.numerics.logistic import (
    clip,
    derivatives,
    fit_rising,
    linear,
    logit,
    sigmoid,
    with_intercept,
)
from recal.numerics.maps import Map, Parameters
from recal.numerics.metrics import batch_log_loss

DRAWS = 256


def compressed(p: Floats) -> Floats:
    """Like the logit near zero but logarithmic in the tails, for wildly extreme scores."""
    return np.arcsinh(logit(p))


@dataclass(frozen=True)
class Hypothesis:
    """logit q = level + the sum over segments of slope × (scale(p) − scale(pivot)) within it.

    The prior centres the level on logit(pivot) and each slope on 1. The pivot is the mean
    prediction, so that the prior means the same for a rare outcome as for a common one.
    """

    prior: float
    scale: Callable[[Floats], Floats]
    level_sd: float
    slope_sd: float
    knots: tuple[float, ...] = ()

    def design(self, p: Floats, pivot: Floats) -> Floats:
        x, origin = self.scale(p), self.scale(pivot[:, None])
        segments = pairwise((-np.inf, *self.knots, np.inf))
        return with_intercept(*(x.clip(*ends) - origin.clip(*ends) for ends in segments))

    def fit(self, p: Floats, y: Floats, pivot: Floats) -> tuple[Floats, Floats, Floats]:
        """The posterior's mode and the Cholesky factor of its covariance, and the log evidence."""
        design = self.design(p, pivot)
        precision = np.array([self.level_sd] + [self.slope_sd] * (len(self.knots) + 1)) ** -2.0
        centre = np.ones(design.shape[:2])
        centre[:, 0] = logit(pivot)
        mode = fit_rising(design, y, precision, centre)
        loss, _, hessian = derivatives(mode, design, y, precision, centre)
        occam = 0.5 * (np.log(precision).sum() - np.linalg.slogdet(hessian).logabsdet)
        return mode, np.linalg.cholesky(np.linalg.inv(hessian)), occam - loss


IDENTITY_PRIOR = 0.5
# Settled on simulations and the paper's eight cohorts, then frozen: the external cohorts confirm
# these values and must never tune them. Saved maps rely on the names, scales and knots.
HYPOTHESES = {
    "shift": Hypothesis(0.15, logit, level_sd=1.0, slope_sd=0.02),
    "tilt": Hypothesis(0.15, logit, level_sd=0.3, slope_sd=0.3),
    "line": Hypothesis(0.05, logit, level_sd=1.5, slope_sd=0.5),
    "squeeze": Hypothesis(0.10, compressed, level_sd=0.5, slope_sd=0.5),
    "bend": Hypothesis(0.05, compressed, level_sd=1.5, slope_sd=0.6, knots=(-2, -1, 0, 1, 2)),
}


class Anchored(Map):
    """Recalibration that stays at the model's own risks until the data give a reason to move."""

    name = "anchored"

    def fit_batch(self, p: Floats, y: Floats) -> Parameters:
        pivot = p.mean(axis=1)
        parameters = {"pivot": pivot, "margin": np.zeros(len(p))}
        support = [np.log(IDENTITY_PRIOR) - p.shape[1] * batch_log_loss(y, p)]
        for name, hypothesis in HYPOTHESES.items():
            parameters[name], parameters[f"{name}_spread"], evidence = hypothesis.fit(p, y, pivot)
            support.append(np.log(hypothesis.prior) + evidence)
        return {**parameters, "log_odds": np.stack(support, axis=1) - support[0][:, None]}

    def predict_batch(self, parameters: Parameters, p: Floats) -> Floats:
        p = within(parameters["margin"], p)
        weights = posterior_weights(parameters["log_odds"])
        risks = weights[:, :1] * p
        for place, (name, hypothesis) in enumerate(HYPOTHESES.items(), start=1):
            curve = linear(parameters[name], hypothesis.design(p, parameters["pivot"]))
            risks += weights[:, place, None] * sigmoid(curve)
        return clip(risks)

    @property
    def weights(self) -> dict[str, float]:
        """The posterior probability of "identity" and of each hypothesis."""
        weights = posterior_weights(self._fitted()["log_odds"])[0]
        return dict(zip(["identity", *HYPOTHESES], weights.tolist(), strict=True))

    def _describe_fit(self) -> str:
        at = [0.01, 0.1, 0.5, 0.9]
        moves = ", ".join(f"{p:g} to {q:.3g}" for p, q in zip(at, self.predict(at), strict=True))
        return f"takes {moves}; weight on no change {self.weights['identity']:.2f}"

    def band(self, p: ArrayLike, level: float = 0.95) -> tuple[Floats, Floats]:
        """Pointwise credible limits for the true risk at each predicted risk.

        They give no weight to the model being exactly right, which would pinch the band shut on
        scant data, and they always contain the map's own curve.
        """
        if not 0 < level < 1:
            raise InputError(f"level must be between 0 and 1, not {level}")
        p = as_probabilities(p)
        tails = np.array([1 - level, 1 + level]) / 2
        limits = []
        for part in np.array_split(p, -(-len(p) // 1000)):
            curves, weights = alternative_curves(self._fitted(), part[None])
            limits.append(weighted_quantiles(curves[0].T, weights, tails))
        low, high = clip(np.concatenate(limits, axis=1))
        centre = self.predict(p)
        return np.minimum(low, centre), np.maximum(high, centre)


def within(margin: Floats, p: Floats) -> Floats:
    """Keep risks `margin` from 0 and 1. Only the advice sets one, for risks that were rounded."""
    return p.clip(margin[:, None], 1 - margin[:, None])


def posterior_weights(log_odds: Floats) -> Floats:
    odds = np.exp(log_odds - log_odds.max(axis=1, keepdims=True))
    weights: Floats = odds / odds.sum(axis=1, keepdims=True)
    return weights


def alternative_curves(parameters: Parameters, p: Floats) -> tuple[Floats, Floats]:
    """Posterior draws of the true risk, given that the model is not exactly right.

    Returns curves of shape (repeats, draws, rows) and weights of shape (repeats, draws).
    """
    p = within(parameters["margin"], p)
    curves = []
    for name, hypothesis in HYPOTHESES.items():
        mode, spread = parameters[name], parameters[f"{name}_spread"]
        drawn = mode[:, None] + _standard_draws(mode.shape[1]) @ spread.transpose(0, 2, 1)
        drawn[:, :, 1:] = drawn[:, :, 1:].clip(min=0)
        curves.append(sigmoid(drawn @ hypothesis.design(p, parameters["pivot"])))
    weights = posterior_weights(parameters["log_odds"][:, 1:])
    return np.concatenate(curves, axis=1), np.repeat(weights / DRAWS, DRAWS, axis=1)


def weighted_quantiles(values: Floats, weights: Floats, levels: Floats) -> Floats:
    """Quantiles along the last axis, with one leading row per level."""
    weights = np.broadcast_to(weights, values.shape)
    return np.quantile(values, levels, axis=-1, weights=weights, method="inverted_cdf")


@cache
def _standard_draws(dimensions: int) -> Floats:
    # Fixed, mirrored and whitened, so results repeat and the first two moments are exact.
    half = np.random.default_rng(0).standard_normal((DRAWS // 2, dimensions))
    draws = np.concatenate([half, -half])
    return np.asarray(draws @ np.linalg.inv(np.linalg.cholesky(draws.T @ draws / DRAWS)).T)

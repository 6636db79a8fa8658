"""Penalised logistic regression by Newton's method, for a batch of data sets at once.

A design has shape (repeats, terms, rows), and its first term is the intercept's column of ones.
A row with weight `w` counts as that many observations.
"""

from typing import Any

import numpy as np

from recal.errors import InputError
from recal.numerics.checks import Booleans, Floats

CLIP = 1e-12
# A risk this close to 0 or 1 is saturated: a learner's arithmetic, more than a claim of odds.
SATURATED = 1e-6
MAX_STEPS = 500
TOLERANCE = 1e-8
WARM_START_ROWS = 50_000
# Up to this many, a dot product for each pair is up to twice as fast as one matrix product.
FEW_TERMS = 5


def clip(p: Floats) -> Floats:
    return np.minimum(np.maximum(p, CLIP), 1 - CLIP)


def is_saturated(p: Floats) -> Booleans:
    return np.minimum(p, 1 - p) < SATURATED


def logit(p: Floats) -> Floats:
    p = clip(p)
    return np.log(p / (1 - p))


def sigmoid(x: Floats) -> Floats:
    # exp overflows just beyond 709.
    p: Floats = 1 / (1 + np.exp(np.minimum(-x, 700)))
    return p


def with_intercept(first: Floats, *others: Floats) -> Floats:
    """Stack terms of shape (repeats, rows) into a design."""
    return np.stack([np.ones_like(first), first, *others], axis=1)


def linear(coefficients: Floats, design: Floats) -> Floats:
    # A matrix product rounds its last rows differently, which would split identical patients.
    scores: Floats = np.einsum("rt,rtn->rn", coefficients, design)
    return scores


def derivatives(
    coefficients: Floats,
    design: Floats,
    y: Floats,
    precision: Floats,
    centre: Floats,
    offset: Floats | None = None,
    w: Floats | None = None,
) -> tuple[Floats, Floats, Floats]:
    """The summed log loss plus ½ Σ precision (coefficient − centre)², its gradient and Hessian."""
    eta = (coefficients[:, None, :] @ design)[:, 0]  # faster than `linear`
    if offset is not None:
        eta += offset
    tail = np.exp(-np.abs(eta))
    larger = 1 / (1 + tail)
    smaller = tail * larger
    # Written from the side that eta favours, no term cancels on separable data.
    miss = ~np.signbit(eta) - y
    residual = miss - np.copysign(smaller, eta)
    distance = coefficients - centre
    pull = precision * distance
    excess, curvature = np.log1p(tail), larger * smaller
    if w is not None:
        miss, excess, residual, curvature = w * miss, w * excess, w * residual, w * curvature

    loss = np.vecdot(miss, eta) + excess.sum(axis=1) + 0.5 * np.vecdot(pull, distance)
    gradient = (design @ residual[:, :, None])[:, :, 0] + pull
    hessian = _cross_products(design * curvature[:, None, :], design)
    diagonal = np.einsum("rii->ri", hessian)
    # Collinear terms would be singular in floating point. This alters the steps, not the optimum.
    diagonal += precision + 1e-12 * diagonal + 1e-30
    return loss, gradient, hessian


def fit_logistic(
    design: Floats,
    y: Floats,
    precision: Floats,
    centre: Floats | None = None,
    offset: Floats | None = None,
    w: Floats | None = None,
) -> Floats:
    """Minimise the loss of `derivatives`; return coefficients of shape (repeats, terms).

    Each repeat stops on its own, so its answer does not depend on the rest of the batch.
    """
    if centre is None:
        centre = np.zeros(design.shape[:2])
    point = _starting_point(design, y, precision, centre, offset, w)
    solution = np.empty_like(point)
    active = np.arange(len(point))
    best, step = np.full(len(point), np.inf), np.zeros_like(point)

    for _ in range(MAX_STEPS):
        trial = point - step
        loss, gradient, hessian = derivatives(trial, design, y, precision, centre, offset, w)
        newton = np.asarray(np.linalg.solve(hessian, gradient[:, :, None])[:, :, 0], np.float64)
        promised = np.vecdot(gradient, newton)
        # Newton's step falls short while the classes are still being pulled apart. Lengthen it by
        # the share of the loss that it promises to remove, which vanishes near the optimum.
        # A doubled step would bounce between the two sides of a quadratic, hence the limit.
        newton *= 1 + np.minimum(promised / (loss + 1e-300), 0.5)[:, None]
        accepted = loss <= best * (1 + 1e-12)
        if accepted.all():
            point, best, step = trial, loss, newton
        else:
            point = np.where(accepted[:, None], trial, point)
            best = np.where(accepted, loss, best)
            step = np.where(accepted[:, None], newton, step / 4)

        done = accepted & (promised <= TOLERANCE * loss)
        if done.any():
            solution[active[done]] = (point - step)[done]
            if done.all():
                return solution
            # Separable sets need several times the steps of the rest, so carry only them.
            left = ~done
            active, point, best, step = active[left], point[left], best[left], step[left]
            design, y, centre = design[left], y[left], centre[left]
            offset, w = _part(offset, left), _part(w, left)
    raise InputError(f"logistic regression did not converge in {MAX_STEPS} steps")


def fit_rising(
    design: Floats,
    y: Floats,
    precision: Floats,
    centre: Floats | None = None,
    w: Floats | None = None,
) -> Floats:
    """Fit with no negative slope: drop the most negative term and refit, until none is left."""
    if centre is None:
        centre = np.zeros(design.shape[:2])
    coefficients = fit_logistic(design, y, precision, centre, w=w)
    kept = np.ones_like(coefficients)
    for _ in range(design.shape[1] - 1):
        falling = np.flatnonzero(coefficients[:, 1:].min(axis=1) < 0)
        if falling.size == 0:
            break
        kept[falling, 1 + coefficients[falling, 1:].argmin(axis=1)] = 0
        mask = kept[falling]
        coefficients[falling] = mask * fit_logistic(
            design[falling] * mask[:, :, None],
            y[falling],
            precision,
            centre[falling] * mask,
            w=_part(w, falling),
        )
    return coefficients


def _cross_products(left: Floats, right: Floats) -> Floats:
    """Within each repeat, the sum over rows of each term on the left times each on the right."""
    if left.shape[1] <= FEW_TERMS:
        return np.asarray(np.vecdot(left[:, :, None], right[:, None]))
    return left @ right.transpose(0, 2, 1)


def _starting_point(
    design: Floats,
    y: Floats,
    precision: Floats,
    centre: Floats,
    offset: Floats | None,
    w: Floats | None,
) -> Floats:
    if offset is None and y.shape[1] >= WARM_START_ROWS:
        # A fit to a sample saves most passes over the rest. The added penalty keeps it sane
        # when the sample happens to be separable or to hold no events.
        rows = np.random.default_rng(0).integers(y.shape[1], size=y.shape[1] // 32)
        sample = design[:, :, rows], y[:, rows]
        return fit_logistic(*sample, precision / 32 + 0.01, centre, w=_part(w, np.s_[:, rows]))
    start = centre.copy()
    if precision[0] == 0:
        start[:, 0] = logit(np.average(y, 1, w)) - (
            0 if offset is None else np.average(offset, 1, w)
        )
    return start


def _part(values: Floats | None, index: Any) -> Floats | None:
    return None if values is None else values[index]

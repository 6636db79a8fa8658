"""The hypothesis that can take any shape: a base curve, with an offset in each band of risk.

From band to band the offset wanders and sometimes jumps, as a Markov chain on a grid. That is a
hidden Markov model with binomial outcomes, so the forward–backward algorithm (Rabiner, Proc. IEEE
1989) gives its exact posterior. Several chains are averaged, from calm to restless, and isotonic
regression makes the result rise. The model is ours.
"""

from functools import cache

import numpy as np
from scipy.linalg import expm
from scipy.special import softmax

from recal.numerics.checks import Floats, Integers
from recal.numerics.curves import spanned
from recal.numerics.isotonic import interpolate, pooled_until_rising
from recal.numerics.logistic import clip, is_saturated, logit, sigmoid
from recal.numerics.metrics import sums_by
from recal.numerics.offsets import NO_OFFSET, OFFSETS, log_likelihood_ratio, normal_prior

SHAPE_PRIOR = 0.04
MAX_BANDS = 256
# Over the whole range of risk: the grid steps that the offset wanders, and its number of jumps.
CHAINS = ((0, 4), (0, 24), (6, 1), (14, 2), (36, 6))
# Where a chain starts, and where it lands after a jump.
LANDING = 0.4 * NO_OFFSET + 0.45 * normal_prior(0.5) + 0.15 * normal_prior(1.5)
# Repeats pass along the chains in blocks, since one matrix product for each is twice as slow. The
# last block is padded: a product's rounding depends on its size, and a repeat's result must not.
BLOCK = 8
# No transition is less likely than 1e-30, so this many bands in a row cannot underflow.
RESCALE_EVERY = 8


def positions(p: Floats, w: Floats) -> Floats:
    """Each risk's place from 0 to 1, by which bands are cut. Equal risks share a place.

    It mixes the share of rows below it, their share of the information, and the risk itself, so
    that neither a rare outcome's few high risks nor a thin tail is lumped with the rest:

        place = 0.4 F(p) + 0.3 G(p) + 0.3 spanned(p),

    where F and G are mid-distribution functions, weighted by w and by w p (1 − p). This is ours.
    Risks beyond the clip count as equal, since no map on the logit can tell them apart.
    """
    p = clip(p)
    order = np.argsort(p, axis=1, kind="stable")
    p, w = (np.take_along_axis(values, order, axis=1) for values in (p, w))
    information = w * (p * (1 - p) + 1e-12)
    mass = 0.4 * w / w.sum(axis=1, keepdims=True)
    mass += 0.3 * information / information.sum(axis=1, keepdims=True)
    after = mass.cumsum(axis=1)
    changes = np.diff(p, axis=1, prepend=-1, append=2) != 0
    start = np.maximum.accumulate(np.where(changes[:, :-1], after - mass, 0), axis=1)
    end = np.minimum.accumulate(np.where(changes[:, 1:], after, 1)[:, ::-1], axis=1)[:, ::-1]
    place = np.empty_like(p)
    # The nudge keeps round shares off a band's edge, where rounding would decide.
    np.put_along_axis(place, order, (start + end) / 2 + 0.3 * spanned(p) + 1e-7, axis=1)
    return place.clip(0, 1 - 1e-9)


def fit_shape(
    p: Floats, y: Floats, w: Floats, bases: list[Floats], base_log_factors: Floats
) -> tuple[dict[str, Floats], Floats]:
    """Knots, levels and their spread, all in logits, and the log Bayes factor against the identity.

    `bases` are risks for the same rows, each with its own log Bayes factor. Every pair of a chain
    and a base has equal prior weight, so the result's Bayes factor is the mean of B(chain | base)
    B(base). A band's level is its posterior mean risk, and its spread the posterior deviation of
    its logit. There are 2 √n bands.
    """
    bands = int(np.clip(2 * np.sqrt(w.sum(axis=1).max().round(6)), 4, MAX_BANDS))
    p = clip(p)
    band = _cut_into_bands(p, w, bands)
    size, events = (sums_by(band, values, bands) for values in (w, w * y))
    divisor = np.where(size > 0, size, 1)
    base = np.stack([sums_by(band, w * risks, bands) / divisor for risks in bases], axis=1)

    ratio = log_likelihood_ratio(
        size[:, None, :, None], events[:, None, :, None], base[..., None], OFFSETS
    )
    posterior, log_factor = _forward_backward(ratio)
    joint = log_factor + base_log_factors[:, None] - np.log(len(CHAINS) * len(bases))
    posterior = np.einsum("rcb,rcbno->rbno", softmax(joint, axis=(1, 2)), posterior)

    scores = logit(base)[..., None] + OFFSETS
    risk, score, square = (
        np.vecdot(posterior, values).sum(axis=1) for values in (sigmoid(scores), scores, scores**2)
    )
    spread = np.sqrt(np.maximum(square - score**2, 0))
    overall_log_factor = np.logaddexp.reduce(joint.reshape(len(p), -1), axis=1)
    return _rising(size, _mean_logits(p, w, band, bands), risk, spread), overall_log_factor


def shape_scores(knots: Floats, levels: Floats, p: Floats) -> Floats:
    """The logit of the new risk: linear between knots, and keeping its offset beyond them."""
    score = logit(p)
    beyond: Floats = score - score.clip(knots[:, :1], knots[:, -1:])
    return interpolate(score, knots, levels) + beyond


def _cut_into_bands(p: Floats, w: Floats, bands: int) -> Integers:
    """Each row's band. The lowest and the highest risk have a band to themselves, if saturated.

    Beyond its last knots the shape has a slope of 1. A saturated band can be many logits wide, so
    the rows at its far end would get risks near 0 or 1, whatever their outcomes.
    """
    lowest = p.min(axis=1, where=w > 0, initial=0.5, keepdims=True)
    highest = p.max(axis=1, where=w > 0, initial=0.5, keepdims=True)
    low_apart, high_apart = is_saturated(lowest), is_saturated(highest)
    band: Integers = (positions(p, w) * bands).astype(np.int64)
    band = band.clip(np.where(low_apart, 1, 0), np.where(high_apart, bands - 2, bands - 1))
    band[low_apart & (p <= lowest)] = 0
    band[high_apart & (p >= highest)] = bands - 1
    return band


def _mean_logits(p: Floats, w: Floats, band: Integers, bands: int) -> Floats:
    """The logit of each band's mean risk, ln(Σ w p / Σ w (1 − p)), and 0 for an empty band.

    Taking the mean first would round away the distance from 1 of many saturated risks.
    """
    events, others = (sums_by(band, w * risks, bands) for risks in (p, 1 - p))
    return np.log(np.divide(events, others, out=np.ones_like(events), where=events * others > 0))


def _forward_backward(ratio: Floats) -> tuple[Floats, Floats]:
    """From log likelihood ratios of shape (repeats, bases, bands, offsets), for each chain.

    With likelihoods L and transition matrix T, and products taken offset by offset:

        α(b) = (α(b − 1) T) L(b) / c(b)        from α(0) = LANDING L(0) / c(0)
        β(b − 1) = T (β(b) L(b)) / c(b)        from β = 1 at the last band

    At the last band, and at every few before it, c(b) makes α(b) sum to 1. Elsewhere it is 1. The
    posterior is α β, of shape (repeats, chains, bases, bands, offsets), and the log Bayes factor is
    Σ ln c. Both are returned.
    """
    repeats, bases, bands, offsets = ratio.shape
    peak = ratio.max(axis=3, keepdims=True)
    likelihood = np.ones((bands, repeats + -repeats % BLOCK, bases, offsets))
    likelihood[:, :repeats] = np.moveaxis(np.exp(ratio - peak), 2, 0)
    likelihood = likelihood.reshape(bands, -1, BLOCK * bases, offsets)
    forward, backward = (matrices[:, None] for matrices in _transitions(bands))
    states = np.empty((bands, len(CHAINS), *likelihood.shape[1:]))
    scales = np.ones((*states.shape[:-1], 1))
    rescaled = range(bands - 1, -1, -RESCALE_EVERY)
    predicted = LANDING
    for band in range(bands):
        np.multiply(predicted, likelihood[band], out=states[band])
        if band in rescaled:
            scales[band] = states[band].sum(axis=-1, keepdims=True)
            states[band] /= scales[band]
        predicted = states[band] @ forward
    later = np.ones_like(states[0])
    for band in reversed(range(bands)):
        states[band] *= later
        later *= likelihood[band]
        if band in rescaled:
            later /= scales[band]
        later = later @ backward

    def by_repeat(values: Floats) -> Floats:
        unblocked = values.reshape(bands, len(CHAINS), -1, bases, values.shape[-1])
        return unblocked[:, :, :repeats].transpose(2, 1, 3, 0, 4)

    # Copied into the usual order, since the order of a later sum follows that of the memory.
    log_scale = by_repeat(np.log(scales).cumsum(axis=0))[..., -1, 0].copy()
    return by_repeat(states), log_scale + peak[..., 0].sum(axis=2)[:, None]


@cache
def _transitions(bands: int) -> tuple[Floats, Floats]:
    """Each chain's transition matrix from one band to the next, exp(Q / bands), and its transpose.

    The generator Q moves one step either way at the rate steps² / 2, which is a random walk of
    variance steps² over the whole range. At the rate `jumps`, it draws afresh from LANDING.
    """
    states = len(OFFSETS)
    wander = np.eye(states, k=1) + np.eye(states, k=-1)
    wander -= np.diag(wander.sum(axis=1))
    jump = LANDING - np.eye(states)
    rates = np.array([steps**2 / 2 * wander + jumps * jump for steps, jumps in CHAINS])
    forward = np.maximum(expm(rates / bands), 1e-30)
    return forward, forward.transpose(0, 2, 1).copy()


def _rising(size: Floats, scores: Floats, risk: Floats, spread: Floats) -> dict[str, Floats]:
    """The bands' risks after isotonic regression, weighted by size. Empty bands are dropped."""
    # Each repeat's bands in use, and then its last one again as padding.
    used = (size > 0).sum(axis=1, keepdims=True)
    places = np.minimum(np.arange(max(2, used.max())), used - 1)
    bands = np.take_along_axis(np.argsort(size == 0, axis=1, kind="stable"), places, axis=1)
    scores, levels, spread = (
        np.take_along_axis(values, bands, axis=1)
        for values in (scores, pooled_until_rising(risk, size), spread)
    )
    # Rounding can put the means of two close bands out of order.
    knots = np.maximum.accumulate(scores, axis=1)
    return {"shape_knots": knots, "shape_levels": logit(levels), "shape_spread": spread}

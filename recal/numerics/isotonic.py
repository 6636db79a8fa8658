"""Isotonic regression: the non-decreasing q with least Σ w (y − q)², by pooling violators.

Weighted rows go to SciPy. Unweighted binary outcomes have a solver of their own, which takes all
the study's repeats at once and so is faster, and which compares rates exactly, as integers.
"""

from collections.abc import Sequence

import numpy as np

from recal.numerics.checks import Floats, Integers


def fit_isotonic(p: Floats, y: Floats) -> tuple[Floats, Floats]:
    """Return knots and levels of shape (repeats, knots), padded by repeating the last one."""
    repeats, rows = p.shape
    scores, outcomes = _sorted_together(p, y)
    events = np.concatenate([[0], np.cumsum(outcomes)])

    starts_block = np.concatenate([[True], scores[1:] != scores[:-1], [True]])
    starts_block[::rows] = True
    edges = _pool_violators(np.flatnonzero(starts_block), events, rows)

    levels = np.diff(events[edges]) / np.diff(edges)
    ends = np.stack([scores[edges[:-1]], scores[edges[1:] - 1]], axis=1).ravel()
    first = 2 * np.searchsorted(edges, np.arange(repeats + 1) * rows)
    places = np.minimum(first[:-1, None] + np.arange(np.diff(first).max()), first[1:, None] - 1)
    return ends[places], levels[places // 2]


def fit_weighted_isotonic(p: Floats, y: Floats, w: Floats) -> tuple[Floats, Floats]:
    """The same for weighted rows, whose rates cannot be compared exactly as integers."""
    from scipy.optimize import isotonic_regression  # slow to import

    fits = []
    for risks, outcomes, weights in zip(p, y, w, strict=True):
        used = weights > 0
        scores, tie = np.unique(risks[used], return_inverse=True)
        size, events = (np.bincount(tie, v[used]) for v in (weights, weights * outcomes))
        fit = isotonic_regression(events / size, weights=size)
        ends = np.column_stack([fit.blocks[:-1], fit.blocks[1:] - 1]).ravel()
        fits.append((scores[ends], fit.x[ends].clip(0, 1)))
    knots, levels = zip(*fits, strict=True)
    return padded(knots), padded(levels)


def pooled_until_rising(values: Floats, weights: Floats) -> Floats:
    """The weighted fit to short sequences, one for each repeat. A value of no weight is left alone.

    Each pass pools every run of falling blocks, so there are at most as many passes as values.
    """
    used = weights > 0
    repeat, weight, total = np.nonzero(used)[0], weights[used], (weights * values)[used]
    starts = np.arange(len(repeat))
    while True:
        means = np.add.reduceat(total, starts) / np.add.reduceat(weight, starts)
        falls = (np.diff(means) < 0) & (np.diff(repeat[starts]) == 0)
        if not falls.any():
            break
        starts = starts[np.append(True, ~falls)]
    fitted = values.copy()
    fitted[used] = np.repeat(means, np.diff(starts, append=len(repeat)))
    return fitted


def padded(rows: Sequence[Floats]) -> Floats:
    """Stack rows of different lengths, by repeating the last value of each."""
    places = np.arange(max(2, *map(len, rows)))
    return np.array([row.take(places, mode="clip") for row in rows])


def interpolate(p: Floats, knots: Floats, levels: Floats) -> Floats:
    """Linear between knots and constant beyond them."""
    p = np.minimum(np.maximum(p, knots[:, :1]), knots[:, -1:])
    inner = knots[:, 1:-1]
    left = np.array([k.searchsorted(row, "right") for k, row in zip(inner, p, strict=True)])
    left += np.arange(len(p))[:, None] * knots.shape[1]
    start, low, high = knots.take(left), levels.take(left), levels.take(left + 1)
    width = knots.take(left + 1) - start
    # np.interp forms the slope first, which overflows when two knots are almost equal.
    share = (p - start) / np.where(width > 0, width, 1)
    risks: Floats = np.minimum(low + share * (high - low), high)
    return risks


def _sorted_together(p: Floats, y: Floats) -> tuple[Floats, Integers]:
    """Each repeat's risks in order, with their outcomes, flattened.

    It does what argsort and two look-ups would, several times faster. Non-negative floats order as
    their bits do, so each outcome can ride in a spare bit through one sort of plain integers.
    """
    bits = (p + 0.0).view(np.int64)  # adding 0.0 turns −0.0 into 0.0
    packed = np.sort(bits << 1 | y.astype(np.int64), axis=1).ravel()
    return (packed >> 1).view(np.float64), packed & 1


def _pool_violators(edges: Integers, events: Integers, rows: int) -> Integers:
    """Remove block edges until event rates rise within each repeat.

    Violators may be pooled in any order. Whole-array passes do the bulk, but a staircase can make
    them gain one block a pass, so a single sweep finishes once they stop paying. Rates are compared
    as integer cross-products, which is exact.
    """
    while True:
        size, total = np.diff(edges), np.diff(events[edges])
        keep = np.ones(len(edges), dtype=bool)
        keep[1:-1] = total[:-1] * size[1:] < total[1:] * size[:-1]
        keep[edges.searchsorted(np.arange(0, edges[-1], rows))] = True
        edges = edges[np.flatnonzero(keep)]
        if len(edges) == len(keep):
            return edges
        if len(edges) > 0.99 * len(keep):
            break

    stack = [(0, 0)]
    for edge, count in zip(edges[1:].tolist(), events[edges[1:]].tolist(), strict=True):
        while stack[-1][0] % rows:
            (start, before), (middle, between) = stack[-2:]
            if (between - before) * (edge - middle) < (count - between) * (middle - start):
                break
            stack.pop()
        stack.append((edge, count))
    return np.array([edge for edge, _ in stack])

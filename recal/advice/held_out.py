"""What a map would do for patients who did not fit it, by cross-validation."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from recal.advice.bands import even_bands
from recal.numerics.anchored import Anchored
from recal.numerics.checks import Floats, Integers
from recal.numerics.maps import Isotonic, Platt
from recal.numerics.randomness import stream
from recal.numerics.rows import Rows

# Rows dealt for the forecasts. Larger sets vary less, so they need fewer replays.
BUDGET = 20_000
CELLS = 2048


@dataclass(frozen=True)
class Decision:
    """Treating everyone whose risk reaches `threshold`, as given and `_after` the anchored map.

    The figures after are cross-validated. `moved_up` and `moved_down` count the patients whom the
    map takes across the threshold.
    """

    threshold: float
    net_benefit: float
    net_benefit_after: float
    net_benefit_treat_all: float
    sensitivity: float | None
    sensitivity_after: float | None
    specificity: float | None
    specificity_after: float | None
    moved_up: int
    moved_down: int


def plain_change(rows: Rows) -> dict[str, float]:
    """The change in Brier score from plain Platt and isotonic, by repeated ten-fold validation."""
    (cells,) = even_bands(rows, CELLS)
    each, replays = rows.evidence / rows.count, int(np.clip(BUDGET // len(rows.p), 1, 10))
    held = np.array(
        [
            [np.bincount(cells.index, each * count * v) for v in (rows.y, 1 - rows.y)]
            for replay in range(replays)
            for count in _held_counts(rows, 10, replay)
        ]
    )
    rest = np.maximum(held.sum(axis=0) / replays - held, 0)
    rest[rest < 1e-9 * each.max()] = 0  # what rounding leaves of an empty cell
    # A set with one class leaves the model as it is.
    usable = rest.sum(axis=2).min(axis=1) > 0
    if not usable.any():
        return {"platt": 0.0, "isotonic": 0.0}
    held, rest = held[usable], rest[usable]
    p, w = np.tile(cells.predicted, (len(rest), 1)), rest.sum(axis=1)
    rate = rest[:, 0] / np.where(w > 0, w, 1)
    changes = {}
    for plain in (Platt(), Isotonic()):
        q = plain.predict_batch(plain.fit_batch(p, rate, w), p)
        change = held[:, 0] * ((1 - q) ** 2 - (1 - p) ** 2) + held[:, 1] * (q**2 - p**2)
        changes[plain.name] = float(change.sum() / replays / cells.size.sum())
    return changes


def decisions(rows: Rows, thresholds: Sequence[float]) -> tuple[Decision, ...]:
    if not len(thresholds):
        return ()
    row, count, after = _cross_validated(rows)
    p, y, weight = rows.p[row], rows.y[row], count * (rows.weight / rows.count)[row]
    events, others = weight * y / weight.sum(), weight * (1 - y) / weight.sum()

    def benefit(treated: Floats, threshold: float) -> float:
        return float(events @ treated - others @ treated * threshold / (1 - threshold))

    def share(among: Floats, chosen: Floats) -> float | None:
        return float(among @ chosen / among.sum()) if among.any() else None

    found = []
    for threshold in thresholds:
        before, now = ((risks >= threshold).astype(np.float64) for risks in (p, after))
        found.append(
            Decision(
                threshold=threshold,
                net_benefit=benefit(before, threshold),
                net_benefit_after=benefit(now, threshold),
                net_benefit_treat_all=benefit(np.ones(len(p)), threshold),
                sensitivity=share(events, before),
                sensitivity_after=share(events, now),
                specificity=share(others, 1 - before),
                specificity_after=share(others, 1 - now),
                moved_up=int(count @ (now > before)),
                moved_down=int(count @ (now < before)),
            )
        )
    return tuple(found)


def net_benefit_curves(rows: Rows, thresholds: Floats) -> list[Floats]:
    """At each threshold, as given and after the anchored map."""
    row, count, after = _cross_validated(rows)
    y, weight = rows.y[row], count * (rows.weight / rows.count)[row] / rows.weight.sum()
    curves = []
    for risks in (rows.p[row], after):
        passed = thresholds.searchsorted(risks, "right")
        events, others = (
            np.bincount(passed, weight * v, len(thresholds) + 1)[::-1].cumsum()[-2::-1]
            for v in (y, 1 - y)
        )
        curves.append(events - others * thresholds / (1 - thresholds))
    return curves


def _cross_validated(rows: Rows) -> tuple[Integers, Floats, Floats]:
    """Row, count and anchored risk, for the patients that each of five folds holds out."""
    parts = []
    for count in _held_counts(rows, 5):
        held, rest = np.flatnonzero(count), rows.evidence * (1 - count / rows.count)
        risks = rows.p[held]
        if rest.any():
            others = replace(rows.as_plain(), count=rest)
            risks = Anchored().fit_rows(others).predict_rows(rows)[held]
        parts.append((held, count[held], risks))
    row, count, risks = map(np.concatenate, zip(*parts, strict=True))
    return row.astype(np.int64), count, risks


def _held_counts(rows: Rows, folds: int, replay: int = 0) -> Iterator[Floats]:
    """How many of each row's patients fall in each fold. A patient's rows stay together."""
    generator = stream(0, "folds", replay)
    if rows.patient is not None or rows.n == len(rows.p):
        unit = np.arange(len(rows.p)) if rows.patient is None else rows.patient
        chosen = (generator.permutation(unit.max() + 1) % folds)[unit]
        yield from (rows.count * (chosen == fold) for fold in range(folds))
        return
    left = rows.count.astype(np.int64)
    for remaining in range(folds, 0, -1):
        held = generator.binomial(left, 1 / remaining)
        left = left - held
        yield held.astype(np.float64)

"""A verdict for each site or subgroup, and what the groups mean for the whole."""

from dataclasses import dataclass, replace

import numpy as np

from recal.advice.diagnostics import Estimate, clopper_pearson, observed_to_expected
from recal.advice.judgement import Judgement, judge
from recal.advice.settled import NEGLIGIBLE
from recal.numerics.anchored import Anchored, weighted_quantiles
from recal.numerics.checks import Floats
from recal.numerics.logistic import CLIP, logit, sigmoid
from recal.numerics.metrics import totals
from recal.numerics.offsets import OFFSETS
from recal.numerics.pooling import Z95
from recal.numerics.rows import Rows
from recal.numerics.sites import Sites
from recal.phrases import listed

# The chance of a gain that a group's `update` needs: higher than for one model, as there are many.
CONFIDENCE = 0.9
# From this chance of a gain in any group, the whole is not told to keep.
SUSPICION = 0.7
# No group with fewer patients than this can show that it is right.
FEWEST_TO_KEEP = 1200


@dataclass(frozen=True)
class GroupAdvice:
    """`observed_to_expected` is from the group's own rows, and `pooled` borrows from the others.

    The first is None if nobody in the group was followed as far as the horizon.
    """

    verdict: str
    n: int
    events: int
    observed_to_expected: Estimate | None
    pooled: Estimate
    expected_gain: float


@dataclass(frozen=True)
class Differences:
    """The chance that groups differ at all, and the O/E to expect at a new one, with 95% limits."""

    chance: float
    new_group: Estimate


@dataclass(frozen=True)
class Grouped:
    """`groups` runs from the most to gain to the least. `gain` is for the whole, by Brier score."""

    verdict: str
    groups: dict[str, GroupAdvice]
    differences: Differences
    gain: Estimate
    warnings: list[str]


@dataclass(frozen=True)
class _Record:
    """One group's advice, the variance of its gain, and the chance of a material gain."""

    advice: GroupAdvice
    variance: float
    chance: float


def judge_groups(rows: Rows, sites: Sites, mapped: Floats, common: Judgement) -> Grouped:
    """`mapped` has each row's risk from its group's map, and `common` ignores the groups."""
    size = totals(np.asarray(rows.group), rows.evidence)
    # The grid takes the common curve as known, so its own uncertainty is added.
    rate = rows.mean(rows.y)
    common_error = float(np.sqrt(max(1 - rate, 0) / max(rate * size.sum(), 1)))
    new_group = _at_a_new_group(sites, common_error)
    records = _pooled_records(rows, sites, mapped, new_group, common_error)
    if common.backwards:
        records = [replace(r, advice=replace(r.advice, verdict="undecided")) for r in records]

    backwards = []
    for group in np.union1d(np.flatnonzero(size >= FEWEST_TO_KEEP), sites.misfits).tolist():
        own = rows.of_group(group)
        alone = judge(own)
        if group in sites.misfits:
            records[group] = _alone(records[group], own, alone)
        elif alone.verdict == "keep":
            records[group] = _Record(replace(records[group].advice, verdict="keep"), 0, 0)
        backwards += [repr(rows.group_labels[group])] * (alone.backwards and not common.backwards)

    share = size / size.sum()
    gain = float(share @ [record.advice.expected_gain for record in records])
    within = Z95 * np.sqrt(share**2 @ [record.variance for record in records])
    margin = float(np.hypot(within, (common.gains.high[0] - common.gains.low[0]) / 2))
    differ = 1.0 if sites.misfits.size and len(size) > 1 else sites.chance_of_difference
    ranked = sorted(
        zip(rows.group_labels, (record.advice for record in records), strict=True),
        key=lambda item: (item[1].verdict != "update", -item[1].expected_gain),
    )
    warning = f"The model ranks patients backwards in {listed(backwards)}. Check the coding there."
    return Grouped(
        verdict=_whole(common, records, gain, differ, in_doubt=bool(backwards)),
        groups=dict(ranked),
        differences=Differences(differ, new_group),
        gain=Estimate(gain, gain - margin, gain + margin),
        warnings=[warning] if backwards else [],
    )


def clearly_differ(rows: Rows) -> bool:
    """Whether calibration surely differs between the groups, and by enough to matter."""
    fitted = Anchored().fit_rows(replace(rows, group=None, group_labels=()))
    common = fitted.predict(rows.p)
    sites = fitted.fit_groups(rows)
    moved = rows.mean((fitted.predict_rows(rows) - common) ** 2)
    sure = sites.chance_of_difference > 0.995 or sites.misfits.size > 0
    return sure and moved > NEGLIGIBLE * rows.mean((common - rows.y) ** 2)


def _whole(
    common: Judgement, records: list[_Record], gain: float, differ: float, in_doubt: bool
) -> str:
    material = gain > NEGLIGIBLE * common.gains.scores[0]
    if common.backwards:
        return "undecided"
    if any(record.advice.verdict == "update" for record in records):
        return "update"
    if in_doubt:
        return "undecided"
    if material and differ > 0.97:
        return "update"
    suspect = material or any(record.chance >= SUSPICION for record in records)
    return "undecided" if common.verdict == "keep" and suspect else common.verdict


def _pooled_records(
    rows: Rows, sites: Sites, mapped: Floats, new_group: Estimate, common_error: float
) -> list[_Record]:
    group, w, cells = np.asarray(rows.group), rows.evidence, sites.cells
    size, events, expected, squares = (
        totals(group, w * v) for v in (1, rows.y, rows.p, (rows.p - rows.y) ** 2)
    )
    seen, seen_events = (totals(group, rows.count * v) for v in (1, rows.y))
    mean_risk = totals(group, rows.presence * rows.p) / totals(group, rows.presence)
    # Under true risks q, the fall in Brier score is the sum of (p − m)(p + m − 2q).
    gains = cells.sums_of_risk(totals(cells.index, 2 * w * (mapped - rows.p)))
    gains += totals(group, w * (rows.p**2 - mapped**2))[:, None, None, None]
    true_events = cells.sums_of_risk(cells.size)

    records = []
    for g, belief in enumerate(sites.posterior):
        counts = int(seen[g]), int(seen_events[g])
        if size[g] == 0:
            nothing = GroupAdvice("undecided", *counts, None, new_group, 0.0)
            records.append(_Record(nothing, 0, 0))
            continue
        gain = float((belief * gains[g]).sum())
        chance = float(belief[gains[g] > 0].sum()) * (gain > NEGLIGIBLE * squares[g])
        rate = clopper_pearson(min(float(events[g] / size[g]), 1), size[g])
        advice = GroupAdvice(
            "update" if chance >= CONFIDENCE else "undecided",
            *counts,
            observed_to_expected=Estimate(*(end / max(float(mean_risk[g]), CLIP) for end in rate)),
            pooled=_summarised(true_events[g] / max(expected[g], CLIP), belief, common_error),
            expected_gain=gain / float(size[g]),
        )
        variance = float((belief * (gains[g] - gain) ** 2).sum() / size[g] ** 2)
        records.append(_Record(advice, variance, chance))
    return records


def _alone(record: _Record, own: Rows, alone: Judgement) -> _Record:
    """A group that was set apart is judged as any one model is."""
    gains = alone.gains
    advice = replace(
        record.advice,
        verdict=alone.verdict,
        pooled=observed_to_expected(own),
        expected_gain=float(gains.expected[0]),
    )
    variance = float((gains.high[0] - gains.low[0]) / (2 * Z95)) ** 2
    return _Record(advice, variance, float(alone.verdict != "keep"))


def _at_a_new_group(sites: Sites, common_error: float) -> Estimate:
    rates = np.average(sites.cells.base, axis=0, weights=sites.cells.size)
    # Spreading each offset's weight over its stretch of the grid keeps the limits from jumping.
    places = np.arange(len(OFFSETS))
    fine = np.interp((places[:, None] + np.linspace(-0.4, 0.4, 5)).ravel(), places, OFFSETS)
    ratios = sigmoid(logit(rates)[:, None] + fine) / max(sites.cells.mean_risk, CLIP)
    return _summarised(ratios, sites.new_site.sum(axis=2).repeat(5, axis=1) / 5, common_error)


def _summarised(ratios: Floats, belief: Floats, common_error: float) -> Estimate:
    mean = max(float((belief * ratios).sum()), CLIP)
    ends = weighted_quantiles(ratios.ravel(), belief.ravel(), np.array([0.025, 0.975]))
    low, high = np.hypot(np.log(np.maximum(ends, CLIP) / mean), Z95 * common_error).tolist()
    return Estimate(mean, mean * float(np.exp(-low)), mean * float(np.exp(high)))

"""A verdict for each site or subgroup, and what the groups mean for the whole."""

from dataclasses import dataclass, replace

import numpy as np

from recal.advice.diagnostics import Estimate, clopper_pearson
from recal.advice.judgement import Judgement, judge
from recal.advice.settled import MATERIAL, NEGLIGIBLE
from recal.numerics.anchored import Anchored, weighted_quantiles
from recal.numerics.checks import Floats
from recal.numerics.logistic import CLIP, logit, sigmoid
from recal.numerics.metrics import totals
from recal.numerics.offsets import OFFSETS
from recal.numerics.pooling import Z95
from recal.numerics.rows import Rows
from recal.numerics.sites import Sites

# Higher than for one model, since many groups are judged at once.
CONFIDENCE = 0.9
# No group with fewer patients than this can show that it is right.
FEWEST_TO_KEEP = 1000
ENDS = np.array([0.025, 0.975])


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


def judge_groups(rows: Rows, sites: Sites, mapped: Floats, common: Judgement) -> Grouped:
    """`mapped` has each row's risk from its group's map, and `common` ignores the groups."""
    group, w, cells = np.asarray(rows.group), rows.evidence, sites.cells
    size, events, expected, squares = (
        np.maximum(np.bincount(group, w * v), 1e-300)
        for v in (1, rows.y, rows.p, (rows.p - rows.y) ** 2)
    )
    belief = sites.posterior.reshape(len(size), -1)
    # Under true risks q, the fall in Brier score is the sum of (p − m)(p + m − 2q).
    gains = cells.sums_of_risk(totals(cells.index, 2 * w * (mapped - rows.p)))
    gains = gains.reshape(belief.shape) + np.bincount(group, w * (rows.p**2 - mapped**2))[:, None]
    gain = np.vecdot(belief, gains)
    helps = (np.vecdot(belief, gains > 0) >= CONFIDENCE) & (gain > NEGLIGIBLE * squares)
    helps &= not common.backwards
    alone = {g: judge(rows.of_group(g)) for g in np.flatnonzero(size >= FEWEST_TO_KEEP).tolist()}
    kept = [g for g, one in alone.items() if one.verdict == "keep"]
    verdicts = np.where(helps, "update", "undecided")
    verdicts[kept] = "keep"

    # The grid takes the common curve as known, so its own uncertainty is added.
    common_error = np.sqrt(max(1 - rows.mean(rows.y), 0) / max(events.sum(), 1))
    ratios = (
        cells.sums_of_risk(cells.size).reshape(belief.shape) / np.maximum(expected, CLIP)[:, None]
    )
    new_group = _at_a_new_group(sites, expected.sum() / size.sum(), common_error)
    seen, seen_events, present, predicted = (
        np.bincount(group, v)
        for v in (rows.count, rows.count * rows.y, rows.presence, rows.presence * rows.p)
    )
    advice = {}
    for g in np.lexsort((-gain / size, verdicts != "update")).tolist():
        known = size[g] > 1e-300
        rate = clopper_pearson(min(events[g] / size[g], 1) * (seen_events[g] > 0), size[g])
        mean_risk = max(predicted[g] / present[g], CLIP)
        advice[rows.group_labels[g]] = GroupAdvice(
            verdict=str(verdicts[g]),
            n=int(seen[g]),
            events=int(seen_events[g]),
            observed_to_expected=Estimate(*(float(end / mean_risk) for end in rate))
            if known
            else None,
            pooled=_summarised(ratios[g], belief[g], common_error) if known else new_group,
            expected_gain=float(gain[g] / size[g]),
        )

    total = float(gain.sum() / size.sum())
    within = Z95 * np.sqrt(np.vecdot(belief, (gains - gain[:, None]) ** 2).sum()) / size.sum()
    margin = float(np.hypot(within, (common.gains.high[0] - common.gains.low[0]) / 2))
    material = total > NEGLIGIBLE * common.gains.scores[0]
    # A large group may be off in a way that its offset and slope cannot mend.
    off_alone = any(
        one.backwards
        or ((one.gains.low > 0).all() and (one.gains.expected > MATERIAL * one.gains.scores).any())
        for one in alone.values()
    )
    verdict = common.verdict
    if "update" in verdicts or (
        material and sites.chance_of_difference > 0.95 and not common.backwards
    ):
        verdict = "update"
    elif verdict == "keep" and (material or off_alone):
        verdict = "undecided"
    differences = Differences(sites.chance_of_difference, new_group)
    return Grouped(verdict, advice, differences, Estimate(total, total - margin, total + margin))


def clearly_differ(rows: Rows) -> bool:
    """Whether calibration surely differs between the groups, and by enough to matter."""
    fitted = Anchored().fit_rows(replace(rows, group=None, group_labels=()))
    common = fitted.predict(rows.p)
    sites = fitted.fit_groups(rows)
    moved = rows.mean((fitted.predict_rows(rows) - common) ** 2)
    sure = sites is not None and sites.chance_of_difference > 0.99
    return sure and moved > NEGLIGIBLE * rows.mean((common - rows.y) ** 2)


def _at_a_new_group(sites: Sites, expected: float, common_error: float) -> Estimate:
    cells = sites.cells
    rates = np.average(cells.base, axis=0, weights=cells.size)
    ratios = sigmoid(logit(rates)[:, None] + OFFSETS) / max(expected, CLIP)
    return _summarised(ratios.ravel(), sites.new_site.sum(axis=2).ravel(), common_error)


def _summarised(ratios: Floats, belief: Floats, common_error: float) -> Estimate:
    mean = max(float(belief @ ratios), CLIP)
    reach = np.log(np.maximum(weighted_quantiles(ratios, belief, ENDS), CLIP) / mean)
    low, high = np.hypot(reach, Z95 * common_error).tolist()
    return Estimate(mean, mean * float(np.exp(-low)), mean * float(np.exp(high)))

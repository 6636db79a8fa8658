"""The verdict in patients' terms: which way the risks are wrong, for whom, and by how much."""

from typing import TYPE_CHECKING

import numpy as np

from recal.advice.evidence import losses
from recal.advice.mapping import Band
from recal.advice.settled import NEGLIGIBLE
from recal.numerics.logistic import logit
from recal.phrases import counted, frequency, percent, risk

if TYPE_CHECKING:
    from recal.advice.result import Advice

# Below this AUC a model hardly tells patients apart, however well it is calibrated.
WEAK_AUC = 0.6


def reason(advice: "Advice") -> str:
    parts = {"update": _update, "keep": _keep, "undecided": _undecided}[advice.verdict](advice)
    if advice.ragged and not advice.backwards:
        parts.append(
            "Some narrow bands of risk are clearly wrong in a way that no rising map can mend. "
            "Look for a default score, or for levels of a score that are out of order."
        )
    if advice.auc is not None and advice.auc < WEAK_AUC and not advice.backwards:
        parts.append(
            f"The model hardly tells patients apart here (AUC {advice.auc:.2f}), and the map "
            "cannot change that."
        )
    return " ".join(parts)


def overall(advice: "Advice") -> str:
    event = "the event" if advice.horizon is None else f"the event by time {advice.horizon:g}"
    observed, expected = advice.observed_risk.value, advice.expected_risk
    return f"Overall, patients were told {risk(expected)}, and {frequency(observed)} had {event}."


def _update(advice: "Advice") -> list[str]:
    weights = advice.map.weights
    in_common = not advice.groups or weights["identity"] + weights["tails"] < 0.2
    fault = _fault_by_risk(advice) if in_common else []
    if advice.differences and (advice.differences.chance > 0.9 or not in_common):
        fault += _fault_by_group(advice)
    share = advice.expected_gain / advice.brier
    if share < NEGLIGIBLE:
        return [*fault, "The map corrects this, though few patients' risks move far."]
    return [*fault, f"The map should cut the error (Brier score) by {percent(share)}."]


def _fault_by_risk(advice: "Advice") -> list[str]:
    def stake(band: Band) -> float:
        new, old = np.array(band.recalibrated), np.array(band.predicted)
        agrees = (band.observed.value - old) * (new - old) > 0
        return float(band.n * (losses(new, old) - losses(new, new))[1] * agrees)

    if advice.map.weights["tails"] > 0.5:
        return _fault_in_the_tails(advice)
    most = max(map(stake, advice.bands))
    wrong = [band for band in advice.bands if stake(band) > 0.15 * most]
    low = [band for band in wrong if band.recalibrated > band.predicted]
    high = [band for band in wrong if band.recalibrated < band.predicted]
    everyone = sum(band.n for band in wrong) > advice.n / 2
    if everyone and low and high and low[-1].high < high[0].low:
        way = "too extreme: low risks are too low, and high risks too high"
    elif everyone and low and high and high[-1].high < low[0].low:
        way = "too cautious: low risks are too high, and high risks too low"
    elif bool(low) == bool(high):
        way = "too low for some patients and too high for others"
    else:
        way = f"too {'low' if low else 'high'}{'' if everyone else ' for some patients'}"
    examples = [_example(max(side, key=stake)) for side in (low, high) if side]
    if len(examples) < 2 and abs(advice.observed_to_expected.value - 1) > 0.1:
        examples.append(overall(advice))
    return [f"The risks are {way}.", *examples]


def _fault_in_the_tails(advice: "Advice") -> list[str]:
    rows = advice.rows
    moved = logit(advice.map.predict(rows.p)) - logit(rows.p)
    sentences = ["The most extreme risks are too extreme."]
    for tail, side, edge in ((moved > 0.5, "less", np.max), (moved < -0.5, "more", np.min)):
        weight = rows.weight * tail
        if weight.any() and 0 < (rate := float(weight @ rows.y / weight.sum())) < 1:
            sentences.append(
                f"Of {counted(rows.count[tail].sum(), 'patient')} told {risk(edge(rows.p[tail]))} "
                f"or {side}, {frequency(rate)} had the event."
            )
    return sentences


def _example(band: Band) -> str:
    told = risk(band.predicted)
    told = f"around {told}" if band.low < band.high and told[0].isdigit() else told
    happened = frequency(band.observed.value)
    return f"Of {counted(band.n, 'patient')} told {told}, {happened} had the event."


def _fault_by_group(advice: "Advice") -> list[str]:
    off = [(name, group) for name, group in advice.groups.items() if group.verdict == "update"]
    if not off:
        return ["Calibration differs between groups, though no one group is clearly off."]
    name, worst = off[0]
    how = f"with about {worst.pooled.value:.2f} times the events expected"
    if abs(worst.pooled.value - 1) < 0.1:
        how = "whose risks are too low for some patients and too high for others"
    return [
        f"Calibration differs between groups, and {len(off):,} of {len(advice.groups):,} "
        f"{'is' if len(off) == 1 else 'are'} clearly off. The furthest is {name!r}, {how}."
    ]


def _keep(advice: "Advice") -> list[str]:
    return [
        "The risks are about right.",
        overall(advice),
        f"No recalibration is likely to cut the error (Brier score) by even {NEGLIGIBLE:.1%}.",
    ]


def _undecided(advice: "Advice") -> list[str]:
    if advice.backwards:
        return [
            f"The model ranks these patients backwards (AUC {advice.auc:.2f}): those given higher "
            "risks had fewer events. The map cannot mend that, so find the cause first."
        ]
    if advice.ragged:
        return []
    if advice.more_rows == advice.more_rows_if_right:
        wait = f"Roughly {advice.more_rows:,} more rows would settle it."
    else:
        wait = (
            f"Roughly {advice.more_rows:,} more rows would settle it if the model is as far off "
            f"as it looks, and {advice.more_rows_if_right:,} if it is right."
        )
    return ["These patients do not show whether the risks are right.", overall(advice), wait]

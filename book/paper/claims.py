"""The manuscript's checkable claims, each with the criterion by which it is judged.

A claim is a function of one rerun. It returns the values to show and the checks to pass, and its
docstring is the criterion that the book prints. Triples are Platt / beta / isotonic.
"""

from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from paper.judging import Check, judge, near
from paper.reruns import Rerun
from paper.simulation import log_log_slope
from recal.display.labels import num
from recal.study.cohorts import bundled
from recal.study.scoring import PAPER_MAPS

Found = tuple[list[float], list[Check]]
MAPS = list(PAPER_MAPS)


class Claim(NamedTuple):
    statement: str
    published: str
    spec: str
    examine: Callable[[Rerun], Found]
    indivisible: bool
    simulated: bool


CLAIMS: list[Claim] = []


def claim(
    statement: str, published: str, spec: str, indivisible: bool = False, simulated: bool = False
) -> Callable[[Callable[[Rerun], Found]], None]:
    return lambda f: CLAIMS.append(Claim(statement, published, spec, f, indivisible, simulated))


def verdicts(reruns: Sequence[Rerun]) -> pd.DataFrame:
    """One row per claim. "This build" is the first rerun's value, with the spread over all."""
    rows = []
    for number, one in enumerate(CLAIMS, start=1):
        usable = [run for run in reruns if run.perfect is not None or not one.simulated]
        shown, checks = zip(*map(one.examine, usable), strict=True)
        verdict, share = judge(checks, one.indivisible)
        values = " / ".join(
            f"{num(value, one.spec)}\N{NO-BREAK SPACE}({num(error, one.spec.strip('+'))})"
            for value, error in zip(shown[0], np.std(shown, axis=0, ddof=1), strict=True)
        )
        rows.append(
            {
                "No.": number,
                "Claim": one.statement,
                "Published claim": one.published,
                "This build": values,
                "Verdict": verdict,
                "Seeds": np.nan if one.simulated else share,
                "Criterion": " ".join(str(one.examine.__doc__).split()),
            }
        )
    return pd.DataFrame(rows)


def _at(frame: Any, column: str, maps: Any, sizes: Any = slice(None)) -> Any:
    return frame[column].loc[maps, sizes]


def _by_map(frame: Any, column: str, size: int) -> list[float]:
    return [float(np.mean(_at(frame, column, name, size))) for name in MAPS]


def _all_near(values: Iterable[float], published: list[float], digits: int) -> list[Check]:
    return [near(*pair, digits) for pair in zip(values, published, strict=True)]


def _above(values: Iterable[float], bound: float = 0) -> list[Check]:
    return [Check(value, low=bound) for value in values]


def _below(values: Iterable[float], bound: float = 0) -> list[Check]:
    return [Check(value, high=bound) for value in values]


def _counted(checks: list[Check]) -> Found:
    return [sum(check.low < check.value < check.high for check in checks)], checks


@claim("At 25 rows every map raises the pooled ECE", "+0.024 / +0.025 / +0.034", "+.3f")
def _(run: Rerun) -> Found:
    """The three pooled changes match, and each interval lies above zero."""
    values, lows = (_by_map(run.pooled, column, 25) for column in ("estimate", "ci_low"))
    return values, _all_near(values, [0.024, 0.025, 0.034], 3) + _above(lows)


@claim("At 25 rows about two repeats in three are harmed", "65% / 68% / 72%", ".0%")
def _(run: Rerun) -> Found:
    """The three shares match."""
    values = _by_map(run.ece, "harmed", 25)
    return values, _all_near(values, [0.65, 0.68, 0.72], 2)


@claim("At 25 rows every map harms every cohort (cells harmed)", "24 of 24", ".0f")
def _(run: Rerun) -> Found:
    """Each of the 24 mean changes is above zero."""
    return _counted(_above(_at(run.ece, "change", MAPS, 25)))


@claim("Isotonic at 25 rows nearly doubles Pima's ECE (before / after)", "0.071 / 0.131", ".3f")
def _(run: Rerun) -> Found:
    """ECE and Brier score before and after (0.163, 0.191), the change (0.060) and the share
    harmed (96%) all match."""
    levels = [
        _at(frame, "level", name, 25)["pima"]
        for frame in (run.ece, run.brier)
        for name in ("none", "isotonic")
    ]
    change, harmed = (_at(run.ece, one, "isotonic", 25)["pima"] for one in ("change", "harmed"))
    checks = _all_near([*levels, change], [0.071, 0.131, 0.163, 0.191, 0.060], 3)
    return levels[:2], [*checks, near(harmed, 0.96, 2)]


@claim("That is the worst cell (Pima / the next)", "+0.060 / +0.061", "+.3f", indivisible=True)
def _(run: Rerun) -> Found:
    """Its change exceeds that of every other cell. One exception fails the claim."""
    changes = _at(run.ece, "change", MAPS)
    pima, others = changes["isotonic", 25, "pima"], changes.drop(("isotonic", 25, "pima"))
    return [pima, others.max()], _above(pima - others)


@claim("Harm falls with size for every map and cohort (steps that fall)", "63 of 63", ".0f")
def _(run: Rerun) -> Found:
    """The mean change falls at each doubling, for each map and cohort."""
    steps = _at(run.ece, "change", MAPS).groupby(["map", "cohort"]).diff().dropna()
    return _counted(_below(steps))


@claim("At 100 rows the pooled change is about zero", "within 0.002", "+.4f")
def _(run: Rerun) -> Found:
    """Each pooled change is within 0.002 of zero, and 40% to 60% of repeats are harmed."""
    values, shares = _by_map(run.pooled, "estimate", 100), _by_map(run.ece, "harmed", 100)
    return values, [Check(v, -0.002, 0.002) for v in values] + [Check(s, 0.4, 0.6) for s in shares]


@claim("At 200 rows Platt and isotonic significantly help (upper limits)", "below 0", "+.4f")
def _(run: Rerun) -> Found:
    """The upper limit of each pooled interval is below zero."""
    limits = list(_at(run.pooled, "ci_high", ["platt", "isotonic"], 200))
    return limits, _below(limits)


@claim("The Brier score agrees (isotonic at 200 rows: ECE / Brier)", "same sign", "+.4f")
def _(run: Rerun) -> Found:
    """For each map and size, the mean changes in ECE and in Brier score have the same sign."""
    ece, brier = (
        _at(frame, "change", MAPS).groupby(["map", "n_cal"]).mean()
        for frame in (run.ece, run.brier)
    )
    return [ece["isotonic", 200], brier["isotonic", 200]], _above(ece * brier)


@claim("Sets of 25 hold 5 to 10 events, and harm ends at 25 to 45 (the latter)", "25 to 45", ".0f")
def _(run: Rerun) -> Found:
    """Sets of 25 average 4.5 to 10.5 events in each cohort, and each map's straight line of change
    on log events crosses zero between 25 and 45."""
    lines = [
        np.polyfit(np.log(_at(run.ece, "events", name)), _at(run.ece, "change", name), 1)
        for name in MAPS
    ]
    zeros = [float(np.exp(-intercept / slope)) for slope, intercept in lines]
    counts = [Check(events, 4.5, 10.5) for events in _at(run.ece, "events", "none", 25)]
    return zeros, counts + [Check(zero, 25, 45) for zero in zeros]


@claim("Up to 50 rows, harm rises from Platt to beta to isotonic (at 50)", "in that order", "+.3f")
def _(run: Rerun) -> Found:
    """The pooled changes are in that order at 25 and at 50 rows."""
    small, larger = (_by_map(run.pooled, "estimate", size) for size in (25, 50))
    return larger, _above(b - a for values in (small, larger) for a, b in pairwise(values))


@claim("I² is above 0.9 at 25 rows, then collapses (at 200)", "0.00 / 0.62 / 0.61", ".2f")
def _(run: Rerun) -> Found:
    """I² matches at 25 rows (0.91, 0.91, 0.96), and is below 0.5 for each map at 100 and 200."""
    first, middle, last = (_by_map(run.pooled, "i_squared", size) for size in (25, 100, 200))
    return last, _all_near(first, [0.91, 0.91, 0.96], 2) + _below(middle + last, 0.5)


@claim("Prevalence explains the heterogeneity (R²)", "no figure", ".2f")
def _(run: Rerun) -> Found:
    """Across cohorts, the rarer class's share explains over half the variance of each map's change
    at 25 rows."""
    changes = _at(run.ece, "change", MAPS, 25).unstack("cohort")
    rarer = [0.5 - abs(bundled(name).y.mean() - 0.5) for name in changes.columns]
    explained = [float(np.corrcoef(rarer, row)[0, 1] ** 2) for row in changes.to_numpy()]
    return explained, _above(explained, 0.5)


@claim("Isotonic lowers naive Bayes's ECE (at 25 / at 200)", "−0.043 / −0.099", "+.3f")
def _(run: Rerun) -> Found:
    """The two mean changes, their shares harmed (40%, 9%) and the base ECE (0.16) all match."""
    changes, shares = (
        [_at(run.naive_bayes, column, "isotonic", size).mean() for size in (25, 200)]
        for column in ("change", "harmed")
    )
    base = _at(run.naive_bayes, "level", "none", 25).mean()
    checks = _all_near(changes, [-0.043, -0.099], 3)
    return changes, checks + _all_near([*shares, base], [0.40, 0.09, 0.16], 2)


@claim("Naive Bayes is far worse calibrated than logistic (ratio of ECEs)", "5 to 10", ".1f")
def _(run: Rerun) -> Found:
    """The ratio of mean ECEs is 5 to 10, and the cohorts' lowest and highest are within 0.075 to
    0.285."""
    poor, good = (_at(frame, "level", "none", 25) for frame in (run.naive_bayes, run.ece))
    ratio = poor.mean() / good.mean()
    return [ratio], [Check(ratio, 5, 10), Check(poor.min(), 0.075), Check(poor.max(), high=0.285)]


@claim(
    "Isotonic helps naive Bayes in every cohort at every size (cells)",
    "29 of 29, or 6 of 8 at 25",
    ".0f",
)
def _(run: Rerun) -> Found:
    """Each of the 29 mean changes is below zero."""
    return _counted(_below(_at(run.naive_bayes, "change", "isotonic")))


@claim("Simulated error falls faster for Platt (slopes)", "−0.65 / −0.48", ".2f", simulated=True)
def _(run: Rerun) -> Found:
    """Platt's and isotonic's log–log slopes match, and Platt's is the steeper."""
    platt, isotonic = (
        log_log_slope(_at(run.perfect, "change", name).droplevel("cohort"))
        for name in ("platt", "isotonic")
    )
    slopes = [platt, isotonic]
    return slopes, _all_near(slopes, [-0.65, -0.48], 2) + _below([platt - isotonic])


@claim("Simulated break-even (Platt / isotonic)", "100 / 200", ".0f", simulated=True)
def _(run: Rerun) -> Found:
    """The base ECE matches 0.049, and each map helps at the stated size but not at half of it."""
    checks, firsts = [near(_at(run.overconfident, "level", "none").iloc[0], 0.049, 3)], []
    for name, size in (("platt", 100), ("isotonic", 200)):
        change = _at(run.overconfident, "change", name).droplevel("cohort")
        checks += _above([change[size // 2]]) + _below([change[size]])
        firsts.append((change < 0).idxmax())
    return firsts, checks


@claim(
    "ECE's bias is the same for all strategies (none / isotonic at 25)",
    "equal",
    ".3f",
    indivisible=True,
)
def _(run: Rerun) -> Found:
    """In simulation, on test sets of 150, each map's bias at 25 and 200 rows is within 0.005 of
    the base model's. One exception fails the claim."""
    bias: Any = run.ece_bias.droplevel("cohort")
    gaps = [bias[name, size] - bias["none", size] for name in MAPS for size in (25, 200)]
    return [bias["none", 25], bias["isotonic", 25]], [Check(gap, -0.005, 0.005) for gap in gaps]


@claim("The decision rule beats always and never (logistic: rule / always)", "below both", "+.3f")
def _(run: Rerun) -> Found:
    """For each learner, the rule's mean change in ECE over the grid is below zero and below that
    of always using isotonic."""
    means = [
        [_at(frame, "change", name).mean() for name in ("manuscript_rule", "isotonic")]
        for frame in (run.ece, run.naive_bayes)
    ]
    return means[0], _below(gap for rule, always in means for gap in (rule, rule - always))


@claim(
    "At rare prevalence, five events help a miscalibrated model but harm others",
    "below 0 / above 0",
    "+.3f",
)
def _(run: Rerun) -> Found:
    """Among rare cells with five events or more, the mean change is below zero in the half whose
    base ECE is furthest above a perfect model's, and above zero in the other half."""
    enough = run.rare.query("events >= 5 and map != 'none'")
    worse = enough["excess"] > enough["excess"].median()
    poor, good = enough["change"][worse].mean(), enough["change"][~worse].mean()
    return [poor, good], _below([poor]) + _above([good])


@claim("Below 100 rows, harm dominates in every cohort (cells)", "48 of 48", ".0f")
def _(run: Rerun) -> Found:
    """At 25 and 50 rows, each map harms over half the repeats in each cohort."""
    return _counted(_above(_at(run.ece, "harmed", MAPS, [25, 50]), 0.5))

"""The manuscript's checkable claims, each with the criterion by which it is judged.

A claim is a function of one rerun that returns its checks. Its docstring is the criterion that
the book prints.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from paper.judging import Check, judge, near
from paper.reruns import Rerun
from paper.simulation import log_log_slope
from recal.display.labels import label
from recal.study.cohorts import bundled
from recal.study.scoring import PAPER_MAPS

MAPS = list(PAPER_MAPS)
NUMBER, ERRATUM, INFERENCE, UNTESTABLE = "number", "erratum", "inference", "untestable"
Examination = Callable[[Rerun], list[Check]]


class Claim(NamedTuple):
    kind: str
    statement: str
    examine: Examination
    indivisible: bool
    simulated: bool


CLAIMS: list[Claim] = []


def claim(
    kind: str, statement: str, indivisible: bool = False, simulated: bool = False
) -> Callable[[Examination], Examination]:
    def register(examine: Examination) -> Examination:
        CLAIMS.append(Claim(kind, statement, examine, indivisible, simulated))
        return examine

    return register


def verdicts(reruns: Sequence[Rerun]) -> pd.DataFrame:
    """One row per claim."""
    rows = []
    for number, one in enumerate(CLAIMS, start=1):
        usable = [run for run in reruns if run.perfect is not None or not one.simulated]
        verdict, share, reason = judge(list(map(one.examine, usable)), one.indivisible)
        if verdict == "holds" and share < 0.5:
            reason += f" But one run of the study passes them all only {share:.0%} of the time."
        rows.append(
            {
                "No.": number,
                "Kind": one.kind,
                "Published claim": one.statement,
                "Verdict": verdict,
                "Reason": reason,
                "Criterion": " ".join(str(one.examine.__doc__).split()),
            }
        )
    return pd.DataFrame(rows)


def _at(frame: Any, column: str, maps: Any, sizes: Any = slice(None)) -> Any:
    return frame[column].loc[maps, sizes]


def _by_map(frame: Any, column: str, size: int) -> Any:
    return _at(frame, column, MAPS, [size]).groupby(["map", "n_cal"]).mean().loc[MAPS]


def _each(what: str, values: Any, low: float = -np.inf, high: float = np.inf) -> list[Check]:
    """One check for each entry of a Series, named by its index."""
    return [Check(f"{what} ({_named(key)})", value, low, high) for key, value in values.items()]


def _each_near(what: str, values: Any, published: Iterable[float], digits: int) -> list[Check]:
    pairs = zip(values.items(), published, strict=True)
    return [near(f"{what} ({_named(key)})", value, one, digits) for (key, value), one in pairs]


def _named(key: Any) -> str:
    parts = key if isinstance(key, tuple) else (key,)
    return ", ".join(label(part) if isinstance(part, str) else f"{part} patients" for part in parts)


@claim(NUMBER, "With 25 patients, Platt, beta and isotonic raise ECE by 0.024, 0.025 and 0.034")
def pooled_harm(run: Rerun) -> list[Check]:
    """The three pooled changes match, and each interval lies above zero."""
    values, lows = (_by_map(run.pooled, column, 25) for column in ("estimate", "ci_low"))
    matches = _each_near("the change", values, [0.024, 0.025, 0.034], 3)
    return matches + _each("the lower limit", lows, low=0)


@claim(NUMBER, "With 25 patients, they harm 65%, 68% and 72% of repeats")
def share_harmed(run: Rerun) -> list[Check]:
    """The three shares match."""
    return _each_near("the share", _by_map(run.ece, "harmed", 25), [0.65, 0.68, 0.72], 2)


@claim(NUMBER, "With 25 patients, every map harms every cohort")
def every_cohort_harmed(run: Rerun) -> list[Check]:
    """Each of the 24 mean changes is above zero."""
    return _each("the change", _at(run.ece, "change", MAPS, [25]), low=0)


@claim(NUMBER, "Isotonic regression on 25 patients takes Pima's ECE from 0.071 to 0.131")
def pima_nearly_doubles(run: Rerun) -> list[Check]:
    """ECE and Brier score before and after (0.163, 0.191), the change (0.060) and the share
    harmed (96%) all match."""
    ece, brier = (
        _at(frame, "level", ["none", "isotonic"], [25]).xs("pima", level="cohort")
        for frame in (run.ece, run.brier)
    )
    change, harmed = (_at(run.ece, one, "isotonic", 25)["pima"] for one in ("change", "harmed"))
    return [
        *_each_near("the ECE", ece, [0.071, 0.131], 3),
        *_each_near("the Brier score", brier, [0.163, 0.191], 3),
        near("the change", change, 0.060, 3),
        near("the share harmed", harmed, 0.96, 2),
    ]


@claim(ERRATUM, "Isotonic regression on 25 of Pima's patients is the worst cell", indivisible=True)
def pima_is_worst(run: Rerun) -> list[Check]:
    """Its change exceeds that of every other cell. One exception fails the claim."""
    changes, pima = _at(run.ece, "change", MAPS), ("isotonic", 25, "pima")
    return _each("Pima's lead", changes[pima] - changes.drop(pima), low=0)


@claim(ERRATUM, "Harm falls with size for every map and cohort")
def harm_always_falls(run: Rerun) -> list[Check]:
    """The mean change falls at each doubling, for each map and cohort."""
    steps = _at(run.ece, "change", MAPS).groupby(["map", "cohort"]).diff().dropna()
    return _each("the step", steps, high=0)


@claim(NUMBER, "With 100 patients the pooled change is within 0.002 of zero")
def even_at_100(run: Rerun) -> list[Check]:
    """Each pooled change is within 0.002 of zero, and 40% to 60% of repeats are harmed."""
    values, shares = _by_map(run.pooled, "estimate", 100), _by_map(run.ece, "harmed", 100)
    return _each("the change", values, -0.002, 0.002) + _each("the share", shares, 0.4, 0.6)


@claim(INFERENCE, "With 200 patients, Platt and isotonic significantly lower ECE")
def benefit_at_200(run: Rerun) -> list[Check]:
    """Each pooled change is below zero, and so is the upper limit of its interval. A limit above
    zero means that a study of this size lacks power, not that there is no gain."""
    change, limit = (
        _at(run.pooled, column, ["platt", "isotonic"], [200]) for column in ("estimate", "ci_high")
    )
    return _each("the change", change, high=0) + _each("the upper 95% limit", limit, high=0)


@claim(INFERENCE, "The Brier score points the same way as ECE")
def brier_agrees(run: Rerun) -> list[Check]:
    """For each map and size, the mean change in Brier score has the sign of that in ECE."""
    ece, brier = (
        _at(frame, "change", MAPS).groupby(["map", "n_cal"]).mean()
        for frame in (run.ece, run.brier)
    )
    return _each("the Brier score's move in ECE's direction", np.sign(ece) * brier, low=0)


@claim(INFERENCE, "Sets of 25 hold 5 to 10 events, and harm ends at 25 to 45 events")
def events_at_break_even(run: Rerun) -> list[Check]:
    """Sets of 25 average 4.5 to 10.5 events in each cohort, and each map's straight line of change
    on log events crosses zero between 25 and 45."""
    zeros = {}
    for name in MAPS:
        events, change = (_at(run.ece, column, name) for column in ("events", "change"))
        slope, intercept = np.polyfit(np.log(events), change, 1)
        zeros[name] = float(np.exp(-intercept / slope))
    counts = _each("the count of events", _at(run.ece, "events", "none", 25), 4.5, 10.5)
    return counts + _each("the count at which harm ends", zeros, 25, 45)


@claim(ERRATUM, "Up to 50 patients, harm rises from Platt to beta to isotonic")
def order_of_maps(run: Rerun) -> list[Check]:
    """The pooled changes are in that order with 25 and with 50 patients."""
    rises = pd.concat(_by_map(run.pooled, "estimate", size).diff().dropna() for size in (25, 50))
    return _each("the rise from the simpler map", rises, low=0)


@claim(ERRATUM, "I² is above 0.9 with 25 patients, and then collapses")
def heterogeneity_collapses(run: Rerun) -> list[Check]:
    """I² matches with 25 patients (0.91, 0.91, 0.96), and is below 0.5 with 100 and 200."""
    first, *later = (_by_map(run.pooled, "i_squared", size) for size in (25, 100, 200))
    return _each_near("I²", first, [0.91, 0.91, 0.96], 2) + _each("I²", pd.concat(later), high=0.5)


@claim(INFERENCE, "Prevalence explains why cohorts differ")
def prevalence_explains(run: Rerun) -> list[Check]:
    """Across the eight cohorts, the rarer class's share is correlated with each map's change on 25
    patients, at the 5% level. That takes an R² of 0.5. Failing it leaves the claim unsupported,
    not refuted."""
    changes = _at(run.ece, "change", MAPS, [25]).droplevel("n_cal").unstack("cohort")
    rarer = [0.5 - abs(bundled(name).y.mean() - 0.5) for name in changes.columns]
    explained = changes.apply(lambda row: np.corrcoef(rarer, row)[0, 1] ** 2, axis=1)
    return _each("R²", explained, low=0.5)


@claim(NUMBER, "Isotonic lowers naive Bayes's ECE by 0.043 with 25 patients and 0.099 with 200")
def naive_bayes_gains(run: Rerun) -> list[Check]:
    """The two mean changes, their shares harmed (40%, 9%) and the base ECE (0.16) all match."""
    changes, shares = (
        _at(run.naive_bayes, column, "isotonic", [25, 200]).groupby("n_cal").mean()
        for column in ("change", "harmed")
    )
    return [
        *_each_near("the change", changes, [-0.043, -0.099], 3),
        *_each_near("the share harmed", shares, [0.40, 0.09], 2),
        near("the base ECE", _at(run.naive_bayes, "level", "none", 25).mean(), 0.16, 2),
    ]


@claim(ERRATUM, "Naive Bayes has 5 to 10 times the ECE of logistic regression")
def naive_bayes_is_far_worse(run: Rerun) -> list[Check]:
    """The ratio of mean ECEs is 5 to 10, and every cohort's ECE is within 0.075 to 0.285."""
    poor, good = (_at(frame, "level", "none", 25) for frame in (run.naive_bayes, run.ece))
    return [
        Check("the ratio", poor.mean() / good.mean(), 5, 10),
        Check("the lowest ECE", poor.min(), low=0.075),
        Check("the highest ECE", poor.max(), high=0.285),
    ]


@claim(ERRATUM, "Isotonic helps naive Bayes in every cohort at every size")
def naive_bayes_always_gains(run: Rerun) -> list[Check]:
    """Each of the 29 mean changes is below zero."""
    return _each("the change", _at(run.naive_bayes, "change", "isotonic"), high=0)


@claim(NUMBER, "Simulated error falls with exponents −0.65 (Platt) and −0.48", simulated=True)
def simulated_slopes(run: Rerun) -> list[Check]:
    """Platt's and isotonic's log–log slopes match, and Platt's is the steeper."""
    slopes = {
        name: log_log_slope(_at(run.perfect, "change", name).droplevel("cohort"))
        for name in ("platt", "isotonic")
    }
    steeper = Check("Platt's less isotonic's", slopes["platt"] - slopes["isotonic"], high=0)
    return [*_each_near("the exponent", slopes, [-0.65, -0.48], 2), steeper]


@claim(NUMBER, "The simulated break-even is 100 patients (Platt) and 200", simulated=True)
def simulated_break_even(run: Rerun) -> list[Check]:
    """The base ECE matches 0.049, and each map helps at the stated size but not at half of it."""
    checks = [near("the base ECE", _at(run.overconfident, "level", "none").iloc[0], 0.049, 3)]
    for name, size in (("platt", 100), ("isotonic", 200)):
        change = _at(run.overconfident, "change", [name]).droplevel("cohort")
        checks += _each("the change", change.loc[[name], [size // 2]], low=0)
        checks += _each("the change", change.loc[[name], [size]], high=0)
    return checks


@claim(INFERENCE, "ECE's bias is the same with and without a map", indivisible=True)
def bias_cancels(run: Rerun) -> list[Check]:
    """In simulation, on test sets of 150, each map's bias with 25 and 200 patients is within 0.005
    of the base model's. One exception fails the claim."""
    bias: Any = run.ece_bias.droplevel("cohort")
    gaps = {(name, n): bias[name, n] - bias["none", n] for name in MAPS for n in (25, 200)}
    return _each("the difference in bias", gaps, -0.005, 0.005)


@claim(UNTESTABLE, "In a companion study, the decision rule beats always and never recalibrating")
def rule_wins(run: Rerun) -> list[Check]:
    """That study is not available, so we ask the same of our cohorts. For each learner, the rule's
    mean change in ECE is below zero, and below that of always using isotonic regression."""
    checks = []
    for learner, frame in (("logistic", run.ece), ("naive_bayes", run.naive_bayes)):
        rule, always = (_at(frame, "change", n).mean() for n in ("manuscript_rule", "isotonic"))
        checks += _each("the rule's change", {learner: rule}, high=0)
        checks += _each("the rule less always", {learner: rule - always}, high=0)
    return checks


@claim(INFERENCE, "With a rare outcome, five events help a miscalibrated model but harm others")
def five_events(run: Rerun) -> list[Check]:
    """Among rare cells with five events or more, the mean change is below zero in the half whose
    base ECE is furthest above a perfect model's, and above zero in the other half."""
    enough = run.rare.query("events >= 5 and map != 'none'")
    worse = enough["excess"] > enough["excess"].median()
    return [
        Check("the change for the poorer models", enough["change"][worse].mean(), high=0),
        Check("the change for the better models", enough["change"][~worse].mean(), low=0),
    ]


@claim(INFERENCE, "Below 100 patients, harm dominates in every cohort")
def harm_dominates(run: Rerun) -> list[Check]:
    """With 25 and 50 patients, each map harms over half the repeats in each cohort."""
    return _each("the share harmed", _at(run.ece, "harmed", MAPS, [25, 50]), low=0.5)

"""With a fixed number of patients: train on all of them, or hold some out to recalibrate?"""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier

import recal
from paper import external
from paper.policies import PLAIN
from paper.shared import shared
from paper.workers import in_parallel
from recal.numerics.checks import Floats, Integers
from recal.numerics.logistic import logit, sigmoid
from recal.numerics.metrics import batch_brier
from recal.numerics.randomness import stream
from recal.study.cohorts import PAPER, Cohort, bundled
from recal.study.grid import resolve_learner
from recal.study.holdout import Holdout, predict_holdout
from recal.study.splits import Split

TOTALS = (200, 1000)
FRACTIONS = (0.15, 0.3, 0.5)
FOLDS, BOOTSTRAPS = 5, 20
FEWEST_EVENTS, FEWEST_TESTED = 20, 100
FOREST_COHORTS = ("pima", "ilpd", "saheart", "wdbc")
BASELINE = "Train on all"


@shared
def results() -> pd.DataFrame:
    """Each strategy's mean Brier score as a change from training on all, in per cent."""
    cohorts = [*map(bundled, PAPER), *external.unshifted()]
    cells = [
        (cohort, total)
        for total in TOTALS
        for cohort in cohorts
        if len(cohort.y) >= total + FEWEST_TESTED and total * cohort.y.mean() >= FEWEST_EVENTS
    ]
    tasks: list[tuple[Any, ...]] = [
        ("forest", RandomForestClassifier(n_estimators=30), bundled(name), TOTALS[0], 15)
        for name in FOREST_COHORTS
    ]
    tasks += [(name, name, *cell, 40) for name in ("logistic", "naive_bayes") for cell in cells]
    return pd.concat(in_parallel(one_cell, tasks), ignore_index=True)


def one_cell(name: str, learner: Any, cohort: Cohort, total: int, repeats: int) -> pd.DataFrame:
    order = np.array(
        [
            stream(0, "holding out", cohort.name, r).permutation(len(cohort.y))
            for r in range(repeats)
        ]
    )
    own, test = order[:, :total], order[:, total : total + 2000]
    risks = strategies(learner, cohort, own, test)
    scores = pd.Series({key: batch_brier(cohort.y[test], p).mean() for key, p in risks.items()})
    change = 100 * (scores / scores[BASELINE] - 1)
    cell = {"learner": name, "cohort": cohort.name, "total": total}
    return pd.DataFrame({**cell, "strategy": scores.index, "change": change.to_numpy()})


def strategies(learner: Any, cohort: Cohort, own: Integers, test: Integers) -> dict[str, Floats]:
    """Each strategy's risks for the `test` patients, using only the developer's `own`."""
    repeats, total = own.shape
    nobody, y = own[:, :0], cohort.y[own]

    def fit(train: Integers, calibration: Integers, tested: Integers = test) -> Holdout:
        numbers = np.arange(repeats)
        split = Split(range(repeats), train, calibration, tested, 0 * numbers, numbers)
        return predict_holdout(resolve_learner(learner), cohort, split)

    on_all, balanced = fit(own, own), interleaved(own, y, y.mean(axis=1, keepdims=True))
    risks = {BASELINE: on_all.p_test}
    for fraction in FRACTIONS:
        held = round(fraction * total)
        for order, how in ((own, "Hold out"), (balanced, "Hold out, stratified,")):
            part = fit(order[:, held:], order[:, :held])
            for one, called in ((PLAIN["platt"], "Platt"), (recal.Anchored(), "anchored")):
                key = f"{how} {fraction:.0%}: {called}"
                risks[key] = one.recalibrate(part.p_cal, part.y_cal, part.p_test)

    folds = np.array_split(np.arange(total), FOLDS)
    parts = [fit(np.delete(balanced, fold, axis=1), balanced[:, fold], nobody) for fold in folds]
    p_folds, y_folds = np.hstack([part.p_cal for part in parts]), cohort.y[balanced]
    for one, called in ((PLAIN["platt"], "Platt"), (recal.Anchored(), "anchored")):
        risks[f"Train on all, cross-validate: {called}"] = one.recalibrate(
            p_folds, y_folds, on_all.p_test
        )

    # A forest remembers the patients in its resample, so the bootstrap cannot judge its slope.
    if isinstance(learner, str):
        picks = stream(0, "shrinkage", cohort.name, total).integers(
            total, size=(BOOTSTRAPS, *own.shape)
        )
        refits = (fit(np.take_along_axis(own, pick, axis=1), own, nobody) for pick in picks)
        slopes = [recal.Platt().fit_batch(one.p_cal, y)["slope"] for one in refits]
        factor = np.median(slopes, axis=0)[:, None].clip(0, 1)
        shrunk, shrunk_test = (sigmoid(factor * logit(p)) for p in (on_all.p_cal, on_all.p_test))
        risks["Train on all, uniform shrinkage"] = recal.Intercept().recalibrate(
            shrunk, y, shrunk_test
        )
    return risks


def interleaved(rows: Integers, y: Floats, rate: Floats | float) -> Integers:
    """Each repeat's rows, reordered so that any run of them has the prevalence `rate`."""
    turn = np.where(y, y.cumsum(axis=1), (1 - y).cumsum(axis=1)) - 0.5
    return np.take_along_axis(rows, np.argsort(turn / np.where(y, rate, 1 - rate), axis=1), axis=1)

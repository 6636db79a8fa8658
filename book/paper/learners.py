"""The four base learners of the later chapters. The trees are small, to keep the build short."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier

from paper import external
from paper.shared import shared
from paper.workers import in_parallel
from recal.study.cohorts import PAPER, Cohort, bundled
from recal.study.grid import Analysis, analyse_sizes, resolve_learner, stack
from recal.study.holdout import Holdout, predict_holdout
from recal.study.scoring import Columns
from recal.study.splits import Nested

LEARNERS: dict[str, Any] = {
    "logistic": "logistic",
    "naive_bayes": "naive_bayes",
    "forest": RandomForestClassifier(n_estimators=50),
    "boosting": HistGradientBoostingClassifier(max_iter=60),
}
SETTINGS = ("Original cohorts", "External, random split", "External, shifted")
PAPER_REPEATS, EXTERNAL_REPEATS = 50, 20
LARGEST_SET = 1600


def everywhere(analysis: Analysis, sizes: list[int], repeats: int = PAPER_REPEATS) -> pd.DataFrame:
    """Run `analysis` in the nested design, for each learner in each of the three settings.

    It runs on at most `repeats` of each cohort's fits.
    """
    tasks = [
        (name, first_repeats(holdout, repeats), [size for size in sizes if size <= holdout.n_cal])
        for name, holdouts in fits(LEARNERS).items()
        for holdout in holdouts
    ]

    def analyse(learner: str, holdout: Holdout, possible: list[int]) -> list[Columns]:
        parts = analyse_sizes(analysis, holdout, possible)
        return [part | {"learner": np.full(len(part["n_cal"]), learner, object)} for part in parts]

    results = stack(part for parts in in_parallel(analyse, tasks) for part in parts)
    setting = dict.fromkeys(PAPER, SETTINGS[0]) | dict.fromkeys(external.SHIFTS, SETTINGS[2])
    return results.assign(setting=results["cohort"].map(setting).fillna(SETTINGS[1]))


@shared
def fits(learners: dict[str, Any]) -> dict[str, list[Holdout]]:
    """Every learner's predictions on every cohort."""
    shifted, design = external.shifted()
    repeats = dict.fromkeys(map(bundled, PAPER), PAPER_REPEATS)
    repeats |= dict.fromkeys([*external.unshifted(), *shifted], EXTERNAL_REPEATS)
    tasks = [
        (learner, cohort, design, range(count))
        for learner in learners.values()
        for cohort, count in repeats.items()
    ]
    found = in_parallel(_fit, tasks)
    each = len(found) // len(learners)
    return {name: found[place * each : (place + 1) * each] for place, name in enumerate(learners)}


def first_repeats(holdout: Holdout, count: int) -> Holdout:
    kept: dict[str, Any] = {
        name: values[:count]
        for name, values in vars(holdout).items()
        if isinstance(values, np.ndarray | range)
    }
    return replace(holdout, **kept)


def _fit(learner: Any, cohort: Cohort, design: Nested, repeats: range) -> Holdout:
    split = design.draw(cohort, min(design.room(cohort), LARGEST_SET), repeats, seed=0)
    return predict_holdout(resolve_learner(learner), cohort, split)

"""The four base learners of the later chapters. The trees are small, to keep the build short."""

from typing import Any

import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier

from paper import external
from recal.study.cohorts import PAPER
from recal.study.grid import Analysis, sweep

LEARNERS: dict[str, Any] = {
    "logistic": "logistic",
    "naive_bayes": "naive_bayes",
    "forest": RandomForestClassifier(n_estimators=50),
    "boosting": HistGradientBoostingClassifier(max_iter=60),
}
SETTINGS = ("Original cohorts", "External, random split", "External, shifted")


def everywhere(
    analysis: Analysis,
    sizes: list[int],
    paper_repeats: int,
    external_repeats: int,
    learners: tuple[str, ...] = tuple(LEARNERS),
) -> pd.DataFrame:
    """Run `analysis` in the nested design, for each learner in each of the three settings."""
    shifted, design = external.shifted()
    paper_sizes = [size for size in sizes if size <= 300]  # no paper cohort can supply more
    frames = []
    for name in learners:
        # Starting workers takes longer than all the fits of a batched learner.
        jobs = 1 if isinstance(LEARNERS[name], str) else 2
        for cohorts, wanted, repeats in (
            (PAPER, paper_sizes, paper_repeats),
            ([*external.unshifted(), *shifted], sizes, external_repeats),
        ):
            found = sweep(
                analysis, LEARNERS[name], cohorts, wanted, repeats, design=design, jobs=jobs
            )
            frames.append(found.assign(learner=name))
    results = pd.concat(frames, ignore_index=True)
    setting = dict.fromkeys(PAPER, SETTINGS[0]) | dict.fromkeys(external.SHIFTS, SETTINGS[2])
    return results.assign(setting=results["cohort"].map(setting).fillna(SETTINGS[1]))

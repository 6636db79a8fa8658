"""A base model's predictions on the rows that it was not trained on."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from recal.numerics.checks import Floats, Integers
from recal.numerics.learners import BatchLearner, impute
from recal.study.cohorts import Cohort
from recal.study.foreign import blamed_on, call_learner
from recal.study.splits import Split


@dataclass(frozen=True)
class Batched:
    """Marks a learner as a kernel that fits every repeat at once."""

    kernel: BatchLearner


@dataclass(frozen=True)
class Holdout:
    """Predictions and outcomes of shape (repeats, rows), for calibration and for testing."""

    cohort: str
    repeats: range
    p_cal: Floats
    y_cal: Floats
    p_test: Floats
    y_test: Floats
    minority: int = 1
    redraws: Integers | int = 0

    @property
    def n_cal(self) -> int:
        return int(self.p_cal.shape[1])

    def first(self, n_cal: int) -> "Holdout":
        """The same holdout with a smaller calibration set."""
        return replace(self, p_cal=self.p_cal[:, :n_cal].copy(), y_cal=self.y_cal[:, :n_cal].copy())


def predict_holdout(learner: Any, cohort: Cohort, split: Split) -> Holdout:
    """Train on each repeat's training rows, then predict its calibration and test rows."""
    n_cal = split.calibration.shape[1]
    train, new = (
        np.ascontiguousarray(cohort.X.take(rows, axis=0).transpose(0, 2, 1))
        for rows in (split.train, np.hstack([split.calibration, split.test]))
    )
    if (gaps := np.isnan(train).any(axis=(0, 2)) | np.isnan(new).any(axis=(0, 2))).any():
        train[:, gaps], new[:, gaps] = impute(train[:, gaps], new[:, gaps])
    y_train = cohort.y[split.train]

    if isinstance(learner, Batched):
        risks = learner.kernel(train, y_train, new)
    else:
        risks = np.empty((len(new), new.shape[2]))
        for index, repeat in enumerate(split.repeats):
            X, X_new, seed = train[index].T.copy(), new[index].T.copy(), split.learner_seeds[index]
            with blamed_on("the learner", cohort.name, n_cal, repeat):
                risks[index] = call_learner(learner, X, y_train[index], X_new, int(seed))

    return Holdout(
        cohort=cohort.name,
        repeats=split.repeats,
        p_cal=risks[:, :n_cal].copy(),
        y_cal=cohort.y[split.calibration],
        p_test=risks[:, n_cal:].copy(),
        y_test=cohort.y[split.test],
        minority=cohort.minority,
        redraws=split.redraws,
    )

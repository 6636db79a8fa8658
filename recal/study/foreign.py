"""Calling a user's own learner or map, one repeat at a time, and checking what comes back."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

import numpy as np

from recal.errors import InputError
from recal.numerics.checks import Floats, as_probabilities


@contextmanager
def blamed_on(culprit: str, cohort: str, n_cal: int, repeat: int) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        cause = error if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
        raise InputError(
            f"{culprit} failed on cohort {cohort!r}, size {n_cal}, repeat {repeat}: {cause}"
        ) from error


def check_learner(learner: Any) -> None:
    if isinstance(learner, type):
        raise InputError(f"the learner is a class; pass an instance, as in {learner.__name__}()")
    if hasattr(learner, "fit") and not hasattr(learner, "predict_proba"):
        raise InputError(f"the learner {type(learner).__name__} has no predict_proba method")
    if not hasattr(learner, "fit") and not callable(learner):
        raise InputError(
            "the learner must be a name, an estimator with fit and predict_proba, or a function "
            f"(X, y) -> (X_new -> probabilities), not {learner!r}"
        )


def call_learner(learner: Any, X: Floats, y: Floats, X_new: Floats, seed: int) -> Floats:
    labels = y.astype(np.int64)
    if hasattr(learner, "fit"):
        estimator = _seeded_copy(learner, seed)
        estimator.fit(X, labels)
        predict = estimator.predict_proba
    else:
        predict = learner(X, labels)
        if not callable(predict):
            raise InputError("it must return a function from new predictors to probabilities")
    risks = np.asarray(predict(X_new))
    if risks.ndim == 2 and risks.shape[1] == 2:
        if np.abs(risks.sum(axis=1) - 1).max() > 1e-3:
            raise InputError("its two columns of class probabilities do not sum to 1")
        risks = risks[:, 1]
    return _checked(risks, len(X_new))


def call_map(recalibrator: Any, p: Floats, y: Floats, p_new: Floats) -> Floats:
    # Copies, since the other maps go on to use the same arrays.
    recalibrator = deepcopy(recalibrator)
    recalibrator.fit(p.copy(), y.astype(np.int64))
    return _checked(recalibrator.predict(p_new.copy()), len(p_new))


def _seeded_copy(estimator: Any, seed: int) -> Any:
    # scikit-learn's own hook also forgets an earlier fit, which a warm start would build on.
    clone = getattr(estimator, "__sklearn_clone__", None)
    estimator = deepcopy(clone() if clone else estimator)
    if hasattr(estimator, "get_params") and hasattr(estimator, "set_params"):
        unset = [
            name
            for name, value in estimator.get_params().items()
            if name.rpartition("__")[2] == "random_state" and value is None
        ]
        estimator.set_params(**{name: seed + place for place, name in enumerate(unset)})
    elif getattr(estimator, "random_state", 0) is None:
        estimator.random_state = seed
    return estimator


def _checked(values: Any, rows: int) -> Floats:
    risks = as_probabilities(values, "its predictions")
    if len(risks) != rows:
        raise InputError(f"it returned {len(risks)} predictions for {rows} rows")
    return risks

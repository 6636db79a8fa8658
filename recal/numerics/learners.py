"""The paper's two base learners, and the preparation of their predictors.

Predictors have shape (repeats, columns, rows). Everything is learnt from the training rows.
"""

from collections.abc import Callable

import numpy as np

from recal.numerics.checks import Floats
from recal.numerics.logistic import fit_logistic, linear, sigmoid

VARIANCE_FLOOR = 1e-9

BatchLearner = Callable[[Floats, Floats, Floats], Floats]


def impute(train: Floats, new: Floats) -> tuple[Floats, Floats]:
    """Fill gaps with the training median, or zero where a training column is all missing."""
    ordered = np.sort(train, axis=2)  # NaN sorts last
    known = (~np.isnan(train)).sum(axis=2, keepdims=True)
    middle = np.take_along_axis(ordered, np.concatenate([(known - 1) // 2, known // 2], 2), 2)
    median = np.nan_to_num(middle.mean(axis=2, keepdims=True))
    return np.where(np.isnan(train), median, train), np.where(np.isnan(new), median, new)


def standardise(train: Floats, new: Floats) -> tuple[Floats, Floats]:
    mean = train.mean(axis=2, keepdims=True)
    centred = train - mean
    deviation = np.sqrt(np.vecdot(centred, centred)[:, :, None] / train.shape[2])
    # Rounding leaves a constant column such as 0.1 with a deviation just above zero.
    scale = 1 / np.where(deviation > 1e-13 * np.abs(mean), deviation, 1)
    centred *= scale
    shifted = new - mean
    shifted *= scale
    return centred, shifted


def logistic(train: Floats, y: Floats, new: Floats, ridge: float = 1.0) -> Floats:
    """Summed log loss plus (ridge / 2) ‖w‖² on standardised predictors; the intercept is free."""
    train, new = standardise(train, new)
    design = np.concatenate([np.ones_like(train[:, :1]), train], axis=1)
    precision = np.concatenate([[0], np.full(train.shape[1], ridge)])
    coefficients = fit_logistic(design, y, precision)
    return sigmoid(coefficients[:, :1] + linear(coefficients[:, 1:], new))


def naive_bayes(train: Floats, y: Floats, new: Floats) -> Floats:
    """Independent Gaussian predictors within each class, on the standardised scale."""
    train, new = standardise(train, new)

    def log_joint(member: Floats) -> Floats:
        count = member.sum(axis=1)[:, None, None]
        mean = train @ member[:, :, None] / count
        variance = np.square(train - mean) @ member[:, :, None] / count + VARIANCE_FLOOR
        misfit = np.square(new - mean) / variance + np.log(variance)
        joint: Floats = np.log(count[:, 0]) - 0.5 * misfit.sum(axis=1)
        return joint

    return sigmoid(log_joint(y) - log_joint(1 - y))


LEARNERS: dict[str, BatchLearner] = {"logistic": logistic, "naive_bayes": naive_bayes}

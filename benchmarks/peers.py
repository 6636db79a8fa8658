"""The same work as recal's, done with scikit-learn, betacal and probcal."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import probcal
from betacal import BetaCalibration
from scipy.special import expit, logit
from sklearn.calibration import _SigmoidCalibration
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from recal.numerics.checks import Floats
from recal.study.cohorts import PAPER, bundled
from recal.study.grid import SIZES
from recal.study.splits import Fresh

Predict = Callable[[Floats], Floats]
Fit = Callable[[Floats, Floats], Predict]


def clipped(p: Floats) -> Floats:
    return np.clip(p, 1e-12, 1 - 1e-12)


def sklearn_sigmoid(p: Floats, y: Floats) -> Predict:
    """What CalibratedClassifierCV fits. It smooths its targets."""
    fitted = _SigmoidCalibration().fit(logit(clipped(p)), y)
    return lambda new: np.asarray(fitted.predict(logit(clipped(new))))


def sklearn_platt(p: Floats, y: Floats) -> Predict:
    """Plain maximum likelihood, as the study uses."""
    fitted = LogisticRegression(C=1e6).fit(logit(clipped(p))[:, None], y)
    return lambda new: np.asarray(expit(fitted.decision_function(logit(clipped(new))[:, None])))


def sklearn_isotonic(p: Floats, y: Floats) -> Predict:
    predict: Predict = IsotonicRegression(out_of_bounds="clip").fit(p, y).predict
    return predict


def betacal_beta(p: Floats, y: Floats) -> Predict:
    predict: Predict = BetaCalibration("abm").fit(p, y).predict
    return predict


def probcal_fit(calibrator: Callable[[], probcal.BaseCalibrator]) -> Fit:
    return lambda p, y: calibrator().fit(p, y).predict_proba


SINGLE_FITS: dict[str, dict[str, Fit]] = {
    "smoothed_platt": {
        "scikit-learn": sklearn_sigmoid,
        "probcal": probcal_fit(probcal.PlattCalibrator),
    },
    "beta": {"betacal": betacal_beta, "probcal": probcal_fit(probcal.BetaCalibrator)},
    "isotonic": {
        "scikit-learn": sklearn_isotonic,
        "probcal": probcal_fit(probcal.IsotonicCalibrator),
    },
}


def scores(y: Floats, p: Floats) -> tuple[float, float, float]:
    """ECE, Brier score and log loss in numpy, since scikit-learn's metrics are mostly overhead."""
    bins = np.minimum((10 * p).astype(int), 9)
    ece = np.abs(np.bincount(bins, p - y)).sum() / len(y)
    log_loss = -np.log(np.where(y, clipped(p), 1 - clipped(p))).mean()
    return float(ece), float(np.square(p - y).mean()), float(log_loss)


def loop_grid(repeats: int = 50) -> pd.DataFrame:
    """The logistic grid as a plain loop, on recal's own partitions."""
    rows = []
    fits = {"platt": sklearn_platt, "beta": betacal_beta, "isotonic": sklearn_isotonic}
    for cohort in map(bundled, PAPER):
        for size in (size for size in SIZES if size <= Fresh().room(cohort)):
            split = Fresh().draw(cohort, size, range(repeats), seed=0)
            for train, cal, test in zip(split.train, split.calibration, split.test, strict=True):
                X, y = cohort.X, cohort.y
                if np.isnan(X).any():
                    X = np.where(np.isnan(X), np.nanmedian(X[train], axis=0), X)
                X = StandardScaler().fit(X[train]).transform(X)
                p = LogisticRegression(C=1).fit(X[train], y[train]).predict_proba(X)[:, 1]
                mapped = {name: fit(p[cal], y[cal])(p[test]) for name, fit in fits.items()}
                for name, q in {"none": p[test], **mapped}.items():
                    rows.append((name, *scores(y[test], q)))
    return pd.DataFrame(rows, columns=["map", "ece", "brier", "log_loss"])

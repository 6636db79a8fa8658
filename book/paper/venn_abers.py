"""The Venn–Abers predictor, one of the contest's entrants."""

import numpy as np

from recal.numerics.checks import Floats
from recal.numerics.maps import Map, Parameters, refuse_weights


class VennAbers(Map):
    """Isotonic regression with the new row added as a non-event (p0) and as an event (p1).

    The two merge as p1 / (1 − p0 + p1). Memory is quadratic in the calibration rows.
    """

    name = "venn_abers"

    def fit_batch(self, p: Floats, y: Floats, w: Floats | None = None) -> Parameters:
        refuse_weights(self, w)
        return {"p": p, "y": y}

    def predict_batch(self, parameters: Parameters, p: Floats) -> Floats:
        return np.array(list(map(_merged, parameters["p"], parameters["y"], p)))


def _merged(p: Floats, y: Floats, p_new: Floats) -> Floats:
    # An isotonic fit at a point is the largest, over starts, of the smallest, over ends, of the
    # event rate in a window around it. One table of windows serves every new row.
    scores, tie = np.unique(p, return_inverse=True)
    rows, events = (np.append(0, np.bincount(tie, weights).cumsum()) for weights in (None, y))
    size = np.abs(rows - rows[:, None]) + 1
    total = events - events[:, None]
    start, end = scores.searchsorted(p_new, "left"), scores.searchsorted(p_new, "right")

    def fitted(label: int) -> Floats:
        smallest = np.minimum.accumulate(((total + label) / size)[:, ::-1], axis=1)[:, ::-1]
        level: Floats = np.maximum.accumulate(smallest, axis=0)[start, end]
        return level

    low, high = fitted(0), fitted(1)
    return high / (1 - low + high)

"""Fitting a map to many sets, some of which may hold only one class."""

import numpy as np

from recal.numerics.checks import Booleans, Floats, has_both_classes
from recal.numerics.maps import Map, Parameters


class Always(Map):
    """Apply a map whenever it can be fitted. A one-class set leaves the model as it is."""

    def __init__(self, recalibrator: Map) -> None:
        self.name = recalibrator.name
        self.recalibrator = recalibrator

    def fit_batch(self, p: Floats, y: Floats, w: Floats | None = None) -> Parameters:
        return {"p": p, "y": y} if w is None else {"p": p, "y": y, "w": w}

    def predict_batch(self, parameters: Parameters, p: Floats) -> Floats:
        risks = p.copy()
        if (usable := _can_be_fitted(parameters["y"], parameters.get("w"))).any():
            sets = (values[usable] for values in parameters.values())
            fit = self.recalibrator.fit_batch(*sets)
            risks[usable] = self.recalibrator.predict_batch(fit, p[usable])
        return risks


def _can_be_fitted(y: Floats, w: Floats | None) -> Booleans:
    """Whether both classes have some weight."""
    if w is None:
        return has_both_classes(y)
    return np.asarray((np.vecdot(w, y) > 0) & (np.vecdot(w, 1 - y) > 0))

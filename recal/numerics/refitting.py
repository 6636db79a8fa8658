"""Fitting a map to many sets, some of which may hold only one class."""

from recal.numerics.checks import Floats, has_both_classes
from recal.numerics.maps import Map, Parameters, refuse_weights


class Always(Map):
    """Apply a map whenever it can be fitted. A one-class set leaves the model as it is."""

    def __init__(self, recalibrator: Map) -> None:
        self.name = recalibrator.name
        self.recalibrator = recalibrator

    def fit_batch(self, p: Floats, y: Floats, w: Floats | None = None) -> Parameters:
        refuse_weights(self, w)
        return {"p": p, "y": y}

    def predict_batch(self, parameters: Parameters, p: Floats) -> Floats:
        risks = p.copy()
        if (usable := has_both_classes(parameters["y"])).any():
            p_cal, y_cal = parameters["p"][usable], parameters["y"][usable]
            risks[usable] = self.recalibrator.recalibrate(p_cal, y_cal, p[usable])
        return risks

"""Policies: rules that decide, from the calibration rows alone, which map to apply, if any."""

from abc import abstractmethod
from collections.abc import Mapping

import numpy as np
from scipy.special import chdtri

from recal.advice.rule import RULE_MARGIN
from recal.numerics.checks import Floats, Integers, has_both_classes
from recal.numerics.maps import Beta, Intercept, Isotonic, Map, Parameters, Platt, refuse_weights
from recal.numerics.metrics import batch_ece, batch_log_loss
from recal.numerics.refitting import Always, out_of_fold

LEAVE = -1


class Policy(Map):
    """Chooses among `candidates` in each repeat. A one-class set leaves the model as it is."""

    candidates: tuple[Map, ...]

    @abstractmethod
    def choose(self, p: Floats, y: Floats) -> Integers:
        """Each repeat's place in `candidates`, or LEAVE."""

    def fit_batch(self, p: Floats, y: Floats, w: Floats | None = None) -> Parameters:
        refuse_weights(self, w)
        choice = np.full(len(p), float(LEAVE))
        if (usable := has_both_classes(y)).any():
            choice[usable] = self.choose(p[usable], y[usable])
        return {"choice": choice, "p": p, "y": y}

    def predict_batch(self, parameters: Parameters, p: Floats) -> Floats:
        risks = p.copy()
        for place, candidate in enumerate(self.candidates):
            if (chosen := parameters["choice"] == place).any():
                p_cal, y_cal = parameters["p"][chosen], parameters["y"][chosen]
                risks[chosen] = candidate.recalibrate(p_cal, y_cal, p[chosen])
        return risks


class ManuscriptRule(Policy):
    """Isotonic regression, when the holdout's ECE is above 1.5 times the floor at that size."""

    name = "manuscript_rule"
    candidates = (Isotonic(),)

    def __init__(self, floors: Mapping[int, float]) -> None:
        self.floors = floors

    def choose(self, p: Floats, y: Floats) -> Integers:
        return np.where(batch_ece(y, p) > RULE_MARGIN * self.floors[p.shape[1]], 0, LEAVE)


class ClosedTest(Policy):
    """Likelihood-ratio tests at 5%: Platt against no change, then against an intercept alone."""

    name = "closed_test"
    candidates = (Intercept(), Platt())

    def choose(self, p: Floats, y: Floats) -> Integers:
        fitted = [candidate.recalibrate(p, y, p) for candidate in self.candidates]
        none, intercept, platt = (2 * p.shape[1] * batch_log_loss(y, q) for q in (p, *fitted))
        needs_slope = intercept - platt > chdtri(1, 0.05)
        return np.where(none - platt > chdtri(2, 0.05), needs_slope, LEAVE)


class CrossValidated(Policy):
    """The lowest five-fold Brier score, with no change among the candidates and winning ties."""

    name = "cross_validated"
    candidates = (Intercept(), Platt(), Beta(), Isotonic())

    def choose(self, p: Floats, y: Floats) -> Integers:
        risks = [p, *(out_of_fold(Always(candidate), p, y) for candidate in self.candidates)]
        best: Integers = np.square(np.array(risks) - y).sum(axis=2).argmin(axis=0)
        return best - 1

"""The one type for predictions, outcomes and the design under which they were collected.

Censoring, sampling and repeated patients all become weights. `weight` says how much of the
population a row stands for, and `evidence` how many independent patients it is worth.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from recal.numerics.checks import Booleans, Floats, Integers
from recal.numerics.follow_up import FollowUp
from recal.numerics.logistic import fit_logistic, linear, logit, sigmoid, with_intercept

FEW_PATIENTS = 10


@dataclass(frozen=True, eq=False)
class Rows:
    """Each array has one entry per row. The parts of a design that do not apply are None.

    `count` is how many patients were seen with the row's values, and `stands_for` how many people
    each of those represents. `patient` and `group` are codes from 0. `origin` is the row's
    position in the caller's arrays. A row that was censored has y = 0, and no weight.
    `followed_by_risk` says that censoring weights were estimated within bands of risk.
    """

    p: Floats
    y: Floats
    count: Floats
    origin: Integers
    stands_for: Floats | None = None
    follow_up: FollowUp | None = None
    followed_by_risk: bool = False
    patient: Integers | None = None
    group: Integers | None = None
    group_labels: tuple[str, ...] = ()

    @property
    def n(self) -> int:
        return int(self.count.sum())

    @property
    def events(self) -> int:
        return int(self.count @ self.y)

    @property
    def lost(self) -> int:
        """How many were censored before the horizon."""
        return 0 if self.follow_up is None else int(self.count @ self.follow_up.lost)

    @property
    def about(self) -> dict[str, Any]:
        """What a map that is fitted to these rows records of them."""
        return {"rows": self.n, "events": self.events}

    @property
    def is_plain(self) -> bool:
        """Whether the rows are independent patients of equal weight, all fully followed."""
        return self.stands_for is None and self.follow_up is None and self.patient is None

    @cached_property
    def presence(self) -> Floats:
        """The weight for anything that needs no outcome, so censored rows have theirs."""
        return self.count if self.stands_for is None else self.count * self.stands_for

    @cached_property
    def weight(self) -> Floats:
        return self.presence if self.follow_up is None else self.presence * self.follow_up.weight

    @property
    def has_outcomes(self) -> Booleans:
        """False in a group whose follow-up ends before the horizon, and so has no weight."""
        if self.group is None:
            return np.ones(len(self.p), dtype=bool)
        return (np.bincount(self.group, self.weight) > 0)[self.group]

    @cached_property
    def evidence(self) -> Floats:
        """The weights, scaled so that a likelihood does not overstate what the rows show."""
        return (
            self.weight if self.is_plain else self.weight * (self.effective_n / self.weight.sum())
        )

    @cached_property
    def effective_n(self) -> float:
        """How many plain rows would say as much about calibration, where these say the least."""
        if self.is_plain:
            return float(self.count.sum())
        score = logit(self.p).clip(-12, 12)
        score = score - self.mean(score)
        # Residuals about the model itself would take a fault in it for likeness between rows.
        fitted = self._line_through(score)
        contrasts = (np.ones_like(score), score, fitted, 1 - fitted)
        sizes = [self.effective_size((self.y - fitted) * contrast) for contrast in contrasts]
        sizes += [self.expected_size(fitted, contrast) for contrast in contrasts]
        return min(size for size in (*sizes, self.worth_at_most) if size is not None)

    @property
    def loss_follows_risk(self) -> bool:
        """Whether censoring weights miss the mean prediction, clearly and by enough to matter."""
        if self.follow_up is None:
            return False
        present = self.presence * self.has_outcomes
        centred = (self.p - np.average(self.p, weights=present)) * self.has_outcomes
        error = self.variance(centred, known=-centred) ** 0.5
        error_of_rate = self.variance(self.y - self.mean(self.y)) ** 0.5
        return bool(abs(self.mean(centred)) > max(3.5 * error, error_of_rate, 1e-9))

    def mean(self, values: Floats) -> float:
        return float(self.weight @ values / self.weight.sum())

    def variance(
        self, scores: Floats, unit: Integers | None = None, known: Floats | float = 0
    ) -> float:
        """Of the weighted mean of `scores`, which average zero, over samples of this design.

        Rows of one `unit` may be alike. By default the unit is the patient. `known` is a term
        to add that needs no outcome, and so has its own value in a censored row.
        """
        if self.follow_up is not None:
            scores = self.follow_up.influence(scores, self.presence)
        parts = (scores + known) * (1 if self.stands_for is None else self.stands_for)
        if (unit := self.patient if unit is None else unit) is None:
            squares = self.count @ parts**2
        else:
            squares = np.square(np.bincount(unit, self.count * parts)).sum()
        return float(squares / self.weight.sum() ** 2)

    def effective_size(self, scores: Floats) -> float | None:
        """How many plain rows would give the mean of `scores` as precisely. None if all are 0."""
        if self.is_plain:
            return float(self.count.sum())
        variance = self.variance(scores)
        return self.mean(scores**2) / variance if variance > 1e-30 else None

    def expected_size(self, risks: Floats, contrast: Floats) -> float | None:
        """The effective size for contrast × residual, were `risks` true. None without sampling.

        A heavy row that happened to have no event leaves no trace in the residuals. It counts here.
        """
        if self.stands_for is None:
            return None
        # What a row would have weighed with the other outcome, as in a case–control study.
        logs, root = np.log(self.stands_for), np.sqrt(self.count)
        terms = np.column_stack([self.y, logit(self.p).clip(-12, 12), np.ones_like(logs)])
        for_an_event = np.linalg.lstsq(terms * root[:, None], logs * root)[0][0]
        if_event, if_not = (np.exp(logs + for_an_event * (y - self.y)) for y in (1, 0))
        noise = risks * (1 - risks) * contrast**2
        variance = self.mean(noise * ((1 - risks) * if_event + risks * if_not))
        return float(self.weight.sum()) * self.mean(noise) / variance if variance > 1e-30 else None

    def as_plain(self) -> Self:
        """The plain rows that these are worth, with counts that need not be whole."""
        return replace(self, count=self.evidence, stands_for=None, follow_up=None, patient=None)

    def without_one(self, row: int) -> Self:
        """As plain rows, less one of the patients in this row."""
        count = self.evidence.copy()
        count[row] *= max(1 - 1 / self.count[row], 0)
        return replace(self.as_plain(), count=count)

    def of_group(self, group: int) -> "Rows":
        """One group, as plain rows."""
        own = self._members[group]
        own = own[self.evidence[own] > 0]
        return Rows(self.p[own], self.y[own], self.evidence[own], self.origin[own])

    @cached_property
    def _members(self) -> list[Integers]:
        group = np.asarray(self.group)
        return np.split(np.argsort(group, kind="stable"), np.bincount(group).cumsum()[:-1])

    @property
    def worth_at_most(self) -> float:
        """The rows with an outcome, or the patients if too few to show their rows' likeness."""
        known = self.weight > 0
        if self.patient is not None:
            per_patient = np.bincount(self.patient, self.weight)
            if np.count_nonzero(per_patient) < FEW_PATIENTS:
                return float(per_patient.sum() ** 2 / np.square(per_patient).sum())
        return float(self.count[known].sum())

    def _line_through(self, score: Floats) -> Floats:
        """Fitted risks. Weights of unit mean and a light penalty make them always exist."""
        design, share = with_intercept(score[None]), self.weight / self.weight.sum()
        coefficients = fit_logistic(design, self.y[None], np.full(2, 1e-6), w=share[None])
        fitted: Floats = sigmoid(linear(coefficients, design))[0]
        return fitted

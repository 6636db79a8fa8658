"""Censoring, as weights: a patient whose outcome is known also stands for those who were lost.

With one stratum, the weighted event rate is exactly the Aalen–Johansen risk. The weights assume
that within a stratum, being lost says nothing about a patient's outcome.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from recal.numerics.checks import Booleans, Floats, Integers
from recal.numerics.metrics import totals


@dataclass(frozen=True, eq=False)
class FollowUp:
    """`weight` is 0 for a lost row, and otherwise one over the chance of being followed so long.

    `reached` marks those still followed at the horizon.
    A row's `moment` numbers its stratum and time, in that order. `starts` has, for each moment, the
    first moment of its stratum. `hazard` is the share of those `exposed` who were lost then.
    """

    lost: Booleans
    reached: Booleans
    weight: Floats
    moment: Integers
    starts: Integers
    exposed: Floats
    hazard: Floats

    @classmethod
    def estimated(
        cls, time: Floats, horizon: float, lost: Booleans, presence: Floats, stratum: Integers
    ) -> Self:
        """By Kaplan–Meier within each stratum. At a tie, events come before losses."""
        times, rank = np.unique(time, return_inverse=True)
        keys, moment = np.unique(stratum * len(times) + rank, return_inverse=True)
        owner = keys // len(times)
        starts = owner.searchsorted(owner)
        losses = totals(moment, presence * lost)
        exposed = _later(totals(moment, presence), starts) + losses
        hazard = losses / np.where(exposed > 0, exposed, 1)
        followed = np.exp(_earlier(np.log1p(-np.minimum(hazard, 1 - 1e-15)), starts))
        # Where the last patients were all lost, nobody is left to stand for them.
        cut_short = np.isin(stratum, owner[hazard > 1 - 1e-9])
        weight = (~lost & ~cut_short) / followed[moment]
        return cls(lost, time >= horizon, weight, moment, starts, exposed, hazard)

    def influence(self, scores: Floats, presence: Floats) -> Floats:
        """Each patient's part in the weighted sum of `scores`, through the weights as well."""
        own = self.weight * scores
        # What a patient who is still followed goes on to contribute, on average.
        prospect = _later(totals(self.moment, presence * own), self.starts)
        prospect /= np.where(self.hazard < 1, self.exposed * (1 - self.hazard), 1).clip(1e-300)
        owed = prospect * self.hazard
        on_loss = self.lost * (prospect - owed)[self.moment]
        return own + on_loss - _earlier(owed, self.starts)[self.moment]


def _earlier(values: Floats, starts: Integers) -> Floats:
    """The sum over the earlier moments of the same stratum."""
    before: Floats = values.cumsum() - values
    return before - before[starts]


def _later(values: Floats, starts: Integers) -> Floats:
    through: Floats = values.cumsum()
    ends = starts.searchsorted(starts, "right") - 1
    return through[ends] - through

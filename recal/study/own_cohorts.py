"""The design that suits a cohort: the manuscript's for its own eight, and another for the rest."""

import math
import sys
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from recal.errors import InputError
from recal.study.cohorts import PAPER, Cohort, bundled
from recal.study.grid import SIZES, sorted_sizes
from recal.study.splits import Design, Fresh, Nested

# The manuscript redraws a calibration set until it holds three rows of each class. With a rare
# outcome that multiplies the set's prevalence, so other cohorts take their sets as they come.
AS_THEY_COME = Nested(max_train=sys.maxsize, max_test=sys.maxsize)
MIN_EVENTS = 10
# Default sizes run between these expected counts of the rarer class.
FEWEST_EXPECTED, MOST_EXPECTED = 1, 800


@dataclass(frozen=True)
class Setting:
    """Cohorts that run under one design and share one answer."""

    cohorts: list[Cohort]
    sizes: list[int]
    design: Design

    @property
    def is_paper(self) -> bool:
        return isinstance(self.design, Fresh)


def settings(cohorts: list[Cohort], sizes: Iterable[int] | int | None) -> list[Setting]:
    """The paper's cohorts together, and each other cohort on its own."""
    wanted = None if sizes is None else sorted_sizes(sizes)
    paper = [cohort for cohort in cohorts if _is_paper(cohort)]
    found = [_fitted_to(paper, wanted or list(SIZES), Fresh())] if paper else []
    for cohort in cohorts:
        if cohort not in paper:
            _check_events(cohort)
            found.append(_fitted_to([cohort], wanted or _doublings(cohort), AS_THEY_COME))
    largest = max(setting.sizes[-1] for setting in found)
    if wanted and wanted[-1] > largest:
        room = max(one.design.room(cohort) for one in found for cohort in one.cohorts)
        raise InputError(
            f"no cohort can spare {wanted[-1]:,} patients for calibration; choose sizes up to "
            f"{room:,}, or leave sizes out"
        )
    return found


def _is_paper(cohort: Cohort) -> bool:
    """A reader's file may have the same name as one of ours."""
    if cohort.name not in PAPER:
        return False
    ours = bundled(cohort.name)
    return np.array_equal(cohort.y, ours.y) and cohort.X.shape[0] == ours.X.shape[0]


def _fitted_to(cohorts: list[Cohort], sizes: list[int], design: Design) -> Setting:
    roomiest = max(cohorts, key=design.room)
    room = design.room(roomiest)
    if room < sizes[0]:
        raise InputError(
            f"cohort {roomiest.name!r} has {len(roomiest.y):,} rows, which leaves {room:,} for "
            f"calibration after training and testing. A set of {sizes[0]:,} needs about "
            f"{math.ceil(2.5 * sizes[0]):,} rows; use a larger cohort, or pass sizes=[{room}]"
        )
    return Setting(cohorts, [size for size in sizes if size <= room], design)


def _check_events(cohort: Cohort) -> None:
    rarer = int((cohort.y == cohort.minority).sum())
    if rarer < MIN_EVENTS:
        raise InputError(
            f"cohort {cohort.name!r} has only {rarer} rows of its rarer class, too few to train, "
            f"recalibrate and test; use a cohort with at least {MIN_EVENTS}, and ideally hundreds"
        )


def _doublings(cohort: Cohort) -> list[int]:
    share, room = float((cohort.y == cohort.minority).mean()), AS_THEY_COME.room(cohort)
    sizes = [SIZES[0]]
    while 2 * sizes[-1] <= min(room, MOST_EXPECTED / share):
        sizes.append(2 * sizes[-1])
    return [size for size in sizes[:-3] if size * share >= FEWEST_EXPECTED] + sizes[-3:]

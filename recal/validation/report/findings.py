"""All that was found in one set of predictions, which the words and the report are made from."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from recal.files.maps.unchanged import Unchanged
from recal.files.phrases import by_time
from recal.numerics.anchored import Anchored
from recal.study import rule
from recal.validation.design.rows import DesignedRows
from recal.validation.measures.classical import Classical
from recal.validation.measures.cross_validation import Decision, Validated, plain_change, validated
from recal.validation.measures.estimates import Estimate
from recal.validation.measures.map_summary import Band, Equation
from recal.validation.measures.simpler import Simpler
from recal.validation.measures.smooth import Smooth, smooth
from recal.validation.measures.subgroups import Subgroup
from recal.validation.verdict.groups import Differences, GroupAdvice
from recal.validation.verdict.over_time import OverTime


@dataclass(frozen=True)
class Findings:
    """A verdict ("update", "keep" or "undecided") and the figures behind it.

    The manual defines each field. A figure that these rows cannot honestly give is None.
    """

    verdict: str
    warnings: tuple[str, ...]
    dismissed: tuple[str, ...]
    n: int
    events: int
    effective_n: float
    patients: int | None
    horizon: float | None
    time_unit: str | None
    lost: int | None
    expected_events: float | None
    observed_risk: Estimate
    expected_risk: float
    observed_to_expected: Estimate
    intercept_slope_fixed: Estimate | None
    intercept: Estimate | None
    slope: Estimate | None
    auc: float | None
    auc_interval: tuple[float, float] | None
    backwards: bool
    ragged: bool
    brier: float
    brier_interval: tuple[float, float]
    scaled_brier: Estimate | None
    ece: float
    ece_if_perfect: Estimate | None
    expected_gain: float
    gain_interval: tuple[float, float]
    gain_ceiling: float
    keep_threshold: float
    more_rows: int | None
    more_rows_if_right: int | None
    bands: tuple[Band, ...]
    equation: Equation
    decisions: tuple[Decision, ...]
    groups: dict[str, GroupAdvice]
    differences: Differences | None
    uncovered: tuple[str, ...]
    subgroups: dict[str, dict[str, Subgroup]]
    over_time: OverTime | None
    classical: Classical | None
    simpler: Simpler | None
    # Anchored unless another was asked for, so a caller's type checker need not be told so.
    map: Anchored | Any = field(repr=False, compare=False)
    any_competing: bool = field(repr=False, compare=False)
    rows: DesignedRows = field(repr=False, compare=False)

    @cached_property
    def smooth(self) -> Smooth | None:
        return smooth(self.rows)

    @cached_property
    def validated(self) -> Validated | None:
        """The updated model's cross-validated performance, if there is such a model."""
        if self.changes_no_risk or "unusable" in self.map.about:
            return None
        return validated(self.rows, self.kind_of_map, self.uncovered)

    @cached_property
    def plain_change(self) -> dict[str, float]:
        return plain_change(self.rows)

    @property
    def rule_threshold(self) -> float | None:
        """Simulated only when asked for, since that takes longer than all the other figures."""
        return rule.threshold(self.n) if self.rows.is_plain else None

    @property
    def rule_fires(self) -> bool | None:
        limit = self.rule_threshold
        return None if limit is None else self.ece > limit and self.auc is not None

    @property
    def kind_of_map(self) -> str:
        return self.classical.map if self.classical else "anchored"

    @property
    def chosen_map_falls_short(self) -> bool:
        """Whether it gives up over half of the gain on which an update rests."""
        if self.verdict != "update" or self.classical is None:
            return False
        return self.classical.expected_cost > self.expected_gain / 2

    @property
    def should_use_map(self) -> bool:
        is_usable = "unusable" not in self.map.about
        return self.verdict == "update" and is_usable and not self.chosen_map_falls_short

    @property
    def by_horizon(self) -> str:
        """Such as " by 5 years", to follow "the event". Empty without a horizon."""
        return "" if self.horizon is None else f" {by_time(self.horizon, self.time_unit)}"

    @property
    def ici(self) -> float | None:
        return self.smooth.ici if self.smooth else None

    @property
    def changes_no_risk(self) -> bool:
        return isinstance(self.map, Unchanged)

    @property
    def has_group_maps(self) -> bool:
        return len(self.map.group_labels) > 1 and not self.changes_no_risk

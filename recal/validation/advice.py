"""`advise`: from the rows, through the evidence and the verdict, to the words."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, is_dataclass, replace
from datetime import timedelta
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from recal.doubts import Sifted, Stop, sift
from recal.errors import InputError
from recal.files.columns.dates import written
from recal.files.maps.unchanged import Unchanged
from recal.files.phrases import quoted
from recal.numerics.checks import as_numbers, look_up
from recal.numerics.maps import Map
from recal.validation.design.rows import DesignedRows
from recal.validation.design.subgroups import Traits, subgroup_rows
from recal.validation.doubts import about_arrays
from recal.validation.doubts.reading import Reading
from recal.validation.measures import cross_validation, estimates, map_summary
from recal.validation.measures.bands import in_groups
from recal.validation.measures.classical import NEEDS, compared
from recal.validation.measures.estimates import Estimate
from recal.validation.measures.simpler import alternative, reverses_order, simplest
from recal.validation.measures.subgroups import measured
from recal.validation.report import notes
from recal.validation.report.dated_notes import about_the_dates
from recal.validation.report.findings import Findings
from recal.validation.report.page import short_form
from recal.validation.report.reason import reason
from recal.validation.verdict.groups import GroupAdvice
from recal.validation.verdict.one_model import further_rows
from recal.validation.verdict.over_time import OverTime, over_time
from recal.validation.verdict.rules import NEGLIGIBLE


@dataclass(frozen=True)
class Advice(Findings):
    """The findings, with their reason in words. A notebook shows it as a short report."""

    @property
    def reason(self) -> str:
        return reason(self)

    def to_dict(self) -> dict[str, Any]:
        """Everything but the map and the rows, ready for JSON."""
        names = ("plain_change", "rule_threshold", "rule_fires", "ici")
        on_demand = {name: getattr(self, name) for name in names}
        return {"verdict": self.verdict, "reason": self.reason, **plain(self), **on_demand}

    def _repr_html_(self) -> str:
        return short_form(self)


def advise(
    y: ArrayLike,
    p: ArrayLike,
    *,
    time: ArrayLike | None = None,
    horizon: float | str | timedelta | np.timedelta64 | None = None,
    sample_weight: ArrayLike | None = None,
    counts: ArrayLike | None = None,
    patients: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    dates: ArrayLike | None = None,
    subgroups: Traits | None = None,
    thresholds: ArrayLike = (),
    map: str = "anchored",
    lines: Sequence[int] | None = None,
    ignore: Iterable[str] = (),
) -> Advice:
    """Should the predicted risks `p` be recalibrated, given the outcomes `y`?

    The rows must not have trained the model, and their order is immaterial. They are taken as
    independent patients, fully followed, unless these say otherwise:

    - `time` and `horizon`: each row's follow-up, and the time by which the risks apply. Then `y`
      is 0 for censored, 1 for the event and 2 for a competing event. Give two numbers in one
      unit, or timedeltas with a horizon that is a timedelta or like "5y", "6m" or "30d".
    - `sample_weight`: how many people a row stands for. It adds no evidence.
    - `counts`: how many patients were seen with a row's values.
    - `patients`: rows with one label are one patient.
    - `groups`: a site, which gets a verdict and a map of its own.
    - `dates`: when each risk was predicted, as dates, text or numbers. The verdict, the map and
      the figures are then for the next patients, from the rows since calibration last changed, and
      `over_time` has the alarm. An outcome that has not arrived may be NaN.

    `subgroups` has labels by name, as in {"sex": sex}. Each level's performance is reported, and
    neither the verdict nor the map changes.

    `thresholds` are risks at which patients would be treated. `map` may be "intercept" or "platt",
    for a classical update that is one for all groups, or "common" for one anchored map for them
    all; the verdict stays the same. Otherwise, under "keep", the map changes no risk. With `lines`,
    a note names a row by its line in a file, and not by its position.

    Numbers that chance cannot explain raise `InputError`: risks on the wrong scale, a horizon in
    the wrong unit, outcomes that are the model's own label, and gaps that go with the outcome.
    `ignore` dismisses a false alarm, by the name that the message gives.

    >>> advice = advise([1, 0], [0.1, 0.1], counts=[180, 820])
    >>> advice.verdict, advice.map.predict([0.1]).round(2)
    ('update', array([0.18]))
    """
    reading = Reading.of(
        y,
        p,
        time=time,
        horizon=horizon,
        sample_weight=sample_weight,
        counts=counts,
        patients=patients,
        groups=groups,
        dates=dates,
    )
    sifted = sift(about_arrays(reading), ignore)
    if sifted.standing:
        raise Stop(sifted.standing)
    spelling = list(notes.about_spelling(reading.sample))
    return advice_from(reading, sifted, thresholds, map, lines, spelling, subgroups)


def advice_from(
    reading: Reading,
    sifted: Sifted,
    thresholds: ArrayLike,
    kind: str,
    lines: Sequence[int] | None,
    first_notes: Sequence[str],
    subgroups: Traits | None = None,
    time_unit: str | None = None,
) -> Advice:
    """The advice on rows about which no doubt stands. `kind` names the map.

    `time_unit`, such as "year", is that of times which came as bare numbers, if it is known.
    """
    look_up(kind, {"anchored": "", "common": "", **NEEDS}, "map")
    sample, found, span = reading.sample, reading.conclusion, reading.design["horizon"]
    rows, cuts = sample.rows, _as_thresholds(thresholds)
    verdict, fitted, judged, grouped = found.verdict, found.fitted, found.judged, found.grouped
    if kind == "common" and not fitted.group_labels:
        kind = "anchored"
    is_default = kind == "anchored"
    divided = {} if subgroups is None else subgroup_rows(sample, reading.y, subgroups)
    uncovered = tuple(grouped.uncovered) if grouped else ()
    chosen = _map_to_hand_over(kind, reading, sifted)
    if time_unit := "day" if reading.horizon_has_unit else time_unit:
        chosen.about["time_unit"] = time_unit
    mapped = fitted.predict_rows(rows) if chosen is fitted else chosen.predict(rows.p)
    mapped = np.where(in_groups(rows, uncovered), rows.p, mapped)

    history, timeline = sample.history, None
    if history and found.present:
        timeline = over_time(history, found.present, reading.design.get("dates"))
    gain = grouped.gain if grouped else judged.brier_gain
    stuck = judged.backwards or judged.ragged or (grouped and grouped.blocked)
    waiting = verdict == "undecided" and not stuck
    if_off, if_right = (
        int(np.ceil(float(f"{times * rows.n:.2g}"))) if waiting else None
        for times in further_rows(judged.gains, judged.bands)
    )
    intercept, slope = estimates.intercept_and_slope(rows)
    brier, ece = estimates.brier(rows), estimates.ece(rows)
    warnings = [
        *first_notes,
        *notes.about_the_doubts(sifted),
        *notes.about_the_sample(sample, span),
        *(about_the_dates(history, sample) if history else []),
        *notes.about_the_rows(rows, judged, lines),
        *(notes.about_the_groups(grouped) if grouped else []),
        *notes.about_ties(rows, mapped, cuts),
    ]

    return Advice(
        verdict=verdict,
        warnings=tuple(warnings),
        dismissed=tuple(doubt.handle for doubt in sifted.dismissed),
        n=rows.n,
        events=rows.events,
        effective_n=rows.effective_n,
        patients=None if rows.patient is None else len(np.unique(rows.patient)),
        horizon=None if span is None else float(span),
        time_unit=time_unit,
        lost=None if span is None else rows.lost,
        expected_events=float(rows.count @ rows.p) if rows.sampling_weight is None else None,
        observed_risk=estimates.observed_risk(rows),
        expected_risk=estimates.expected_risk(rows),
        observed_to_expected=estimates.observed_to_expected(rows),
        intercept_slope_fixed=estimates.intercept_in_the_large(rows),
        intercept=intercept,
        slope=slope,
        auc=judged.auc.value if judged.auc else None,
        auc_interval=judged.auc[1:] if judged.auc else None,
        backwards=judged.backwards,
        ragged=judged.ragged and not (grouped and verdict == "update"),
        brier=brier.value,
        brier_interval=brier[1:],
        scaled_brier=estimates.scaled_brier(rows),
        ece=ece,
        ece_if_perfect=estimates.ece_if_perfect(rows),
        expected_gain=gain.value,
        gain_interval=gain[1:],
        gain_ceiling=max(judged.ceiling, gain.high),
        keep_threshold=NEGLIGIBLE * brier.value,
        more_rows=if_off,
        more_rows_if_right=if_right,
        bands=map_summary.risk_bands(rows.ungrouped, mapped),
        equation=map_summary.nearest_line(chosen, judged.bands, rows.p),
        decisions=cross_validation.decisions(rows, cuts, kind, uncovered),
        groups=_with_slope_and_auc(grouped.groups, rows) if grouped else {},
        differences=grouped.differences if grouped else None,
        uncovered=uncovered,
        subgroups={
            trait: {label: measured(own, cuts) for label, own in levels.items()}
            for trait, levels in divided.items()
        },
        over_time=timeline,
        classical=None if is_default else compared(kind, chosen, fitted, rows, uncovered),
        simpler=simplest(fitted, rows, NEGLIGIBLE) if is_default and verdict == "update" else None,
        map=chosen,
        any_competing=sample.any_competing,
        rows=rows,
    )


def _with_slope_and_auc(
    groups: dict[str, GroupAdvice], rows: DesignedRows
) -> dict[str, GroupAdvice]:
    """Only for the groups that have an O/E of their own."""
    found = dict(groups)
    for label, own in zip(rows.group_labels, rows.parts, strict=True):
        if label in groups and groups[label].observed_to_expected:
            slope, auc = estimates.calibration_slope(own), estimates.auc(own)
            found[label] = replace(groups[label], slope=slope, auc=auc)
    return found


def _map_to_hand_over(kind: str, reading: Reading, sifted: Sifted) -> Map:
    found, rows = reading.conclusion, reading.sample.rows
    chosen: Map | None = found.fitted
    if kind != "anchored":
        chosen = alternative(kind, found.fitted, rows)
    elif found.verdict == "keep":
        chosen = Unchanged.instead_of(found.fitted)
    if chosen is None:
        raise InputError(f"the {kind} map needs {NEEDS[kind]}; the anchored map can fit these rows")

    chosen.about = _record(reading, sifted)
    if kind in NEEDS:  # an anchored map has its mean risk among its parameters
        chosen.about["mean_risk"] = estimates.expected_risk(rows)
    if found.judged.backwards:
        chosen.about["unusable"] = "the model ranks patients backwards, which no map can mend"
    elif reverses_order(chosen):
        chosen.about["unusable"] = "its slope is negative, so it reverses patients' order"
    return chosen


def _record(reading: Reading, sifted: Sifted) -> dict[str, Any]:
    """What a saved map says of the advice that it came with."""
    sample, found = reading.sample, reading.conclusion
    about = sample.rows.about | {"verdict": found.verdict}
    if np.ptp(sample.rows.presence):
        # `apply` sees no weights or counts, and so needs this to know a file like this one.
        about["unweighted_mean_risk"] = float(sample.rows.p.mean())
    if (span := reading.design["horizon"]) is not None:
        about["horizon"] = float(span)
    if sample.history and found.present:
        about["last_date"] = written(sample.history.dates[-1])
    if sifted.dismissed:
        about["dismissed"] = " ".join(doubt.problem for doubt in sifted.dismissed)
    if grouped := found.grouped:
        # Nothing is known against a site whose rows are merely too old: it is as a new one.
        if uncovered := [site for site in grouped.uncovered if site not in sample.absent]:
            about["uncovered"] = quoted(uncovered, len(uncovered))
        if others := sorted(grouped.groups.keys() - {"", *sample.rows.group_labels, *uncovered}):
            about["other_sites"] = others
    return about


def _as_thresholds(values: ArrayLike) -> list[float]:
    thresholds: list[float] = as_numbers(values, "thresholds").ravel().tolist()
    for threshold in thresholds:
        if not 0 < threshold < 1:
            raise InputError(
                f"a threshold is a risk between 0 and 1, such as 0.2 for 20%, not {threshold:g}"
            )
    return thresholds


def plain(value: Any) -> Any:
    """The value in the types that JSON has."""
    if isinstance(value, Estimate):
        return value._asdict()
    if isinstance(value, OverTime):
        return value.to_dict()
    if is_dataclass(value):
        return {one.name: plain(getattr(value, one.name)) for one in fields(value) if one.repr}
    if isinstance(value, dict):
        return {name: plain(item) for name, item in value.items()}
    return tuple(map(plain, value)) if isinstance(value, tuple) else value

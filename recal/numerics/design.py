"""Check a caller's arrays at the door, and make `Rows` of them."""

from dataclasses import replace
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike, NDArray

from recal.errors import InputError
from recal.numerics.checks import Booleans, Floats, Integers, as_pair, as_vector, refuse
from recal.numerics.follow_up import FollowUp
from recal.numerics.rows import Rows

MAX_PATIENTS = 10**12
MAX_GROUPS = 5000


def make_rows(
    y: ArrayLike,
    p: ArrayLike,
    *,
    time: ArrayLike | None = None,
    horizon: float | None = None,
    sample_weight: ArrayLike | None = None,
    counts: ArrayLike | None = None,
    patients: ArrayLike | None = None,
    groups: ArrayLike | None = None,
) -> Rows:
    """Rows in order of risk, with those that are alike merged and counted.

    So neither their order, nor whether they came counted, can change any result. A design that
    makes no difference, such as equal weights, is dropped.
    """
    lost, ended = None, None
    if time is not None or horizon is not None:
        y, lost, ended = _by_horizon(y, time, horizon)
    y, p = as_pair(y, p)
    count = np.ones(len(y)) if counts is None else _as_counts(counts, len(y))
    weight = None if sample_weight is None else as_amounts(sample_weight, "weights", len(y))
    patient = None if patients is None else _as_patients(patients, len(y))
    labels = None if groups is None else as_labels(groups, "groups", len(y))

    used = np.flatnonzero(count > 0 if weight is None else count * weight > 0)
    if used.size == 0:
        raise InputError("every weight or count is zero")
    if weight is not None:
        weight = weight / weight[used].max() if np.ptp(weight[used]) else None
    if patient is not None and np.bincount(patient[used], count[used]).max() == 1:
        patient = None
    if lost is not None and not lost[used].any():
        lost, ended = None, None
    names, group = ([], None) if labels is None else _coded(labels, used)
    if len(names) > MAX_GROUPS:
        raise InputError(f"there are {len(names):,} groups, over the limit of {MAX_GROUPS:,}")

    keys = [key[used] for key in (patient, group, weight, ended, lost, y, p) if key is not None]
    order = np.lexsort(keys)
    firsts = np.flatnonzero(np.append(True, np.any([np.diff(k[order]) != 0 for k in keys], axis=0)))
    origin = used[order[firsts]]
    rows = Rows(
        p=p[origin],
        y=y[origin],
        count=np.add.reduceat(count[used[order]], firsts),
        origin=origin,
        stands_for=None if weight is None else weight[origin],
        patient=None if patient is None else patient[origin],
        group=None if group is None else group[origin],
        group_labels=tuple(names),
    )
    if lost is None or ended is None or horizon is None:
        return rows
    return _followed(rows, ended[origin], horizon, lost[origin])


def as_amounts(values: ArrayLike, what: str, length: int) -> Floats:
    amounts = as_vector(values, what)
    _same_length(amounts, what, length)
    refuse(amounts < 0, amounts, f"{what} must not be negative")
    return amounts


def as_labels(values: ArrayLike, what: str, length: int) -> NDArray[np.object_]:
    """Labels as text, with "" where one is missing. The number 7.0 is "7", but "007" is not."""
    given = np.asarray(values, dtype=object)
    if given.ndim == 2 and given.shape[1] == 1:
        given = given[:, 0]
    if given.ndim != 1:
        raise InputError(f"{what} must be one label for each row, not of shape {given.shape}")
    _same_length(given, what, length)
    return np.array([v.strip() if type(v) is str else _as_text(v) for v in given], dtype=object)


def _as_text(label: object) -> str:
    if isinstance(label, float | np.floating) and label.is_integer():
        return str(int(label))
    return "" if label is None or str(label) in ("nan", "<NA>", "NaT") else str(label).strip()


def _coded(labels: NDArray[np.object_], used: Integers) -> tuple[list[str], Integers]:
    names = sorted(set(labels[used]))
    code = {name: place for place, name in enumerate(names)}
    return names, np.array([code.get(label, 0) for label in labels])


def _as_patients(values: ArrayLike, length: int) -> Integers:
    labels = as_labels(values, "patients", length)
    if (missing := labels == "").any():
        raise InputError(f"patients must not be missing, but position {missing.argmax()} is")
    return _coded(labels, np.arange(length))[1]


def _as_counts(values: ArrayLike, length: int) -> Floats:
    count = as_amounts(values, "counts", length)
    refuse(
        count != count.round(),
        count,
        "counts must be whole numbers; for weights, use sample_weight",
    )
    if count.sum() > MAX_PATIENTS:
        raise InputError(f"the counts add up to more than the limit of {MAX_PATIENTS:,}")
    return count


def _by_horizon(
    status: ArrayLike, time: ArrayLike | None, horizon: float | None
) -> tuple[Floats, Booleans, Floats]:
    """The event by the horizon, who was lost before it, and when each patient's follow-up ended."""
    if time is None:
        raise InputError("a horizon needs the follow-up times too")
    if horizon is None:
        raise InputError("follow-up times need a horizon: the time by which the risks apply")
    if not isinstance(horizon, Real) or not 0 < horizon < np.inf:
        raise InputError(f"the horizon must be a number above zero, not {horizon!r}")
    status = as_vector(status, "outcomes")
    rule = "with times, outcomes must be 0 (censored), 1 (the event) or 2 (a competing event)"
    refuse(~np.isin(status, (0, 1, 2)), status, rule)
    time = as_amounts(time, "times", len(status))
    if horizon > time.max():
        raise InputError(
            f"the horizon of {horizon:g} is beyond the longest follow-up, {time.max():g}; "
            "give it in the same unit as the times"
        )
    event = (status == 1) & (time <= horizon)
    return event.astype(np.float64), (status == 0) & (time < horizon), np.minimum(time, horizon)


def _followed(rows: Rows, ended: Floats, horizon: float, lost: Booleans) -> Rows:
    def within(stratum: Integers) -> Rows:
        follow_up = FollowUp.estimated(ended, horizon, lost, rows.presence, stratum)
        return replace(rows, follow_up=follow_up)

    group = np.zeros(len(lost), dtype=np.int64) if rows.group is None else rows.group
    followed = within(group)
    if not followed.weight.any():
        raise InputError("nobody was followed as far as the horizon; choose an earlier one")
    if not followed.loss_follows_risk:
        return followed
    # Patients who are lost must then be stood for by others of like risk.
    below = (rows.presence.cumsum() - rows.presence)[rows.p.searchsorted(rows.p)]
    for bands in (10, 5, 3, 2):
        banded = within(group * bands + (bands * below / rows.presence.sum()).astype(np.int64))
        if np.count_nonzero(banded.weight) == np.count_nonzero(followed.weight):
            return replace(banded, followed_by_risk=True)
    return followed


def _same_length(values: NDArray[np.generic], what: str, length: int) -> None:
    if len(values) != length:
        raise InputError(f"lengths differ: {len(values)} {what} for {length} rows")

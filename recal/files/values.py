"""Turn a column of text into numbers, risks or outcomes. A missing value becomes NaN."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from recal.errors import InputError
from recal.files.cells import AMBIGUOUS, MISSING, NEGATIVES, TRUTH, decimal_marks, number, tidy
from recal.files.names import words
from recal.files.table import Column
from recal.numerics.checks import Booleans, Floats
from recal.numerics.logistic import sigmoid

SCALES = ("probability", "percent", "logit")
_NO_LABEL = {"", "na", "n/a", "nan", "null", "#n/a", "<na>", "#null!", "."}


def numbers(column: Column) -> Floats:
    """Predictor values. Unlike a risk, these can run to thousands, so 1,234 is in doubt."""
    texts = [tidy(cell) for cell in column.cells]
    values = _parsed(column, texts)
    doubtful = [row for row, text in enumerate(texts) if AMBIGUOUS.fullmatch(text)]
    marks = (decimal_marks(texts) or set(column.decimal_mark or "")) if doubtful else set()
    for row in doubtful:
        if marks != {texts[row][-4]}:
            raise column.fault(
                row, "could be a decimal or thousands; save it without thousands separators"
            )
    return values


def amounts(column: Column, whole: bool) -> Floats:
    """Times, weights or counts."""
    values = numbers(column)
    _stop(column, values < 0, "is negative; correct it, or leave the cell empty")
    if whole:
        _stop(column, values % 1 > 0, "is not a whole number; for weights, use --weight")
    return values


def labels(column: Column) -> NDArray[np.object_]:
    """Sites or patients, as they were written, so 007 is not 7. A missing one is ""."""
    meaning = {cell: cell.strip() * (tidy(cell) not in _NO_LABEL) for cell in set(column.cells)}
    return np.array([meaning[cell] for cell in column.cells], dtype=object)


def scale_of(column: Column, scale: str | None = None) -> str:
    """How the risks are written: `scale` if it is given, or what the column leaves in no doubt."""
    if scale not in (None, *SCALES):
        raise InputError(f"unknown scale {scale!r}; choose from {', '.join(SCALES)}")
    if scale is not None:
        return scale
    values, signed, bare = _read_risks(column)
    named = set(words(column.name))
    if "odds" in named and "log" not in named:
        _stop(column, bare, "may be odds; convert them to risks, as odds / (1 + odds)")
    if named & {"logit", "logits", "odds"}:
        _stop(column, ~np.isnan(values), "may be a logit; say which with --scale")
    _stop(column, values < 0, "is negative; if these are logits, add --scale logit")
    if "%" in column.name or named & {"percent", "pct", "percentage"}:
        if not (bare & (values > 1)).any():
            _stop(column, bare, "may be a probability or a percentage; say which with --scale")
        return "percent"
    if signed.any():
        _stop(column, bare, "has no % sign, unlike others; say what it is with --scale")
        return "percent"
    hint = "if these are percentages add --scale percent, or if logits --scale logit"
    if (values > 1).sum() < 0.1 * len(values):
        hint = f"few rows are, so check for a total or a slip; {hint}"
    _stop(column, values > 1, f"is above 1; {hint}")
    return "probability"


def risks(column: Column, scale: str) -> Floats:
    values, signed, bare = _read_risks(column)
    if scale == "logit":
        _stop(column, signed, "is a percentage, not a logit")
        return sigmoid(values)
    if scale == "percent":
        values = np.where(bare, _parsed(column, map(_as_percent, column.cells)), values)
    _stop(column, (values < 0) | (values > 1), "is not a risk between 0 and 1, or 0% and 100%")
    return values


def _read_risks(column: Column) -> tuple[Floats, Booleans, Booleans]:
    """The values, which of them have a % sign, and which others would differ if they had."""
    values = _parsed(column, map(tidy, column.cells))
    signed = np.fromiter(("%" in cell for cell in column.cells), bool, len(values))
    return values, signed, ~signed & ~np.isnan(values) & (values != 0)


def refuse_labels(column: Column, p: Floats) -> None:
    """For a column found by its name alone, which may be a flag such as high_risk."""
    known = p[~np.isnan(p)]
    if len(known) >= 10 and np.isin(known, (0, 1)).all():
        _stop(column, ~np.isnan(p), "and all the rest are 0 or 1; name the risks with --prediction")


def outcomes(column: Column, event: str | None = None, competing: Sequence[str] = ()) -> Floats:
    """With `event`, that value is 1 and the one other value is 0. A competing event is 2."""
    meaning = {cell: _meaning(cell) for cell in dict.fromkeys(column.cells)}
    rivals = _competing_cells(column, meaning, event, competing)
    meaning = {cell: value for cell, value in meaning.items() if cell not in rivals}
    if len(known := set(meaning.values()) - {None}) == 1 and 0 not in known:
        # Beside a single value such as "+" or "yes", these are the other outcome and not gaps.
        meaning |= {cell: tidy(cell) for cell in meaning if tidy(cell) in NEGATIVES}
    first = {value: cell for cell, value in reversed(meaning.items()) if value is not None}
    levels = [value for value in dict.fromkeys(meaning.values()) if value is not None]
    shown = " and ".join(repr(first[level].strip()[:30]) for level in levels[:2])

    odd = [level for level in levels if level not in (0, 1)]
    if len(levels) > 2:
        third = odd[0] if len(odd) == len(levels) - 2 else levels[2]
        row = column.cells.index(first[third])
        raise column.fault(
            row, "is a third outcome; recode it, or if it is a competing event add --competing"
        )
    positive = 1.0 if event is None else _meaning(event)
    if event is None:
        if odd:
            raise column.fault(
                column.cells.index(first[odd[0]]),
                f"is not 0/1, true/false or yes/no; say which of {shown} is the event with --event",
            )
    elif positive not in levels and (len(levels) == 2 or not {positive, *levels} <= {0, 1}):
        raise InputError(
            f"{column.source}, column {column.name!r}: --event {event!r} is not among its values, "
            f"{shown}"
        )
    if levels == [positive] and None in meaning.values():
        gap = next(cell for cell, value in meaning.items() if value is None)
        raise column.fault(
            column.cells.index(gap), "is missing and all else is an event; write 0 for no event"
        )
    code = {
        c: np.nan if value is None else float(value == positive) for c, value in meaning.items()
    }
    code |= dict.fromkeys(rivals, 2.0)
    return np.fromiter(map(code.__getitem__, column.cells), np.float64, len(column.cells))


def _competing_cells(
    column: Column,
    meaning: dict[str, float | str | None],
    event: str | None,
    competing: Sequence[str],
) -> list[str]:
    where = f"{column.source}, column {column.name!r}"
    for value in competing:
        if _meaning(value) == _meaning(event or "1"):
            raise InputError(f"{where}: {value!r} cannot be both the event and --competing")
        if _meaning(value) is None or _meaning(value) not in meaning.values():
            raise InputError(f"{where}: --competing {value!r} is not among its values")
    return [cell for cell, value in meaning.items() if value in map(_meaning, competing)]


def _meaning(cell: str) -> float | str | None:
    text = tidy(cell)
    if text in MISSING:
        return None
    return TRUTH.get(text, text) if (value := number(text)) is None else value


def _as_percent(cell: str) -> str:
    text = tidy(cell)
    return text if text in MISSING or "%" in text else f"{text}%"


def _parsed(column: Column, texts: Iterable[str]) -> Floats:
    values = np.full(len(column.cells), np.nan)
    for row, text in enumerate(texts):
        if (value := number(text)) is not None:
            values[row] = value
        elif text not in MISSING:
            raise column.fault(row, "is not a number; correct it, or leave the cell empty")
    return values


def _stop(column: Column, bad: Booleans, problem: str) -> None:
    if bad.any():
        raise column.fault(int(bad.argmax()), problem)

"""Load a cohort by name, or from the user's own file."""

import os
import re
import warnings
from collections.abc import Iterable
from functools import partial
from pathlib import Path

import numpy as np

from recal.errors import InputError
from recal.files.cells import MISSING, NEGATIVES, TRUTH, number, tidy
from recal.files.disk import PathLike
from recal.files.names import OUTCOME, words
from recal.files.table import Column, open_table
from recal.files.values import numbers, outcomes
from recal.numerics.checks import Floats
from recal.study.cohorts import Cohort, bundled, bundled_files

MAX_CATEGORIES = 20
_LABELS_ROWS = re.compile(
    r"|group|unnamed 0|row ?names|mrn|(.+ )?id|id .+|(e|p|pat|patient|study|u?subj|subject)id"
    r"|(patient|subject|record|nhs)( (no|number))?"
)


def load_cohort(
    source: PathLike,
    outcome: str | None = None,
    *,
    event: object = None,
    ignore: Iterable[str] = (),
    sheet: str | None = None,
) -> Cohort:
    """One of the project's cohorts by name, or a CSV or workbook with one row per patient.

    Every column is a predictor except the outcome, `group`, row names, identifiers and those in
    `ignore`. Text with few values becomes indicator columns. A warning reports what is left out.
    """
    if not isinstance(source, str | os.PathLike):
        raise InputError("load_cohort takes a name or a path; for arrays, use Cohort(name, X, y)")
    is_name = isinstance(source, str) and source != "-" and not Path(source).suffix
    if is_name and (source in bundled_files() or not Path(source).exists()):
        if outcome is not None or event is not None or ignore:
            raise InputError(f"{source!r} is not a file, so outcome, event and ignore do not apply")
        return bundled(str(source))
    try:
        skipped = [ignore] if isinstance(ignore, str) else list(map(str, ignore))
        return _from_file(source, outcome, None if event is None else str(event), skipped, sheet)
    except InputError as error:
        # The reader's messages speak of the command's flags.
        raise InputError(re.sub(r"--(outcome|event|sheet)\b", r"\1=", str(error))) from None


def _from_file(
    path: PathLike, outcome: str | None, event: str | None, ignore: list[str], sheet: str | None
) -> Cohort:
    table = open_table(path, [partial(OUTCOME.matches, chosen=outcome)], sheet)
    name, place = table.source.name, OUTCOME.find(table, outcome)
    columns = table.columns(range(len(table.names)))
    y = outcomes(columns.pop(place), event)
    if unknown := [one for one in ignore if tidy(one) not in map(tidy, table.names)]:
        raise InputError(f"{name} has no column {unknown[0]!r} to ignore")

    predictors, group, labels = [], None, []
    for column in columns:
        if tidy(column.name) in map(tidy, ignore) or not (column.name or any(column.cells)):
            continue
        if tidy(column.name) == "group":
            group = np.array([cell.strip() for cell in column.cells])
        if _labels_rows(column):
            labels.append(column.name or "(unnamed)")
        else:
            predictors += _encoded(column)
    if not predictors:
        raise InputError(f"{name} has no predictor columns")

    known = ~np.isnan(y)
    if labels:
        warnings.warn(f"{name}: not used as predictors: {', '.join(labels)}", stacklevel=3)
    if not known.all():
        warnings.warn(f"{name}: left out {(~known).sum()} rows with no outcome", stacklevel=3)
    X = np.column_stack(predictors)[known]
    return Cohort(Path(path).stem, X, y[known], group=None if group is None else group[known])


def _labels_rows(column: Column) -> bool:
    counts_rows = len(column.cells) >= 20 and any(
        all(cell.strip() == str(row) for row, cell in enumerate(column.cells, start))
        for start in (0, 1)
    )
    return counts_rows or bool(_LABELS_ROWS.fullmatch(" ".join(words(column.name))))


def _encoded(column: Column) -> list[Floats]:
    texts = np.array([tidy(cell) for cell in column.cells], dtype=object)
    present = set(texts) - MISSING
    numeric = sum(number(text) is not None for text in present)
    # A few recurring values such as 1, 2, 3a are categories; one word among many numbers is a slip.
    recurring = len(present) <= min(MAX_CATEGORIES, len(texts) / 3)
    if numeric == len(present) or (numeric and not recurring):
        return [numbers(column)]
    missing = np.isin(texts, list(MISSING - NEGATIVES))
    levels = sorted(set(texts[~missing]))
    if set(levels) <= TRUTH.keys():
        return [np.array([TRUTH.get(text, np.nan) for text in texts])]
    if len(levels) > MAX_CATEGORIES:
        raise column.fault(
            int(missing.argmin()),
            f"is one of {len(levels)} different texts; leave it out with ignore=[{column.name!r}]",
        )
    return [np.where(missing, np.nan, texts == level) for level in levels[1:] or levels]

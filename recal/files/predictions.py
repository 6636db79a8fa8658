"""Read a file of predicted risks and outcomes."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from recal.errors import InputError
from recal.files.disk import PathLike
from recal.files.names import OUTCOME, PREDICTION
from recal.files.table import open_table
from recal.files.values import outcomes, refuse_labels, risks
from recal.numerics.checks import Floats


@dataclass(frozen=True)
class Predictions:
    """The complete rows of a file, where they came from, and the lines that were left out."""

    y: Floats
    p: Floats
    source: str
    prediction: str
    outcome: str
    event: str
    missing_lines: list[int]
    notes: list[str]

    @property
    def provenance(self) -> str:
        text = (
            f"Read {self.source}: predictions from {self.prediction!r}, outcomes from "
            f"{self.outcome!r} (event: {self.event})."
        )
        if count := len(self.missing_lines):
            lines = ", ".join(map(str, self.missing_lines[:5])) + ", ..." * (count > 5)
            s = "s" * (count > 1)
            text += f" Left out {count:,} row{s} with a missing value (line{s} {lines})."
        return " ".join([text, *(f"{note.capitalize()}." for note in self.notes)])


def read_predictions(
    path: PathLike,
    prediction: str | None = None,
    outcome: str | None = None,
    event: str | None = None,
    scale: str | None = None,
    sheet: str | None = None,
) -> Predictions:
    wanted = [
        partial(PREDICTION.matches, chosen=prediction),
        partial(OUTCOME.matches, chosen=outcome),
    ]
    table = open_table(path, wanted, sheet)
    # A column that was asked for by name is not a candidate for the other role.
    if outcome is not None and prediction is None:
        y_place = OUTCOME.find(table, outcome)
        p_place = PREDICTION.find(table, None, other_than=y_place)
    else:
        p_place = PREDICTION.find(table, prediction)
        y_place = OUTCOME.find(table, outcome, other_than=p_place)
    p_column, y_column = table.columns([p_place, y_place])
    p, y = risks(p_column, scale), outcomes(y_column, event)
    if prediction is None:
        refuse_labels(p_column, p)

    complete = ~np.isnan(p) & ~np.isnan(y)
    if not complete.any():
        raise InputError(
            f"{table.source.name}: no row has both {p_column.name!r} and {y_column.name!r} "
            "(if they are formulas, open and save the workbook so that it stores their results)"
        )
    an_event = y_column.cells[int(np.nanargmax(y))].strip() if np.nanmax(y) else event or "1"
    return Predictions(
        y=y[complete],
        p=p[complete],
        source=table.source.name,
        prediction=p_column.name,
        outcome=y_column.name,
        event=repr(an_event),
        missing_lines=np.asarray(p_column.lines)[~complete].tolist(),
        notes=table.notes,
    )

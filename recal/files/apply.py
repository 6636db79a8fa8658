"""Copy a file with a column of recalibrated risks added."""

import csv
import io
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from recal.errors import InputError
from recal.files.cells import is_value, kept_as_text, tidy
from recal.files.delimited import Text
from recal.files.disk import PathLike, check_outputs, writing
from recal.files.names import PREDICTION, named
from recal.files.table import Table, open_table
from recal.files.values import labels, refuse_labels, risks, scale_of
from recal.numerics.anchored import Anchored
from recal.numerics.maps import Map
from recal.phrases import counted, listed

NEW_COLUMN = "recalibrated"
_DELIMITER_OF = {".csv": ",", ".tsv": "\t"}
_UNWRITABLE = {".xls", ".xlsm", ".xlsb", ".ods", ".dta", ".sav", ".rds", ".parquet", ".json"}

Added = dict[int, str | float]


class _Counts(NamedTuple):
    """The column read, the rows seen, those without a prediction, and cells marked as text."""

    prediction: str
    rows: int
    missing: int
    escaped: int


class Applied(_Counts):
    """It unpacks to the four counts. `warnings` has whatever was assumed or skipped."""

    warnings: tuple[str, ...] = ()


def apply_map(
    fitted: Map,
    source: PathLike,
    output: PathLike,
    *,
    prediction: str | None = None,
    scale: str | None = None,
    sheet: str | None = None,
    by: str | None = None,
) -> Applied:
    """Write `source` to `output` with the column "recalibrated", a probability, added.

    The output has the input's format, unless its name asks for another of .csv, .tsv and .xlsx.
    """
    if not isinstance(fitted, Map):
        raise InputError(f"apply_map needs a fitted map, as from load_map, not {fitted!r}")
    check_outputs([output], [source])
    given, asked = (Path(path).suffix.lower() for path in (source, output))
    if asked != given and asked in _UNWRITABLE:
        raise InputError(f"cannot write a {asked} file; use .csv, .tsv or .xlsx")
    table = open_table(source, [partial(PREDICTION.matches, chosen=prediction)], sheet)
    if NEW_COLUMN in map(tidy, table.names):
        raise InputError(f"{table.source.name} already has a column {NEW_COLUMN!r}; rename it")
    places = [PREDICTION.find(table, prediction), *_group_place(fitted, table, by)]
    column, *group_column = table.columns(places)
    p = risks(column, scale_of(column, scale))
    if prediction is None:
        refuse_labels(column, p)
    known = ~np.isnan(p)
    if not known.any() and not isinstance(table.source, Text):
        raise column.fault(
            0, "and all the rest are empty; if they are formulas, recalculate and save"
        )
    added: Added = {table.header.line: NEW_COLUMN}
    warnings = table.notes
    if known.any():
        if group_column and isinstance(fitted, Anchored):
            groups = labels(group_column[0])[known]
            new_risks = fitted.predict(p[known], groups=groups)
            warnings += _about_groups(fitted, groups)
        else:
            new_risks = fitted.predict(p[known])
        lines = np.asarray(column.lines)[known].tolist()
        added.update(zip(lines, new_risks.tolist(), strict=True))

    # The new column is written as the predictions are.
    mark = "," if any("," in cell for cell in column.cells) else "."
    escaped = 0
    with writing(output) as stream:
        if not isinstance(table.source, Text):
            if asked in (".xlsx", given) and output != "-":
                table.source.write_with_column(stream, added)
            else:
                escaped = _write_new_text(stream, table, added, _DELIMITER_OF.get(asked, ","), mark)
        elif asked == ".xlsx":
            from recal.files.workbook import write_new  # openpyxl is slow to import

            write_new(stream, _cells_with_column(table, added))
        elif given not in ("", asked) and _DELIMITER_OF.get(asked) not in (
            None,
            table.source.delimiter,
        ):
            escaped = _write_new_text(stream, table, added, _DELIMITER_OF[asked], mark)
        else:
            _extend_lines(stream, table, table.source, added, mark)
    done = Applied(column.name, len(p), int((~known).sum()), escaped)
    done.warnings = tuple(warnings)
    return done


def _group_place(fitted: Map, table: Table, by: str | None) -> list[int]:
    if not fitted.group_labels:
        if by is not None:
            raise InputError("this map has no groups, so --by does not apply")
        return []
    if (by := by or fitted.about.get("group_column")) is not None:
        return [named("by").find(table, by)]
    # A map from Python knows its groups, but not their column.
    # Numbers could be anything, such as ages, so only a worded label picks out a column.
    worded = {label for label in fitted.group_labels if label and not is_value(label)}
    places = list(
        {i for row in table.sample for i, c in enumerate(row.cells) if c.strip() in worded}
    )
    if len(places) != 1:
        raise InputError(f"{table.source.name}: this map has groups; name their column with --by")
    return places


def _about_groups(fitted: Anchored, groups: NDArray[np.object_]) -> list[str]:
    missing = groups == ""
    unseen = (fitted.group_codes(groups) < 0) & ~missing
    if not missing.any() and not unseen.any():
        return []
    names = listed([repr(name) for name in dict.fromkeys(groups[unseen])])
    return [
        f"gave the risk for a new site to {counted(unseen.sum(), 'row')} with an unseen group"
        f"{f' ({names})' if names else ''} and {counted(missing.sum(), 'row')} with a missing one"
    ]


def _extend_lines(stream: IO[bytes], table: Table, text: Text, added: Added, mark: str) -> None:
    """Append to each line's own text, so that quoting, padding and encoding survive."""
    delimiter = text.delimiter
    stream.write(text.byte_order_mark)
    for record in text.records():
        line = record.raw
        if record.line in added or table.is_row(record) or record == table.units:
            body = line.rstrip("\r\n")
            ending = line[len(body) :]
            width = len(record.cells if record.line == table.header.line else table.names)
            for _ in record.cells[width:]:  # empty cells beyond the header's last
                body = body[: body.rindex(delimiter)]
            cell = str(added.get(record.line, "")).replace(".", mark)
            if delimiter in cell or (delimiter == " " and not cell):
                cell = f'"{cell}"'
            line = body + delimiter * max(width - len(record.cells) + 1, 1) + cell + ending
        stream.write(line.encode(text.encoding))


def _cells_with_column(table: Table, added: Added, mark: str = ".") -> Iterator[list[str]]:
    width = len(table.names)
    if not isinstance(table.source, Text):
        width = max(len(record.cells) for record in table.source.records())
    for line, cells, _ in table.source.records():
        if line == table.header.line:
            cells = [""] * (len(table.names) - len(cells)) + cells
        if line >= table.header.line and cells:
            cells = [*(cells + [""] * width)[:width], str(added.get(line, "")).replace(".", mark)]
        yield cells


def _write_new_text(
    stream: IO[bytes], table: Table, added: Added, delimiter: str, mark: str
) -> int:
    escaped = 0
    text = io.TextIOWrapper(stream, "utf-8", newline="")
    writer = csv.writer(text, delimiter=delimiter, lineterminator="\n")
    try:
        for cells in _cells_with_column(table, added, mark):
            safe = list(map(kept_as_text, cells))
            escaped += sum(map(str.__ne__, safe, cells))
            writer.writerow(safe)
    finally:
        text.detach()
    return escaped

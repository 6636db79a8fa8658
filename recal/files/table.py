"""Find the table in a file: its delimiter or sheet, its header, and its rows."""

import re
from array import array
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import compress, islice
from typing import TYPE_CHECKING, NamedTuple

from recal.errors import InputError
from recal.files.cells import MISSING, decimal_marks, is_value, tidy
from recal.files.delimited import Record, Text, readings
from recal.files.disk import PathLike, display_name, read_bytes
from recal.files.header import NameTest, guess_header

if TYPE_CHECKING:
    from recal.files.workbook import Sheet

SAMPLE_ROWS = 300
FOOTNOTE_ROWS = 20


class Column(NamedTuple):
    source: str
    name: str
    cells: list[str]
    lines: Sequence[int]
    decimal_mark: str | None

    def where(self, kept: Iterable[bool]) -> "Column":
        kept = list(kept)
        return self._replace(
            cells=list(compress(self.cells, kept)), lines=list(compress(self.lines, kept))
        )

    def fault(self, row: int, problem: str) -> InputError:
        return InputError(
            f"{self.source}, column {self.name!r}, line {self.lines[row]}: "
            f"{self.cells[row].strip()[:60]!r} {problem}"
        )


@dataclass(frozen=True)
class Table:
    """`names` gains a leading "" where R's row names have no cell in the header."""

    source: "Text | Sheet"
    header: Record
    names: list[str]
    sample: list[Record]

    @property
    def decimal_mark(self) -> str | None:
        """What the first rows show, or None. Semicolons hint that a point may mark thousands."""
        marks = decimal_marks(tidy(cell) for record in self.sample for cell in record.cells)
        if not marks:
            return None if getattr(self.source, "delimiter", "") == ";" else "."
        return marks.pop() if len(marks) == 1 else None

    @cached_property
    def units(self) -> Record | None:
        """A first row of units or dashes: it has words above numbers, and no number."""
        first, *rest = self.sample
        filled = {place for place, cell in enumerate(first.cells) if tidy(cell) not in MISSING}
        worded = {i for row in rest for i, c in enumerate(row.cells) if _is_word(c)}
        valued = {i for row in rest for i, c in enumerate(row.cells) if is_value(c)} - worded
        # One word above numbers, beside a name, is more likely a patient with a slip.
        telling = len(filled & valued) > 1 or (filled and filled <= valued and len(self.names) > 1)
        return first if telling and len(rest) > 2 and not any(map(is_value, first.cells)) else None

    @property
    def notes(self) -> list[str]:
        """What was skipped or assumed in finding the rows."""
        if self.units is None:
            return []
        return [f"skipped line {self.units.line}, which holds units or a rule rather than data"]

    def is_row(self, record: Record) -> bool:
        return record.line > (self.units or self.header).line and _is_filled(record)

    def rows(self) -> Iterator[Record]:
        """The rows below the header that are not blank, each as wide as the header."""
        width = len(self.names)
        for record in filter(self.is_row, self.source.records()):
            if record.raw.count("\n") > 1:
                self._check_quotes(record)
            if len(record.cells) != width:
                self._check_alignment(record)
                record = record._replace(cells=(record.cells + [""] * width)[:width])
            yield record

    def columns(self, places: Sequence[int]) -> list[Column]:
        lines = array("q")
        kept: list[tuple[int, list[str]]] = [(place, []) for place in places]
        last: deque[Record] = deque(maxlen=FOOTNOTE_ROWS)
        for record in self.rows():
            last.append(record)
            lines.append(record.line)
            for place, cells in kept:
                cells.append(record.cells[place])
        self._blank_footnotes(last, [cells for _, cells in kept])
        mark = self.decimal_mark
        return [Column(self.source.name, self.names[i], cells, lines, mark) for i, cells in kept]

    def _blank_footnotes(self, last: deque[Record], columns: list[list[str]]) -> None:
        """A closing line of prose counts as a row with every value missing."""
        for back, record in enumerate(reversed(last), start=1):
            filled = [cell.strip() for cell in record.cells if cell.strip()]
            # A workbook row may be filled only to the right of the table.
            if len(filled) > 1 or (filled and not re.search(r"[^\W\d]\S* \S", filled[0])):
                return
            for cells in columns:
                cells[-back] = ""

    def _check_quotes(self, record: Record) -> None:
        lines = record.raw.splitlines()
        if isinstance(self.source, Text) and len(self.names) > 1:
            separators = {line.count(self.source.delimiter) for line in lines}
            if separators == {len(self.names) - 1}:
                raise InputError(
                    f"{self.source.name}, line {record.line}: a stray quotation mark joins "
                    f"{len(lines)} rows into one; remove it"
                )

    def _check_alignment(self, record: Record) -> None:
        if not isinstance(self.source, Text):
            return
        # Between spaces an empty cell leaves no trace, so a short row has slid to the left.
        if self.source.delimiter == " " or "".join(record.cells[len(self.names) :]).strip():
            raise InputError(
                f"{self.source.name}, line {record.line}: {len(record.cells)} cells under "
                f"{len(self.names)} column names; quote any cell that contains the separator "
                f"{self.source.delimiter!r}, and write NA for a missing value"
            )


def open_table(path: PathLike, wanted: Sequence[NameTest], sheet: str | None = None) -> Table:
    """`wanted` recognises the names of the needed columns, which tells a header from a title."""
    name, data = display_name(path), read_bytes(path)
    sources: Sequence[Text | Sheet]
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError(f"{name} is an old or encrypted workbook; save it as plain .xlsx or CSV")
    if data.startswith(b"PK\x03\x04"):
        from recal.files.workbook import sheets  # openpyxl is slow to import

        every = sheets(name, data)
        sources = [one for one in every if sheet is None or tidy(one.title) == tidy(str(sheet))]
        if not sources:
            raise InputError(f"{name} has no sheet {sheet!r}, only {[s.title for s in every]}")
    else:
        sources = readings(name, data)

    found = [guess for source in sources if (guess := _read_head(source, wanted))]
    if not found:
        for _ in sources[0].records():  # brings out a fault that cut the sample short
            pass
        raise InputError(f"{name} has no rows of data under a line of column names")
    merit, table = max(found, key=lambda guess: guess[0])
    rivals = [t.source.name for m, t in found if m[0] == merit[0] == len(wanted)]
    if len(rivals) > 1 and not isinstance(table.source, Text):
        raise InputError(f"both {rivals[0]} and {rivals[1]} have the columns; choose with --sheet")
    if all(is_value(cell) or tidy(cell) in MISSING for cell in table.names):
        raise InputError(f"{name} has no column names; add a first line such as risk,outcome")
    return table


def _read_head(
    source: "Text | Sheet", wanted: Sequence[NameTest]
) -> tuple[tuple[float, ...], Table] | None:
    sample: list[Record] = []
    # A wrong delimiter can misread quotes. Under the right one, the fault recurs on a full read.
    with suppress(InputError):
        for record in islice(filter(_is_filled, source.records()), SAMPLE_ROWS):
            sample.append(record)
    if len(sample) < 2:
        return None
    merit, place, names = guess_header(sample, getattr(source, "delimiter", None), wanted)
    return merit, Table(source, sample[place], names, sample[place + 1 :])


def _is_filled(record: Record) -> bool:
    return bool("".join(record.cells).strip())


def _is_word(cell: str) -> bool:
    return not is_value(cell) and tidy(cell) not in MISSING

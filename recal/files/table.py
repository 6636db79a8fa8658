"""Find the table in a file: its delimiter or sheet, its header, and its rows."""

from array import array
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from statistics import fmean
from typing import TYPE_CHECKING, NamedTuple

from recal.errors import InputError
from recal.files.cells import AMBIGUOUS, DECIMAL_COMMA, MISSING, is_value, tidy
from recal.files.delimited import Record, Text, readings
from recal.files.disk import PathLike, display_name, read_bytes

if TYPE_CHECKING:
    from recal.files.workbook import Sheet

SAMPLE_ROWS = 300
HEADER_ROWS = 60

NameTest = Callable[[str], bool]


class Column(NamedTuple):
    source: str
    name: str
    cells: list[str]
    lines: Sequence[int]
    decimal_comma: bool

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
    def decimal_comma(self) -> bool:
        texts = (tidy(cell) for record in self.sample for cell in record.cells if "," in cell)
        return any(DECIMAL_COMMA.fullmatch(t) and not AMBIGUOUS.fullmatch(t) for t in texts)

    def is_row(self, record: Record) -> bool:
        return record.line > self.header.line and _is_filled(record)

    def rows(self) -> Iterator[Record]:
        """The rows below the header that are not blank, each as wide as the header."""
        width = len(self.names)
        for record in filter(self.is_row, self.source.records()):
            if len(record.cells) != width:
                self._check_alignment(record)
                record = record._replace(cells=(record.cells + [""] * width)[:width])
            yield record

    def columns(self, places: Sequence[int]) -> list[Column]:
        lines = array("q")
        kept: list[tuple[int, list[str]]] = [(place, []) for place in places]
        for record in self.rows():
            lines.append(record.line)
            for place, cells in kept:
                cells.append(record.cells[place])
        comma = self.decimal_comma
        return [Column(self.source.name, self.names[i], cells, lines, comma) for i, cells in kept]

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
        sources = [one for one in every if sheet is None or tidy(one.title) == tidy(sheet)]
        if not sources:
            raise InputError(f"{name} has no sheet {sheet!r}, only {[s.title for s in every]}")
    else:
        sources = readings(name, data)

    found = [guess for source in sources if (guess := _best_header(source, wanted))]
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


def _best_header(
    source: "Text | Sheet", wanted: Sequence[NameTest]
) -> tuple[tuple[float, ...], Table] | None:
    """The likeliest header in one reading of a file, with a merit for comparing readings."""
    sample: list[Record] = []
    # A wrong delimiter can misread quotes. Under the right one, the fault recurs on a full read.
    with suppress(InputError):
        for record in islice(filter(_is_filled, source.records()), SAMPLE_ROWS):
            sample.append(record)
    if len(sample) < 2:
        return None
    has_values = [any(map(is_value, record.cells)) for record in sample[: HEADER_ROWS + 1]]

    def hits(record: Record) -> int:
        return sum(any(map(test, record.cells)) for test in wanted)

    def likeness(place: int) -> tuple[int, ...]:
        cells = [cell for cell in sample[place].cells if tidy(cell) not in MISSING]
        usual = _usual_width(sample[place + 1 :])
        wide_enough = not isinstance(source, Text) or len(sample[place].cells) >= usual - 1
        spaced = isinstance(source, Text) and source.delimiter == " "
        fits = wide_enough and not (spaced and len(sample[place].cells) > usual)
        words = len(cells) - 2 * sum(map(is_value, cells))
        return hits(sample[place]) * fits, words * fits, has_values[place + 1]

    # Ties go to the earliest row, so a repeated header can never hide the rows above it.
    place = max(range(min(len(sample) - 1, HEADER_ROWS)), key=likeness)
    header, body = sample[place], sample[place + 1 :]
    names = [cell.strip() for cell in header.cells]
    if isinstance(source, Text) and _has_row_names(names, body):
        names = ["", *names]
    splits = len(names) > 1 and fmean(len(record.cells) > 1 for record in body) > 0.5
    aligned = fmean(len(record.cells) == len(names) for record in body)
    readable = fmean(is_value(cell) for record in body[:20] for cell in record.cells)
    return (hits(header), splits, aligned, readable), Table(source, header, names, body)


def _usual_width(records: list[Record]) -> int:
    return Counter(len(record.cells) for record in records).most_common(1)[0][0]


def _has_row_names(names: list[str], body: list[Record]) -> bool:
    # Row names are distinct and never a bare 0, unlike the halves of unquoted decimal commas.
    firsts = {record.cells[0].strip() for record in body}
    return (
        all(len(record.cells) == len(names) + 1 for record in body)
        and any(record.cells[-1].strip() for record in body)
        and len(firsts) == len(body)
        and "0" not in firsts
    )


def _is_filled(record: Record) -> bool:
    return bool("".join(record.cells).strip())

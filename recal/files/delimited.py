"""Delimited text: its encoding, and its records under a given delimiter."""

import codecs
import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from recal.errors import InputError

MAX_LINES = 20_000_000
DELIMITERS = (",", ";", "\t", "|", " ")

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)


class Record(NamedTuple):
    """A row's first line number, its cells, and for text its source with the line ending."""

    line: int
    cells: list[str]
    raw: str = ""


@dataclass(frozen=True)
class Text:
    """Delimited text. The delimiter " " stands for any run of spaces and tabs."""

    name: str
    data: bytes
    byte_order_mark: bytes
    encoding: str
    delimiter: str

    def records(self) -> Iterator[Record]:
        pending: list[str] = []
        exhausted = False

        def lines() -> Iterator[str]:
            nonlocal exhausted
            stream = io.BytesIO(self.data)
            stream.seek(len(self.byte_order_mark))
            for line in io.TextIOWrapper(stream, self.encoding, newline=""):
                pending.append(line)
                yield line.replace("\t", " ").strip() if self.delimiter == " " else line
            exhausted = True

        padded = self.delimiter == " " or f'{self.delimiter} "'.encode() in self.data[:65536]
        first = 1
        # The default limit would refuse a long free-text note.
        csv.field_size_limit(max(csv.field_size_limit(), 2**24))
        try:
            for cells in csv.reader(lines(), delimiter=self.delimiter, skipinitialspace=padded):
                if exhausted:
                    raise csv.Error("a quotation mark is never closed")
                yield Record(first, cells, "".join(pending))
                first += len(pending)
                pending.clear()
        except (csv.Error, UnicodeError) as error:
            raise InputError(f"{self.name}, line {first}: {error}") from None


def readings(name: str, data: bytes) -> list[Text]:
    """The text under each delimiter that it might have, the commonest first."""
    if max(data.count(b"\n"), data.count(b"\r")) > MAX_LINES:
        raise InputError(f"{name} is over the limit of {MAX_LINES:,} lines")
    mark, encoding = _encoding(data)
    start = data[len(mark) : 4096].decode(encoding, errors="replace")
    if "\0" in start or data.startswith((b"\x1f\x8b", b"%PDF", b"PAR1")):
        raise InputError(f"{name} is neither text nor an .xlsx workbook; save it as CSV or .xlsx")
    declared = re.match(r'"?sep=([^\r\n])"?[,;\t]*[\r\n]', start, re.IGNORECASE)
    return [Text(name, data, mark, encoding, d) for d in (declared[1] if declared else DELIMITERS)]


def _encoding(data: bytes) -> tuple[bytes, str]:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return mark, encoding
    # Unmarked UTF-16 shows as a zero in every other byte.
    for zeros, encoding in ((data[1:400:2], "utf-16-le"), (data[0:400:2], "utf-16-be")):
        if zeros.count(0) > 0.7 * len(zeros):
            return b"", encoding
    for encoding in ("utf-8", "cp1252"):
        blocks = (data[start : start + 2**22] for start in range(0, len(data), 2**22))
        try:
            for _ in codecs.iterdecode(blocks, encoding):
                pass
        except UnicodeError:
            continue
        return b"", encoding
    return b"", "latin-1"

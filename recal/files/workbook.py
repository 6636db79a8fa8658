"""Reading .xlsx workbooks, and writing them without disturbing a cell."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import IO, Any

import openpyxl
from lxml import etree
from openpyxl.cell import WriteOnlyCell
from openpyxl.utils import get_column_letter
from openpyxl.utils.cell import coordinate_to_tuple
from openpyxl.utils.exceptions import IllegalCharacterError

from recal.errors import InputError
from recal.files.delimited import Record

MAX_UNPACKED = 2**30
MAX_SHEET_ROWS = 1_048_576
MAX_CELL_CHARACTERS = 32_767


@dataclass(frozen=True)
class Sheet:
    name: str
    data: bytes
    title: str
    worksheet: Any

    def records(self) -> Iterator[Record]:
        try:
            for line, row in enumerate(self.worksheet.iter_rows(), start=1):
                cells = [_as_text(cell) for cell in row]
                while cells and not cells[-1]:
                    cells.pop()
                yield Record(line, cells)
        except Exception as error:
            raise InputError(f"{self.name} is damaged: {error}") from error

    def write_with_column(self, stream: IO[bytes], values: Mapping[int, str | float]) -> None:
        """Copy the workbook, with `values` by row number in the sheet's first unused column.

        The XML is edited in place, because a round trip through openpyxl would lose charts and
        the stored results of formulas, and round the last digit of numbers.
        """
        with (
            zipfile.ZipFile(io.BytesIO(self.data)) as source,
            zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as target,
        ):
            for member in source.namelist():
                content = source.read(member)
                if member == self.worksheet._worksheet_path:
                    content = _with_column(content, values)
                target.writestr(member, content)


def sheets(name: str, data: bytes) -> list[Sheet]:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
        if unpacked > MAX_UNPACKED:
            raise InputError(
                f"{name} unpacks to {unpacked / 2**30:.1f} GiB, over the limit of "
                f"{MAX_UNPACKED / 2**30:g} GiB for a workbook; save it as CSV"
            )
        # openpyxl warns about styles and extensions that reading values does not need.
        with warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{name} is not a readable .xlsx workbook: {error}") from error
    worksheets: list[Any] = list(book.worksheets)
    for worksheet in worksheets:
        # Some programs record a wrong size, and rows beyond it would be dropped.
        worksheet.reset_dimensions()
    return [Sheet(f"{name} (sheet {w.title!r})", data, w.title, w) for w in worksheets]


def write_new(stream: IO[bytes], rows: Iterable[list[str]]) -> None:
    """A cell becomes a number only if it would show as it was written; the rest stay text."""
    table = list(rows)
    if len(table) > MAX_SHEET_ROWS:
        raise InputError(f"a sheet holds at most {MAX_SHEET_ROWS:,} rows; write a .csv instead")
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    for line, row in enumerate(table, start=1):
        try:
            cells = [_as_cell(sheet, text) if text else None for text in row]
        except IllegalCharacterError:
            sheet.close()
            raise InputError(
                f"row {line} has a control character or text too long for a workbook; "
                "write a .csv instead"
            ) from None
        sheet.append(cells)
    book.save(stream)


def _as_text(cell: Any) -> str:
    value = cell.value
    # Show a percentage as Excel does. A quoted or escaped % is only a suffix on the number.
    if type(value) in (int, float) and "%" in re.sub(r'"[^"]*"|\\.', "", cell.number_format):
        return f"{Decimal(repr(value)).scaleb(2):f}%"
    if isinstance(value, bool):
        return str(value).upper()
    return "" if value is None else str(value).removesuffix(" 00:00:00")


def _as_cell(sheet: Any, text: str) -> Any:
    if len(text) > MAX_CELL_CHARACTERS:
        raise IllegalCharacterError
    cell = WriteOnlyCell(sheet, text)
    try:
        value = float(text)
        numeric = abs(value) < 1e11 and text in (repr(value), f"{value:.0f}")
    except ValueError:
        numeric = False
    cell.data_type = "n" if numeric else "s"
    return cell


def _with_column(xml: bytes, values: Mapping[int, str | float]) -> bytes:
    root = etree.fromstring(xml, etree.XMLParser(resolve_entities=False, huge_tree=True))
    space = root.tag.removesuffix("worksheet")
    rows, line, width = {}, 0, 0
    for row in root.iterfind(f"{space}sheetData/{space}row"):
        line = int(row.get("r") or line + 1)
        rows[line] = row
        # A cell with no children is only formatting.
        width = max([width, *(column for column, cell in _by_column(row) if len(cell))])

    letter = get_column_letter(width + 1)
    for number, value in values.items():
        row = rows[number]
        row.attrib.pop("spans", "")
        cells = dict(_by_column(row))
        cell = cells.get(width + 1, row.makeelement(f"{space}c"))
        cell.attrib.clear()
        cell.set("r", f"{letter}{number}")
        if width + 1 not in cells:
            row.insert(sum(column <= width for column in cells), cell)
        if isinstance(value, str):
            cell.set("t", "inlineStr")
            etree.SubElement(etree.SubElement(cell, f"{space}is"), f"{space}t").text = value
        else:
            etree.SubElement(cell, f"{space}v").text = repr(value)
    for dimension in root.iterfind(f"{space}dimension"):
        dimension.set("ref", f"A1:{letter}{line}")
    return etree.tostring(root, xml_declaration=True, encoding="UTF-8", standalone=True)


def _by_column(row: Any) -> Iterator[tuple[int, Any]]:
    column = 0
    for cell in row:
        column = coordinate_to_tuple(address)[1] if (address := cell.get("r")) else column + 1
        yield column, cell

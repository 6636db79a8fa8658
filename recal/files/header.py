"""Tell a header from the titles above it and the data below it."""

from collections import Counter
from collections.abc import Callable, Sequence
from statistics import fmean
from typing import NamedTuple

from recal.files.cells import MISSING, is_value, tidy
from recal.files.delimited import Record

HEADER_ROWS = 60

NameTest = Callable[[str], bool]


class Guess(NamedTuple):
    """The likeliest header in one reading of a file. `merit` compares it with other readings."""

    merit: tuple[float, ...]
    place: int
    names: list[str]


def guess_header(sample: list[Record], delimiter: str | None, wanted: Sequence[NameTest]) -> Guess:
    """`sample` holds the first rows that are not blank. A workbook has no delimiter."""
    shapes = [
        [i for i, c in enumerate(row.cells) if is_value(c)] for row in sample[: HEADER_ROWS + 9]
    ]

    def hits(place: int) -> int:
        return sum(any(map(test, sample[place].cells)) for test in wanted)

    def likeness(place: int) -> tuple[int, ...]:
        cells = sample[place].cells
        usual = Counter(len(row.cells) for row in sample[place + 1 :]).most_common(1)[0][0]
        fits = delimiter is None or len(cells) >= usual - 1
        fits &= not (delimiter == " " and len(cells) > usual)
        # Values in the same places as the next rows' mark data, even with a cell such as "Dead".
        fits &= not (shapes[place] and shapes[place] in shapes[place + 1 : place + 9])
        words = sum(tidy(cell) not in MISSING for cell in cells) - 2 * len(shapes[place])
        return hits(place) * fits, words * fits, bool(shapes[place + 1])

    # Ties go to the earliest row, so a repeated header can never hide the rows above it.
    place = max(range(min(len(sample) - 1, HEADER_ROWS)), key=likeness)
    names, body = [cell.strip() for cell in sample[place].cells], sample[place + 1 :]
    if delimiter and _has_row_names(names, body, delimiter):
        names = ["", *names]
    splits = len(names) > 1 and fmean(len(row.cells) > 1 for row in body) > 0.5
    aligned = fmean(len(row.cells) == len(names) for row in body)
    whole = not any(mark in name for name in names for mark in ";\t")
    readable = fmean(is_value(cell) for row in body[:20] for cell in row.cells)
    return Guess((hits(place), splits, aligned, whole, readable), place, names)


def _has_row_names(names: list[str], body: list[Record], delimiter: str) -> bool:
    firsts = [row.cells[0].strip() for row in body]
    # Between commas, an extra cell is more likely half of a decimal, unless R plainly wrote it.
    like_r = all(row.raw.startswith('"') for row in body) or firsts == [
        str(count) for count in range(1, len(body) + 1)
    ]
    return (
        (like_r or delimiter != ",")
        and all(len(row.cells) == len(names) + 1 for row in body)
        and any(row.cells[-1].strip() for row in body)
        and len(set(firsts)) == len(body)
    )

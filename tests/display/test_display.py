import io

import lxml.html
import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt

from recal.display import tables
from recal.display.labels import num
from recal.display.page import table
from recal.study.summaries import cells

HOSTILE = "=<script>alert(1)</script> | *x* $a$ {eval}`1`"


@pytest.mark.parametrize(
    ("value", "text"),
    [(-0.0123, "−0.012"), (-1e-9, "0.000"), (np.nan, "–"), ((-1, 2), "−1.000 to +2.000")],
)
def test_numbers(value, text):
    assert num(value, "+.3f") == text


def test_a_users_text_stays_text_in_a_table():
    exhibit = table(pd.DataFrame({"Cohort": [HOSTILE], "Range": [(1.0, 2.5)]}), "t")
    for html in (exhibit.html, MarkdownIt().enable("table").render(exhibit.myst)):
        assert lxml.html.fromstring(html).xpath("//td")[0].text_content() == HOSTILE
    assert pd.read_csv(io.StringIO(exhibit.content)).iloc[0].tolist() == [f"'{HOSTILE}", 1, 2.5]


def test_an_omitted_cell_shows_a_dash(grid):
    text = table(tables.by_cohort(cells(grid)), "t", formats=tables.FORMATS).myst
    assert "| Cleveland | 200 | – | – | – | – | – |" in text


def test_a_csv_has_the_tables_names_and_is_empty_for_its_dashes():
    frame = pd.DataFrame({"Cohort": ["heart4"], "Size": [np.inf], "Range": [(0.5, np.inf)]})
    assert table(frame, "t").content.splitlines()[1] == "Heart hospitals,,0.5,"


@pytest.mark.parametrize(
    ("text", "cell"),
    [
        ("+0.024 (0.002) / −0.025 / +0.1", "0.024 (0.002) / −0.025 / 0.1"),
        ("+5% to +7%", "5% to 7%"),
        ("+1.5+SUM(A1)", "'+1.5+SUM(A1)"),
        ("+ve nodes", "'+ve nodes"),
    ],
)
def test_only_numbers_lose_a_plus_that_would_start_a_formula(text, cell):
    assert table(pd.DataFrame({"Found": [text]}), "t").content.splitlines()[1] == cell

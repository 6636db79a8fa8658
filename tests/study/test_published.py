"""Agreement with the manuscript, whose Monte Carlo error is taken to equal ours."""

import numpy as np
import pandas as pd
import pytest

import recal
from recal.study.cohorts import DATA
from recal.study.summaries import cells


def z(ours, error, published):
    return (ours - published) / (np.sqrt(2) * error)


def share_z(ours, published):
    share = ((ours + published) * 50 + 1) / 102
    return z(ours, np.sqrt(share * (1 - share) / 50), published)


@pytest.fixture(scope="module")
def table_3(grid):
    published = pd.read_csv(DATA / "published" / "table3.csv", index_col=["cohort", "n_cal"])
    ours = cells(grid).set_index(["cohort", "n_cal", "map"]).unstack()
    scores = z(ours["level"], ours["level_se"], published.drop(columns="isotonic_harmed"))
    scores["harmed"] = share_z(ours["harmed", "isotonic"], published["isotonic_harmed"])
    return scores.stack().dropna().abs()


@pytest.fixture(scope="module")
def table_5():
    published = pd.read_csv(DATA / "published" / "table5.csv", index_col="cohort")
    ours = cells(recal.run_grid("naive_bayes")).set_index(["map", "n_cal", "cohort"]).sort_index()
    base = ours.loc["none", 25]
    scores = {"base": z(base["level"], base["level_se"], published["base_ece"])}
    for size in (25, 200):
        cell = ours.loc["isotonic", size]
        scores[f"change {size}"] = z(cell["change"], cell["se"], published[f"delta_ece_{size}"])
        scores[f"harmed {size}"] = share_z(cell["harmed"], published[f"harmed_{size}"])
    return pd.concat(scores).dropna().abs()


def test_97_per_cent_of_tables_3_and_5_are_within_three_standard_errors(table_3, table_5):
    assert (len(table_3), len(table_5)) == (145, 34)
    assert (table_3 < 3).mean() >= 0.97
    assert (np.r_[table_3, table_5] < 3).mean() >= 0.97


def test_table_5_differs_only_in_the_two_cells_that_the_book_discusses(table_5):
    # These are real differences, not noise: Table 5 taken alone falls short of 97%.
    assert set(table_5.index[table_5 >= 3]) == {
        ("change 200", "wdbc"),
        ("change 200", "wisc_original"),
    }

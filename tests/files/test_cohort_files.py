import numpy as np
import pandas as pd
import pytest
from samples import INPUTS, patients

import recal


def test_identifiers_are_not_predictors():
    with pytest.warns(UserWarning, match="PAT_MRN, hadm_id, encounter_number, .*stayid, SEQN"):
        assert recal.load_cohort(INPUTS / "cohort_ids.csv").columns == ["age"]


def test_a_measurement_with_an_identifiers_name_is_kept(tmp_path):
    rows = np.arange(120)
    frame = pd.DataFrame(
        {"lipid": rows / 7, "node_number": rows % 9, "ref": 7 * rows, "y": rows % 2}
    )
    frame.to_csv(tmp_path / "rows.csv", index=False)
    with pytest.warns(UserWarning, match=r"may be identifiers: \['ref'\]"):
        assert recal.load_cohort(tmp_path / "rows.csv").columns == ["lipid", "node_number", "ref"]


def test_a_row_of_units_is_skipped():
    with pytest.warns(UserWarning, match="skipped line 2"):
        cohort = recal.load_cohort(INPUTS / "cohort_units.csv")
    assert (cohort.columns, cohort.X[0].tolist()) == (["age", "nyha"], [41, 2])


def test_a_file_keeps_its_names_and_text(tmp_path):
    frame = patients(60)
    untidy = frame.assign(sex=[*frame["sex"][:30], *(frame["sex"][30:].str.lower() + " ")])
    untidy.to_csv(tmp_path / "mine.csv", index=False)
    cohort = recal.load_cohort(tmp_path / "mine.csv")
    expected = frame.drop(columns="died").astype({"stage": str})
    pd.testing.assert_frame_equal(cohort.frame, expected)

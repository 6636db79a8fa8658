import json

import pytest
from samples import ROOT

from paper.provenance import checksum_table, credit_table

SOURCES = {
    f"{path.parent.name}/{name}.csv": entry
    for path in (ROOT / "data").glob("*/sources.json")
    for name, entry in json.loads(path.read_bytes()).items()
}


def test_every_recorded_file_is_checksummed_and_credited():
    sums = checksum_table().set_index("File")["SHA-256"]
    assert {file: sums[file] for file in SOURCES} == {f: e["sha256"] for f, e in SOURCES.items()}
    assert sorted(credit_table()["Patients"]) == sorted(e["rows"] for e in SOURCES.values())


def test_a_cohort_needs_a_credit_and_a_competing_event_is_not_counted(tmp_path):
    folder = tmp_path / "followup"
    folder.mkdir()
    (folder / "mine.csv").write_text("time,status\n1,0\n2,1\n3,2\n")
    (folder / "NOTICE.md").write_text("| other | Them | MIT | |\n")
    with pytest.raises(LookupError, match="no row for mine"):
        credit_table(tmp_path)
    (folder / "NOTICE.md").write_text("| mine | Us | **None** | |\n")
    assert credit_table(tmp_path).iloc[0].tolist() == ["mine, with follow-up", 3, 1, "Us", "None"]

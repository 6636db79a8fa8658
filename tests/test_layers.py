import re

import pytest
from samples import ROOT

MAY_IMPORT = {
    "numerics": set(),
    "study": {"numerics"},
    "advice": {"numerics", "study"},
    "files": {"numerics", "study"},
    "display": {"numerics", "study", "advice", "files"},
}


@pytest.mark.parametrize("layer", MAY_IMPORT)
def test_imports_point_one_way(layer):
    source = "".join(path.read_text("utf-8") for path in (ROOT / "recal" / layer).glob("*.py"))
    assert set(re.findall(r"from recal\.(\w+)", source)) - {layer, "errors"} == MAY_IMPORT[layer]
    assert ("import pandas" in source) <= (layer != "numerics")

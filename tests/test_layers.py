"""The contracts are in pyproject.toml."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from samples import ROOT


def lint_imports(folder):
    command = [Path(sys.executable).with_name("lint-imports"), "--no-cache"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def test_imports_point_one_way():
    done = lint_imports(ROOT)
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize(
    ("module", "imported"),
    [
        ("numerics/maps", "recal.display"),
        ("numerics/maps", "pandas"),
        ("advice/verdict", "recal.study.grid"),
        ("study/grid", "paper.contest"),
        ("study/grid", "sklearn"),
    ],
)
def test_a_wrong_import_is_caught(tmp_path, module, imported):
    shutil.copytree(ROOT / "recal", tmp_path / "recal")
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    with (tmp_path / "recal" / f"{module}.py").open("a") as source:
        source.write(f"import {imported}\n")
    done = lint_imports(tmp_path)
    assert done.returncode == 1
    assert f"recal.{module.replace('/', '.')} -> {imported}" in " ".join(done.stdout.split())

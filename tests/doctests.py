"""A plugin, since the docstring examples lie outside the reach of conftest.py."""

import pytest


@pytest.fixture(autouse=True)
def examples_write_to_a_scratch_folder(request: pytest.FixtureRequest) -> None:
    if isinstance(request.node, pytest.DoctestItem):
        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))

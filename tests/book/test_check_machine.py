"""`make` stops before it installs anything, on a Python or machine that the lock does not serve."""

import platform
import re
import shutil
import subprocess
import sys

import check_machine
import pytest
from samples import ROOT

MAKEFILE = (ROOT / "Makefile").read_text("utf-8")
LISTS = [re.search(f"(?m)^{name} := (.*)", MAKEFILE)[1] for name in ("VERSIONS", "PLATFORMS")]


def pretend(monkeypatch, python, system, chip, release):
    monkeypatch.setattr(platform, "python_version_tuple", lambda: (*python.split("."), "0"))
    monkeypatch.setattr(platform, "system", lambda: system)
    monkeypatch.setattr(platform, "machine", lambda: chip)
    monkeypatch.setattr(platform, "libc_ver", lambda: (release and "glibc", release))
    monkeypatch.setattr(platform, "mac_ver", lambda: (release, (), chip))


@pytest.mark.parametrize(
    ("machine", "named"),
    [
        ("3.11 Linux x86_64 2.28", None),
        ("3.14 Linux aarch64 2.100", None),
        ("3.12 Darwin arm64 26.1", None),
        ("3.13 Windows AMD64 ", None),
        ("3.9 Darwin arm64 15.2", "Python 3.9 on"),
        ("3.15 Linux x86_64 2.39", "Python 3.15 on"),
        ("3.12 Darwin x86_64 15.2", "x86_64 macOS 15.2"),
        ("3.12 Darwin arm64 11.7", "arm64 macOS 11.7"),
        ("3.12 Linux x86_64 2.17", "glibc 2.17"),
        ("3.12 Linux x86_64 ", "another C library"),
        ("3.12 Windows ARM64 ", "ARM64 Windows"),
    ],
)
def test_only_what_the_lock_serves_passes(monkeypatch, machine, named):
    pretend(monkeypatch, *machine.split(" "))
    if named is None:
        assert check_machine.check(*LISTS) is None
    else:
        with pytest.raises(SystemExit, match=f"no wheels for .*{named}"):
            check_machine.check(*LISTS)


def test_make_stops_before_it_makes_an_environment(tmp_path):
    (tmp_path / "book").mkdir()
    for name in ("Makefile", "requirements.txt", "pyproject.toml", "book/check_machine.py"):
        shutil.copy(ROOT / name, tmp_path / name)
    command = ["make", "book", f"PYTHON={sys.executable}", "VERSIONS=3.1 3.2"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode != 0
    assert "It serves CPython 3.1 to 3.2" in done.stderr
    assert not (tmp_path / ".venv").exists()


def test_the_readme_names_the_same_pythons():
    first, *_, last = LISTS[0].split()
    assert f"Python {first} to {last}" in (ROOT / "README.md").read_text("utf-8")

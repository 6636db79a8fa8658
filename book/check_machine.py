"""Stop at once on a Python or a machine for which the lock has no wheels.

Usage: check_machine.py "VERSIONS" "PLATFORMS", with the Makefile's lists. Old Pythons run it too.
"""

import platform
import sys
import sysconfig

OLDEST_GLIBC, OLDEST_MACOS = (2, 28), (12,)
ADVICE = """The book's lock has no wheels for {found}.
It serves CPython {first} to {last} on Linux with glibc 2.28 (x86-64 or ARM), on macOS 12 or later
with Apple Silicon, and on x86-64 Windows. Name another Python as in `make PYTHON=python{last} ...`.
Or try your machine's own versions of the libraries, which we have not tested:
    pip install -e ".[book]" && jupyter-book build book"""


def this_python() -> str:
    """Such as "3.12". PyPy, or a Python without the global lock, needs other wheels."""
    version = ".".join(platform.python_version_tuple()[:2])
    if platform.python_implementation() != "CPython":
        return f"{version} ({platform.python_implementation()})"
    return f"{version}t" if sysconfig.get_config_var("Py_GIL_DISABLED") else version


def this_machine() -> str:
    """By uv's name for it, if it has one in the Makefile."""
    system, chip = platform.system(), platform.machine()
    if system == "Linux":
        library, version = platform.libc_ver()
        if library == "glibc" and _numbers(version) >= OLDEST_GLIBC:
            return f"{chip}-manylinux_2_28"
        return f"{chip} Linux with {library or 'another C library'} {version}".strip()
    if system == "Darwin":
        version = platform.mac_ver()[0]
        if chip == "arm64" and _numbers(version) >= OLDEST_MACOS:
            return "aarch64-apple-darwin"
        return f"{chip} macOS {version}"
    if (system, chip) == ("Windows", "AMD64"):
        return "x86_64-pc-windows-msvc"
    return f"{chip} {system}"


def check(versions: str, platforms: str) -> None:
    served, python, machine = versions.split(), this_python(), this_machine()
    if python not in served or machine not in platforms.split():
        found = f"Python {python} on {machine}"
        sys.exit(ADVICE.format(found=found, first=served[0], last=served[-1]))


def _numbers(version: str) -> "tuple[int, ...]":
    return tuple(int(part) for part in version.split(".")[:2])


if __name__ == "__main__":
    check(*sys.argv[1:])

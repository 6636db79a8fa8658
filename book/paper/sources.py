"""The source files that a module rests on, found without running any of them."""

import ast
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

import recal

LIBRARY_FOLDERS = {"site-packages", "dist-packages"}


def sources(modules: Iterable[str]) -> list[Path]:
    """Those of the modules and of all that they import, but for installed libraries."""
    found: dict[str, Path | None] = {}
    waiting = list(modules)
    while waiting:
        if (name := waiting.pop()) not in found:
            found[name] = path = _file_of(name)
            waiting += [name.rpartition(".")[0], *(_imported(name, path) if path else ())]
    return sorted({path for path in found.values() if path})


def _file_of(name: str) -> Path | None:
    if not name or name.partition(".")[0] in sys.stdlib_module_names:
        return None
    for path in _places(name):
        ours = name.partition(".")[0] == "recal" or LIBRARY_FOLDERS.isdisjoint(path.parts)
        if ours and path.suffix == ".py" and path.is_file():
            return path.resolve()
    return None


def _places(name: str) -> Iterator[Path]:
    # A module that is loaded need not be on the path: an editable install's often is not.
    if file := getattr(sys.modules.get(name), "__file__", None):
        yield Path(file)
        return
    parent, _, last = name.rpartition(".")
    if parent in sys.modules:  # one that is no package has no path, and so no modules within it
        bases = [Path(folder, last) for folder in getattr(sys.modules[parent], "__path__", [])]
    else:
        bases = [Path(folder, *name.split(".")) for folder in sys.path]
    for base in bases:
        yield from (base.with_suffix(".py"), base / "__init__.py")


def _imported(name: str, path: Path) -> Iterator[str]:
    """Names that may be modules. `recal.Platt` stands for the module that it comes from."""
    package = name.split(".")
    if path.stem == "__init__":
        package.append("")
    for node in _references(path.read_bytes()):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            start = package[: -node.level] if node.level else []
            module = ".".join(filter(None, [*start, node.module]))
            yield module
            yield from (_home(module, alias.name) for alias in node.names)
        elif isinstance(node, ast.Attribute) and getattr(node.value, "id", "") == "recal":
            yield _home("recal", node.attr)


@cache
def _references(source: bytes) -> list[ast.AST]:
    kinds = (ast.Import, ast.ImportFrom, ast.Attribute)
    return [node for node in ast.walk(ast.parse(source)) if isinstance(node, kinds)]


def _home(module: str, name: str) -> str:
    is_public = module == "recal" and name in recal.__all__
    return str(getattr(recal, name).__module__) if is_public else f"{module}.{name}"

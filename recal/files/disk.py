"""Bytes in and out: a size limit on the way in, and all or nothing on the way out."""

import os
import secrets
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from recal.errors import InputError

MAX_BYTES = 4 * 2**30

PathLike = str | os.PathLike[str]


def display_name(path: PathLike) -> str:
    return "standard input" if path == "-" else Path(path).name


def read_bytes(path: PathLike) -> bytes:
    """A file's contents, or standard input's for "-"."""
    too_large = InputError(f"{display_name(path)} is over the limit of {MAX_BYTES / 2**30:g} GiB")
    try:
        if path == "-":
            data = sys.stdin.buffer.read(MAX_BYTES + 1)
        elif Path(path).expanduser().stat().st_size > MAX_BYTES:
            raise too_large
        else:
            data = Path(path).expanduser().read_bytes()
    except OSError as error:
        lost = isinstance(error, FileNotFoundError) and not Path(path).expanduser().is_absolute()
        remedy = f" in {Path.cwd()}; put it there, or give its full path" if lost else ""
        raise InputError(f"cannot read {path}: {error.strerror}{remedy}") from None
    if len(data) > MAX_BYTES:
        raise too_large
    return data


def check_outputs(outputs: list[PathLike | None], inputs: list[PathLike]) -> None:
    """Refuse, before any work, an output that has no folder or would replace a file in use."""
    in_use = [Path(path).expanduser() for path in inputs if path != "-"]
    for output in (Path(path).expanduser() for path in outputs if path not in (None, "-")):
        if output.is_dir() or not output.resolve().parent.is_dir():
            cause = "it is a folder" if output.is_dir() else "its folder does not exist"
            raise InputError(f"cannot write {output}: {cause}")
        if any(_same(output, other) for other in in_use) or (
            "-" in inputs and _is_standard_input(output)
        ):
            raise InputError(f"{output} is also an input or another output; choose a new name")
        in_use.append(output)


@contextmanager
def writing(path: PathLike) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` only once it is complete. "-" is standard output."""
    if path == "-":
        yield sys.stdout.buffer
        return
    target = Path(path).expanduser()
    if target.exists() and not target.is_file() and not target.is_dir():
        # A pipe or device must be written to, not replaced.
        with target.open("wb") as stream:
            yield stream
        return
    target = target.resolve()
    draft = target.with_name(f".recal-{secrets.token_hex(6)}.tmp")
    try:
        with draft.open("xb") as stream:
            if target.exists():
                shutil.copymode(target, draft)
            yield stream
        draft.replace(target)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: PathLike, text: str) -> None:
    with writing(path) as stream:
        stream.write(text.encode(errors="replace"))


def _same(one: Path, other: Path) -> bool:
    return (
        one.samefile(other) if one.exists() and other.exists() else one.resolve() == other.resolve()
    )


def _is_standard_input(path: Path) -> bool:
    try:
        return os.path.samestat(path.stat(), os.fstat(sys.stdin.fileno()))
    except (OSError, ValueError):
        return False

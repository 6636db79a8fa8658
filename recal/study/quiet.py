"""Collect what a learner warns, logs or prints, which would otherwise repeat for every fit."""

import io
import logging
import os
import re
import sys
import tempfile
import threading
import warnings
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from typing import IO

MAX_KINDS = 50


class _Listener:
    """Streams belong to the whole process, so threads that listen at once share one listener."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.users = 0
        self.hooks = ExitStack()
        self.heard: list[str] = []

    @contextmanager
    def listening(self) -> Iterator[list[str]]:
        """Once the context has ended, its list holds one message of each kind."""
        messages: list[str] = []
        with self.lock:
            if self.users == 0:
                self.heard = []
                self.hooks.enter_context(_diverted(self.heard))
            self.users += 1
        try:
            yield messages
        finally:
            with self.lock:
                self.users -= 1
                if self.users == 0:
                    self.hooks.close()
                    messages += one_of_each_kind(self.heard)


listening = _Listener().listening


def one_of_each_kind(messages: Iterable[str]) -> list[str]:
    """Warnings first. Messages that differ only in their numbers are of one kind."""
    kinds: dict[str, str] = {}
    for message in filter(None, map(str.strip, messages)):
        kinds.setdefault(re.sub(r"[\d.e+-]*\d", "", message), " ".join(message.split()))
    return sorted(kinds.values(), key=lambda message: "Warning" not in message)[:MAX_KINDS]


@contextmanager
def _diverted(heard: list[str]) -> Iterator[None]:
    def note_record(record: logging.LogRecord) -> bool:
        heard.append(record.getMessage())
        return False

    with ExitStack() as hooks:
        hooks.enter_context(warnings.catch_warnings())
        warnings.showwarning = lambda message, *_: heard.append(
            f"{type(message).__name__}: {message}"
        )
        loggers = [logging.root, *logging.root.manager.loggerDict.values()]
        for handler in {one for logger in loggers for one in getattr(logger, "handlers", [])}:
            # A log that goes to a file is left alone.
            if getattr(handler, "stream", None) in (sys.stdout, sys.stderr):
                handler.addFilter(note_record)
                hooks.callback(handler.removeFilter, note_record)

        printed = hooks.enter_context(tempfile.TemporaryFile(buffering=0))
        hooks.callback(lambda: heard.extend(_lines(printed)))
        for stream, descriptor, redirect in (
            (sys.stdout, 1, redirect_stdout),
            (sys.stderr, 2, redirect_stderr),
        ):
            stream.flush()
            # Compiled libraries write to the descriptor, past Python's stream.
            original = os.dup(descriptor)
            hooks.callback(os.close, original)
            hooks.callback(os.dup2, original, descriptor)
            hooks.callback(stream.flush)
            os.dup2(printed.fileno(), descriptor)
            tap = _Tap(stream, printed)
            hooks.callback(tap.finish_lines)
            hooks.enter_context(redirect(tap))
        yield


class _Tap(io.TextIOBase):
    """A logger made during a fit keeps this stream, so afterwards it passes text on."""

    def __init__(self, stream: IO[str], printed: IO[bytes]) -> None:
        self.stream, self.printed = stream, printed
        # `print` writes a line in pieces, which must not mix with another thread's.
        self.unfinished: dict[int, str] = {}

    def write(self, text: str) -> int:
        if self.printed.closed:
            return self.stream.write(text)
        thread = threading.get_ident()
        lines, end, rest = (self.unfinished.get(thread, "") + text).rpartition("\n")
        self.unfinished[thread] = rest
        self.printed.write((lines + end).encode(errors="replace"))
        return len(text)

    def finish_lines(self) -> None:
        self.printed.write("\n".join([*self.unfinished.values(), ""]).encode(errors="replace"))


def _lines(printed: IO[bytes]) -> list[str]:
    printed.seek(0)
    # What comes before a carriage return is a progress bar.
    lines = printed.read().decode(errors="replace").replace("\r\n", "\n").split("\n")
    return [line for line in lines if "\r" not in line]

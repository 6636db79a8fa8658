"""Runs inside a page's kernel and workers, and logs what they take from outside.

Each process has a file in the log's folder, since on Windows two that append to one file can
overwrite each other. A line is the time and then `use, path, fingerprint`, `"wrote", path, ""` or
`"unseen", reason, ""`, the last for anything whose inputs Python cannot see.
"""

import functools
import json
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from importlib.util import source_from_cache
from types import CodeType, FrameType, ModuleType
from typing import Any, Literal

from page_inputs import Use, fingerprint, is_installed

LOG_VARIABLE = "RECAL_PAGE_LOG"

# Workers of loky and multiprocessing raise none of these, and are watched in their turn.
UNSEEN_EVENTS = {
    "subprocess.Popen": "starts a program",
    "os.exec": "starts a program",
    "os.posix_spawn": "starts a program",
    "os.spawn": "starts a program",
    "os.system": "starts a program",
    "socket.sendto": "opens a connection",
    "sqlite3.connect": "opens a database",
}
# These only look at the machine or at the session, in ways that reach no result.
HOUSEKEEPERS = {
    "IPython.core.history",
    "ctypes.util",
    "joblib.externals.loky.backend.context",
    "loky.backend.context",
    "matplotlib.font_manager",
    "platform",
    "threadpoolctl",
}
# Compiled code that reads data only through Python. Any other might read it unseen.
TRANSPARENT = {
    *(sys.stdlib_module_names - {"_dbm", "_gdbm"}),
    *("contourpy", "fontTools", "kiwisolver", "matplotlib", "PIL"),
    *("numexpr", "numpy", "pandas", "scipy", "sklearn", "statsmodels", "wrapt"),
    *("_pydevd_bundle", "_pydevd_sys_monitoring", "debugpy", "psutil", "tornado", "zmq"),
    *("charset_normalizer", "markupsafe", "msgpack", "rpds", "yaml"),
    *("lxml", "pyarrow._compute", "pyarrow.lib"),
}
# The exception among those: scipy.io's reader of Matrix Market files opens them itself.
OPAQUE = {"scipy.io._fast_matrix_market._fmm_core"}
# On macOS and Windows these load the system's libraries, or a compiler's runtime, through ctypes.
SYSTEM_CALLERS = {
    *("appnope", "colorama", "dateutil", "IPython", "ipykernel", "jupyter_client"),
    *("jupyter_core", "platformdirs", "prompt_toolkit", "psutil", "sklearn", "zmq"),
}
# Imports list the book's own folder, where a new notebook changes nothing. On Windows, the kernel's
# debugger lists every folder above its own.
IDLE_LISTERS = ("importlib", "_frozen_importlib", "pydevd_file_utils")
OPAQUE_IF_NAMED = {
    # pandas and openpyxl load these merely because they are installed. Called directly, they can
    # open a file by name.
    *("lxml", "pyarrow"),
    # Files are compared by content, which says nothing of which one is the newest.
    *("getctime", "getmtime", "st_birthtime", "st_ctime", "st_ctime_ns", "st_mtime", "st_mtime_ns"),
}
# These read a file in Python, and give a library only its bytes.
OWN_READERS = os.path.join(os.sep, "recal", "files")
# The machine's own state, and Windows's devices and pipes.
NOT_FILES = ("/proc/", "/sys/", "\\\\.\\")
# Any page may fill these. What they hold follows from other files, which the page reads too.
CACHES = ("__pycache__", os.path.join("_build", "shared"))


class Watcher:
    def __init__(self, log: str) -> None:
        self.log = log
        self.logged: set[tuple[str, str]] = set()
        self.thread = threading.local()
        self.handlers: dict[str, Callable[..., None]] = {
            "open": self.on_open,
            "os.listdir": self.on_list,
            "os.scandir": self.on_list,
            "os.mkdir": self.on_mkdir,
            "os.rename": self.on_rename,
            "import": self.on_import,
            "exec": self.on_exec,
            "ctypes.dlopen": self.on_dlopen,
            "socket.connect": self.on_connect,
            "probe": self.on_probe,
            "search": self.on_search,
            **{event: functools.partial(self.unseen, why) for event, why in UNSEEN_EVENTS.items()},
        }

    def start(self) -> None:
        self.note("read", sys.executable)
        if "ipykernel_launcher" in sys.orig_argv:
            # Its ports are in a file that lasts only as long as the kernel.
            ports = os.path.abspath(sys.orig_argv[sys.orig_argv.index("-f") + 1])
            self.logged |= {("read", ports), ("probed", ports), ("wrote", ports)}
        sys.addaudithook(self.hear)
        sys.meta_path.insert(0, self)
        for name in ("stat", "lstat", "access"):
            self.report_calls_to(os, name)
        # From Python 3.12 on Windows, these are compiled and do not call os.stat.
        for name in ("exists", "lexists", "isdir", "isfile", "islink"):
            if not hasattr(getattr(os.path, name), "__code__"):
                self.report_calls_to(os.path, name)

    def hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        # Taking a fingerprint and writing the log raise events of their own.
        if event in self.handlers and not getattr(self.thread, "busy", False):
            self.thread.busy = True
            try:
                self.handlers[event](*arguments)
            finally:
                self.thread.busy = False

    def report_calls_to(self, module: ModuleType, name: str) -> None:
        """Asking whether a file exists raises no audit event."""
        original = getattr(module, name)

        @functools.wraps(original)
        def reporting(path: Any, *arguments: Any, **options: Any) -> Any:
            self.hear("probe", (path,))
            return original(path, *arguments, **options)

        # Where pickle must find it.
        reporting.__module__, reporting.__qualname__ = module.__name__, name
        for able in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
            if original in able:
                able.add(reporting)
        setattr(module, name, reporting)

    def find_spec(self, name: str, folders: Sequence[str] | None, target: object = None) -> None:
        """As the first finder of modules, this hears of every search, and finds nothing."""
        self.hear("search", (name, folders))

    def on_search(self, name: str, folders: Sequence[str] | None) -> None:
        for folder in folders or sys.path:
            if not (folders and is_installed(folder)):
                self.note("imported", os.path.join(folder, name.rpartition(".")[2]))

    def on_open(self, file: Any, mode: str | None, flags: int) -> None:
        if not (path := _absolute(file)):
            return
        if os.path.basename(os.path.dirname(path)) == "__pycache__":
            if not path.endswith(".pyc") or flags & (os.O_WRONLY | os.O_RDWR):
                return
            if not is_installed(path):
                # Bytecode outlives an edit that keeps the size and time. Python then reads source.
                raise FileNotFoundError(path)
            self.note("read", source_from_cache(path))
        elif flags & (os.O_TRUNC | os.O_EXCL):
            if not os.path.isdir(path):  # tempfile opens its files by their folder
                self.note("wrote", path)
        elif not flags & os.O_WRONLY:
            self.note("listed" if os.path.isdir(path) else "read", path)

    def on_list(self, folder: Any) -> None:
        path = _absolute("." if folder is None else folder)
        if path and not next(_callers()).startswith(IDLE_LISTERS) and not is_installed(path):
            self.note("listed", path)

    def on_probe(self, file: Any) -> None:
        if (path := _absolute(file)) and not is_installed(path):
            self.note("probed", path)

    def on_mkdir(self, folder: Any, *_: object) -> None:
        if (path := _absolute(folder)) and not os.path.exists(path):
            self.note("wrote", path)

    def on_rename(self, source: Any, target: Any, *_: object) -> None:
        self.note("read", source)
        self.note("wrote", target)

    def on_import(self, name: str, compiled_file: str | None, *_: object) -> None:
        if compiled_file:
            self.note("read", compiled_file)
            if name in OPAQUE or TRANSPARENT.isdisjoint({name, name.partition(".")[0]}):
                self.write("unseen", f"loads the compiled code of {name}")

    def on_exec(self, code: object) -> None:
        if not isinstance(code, CodeType) or is_installed(code.co_filename):
            return
        if not os.path.dirname(code.co_filename).endswith(OWN_READERS):
            for name in OPAQUE_IF_NAMED.intersection(_names(code)):
                self.write("unseen", f"uses {name}")

    def on_dlopen(self, library: object) -> None:
        # ctypes and numpy.ctypeslib act for whoever called them.
        package = next(name for name in _callers() if "ctypes" not in name).partition(".")[0]
        # On Windows, importing ctypes loads the system's kernel32.
        if library and library != "kernel32" and package not in SYSTEM_CALLERS:
            self.unseen(f"loads {os.path.basename(str(library))}")

    def on_connect(self, *_: object) -> None:
        # On Windows, each of asyncio's loops makes a pair of sockets by connecting to itself.
        if not any(frame.f_code.co_name.endswith("socketpair") for frame in _frames()):
            self.unseen("opens a connection")

    def unseen(self, reason: str, *_: object) -> None:
        if HOUSEKEEPERS.isdisjoint(_callers()):
            self.write("unseen", reason)

    def note(self, use: Use | Literal["wrote"], file: Any) -> None:
        path = _absolute(file)
        if not path or (use, path) in self.logged:
            return
        if f"{path}/".startswith(NOT_FILES) or any(cache in path for cache in CACHES):
            return
        # The fingerprint is taken now, since the file may change before the page ends.
        self.write(use, path, "" if use == "wrote" else fingerprint(use, path))

    def write(self, kind: str, subject: str, value: str = "") -> None:
        self.logged.add((kind, subject))
        line = json.dumps([time.perf_counter_ns(), kind, subject, value])
        # The folder is gone if this process has outlived its build.
        with suppress(FileNotFoundError):
            os.write(_opened(self.log, os.getpid()), line.encode() + b"\n")


@functools.cache
def _opened(folder: str, process: int) -> int:
    """Once for each process, since it writes thousands of lines as it imports."""
    return os.open(os.path.join(folder, str(process)), os.O_WRONLY | os.O_CREAT | os.O_APPEND)


def _absolute(file: Any) -> str | None:
    """None for a file descriptor, and for anything else that the caller will itself refuse."""
    try:
        path = os.fsdecode(file)
        # After a symbolic link, ".." cannot be cancelled by looking at the text.
        return os.path.realpath(path) if ".." in path else os.path.abspath(path)
    except (OSError, TypeError, ValueError):
        return None


def _frames() -> Iterator[FrameType]:
    """The stack outside this module, innermost first."""
    frame: FrameType | None = sys._getframe()
    while frame:
        if frame.f_globals is not globals():
            yield frame
        frame = frame.f_back


def _callers() -> Iterator[str]:
    yield from (frame.f_globals.get("__name__") or "" for frame in _frames())
    yield ""


def _names(code: CodeType) -> Iterator[str]:
    yield from (name.partition(".")[0] for name in code.co_names)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)

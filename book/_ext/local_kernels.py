"""Reach each page's kernel through sockets in a private folder, and not through open TCP ports."""

import os
from tempfile import TemporaryDirectory
from typing import Any

from myst_nb.core.execute import inline  # type: ignore[import-untyped]
from sphinx.application import Sphinx

LONGEST_PATH = 100  # macOS allows a socket 103 bytes, and the kernel adds a suffix


class LocalClient(inline.ModifiedNotebookClient):  # type: ignore[misc]
    def create_kernel_manager(self) -> Any:
        manager = super().create_kernel_manager()
        self.sockets = TemporaryDirectory(prefix="recal-")
        path = os.path.join(self.sockets.name, "kernel")
        if os.name == "posix" and len(os.fsencode(path)) <= LONGEST_PATH:
            manager.transport, manager.ip = "ipc", path
        return manager

    def _cleanup_kernel(self) -> None:
        with self.sockets:
            super()._cleanup_kernel()


def setup(app: Sphinx) -> None:
    # myst-nb has no setting for the kernel's manager.
    inline.ModifiedNotebookClient = LocalClient

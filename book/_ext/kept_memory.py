"""Have each page's kernel and workers keep the memory that they free.

The pages make and drop millions of arrays. By default, Linux's allocator hands each large one back
to the system, and then spends a good part of the build asking for it again. Other systems ignore
these settings.
"""

import os

from sphinx.application import Sphinx


def setup(app: Sphinx) -> None:
    os.environ.setdefault("MALLOC_MMAP_THRESHOLD_", str(32 * 2**20))
    os.environ.setdefault("MALLOC_TRIM_THRESHOLD_", str(256 * 2**20))

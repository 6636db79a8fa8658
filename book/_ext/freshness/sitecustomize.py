"""Python imports this as it starts, so a page's kernel and all its workers are watched."""

import os
import sys
from importlib.machinery import PathFinder
from importlib.util import module_from_spec

import page_watcher

# Some installations need their own file of this name, which this one hides.
elsewhere = [folder for folder in sys.path if folder != os.path.dirname(__file__)]
if (hidden := PathFinder.find_spec("sitecustomize", elsewhere)) and hidden.loader:
    hidden.loader.exec_module(module_from_spec(hidden))

if log := os.environ.get(page_watcher.LOG_VARIABLE):
    page_watcher.Watcher(log).start()

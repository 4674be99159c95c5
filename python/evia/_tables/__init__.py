"""Tables of NumPy, pandas and Polars. A library is imported only once one of its tables is met or wanted."""

import sys
from importlib import import_module
from typing import cast

from .library import Library

FRAMES = ("pandas", "polars")


def library(name: str) -> Library:
    """The module that serves the library of that name."""
    return cast(Library, import_module(f".with_{name}", __name__))


def library_of(table: object) -> Library | None:
    """The module that serves a frame, or None for anything else."""
    for name in FRAMES:
        if sys.modules.get(name) and isinstance(table, sys.modules[name].DataFrame):
            return library(name)
    if type(table).__name__ == "LazyFrame":
        raise TypeError("a LazyFrame has no rows yet. Call .collect() first")
    return None

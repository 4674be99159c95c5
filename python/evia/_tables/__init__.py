"""Tables of NumPy, pandas and Polars. A library is imported only once one of its tables is met or wanted."""

import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any, cast

from .library import Library

FRAMES = ("pandas", "polars")


def library(name: str) -> Library:
    """The adapter module for the library of that name."""
    return cast(Library, import_module(f".with_{name}", __name__))


def library_of(table: object) -> Library | None:
    """The adapter module for a frame, or None for anything else."""
    for name in FRAMES:
        if sys.modules.get(name) and isinstance(table, sys.modules[name].DataFrame):
            return library(name)
    if type(table).__name__ == "LazyFrame":
        raise TypeError("a LazyFrame has no rows yet. Call .collect() first")
    if hasattr(table, "columns"):
        raise TypeError(f"a {type(table).__name__} would lose its columns' names. Convert it to pandas or Polars")
    return None


def in_order(table: Any, names: Sequence[str]) -> Any:
    """Reorders a frame that has exactly these columns. Anything else comes back as it is."""
    own = library_of(table)
    places = {str(label): place for place, label in enumerate(table.columns)} if own else {}
    if own is None or len(places) != table.shape[1] or places.keys() != set(names) or list(places) == list(names):
        return table
    return own.change(table, {}, [places[name] for name in names])

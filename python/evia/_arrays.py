"""Anything array-like, as an array that the native module can copy."""

import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._errors import DataError


def as_array(given: Any) -> NDArray[Any]:
    """An array of native numbers with NaN for masked ones, or else of objects."""
    if hasattr(given, "toarray"):
        raise TypeError("sparse data is not supported. Make it dense with .toarray()")
    if hasattr(given, "detach"):
        given = given.detach().cpu()
    try:
        array = np.asarray(given)
    except ValueError as error:
        raise DataError(f"the data is not an array: {error} Give every row the same shape") from error
    if array.dtype.kind == "c":
        raise DataError("Complex data not supported. Give the real and imaginary parts as separate values")
    if array.dtype.kind not in "biuf":
        # A list of numbers and words would otherwise be all words.
        array = np.array(given, dtype=object)
    elif array.dtype.kind == "f":
        array = np.require(array, np.float32 if array.itemsize <= 4 else np.float64, "A")
    else:
        array = np.require(array, f"{array.dtype.kind.replace('b', 'u')}{array.itemsize}", "A")
    return np.where(np.ma.getmaskarray(given), np.nan, array) if np.ma.is_masked(given) else array


def as_numbers(given: Any, name: str) -> NDArray[np.float64]:
    """An array of at least one axis, in which None is NaN."""
    array = as_array(given)
    if array.dtype == object:
        array = np.array([np.nan if is_gap(cell) else cell for cell in array.flat], object).reshape(array.shape)
    try:
        return np.atleast_1d(np.array(array, np.float64))
    except (TypeError, ValueError) as error:
        raise DataError(f"{name} must hold numbers alone, so drop any text ({error})") from error


def is_gap(cell: object) -> bool:
    """Whether an object is one of the marks for a missing value."""
    if cell is None or type(cell).__name__ in ("NAType", "NaTType"):
        return True
    return isinstance(cell, float | np.floating) and bool(cell != cell)


def path_or_numbers(given: Any, name: str) -> str | NDArray[np.float64]:
    """A path as text, and anything else by `as_numbers`."""
    return os.fspath(given) if isinstance(given, str | os.PathLike) else as_numbers(given, name)

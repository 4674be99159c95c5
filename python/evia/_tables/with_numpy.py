"""Arrays of two axes as tables."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .library import Changes
from .series import Series, Type

NAME = "numpy"


def names(table: NDArray[Any]) -> list[str] | None:
    return None


def series(table: NDArray[Any]) -> list[Series]:
    if table.dtype == object:
        return [Series.of_objects(column) for column in table.T]
    return [Series(column.astype(np.float64)) for column in table.T]


def types(table: NDArray[Any]) -> list[Type]:
    return [Type(dtype=table.dtype.name) for _ in range(table.shape[1])]


def categories(table: NDArray[Any], place: int) -> list[Any]:
    return []


def change(table: NDArray[Any], changes: Changes, order: Sequence[int]) -> NDArray[Any]:
    has_labels = any(cells.dtype == object for _, cells, _ in changes.values())
    result = table.astype(object if has_labels else np.float64 if table.dtype.kind in "iu" else table.dtype)
    for place, (rows, cells, _) in changes.items():
        result[rows, place] = cells
    return result if list(order) == sorted(order) else result[:, order]


def build(columns: Mapping[Any, NDArray[Any]], types: Mapping[Any, Type], like: Any) -> NDArray[Any]:
    table = np.column_stack(list(columns.values()))
    return table.astype(np.float32) if {own["dtype"] for own in types.values()} == {"float32"} else table

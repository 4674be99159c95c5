"""pandas frames."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .library import Changes
from .series import Series, Type, merged_levels, plain

NAME = "pandas"


def names(table: pd.DataFrame) -> list[str] | None:
    is_numbered = all(isinstance(name, Integral) and name == place for place, name in enumerate(table.columns))
    return None if is_numbered else list(map(str, table.columns))


def series(table: pd.DataFrame) -> list[Series]:
    return [_series(column) for _, column in table.items()]


def _series(column: pd.Series) -> Series:
    if column.dtype.kind in "mM" or isinstance(column.dtype, pd.PeriodDtype):
        return Series.carried(column.isna().to_numpy(), "date")
    if column.dtype.kind in "iuf":
        return Series(column.to_numpy(np.float64, copy=True, na_value=np.nan))
    if isinstance(column.dtype, pd.CategoricalDtype):
        return Series.of_objects(column.astype(object).to_numpy(), "category", column.dtype.categories.tolist())
    return Series.of_objects(column.astype(object).to_numpy())


def types(table: pd.DataFrame) -> list[Type]:
    return [
        Type(dtype="category", categories=plain(dtype.categories.tolist()), ordered=bool(dtype.ordered))
        if isinstance(dtype, pd.CategoricalDtype)
        else Type(dtype=str(dtype))
        for dtype in table.dtypes
    ]


def categories(table: pd.DataFrame, place: int) -> list[Any]:
    dtype = table.dtypes.iloc[place]
    return dtype.categories.tolist() if isinstance(dtype, pd.CategoricalDtype) else []


def _cast(cells: NDArray[Any], dtype: Any, trained: Sequence[Any] = ()) -> Any:
    """The cells in that type, with more categories if need be, or None if it cannot hold them."""
    if isinstance(dtype, pd.CategoricalDtype):
        levels = merged_levels(dtype.categories, trained, pd.unique(cells))
        return pd.Categorical(cells, levels if len(levels) > len(dtype.categories) else dtype.categories, dtype.ordered)
    try:
        cast = pd.array(cells, dtype)
    except (NotImplementedError, OverflowError, TypeError, ValueError):
        return None
    is_rounded = cast.dtype.kind == "f" and cells.dtype.kind == "f"
    return cast if is_rounded or list(cast) == list(cells) else None


def change(table: pd.DataFrame, changes: Changes, order: Sequence[int]) -> pd.DataFrame:
    result = table.copy()
    for place, (rows, cells, trained) in changes.items():
        column = table.iloc[:, place]
        column = column.sparse.to_dense() if isinstance(column.dtype, pd.SparseDtype) else column
        cast = _cast(cells, column.dtype, trained)
        if cast is None:
            column = column.astype(float if column.dtype.kind in "iu" and cells.dtype != object else object)
            cast = cells
        elif isinstance(cast, pd.Categorical):
            column = column.cat.set_categories(cast.categories)
        column = column.copy()
        column.iloc[rows] = cast
        result.isetitem(place, column)
    return result.iloc[:, list(order)]


def build(columns: Mapping[Any, NDArray[Any]], types: Mapping[Any, Type], like: Any) -> pd.DataFrame:
    def typed(cells: NDArray[Any], own: Type | None) -> Any:
        if own is None or own["dtype"] == "object":
            return cells
        cast = _cast(
            cells, pd.CategoricalDtype(own["categories"], own["ordered"]) if "ordered" in own else own["dtype"]
        )
        return cells if cast is None else cast

    index = None if like is None else like.index
    return pd.DataFrame({name: typed(cells, types.get(name)) for name, cells in columns.items()}, index)

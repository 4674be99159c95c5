"""Polars frames."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from .library import Changes
from .series import Series, Type, merged_levels

NAME = "polars"


def names(table: pl.DataFrame) -> list[str] | None:
    return table.columns


def series(table: pl.DataFrame) -> list[Series]:
    return [_series(column) for column in table.get_columns()]


def _series(column: pl.Series) -> Series:
    if column.dtype.is_temporal() or column.dtype.is_nested():
        return Series.carried(column.is_null().to_numpy(), "text" if column.dtype.is_nested() else "date")
    if column.dtype.is_numeric():
        return Series(np.array(column.cast(pl.Float64).to_numpy()))
    order = column.dtype.categories.to_list() if isinstance(column.dtype, pl.Enum) else []
    return Series.of_objects(column.to_list(), "category" if column.dtype in (pl.Categorical, pl.Enum) else None, order)


def types(table: pl.DataFrame) -> list[Type]:
    return [
        Type(dtype="Enum", categories=dtype.categories.to_list())
        if isinstance(dtype, pl.Enum)
        else Type(dtype=dtype.base_type().__name__)
        for dtype in table.dtypes
    ]


def categories(table: pl.DataFrame, place: int) -> list[Any]:
    dtype = table.dtypes[place]
    return dtype.categories.to_list() if isinstance(dtype, pl.Enum) else []


def _cast(cells: NDArray[Any], dtype: Any, trained: Sequence[Any] = ()) -> pl.Series:
    """The cells in that type, with more categories if need be, or in their own if it cannot hold them."""
    own = pl.Series(cells.tolist(), strict=False) if cells.dtype == object else pl.Series(cells)
    if isinstance(dtype, pl.Enum):
        own = own.cast(pl.String)
        return own.cast(pl.Enum(merged_levels(dtype.categories.to_list(), list(map(str, trained)), own.to_list())))
    if dtype is None or dtype == pl.Null or dtype.is_numeric() != own.dtype.is_numeric():
        return own
    cast = own.cast(dtype, strict=False)
    return cast if dtype.is_float() or cast.cast(own.dtype).equals(own) else own


def change(table: pl.DataFrame, changes: Changes, order: Sequence[int]) -> pl.DataFrame:
    columns = table.get_columns()
    for place, (rows, cells, trained) in changes.items():
        column, picks = columns[place], np.arange(table.height)
        if column.dtype == pl.Object:
            objects = np.fromiter(column.to_list(), object, table.height)
            objects[rows] = cells
            columns[place] = pl.Series(column.name, objects.tolist(), pl.Object)
            continue
        cast = _cast(cells, column.dtype, trained)
        picks[rows] = table.height + np.arange(len(rows))
        if len(rows) == table.height:
            columns[place] = cast.alias(column.name)
        else:
            dtype = cast.dtype if cast.dtype.is_numeric() == column.dtype.is_numeric() else pl.String
            columns[place] = pl.concat([column.cast(dtype), cast.cast(dtype)]).gather(picks)
    return pl.DataFrame([columns[place] for place in order])


def build(columns: Mapping[Any, NDArray[Any]], types: Mapping[Any, Type], like: Any) -> pl.DataFrame:
    def dtype(own: Type | None) -> Any:
        if own is None or own["dtype"] in ("Decimal", "Object"):
            return None
        return pl.Enum(own["categories"]) if "categories" in own else getattr(pl, own["dtype"], None)

    return pl.DataFrame({str(name): _cast(cells, dtype(types.get(name))) for name, cells in columns.items()})

"""The interface of the adapters for NumPy, pandas and Polars."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .series import Series, Type

# By column index: the rows to change, their new cells, and the categories that the column had in training.
Changes: TypeAlias = Mapping[int, tuple[NDArray[np.intp], NDArray[Any], Sequence[Any]]]


class Library(Protocol):
    """The adapter module for one kind of table."""

    NAME: str

    def names(self, table: Any) -> list[str] | None:
        """The columns' names, unless they only number them."""

    def series(self, table: Any) -> list[Series]:
        """The columns."""

    def types(self, table: Any) -> list[Type]:
        """The columns' dtypes."""

    def categories(self, table: Any, place: int) -> list[Any]:
        """The categories that a column's type declares, used or not."""

    def change(self, table: Any, changes: Changes, order: Sequence[int]) -> Any:
        """A copy with some cells replaced, and its columns in this order. A type widens only if it must."""

    def build(self, columns: Mapping[Any, NDArray[Any]], types: Mapping[Any, Type], like: Any) -> Any:
        """A new table whose columns have their `types` if they fit, with the index of `like` if there is one."""

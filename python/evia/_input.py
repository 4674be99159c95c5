"""Converts the user's X for the native module, and puts results back into the same form."""

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ._arrays import as_array, as_numbers
from ._errors import DataError, SettingError
from ._native import Data
from ._tables import in_order, library, library_of
from ._tables.series import Series, Type, objects_for

if TYPE_CHECKING:
    from ._native import _Columns, _Source


def candidates(own: Type | None) -> list[Any]:
    """The objects, other than texts, that a training column's labels stood for."""
    return [] if own is None else own.get("categories", [True, False] if own.get("is_boolean") else [])


class Input:
    """A path, a frame, or an array of rows or images."""

    def __init__(self, given: Any, order: Sequence[str] = ()) -> None:
        """A frame that has just the columns in `order` takes that order."""
        self._given_labels = list(map(str, given.columns)) if library_of(given) else []
        given = in_order(given, order)
        self.path = os.fspath(given) if isinstance(given, str | os.PathLike) else None
        frames = library_of(given)
        self.is_frame, self.library = frames is not None, frames or library("numpy")
        self.table: Any = given if frames or self.path is not None else as_array(given)
        self.shape: tuple[int, ...] = () if self.path is not None else self.table.shape
        if self.path is None:
            _check_shape(self.shape)
            if len(self.shape) > 2 and self.table.dtype == object:
                self.table = as_numbers(self.table, "images")
        self.names = self.library.names(self.table)
        # A numeric array is passed whole, in its own dtype.
        by_column = self.is_frame or (len(self.shape) == 2 and self.table.dtype == object)
        self.series = self.library.series(self.table) if by_column else None

    def require_table(self) -> None:
        """Refuses what could not be handed back as the same kind of table."""
        if self.path is not None:
            raise TypeError("this takes a frame or an array. Read the file first, or use the `evia` command on it")
        if len(self.shape) != 2:
            raise DataError(f"the array has the shape {self.shape}, like images. Give a table [N, D]")

    def column(self, key: object) -> str:
        """A column's name or its place from 0, as the native module takes it."""
        if not isinstance(key, int | np.integer) or str(key) in (self.names or []):
            return str(key)
        if self.path is None and not 0 <= key < self.shape[1]:
            raise SettingError(f"there is no column {key}. Give a name, or a place from 0 to {self.shape[1] - 1}")
        return self.names[key] if self.names else str(key + 1)

    def source(self) -> "_Source":
        """The data in the form that the native module takes."""
        if self.series is None:
            array: NDArray[Any] = self.table
            return array if self.path is None else self.path
        columns = [(it.values, it.objects and list(map(str, it.objects)), it.kind) for it in self.series]
        return self.names, columns

    def source_with(self, place: int, name: str, values: NDArray[np.float64]) -> "_Source":
        """Like `source`, with one more column inserted at `place`."""
        source = self.source()
        if not isinstance(source, tuple):
            array: NDArray[np.float64] = np.insert(self.table.astype(np.float64), place, values, axis=1)
            return array
        names, columns = source
        return names and [*names[:place], name, *names[place:]], [
            *columns[:place],
            (values, None, None),
            *columns[place:],
        ]

    def hide(self, mask: Any) -> None:
        """Marks a table's cells as missing wherever the mask is not zero."""
        labels = list(map(str, self.table.columns)) if self.is_frame else []
        if self.is_frame:
            is_series = hasattr(mask, "to_frame") and hasattr(mask, "index")
            mask = in_order(mask.to_frame().T if is_series else mask, labels)
            if library_of(mask) and list(map(str, mask.columns)) != labels:
                raise DataError("the mask has other columns than the table. Give it the same, or give an array")
            if library_of(mask) and not is_series and self.is_shuffled(mask):
                mask = mask.loc[self.table.index]
        holes = as_numbers(mask, "the mask") != 0
        if holes.shape not in (self.shape, self.shape[1:], (1, self.shape[1])):
            raise DataError(f"the mask has the shape {holes.shape}, and the table {self.shape}. Make them agree")
        if labels != self._given_labels and not library_of(mask):
            # A mask without labels follows the columns as they were given.
            holes = holes[..., [self._given_labels.index(label) for label in labels]]
        self.series = self.series or self.library.series(self.table)
        for series, own in zip(self.series, np.broadcast_to(holes, self.shape).T, strict=True):
            series.values[own] = np.nan

    def is_shuffled(self, other: Any) -> bool:
        """Whether `other` has this table's index labels, in another order."""
        own: Any
        index: Any
        own, index = getattr(self.table, "index", None), getattr(other, "index", None)
        if not hasattr(own, "is_unique") or not hasattr(index, "is_unique"):
            return False
        return bool(own.is_unique and len(own) == len(index) and not own.equals(index) and own.isin(index).all())

    def types(self) -> list[Type]:
        """The dtypes of a table's columns."""
        types = self.library.types(self.table) if len(self.shape) == 2 else []
        for own, series in zip(types, self.series or [], strict=False):
            own["is_boolean"] = series.holds_booleans()
        return types

    def holds_numbers(self, place: int) -> bool:
        """Whether a column's cells are numbers, and not texts or other objects."""
        return self.path is None and (self.series is None or self.series[place].objects is None)

    def filled(self, data: Data, fills: "_Columns", order: Sequence[int], trained: Mapping[int, Type]) -> Any:
        """A copy of the table with its imputed values. `trained` has the types that the columns had in training."""
        changes = {}
        for place, (values, labels) in enumerate(fills):
            rows = np.flatnonzero(~np.isnan(values))
            if not len(rows):
                continue
            own = self.series[place] if self.series else Series(values)
            cells: NDArray[Any] = values[rows]
            if labels or own.objects is not None:
                known = [
                    *(own.objects or []),
                    *self.library.categories(self.table, place),
                    *candidates(trained.get(place)),
                ]
                cells = objects_for(data.spell(place, cells.tolist()), known)
            changes[place] = rows, cells, candidates(trained.get(place))
        return self.library.change(self.table, changes, order)

    def results(self, columns: Mapping[str, NDArray[Any]]) -> Any:
        """Results for each row: a frame with the same index if this is one, and otherwise a dict of arrays."""
        return self.library.build(columns, {}, self.table) if self.is_frame else dict(columns)


def _check_shape(shape: tuple[int, ...]) -> None:
    # scikit-learn's users, and its checks, know these by their wording.
    if len(shape) < 2:
        raise DataError(
            f"the array has the shape {shape}. Reshape your data to a table [N, D] or images [N, H, W], or give a path"
        )
    if 0 in shape:
        lacking = "sample" if shape[0] == 0 else "feature"
        raise DataError(f"the data has 0 {lacking}(s) (shape={shape}) while a minimum of 1 is required. Give it some")

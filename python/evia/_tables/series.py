"""A column in a form that does not depend on the data frame library."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Any, NotRequired, TypedDict

import numpy as np
from numpy.typing import NDArray

from .._arrays import is_gap


class Type(TypedDict):
    """What is remembered of a column's type, so that new rows can have it. It is plain JSON."""

    dtype: str
    categories: NotRequired[list[Any]]
    ordered: NotRequired[bool]
    is_boolean: NotRequired[bool]


@dataclass
class Series:
    """Numbers, or indices into `objects`, with NaN where missing. `kind` is what the dtype declares, if anything."""

    values: NDArray[np.float64]
    objects: list[Any] | None = None
    kind: str | None = None

    @classmethod
    def of_objects(
        cls, cells: Sequence[Any] | NDArray[Any], kind: str | None = None, order: Sequence[Any] = ()
    ) -> "Series":
        """A column of any cells. Its objects keep the `order` of its declared categories."""
        known = np.array([not is_gap(cell) for cell in cells], dtype=bool)
        cells, values = (
            [cell for cell, is_known in zip(cells, known, strict=True) if is_known],
            np.full(len(known), np.nan),
        )
        if all(own is not bool and issubclass(own, Real | Decimal) for own in set(map(type, cells))):
            values[known] = cells
            return cls(values, None, kind)
        texts = list(map(str, cells))
        objects = dict(zip(texts, cells, strict=True))
        ranks = {str(cell): rank for rank, cell in enumerate(order)}
        objects = {text: objects[text] for text in sorted(objects, key=lambda text: ranks.get(text, 0))}
        places = {text: place for place, text in enumerate(objects)}
        values[known] = [places[text] for text in texts]
        return cls(values, list(objects.values()), kind)

    @classmethod
    def carried(cls, gaps: NDArray[np.bool_], kind: str) -> "Series":
        """A column that is not modelled, so that it only matters which cells are missing."""
        return cls(np.where(gaps, np.nan, 0.0), [kind], kind)

    def holds_booleans(self) -> bool:
        return self.objects is not None and all(isinstance(cell, bool | np.bool_) for cell in self.objects)


def objects_for(labels: Sequence[str], candidates: Iterable[Any]) -> NDArray[np.object_]:
    """For each label, the first of the `candidates` that is spelt so, or nearly so, or else the label itself."""
    exact = {str(cell): cell for cell in reversed(list(candidates))}
    near = {text.strip().lower(): cell for text, cell in exact.items()}
    found = (exact.get(label, near.get(label.strip().lower(), label)) for label in labels)
    return np.fromiter(found, object, len(labels))


def merged_levels(own: Sequence[Any], trained: Sequence[Any], cells: Iterable[Any]) -> list[Any]:
    """A column's categories with any that new `cells` need, each in the place that it had among the `trained` ones."""
    levels = list(own)
    new = [cell for cell in dict.fromkeys(cells) if cell not in levels]
    for place, level in enumerate(trained if new else []):
        if level not in levels:
            later = (levels.index(other) for other in trained[place + 1 :] if other in levels)
            levels.insert(next(later, len(levels)), level)
    return levels + [cell for cell in new if cell not in levels]


def plain(categories: Iterable[Any]) -> list[Any]:
    """Categories as JSON can hold them."""
    return [cell if isinstance(cell, str | int | float) else str(cell) for cell in categories]

"""A user's function as the operator of an inverse problem."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ._arrays import as_array
from ._errors import DataError

Singles: TypeAlias = NDArray[np.float32]


@dataclass
class Function:
    """Wraps a user's operator, to give its value and vector-Jacobian product for exactly this `shape`, (D, d)."""

    function: Callable[[Singles], Any]
    shape: tuple[int, int]

    def __call__(self, z: Singles) -> tuple[Singles, Callable[[Singles], Singles]]:
        rows, (cells, latents) = len(z), self.shape
        answer = self.function(z)
        if not isinstance(answer, tuple | list) or len(answer) != 2:
            raise DataError(
                "the operator must return a pair: its value, and its Jacobian or a function that pulls back"
            )
        value, gradient = answer
        values = _shaped(value, (rows, cells), "value")

        def pull_back(seed: Singles) -> Singles:
            if not callable(gradient):
                jacobian = _shaped(gradient, (rows, cells, latents), "Jacobian")
                return np.asarray(np.matmul(seed[:, np.newaxis, :], jacobian)[:, 0])
            seed = seed.reshape(np.shape(value))
            found = gradient(value.new_tensor(seed) if hasattr(value, "new_tensor") else seed)
            # PyTorch and JAX give a gradient for each argument.
            return _shaped(found[0] if isinstance(found, tuple) else found, (rows, latents), "gradient")

        return values, pull_back


def _shaped(given: Any, shape: tuple[int, ...], name: str) -> Singles:
    """Checks and reshapes an operator's result. Rows come first and any latents last, with any shape between."""
    array = as_array(given)
    is_jacobian = len(shape) == 3
    if (
        array.shape[:1] != shape[:1]
        or array.size != np.prod(shape)
        or (is_jacobian and shape[2] not in (1, array.shape[-1]))
    ):
        raise DataError(f"the operator's {name} has the shape {array.shape}. For {shape[0]} rows it must be {shape}")
    with np.errstate(over="ignore"):
        return np.ascontiguousarray(array, np.float32).reshape(shape)

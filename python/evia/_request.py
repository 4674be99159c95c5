"""Validates keyword arguments, and converts them to the native module's options."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np

from ._errors import SettingError
from ._job import Job

RandomState: TypeAlias = int | np.random.Generator | np.random.RandomState | None


@dataclass
class Request:
    """Options for the native module. `settings` has keys with JSON values, later ones overriding earlier ones."""

    name: str = ""
    preset: str | None = None
    settings: list[tuple[str, str]] = field(default_factory=list)
    minutes: float | None = None
    na: list[str] = field(default_factory=list)
    kinds: list[tuple[str, str]] = field(default_factory=list)
    size: tuple[int, int] | None = None
    crop: bool = False
    for_scoring: bool = False
    rules: list[str] = field(default_factory=list)
    fill: list[str] = field(default_factory=list)
    fill_all: bool = False

    def frame(self, size: int | tuple[int, int] | None, crop: bool) -> None:
        """Asks for images of this side, or of this height and width."""
        if size is not None:
            sides = np.ravel(size).tolist()
            height, width = sides if len(sides) == 2 else [size] * 2
            self.size = count("size", height), count("size", width)
        self.crop = bool(crop)


def to_json(value: object) -> str:
    """Serialises to JSON, treating NumPy's numbers as numbers and other collections as lists."""

    def plain(other: Any) -> object:
        if hasattr(other, "tolist"):
            return other.tolist()
        return dict(other) if isinstance(other, Mapping) else list(other) if isinstance(other, Iterable) else str(other)

    return json.dumps(value, default=plain)


def count(name: str, value: object, most: int = 2**31) -> int:
    """Checks that a parameter is a whole number from 1 to `most`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not 1 <= int(value) <= most:
        raise SettingError(f"`{name}` cannot be {value!r}. Give a whole number from 1 to {most}")
    return int(value)


def seed_of(state: RandomState) -> int:
    """The seed that a `random_state` stands for. Anything but an integer gives a new one each time."""
    if state is None:
        return int(np.random.randint(2**31 - 1))  # noqa: NPY002 - scikit-learn's users seed the global generator.
    if isinstance(state, np.random.Generator | np.random.RandomState):
        return int.from_bytes(state.bytes(4), "little")
    if not isinstance(state, Integral) or not 0 <= state < 2**63:
        raise SettingError(f"`random_state` cannot be {state!r}. Give a whole number from 0, a generator or None")
    return int(state)


def job_of(seed: int, threads: int | None, verbose: bool) -> Job:
    """A job on this many threads, or on all cores."""
    return Job(seed, 0 if threads is None else count("threads", threads, 1024), bool(verbose))


def training(settings: Mapping[str, Any] | None, minutes: float | None = None, **stronger: object) -> Request:
    """A training request with these settings, overridden by the `stronger` ones that are not None."""
    if not isinstance(settings, Mapping | None):
        raise SettingError(f"`settings` cannot be {settings!r}. Give a dict, such as {{'burn_in': 100}}")
    if minutes is not None and not (isinstance(minutes, Real) and 0 < minutes <= 1e6):
        raise SettingError(f"`minutes` cannot be {minutes!r}. Give a number above 0, up to a million")
    if minutes is not None and stronger.get("steps") is not None:
        raise SettingError("`minutes` takes the place of `steps`. Give only one of them")
    if "seed" in (settings or {}):
        raise SettingError("the seed is no part of `settings`. Give it as `random_state`")
    pairs = [*(settings or {}).items(), *((key, value) for key, value in stronger.items() if value is not None)]
    return Request(settings=[(str(key), to_json(value)) for key, value in pairs], minutes=minutes)

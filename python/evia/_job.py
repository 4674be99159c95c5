"""One call into the native module: its seed and threads, its progress and its warnings."""

import inspect
import sys
import time
import warnings
from dataclasses import dataclass, field
from typing import Self

from ._errors import DataWarning, FitWarning

# The seconds before a call shows progress, between two redraws, and between two lines of a log.
_SILENCE, _REDRAW, _LOG = 1.0, 0.2, 20.0
_WIDTH = 20


def warn(text: str, category: type[DataWarning] = DataWarning) -> None:
    """Raises a warning at the user's own line."""
    level, frame = 1, inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in ("evia", "sklearn"):
        level, frame = level + 1, frame.f_back
    warnings.warn(text, category, stacklevel=level)


@dataclass
class Job:
    """The native module calls its methods on the calling thread. Leaving its `with` block wipes the progress bar."""

    seed: int = 0
    threads: int = 0
    verbose: bool = False
    _due: float = field(default_factory=lambda: time.monotonic() + _SILENCE)
    _stage: tuple[float, float] = (0.0, 0.0)
    _share: float = 2.0
    _shown: int = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._draw("")

    def warn(self, text: str) -> None:
        self._draw("")
        warn(text)

    def warn_of_fit(self, text: str) -> None:
        self._draw("")
        warn(text, FitWarning)

    def progress(self, share: float, status: str) -> None:
        now = time.monotonic()
        if share < self._share:
            self._stage = (now, share)
        self._share = share
        if not self.verbose or now < self._due or sys.stderr is None:
            return
        began, first = self._stage
        left = f"{(now - began) * (1 - share) / (share - first):.0f} s left" if share > first else ""
        line = f"{share:4.0%}  {left}  {status}"
        # A notebook is no terminal, but it redraws a line as one does.
        if sys.stderr.isatty() or "ipykernel" in sys.modules:
            self._due = now + _REDRAW
            self._draw(f"[{'#' * round(share * _WIDTH):{_WIDTH}}] {line}"[:79])
        else:
            self._due = now + _LOG
            print(f"evia: {line}", file=sys.stderr, flush=True)

    def _draw(self, line: str) -> None:
        if line or self._shown:
            print(f"\r{line:{self._shown}}", end="" if line else "\r", file=sys.stderr, flush=True)
        self._shown = len(line)

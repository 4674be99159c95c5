"""What can go wrong. The messages are those of the command line."""

import re

_KEYWORDS = {
    "batch-size": "batch_size=N",
    "force": "force=True",
    "ignore": "ignore=[COLUMN]",
    "kind": "kind={COLUMN: KIND}",
    "method": "method=NAME",
    "minutes": "minutes=M",
    "na": "na=[VALUE]",
    "noise": "noise=SD",
    "preset": "preset=NAME",
    "set": "settings={KEY: VALUE}",
    "size": "size=(HEIGHT, WIDTH)",
    "steps": "steps=N",
}


def translate(message: str) -> str:
    """How to say in Python the flags that a message names, or nothing."""
    flags = dict.fromkeys(flag for flag in re.findall(r"--([a-z-]+)", message) if flag in _KEYWORDS)
    return "In Python, " + " and ".join(f"--{flag} is {_KEYWORDS[flag]}" for flag in flags) if flags else ""


class Error(Exception):
    """A failure that the user can put right. A file that cannot be read or written raises `OSError` instead."""

    def __init__(self, message: str) -> None:
        super().__init__(message)
        if note := translate(message):
            self.add_note(note)


class DataError(Error, ValueError):
    """The data or a saved model cannot be used, or does not suit the task."""


class SettingError(Error, ValueError):
    """A parameter is unknown, out of range, or at odds with another."""


class DivergedError(Error, RuntimeError):
    """Training blew up."""


class DataWarning(UserWarning):
    """Some of the data was set aside, left unfilled or poorly explained."""

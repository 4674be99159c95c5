"""The errors and warnings that evia raises."""


class Error(Exception):
    """A failure that the user can put right. A file that cannot be read or written raises `OSError` instead."""


class DataError(Error, ValueError):
    """The data or a saved model cannot be used, or does not suit the task."""


class SettingError(Error, ValueError):
    """A parameter is unknown, out of range, or at odds with another."""


class DivergedError(Error, RuntimeError):
    """Training diverged."""


class DataWarning(UserWarning):
    """Some of the data was set aside, left unfilled or poorly explained."""


class FitWarning(DataWarning):
    """The model or its sampler failed one of the checks that the report shows."""

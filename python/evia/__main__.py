"""The `evia` command."""

import signal
import sys

from . import _native


def main() -> int:
    """Runs the command line, and returns its exit code."""
    # Python's own handler would only be heard once the command had ended.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.command(["evia", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())

"""Runs the release build of evia, as every benchmark does."""

import json
import os
import subprocess
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
BINARY = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")) / "release" / "evia"


def set_flags(settings: Iterable[str]) -> list[str]:
    """The arguments for some settings, each written as key=value."""
    return [word for setting in settings for word in ("--set", setting)]


def evia(*arguments: object, launcher: Sequence[str] = ()) -> dict[str, Any]:
    """Run one command and return its JSON result."""
    command = [*launcher, str(BINARY), *map(str, arguments), "--json", "--quiet"]
    result: dict[str, Any] = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    return result


def measured(*arguments: object) -> tuple[dict[str, Any], float]:
    """The same, with its peak memory in megabytes. GNU time measures it, since a child of Python inherits Python's."""
    with tempfile.NamedTemporaryFile("r") as record:
        result = evia(*arguments, launcher=["time", "--format=%M", f"--output={record.name}"])
        return result, int(record.read()) / 1024

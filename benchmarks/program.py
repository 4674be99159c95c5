"""Runs the release build of evia, as every benchmark does."""

import json
import os
import subprocess
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
BINARY = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")) / "release" / "evia"


def evia(*arguments: object) -> dict[str, Any]:
    """Run one command and return its JSON result."""
    command = [str(BINARY), *map(str, arguments), "--json", "--quiet"]
    result: dict[str, Any] = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    return result

import gzip
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

# A shell starts a background job with Ctrl-C ignored, and the tests that send it would never end.
signal.signal(signal.SIGINT, signal.default_int_handler)

ROOT = Path(__file__).parents[2]
PROGRAM = Path(sys.executable).with_name("evia")

# Under these a model trains in about a second. Each comes as keywords and as flags.
QUICK = {"steps": 300, "settings": {"hidden": [32, 32]}}
QUICK_FLAGS = "--steps 300 --set hidden=32,32"
TINY = {"steps": 150, "latent": 6, "settings": {"channels": [4, 8], "hidden": 32}}
TINY_FLAGS = "--steps 150 --set latent=6 --set channels=4,8 --set hidden=32"


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Runs the wheel's `evia` command in the test's own folder, and returns its standard error."""
    monkeypatch.chdir(tmp_path)

    def run(line, *more, code=0):
        done = subprocess.run([PROGRAM, *line.split(), *more], capture_output=True, text=True)
        assert done.returncode == code, done.stderr
        return done.stderr

    return run


def make_plants(rows=300, seed=0):
    """A complete table in which size and species explain the rest."""
    generator = np.random.default_rng(seed)
    species, size = generator.integers(3, size=rows), generator.normal(size=rows)
    return pd.DataFrame(
        {
            "label": [f"P-{seed}-{row}" for row in range(rows)],
            "species": np.array(["fern", "moss", "reed"])[species],
            "height": (50 + 20 * species + 3 * size + generator.normal(size=rows)).round(1),
            "width": (10 + 2 * size + 0.3 * generator.normal(size=rows)).round(2),
            "leaves": (30 + 8 * species + 2 * size).round().astype(int),
            "flowers": species == 2,
        }
    )


def with_gaps(table, share=0.15, seed=1):
    gaps = np.random.default_rng(seed).random(table.shape) < share
    gaps[:, 0] = False
    return table.mask(gaps)


@pytest.fixture
def plants():
    return make_plants()


@pytest.fixture(scope="session")
def clothes():
    pixels = gzip.decompress((ROOT / "data/fashion-2000-idx3-ubyte.gz").read_bytes())
    return np.frombuffer(pixels, np.uint8, offset=16).reshape(-1, 28, 28)[:300]

"""Fill a large CSV file of made-up numbers, and report the time, the memory and the error.

The columns are mixtures of a few factors, with noise that leaves a fifth of their variance unexplained.
"""

import argparse
import resource
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from program import evia

FACTORS, BLOCK = 6, 50_000


def block(first: int, rows: int, columns: int) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """Some rows, and which of their cells are hidden. Blocks keep this script's own memory out of the measure."""
    loadings, random = np.random.default_rng(0).normal(size=(FACTORS, columns)), np.random.default_rng(first + 1)
    signal = random.normal(size=(rows, FACTORS)) @ (loadings / np.linalg.norm(loadings, axis=0))
    return 0.8**0.5 * signal + 0.2**0.5 * random.normal(size=signal.shape), random.random(signal.shape) < 0.2


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--columns", type=int, default=30)
    options, extra = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as folder:
        data, out = Path(folder) / "data.csv", Path(folder) / "filled.csv"
        with data.open("w") as file:
            print(*(f"x{column}" for column in range(options.columns)), sep=",", file=file)
            for first in range(0, options.rows, BLOCK):
                table, hidden = block(first, min(BLOCK, options.rows - first), options.columns)
                np.savetxt(file, np.where(hidden, np.nan, table), fmt="%.17g", delimiter=",")
        began = time.perf_counter()
        evia("impute", data, "--out", out, *extra)
        seconds, megabytes = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
        table, hidden = block(0, min(BLOCK, options.rows), options.columns)
        error = np.mean((pd.read_csv(out, nrows=BLOCK).to_numpy() - table)[hidden] ** 2)
        print(f"{data.stat().st_size / 2**20:.0f} MB of text: {seconds:.0f} s, {megabytes:.0f} MB, error {error:.3f}")


if __name__ == "__main__":
    main()

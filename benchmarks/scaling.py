"""Show how time and memory grow with ten times the rows, the columns and the particles."""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np

from program import measured, set_flags

# The defaults grow with the data, so those that would hide its own cost are held still.
FIXED = "hidden=128,128 latent=12 components=2 bound_draws=4 start=buffer chains=4 burn_in=16 kept_steps=8 patience=0"
USUAL = {"rows": 1000, "columns": 20, "particles": 2}


def cost(folder: Path, steps: int, rows: int, columns: int, particles: int) -> tuple[float, float]:
    """The seconds and megabytes to train on a table and fill it."""
    generator = np.random.default_rng(0)
    table = generator.normal(size=(rows, 5)) @ generator.normal(size=(5, columns))
    table += generator.normal(size=table.shape)
    np.save(folder / "table.npy", np.where(generator.random(table.shape) < 0.2, np.nan, table))
    settings = set_flags([*FIXED.split(), f"particles={particles}"])
    began = time.perf_counter()
    _, megabytes = measured("impute", folder / "table.npy", "--out", folder / "out.npy", "--steps", steps, *settings)
    return time.perf_counter() - began, megabytes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=200)
    steps = parser.parse_args().steps
    print("| Rows | Columns | Particles | Seconds | Peak MB |\n" + "|---" * 5 + "|")
    with tempfile.TemporaryDirectory() as folder:
        for sizes in [USUAL, *({**USUAL, name: 10 * size} for name, size in USUAL.items())]:
            seconds, megabytes = cost(Path(folder), steps, **sizes)
            print("|", " | ".join(map(str, sizes.values())), f"| {seconds:.1f} | {megabytes:.0f} |", flush=True)


if __name__ == "__main__":
    main()

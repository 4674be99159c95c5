"""Measure the effective samples for each second that a model's chains give, under several settings of the sampler."""

import argparse
import tempfile
import time
from pathlib import Path

from program import evia, set_flags

# Under 64 moves of a row in burn-in, no preconditioner is fitted and the encoder's diagonal one stays.
SAMPLERS = {
    "MALA, 4 chains, the encoder's diagonal": "chains=4 burn_in=15",
    "MALA, 4 chains, fitted in 16 steps": "chains=4 burn_in=16",
    "MALA, 4 chains, fitted in 40 steps": "chains=4 burn_in=40",
    "MALA, 2 chains, fitted in 80 steps": "chains=2 burn_in=80",
    "MALA, 8 chains, fitted in 20 steps": "chains=8 burn_in=20",
    "HMC of 2 gradients, the encoder's diagonal": "chains=4 burn_in=15 sampler=hmc leapfrog_steps=2",
    "HMC of 4 gradients, the encoder's diagonal": "chains=4 burn_in=15 sampler=hmc leapfrog_steps=4",
    "HMC of 2 gradients, fitted in 20 steps": "chains=4 burn_in=20 sampler=hmc leapfrog_steps=2",
    "HMC of 4 gradients, fitted in 20 steps": "chains=4 burn_in=20 sampler=hmc leapfrog_steps=4",
}
GRADIENTS = 800


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("data", type=Path, help="some dozens of rows that the model has not seen")
    options = parser.parse_args()
    print("| Sampler | Gradients for an effective sample | Effective samples a second |\n|---|---|---|")
    for name, recipe in SAMPLERS.items():
        settings = dict(setting.split("=") for setting in recipe.split())
        settings["kept_steps"] = str(GRADIENTS // int(settings["chains"]) // int(settings.get("leapfrog_steps", 1)))
        flags = set_flags(f"{key}={value}" for key, value in settings.items())
        with tempfile.TemporaryDirectory() as folder:
            began = time.perf_counter()
            result = evia("encode", options.data, "--model", options.model, "--out", f"{folder}/z.npy", *flags)
            seconds = time.perf_counter() - began
        size = result["sampler"]["effective_size"]
        print(f"| {name} | {GRADIENTS / size:.1f} | {size * result['shape'][0] / seconds:.0f} |", flush=True)


if __name__ == "__main__":
    main()

"""Trains on pictures of clothes, and mends a hole in some that the model has not seen."""

import gzip
from pathlib import Path

import numpy as np

import evia

file = Path(__file__).parents[2] / "data/fashion-2000-idx3-ubyte.gz"
images = np.frombuffer(gzip.decompress(file.read_bytes()), np.uint8, offset=16).reshape(-1, 28, 28)
training, new = images[:1950], images[1950:]

model = evia.Autoencoder(steps=500).fit(training)
model.report("report.html")

hole = np.zeros((28, 28), bool)
hole[8:20, 8:20] = True
for name, guess in {"the model": model.inpaint(new, hole), "the mean image": training.mean(0)}.items():
    print(f"{name} is off by {np.abs(guess - new.astype(float))[:, hole].mean():.0f} grey levels in the hole")

"""Runs the commands and the code of each guide as they are written, and checks what it says will come of them."""

import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from conftest import PROGRAM, ROOT


@pytest.fixture
def follow(tmp_path, monkeypatch):
    """Takes a guide's name and the public files that it reads. Returns its variables, and what it `printed`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(PROGRAM.parent), prepend=os.pathsep)

    def run(guide, files=()):
        for name, source in dict(files).items():
            if "EVIA_DATA" not in os.environ:
                pytest.skip("EVIA_DATA names no folder of public data")
            Path(name).symlink_to(Path(os.environ["EVIA_DATA"], source))
        names = {"printed": ""}
        for language, code in re.findall(r"```(\w+)\n(.*?)```", (ROOT / f"docs/guides/{guide}.md").read_text(), re.S):
            if language == "python":
                exec(code, names)
            else:
                names["printed"] += subprocess.check_output(["sh", "-ec", code], text=True)
        return names

    return run


def test_multiple_imputation(follow):
    found = follow("multiple-imputation", {name: f"tables/{name}" for name in ("titanic.csv", "AirQualityUCI.csv")})
    # The complete cases give -0.037 ± 0.008.
    age = found["survival"].loc["Age"]
    assert -0.045 < age.estimate < -0.025 and 0.005 < age.std_error < 0.01 and age.fmi > 0.05
    assert found["air"].notna().all(axis=None) and found["air"].estimate["Q('NOx(GT)')"] > 0
    assert abs(found["again"].estimate - found["air"].estimate).lt(found["air"].std_error).all()


def test_synthetic_data(follow):
    masses = follow("synthetic-data", {"penguins.csv": "tables/penguins.csv"})["masses"]
    assert len(masses) == 6 and (masses.synthetic - masses.real).abs().max() < 200


def test_odd_rows(follow):
    first = follow("odd-rows", {"penguins_raw.csv": "tables/penguins_raw.csv"})["found"].iloc[0]
    assert first.name == 2 and first.top_column == "Body Mass (g)" and first.expected < 4200


def test_photographs(follow):
    found = follow("photographs", {"photos": "orl_faces"})
    before, after, mask = (np.array(Image.open(it), float) for it in ("photos/s1/1.pgm", "mended/1.png", "hole.png"))
    assert np.array_equal(found["mended"][0], after)
    assert np.array_equal(before[mask == 0], after[mask == 0])
    assert 0 < np.std((before - after)[mask > 0]) < np.std(before[mask > 0])


def test_inverse_problem(follow):
    found = follow("inverse-problem")
    assert 0.82 < found["held"] < 0.97
    assert 2 * found["error"] < np.std(found["vague"].draws.mean(axis=1) - found["truth"])


def test_latent_size(follow):
    found = follow("latent-size")
    worse = {line.split()[0] for line in found["printed"].splitlines() if "worse" in line}
    assert worse == {"latent-2"} and found["chosen"] == 3
    two, three = (found["models"][size].score(found["rows"][500:]) for size in (2, 3))
    assert three > two + 1

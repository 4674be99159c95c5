"""The package and the command line give the same models, the same numbers and the same messages."""

import json
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import evia
from conftest import PROGRAM, QUICK, QUICK_FLAGS, TINY, TINY_FLAGS, make_plants, with_gaps


def assert_same_model(one, other):
    assert Path(one, "model.safetensors").read_bytes() == Path(other, "model.safetensors").read_bytes()


def assert_same_table(found, file, **tolerance):
    pd.testing.assert_frame_equal(found.reset_index(drop=True), pd.read_csv(file), check_dtype=False, **tolerance)


def test_impute(cli, plants):
    with_gaps(plants).to_csv("plants.csv", index=False)
    cli(f"impute plants.csv --out filled.csv --draws 3 --draws-out draws.csv --save cli --seed 2 {QUICK_FLAGS}")
    table = pd.read_csv("plants.csv")
    imputer = evia.Imputer(**QUICK, random_state=2).fit(table)
    imputer.save("python")
    assert_same_model("cli", "python")
    assert Path("cli/selfcheck.csv").read_bytes() == Path("python/selfcheck.csv").read_bytes()
    assert_same_table(imputer.transform(table), "filled.csv", rtol=1e-12)
    assert_same_table(evia.Imputer.load("cli").transform(table), "filled.csv", rtol=1e-12)
    stacked = pd.concat(imputer.sample(table, 3), ignore_index=True)
    pd.testing.assert_frame_equal(stacked, pd.read_csv("draws.csv").iloc[:, 2:], check_dtype=False, rtol=1e-12)

    polars = pl.read_csv("plants.csv")
    assert_same_table(evia.Imputer(**QUICK, random_state=2).fit_transform(polars).to_pandas(), "filled.csv", rtol=1e-12)
    cli("sample --model python -n 20 --out new.csv --seed 2")
    assert_same_table(evia.load("cli").sample(20).replace({"True": True, "False": False}), "new.csv", rtol=1e-12)


def test_score_with_repeated_rows_and_with_new_ones(cli):
    table = make_plants(150)[["height", "width", "leaves"]].iloc[[*range(150), 3, 3, 7]]
    new = make_plants(40, seed=9)[table.columns]
    table.to_csv("table.csv", index=False)
    new.to_csv("new.csv", index=False)
    cli(f"score table.csv --out own.csv --save run {QUICK_FLAGS}")
    cli("score new.csv --model run --out other.csv")
    detector = evia.AnomalyDetector(**QUICK).fit(table)
    for found, file in [
        (detector.scores_, "own.csv"),
        (detector.explain(table), "own.csv"),
        (detector.explain(new), "other.csv"),
    ]:
        expected = pd.read_csv(file).drop(columns="row")
        pd.testing.assert_frame_equal(found.reset_index(drop=True), expected, check_dtype=False, rtol=1e-6)
    assert_allclose(evia.load("run").score_samples(new), pd.read_csv("other.csv").log_evidence, rtol=1e-6)
    assert_array_equal(evia.AnomalyDetector.load("run").score_samples(new), detector.score_samples(new))


def test_regress(cli, plants):
    new = with_gaps(make_plants(50, seed=3))
    plants.to_csv("plants.csv", index=False)
    new.to_csv("new.csv", index=False)
    cli("regress plants.csv --target height --predict new.csv --out found.csv --steps 500 --save run")
    regressor = evia.Regressor(steps=500).fit(plants.drop(columns="height"), plants.height)
    regressor.save("python")
    cli("regress new.csv --model python --out again.csv")
    assert Path("found.csv").read_text() == Path("again.csv").read_text()
    for model in (regressor, evia.load("run")):
        assert_same_table(model.predict_distribution(new.drop(columns="height"), new.height), "found.csv", atol=1e-3)


def test_images(cli, clothes):
    np.save("clothes.npy", clothes)
    np.save("few.npy", few := clothes[:5])
    cli(f"train clothes.npy --out cli {TINY_FLAGS}")
    model = evia.Autoencoder(**TINY).fit("clothes.npy")
    model.save("python")
    assert_same_model("cli", "python")
    for file in ("config.toml", "metrics.csv", "samples.png", "report.html"):
        assert Path("cli", file).read_bytes() == Path("python", file).read_bytes()
    results = {
        "sample -n 7": model.sample(7),
        "sample -n 2 --seed 5": model.sample(2, random_state=5),
        "encode few.npy": model.transform(few),
        "encode few.npy --draws 6": model.sample_latents(few, 6),
        "reconstruct few.npy": model.reconstruct(few),
        "inpaint few.npy --mask block:10": model.inpaint(few, "block:10"),
        "encode few.npy --set burn_in=3": evia.load("cli").set_sampler(burn_in=3).transform(few),
    }
    for line, found in results.items():
        cli(f"{line} --model cli --out result.npy")
        assert_array_equal(found, np.load("result.npy"), strict=True, err_msg=line)


@pytest.mark.filterwarnings("ignore:images resized")
def test_photographs_at_their_own_size(cli, clothes):
    Path("photos").mkdir()
    for number, image in enumerate(clothes[:30]):
        Image.fromarray(image).resize((40, 30 + number)).save(f"photos/{number:02}.png")
    model = evia.Autoencoder(size=12, steps=20).fit("photos")
    model.save("run")
    cli("inpaint photos --model run --mask block:4 --out mended")
    for number, mended in enumerate(model.mend("photos", "block:4")):
        assert_array_equal(mended, Image.open(f"mended/{number:02}.png"), strict=False)
    with pytest.raises(evia.DataError, match="came from files"):
        model.mend(clothes[:2], "block:4")
    files = evia.AnomalyDetector(size=8, steps=20).fit("photos").scores_["file"]
    assert [Path(file).name for file in files] == [f"{number:02}.png" for number in range(30)]


def test_compare_judges_training_rows_by_refits_that_never_saw_them(cli):
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 20))).add_prefix("c")
    models = {size: evia.Autoencoder(latent=size, steps=100).fit(noise) for size in (1, 10)}
    found = evia.compare(models, noise)
    # The truth is -28.4, and no model can expect more of a row that it has not seen.
    assert all(it["log_evidence"] < -28 for it in found.ranking)
    assert models[10].score(noise) > -25

    noise.to_csv("noise.csv", index=False)
    for size, model in models.items():
        model.save(str(size))
    line = [PROGRAM, "compare", "1", "10", "--data", "noise.csv"]
    assert json.loads(subprocess.check_output([*line, "--json"]))["ranking"] == found.ranking
    assert subprocess.check_output(line, text=True) == f"{found}\n"
    with pytest.raises(evia.SettingError, match="two models"):
        evia.compare({"one": models[1]}, noise)


def test_solve(cli):
    generator = np.random.default_rng(0)
    parts = {"seen": (3, 2), "matrix": (2, 4), "examples": (200, 4)}
    seen, matrix, examples = (generator.normal(size=shape) for shape in parts.values())
    for name, array in zip(parts, (seen, matrix, examples), strict=True):
        np.save(name, array)
    cli("solve seen.npy --operator matrix.npy --noise 0.5 --prior examples.npy --draws 50 --steps 100 --out z.npy")
    assert_array_equal(evia.solve(seen, matrix, 0.5, examples, 50, steps=100), np.load("z.npy"))
    assert_array_equal(evia.solve(seen, Path("matrix.npy"), 0.5, "examples.npy", 50, steps=100), np.load("z.npy"))


@pytest.mark.parametrize(
    ("line", "code", "kind", "call"),
    [
        ("train rows.npy --out run --set latnet=3", 2, evia.SettingError, lambda: fit(settings={"latnet": 3})),
        ("train rows.npy --out run --method vea", 2, evia.SettingError, lambda: fit(method="vea")),
        ("train rows.npy --out run --kind 1=binary", 1, evia.DataError, lambda: fit(kind={0: "binary"})),
        (
            "train rows.npy --out run --set learning_rate=1e4",
            1,
            evia.DivergedError,
            lambda: fit(settings={"learning_rate": 1e4}),
        ),
        ("sample --model nowhere --out x.csv", 1, FileNotFoundError, lambda: evia.load("nowhere")),
        ("sample --model rows.npy --out x.csv", 1, evia.DataError, lambda: evia.load("rows.npy")),
    ],
)
def test_errors_have_the_same_messages(cli, line, code, kind, call):
    np.save("rows.npy", np.random.default_rng(0).normal(size=(100, 3)))
    with pytest.raises(kind) as raised:
        call()
    assert cli(line, code=code).endswith(f"error: {raised.value}\n")


def fit(**params):
    return evia.Autoencoder(**params).fit("rows.npy")


def test_saving_over_a_run_takes_force_and_leaves_none_of_the_old_one(cli, plants):
    plants.to_csv("plants.csv", index=False)
    cli(f"train plants.csv --out run {QUICK_FLAGS}")
    Path("run/notes.txt").write_text("mine")
    regressor = evia.Regressor(steps=50).fit(plants[["width"]], plants.height)
    with pytest.raises(evia.DataError, match="Replace that run with `force=True`"):
        regressor.save("run")
    regressor.save("run", force=True)
    left = {file.name for file in Path("run").iterdir()}
    assert left == {".lock", "config.toml", "estimator.json", "model.safetensors", "notes.txt"}


def test_ctrl_c_lets_the_command_save_its_run(cli, clothes):
    np.save("clothes.npy", clothes)
    line = f"train clothes.npy --out run {TINY_FLAGS.replace('150', '10000000')} --set checkpoint_every=5"
    with subprocess.Popen([PROGRAM, *line.split()], stderr=subprocess.PIPE, text=True) as child:
        while not Path("run/model.safetensors").exists() and child.poll() is None:
            time.sleep(0.01)
        child.send_signal(signal.SIGINT)
        assert "stopped: saved at step" in child.communicate()[1]
    assert child.returncode == 130
    assert "Training has only reached step" in Path("run/report.html").read_text()


def test_an_undeclared_code_is_refused_for_draws_in_the_terms_of_python():
    rows = np.random.default_rng(0).normal(size=(100, 3))
    rows[::10, 0] = -200
    with pytest.warns(evia.DataWarning, match=r"Add `na=\[-200\]` to fill them"):
        imputer = evia.Imputer(steps=5).fit(rows)
        with pytest.raises(evia.DataError, match=r"every draw would be a copy.*`na=\[-200\]`"):
            imputer.sample(rows, 2)

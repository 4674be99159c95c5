"""How calls behave in a process: threads, signals, progress, and imports."""

import os
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest

import evia
from conftest import ROOT
from evia._job import Job

ROWS = np.random.default_rng(0).normal(size=(2000, 4))
ENDLESS = {"steps": 10**9, "settings": {"patience": 0}}


def python(script, **options):
    return subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True, **options)


@pytest.mark.parametrize(
    "call",
    [
        lambda model: model.set_params(**ENDLESS).fit(ROWS),
        lambda model: evia.Regressor(steps=10**9).fit(ROWS, ROWS[:, 0]),
        lambda model: model.score_samples(np.tile(ROWS, (500, 1))),
        lambda model: model.transform(np.tile(ROWS, (2000, 1))),
        lambda model: evia.solve(ROWS, lambda z: (z, lambda seed: seed), 0.1, latents=4),
    ],
)
@pytest.mark.skipif(sys.platform != "linux", reason="it counts threads in /proc")
def test_another_thread_runs_during_a_long_call_and_its_ctrl_c_ends_the_work(call, monkeypatch):
    model = evia.Autoencoder(steps=20).fit(ROWS[:100])
    before, working, native = model.transform(ROWS[:3]), threading.Event(), set(os.listdir("/proc/self/task"))
    monkeypatch.setattr(Job, "progress", lambda *_: working.set())
    # This thread can only send the signal if the call lets go of the interpreter.
    threading.Thread(target=lambda: working.wait() and os.kill(os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        call(model)
    for _ in range(3000):
        if left := set(os.listdir("/proc/self/task")) - native:
            time.sleep(0.01)
    assert not left
    np.testing.assert_array_equal(model.transform(ROWS[:3]), before)


@pytest.mark.parametrize("is_terminal", [True, False])
def test_progress_shows_unless_it_is_turned_off(is_terminal, monkeypatch, capsys):
    monkeypatch.setattr("evia._job._SILENCE", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    evia.Autoencoder(steps=300, verbose=False).fit(ROWS)
    assert capsys.readouterr() == ("", "")
    evia.Autoencoder(steps=300).fit(ROWS)
    out, shown = capsys.readouterr()
    assert (out, "%" in shown, shown[-1]) == ("", True, "\r" if is_terminal else "\n")


def test_numpy_is_all_that_it_needs(tmp_path):
    script = """
import pickle, sys
sys.modules.update(dict.fromkeys(["sklearn", "scipy", "pandas", "polars"]))
import numpy as np, evia
X = np.random.default_rng(0).normal(size=(60, 3))
imputer = evia.Imputer().set_params(steps=20)
assert np.isfinite(imputer.fit_transform(np.where(X > 1, np.nan, X))).all()
imputer.save("run")
assert evia.Regressor(steps=300).fit(X, X[:, 0]).score(X, X[:, 0]) > 0.9
assert list(evia.AnomalyDetector(steps=20).fit_predict(X)).count(-1) == 3
print(pickle.loads(pickle.dumps(evia.load("run"))))
"""
    assert python(script, cwd=tmp_path).stdout == "Imputer(steps=20)\n"


def test_the_command_imports_no_heavy_library():
    assert python("import sys, evia.__main__; print({'numpy', 'sklearn'} & set(sys.modules))").stdout == "set()\n"


def test_a_forked_process_can_work():
    script = """
import os, pickle, numpy as np, evia
X = np.random.default_rng(0).normal(size=(60, 3))
model = pickle.loads(pickle.dumps(evia.Autoencoder(steps=20).fit(X)))
expected = model.transform(X)
if os.fork() == 0:
    os._exit(int((pickle.loads(pickle.dumps(model)).fit(X).transform(X) != expected).any()))
print(os.wait()[1])
"""
    assert python(script, timeout=120).stdout == "0\n"


@pytest.mark.parametrize("example", sorted((ROOT / "python/examples").glob("*.py")), ids=lambda path: path.name)
def test_an_example_runs(example, tmp_path):
    done = subprocess.run(
        [sys.executable, "-W", "error::UserWarning", example], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout

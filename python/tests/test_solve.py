import threading
import warnings
from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose

import evia

MATRIX = np.array([[1.0, 0.5], [0.0, 1.0], [-1.0, 2.0]], np.float32)
SEEN = np.array([[0.5, 1.0, 1.2], [np.nan, -1.0, 0.0]])


def with_jacobian(z):
    return z @ MATRIX.T, np.broadcast_to(MATRIX, (len(z), 3, 2))


def with_pull_back(z):
    return z @ MATRIX.T, lambda seed: seed @ MATRIX


def with_torch(z):
    return torch.func.vjp(lambda z: (z @ torch.from_numpy(MATRIX).T).view(-1, 1, 3), torch.from_numpy(z))


@pytest.mark.parametrize("operator", [MATRIX, with_jacobian, with_pull_back, with_torch])
def test_every_form_of_a_linear_operator_gives_the_closed_form(operator):
    solution = evia.solve(SEEN, operator, 0.5, draws=4000, latents=2)
    assert solution.exact == (operator is MATRIX)
    for seen, draws in zip(SEEN, solution.draws, strict=True):
        rows = MATRIX[~np.isnan(seen)]
        covariance = np.linalg.inv(np.eye(2) + 4 * rows.T @ rows)
        assert_allclose(draws.mean(0), covariance @ (4 * rows.T @ seen[~np.isnan(seen)]), atol=0.04)
        assert_allclose(np.cov(draws.T), covariance, atol=0.03)


def test_a_square_under_a_mixture_matches_quadrature():
    prior = [{"weight": 3, "mean": 1.0, "sd": 1.0}, {"weight": 1, "mean": np.array([-2.0]), "sd": 0.5}]
    draws = evia.solve([2.0], lambda z: (z**2, 2 * z), 0.3, prior, 8000).draws.ravel()
    z = np.linspace(-4, 4, 4001)
    density = (3 * np.exp(-((z - 1) ** 2) / 2) + 2 * np.exp(-2 * (z + 2) ** 2)) * np.exp(-((2 - z**2) ** 2) / 0.18)
    assert_allclose(
        [np.mean(draws > 0), np.mean(draws**2)], np.array([z > 0, z**2]) @ density / density.sum(), atol=0.03
    )


def test_the_function_runs_on_the_calling_thread_and_its_exception_comes_back():
    threads = []

    def operator(z):
        threads.append(threading.current_thread())
        if len(threads) == 20:
            raise KeyError("mine")
        return with_pull_back(z)

    with pytest.raises(KeyError, match="mine"):
        evia.solve(SEEN, operator, 0.5, latents=2, threads=2)
    assert threads == [threading.current_thread()] * 20


@pytest.mark.parametrize(
    ("operator", "words"),
    [
        (lambda z: z @ MATRIX.T, "must return a pair"),
        (lambda z: (z, lambda seed: seed), "value has the shape"),
        (lambda z: (z @ MATRIX.T, lambda seed: seed), "gradient has the shape"),
        (lambda z: (z @ MATRIX.T, np.broadcast_to(MATRIX.T, (len(z), 2, 3))), "Jacobian has the shape"),
        (lambda z: (z @ MATRIX.T * np.nan, lambda seed: seed @ MATRIX), "not finite"),
        (MATRIX.T, "its rows have 3 values"),
        (np.zeros((3, 0)), "it is empty"),
    ],
)
def test_a_faulty_operator_is_named(operator, words):
    with pytest.raises(evia.DataError, match=words):
        evia.solve(SEEN, operator, 0.5, latents=2)


def test_an_observation_that_no_draw_explains_is_named():
    with pytest.warns(evia.DataWarning, match="1 of 2 observations"):
        assert evia.solve([[0, 0, 0], [9, -9, 9]], MATRIX, 0.1).unexplained == [1]


def test_arviz_reads_the_draws():
    with warnings.catch_warnings(action="ignore"):
        import arviz
    solution = evia.solve(SEEN, MATRIX, 0.5, draws=500)
    summary = arviz.summary(evia.to_arviz(solution), kind="stats", round_to="none")
    assert_allclose(summary.loc[["z[0, 1]", "z[1, 0]"], "mean"], solution.draws.mean(1)[[0, 1], [1, 0]])
    assert arviz.from_dict(evia.to_arviz(solution, "x")).posterior.x.shape == (1, 500, 2, 2)


def test_frames_are_matched_to_a_named_matrix_by_name():
    matrix = pd.DataFrame(MATRIX, ["north", "east", "south"], ["gain", "tilt"])
    seen, noise = pd.DataFrame(SEEN, columns=matrix.index), pd.Series([0.1, 0.5, 1.0], matrix.index)
    examples = pd.DataFrame(np.random.default_rng(0).normal([0, 3], 1, (50, 2)), columns=matrix.columns)
    solve = partial(evia.solve, draws=5, steps=5)
    expected, moved = solve(SEEN, MATRIX, noise.to_numpy(), examples.to_numpy()).draws, ["south", "north", "east"]
    assert_allclose(solve(seen[moved], matrix, noise[::-1], examples[["tilt", "gain"]]).draws, expected)
    assert_allclose(solve(seen[moved].iloc[0], matrix, noise, examples).draws, expected[:1])
    with pytest.raises(evia.DataError, match="could follow either"):
        solve(seen[moved], matrix, noise.to_list())
    with pytest.raises(evia.DataError, match="`east`"):
        solve(seen[moved].rename(columns={"east": "west"}), matrix, 0.5)

import numpy as np
import pytest
from numpy.testing import assert_allclose

import evia
from evia import bounds

LOGS = np.random.default_rng(0).normal(size=(2, 3, 12))
WEIGHTS = np.exp(LOGS)
GROUPS = WEIGHTS.reshape(2, 3, 3, 4)


@pytest.mark.parametrize(
    ("bound", "expected"),
    [
        (bounds.elbo, LOGS.mean(-1)),
        (bounds.iwae, np.log(WEIGHTS.mean(-1))),
        (lambda logs, **axis: bounds.iwae(logs, 4, **axis), np.log(GROUPS.mean(-1)).mean(-1)),
        (
            lambda logs, **axis: bounds.renyi(logs, 4, temperature=2, **axis),
            2 * np.log(np.sqrt(GROUPS).mean(-1)).mean(-1),
        ),
        (
            lambda logs, **axis: bounds.clbo(logs, 4, temperature=2, **axis),
            2 * np.log(np.sqrt(GROUPS.mean(-1)).mean(-1)),
        ),
        (bounds.chi_squared, np.log((WEIGHTS**2).mean(-1)) / 2),
    ],
)
def test_a_bound_is_its_definition_along_any_axis_and_at_any_level(bound, expected):
    assert_allclose(bound(LOGS), expected)
    assert_allclose(bound(np.moveaxis(LOGS, -1, 0) - 5000, axis=0), expected - 5000, rtol=1e-12)
    assert isinstance(bound(LOGS[0, 0].tolist()), float)


def test_the_effective_size_and_the_general_form():
    assert_allclose(bounds.effective_size(LOGS), WEIGHTS.sum(-1) ** 2 / (WEIGHTS**2).sum(-1))
    found = bounds.generalized(LOGS, 4, phi=lambda log: np.exp(log / 4), psi=np.square, inverse_psi=np.sqrt)
    assert_allclose(found, np.sqrt(np.sqrt(GROUPS.mean(-1)).mean(-1)))


@pytest.mark.parametrize(
    "call", [lambda: bounds.iwae(LOGS, 5), lambda: bounds.elbo([]), lambda: bounds.renyi(LOGS, temperature=0)]
)
def test_what_is_no_bound_is_refused(call):
    with pytest.raises(evia.Error):
        call()

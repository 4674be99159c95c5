"""What the estimators find, against what was planted."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import evia
from conftest import QUICK, TINY, make_plants, with_gaps


def test_a_detector_never_finds_a_row_ordinary_for_having_trained_on_it(plants):
    plants.loc[17, "width"] *= 10
    detector = evia.AnomalyDetector(**QUICK).fit(plants)
    assert detector.scores_.p_value.idxmin() == 17
    assert detector.scores_.top_column[17] == "width"
    assert not hasattr(pickle.loads(pickle.dumps(detector)), "scores_")
    # Rounded rows are known again, but get other noise.
    assert np.abs(detector.score_samples(plants.astype({"width": "float32"})) - detector.scores_.p_value).mean() < 0.03
    assert np.mean(detector.predict(plants.astype({"width": "float32"})) == -1) == pytest.approx(0.05, abs=0.007)

    new = make_plants(200, seed=4)
    mixed = new.copy()
    mixed.iloc[:2] = plants.iloc[[17, 40]].assign(label="other")
    scores = detector.score_samples(mixed[mixed.columns[::-1]])
    assert_array_equal(scores[:2], detector.scores_.p_value[[17, 40]])
    assert_array_equal(scores[2:], detector.score_samples(new)[2:])
    assert 0.01 < np.mean(detector.predict(new) == -1) < 0.12


def test_a_detector_with_too_few_rows_to_flag_any_says_so():
    detector = evia.AnomalyDetector(steps=20).fit(make_plants(12))
    with pytest.warns(evia.DataWarning, match="no new row can be flagged"):
        detector.predict(make_plants(3, seed=1))


def test_a_regressor_s_intervals_match_the_noise():
    generator = np.random.default_rng(0)
    X = generator.uniform(-2, 2, (1200, 2))
    y = np.sin(2 * X[:, 0]) + X[:, 1] + 0.2 * generator.normal(size=1200)
    regressor = evia.Regressor(steps=3000).fit(X[:800], y[:800])
    with pytest.warns(evia.DataWarning, match="outside the training range"):
        regressor.predict([[50.0, 0.0]])
    found = regressor.predict_distribution(X[800:], y[800:])
    assert_allclose(regressor.predict(X[800:], return_std=True), [found["mean"], found["sd"]])
    assert 0.85 < np.mean((found["q05"] < y[800:]) & (y[800:] < found["q95"])) < 0.95
    assert_allclose(found["log_density"].mean(), -np.log(0.2 * np.sqrt(2 * np.pi * np.e)), atol=0.15)


def test_a_target_among_the_inputs_is_refused(plants):
    with pytest.raises(evia.DataError, match="give the answer away"):
        evia.Regressor().fit(plants.rename(columns={"height": "target"}), plants.height.rename("target"))


def test_images_are_decoded_and_inpainted_in_their_own_scale(clothes):
    model, few = evia.Autoencoder(**TINY).fit(clothes), clothes[:20]
    error = lambda images: np.mean((images.astype(float) - few) ** 2)  # noqa: E731
    rebuilt = model.inverse_transform(model.transform(few))
    assert rebuilt.dtype == np.uint8
    assert error(rebuilt) < 0.6 * error(clothes.mean(0))

    hole = np.zeros((28, 28), bool)
    hole[14:] = True
    mean, sd = model.inpaint(np.where(hole, np.uint8(255), few), hole, return_std=True)
    assert_array_equal(mean, model.inpaint(few, hole))
    assert_array_equal(mean[:, :14], few[:, :14])
    assert error(mean) < error(np.where(hole, clothes.mean(0), few))
    assert (sd[:, :14] == 0).all()
    assert (sd[:, 14:] > 0).all()
    assert model.inpaint(few[:2], hole, draws=3).shape == (2, 3, 28, 28)
    with pytest.raises(evia.DataError, match=r"Give \[N, 6\]"):
        model.inverse_transform(np.zeros((2, 5)))


def test_a_saved_or_pickled_estimator_is_as_it_was_left(tmp_path):
    rows = np.random.default_rng(0).normal(size=(100, 3)) * [1, 1, 1e200]
    detector = evia.AnomalyDetector(steps=20).fit(rows).set_params(contamination=0.3).set_sampler(step_size=1e3)
    detector.save(tmp_path)
    page = detector.report().html
    assert "are not checked here" in page
    assert "None of the checks" not in page
    flags = detector.predict(rows)
    assert 0 < (flags == -1).sum() < 10, "`contamination` takes effect at the next fit"
    for other in (evia.load(tmp_path), pickle.loads(pickle.dumps(detector))):
        assert_array_equal(other.predict(rows), flags)
        assert other.report().html == page


def test_each_call_gives_new_draws_in_a_sequence_that_follows_from_the_seed(plants):
    table = with_gaps(plants)
    imputers = [evia.Imputer(**QUICK).fit(table) for _ in range(2)]
    one, other = ([imputer.sample(table, draws=1)[0] for _ in range(3)] for imputer in imputers)
    assert all(first.equals(second) for first, second in zip(one, other, strict=True))
    assert len({draw.height.sum() for draw in one}) == 3
    assert imputers[0].sample(table, 1, random_state=0)[0].equals(one[0])


def test_a_failed_check_is_a_warning(plants):
    with pytest.warns(evia.FitWarning, match="chains are stuck.*settings="):
        evia.Imputer(steps=30, settings={"step_size": 50, "burn_in": 0, "residual": "independent"}).fit(plants)

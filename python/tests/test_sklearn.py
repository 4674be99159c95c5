import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils.estimator_checks import (
    check_transformer_get_feature_names_out,
    check_transformer_get_feature_names_out_pandas,
    parametrize_with_checks,
)

import evia
from conftest import QUICK, make_plants, with_gaps

SMALL = {"steps": 20, "settings": {"hidden": 8, "refits": 2, "evidence_draws": 32, "annealing_steps": 0}}


@pytest.mark.filterwarnings("ignore::evia.DataWarning")
@parametrize_with_checks(
    [evia.Autoencoder(**SMALL), evia.Imputer(**SMALL), evia.AnomalyDetector(**SMALL), evia.Regressor(steps=300)]
)
def test_scikit_learn_accepts(estimator, check):
    check(estimator)


def test_a_pipeline_learns_through_the_gaps():
    train, test = make_plants(), make_plants(seed=5)
    encode = make_column_transformer((OneHotEncoder(), ["species"]), ("passthrough", ["width", "leaves"]))
    pipeline = make_pipeline(evia.Imputer(**QUICK), encode, LinearRegression())
    pipeline.fit(with_gaps(train.drop(columns="height")), train.height)
    assert pipeline.score(with_gaps(test.drop(columns="height")), test.height) > 0.95


def test_a_grid_search_in_other_processes_finds_that_one_latent_is_too_few():
    generator = np.random.default_rng(0)
    rows = generator.normal(size=(240, 3)) @ generator.normal(size=(3, 8)) + 0.1 * generator.normal(size=(240, 8))
    search = GridSearchCV(evia.Autoencoder(**QUICK, threads=1), {"latent": [1, 4]}, cv=2, n_jobs=2).fit(rows)
    assert search.best_params_ == {"latent": 4}
    assert search.transform(rows).shape == (240, 4)


@pytest.mark.filterwarnings("ignore:not filled")
def test_set_output_names_reordered_columns_rightly(plants):
    table = with_gaps(plants)
    imputer = evia.Imputer(**QUICK).set_output(transform="pandas").fit(table)
    pd.testing.assert_frame_equal(imputer.transform(table[table.columns[::-1]]), imputer.transform(table))
    with pytest.raises(evia.DataError, match="in place of"):
        imputer.transform(table.rename(columns={"width": "breadth"}))
    with pytest.raises(evia.DataError, match="in place of"), pytest.warns(evia.DataWarning, match="not here"):
        imputer.transform(table.drop(columns="width").assign(other="a"))


@pytest.mark.parametrize(
    ("estimator", "method"),
    [
        (evia.Autoencoder(**QUICK), "transform"),
        (evia.Imputer(**QUICK), "transform"),
        (evia.AnomalyDetector(**QUICK, contamination=0.2), "explain"),
        (evia.Regressor(steps=300), "predict_distribution"),
    ],
)
def test_a_pickle_a_folder_and_a_refitted_clone_give_the_same(estimator, method, tmp_path):
    plants = make_plants(120)
    X, y = with_gaps(plants.drop(columns="height")).astype({"species": "category"}), plants.height
    estimator = clone(estimator).set_params(kind={2: "real"}, random_state=np.int64(3)).fit(X, y)
    expected = getattr(estimator, method)(X)
    estimator.save(tmp_path / "run")
    loaded = evia.load(tmp_path / "run")
    assert type(loaded) is type(estimator)
    assert loaded.get_params() == estimator.get_params()
    for other in (pickle.loads(pickle.dumps(estimator)), loaded, clone(loaded).fit(X, y)):
        pd.testing.assert_frame_equal(getattr(other, method)(X), expected, check_exact=True)
    assert not getattr(clone(estimator).set_params(random_state=4).fit(X, y), method)(X).equals(expected)


def test_a_random_state_may_be_a_generator(plants):
    rows = plants[["height", "width"]].to_numpy()
    states = [np.random.default_rng(1), np.random.default_rng(1), np.random.RandomState(1), None]
    seeds = [evia.Autoencoder(**SMALL, random_state=state).fit(rows).config_["seed"] for state in states]
    assert seeds[0] == seeds[1]
    assert len(set(seeds)) == 3


@pytest.mark.parametrize("estimator", [evia.Imputer(steps=5), evia.Autoencoder(steps=5)])
def test_scikit_learn_accepts_the_feature_names(estimator):
    check_transformer_get_feature_names_out(type(estimator).__name__, estimator)
    check_transformer_get_feature_names_out_pandas(type(estimator).__name__, estimator)


def test_set_output_refuses_a_column_that_it_could_not_name(plants):
    imputer = evia.Imputer(steps=5).set_output(transform="pandas").fit(plants)
    with pytest.raises(evia.DataError, match="`set_output` can name only the 6"):
        imputer.transform(plants.assign(note="none"))

"""What a saved or pickled estimator holds."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd

import evia
from conftest import QUICK, make_plants


def saved(estimator, folder):
    estimator.save(folder)
    return b"".join([pickle.dumps(estimator), *(file.read_bytes() for file in Path(folder).iterdir())])


def test_no_level_that_the_model_leaves_out_is_saved(plants, tmp_path):
    streets = pd.Categorical([f"{row} Larch Way" for row in range(300)], [f"{row} Larch Way" for row in range(310)])
    species = pd.Categorical(
        ["orchid", *plants.species[1:]], ["reed", "orchid", "moss", "fern", *(f"yucca {it}" for it in range(9))]
    )
    imputer = evia.Imputer(**QUICK, ignore=["street"]).fit(plants.assign(street=streets, species=species))
    everything = saved(imputer, tmp_path / "run")
    assert [word for word in (b"Larch", b"orchid", b"yucca", b"moss") if word in everything] == [b"moss"]


def test_a_detector_keeps_no_record_of_its_rows_and_still_scores_them_out_of_fold(plants, tmp_path):
    detector = evia.AnomalyDetector(**QUICK).fit(plants)
    detector.save(tmp_path / "run")
    assert (tmp_path / "run/estimator.json").stat().st_size < 1000
    for copy in pickle.loads(pickle.dumps(detector)), evia.load(tmp_path / "run"):
        assert np.array_equal(copy.score_samples(plants[50:]), detector.scores_.p_value[50:])
    assert 0.02 < np.mean(detector.predict(make_plants(2000, seed=1)) == -1) < 0.09


def test_a_detector_of_format_4_still_knows_its_rows_by_their_hashes():
    run = Path(__file__).parent / "fixtures/detector-format-4"
    rows, scores = (pd.read_csv(run / name)[5:] for name in ("rows.csv", "scores.csv"))
    detector = evia.load(run)
    for copy in detector, pickle.loads(pickle.dumps(detector)):
        assert np.allclose(copy.score_samples(rows), scores.p_value, atol=0.026)
        assert np.allclose(copy.explain(rows).log_evidence, scores.log_evidence, atol=0.01)

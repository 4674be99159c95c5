"""Rubin's rules and the long format, against R's mice."""

import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import evia
from conftest import make_plants, with_gaps

# The columns of `summary(pool(fits), type = "all", conf.int = TRUE)`.
IN_MICE = {
    "estimate": "estimate",
    "std_error": "std.error",
    "statistic": "statistic",
    "df": "df",
    "p_value": "p.value",
    "lower": "2.5 %",
    "upper": "97.5 %",
    "fmi": "fmi",
}


@pytest.mark.skipif(not shutil.which("Rscript"), reason="it needs R with mice")
@pytest.mark.parametrize("rows", [30, 300])
def test_mice_loads_the_draws_and_pools_them_alike(cli, rows):
    plants = make_plants(rows).assign(tall=lambda it: (it.height + 9 * np.sin(np.arange(rows)) > 70).astype(int))
    with_gaps(plants[["species", "height", "width", "tall"]], 0.25).to_csv("plants.csv", index=False)
    cli("impute plants.csv --out filled.csv --draws 6 --draws-out draws.csv --with-original")
    script = """library(mice)
        imputed <- as.mids(read.csv("draws.csv", stringsAsFactors = TRUE))
        stopifnot(imputed$m == 6, sum(imputed$nmis) == sum(is.na(read.csv("plants.csv"))))
        save <- function(fits, name) write.csv(summary(pool(fits), type = "all", conf.int = TRUE), name)
        save(with(imputed, lm(height ~ species + width)), "linear.csv")
        save(with(imputed, glm(tall ~ width, binomial, control = list(epsilon = 1e-12))), "logistic.csv")"""
    subprocess.run(["Rscript", "-e", script], check=True)
    tables = [table for number, table in pd.read_csv("draws.csv").groupby(".imp") if number]
    for name, fits in {
        "linear": [smf.ols("height ~ species + width", table).fit() for table in tables],
        "logistic": [smf.logit("tall ~ width", table).fit(disp=False) for table in tables],
    }.items():
        found, expected = evia.pool(fits), pd.read_csv(f"{name}.csv")
        assert list(found.index) == list(fits[0].params.index)
        np.testing.assert_allclose(found, expected[[IN_MICE[column] for column in found]], rtol=1e-4, atol=1e-9)


def test_arrays_give_rubins_large_sample_rules():
    # The variance between is 1 and that within is 4, so the total is 4 + 4/3, and a quarter of it is from the gaps.
    found = evia.pool([1.0, 2.0, 3.0], [3.0, 4.0, 5.0]).iloc[0]
    assert found[["estimate", "std_error", "df"]].tolist() == pytest.approx([2, (16 / 3) ** 0.5, 32])
    assert found.upper - 2 == pytest.approx(2.036933 * found.std_error)
    both = evia.pool([[1, 7], [2, 7], [3, 7]], [np.diag([variance, 1]) + 0.5 - np.eye(2) / 2 for variance in (3, 4, 5)])
    assert both.iloc[0].tolist() == pytest.approx(found.tolist())
    assert both.iloc[1][["upper", "fmi"]].tolist() == pytest.approx([7 + 1.959964, 0], abs=1e-3)


@pytest.mark.parametrize(
    ("arguments", "keywords", "words"),
    [
        (([1.0], [1.0]), {}, "at least 2"),
        (([1.0, 2.0],), {}, "variances"),
        (([1.0, 2.0], [1.0]), {}, "shape"),
        (([1.0, 2.0], [1.0, -1.0]), {}, "negative"),
        (([[1.0], [2.0, 3.0]], [1.0, 1.0]), {}, "not arrays"),
        (([pd.Series({"a": 1.0}), pd.Series({"b": 1.0})], [[1.0], [1.0]]), {}, "different parameters"),
        (([1.0, 2.0], [1.0, 1.0]), {"level": 95}, "level"),
        (([1.0, 2.0], [1.0, 1.0]), {"df": 0}, "df"),
    ],
)
def test_bad_input_is_refused(arguments, keywords, words):
    with pytest.raises(evia.Error, match=words):
        evia.pool(*arguments, **keywords)

"""Rules and kinds of column, through the estimators."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import evia


@pytest.fixture
def people():
    generator = np.random.default_rng(0)
    table = pd.DataFrame({"sex": generator.choice(["male", "female"], 200), "age": generator.integers(20, 60, 200)})
    table["worked"] = ((table.age - 18) * generator.random(200) ** 0.2).round().mask(generator.random(200) < 0.2)
    is_asked = (table.sex == "female") & (generator.random(200) < 0.9)
    return table.assign(birth=pd.Series(generator.choice(["home", "clinic"], 200)).where(is_asked))


def test_transform_leaves_no_gap_but_draws_leave_what_does_not_apply(people):
    imputer = evia.Imputer(rules=["worked <= age - 18"]).fit(people)
    assert imputer.rules_ == ["worked <= age - 18", 'birth does not apply where sex is "male"']
    assert imputer.transform(people).notna().all(axis=None)
    with pytest.warns(evia.DataWarning, match=r'fill=\["birth"\]'):
        drawn = pd.concat(imputer.sample(people, 8))
    assert (drawn.birth.isna() == (drawn.sex == "male")).all() and (drawn.worked <= drawn.age - 18).all()
    assert evia.Imputer(fill="birth").fit(people).sample(people, 1)[0].notna().all(axis=None)
    with pytest.raises(evia.SettingError, match="break it"):
        evia.Imputer(rules="worked > age").fit(people)


@pytest.mark.filterwarnings("ignore::evia.FitWarning")
@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas])
def test_generated_rows_leave_out_what_does_not_apply(people, convert):
    model = evia.Autoencoder(steps=20).fit(convert(people))
    rows = model.sample(200)
    rows = rows if isinstance(rows, pd.DataFrame) else rows.to_pandas()
    assert (rows.birth.isna() == (rows.sex == "male")).all() and 0.2 < model.sample_auc_ < 0.8


def test_an_ordinal_column_takes_the_order_of_its_dtype():
    generator = np.random.default_rng(1)
    stages = ["egg", "larva", "adult"]
    stage = pd.Series(pd.Categorical(generator.choice(stages, 300, p=[0.4, 0.2, 0.4]), stages, ordered=True))
    table = pd.DataFrame({"noise": generator.normal(size=300), "stage": stage.mask(np.arange(300) < 50)})
    filled = evia.Imputer(kind={"stage": "ordinal"}).fit_transform(table)
    assert filled.stage.dtype == stage.dtype and (filled.stage[:50] == "larva").mean() > 0.8

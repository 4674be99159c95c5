"""Arrays of any layout and type, and frames that come back as they came."""

from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import evia
from conftest import QUICK, make_plants, with_gaps

ROWS = make_plants(100)[["height", "leaves"]].to_numpy().round()


def unaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


@pytest.fixture(scope="module")
def model():
    return evia.Autoencoder(steps=40).fit(ROWS)


@pytest.mark.parametrize(
    "rows",
    [
        np.asfortranarray(ROWS),
        np.repeat(ROWS, 2, axis=1)[:, ::2],
        ROWS[::-1].copy()[::-1],
        unaligned(ROWS),
        ROWS.tolist(),
        np.ma.array(ROWS),
        *(
            ROWS.astype(dtype)
            for dtype in (">f8", ">i2", "f2", "f4", "g", "i1", "u1", "u2", "i4", "u4", "l", "q", "Q", "O")
        ),
    ],
)
def test_any_array_of_the_same_values_gives_the_same(model, rows):
    assert_array_equal(evia.Autoencoder(steps=40).fit(rows).transform(rows), model.transform(ROWS))


def test_masked_cells_are_gaps_and_what_lies_under_a_mask_is_never_seen(model):
    holes = np.arange(200).reshape(100, 2) % 7 == 0
    expected = model.inpaint(np.where(holes, np.nan, ROWS))
    assert_array_equal(expected[~holes], ROWS[~holes])
    assert np.isfinite(expected).all()
    spoilt = np.where(holes, 1e9, ROWS)
    assert_array_equal(model.inpaint(spoilt, holes), expected)
    assert_array_equal(model.inpaint(np.ma.array(spoilt, mask=holes)), expected)
    assert spoilt[0, 0] == 1e9


def typed(plants):
    return plants.assign(
        species=pd.Categorical(plants.species, ["reed", "unused", "moss", "fern"], ordered=True),
        height=plants.height.astype("float32"),
        leaves=plants.leaves.astype("Int16"),
        flowers=plants.flowers.astype("boolean"),
        grade=pd.Categorical(plants.leaves // 10 * 10),
        region=pd.Categorical(np.where(plants.width > 10, "NA", "na")),
        zone=pd.Categorical(np.where(plants.width > 10, "01", "02")),
        band=pd.cut(plants.width, [0, 10, 20]),
        colour=pd.array(np.where(plants.flowers, "red", "green"), "string[pyarrow]"),
        mass=pd.array(plants.leaves * 3, "int32[pyarrow]"),
        cost=[f"${2 * width:.2f}" for width in plants.width],
        price=[Decimal(f"{width:.2f}") for width in plants.width],
    ).set_axis(pd.MultiIndex.from_arrays([plants.index % 5, plants.index[::-1] // 9], names=["bed", "row"]))


def test_a_pandas_frame_keeps_its_index_types_and_known_cells_and_its_fills_are_right(plants):
    truth = typed(plants)
    table = with_gaps(truth).assign(
        seen=pd.date_range("2020-01-01", periods=300, tz="UTC"), key=2**62 + plants.index * 7
    )
    before = table.copy()
    imputer = evia.Imputer(**QUICK, ignore="key").fit(table)
    for filled in (*imputer.sample(table, 1), imputer.transform(table)):
        assert filled.notna().all(axis=None)
        pd.testing.assert_frame_equal(filled.mask(table.isna()), before)
    pd.testing.assert_frame_equal(table, before)
    for name in ("species", "flowers", "grade", "region", "zone", "band", "colour"):
        assert (filled[name] == truth[name])[table[name].isna()].mean() > 0.8, name
    for name in ("height", "leaves", "mass", "price"):
        found, real = filled[name].to_numpy(float), truth[name].to_numpy(float)
        assert np.std((found - real)[table[name].isna()]) < 0.5 * real.std(), name
    assert filled.cost.str.fullmatch(r"\$\d+\.\d\d").all()


def test_a_polars_frame_keeps_its_schema_and_known_cells(plants):
    schema = {"species": pl.Enum(["reed", "unused", "moss", "fern"]), "height": pl.Float32, "leaves": pl.UInt8}
    table = pl.from_pandas(with_gaps(plants).convert_dtypes()).cast(schema)
    table = table.with_columns(group=pl.col("species").cast(pl.String).cast(pl.Categorical), seen=pl.date(2020, 1, 1))
    model = evia.Autoencoder(**QUICK).fit(table)
    filled = model.inpaint(table)
    assert filled.schema == table.schema
    assert sum(filled.null_count().row(0)) == 0
    for name in table.columns:
        assert filled[name].filter(table[name].is_not_null()).equals(table[name].drop_nulls())
    assert (filled["species"].cast(pl.String).to_numpy() == plants.species).mean() > 0.97
    assert model.sample(9).schema == table.drop("label", "seen").schema
    assert model.transform(table).columns == list(model.get_feature_names_out())


def test_new_rows_come_in_the_training_frame_s_types_and_latents_decode_to_their_rows(plants):
    table = typed(plants).drop(columns=["band", "cost", "price"])
    model = evia.Autoencoder(**QUICK).fit(table)
    pd.testing.assert_series_equal(model.sample(5).dtypes, table.dtypes.drop("label"))
    latents = model.transform(table)
    for rebuilt in (model.inverse_transform(latents), model.reconstruct(table)):
        assert rebuilt.index.equals(table.index)
        assert (rebuilt.species == table.species).mean() > 0.97
        assert (rebuilt.height - table.height).std() < 0.3 * table.height.std()


@pytest.mark.parametrize("library", [pd, pl])
def test_a_lone_row_gets_categories_that_it_lacks_and_types_that_can_hold_its_fills(library, plants):
    imputer = evia.Imputer(**QUICK, na=-1).fit(plants.drop(columns="label"))
    row = {"species": [None], "height": [90], "width": [-1], "leaves": [46], "flowers": [float("nan")]}
    filled = imputer.transform(library.DataFrame(row))
    assert [filled[name].to_list() for name in ("species", "height", "flowers")] == [["reed"], [90], [True]]
    assert_allclose(filled["width"].to_numpy(), 10, atol=2)
    assert filled["width"].to_numpy().dtype == float


def test_a_category_that_a_new_frame_lacks_is_added(plants):
    imputer = evia.Imputer(**QUICK).fit(plants)
    table = plants.assign(species=plants.species.where(plants.species != "reed").astype("category"))
    assert (imputer.transform(table).species == plants.species).all()
    polars = pl.from_pandas(table).cast({"species": pl.Enum(["fern", "moss"])})
    assert imputer.transform(polars)["species"].to_list() == plants.species.to_list()


def test_an_array_of_objects_is_a_table_too(plants):
    rows = with_gaps(plants).to_numpy()
    filled = evia.Imputer(**QUICK).fit_transform(rows)
    assert not pd.isna(filled).any()
    assert (filled[:, 1] == plants.species).mean() > 0.97


def test_what_is_set_aside_or_left_unfilled_is_named_at_the_user_s_line(plants):
    table = plants.assign(plant_id=plants.index + 500, empty=np.nan, width=plants.width.mask(plants.index < 9, -999))
    with pytest.warns(evia.DataWarning) as caught:
        filled = evia.Imputer(steps=20).fit_transform(table)
    for words in ("`plant_id` is taken for", '300 in "empty"', 'not filled: 9 in "width"', "Add `na=[-999]`"):
        assert any(words in str(warning.message) for warning in caught), words
    assert {warning.filename for warning in caught} == {__file__}
    assert filled.width.equals(table.width)
    assert (
        evia.Imputer(steps=20, na=[-999], ignore=["plant_id"]).fit_transform(table.drop(columns="empty")).width.min()
        > 0
    )


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ([[1, 2], [3]], "same shape"),
        (np.full((20, 2), np.inf), "not finite in row 1"),
        (pd.DataFrame({"a": [1.0, np.inf]}), "`a` is not finite in row 2"),
        (pd.DataFrame({"a": []}), "0 sample"),
        (np.full((20, 2), np.nan), "no column of numbers"),
        (np.zeros((2, 3, 40, 40)), "channels"),
        (np.zeros((2,) * 6), "Save them as"),
        (None, "Reshape"),
    ],
)
def test_bad_data_is_refused_with_the_cause(given, words):
    with pytest.raises(evia.DataError, match=words):
        evia.Autoencoder(steps=5).fit(given)


@pytest.mark.parametrize(
    "params",
    [
        {"steps": 0},
        {"steps": 2.5},
        {"steps": 5, "minutes": 1},
        {"minutes": -1},
        {"random_state": -1},
        {"threads": 0},
        {"settings": "latent=3"},
        {"kind": {0: "colour"}},
        {"ignore": [2]},
        {"size": 0},
        {"size": (1, 2, 3)},
        {"settings": {"seed": 5}},
        {"preset": "large"},
    ],
)
def test_bad_parameters_are_refused(params):
    with pytest.raises(evia.SettingError):
        evia.Autoencoder(**params).fit(ROWS)


def test_labels_of_any_kind_are_followed_and_never_taken_by_position(plants):
    table = pd.DataFrame(plants[["height", "width", "leaves"]].to_numpy())
    for training in (table, table.to_numpy(), table[[2, 0, 1]]):
        model = evia.Autoencoder(steps=40).fit(training)
        expected = model.transform(training)
        assert_array_equal(model.transform(table[[1, 2, 0]]), expected)
        assert_array_equal(model.transform(table), expected)
    assert model.inverse_transform(expected.iloc[:, ::-1]).equals(model.inverse_transform(expected))

    mask = pd.DataFrame({1: table.index < 9, 0: False, 2: False})[::-1]
    assert model.inpaint(table, mask).equals(model.inpaint(table.mask(mask)))
    assert model.inpaint(table, pd.Series({1: True, 0: False, 2: False})).equals(
        model.inpaint(table.mask(mask | [True, False, False]))
    )
    with pytest.raises(evia.DataError, match="other columns"):
        model.inpaint(table, mask.rename(columns={0: "height"}))
    with pytest.raises(TypeError, match="lose its columns' names"):
        model.transform(pl.from_pandas(plants).to_arrow())
    with pytest.raises(evia.DataError, match="in another order"):
        evia.Regressor(steps=5).fit(plants[["width"]], plants.height[::-1])


def test_sparse_and_nested_columns(plants):
    table = with_gaps(plants[["label", "height", "width"]]).astype({"width": "Sparse[float]"})
    assert evia.Imputer(steps=20).fit_transform(table).notna().all(axis=None)
    nested = pl.from_pandas(plants[["height", "width"]]).with_columns(parts=pl.lit([1, 2]))
    assert evia.Autoencoder(steps=20).fit(nested).sample().columns == ["height", "width"]


@pytest.mark.parametrize("library", [pd, pl])
def test_a_mask_without_labels_follows_the_columns_as_they_are_given(library):
    rows = pd.DataFrame(np.random.default_rng(0).normal([0, 100, 1000], size=(40, 3)), columns=list("abc"))
    model = evia.Autoencoder(steps=20).fit(rows)
    turned = library.DataFrame({name: rows[name].to_numpy() for name in "cab"})
    for mask in ([1, 0, 0], np.tile([1, 0, 0], (40, 1))):
        filled = model.inpaint(turned, mask)
        assert [np.array_equal(filled[name], rows[name]) for name in "abc"] == [True, True, False]


def test_images_and_masks_of_any_layout_give_the_same(clothes):
    model, few, hole = evia.Autoencoder(steps=20).fit(clothes), clothes[:3], np.tri(28, dtype=np.uint8)
    layouts = [np.asfortranarray, lambda it: np.repeat(it, 2, axis=-1)[..., ::2], lambda it: it.astype(">u2")]
    expected = model.inpaint(few, hole)
    for layout in layouts:
        assert_array_equal(model.inpaint(few, layout(hole)), expected)
        assert_array_equal(model.transform(layout(few)), model.transform(few))


def test_a_regressor_refuses_to_score_a_shuffled_target(plants):
    X, y = plants[["height", "leaves"]], plants.width
    regressor = evia.Regressor(steps=100).fit(X, y)
    assert regressor.score(X, y) > 0
    with pytest.raises(evia.DataError, match="another order"):
        regressor.score(X, y[::-1])


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_a_level_that_a_frame_lacks_takes_its_place_from_training(plants, library):
    order = ["fern", "moss", "reed"]

    def typed(table, levels):
        if library == "polars":
            return pl.from_pandas(table).cast({"species": pl.Enum(levels)})
        return table.astype({"species": pd.CategoricalDtype(levels, ordered=True)})

    imputer = evia.Imputer(**QUICK).fit(typed(plants, order))
    new = typed(plants.assign(species=plants.species.mask(plants.species == "moss")), order[::2])
    assert list(imputer.transform(new)["species"].dtype.categories) == order


def test_a_polars_column_of_objects_is_filled(plants):
    cells = [None, *plants.species[1:]]
    table = pl.from_pandas(plants).with_columns(pl.Series("species", cells, pl.Object))
    filled = evia.Imputer(**QUICK).fit_transform(table)
    assert filled.schema == table.schema
    assert filled["species"].to_list() == plants.species.tolist()

"""Parquet, Arrow, Stata and SPSS files, written and read back by other libraries."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
from pyarrow import feather

from conftest import QUICK_FLAGS, make_plants, with_gaps

ROWS = 300
SIZES = ["tiny", "small", "middling", "large"]
LIBRARY = {
    "parquet": (lambda table, path: pq.write_table(table, path, row_group_size=128), pq.read_table),
    "arrow": (lambda table, path: feather.write_feather(table, path, chunksize=128), feather.read_table),
}


def typed_table():
    plants, numbers = with_gaps(make_plants(ROWS)), np.arange(ROWS)
    sizes = pd.Categorical(np.array(SIZES[:0:-1])[numbers % 3], SIZES, ordered=True)
    sizes[5::20] = np.nan
    moments = [dt.datetime(2030, 1, 1) + dt.timedelta(microseconds=1001 * int(row)) for row in numbers]
    return pa.table(
        {
            "order": pa.array(2**63 + 7 * numbers.astype(np.uint64)),
            "at": pa.array(moments, pa.timestamp("us", "Europe/Berlin")),
            "day": pa.array([moment.date() for moment in moments]),
            "lap": pa.array(1500 * numbers, pa.duration("ms")),
            "tags": pa.array([[row, None] if row % 2 else None for row in range(ROWS)]),
            "blob": pa.array([bytes([row % 256]) for row in range(ROWS)]),
            "fee": pa.array([Decimal(row % 50) / 4 if row % 9 else None for row in range(ROWS)], pa.decimal128(6, 2)),
            "size": pa.array(sizes),
            "species": pa.array(plants.species, pa.string(), from_pandas=True),
            "height": pa.array(plants.height, pa.float32(), from_pandas=True),
            "leaves": pa.array(plants.leaves, pa.uint8(), from_pandas=True),
            "flowers": pa.array(plants.flowers, pa.bool_(), from_pandas=True),
        },
        metadata={"owner": "the garden"},
    )


@pytest.mark.parametrize(("given", "wanted"), [(one, other) for one in LIBRARY for other in LIBRARY])
def test_every_column_keeps_its_type_and_its_known_values(cli, given, wanted):
    table = typed_table()
    LIBRARY[given][0](table, f"in.{given}")
    cli(f"impute in.{given} --out out.{wanted} --draws 2 --draws-out draws.{wanted} {QUICK_FLAGS}")
    filled, draws = (LIBRARY[wanted][1](f"{name}.{wanted}") for name in ("out", "draws"))
    assert filled.schema.metadata[b"owner"] == b"the garden"
    assert draws[".imp"].to_pylist() == [1] * ROWS + [2] * ROWS
    # Parquet has no type of its own for some of Arrow's, and pyarrow does not restore them all even from its own copy.
    LIBRARY[wanted][0](LIBRARY[given][1](f"in.{given}"), "copy")
    types = LIBRARY[wanted][1]("copy").schema
    for result in filled, draws.slice(ROWS):
        for name in table.column_names:
            before, after = table[name], result[name]
            assert after.type in (before.type, types.field(name).type), name
            assert after.filter(before.is_valid()).to_pylist() == before.drop_null().to_pylist(), name
            assert after.null_count == (before.null_count if name == "tags" else 0), name
        assert list(result["size"].to_pandas().cat.categories) == SIZES
    other = (pl.read_parquet if wanted == "parquet" else pl.read_ipc)(f"out.{wanted}")
    assert other["size"].to_list() == filled["size"].to_pylist()


def test_parquet_gets_the_fills_of_the_same_csv_file(cli):
    table = with_gaps(make_plants()).astype({"flowers": "boolean", "leaves": "Int64"})
    table.to_csv("in.csv", index=False)
    table.set_axis(range(7, 2107, 7)).sample(frac=1, random_state=0).sort_index().to_parquet("in.parquet")
    pl.from_pandas(table).write_ipc_stream("in.arrows")
    cli(f"impute in.csv --out csv.csv {QUICK_FLAGS}")
    expected = pd.read_csv("csv.csv")
    for given, wanted in [("csv", "parquet"), ("parquet", "parquet"), ("parquet", "csv"), ("arrows", "csv")]:
        cli(f"impute in.{given} --out out.{wanted} {QUICK_FLAGS}")
        found = getattr(pd, f"read_{wanted}")(f"out.{wanted}")[expected.columns].reset_index(drop=True)
        pd.testing.assert_frame_equal(found.astype(expected.dtypes), expected)
    cli(f"score in.parquet --out scores.parquet {QUICK_FLAGS}")
    scores = pd.read_parquet("scores.parquet")
    assert scores.row.tolist() == list(range(1, 301))
    assert scores.label.tolist() == table.label.tolist()


def survey():
    numbers = np.arange(ROWS)
    return pd.DataFrame(
        {
            "vote": np.where(numbers % 10 == 0, 8, 1 + numbers % 3).astype(float),
            "trust": np.where(numbers % 15 == 0, -1, numbers % 11).astype(float),
            "born": pd.to_datetime("1955-03-01") + pd.to_timedelta(40 * numbers, "D"),
            "town": np.array(["Åre", "Ulm", ""])[numbers % 3],
        }
    )


LABELS = {"vote": {3: "against", 1: "for", 2: "torn"}, "trust": {0: "none", 10: "full"}}


def check_survey(cli, path):
    # The town is missing for every vote against, and would be taken not to apply there.
    cli(f"impute {path} --out out.parquet --fill town {QUICK_FLAGS}")
    given, filled = survey(), pd.read_parquet("out.parquet")
    assert list(filled.vote.cat.categories) == ["for", "torn", "against"]
    assert filled.vote[given.vote != 8].tolist() == given.vote.map(LABELS["vote"]).dropna().tolist()
    assert filled.trust.between(0, 10).all()
    assert filled.trust[given.trust >= 0].tolist() == given.trust[given.trust >= 0].tolist()
    assert pd.to_datetime(filled.born).tolist() == given.born.tolist()
    assert set(filled.town) == {"Åre", "Ulm"}
    assert filled.notna().all(axis=None)
    with open(path, "rb+") as file:
        file.truncate(len(file.read()) * 2 // 3)
    assert "truncated" in cli(f"info {path}", code=1)


@pytest.mark.parametrize("compress", [False, True])
def test_spss_labels_and_declared_missing_values(cli, compress):
    labels, missing = LABELS | {"vote": LABELS["vote"] | {8: "refused"}}, {"vote": [8], "trust": [{"lo": -9, "hi": -1}]}
    pyreadstat.write_sav(survey(), "in.sav", variable_value_labels=labels, missing_ranges=missing, compress=compress)
    check_survey(cli, "in.sav")


@pytest.mark.parametrize("version", [114, 117, 118])
def test_stata_labels_and_missing_values(cli, version):
    table = survey().replace({"vote": {8: np.nan}, "trust": {-1: np.nan}})
    long = {"convert_strl": ["town"]} if version == 118 else {}
    table.to_stata(
        "in.dta", version=version, write_index=False, value_labels=LABELS, convert_dates={"born": "td"}, **long
    )
    check_survey(cli, "in.dta")


def test_stata_s_extended_missing_values_and_months(cli):
    table = pd.DataFrame({"score": [1.5, "a", 2.5, "z", 4.0], "month": [0.0, 1, -1, 12, 725]}, dtype=object)
    missing, formats = {"score": ["a", "z"]}, {"month": "%tm"}
    pyreadstat.write_dta(table.astype({"month": float}), "in.dta", missing_user_values=missing, variable_format=formats)
    assert "filled 2 cells" in cli("impute in.dta --out out.csv --steps 5")
    months = ["1960-01-01", "1960-02-01", "1959-12-01", "1961-01-01", "2020-06-01"]
    assert pd.read_csv("out.csv").month.tolist() == months

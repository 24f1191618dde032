"""Every container gives the same groups, or a refusal that names the cause."""

from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from skfair._data._groups import read_groups
from skfair.cluster import FairKMeans

ROWS = np.zeros((4, 1))
# A lower and a higher label of each type.
PAIRS = {
    "str": ("b", "é"),
    "bytes": (b"a'", b"b"),
    "int": (-1, 2**53 + 1),
    "bool": (False, True),
    "float": (0.5, 10.0),
    "decimal": (Decimal("9.5"), Decimal("10.0")),
    "date": (date(1999, 1, 2), date(2020, 1, 1)),
    "datetime": (datetime(1999, 1, 2, 3), datetime(2020, 1, 1)),
    "aware": (datetime(1999, 1, 2, 3, tzinfo=UTC), datetime(2020, 1, 1, tzinfo=UTC)),
    "timedelta": (timedelta(days=2), timedelta(days=10)),
}


def as_numpy(values):
    known = [value for value in values if value is not None]
    dtype = {date: "M8[D]", datetime: "M8[ns]", timedelta: "m8[ns]"}.get(type(known[0]))
    filled = [known[0] if value is None else value for value in values]
    array = np.array(filled, None if getattr(known[0], "tzinfo", 0) else dtype)
    return np.ma.array(array, mask=[value is None for value in values])


def arrow_backed(array):
    return pd.Series(array, dtype=pd.ArrowDtype(array.type))


FORMS = {
    "list": list,
    "objects": lambda v: np.array(v, object),
    "numpy": as_numpy,
    "numpy column": lambda v: as_numpy(v)[:, None],
    "numpy scalars": lambda v: [None if x is np.ma.masked else x for x in as_numpy(v)],
    "pandas": pd.Series,
    "pandas index": pd.Index,
    "pandas nullable": pd.array,
    "pandas nullable series": lambda v: pd.Series(pd.array(v)),
    "pandas categorical": lambda v: pd.Series(v, dtype="category"),
    "pandas on Arrow": lambda v: arrow_backed(pa.array(v)),
    "pandas on a dictionary": lambda v: arrow_backed(pa.array(v).dictionary_encode()),
    "pandas frame": lambda v: pd.DataFrame({"g": v}),
    "polars": pl.Series,
    "polars frame": lambda v: pl.DataFrame({"g": v}),
    "Arrow": pa.array,
    "Arrow scalars": lambda v: list(pa.array(v)),
    "Arrow chunks": lambda v: pa.chunked_array([pa.array(v)[:1], pa.array(v)[1:]]),
    "Arrow dictionary": lambda v: pa.array(v).dictionary_encode(),
    "Arrow null in dictionary": lambda v: pa.array(v).dictionary_encode("encode"),
    "Arrow table": lambda v: pa.table({"g": pa.array(v).dictionary_encode()}),
    "Arrow batch": lambda v: pa.record_batch({"g": v}),
    "dict": lambda v: {"g": v},
    "records": lambda v: [{"g": value} for value in v],
}


@pytest.mark.parametrize("form", FORMS)
def test_equal_values_give_equal_groups(form):
    for low, high in PAIRS.values():
        groups = read_groups(FORMS[form]([high, low, high, low]), ROWS)
        assert groups.codes.tolist() == [1, 0, 1, 0]
        assert groups.labels.tolist() == [low, high]
        assert list(map(type, groups.labels.tolist())) == [type(low)] * 2


@pytest.mark.parametrize("form", FORMS)
def test_missing_values_are_refused(form):
    for low, high in PAIRS.values():
        column = FORMS[form]([high, low, None, low])
        for known in (None, np.array([low, high], object)):
            with pytest.raises(ValueError, match="missing values in rows 2 "):
                read_groups(column, ROWS, known=known)


@pytest.mark.parametrize(
    "column",
    [
        np.array(["f", "m", np.nan, "m"]),
        np.array(["f", "m", np.nan, "m"], "S"),
        np.array(["f", "m", pd.NA, "m"], str),
        np.array(["f", "m", None, "m"], np.dtypes.StringDType(na_object=None)),
        np.array(["f", "m", np.nan, "m"], np.dtypes.StringDType(na_object=np.nan)),
        np.array(["2020", "2021", "NaT", "2020"], "M8[ns]"),
        pl.Series(["f", "m", None, "m"], dtype=pl.Categorical),
        pd.DataFrame({"g": [("f", 1), ("m", 1), ("f", None), ("m", 1)]}),
    ],
)
def test_disguised_missing_values_are_refused(column):
    with pytest.raises(ValueError, match="missing values in rows 2 "):
        read_groups(column, ROWS)


TABLE = {"sex": list("ffmm"), "age": [10, 9, 10, 10]}
PAIRED = list(zip(*TABLE.values(), strict=True))
STRUCT = pa.table(TABLE).to_struct_array()


@pytest.mark.parametrize(
    "table",
    [
        TABLE,
        PAIRED,
        list(map(list, PAIRED)),
        np.array(PAIRED, object),
        np.array(PAIRED, [("sex", "U1"), ("age", int)]),
        pd.Series(PAIRED),
        pd.MultiIndex.from_tuples(PAIRED),
        pd.DataFrame(TABLE),
        arrow_backed(STRUCT),
        pl.DataFrame(TABLE),
        pl.DataFrame(TABLE).to_struct(),
        pa.table(TABLE),
        STRUCT,
    ],
)
def test_several_columns_read_alike(table):
    groups = read_groups(table, ROWS)
    assert groups.labels.tolist() == [("f", 9), ("f", 10), ("m", 10)]
    assert groups.codes.tolist() == [1, 0, 2, 2]
    assert groups.columns in (("sex", "age"), (0, 1))


LISTS = [[0, 1], [0, 2], [1, 1], [1, 1]]


@pytest.mark.parametrize(
    "table",
    [
        {"g": np.array(LISTS)},
        {"g": LISTS},
        {"g": pd.DataFrame(TABLE)},
        {"g": pl.DataFrame(TABLE)},
        {"g": TABLE},
        pd.DataFrame({"g": LISTS}),
        pd.DataFrame({"g": arrow_backed(STRUCT)}),
        pl.DataFrame({"g": LISTS}),
        pl.DataFrame({"g": np.array(LISTS)}),
        pl.DataFrame({"g": pl.DataFrame(TABLE).to_struct()}),
        pa.table({"g": LISTS}),
        pa.table({"g": STRUCT}),
    ],
)
def test_nested_columns_are_named(table):
    with pytest.raises(ValueError, match="column 'g' is nested"):
        read_groups(table, ROWS)


def test_integers_beyond_int64_stay_exact():
    labels = [-1, 2**63, 2**63 + 1]
    assert read_groups([*labels, -1], ROWS).labels.tolist() == labels


def test_columns_of_a_dict_must_share_an_index():
    frame = pd.DataFrame(TABLE)
    with pytest.raises(ValueError, match="index of sensitive_features differs"):
        read_groups({"sex": frame["sex"], "age": frame["age"][::-1]}, ROWS)


DAYS = np.array(["2020-01-01", "2021-01-01"], "M8[ns]")


@pytest.mark.parametrize(
    ("known", "column"),
    [
        (DAYS, DAYS),
        (DAYS, pd.Series(DAYS)),
        (DAYS, DAYS.astype("M8[D]")),
        (DAYS, pl.Series(DAYS).dt.replace_time_zone("UTC")),
        (np.array(list(pd.Series(DAYS))), pl.Series(DAYS).dt.date()),
        (np.array(["f", "nan"]), np.array(["f", np.nan])),
        (
            np.fromiter([("f", t) for t in DAYS.tolist()], object),
            {0: ["f"] * 2, 1: DAYS},
        ),
        (np.fromiter([("a",), ("b",)], object), pd.Series([("a",), ("b",)])),
        (np.fromiter([("a",), ("a", "b")], object), pd.Series([("a",), ("a", "b")])),
    ],
)
def test_stored_groups_match_every_form_of_their_values(known, column):
    assert read_groups(column, ROWS[:2], known=known).codes.tolist() == [0, 1]


@pytest.mark.parametrize(
    ("fitted", "given", "message"),
    [
        (["a"], ["b"], "lacks the columns 'a', and has columns unseen in fit: 'b'"),
        ("a", "b", "lacks the columns 'a'"),
        (["a"], "b", "lacks the columns 'a'"),
        (["a", "b"], "a", r"lacks the columns 'b'\."),
        (["a", "b"], ["a", "c"], "lacks the columns 'b'"),
        ("a", ["a", "b"], "has columns unseen in fit: 'b'"),
    ],
)
@pytest.mark.parametrize("library", [pd, pl])
def test_predict_checks_the_names(blobs, library, fitted, given, message):
    X, a = blobs
    frame = library.DataFrame({"a": a, "b": np.arange(len(X)) % 2, "c": a})
    model = FairKMeans(2, n_init=1).fit(X, sensitive_features=frame[fitted])
    with pytest.raises(ValueError, match=message):
        model.predict(X, sensitive_features=frame[given])
    model.predict(X, sensitive_features=frame[fitted].to_numpy())


def test_a_missing_unnamed_column_is_called_one():
    fitted = read_groups(TABLE, ROWS)
    with pytest.raises(ValueError, match=r"1 column\(s\), but fit saw 2 \('sex', 'age"):
        read_groups(
            list("ffmm"), ROWS, known=fitted.labels, known_columns=fitted.columns
        )

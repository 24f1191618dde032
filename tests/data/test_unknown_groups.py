import io

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

from skfair._data._backend import backend_for
from skfair._data._groups import read_groups
from skfair._data._input import read_fit_groups, read_new_groups

ROWS = np.zeros((4, 1))
CHANCES = pd.DataFrame({"m": [0.25, 1, 0.6, 0.1], "f": [0.75, 0, 0.4, 0.9]})


def read(features, **options):
    return read_groups(features, None, probabilities=True, **options)


def reread(features, fitted, **options):
    return read(features, known=fitted.labels, known_columns=fitted.columns, **options)


@pytest.mark.parametrize(
    "table", [CHANCES, pl.from_pandas(CHANCES), CHANCES.astype("Float32")]
)
def test_probabilities_give_expected_counts(table):
    groups = read(table, sample_weight=[4, 1, 0, 10])
    assert (groups.labels.tolist(), groups.codes.tolist()) == (["f", "m"], [0, 1, 1, 0])
    assert_allclose(groups.totals, [12, 3], rtol=1e-6)
    assert_allclose(groups.tally(np.array([1, 1, 0, 0]), 2), [[9, 1], [3, 2]], 1e-6)
    assert read(CHANCES.to_numpy().tolist()).labels.tolist() == [0, 1]


def test_a_rounded_file_is_renormalised():
    exact = pd.DataFrame(np.random.default_rng(0).dirichlet(np.ones(6), 500))
    text = exact.to_csv(index=False, float_format="%.2f")
    table = read(pd.read_csv(io.StringIO(text))).probabilities
    assert_allclose(table.sum(axis=1), 1)
    assert_allclose(table, exact, atol=0.02)


def test_numbers_that_are_labels_stay_labels():
    rng = np.random.default_rng(0)
    one_hot = np.eye(2)[rng.integers(2, size=50)]
    scaled = np.c_[rng.integers(5, size=500) / 4, rng.integers(4, size=500) / 3]
    for table, n_groups in (one_hot, 2), (scaled, 20):
        groups = read(table)
        assert (groups.probabilities, len(groups)) == (None, n_groups)
        assert reread(table[:1], groups).codes[0] == groups.codes[0]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (CHANCES * 0.9, "sum to 0.9, 0.9"),
        (CHANCES * 100, "percentages"),
        ((CHANCES * 100).astype(int), "percentages"),
        (CHANCES.replace(0.6, np.nan), "missing values in rows 2"),
        (CHANCES.replace({1: 1.5, 0: -0.5}), "negative in rows 1"),
        (np.random.default_rng(0).random((99, 2)), "divide each row by its sum"),
    ],
)
def test_near_misses_are_named(table, message):
    with pytest.raises(ValueError, match=f"looks like probabilities.*{message}"):
        read(table)


def test_probabilities_are_refused_where_labels_are_needed():
    with pytest.raises(ValueError, match="one group for each row is needed"):
        read_groups(CHANCES, ROWS)
    lazy = dd.from_pandas(CHANCES, 1)
    data = backend_for(lazy).read_points(lazy)
    with pytest.raises(ValueError, match="for data in memory"):
        read_fit_groups(lazy, lazy, data, probabilities=True)


def test_new_rows_match_by_name_in_either_form():
    from_chances, from_labels = read(CHANCES), read(pd.Series(list("mfdm"), name="sex"))
    assert reread(pd.Series(["m"], name="sex"), from_chances).codes.tolist() == [1]
    new = reread(CHANCES, from_labels)
    assert new.codes.tolist() == [1, 2, 2, 1]
    assert_allclose(new.probabilities[0], [0, 0.75, 0.25])
    assert reread(CHANCES[1:2], from_chances).probabilities.tolist() == [[0, 1]]
    with pytest.raises(ValueError, match="Name each column after its group"):
        reread(CHANCES.to_numpy(), from_chances)


@pytest.mark.parametrize(
    ("features", "labels"),
    [
        (["z", None, "b", " "], ["b", "z", None]),
        (np.array([1, np.nan, 0, np.nan]), [0, 1, None]),
        (pl.Series([1, None, 0, None]), [0, 1, None]),
        (
            {"a": [1, None, 0, None], "b": ["x", "", "x", ""]},
            [(0, "x"), (1, "x"), None],
        ),
        ({"a": [0.2, None, 0.7, 0.5], "b": [0.8, None, 0.3, None]}, ["a", "b", None]),
    ],
)
def test_unknown_rows_get_the_last_code(features, labels):
    groups = read(features, missing="ignore")
    assert groups.has_unknown
    assert (groups.labels.tolist(), groups.codes.tolist()) == (labels, [1, 2, 0, 2])
    assert groups.totals[-1] == 2
    assert reread(features, groups, missing="ignore").codes.tolist() == [1, 2, 0, 2]
    with pytest.raises(ValueError, match="missing_groups='ignore'"):
        reread(features, groups)


def test_missing_groups_is_checked():
    assert not read(list("ab"), missing="ignore").has_unknown
    with pytest.raises(ValueError, match="missing in every row"):
        read([None, None], missing="ignore")
    with pytest.raises(ValueError, match="missing_groups must be"):
        read(list("ab"), missing="drop")


@pytest.mark.parametrize("fit_had_unknown", [False, True])
@pytest.mark.parametrize("wrap", [lambda f: f, lambda f: dd.from_pandas(f, 2)])
def test_new_combinations_come_before_the_unknown(wrap, fit_had_unknown):
    def inputs(**columns):
        frame = wrap(pd.DataFrame(columns).assign(x=0.0))
        X = frame[["x"]]
        return frame[["a", "b"]], X, backend_for(X).read_points(X)

    a, b = (None, None) if fit_had_unknown else "pv"
    fitted = read_fit_groups(
        *inputs(a=["p", "q", "p", a], b=[*"uvv", b]), missing="ignore"
    )
    assert fitted.totals.tolist() == ([1, 1, 1, 1] if fit_had_unknown else [1, 2, 1])
    new = read_new_groups(
        *inputs(a=[None, "q", "p", None], b=[None, *"uuu"]),
        estimator_name="",
        known=fitted.labels,
        known_columns=fitted.columns,
        new_combinations=True,
        missing="ignore",
    )
    assert new.labels.tolist()[:3] == fitted.labels.tolist()[:3]
    assert new.has_unknown
    found = new.labels[np.asarray(new.codes)].tolist()
    assert found == [None, ("q", "u"), ("p", "u"), (None, "u")]

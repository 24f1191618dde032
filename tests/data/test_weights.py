import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from skfair._data._backend import backend_for
from skfair._data._input import make_rows, read_fit_groups, read_new_groups
from skfair._data._rows import add

FRAME = pd.DataFrame(
    {"x": np.arange(6.0), "g": list("abaabb"), "w": [2, 0, 1, 4, 1, 3], "keep": 1}
)
X, WEIGHTS = FRAME[["x"]], FRAME["w"].tolist()


def read(X, groups, weights):
    data = backend_for(X).read_points(X)
    return data, read_fit_groups(groups, X, data, sample_weight=weights)


@pytest.mark.parametrize(
    "form", [list, np.array, pd.Series, pl.Series, pd.DataFrame, pd.array]
)
def test_every_form_of_weights_reads_alike(form):
    groups = read(X, FRAME["g"], form(WEIGHTS))[1]
    assert groups.weights.dtype == float
    assert (groups.weights.tolist(), groups.totals.tolist()) == (WEIGHTS, [7, 4])


@pytest.mark.parametrize("rows", [X, dd.from_pandas(X, 2)], ids=["memory", "dask"])
def test_weights_need_no_groups(rows):
    assert read(rows, None, FRAME["w"])[1].totals.tolist() == [11]
    assert read(rows, None, 0.5)[1].totals.tolist() == [3]


@pytest.mark.parametrize("rows", [X, dd.from_pandas(X, 1)], ids=["memory", "dask"])
@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, 1, -1, 1, 1, 1], "sample_weight is negative in rows 2"),
        ([1, None, 1, np.nan, 1, 1], "sample_weight is NaN or missing in rows 1, 3"),
        (pd.Series([1, None, 1, 1, 1, 1], dtype="Int64"), "missing in rows 1"),
        ([np.inf] + [1] * 5, "sample_weight is infinite in rows 0"),
        (np.zeros(6), "sample_weight is zero in every row"),
        (np.ones(5), "sample_weight has length 5"),
        (np.ones((6, 2)), "sample_weight must be one column; got 2"),
        (FRAME["g"], "sample_weight must hold numbers"),
        ("w", "sample_weight .* not its name"),
        (FRAME["w"][::-1], "index of sample_weight differs"),
    ],
)
def test_bad_weights_are_named(rows, weights, message):
    with pytest.raises(ValueError, match=message):
        read(rows, FRAME["g"], weights)


def moments(chunk):
    return chunk.weights.sum(), chunk.weights @ chunk.X[:, 0]


@pytest.mark.parametrize("where", ["memory", "array", "frame"])
def test_rows_keep_their_weights(where):
    inputs = X, FRAME["g"], FRAME["w"]
    if where == "array":
        inputs = da.from_array(X.to_numpy(), 4), FRAME["g"], da.from_array(WEIGHTS, 3)
    elif where == "frame":  # with an empty partition
        parts = [FRAME[:2], FRAME[:2].assign(keep=0), FRAME[2:]]
        lazy = dd.from_pandas(pd.concat(parts, ignore_index=True), chunksize=2)
        lazy = lazy[lazy["keep"] == 1]
        inputs = lazy[["x"]], lazy["g"], lazy["w"]
    data, groups = read(*inputs)
    rows = make_rows(data, groups.codes, 2, width=1, weights=groups.weights / 2)
    assert rows.totals.tolist() == [3.5, 2]
    assert rows.reduce(moments, add) == (5.5, 16.5)
    assert rows.regroup(groups.codes * 0, 1).reduce(moments, add) == (5.5, 16.5)
    assert_array_equal(rows.load().weights * 2, WEIGHTS)
    assert rows.take(np.array([0, 5])).weights.tolist() == [1, 1.5]
    assert rows.take(np.array([0]), np.array([9.0])).weights.tolist() == [9]
    changed = rows.relabel(groups.codes, np.array([5, 0, 2]), np.array([7, 8, 9]))
    assert_array_equal(changed, [8, 1, 9, 0, 1, 7])
    assert_array_equal(groups.codes, [0, 1, 0, 0, 1, 1])
    new = read_new_groups(
        inputs[1],
        inputs[0],
        backend_for(inputs[0]).read_points(inputs[0]),
        estimator_name="",
        known=groups.labels[::-1],
        known_columns=groups.columns,
        sample_weight=inputs[2],
    )
    assert new.totals.tolist() == [4, 7]

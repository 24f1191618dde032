from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.spatial.distance import cdist

from skfair import metrics
from skfair._data._distances import distances
from skfair.cluster import FairKMeans

GROUPS = np.arange(8) % 2
DAYS = np.arange(8).astype("M8[D]")


def frames(column):
    table = pa.table({"x": np.arange(8.0), "when": column})
    return [
        table,
        table.to_pandas(),
        table.to_pandas(types_mapper=pd.ArrowDtype),
        pl.from_arrow(table),
    ]


@pytest.mark.parametrize(
    "X",
    [
        *frames(DAYS),
        *frames(DAYS.astype("M8[us]")),
        *frames(pa.array(DAYS.astype("M8[us]"), pa.timestamp("us", "UTC"))),
        *frames((DAYS - DAYS[0]).astype("m8[us]")),
        pd.DataFrame({"when": DAYS}),
        pd.DataFrame({"when": pd.Categorical(DAYS)}),
        pd.DataFrame({"x": 1.0, "when": pd.period_range(date(2020, 1, 1), periods=8)}),
    ],
)
def test_a_date_column_is_named(X):
    with pytest.raises(ValueError, match="the columns 'when'"):
        FairKMeans(2).fit(X, sensitive_features=GROUPS)
    with pytest.raises(ValueError, match="the columns 'when'"):
        metrics.group_costs(X, GROUPS, sensitive_features=GROUPS)


def test_an_array_of_dates_is_refused():
    with pytest.raises(ValueError, match="hold dates"):
        FairKMeans(2).fit(DAYS[:, None], sensitive_features=GROUPS)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("offset", [0, 1e4, 1e9])
def test_sparse_rows_lose_nothing_to_an_offset(dtype, offset):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 6)) * (rng.random((300, 6)) < 0.4)
    X = (X + np.array([0, offset, 0, 0, -offset / 3, 0])).astype(dtype)
    stored, labels, groups = sparse.csr_array(X), *rng.integers(2, size=(2, 300))

    centers = np.array([X[0], X[1:3].mean(axis=0), X[3:9].mean(axis=0)])
    expected = cdist(centers, X, "sqeuclidean")
    assert_allclose(distances(stored, centers), expected, rtol=1e-12, atol=1e-10)
    found, dense = (
        metrics.GroupMoments(rows, labels, sensitive_features=groups)
        for rows in (stored, X.astype(np.float64))
    )
    assert_allclose(found.scatter, dense.scatter, rtol=1e-6)
    assert_allclose(found.frechet_distance(), dense.frechet_distance(), rtol=1e-4)
    model = FairKMeans(3, random_state=0).fit(stored, sensitive_features=groups)
    cost = np.square(X - model.cluster_centers_[model.labels_]).sum(dtype=float)
    assert model.inertia_ == pytest.approx(cost, rel=1e-3)


def test_repeated_sparse_entries_are_summed():
    X = sparse.csr_array(([1.0, 2, 1, 5, 2], [0] * 5, [0, 2, 3, 4, 5]), shape=(4, 1))
    costs = metrics.group_costs(X, [0] * 4, sensitive_features=[0, 0, 1, 1])
    assert costs == pytest.approx({0: 1.5625, 1: 2.8125})

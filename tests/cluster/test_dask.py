import pickle

import dask
import dask.array as da
import dask.dataframe as dd
import joblib
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GridSearchCV

from skfair import metrics
from skfair.cluster import FairKMeans, fair_assignment
from skfair.datasets import make_fair_blobs
from skfair.inspection import audit
from tests.estimators import DEFAULTS, name
from tests.oracles import violation

pytestmark = pytest.mark.xdist_group("dask")


@pytest.fixture(scope="module")
def _client():
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with (
        LocalCluster(**options, host="127.0.0.1") as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def on_cluster(_client):
    with dask.config.set(scheduler=_client), _client.as_current():
        yield


@pytest.fixture
def data():
    """Sorted by group, so that most partitions hold one."""
    X, _, groups = make_fair_blobs(24_000, 3, groups=[3, 2, 1], random_state=0)
    order = np.argsort(groups, kind="stable")
    return X[order], groups[order]


def test_arrays_match_the_local_result(on_cluster, data):
    X, groups = data
    lazy_X, lazy_groups = da.from_array(X, (7000, 2)), da.from_array(groups, 5000)
    local = FairKMeans(4, delta=0.05, random_state=0).fit(X, sensitive_features=groups)
    model = FairKMeans(4, delta=0.05, random_state=0).fit(
        lazy_X, sensitive_features=lazy_groups
    )
    assert isinstance(model.labels_, da.Array)
    assert_array_equal(model.labels_.compute(), local.labels_)
    assert_allclose(model.transform(lazy_X).compute(), local.transform(X))
    assert model.score(lazy_X) == pytest.approx(local.score(X))

    labels = pickle.loads(pickle.dumps(model)).predict(
        lazy_X, sensitive_features=groups
    )
    assert metrics.balance_score(
        labels, sensitive_features=lazy_groups
    ) == metrics.balance_score(local.labels_, sensitive_features=groups)
    assert metrics.fair_frechet_distance(
        lazy_X, labels, sensitive_features=lazy_groups
    ) == pytest.approx(
        metrics.fair_frechet_distance(X, local.labels_, sensitive_features=groups)
    )


def test_frames_with_duplicates_and_an_empty_partition(on_cluster, data, tmp_path):
    X, groups = data
    frame = pd.DataFrame((X / 4).round(), columns=list("xyz")).assign(
        site=np.array(list("abc"))[groups]
    )
    for number, part in enumerate([frame[:9000], frame[:0], frame[9000:]]):
        part.to_parquet(tmp_path / f"{number}.parquet")
    lazy = dd.read_parquet(tmp_path)
    rows, sites = lazy[list("xyz")], lazy["site"]
    model = FairKMeans(4, delta=0.05, random_state=0).fit(
        rows, sensitive_features=sites
    )
    labels = model.predict(rows, sensitive_features=sites)
    assert violation(labels.compute(), groups, 4, delta=0.05) < 1e-6
    assert_array_equal(
        labels.compute(),
        model.predict(frame[list("xyz")], sensitive_features=frame["site"]),
    )
    assert metrics.proportional_balance_score(labels, sensitive_features=sites) >= 0.95
    assert np.isfinite(
        metrics.fair_frechet_distance(rows, labels, sensitive_features=sites)
    )


def test_search_on_the_joblib_backend(on_cluster, blobs, routing):
    search = GridSearchCV(
        FairKMeans(3, random_state=0),
        {"delta": [0.9, 0.05]},
        scoring=metrics.balance_scorer,
        cv=2,
    )
    with joblib.parallel_config("dask"):
        search.fit(blobs[0], sensitive_features=blobs[1])
    assert search.best_params_ == {"delta": 0.05}


def test_bad_partitions_are_named(blobs):
    X, groups = blobs
    with pytest.raises(ValueError, match="differ only by case"):
        FairKMeans(2).fit(
            da.from_array(X, 120), sensitive_features=np.repeat(["m", "M"], 120)
        )
    with pytest.raises(ValueError, match="NaN"):
        FairKMeans(2).fit(da.from_array(X, 120) * np.nan, sensitive_features=groups)


@pytest.mark.parametrize("estimator", DEFAULTS, ids=name)
def test_other_paths_refuse_to_load(estimator, blobs):
    X, groups = blobs
    lazy = da.from_array(X)
    calls = [
        lambda: estimator.fit(X, sensitive_features=da.from_array(groups)),
        lambda: fair_assignment(lazy, sensitive_features=groups),
        lambda: metrics.frechet_distance(lazy, groups, sensitive_features=groups),
        lambda: metrics.identifiability_score(lazy, sensitive_features=groups),
        lambda: audit(lazy, groups, sensitive_features=groups),
    ]
    if not isinstance(estimator, FairKMeans):
        calls.append(lambda: estimator.fit(lazy, sensitive_features=groups))
    for call in calls:
        with pytest.raises(TypeError, match="Dask collection"):
            call()

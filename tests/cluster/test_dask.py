import logging
import pickle

import dask
import dask.array as da
import dask.dataframe as dd
import joblib
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from dask.callbacks import Callback
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GridSearchCV

from skfair import metrics
from skfair.cluster import FairKMeans, fair_assignment
from skfair.datasets import make_fair_blobs
from skfair.exceptions import MissingSensitiveFeaturesWarning
from skfair.inspection import audit
from skfair.model_selection import GroupsFromColumns
from tests.estimators import DEFAULTS, name
from tests.oracles import violation

pytestmark = pytest.mark.xdist_group("dask")
# With None, the scheduler would still serve HTTP on port 8787.
ANY_PORT = "127.0.0.1:0"


@pytest.fixture(scope="module")
def _client():
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": ANY_PORT}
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


def test_the_scheduler_sees_one_task_for_each_key(on_cluster, blobs, caplog):
    X, groups = (da.from_array(part, 120) for part in blobs)
    logger = logging.getLogger("distributed.scheduler")
    logger.addHandler(caplog.handler)
    labels = FairKMeans(3, n_init=1).fit_predict(X, sensitive_features=groups)
    metrics.balance_score(labels, sensitive_features=groups)
    logger.removeHandler(caplog.handler)
    assert "run_spec" not in caplog.text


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


@pytest.mark.slow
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
    labels = model.predict(rows, sensitive_features=sites, random_state=0)
    assert violation(labels.compute(), groups, 4, delta=0.05) < 1e-6
    assert_array_equal(
        labels.compute(),
        model.predict(
            frame[list("xyz")], sensitive_features=frame["site"], random_state=0
        ),
    )
    assert metrics.proportional_balance_score(labels, sensitive_features=sites) >= 0.95
    assert np.isfinite(
        metrics.fair_frechet_distance(rows, labels, sensitive_features=sites)
    )


@pytest.mark.parametrize("form", ["column", "array", "in memory"])
def test_weights_match_the_local_result(on_cluster, data, form):
    X, groups = data
    weights = np.exp(X[:, 0] / X[:, 0].std() * (groups - 1)).round(1)
    local = FairKMeans(4, delta=0.05, random_state=0)
    local.fit(X, sensitive_features=groups, sample_weight=weights)
    if form == "column":
        frame = pd.DataFrame(X, columns=list("xyz")).assign(site=groups, w=weights)
        lazy = dd.from_pandas(frame, 3)
        rows, sites, given = lazy[list("xyz")], lazy["site"], lazy["w"]
    else:
        rows, sites = da.from_array(X, (7000, 3)), da.from_array(groups, 7000)
        given = da.from_array(weights, 5000) if form == "array" else weights
    model = FairKMeans(4, delta=0.05, random_state=0)
    model.fit(rows, sensitive_features=sites, sample_weight=given)

    labels = model.labels_.compute()
    table = pd.crosstab(labels, groups, weights, aggfunc="sum").to_numpy()
    even = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    assert np.maximum(0.95 * even - table, table - even / 0.95).max() <= weights.max()
    cost = weights @ ((X - model.cluster_centers_[labels]) ** 2).sum(axis=1)
    assert model.inertia_ == pytest.approx(cost)
    assert cost == pytest.approx(local.inertia_, rel=1e-3)
    assert model.score(rows, sample_weight=given) == pytest.approx(
        local.score(X, sample_weight=weights), rel=1e-2
    )


def test_groups_from_the_columns_of_a_frame(table):
    model = GroupsFromColumns(FairKMeans(3, random_state=0), "sex")
    lazy = dd.from_pandas(table, 4)
    assert_array_equal(model.fit(lazy).predict(lazy), model.fit(table).predict(table))


def test_unknown_groups_match_the_local_result(table):
    table["sex"] = table["sex"].where(table["key"] > 0)
    model = FairKMeans(3, missing_groups="ignore", random_state=0)
    found, expected = (
        np.asarray(
            model.fit_predict(frame[["x", "y"]], sensitive_features=frame["sex"])
        )
        for frame in (dd.from_pandas(table, 4), table)
    )
    assert_array_equal(found, expected)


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


@pytest.fixture
def table(blobs):
    X, groups = blobs
    frame = pd.DataFrame(X[:, :2], columns=["x", "y"])
    return frame.assign(sex=groups, key=np.arange(len(X)) % 7)


def fit(X, groups):
    return FairKMeans(3, delta=0.1, random_state=0).fit(X, sensitive_features=groups)


def assert_labels_line_up(lazy, groups=None):
    model = fit(lazy[["x", "y"]], lazy["sex"] if groups is None else groups)
    rows = lazy.compute()
    expected = fit(rows[["x", "y"]], rows["sex"]).labels_
    assert_array_equal(model.labels_.compute(), expected)


KEYS = pd.DataFrame({"key": range(7), "more": 1.0})
SHUFFLES = {
    "shuffle": lambda f: f.shuffle("key"),
    "merge": lambda f: f.merge(dd.from_pandas(KEYS, 2), broadcast=False),
    "broadcast": lambda f: f.merge(dd.from_pandas(KEYS, 2), broadcast=True),
    "sort_values": lambda f: f.sort_values("key"),
    "set_index": lambda f: f.set_index("key"),
}


@pytest.mark.parametrize("method", ["p2p", "disk", "tasks"])
@pytest.mark.parametrize("step", SHUFFLES)
def test_shuffled_frames_are_refused(table, step, method):
    with dask.config.set({"dataframe.shuffle.method": method}):
        lazy = SHUFFLES[step](dd.from_pandas(table, 4))
        for call in (
            lambda: fit(lazy[["x", "y"]], lazy["sex"]),
            lambda: fit(lazy[["x", "y"]].values, lazy["sex"].values),
            lambda: metrics.balance_score(
                lazy["x"] > 0, sensitive_features=lazy["sex"]
            ),
        ):
            with pytest.raises(ValueError, match=r"from a shuffle.*persist\(\)"):
                call()


@pytest.mark.parametrize("step", ["merge", "sort_values"])
def test_a_persisted_shuffle_lines_up(on_cluster, table, step):
    lazy = SHUFFLES[step](dd.from_pandas(table, 4)).persist()
    assert_labels_line_up(lazy)
    with pytest.raises(ValueError, match="column of the Dask frame"):
        fit(lazy[["x", "y"]], table["sex"].to_numpy())


STEPS = {
    "lookup": lambda f: f.merge(KEYS, how="left"),
    "repartition": lambda f: f.repartition(partition_size="3kB"),
    "categorize": lambda f: f.categorize(["sex"]),
    "loc": lambda f: f.loc[20:220],
}


@pytest.mark.parametrize("step", STEPS)
def test_steps_that_keep_the_order_line_up(table, step):
    assert_labels_line_up(STEPS[step](dd.from_pandas(table, 4)))


def test_groups_in_memory_beside_a_sorted_frame(table):
    table = table.sample(frac=1, random_state=0)
    lazy, sex = dd.from_pandas(table, 4), table["sex"]
    assert_labels_line_up(lazy)
    assert_labels_line_up(lazy, sex.sort_index())
    for groups in (sex.to_numpy(), da.from_array(sex.to_numpy())):
        with pytest.raises(ValueError, match="from_pandas sorts"):
            fit(lazy[["x", "y"]], groups)
    with pytest.raises(ValueError, match="index of sensitive_features differs"):
        fit(lazy[["x", "y"]], sex)
    assert_labels_line_up(dd.from_pandas(table, 4, sort=False), sex.to_numpy())


@pytest.mark.parametrize(
    "form", [np.array, list, pa.array, lambda column: {"sex": column}]
)
def test_any_form_of_groups_beside_a_frame(table, form):
    assert_labels_line_up(dd.from_pandas(table, 4), form(table["sex"].to_numpy()))


def test_only_the_used_parquet_columns_are_read(table, tmp_path):
    dd.from_pandas(table.assign(notes="text"), 4).to_parquet(tmp_path)
    lazy, seen = dd.read_parquet(tmp_path), set()

    def note(key, result, *state):
        seen.update(getattr(result, "columns", ()))

    with Callback(posttask=note):
        fit(lazy[["x", "y"]], lazy["sex"])
    assert {"x", "y"} <= seen <= {"x", "y", "sex"}
    assert_labels_line_up(lazy[lazy["key"] > 1])
    assert_labels_line_up(lazy.persist())
    with pytest.raises(ValueError, match="Persist the whole frame"):
        fit(lazy[["x", "y"]].persist(), lazy["sex"])


def test_bad_columns_of_a_frame_are_named(table):
    lazy = dd.from_pandas(table.assign(day=pd.Timestamp("2020"), notes="text"), 4)
    for column in ("day", "notes"):
        with pytest.raises(ValueError, match=f"the columns '{column}'"):
            fit(lazy[["x", column]], lazy["sex"])
    model = fit(lazy[["x", "y"]], lazy["sex"])
    with pytest.raises(ValueError, match="lacks the columns 'sex'"):
        model.predict(lazy[["x", "y"]], sensitive_features=lazy["key"]).compute()


def test_a_frame_without_groups_and_labels_with_noise(table):
    lazy = dd.from_pandas(table, 4)
    with pytest.warns(MissingSensitiveFeaturesWarning):
        model = fit(lazy[["x", "y"]], None)
    assert_array_equal(model.labels_.compute(), model.predict(table[["x", "y"]]))
    found, expected = (
        metrics.GroupCounts(frame["key"] - 1, sensitive_features=frame["sex"])
        for frame in (lazy, table)
    )
    assert_array_equal(found.counts, expected.counts)
    assert_array_equal(found.noise, expected.noise)

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from benchmarks.stream import adult, drifted, worst_miss
from skfair.cluster import FairKMeans, OnlineAssigner
from skfair.datasets import make_fair_blobs
from skfair.exceptions import InfeasibleConstraintsError
from tests.estimators import PREDICTING, name
from tests.oracles import violation
from tests.pickles import modules_named

X, _, GROUPS = make_fair_blobs(1200, groups=[3, 2, 1], group_shift=6, random_state=0)


def fit(rows=X, groups=GROUPS, **settings):
    return FairKMeans(4, n_init=2, random_state=0, **settings).fit(
        rows[:400], sensitive_features=groups[:400]
    )


@pytest.mark.parametrize("order", ["random", "by column", "by group"])
@pytest.mark.parametrize(
    "rules", [{}, {"delta": 0.05}, {"min_impact_ratio": 0.95}], ids=str
)
def test_running_totals_stay_near_the_bounds(rules, order):
    keys = {"random": np.zeros(1200), "by column": X[:, 0], "by group": GROUPS}[order]
    rows, groups = (a[np.argsort(keys, stable=True)] for a in (X + 1, GROUPS))
    stream, labels = fit(**rules).stream(), []
    for end in range(20, 1201, 20):
        part = slice(end - 20, end)
        labels.extend(stream.assign(rows[part], sensitive_features=groups[part]))
        spelled = rules or {"min_impact_ratio": 0.8}
        missed = violation(labels, groups[:end], 4, **spelled)
        assert missed == pytest.approx(stream.max_violation_, abs=1e-6)
        assert missed < 3
    assert_array_equal(stream.counts_, pd.crosstab(groups, np.array(labels)))
    assert_array_equal(stream.sizes_, np.bincount(labels))


@pytest.mark.parametrize(
    "rules",
    [{"min_balance": 0.3}, {"delta": 0.3, "bounds": {0: (0.45, 0.55)}}],
    ids=str,
)
def test_fixed_bounds_hold(rules):
    stream = fit(**rules).stream()
    missed = violation(stream.assign(X, sensitive_features=GROUPS), GROUPS, 4, **rules)
    assert missed == pytest.approx(stream.max_violation_, abs=1e-6)
    assert missed < 3


@pytest.mark.parametrize("drift", ["none", "one group moves"])
@pytest.mark.usefixtures("real_data")
def test_adult_costs_little_more_than_a_batch(drift):
    train, train_groups, *test = adult("sex")
    model = FairKMeans(10, delta=0.05, random_state=0)
    model.fit(train, sensitive_features=train_groups)
    rows, groups = drifted(*test, drift)
    costs, each = model.transform(rows) ** 2, np.arange(len(rows))
    labels = model.stream().assign(rows, sensitive_features=groups)
    batch = model.assign(rows, sensitive_features=groups)
    assert worst_miss(labels, groups, 0.05) < 3
    assert costs[each, labels].sum() < 1.03 * costs[each, batch].sum()


def test_identical_rows_are_split():
    rows = np.c_[GROUPS, X[:, 0] > 0] * 1.0
    labels = fit(rows, delta=0.1).stream().assign(rows, sensitive_features=GROUPS)
    assert violation(labels, GROUPS, 4, delta=0.1) < 3


def test_capacities_are_never_passed():
    sizes, places = [50, 100, 150, 200], [0, 30, 40, 50]
    stream = fit(size_max=sizes, counts={2: (0, places)}).stream()
    last = np.flatnonzero(GROUPS == 2)[:121]
    with pytest.raises(
        InfeasibleConstraintsError, match=r"row 120 of this call.*counts"
    ):
        stream.assign(X[last], sensitive_features=GROUPS[last])
    assert not stream.sizes_.any()
    rows = np.r_[last[:120], np.flatnonzero(GROUPS < 2)[:380]]
    stream.assign(X[rows], sensitive_features=GROUPS[rows])
    assert_array_equal(stream.sizes_, sizes)
    assert_array_equal(stream.counts_[2], places)
    with pytest.raises(InfeasibleConstraintsError, match="size_max"):
        stream.assign(X[0], sensitive_features=0)


def test_a_blind_model_refuses_to_stream():
    with pytest.raises(ValueError, match="cannot be group-blind"):
        fit(group_blind=True, delta=0.5).stream()


def test_lower_limits_are_not_promised():
    with pytest.warns(UserWarning, match="cannot promise size_min"):
        fit(size_min=50).stream()


def test_refusals_pickles_and_later_fits_change_nothing():
    model = fit()
    expected = model.stream().assign(X[:200], sensitive_features=GROUPS[:200])
    stream = model.stream()
    model.set_params(n_clusters=2, delta=0.5).fit(-X, sensitive_features=GROUPS)
    first = [
        stream.assign(row, sensitive_features=group)
        for row, group in zip(X[:100], GROUPS, strict=False)
    ]
    for row, group, fault in [
        ([np.nan, 0], 0, "NaN"),
        ([1e200, 0], 0, "too large"),
        ([0, 0, 0], 0, "3 features"),
        (["north", 0], 0, "could not convert"),
        ([0, 0], 7, "unseen in fit: 7"),
        ([0, 0], np.nan, "missing"),
        ([0, 0], None, "decides by group"),
        (X[:2], [0, 7], "unseen in fit: 7"),
    ]:
        with pytest.raises(ValueError, match=fault):
            stream.assign(row, sensitive_features=group)
    stored = pickle.dumps(stream)
    assert modules_named(stored) == {"skfair.cluster"}
    rest = pickle.loads(stored).assign(X[100:200], sensitive_features=GROUPS[100:200])
    assert_array_equal([*first, *rest], expected)
    with pytest.raises(ValueError, match="by a newer skfair"):
        stream.__setstate__(stream.__getstate__() | {"_format_version": 99})


def test_threads_lose_no_row():
    stream = fit(size_max=300).stream()
    with ThreadPoolExecutor(4) as pool:
        parts = pool.map(
            lambda i: stream.assign(X[i::200], sensitive_features=GROUPS[i::200]),
            range(200),
        )
        assert_array_equal(np.bincount(np.concatenate(list(parts))), [300] * 4)
    assert_array_equal(stream.counts_.sum(axis=1), np.bincount(GROUPS))


@pytest.mark.parametrize("container", [sparse.csr_matrix, sparse.csr_array])
def test_one_sparse_row_takes_its_group_alone(container):
    rows = container(X)
    model = fit(rows)
    expected = model.stream().assign(rows[:30], sensitive_features=GROUPS[:30])
    stream = model.stream()
    labels = [stream.assign(rows[i], sensitive_features=GROUPS[i]) for i in range(30)]
    assert_array_equal(np.ravel(labels), expected)


def test_a_table_of_one_row_takes_an_unknown_group_alone():
    groups = np.where(np.arange(len(X)) % 10, GROUPS, np.nan)
    stream = fit(groups=groups, missing_groups="ignore").stream()
    assert stream.assign(X[:1], sensitive_features=np.nan).shape == (1,)
    with pytest.raises(ValueError, match=r"7.*fit"):
        stream.assign(X[:1], sensitive_features=7)


def test_one_row_in_any_form():
    frame = pd.DataFrame(X, columns=["x", "y"])
    groups = pd.DataFrame({"sex": np.where(GROUPS, "f", "m"), "old": X[:, 0] > 0})
    model = fit(frame, groups)
    expected = model.stream().assign(frame[:30], sensitive_features=groups[:30])
    forms = [
        lambda table, i: table.iloc[i],
        lambda table, i: table.iloc[[i]],
        lambda table, i: dict(table.iloc[i, ::-1]),
        lambda table, i: tuple(table.iloc[i]),
        lambda table, i: [table.iloc[i].tolist()],
        lambda table, i: pl.DataFrame([table.iloc[i].to_dict()]),
    ]
    for form in forms:
        stream = model.stream()
        labels = [
            stream.assign(form(frame, i), sensitive_features=form(groups, i))
            for i in range(30)
        ]
        assert_array_equal(np.ravel(labels), expected)
    assert type(stream.assign(X[0], sensitive_features=("f", True))) is int
    with pytest.raises(ValueError, match="feature names should match"):
        stream.assign({"x": 0, "z": 0}, sensitive_features=("f", True))
    with pytest.raises(ValueError, match="lacks the columns 'old'"):
        stream.assign(X[0], sensitive_features={"sex": "f", "age": True})
    with pytest.raises(ValueError, match="index of sensitive_features differs"):
        stream.assign(frame[:1], sensitive_features=groups[1:2])


def test_unseen_combinations_and_unknown_groups_count_where_they_can():
    groups = np.array([("a", "x"), ("a", "y"), ("b", "x")], object)[GROUPS]
    stream = fit(groups=groups, missing_groups="ignore").stream()
    for group in ("b", "y"), (None, None), ("a", "x"):
        stream.assign(X[0], sensitive_features=group)
    totals = dict(zip(stream.groups_, stream.counts_.sum(axis=1), strict=True))
    assert stream.sizes_.sum() == 3
    assert {group for group, total in totals.items() if total} == {
        ("a", "x"), (0, "a"), (0, "b"), (1, "x"), (1, "y"),
    }  # fmt: skip


def test_probabilities_add_up_to_expected_counts():
    chances = pd.DataFrame(0.1 + 0.7 * np.eye(3)[GROUPS], columns=list("abc"))
    stream = fit(groups=chances, delta=0.05).stream()
    labels = stream.assign(X, sensitive_features=chances)
    table = chances.groupby(labels).sum()
    assert stream.counts_ == pytest.approx(table.to_numpy().T)
    assert (table - 0.95 * np.outer(table.sum(axis=1), chances.mean()) > -3).all().all()


def test_capacities_need_no_groups():
    stream = FairKMeans(4, size_max=100, random_state=0).fit(X[:400]).stream()
    labels = [stream.assign(X[0]) for _ in range(400)]
    assert_array_equal(np.bincount(labels), [100] * 4)


@pytest.mark.parametrize(
    "estimator", [e for e in PREDICTING if hasattr(e, "stream")], ids=name
)
def test_every_estimator_with_bounds_streams(estimator, blobs):
    rows, groups = blobs
    with pytest.raises(NotFittedError):
        OnlineAssigner(estimator)
    model = clone(estimator).fit(rows, sensitive_features=groups)
    stream = model.stream()
    first = stream.assign(rows[0], sensitive_features=groups[0])
    labels = [first, *stream.assign(rows[1:], sensitive_features=groups[1:])]
    assert stream.max_violation_ < 3
    assert violation(labels, groups, 3, min_balance=0.3) < 3

import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans

from skfair.cluster import FairKMeans, fair_assignment
from skfair.inspection import AuditReport, audit
from tests.inspection.tables import audit_counts


def test_audit_of_an_unfair_and_a_fair_clustering(blobs):
    X, groups = blobs
    plain = KMeans(3, random_state=0).fit(X)
    report = audit(X, plain.labels_, sensitive_features=groups)
    assert "In 3 of 3 clusters" in str(report)
    assert report.summary["identifiability"] > 0.95
    costs = cdist(X, plain.cluster_centers_, "sqeuclidean")
    fair = fair_assignment(costs, sensitive_features=groups).labels
    cost = sum(
        ((X[fair == j] - X[fair == j].mean(axis=0)) ** 2).sum() for j in set(fair)
    )
    assert report.summary["extra cost if fair"] == pytest.approx(
        cost / plain.inertia_ - 1
    )
    # delta=0.1 keeps every impact ratio above 0.81.
    for fitted, audited in (0.2, 0.2), (0.1, "auto"):
        fair = fair_assignment(costs, sensitive_features=groups, delta=fitted).labels
        report = audit(X, fair, sensitive_features=groups, delta=audited)
        assert report.status == "pass"
        assert report.verdict.startswith("Every group")


@pytest.mark.parametrize(
    ("counts", "delta", "status"),
    [
        ([[600, 400], [400, 600]], "auto", "fail"),
        ([[600, 400], [400, 600]], 0.2, "pass"),
        ([[556, 444], [444, 556]], "auto", "inconclusive"),
        ([[5600, 4400], [4400, 5600]], 0.1, "fail"),
        ([[500, 400], [400, 500]], "auto", "pass"),
        ([[6, 4], [4, 6]], "auto", "inconclusive"),
        ([[7], [3]], "auto", "pass"),
        ([[7, 3]], "auto", "pass"),
    ],
)
def test_status_by_hand(counts, delta, status):
    assert audit_counts(counts, delta=delta).status == status


@pytest.mark.parametrize("delta", ["auto", 0.2])
@pytest.mark.parametrize(("size", "n_groups"), [(10, 2), (4, 2), (5, 10), (10, 50)])
def test_total_segregation_fails(size, n_groups, delta):
    counts = size * np.eye(n_groups, dtype=int)[np.arange(250) % n_groups]
    report = audit_counts(counts, delta=delta)
    assert report.status == "fail"
    assert report.overall_p_value < 1e-6


def test_a_minority_dropped_as_noise_fails():
    report = audit_counts([[2250, 205]] * 4, noise=[0, 180])
    assert report.summary["impact ratio"] == pytest.approx(0.82)
    assert report.status == "fail"
    assert report.findings == [
        "The noise holds 18.0% of 1 and 0.0% of 0: an impact ratio of 0.00."
    ]
    assert audit_counts([[2250, 205]] * 4, noise=[2000, 180]).status == "pass"


def test_a_rare_group_hides_no_gap_between_large_ones():
    report = audit_counts([[700, 1000, 2], [4300, 4000, 1]])
    assert report.findings == [
        "Cluster 0 holds 14.0% of 0 and 20.0% of 1: an impact ratio of 0.70."
    ]
    assert report.cells["too few"].tolist() == [False, False, True] * 2


def test_a_rare_group_is_judged_where_the_evidence_is_strong():
    report = audit_counts([[100, 4], [9900, 0]])
    assert report.status == "fail"
    assert not report.cells["too few"][:2].any()


def test_a_miss_of_under_one_row_never_fails(blobs):
    lone_row_in_a_tiny_cluster = [[2, 1], [30_000, 1]]
    rare_groups_rounded_down = [[20] + [0] * 50] * 20 + [[600] + [20] * 50]
    for counts in lone_row_in_a_tiny_cluster, rare_groups_rounded_down:
        assert audit_counts(counts).status == "inconclusive"
    X, groups = blobs[0], np.where(np.arange(240) < 3, 2, blobs[1])
    model = FairKMeans(20, delta=0.2, random_state=0)
    labels = model.fit_predict(X, sensitive_features=groups)
    report = audit(None, labels, sensitive_features=groups, delta=0.2)
    assert report.status == "inconclusive"


@pytest.mark.parametrize("seed", range(20))
def test_pass_means_that_every_pair_keeps_the_rule(seed):
    rng = np.random.default_rng(seed)
    counts = rng.integers([50, 50, 3, 3], [56, 56, 5, 5], (2, 4))
    rates = counts / counts.sum(axis=0)
    holds = (rates.min(axis=1) >= 0.8 * rates.max(axis=1)).all()
    assert (audit_counts(counts).status == "pass") == holds


def test_each_column_is_judged_alone_and_in_its_intersections():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.choice(["x", "y"], (4000, 2)), columns=["sex", "race"])
    labels = rng.random(4000) < np.where(frame.sex == frame.race, 0.3, 0.7)
    report = audit(None, labels, sensitive_features=frame)
    assert report.status == "fail"
    assert all(line.startswith("By sex and race: ") for line in report.findings)
    assert list(report.by_column) == ["sex", "race"]
    for name, cells in report.by_column.items():
        rates = pd.crosstab(labels, frame[name], normalize="columns")
        assert_allclose(cells["selection rate"], rates.to_numpy().ravel())
        assert not cells["out of bounds"].any()


def test_the_repair_moves_the_fewest_rows():
    counts = np.array([[30, 5], [10, 25]])
    report = audit_counts(counts, delta=0.2)
    totals, moves = counts.sum(axis=0), []
    for first in itertools.product(range(1, 40), range(1, 30)):
        table = np.array([first, totals - first])
        ratios = table / table.sum(axis=1, keepdims=True) / (totals / totals.sum())
        if ratios.min() >= 0.8 - 1e-9 and ratios.max() <= 1.25 + 1e-9:
            moves.append(np.abs(first - counts[0]).sum())
    assert report.summary["rows moved if fair"] == pytest.approx(min(moves) / 70)


def test_a_large_repair_is_estimated_from_a_sample(monkeypatch):
    counts = [[30_000, 5000], [10_000, 25_000]]
    estimate = audit_counts(counts).summary["rows moved if fair"]
    monkeypatch.setattr("skfair.inspection._repair._MOST_ROWS", 70_000)
    exact = audit_counts(counts).summary["rows moved if fair"]
    assert estimate == pytest.approx(exact, abs=1e-3)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_the_repair_does_not_turn_other_labels_into_k_means(container):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 2))
    rings = np.linalg.norm(X, axis=1) > 1.2
    groups = rng.random(2000) < np.where(rings, 0.62, 0.38)
    summary = audit(container(X), rings, sensitive_features=groups).summary
    assert 0 < summary["rows moved if fair"] < 0.1
    assert 0 <= summary["extra cost if fair"] < 0.01


def test_reference_shows_who_was_moved_whatever_the_names():
    groups = list("aaaabbbb")
    reference, labels = [1, 1, 0, -1, 0, 0, -1, 1], [5, 5, 7, -1, 7, 5, 7, -1]
    report = audit(None, labels, sensitive_features=groups, reference=reference)
    assert report.groups["moved"].to_dict() == {"a": 0, "b": 0.75}
    with pytest.raises(ValueError, match="reference has length 2"):
        audit(None, labels, sensitive_features=groups, reference=[0, 1])


@pytest.mark.parametrize(
    "groups", [[0] * 6, pd.DataFrame({"a": [0, 1] * 3, "b": list("xxxyyy")})]
)
def test_audit_of_tiny_data(groups):
    report = audit(np.ones((6, 2)), [0, 0, 0, 1, 1, -1], sensitive_features=groups)
    assert "6 rows (1 of them noise)" in str(report)
    assert report.verdict in report._repr_html_()


def test_reports_pickle_and_those_of_0_1_0_open():
    report = audit_counts([[60, 20], [30, 70]], noise=[5, 6], delta=0.2)
    assert str(pickle.loads(pickle.dumps(report))) == str(report)
    old = AuditReport.__blank__()
    names = "summary", "clusters", "groups", "delta", "alpha"
    cells = report.cells.loc[:3, :"out of bounds"]
    old.__setstate__({name: getattr(report, name) for name in names} | {"cells": cells})
    assert_array_equal(old.cells, report.cells)
    assert report.verdict in str(old)

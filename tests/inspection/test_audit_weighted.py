"""The audit with weights, with probabilities, and with rows of unknown group."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

from skfair.cluster import FairKMeans
from skfair.inspection import audit


@pytest.fixture
def survey(blobs):
    X, groups = blobs
    rng = np.random.default_rng(0)
    labels = np.where(rng.random(len(X)) < 0.5, groups, rng.integers(3, size=len(X)))
    return X, labels, groups, rng.integers(4, size=len(X))


def test_whole_weights_give_the_figures_of_repeated_rows(survey):
    X, labels, groups, weights = survey
    before = np.roll(labels, 1)
    found = audit(
        X, labels, sensitive_features=groups, sample_weight=weights, reference=before
    )
    X, labels, groups, before = (
        part.repeat(weights, axis=0) for part in (X, labels, groups, before)
    )
    expected = audit(X, labels, sensitive_features=groups, reference=before)
    columns = ["rows", "selection rate", "impact ratio", "fewest permitted"]
    assert_allclose(found.cells[columns], expected.cells[columns])
    assert_allclose(found.groups, expected.groups)
    for name in "impact ratio", "balance", "KL error", "largest violation":
        assert found.summary[name] == pytest.approx(expected.summary[name])
    name = "rows moved if fair"
    assert found.summary[name] == pytest.approx(expected.summary[name], abs=0.02)
    # The copies are no further evidence.
    assert (found.cells["effective rows"] < expected.cells["rows"]).all()
    assert f"{(weights > 0).sum()} rows that stand for {weights.sum()}" in str(found)


@pytest.mark.parametrize("delta", ["auto", 0.1])
@pytest.mark.parametrize("scale", [1e-3, 1e4])
def test_the_scale_of_the_weights_changes_no_result(survey, scale, delta):
    X, labels, groups, weights = survey
    columns = ["p-value", "impact ratio low", "out of bounds", "too few"]
    for plain, scaled in (None, np.full(len(X), scale)), (weights, scale * weights):
        expected, found = (
            audit(X, labels, sensitive_features=groups, sample_weight=w, delta=delta)
            for w in (plain, scaled)
        )
        assert_frame_equal(found.cells[columns], expected.cells[columns])
        assert found.status == expected.status == "fail"
        for name in "normalised FFD", "extra cost if fair":
            assert found.summary[name] == pytest.approx(expected.summary[name], 0.02)


def test_weights_can_reveal_a_gap_that_the_rows_hide():
    labels, groups = np.tile([0, 1], 1000), np.repeat(["a", "b"], 1000)
    weights = np.where((labels == 0) & (groups == "a"), 3, 1)
    assert audit(None, labels, sensitive_features=groups).status == "pass"
    report = audit(None, labels, sensitive_features=groups, sample_weight=weights)
    assert report.status == "fail"


def test_a_weighted_fit_passes_its_weighted_audit(survey):
    X, _, groups, weights = survey
    given = {"sensitive_features": groups, "sample_weight": weights}
    model = FairKMeans(3, random_state=0).fit(X, **given)
    assert audit(X, model.labels_, **given).status == "pass"


@pytest.mark.parametrize("n_columns", [1, 2])
def test_rows_of_unknown_group_are_left_out(survey, n_columns):
    X, labels, groups, _ = survey
    frame = pd.DataFrame({"sex": groups, "site": np.arange(len(X)) % 2})
    frame, known = frame.iloc[:, :n_columns], np.arange(len(X)) % 5 > 0
    labels = np.where(known, labels, 7)  # a cluster that holds no known row
    expected = audit(X[known], labels[known], sensitive_features=frame[known])
    frame = frame.astype("Int64").where(pd.Series(known), axis=0)
    found = audit(X, labels, sensitive_features=frame, missing_groups="ignore")
    assert_frame_equal(found.cells, expected.cells, check_dtype=False)
    assert found.summary == pytest.approx(expected.summary)
    assert "48 rows of unknown group are left out" in found.to_html()
    with pytest.raises(ValueError, match="missing_groups='ignore'"):
        audit(X, labels, sensitive_features=frame)


def test_probabilities_are_judged_by_expected_counts(survey):
    X, labels, groups, weights = survey
    doubt = np.random.default_rng(0).uniform(0, 0.2, len(X))
    chances = pd.DataFrame({"a": abs(groups - doubt), "b": 1 - abs(groups - doubt)})
    chances.iloc[:10] = np.nan
    report = audit(
        X,
        labels,
        sensitive_features=chances,
        sample_weight=weights,
        missing_groups="ignore",
        reference=labels,
    )
    expected = chances.mul(weights, axis=0).groupby(labels).sum()
    assert_allclose(report.cells["rows"], expected.to_numpy().ravel())
    assert report.n_unknown == 10
    assert report.status == "fail"
    assert not report.groups["moved"].any()
    assert "expected counts" in " ".join(str(report).split())

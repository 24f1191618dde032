"""With several columns of groups, a row that lacks one still counts in the others."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from skfair.cluster import FairAnticlustering, FairKMeans
from skfair.inspection import CompositionDisplay, audit
from skfair.metrics import max_violation

IGNORE = {"missing_groups": "ignore"}


def pupils(seed=0, n_rows=600, unsaid=0.5):
    """X follows sex, which nearly all gave; many gave no income."""
    rng = np.random.default_rng(seed)
    is_girl = rng.random(n_rows) < 0.5
    people = pd.DataFrame(
        {
            "sex": np.where(is_girl, "F", "M"),
            "income": rng.choice(["low", "high"], n_rows),
        }
    )
    gaps = rng.random((n_rows, 2)) < [unsaid / 10, unsaid]
    return rng.normal(size=(n_rows, 2)) + np.outer(is_girl, [4, 0]), people.mask(gaps)


def least_ratio(labels, column):
    rates = pd.crosstab(np.asarray(labels), column.to_numpy(), normalize="columns")
    return (rates.min(axis=1) / rates.max(axis=1)).min()


@pytest.mark.parametrize("intersectional", [True, False])
def test_each_column_keeps_the_rule_among_those_who_gave_it(intersectional):
    X, people = pupils()
    model = FairKMeans(3, intersectional=intersectional, random_state=0, **IGNORE)
    model.fit(X, sensitive_features=people)
    assert model.max_violation_ == 0
    for name in people:
        assert least_ratio(model.labels_, people[name]) >= 0.8 - 1e-9


def test_shares_are_of_those_who_gave_the_column():
    X, people = pupils()
    model = FairKMeans(3, delta=0.05, random_state=0, **IGNORE)
    labels = model.fit_predict(X, sensitive_features=people)
    for name in people:
        shares = pd.crosstab(labels, people[name], normalize="index")
        ratios = shares / people[name].value_counts(normalize=True)
        assert 0.95 - 1e-9 <= ratios.min(axis=None) <= ratios.max(axis=None) <= 1 / 0.95
    assert max_violation(labels, sensitive_features=people, delta=0.05, **IGNORE) == 0


@pytest.mark.parametrize("unsaid_in_fit", [0, 0.5])
def test_new_rows_with_gaps_are_fair(unsaid_in_fit):
    X, people = pupils(n_rows=3000, unsaid=unsaid_in_fit)
    model = FairKMeans(2, delta=0.02, random_state=0, **IGNORE)
    model.fit(X, sensitive_features=people)
    X, people = pupils(1, 3000)
    labels = model.predict(X, sensitive_features=people)
    assert least_ratio(labels, people["sex"]) > 0.85
    labels = model.assign(X, sensitive_features=people)
    assert least_ratio(labels, people["sex"]) > 0.92

    stream = model.stream()
    counts = pd.crosstab(stream.assign(X, sensitive_features=people), people["sex"])
    even = np.outer(counts.sum(axis=1), counts.sum()) / counts.sum(axis=None)
    assert (0.98 * even - counts).max(axis=None) < 3


def test_a_lazy_frame_keeps_each_column_too():
    X, people = pupils()
    lazy = dd.from_pandas(people.assign(x=X[:, 0], y=X[:, 1]), 3)
    rows, given = lazy[["x", "y"]], {"sensitive_features": lazy[["sex", "income"]]}
    model = FairKMeans(2, random_state=0, **IGNORE).fit(rows, **given)
    assert least_ratio(model.labels_, people["sex"]) >= 0.8 - 1e-9
    assert least_ratio(model.predict(rows, **given), people["sex"]) > 0.75


def test_teams_spread_each_column():
    X, people = pupils()
    teams = FairAnticlustering(10, max_iter=50, random_state=0, **IGNORE)
    labels = teams.fit_predict(X, sensitive_features=people)
    for name in people:
        assert np.ptp(pd.crosstab(labels, people[name]), axis=0).max() <= 1


def test_checks_see_unfairness_among_the_rows_with_gaps():
    X, people = pupils()
    is_whole = people.notna().all(axis=1)
    by_lot = people.groupby(["sex", "income"]).cumcount() % 2
    labels = np.where(is_whole, by_lot, 2 * (people["sex"] == "F")).astype(int)
    given = {"sensitive_features": people, **IGNORE}
    assert max_violation(labels, **given) > 10
    CompositionDisplay.from_predictions(labels, **given)

    report = audit(X, labels, **given)
    assert report.status == "fail"
    assert not report.cells["out of bounds"].any()
    assert report.summary["largest violation"] > 10
    assert "except from the columns that they have" in report.to_html()
    assert "'F'" in str(report)
    expected = pd.crosstab(labels, people["sex"]).to_numpy().ravel()
    assert_allclose(report.by_column["sex"]["rows"], expected)

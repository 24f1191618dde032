"""Weights, unknown groups and blind rules, through wrappers, searches and curves."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skfair.cluster import FairKMeans, FairKMedian, FairletClustering
from skfair.metrics import impact_ratio_score, impact_ratio_scorer
from skfair.model_selection import (
    GroupsFromColumns,
    StratifiedByGroupKFold,
    tradeoff_curve,
)


@pytest.fixture
def people():
    """`x` tells much of the group, and the weights are uneven by group and by `z`."""
    rng = np.random.default_rng(0)
    sex = rng.integers(2, size=1500)
    X = rng.normal(size=(len(sex), 3)) + np.outer(sex, [2, 0, 0])
    frame = pd.DataFrame(X, columns=list("xyz")).assign(sex=sex)
    return frame, np.exp(X[:, 2] * (sex - 0.5))


def least_impact_ratio(labels, groups, weights):
    rates = pd.crosstab(labels, groups, weights, aggfunc="sum", normalize="columns")
    return (rates.min(axis=1) / rates.max(axis=1)).min()


def k_means(**options):
    return FairKMeans(3, n_init=1, random_state=0, **options)


@pytest.mark.parametrize("routed", [False, True])
def test_weights_reach_each_step_and_the_scorer(people, routed):
    frame, weights = people
    with config_context(enable_metadata_routing=routed):
        scaler = StandardScaler()
        if routed:
            scaler.set_fit_request(sample_weight=True)
        model = GroupsFromColumns(make_pipeline(scaler, k_means()), "sex")
        scoring = {"fair": impact_ratio_scorer}
        search = GridSearchCV(model, {}, scoring=scoring, refit="fair", cv=2)
        best = search.fit(frame, sample_weight=weights).best_estimator_
        by_cost = GridSearchCV(model, {}, cv=2).fit(frame, sample_weight=weights)
        train, test = next(KFold(2).split(frame))
        model.fit(frame.iloc[train], sample_weight=weights[train])
    mean = np.average(frame[list("xyz")], axis=0, weights=weights)
    assert_allclose(best.estimator_[0].mean_, mean)
    assert least_impact_ratio(best.labels_, frame["sex"], weights) > 0.79

    new, weights = frame.iloc[test], weights[test]
    assert search.cv_results_["split0_test_fair"][0] == pytest.approx(
        least_impact_ratio(model.predict(new), new["sex"].to_numpy(), weights)
    )
    assert by_cost.cv_results_["split0_test_score"][0] == pytest.approx(
        -weights @ model.transform(new).min(axis=1) ** 2
    )
    weights = weights**2
    labels = model.assign(new, sample_weight=weights)
    assert least_impact_ratio(labels, new["sex"].to_numpy(), weights) > 0.78


def test_weights_that_only_a_scaler_would_take_are_refused(people):
    model = make_pipeline(StandardScaler(), FairletClustering(3))
    with pytest.raises(TypeError, match=r"FairletClustering\.fit takes no sample_w"):
        GroupsFromColumns(model, "sex").fit(people[0], sample_weight=people[1])


def test_a_weighted_curve(people):
    frame, weights = people
    curve = tradeoff_curve(
        GroupsFromColumns(FairKMeans(3, random_state=0), "sex"),
        frame,
        sample_weight=weights,
        param_name="estimator__min_impact_ratio",
        param_range=[0.3, 0.9],
        fairness=impact_ratio_score,
    )
    labelings = [model.labels_ for model in curve.estimators]
    expected = [least_impact_ratio(one, frame["sex"], weights) for one in labelings]
    assert_allclose(curve.fairness, expected)
    assert_allclose(curve.fairness, [0.3, 0.9], atol=0.02)
    plain = KMeans(3, n_init=10, random_state=0)
    plain.fit(frame[list("xyz")], sample_weight=weights)
    assert curve.plain_cost == pytest.approx(plain.inertia_, rel=0.01)


@pytest.mark.parametrize(
    "model",
    [
        k_means(counts={1: (100, 400)}),
        k_means(min_if_present={1: 5}),
        k_means(fixed_centers=[[0, 0, 0]]),
        FairKMedian(3, medoids=True, n_init=1, random_state=0),
    ],
    ids=["counts", "min_if_present", "fixed_centers", "medoids"],
)
def test_curves_under_other_rules(people, model):
    frame = people[0][:600]
    curve = tradeoff_curve(
        GroupsFromColumns(model, "sex"),
        frame,
        param_name="estimator__delta",
        param_range=[0.05, 0.2, 0.5],
    )
    assert (np.diff(curve.costs) <= 0).all()
    assert curve.fairness[0] > curve.fairness[-1]


@pytest.mark.parametrize("columns", [["sex"], ["f", "m"]])
def test_unknown_groups_in_searches_and_curves(people, columns):
    frame, _ = people
    frame["sex"] = frame["sex"].where(frame.index % 10 > 0)
    frame["m"] = 0.05 + 0.8 * frame["sex"] + 0.1 * frame["y"].rank(pct=True)
    frame = frame.assign(f=1 - frame["m"])[[*"xyz", *columns]]
    model = GroupsFromColumns(k_means(missing_groups="ignore"), columns)
    folds = StratifiedByGroupKFold(3, columns=columns)
    assert (
        cross_val_score(model, frame, scoring=impact_ratio_scorer, cv=folds).min() > 0.6
    )
    curve = tradeoff_curve(
        model,
        frame,
        param_name="estimator__min_impact_ratio",
        param_range=[0.5, 0.9],
        fairness=impact_ratio_score,
    )
    assert_allclose(curve.fairness, [0.5, 0.9], atol=0.02)


def blind():
    model = k_means(group_blind=True, proxy=LogisticRegression())
    return make_pipeline(StandardScaler(), model)


def test_a_routed_search_predicts_from_X_alone(people, routing):
    X, sex = people[0][list("xyz")], people[0]["sex"]
    grid = {"fairkmeans__min_impact_ratio": [0.2, 0.9]}
    search = GridSearchCV(blind(), grid, scoring=impact_ratio_scorer, cv=2)
    labels = search.fit(X, sensitive_features=sex).predict(X)
    assert search.best_index_ == 1
    assert least_impact_ratio(labels, sex, np.ones(len(X))) > 0.8


def test_a_wrapped_blind_model_needs_no_column_of_groups(people):
    frame, X = people[0], people[0][list("xyz")]
    model = GroupsFromColumns(blind(), "sex")
    grid = {"estimator__fairkmeans__group_blind": [False, True]}
    search = GridSearchCV(
        model, grid, scoring=impact_ratio_scorer, cv=2, refit=lambda results: 1
    )
    assert_array_equal(search.fit(frame).predict(X), search.best_estimator_.labels_)
    assert_array_equal(search.predict(frame), search.predict(X))
    assert search.cv_results_["mean_test_score"].min() > 0.6
    apart = impact_ratio_scorer(search, X, sensitive_features=frame["sex"])
    assert apart == impact_ratio_scorer(search, frame)
    with pytest.raises(ValueError, match="no column 'sex'"):
        search.best_estimator_.fit(X)


def test_blind_beside_aware_on_a_curve(people):
    # With `z` too, either rule can avoid `x`, and their costs differ only by chance.
    X, sex = people[0][list("xy")], people[0]["sex"]
    given = {"sensitive_features": sex, "fairness": impact_ratio_score}
    model = blind().set_params(fairkmeans__n_init=5)
    both = tradeoff_curve(
        model,
        X,
        param_name="fairkmeans__group_blind",
        param_range=[False, True],
        **given,
    )
    assert both.fairness.min() > 0.75
    assert 0.1 < both.extra_costs[0] < both.extra_costs[1] - 0.05
    curve = tradeoff_curve(
        model,
        X,
        param_name="fairkmeans__min_impact_ratio",
        param_range=[0.4, 0.8],
        **given,
    )
    assert curve.costs[0] < curve.costs[1] == pytest.approx(both.costs[1])
    assert curve.plain_cost == pytest.approx(both.plain_cost)


def test_an_index_out_of_line_is_refused_although_a_transformer_drops_it(people):
    frame, weights = people
    X, sex, weights = frame[list("xyz")], frame["sex"], pd.Series(weights)
    pipeline = make_pipeline(StandardScaler(), FairKMeans(3, random_state=0))
    model = GroupsFromColumns(pipeline, "sex").fit(frame, sample_weight=weights)
    for method in model.assign, model.score, model.fit:
        with pytest.raises(ValueError, match="index of sample_weight"):
            method(frame, sample_weight=weights[::-1])
    with pytest.raises(RuntimeError, match="index of sensitive_features"):
        impact_ratio_scorer(model.estimator_, X, sensitive_features=sex[::-1])
    with pytest.raises(ValueError, match="index of sensitive_features"):
        tradeoff_curve(
            pipeline,
            X,
            sensitive_features=sex[::-1],
            param_name="fairkmeans__delta",
            param_range=[0.1],
        )

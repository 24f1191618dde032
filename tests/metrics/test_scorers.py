import multiprocessing

import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score, cross_validate
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from skfair import metrics
from skfair.cluster import FairFrechetClustering, FairKMeans
from skfair.datasets import make_fair_blobs
from skfair.exceptions import ScoringError
from skfair.metrics import balance_scorer, ffd_scorer
from skfair.model_selection import StratifiedByGroupKFold

SCORERS = {
    name: getattr(metrics, name)
    for name in metrics.__all__
    if name.endswith("_scorer") and "make" not in name
}
GRID = {"fairkmeans__delta": [0.95, 0.05]}


def pipeline():
    return make_pipeline(StandardScaler(), FairKMeans(3, random_state=0))


def test_multi_metric_search_in_parallel(blobs, routing):
    X, groups = blobs
    scoring = {"balance": balance_scorer, "ffd": ffd_scorer}
    search = GridSearchCV(
        pipeline(), GRID, scoring=scoring, refit="balance", cv=2, n_jobs=2
    )
    search.fit(X, sensitive_features=groups)
    assert search.best_index_ == 1
    model = search.best_estimator_
    expected = metrics.fair_frechet_distance(
        model[0].transform(X),
        model[-1].labels_,
        sensitive_features=groups,
        normalize=True,
    )
    assert ffd_scorer(search, X, sensitive_features=groups) == -expected


@pytest.mark.parametrize("estimator", [KMeans(3, random_state=0), pipeline()])
def test_every_scorer_cross_validates(estimator, blobs, routing):
    X, groups = blobs
    results = cross_validate(
        estimator,
        X,
        X[:, 0] > 0,
        scoring=SCORERS,
        cv=KFold(2),
        params={"sensitive_features": groups},
    )
    assert all(np.isfinite(results[f"test_{name}"]).all() for name in SCORERS)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_search_without_routing_stops(blobs, n_jobs):
    search = GridSearchCV(
        FairKMeans(3), {"delta": [0.1, 0.2]}, scoring=balance_scorer, n_jobs=n_jobs
    )
    with pytest.raises(ScoringError, match="enable_metadata_routing=True"):
        search.fit(blobs[0], sensitive_features=blobs[1])


def balance_less_cost(model, X):
    return 2 * balance_scorer(model, X) + np.float64(model.score(X))


def both_in_a_dict(model, X):
    return {"cost": model.score(X), "balance": balance_scorer(model, X)}


SEVERAL = {"balance": balance_scorer, "ffd": ffd_scorer}


@pytest.mark.parametrize("error_score", [np.nan, "raise"])
@pytest.mark.parametrize(
    "scoring", [balance_scorer, SEVERAL, balance_less_cost, both_in_a_dict]
)
def test_any_scoring_without_groups_stops(blobs, scoring, error_score):
    options = {"scoring": scoring, "error_score": error_score}
    search = GridSearchCV(KMeans(), {"n_clusters": [2, 3]}, refit=False, **options)
    with pytest.raises(ScoringError, match="enable_metadata_routing=True"):
        search.fit(blobs[0])
    with pytest.raises(ScoringError, match="enable_metadata_routing=True"):
        cross_validate(KMeans(2), blobs[0], **options)


def test_several_scorers_without_groups_stop_in_parallel(blobs):
    with pytest.raises(ScoringError, match="enable_metadata_routing=True"):
        cross_validate(KMeans(2), blobs[0], scoring=SEVERAL, n_jobs=2)


def test_a_direct_call_raises_with_its_cause(blobs):
    with pytest.raises(ScoringError, match="no sensitive_features") as caught:
        balance_scorer(KMeans(2).fit(blobs[0]), blobs[0])
    assert isinstance(caught.value.__cause__, ValueError)


def test_the_error_reaches_the_caller_of_a_pool(blobs):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        result = pool.apply_async(
            cross_val_score, (KMeans(2), blobs[0]), {"scoring": balance_scorer}
        )
        with pytest.raises(ScoringError, match="enable_metadata_routing=True"):
            result.get(timeout=120)


@pytest.mark.filterwarnings("ignore:.*without sensitive_features")
def test_swapped_in_estimator_without_groups_stops(blobs, routing):
    search = GridSearchCV(
        Pipeline([("model", KMeans(3))]),
        {"model": [FairKMeans(3)]},
        scoring=balance_scorer,
    )
    with pytest.raises(ScoringError, match="fitted without sensitive_features"):
        search.fit(blobs[0], sensitive_features=blobs[1])


def test_missing_groups_score_worst_but_still_rank(blobs):
    X, groups = blobs
    fair = FairKMeans(3, random_state=0).fit(X, sensitive_features=groups)
    assert (
        balance_scorer(fair, X[groups == 0], sensitive_features=groups[groups == 0])
        == 0
    )
    two, six = (
        ffd_scorer(KMeans(k, random_state=0).fit(X), X, sensitive_features=groups)
        for k in (2, 6)
    )
    assert -np.inf < six < two < ffd_scorer(fair, X, sensitive_features=groups)


def test_misspelt_option_is_refused():
    with pytest.raises(TypeError, match="normalise"):
        metrics.make_fairness_scorer(metrics.frechet_distance, normalise=True)


@pytest.mark.slow
def test_search_on_adult_picks_fairness(real_data, routing):
    X, _, groups, _ = real_data("Adult full").sample(6000)
    model = make_pipeline(
        StandardScaler(), FairFrechetClustering(2, max_epochs=5, random_state=0)
    )
    grid = {"fairfrechetclustering__fairness_weight": [0, 1]}
    search = GridSearchCV(model, grid, scoring=ffd_scorer, cv=2, refit=False)
    assert search.fit(X, sensitive_features=groups).best_index_ == 1


@pytest.mark.parametrize(
    "name", ["balance", "impact_ratio", "proportional_balance", "kl", "ffd"]
)
def test_a_rare_group_does_not_make_the_first_candidate_win(name, routing):
    X, _, groups = make_fair_blobs(900, group_shift=12, random_state=0)
    groups[:3] = 2  # one row in each fold, so every candidate has a balance of 0
    search = GridSearchCV(
        FairKMeans(4, random_state=0),
        {"delta": [0.95, 0.05]},
        scoring=getattr(metrics, f"{name}_scorer"),
        cv=StratifiedByGroupKFold(3),
    )
    assert search.fit(X, sensitive_features=groups).best_params_ == {"delta": 0.05}

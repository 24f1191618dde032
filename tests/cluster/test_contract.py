"""What every estimator promises."""

import pickle
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import get_config
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks
from sklearn.utils.validation import check_is_fitted

from skfair.cluster import (
    FairAnticlustering,
    FairKMedian,
    FairletClustering,
    FairSpectralClustering,
    SociallyFairKMeans,
)
from skfair.datasets import make_fair_blobs
from skfair.exceptions import MissingSensitiveFeaturesWarning
from skfair.metrics import proportional_balance_score
from tests.estimators import ALL, CENTER_BASED, DEFAULTS, is_deep, name, predicts
from tests.pickles import modules_named

every = pytest.mark.parametrize("estimator", ALL, ids=name)
each_kind = pytest.mark.parametrize("estimator", DEFAULTS, ids=name)
no_groups = pytest.mark.filterwarnings("ignore:.*without sensitive_features")
PAIRWISE = [
    FairSpectralClustering(3, affinity="precomputed", n_init=1, max_iter=1),
    FairKMedian(3, metric="precomputed", n_init=1),
]


def fit(estimator, X, groups, **changes):
    return clone(estimator).set_params(**changes).fit(X, sensitive_features=groups)


def global_state():
    legacy = np.random.get_state()  # noqa: NPY002
    return (
        random.getstate(),
        pickle.dumps(legacy),
        torch.get_rng_state().tolist(),
        get_config(),
    )


def outputs(model, X):
    """What a fitted model has to show, without groups."""
    return model.transform(X) if predicts(model) else model.labels_


@no_groups
@pytest.mark.parametrize(
    "estimator",
    [
        pytest.param(estimator, marks=pytest.mark.slow if is_deep(estimator) else ())
        for estimator in ALL + PAIRWISE
    ],
    ids=name,
)
def test_scikit_learn_checks(estimator):
    results = estimator_checks.check_estimator(estimator, on_fail=None)
    failed = {
        r["check_name"]: r["exception"] for r in results if r["status"] != "passed"
    }
    # That check wants clusters that follow blobs, which is the reverse of teams, and
    # passes rows even to an estimator whose tags ask for a square matrix.
    if isinstance(estimator, FairAnticlustering) or estimator in PAIRWISE:
        del failed["check_clustering"]
    assert failed == {}


@no_groups
@pytest.mark.filterwarnings("ignore:X (does not have valid|has) feature names")
@pytest.mark.parametrize("estimator", list(filter(predicts, DEFAULTS)), ids=name)
@pytest.mark.parametrize(
    "check",
    [
        "get_feature_names_out_error",
        "transformer_get_feature_names_out",
        "transformer_get_feature_names_out_pandas",
        "set_output_transform",
        "set_output_transform_pandas",
        "set_output_transform_polars",
        "global_output_transform_pandas",
    ],
)
def test_feature_name_checks(estimator, check):
    getattr(estimator_checks, f"check_{check}")(type(estimator).__name__, estimator)


@no_groups
@each_kind
def test_column_names_are_checked(estimator):
    check = estimator_checks.check_dataframe_column_names_consistency
    check(type(estimator).__name__, estimator)


@every
def test_fitted_state(estimator, blobs):
    X, groups = blobs
    X.flags.writeable = groups.flags.writeable = False
    before = global_state()
    model = fit(estimator, X, groups)
    assert global_state() == before

    assert set(model.labels_) == {0, 1, 2}
    assert model.groups_.tolist() == [0, 1]
    stored = pickle.dumps(model)
    assert modules_named(stored) == {"skfair.cluster"}
    assert_array_equal(pickle.loads(stored).labels_, model.labels_)
    if not predicts(model):
        return

    labels = model.predict(X, sensitive_features=groups)
    if not isinstance(model, FairletClustering):
        assert_array_equal(labels, model.labels_)
    order = np.random.default_rng(0).permutation(len(X))[:50]
    assert_array_equal(
        model.predict(X[order], sensitive_features=groups[order]), labels[order]
    )
    assert model.score(X) < 0
    assert_array_equal(
        pickle.loads(stored).predict(X, sensitive_features=groups), labels
    )


@pytest.mark.parametrize("estimator", CENTER_BASED, ids=name)
def test_predict_stays_fair_on_new_rows(estimator):
    X, _, groups = make_fair_blobs(6000, groups=[2, 1], group_shift=9, random_state=1)
    model = fit(estimator, X[::2], groups[::2])
    if isinstance(model, SociallyFairKMeans):
        assert_array_equal(model.predict(X), model.transform(X).argmin(axis=1))
        return
    labels = model.predict(X[1::2], sensitive_features=groups[1::2])
    assert proportional_balance_score(labels, sensitive_features=groups[1::2]) > 0.7
    with pytest.raises(ValueError, match=r"search\.best_estimator_\.predict"):
        model.predict(X)
    with pytest.raises(ValueError, match="unseen in fit: 7"):
        model.predict(X[:1], sensitive_features=[7])


@each_kind
def test_fit_without_groups_warns(estimator, blobs):
    warns = pytest.warns(MissingSensitiveFeaturesWarning)
    with nullcontext() if isinstance(estimator, FairAnticlustering) else warns:
        model = clone(estimator).fit(blobs[0])
    assert model.groups_ is None


@each_kind
def test_pipeline_routes_groups(estimator, blobs, routing):
    X, groups = blobs
    pipeline = make_pipeline(StandardScaler(), clone(estimator)).fit(
        X, sensitive_features=groups
    )
    bare = fit(estimator, StandardScaler().fit_transform(X), groups)
    assert_array_equal(pipeline[-1].labels_, bare.labels_)
    if predicts(estimator):
        assert len(pipeline.predict(X, sensitive_features=groups)) == len(X)
        assert pipeline.score(X) < 0


@each_kind
def test_data_frames_match_arrays(estimator, blobs):
    X, groups = blobs
    names, expected = (
        np.array(["femme", "mâle"])[groups],
        fit(estimator, X, groups).labels_,
    )
    for library in pd, pl:
        frame = library.DataFrame(dict(zip("abc", X.T, strict=True)))
        assert_array_equal(
            fit(estimator, frame, library.Series(names)).labels_, expected
        )


@each_kind
def test_refit_leaves_nothing_stale(estimator, blobs):
    X, groups = blobs
    model = fit(estimator, pd.DataFrame(X, columns=list("abc")), groups)
    model.fit(X[:90, :2], sensitive_features=np.arange(90) % 3)
    fresh = fit(estimator, X[:90, :2], np.arange(90) % 3)
    assert vars(model).keys() == vars(fresh).keys()
    assert_allclose(outputs(model, X[:, :2]), outputs(fresh, X[:, :2]))


@each_kind
def test_failed_fit_changes_nothing(estimator, blobs):
    X, groups = blobs
    model = clone(estimator)
    with pytest.raises(ValueError, match="length 3"):
        model.fit(X, sensitive_features=[0, 1, 0])
    with pytest.raises(NotFittedError):
        check_is_fitted(model)
    before = outputs(model.fit(X, sensitive_features=groups), X)
    with pytest.raises(ValueError, match="looks like an ID"):
        model.fit(X[:, :2], sensitive_features=np.arange(len(X)))
    assert_array_equal(outputs(model, X), before)


@each_kind
def test_fits_from_threads_agree(estimator, blobs):
    with ThreadPoolExecutor(3) as pool:
        first, *others = pool.map(lambda _: fit(estimator, *blobs).labels_, range(3))
    for labels in others:
        assert_array_equal(labels, first)


@each_kind
def test_verbose_shows_progress(estimator, blobs, capsys):
    fit(estimator, *blobs)
    assert capsys.readouterr().err == ""
    fit(estimator, *blobs, verbose=1)
    assert "100%" in capsys.readouterr().err


def test_pickles_open_in_a_new_process(blobs, tmp_path):
    X, groups = blobs
    kinds = sorted(filter(predicts, DEFAULTS), key=is_deep)
    models = [fit(estimator, X, groups) for estimator in kinds]
    cases = [(m, m.predict(X, sensitive_features=groups)) for m in models]
    (tmp_path / "models").write_bytes(pickle.dumps((X, groups, cases)))
    script = """
import pickle, sys
X, groups, cases = pickle.load(open("models", "rb"))
for model, labels in cases:
    assert "torch" not in sys.modules or hasattr(model, "max_epochs")
    assert (model.predict(X, sensitive_features=groups) == labels).all()
"""
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == 0

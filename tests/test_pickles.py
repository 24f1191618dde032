import inspect
import lzma
import pickle
import pickletools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

from skfair import cluster, inspection, metrics, model_selection
from skfair.cluster import FairKMeans
from skfair.model_selection import (
    BestFairEnough,
    GroupsFromColumns,
    StratifiedByGroupKFold,
)
from tests.discrete import roles
from tests.pickles import RELEASED, modules_named


# A blind model's proxy is scikit-learn's, which warns in any other version.
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("path", sorted(RELEASED.iterdir()), ids=lambda path: path.name)
def test_models_of_each_release_give_their_old_answers(path):
    X, groups, cases, *calls = pickle.loads(lzma.decompress(path.read_bytes()))
    for stored, method, rows, given, answer in calls:
        assert_allclose(getattr(stored, method)(rows, **given), answer, atol=1e-6)
    for model, labels, transformed in cases:
        costs, found = model._new_costs(X, groups)
        priced = costs.table() + model._rule["prices"][found.codes]
        paid = priced[np.arange(len(X)), labels]
        off_border = (priced <= paid[:, None] + 1e-4).sum(axis=1) == 1
        assert off_border.mean() > 0.9
        new = model.predict(X, sensitive_features=groups)
        assert_array_equal(new[off_border], labels[off_border])
        assert repr(clone(model)) == repr(model)
        assert_allclose(model.transform(X), transformed, atol=1e-2)


def test_splits_of_identical_rows_survive_migration():
    """FairKMeans and VariationalFairClustering, fitted to `roles` by 0.1.0."""
    path = RELEASED.with_name("0.1.0-discrete.pickle.xz")
    X, sex = roles(4000)
    for model in pickle.loads(lzma.decompress(path.read_bytes())):
        labels = model.predict(X, sensitive_features=sex, random_state=0)
        before, now = (
            metrics.impact_ratio_score(one, sensitive_features=sex)
            for one in (model.labels_, labels)
        )
        assert now > before - 0.05
        assert not holds_hashes(model)


def holds_hashes(model):
    return "u8" in [word for _, word, _ in pickletools.genops(pickle.dumps(model))]


def test_a_pickle_holds_only_labels_of_single_rows():
    sizes = []
    for n_rows in 2000, 20_000:
        X, sex = roles(n_rows)
        model = FairKMeans(4, random_state=0).fit(X, sensitive_features=sex)
        assert not holds_hashes(model)
        sizes.append(len(pickle.dumps(model)) - model.labels_.nbytes)
    assert sizes[1] < sizes[0] + 300


def test_a_newer_format_is_refused():
    state = FairKMeans().__getstate__()
    assert state["_format_version"] == 2
    with pytest.raises(ValueError, match="Upgrade skfair"):
        FairKMeans().__setstate__(state | {"_format_version": 3})


@pytest.mark.parametrize("module", [cluster, inspection, metrics, model_selection])
def test_the_source_of_each_public_name_is_found(module):
    for name in module.__all__:
        if not name.endswith("_scorer"):
            assert f" {name}" in inspect.getsource(getattr(module, name))


def test_a_search_names_only_public_paths():
    scorers = {
        name: scorer
        for name, scorer in vars(metrics).items()
        if isinstance(scorer, metrics.FairnessScorer)
    }
    search = GridSearchCV(
        GroupsFromColumns(FairKMeans(), "sex"),
        {},
        scoring=scorers,
        refit=BestFairEnough("kl_scorer", "balance_scorer", 0.4),
        cv=StratifiedByGroupKFold(),
    )
    stored = pickle.dumps(search)
    assert modules_named(stored) == {
        "skfair.cluster",
        "skfair.metrics",
        "skfair.model_selection",
    }
    assert pickle.loads(stored).scoring["kl_scorer"].metric is metrics.kl_fairness_error

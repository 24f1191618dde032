import lzma
import pickle

import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GridSearchCV

from skfair import metrics
from skfair.cluster import FairKMeans
from skfair.model_selection import (
    BestFairEnough,
    GroupsFromColumns,
    StratifiedByGroupKFold,
)
from tests.pickles import RELEASED, modules_named


@pytest.mark.parametrize("path", sorted(RELEASED.iterdir()), ids=lambda path: path.name)
def test_models_of_each_release_give_their_old_answers(path):
    X, groups, cases = pickle.loads(lzma.decompress(path.read_bytes()))
    for model, labels, transformed in cases:
        assert_array_equal(model.predict(X, sensitive_features=groups), labels)
        assert_allclose(model.transform(X), transformed, atol=1e-2)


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

"""Pickles of fitted models. As a script, it stores this release's for later tests."""

import lzma
import pickle
import pickletools
from pathlib import Path

from sklearn.base import clone

import skfair
from skfair.cluster import FairFrechetClustering, VariationalFairClustering
from skfair.datasets import make_fair_blobs
from tests.estimators import DEFAULTS

RELEASED = Path(__file__).parent / "released"


def modules_named(stored):
    words = [word for _, word, _ in pickletools.genops(stored) if isinstance(word, str)]
    return {word for word in words if word.startswith(("skfair", "torch"))}


def store_release():
    X, _, groups = make_fair_blobs(61, 4, group_shift=12, random_state=0)
    X, groups = X.repeat(2, axis=0), groups.repeat(2)  # so that some rows tie
    cases = []
    for estimator in (
        *DEFAULTS,
        VariationalFairClustering(3, objective="ncut", n_neighbors=5, random_state=0),
        FairFrechetClustering(3, image_shape=(2, 2), max_epochs=3, random_state=0),
    ):
        model = clone(estimator).fit(X, sensitive_features=groups)
        labels = model.predict(X, sensitive_features=groups)
        cases.append((model, labels, model.transform(X)))
    path = RELEASED / f"{skfair.__version__}.pickle.xz"
    path.write_bytes(lzma.compress(pickle.dumps((X, groups, cases))))


if __name__ == "__main__":
    store_release()

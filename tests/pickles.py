"""Pickles of fitted models. As a script, it stores this release's for later tests."""

import lzma
import pickle
import pickletools
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.base import clone

import skfair
from skfair import cluster
from skfair.cluster import FairFrechetClustering, FairKMeans, VariationalFairClustering
from skfair.datasets import make_fair_blobs
from skfair.preprocessing import FrechetAligner
from tests.estimators import DEFAULTS, predicts

RELEASED = Path(__file__).parent / "released"


def modules_named(stored):
    words = [word for _, word, _ in pickletools.genops(stored) if isinstance(word, str)]
    return {word for word in words if word.startswith(("skfair", "torch"))}


def calls():
    """Whatever else users store, each with a method, its arguments and its answer."""
    X, _, groups = make_fair_blobs(400, 2, group_shift=3, random_state=0)
    known = {"sensitive_features": groups}
    chance = 0.2 + 0.6 * groups
    likely = {"sensitive_features": pd.DataFrame({"a": chance, "b": 1 - chance})}
    unsaid = {"sensitive_features": np.where(np.arange(400) % 9, groups, np.nan)}

    def fitted(kind, given, **options):
        return kind(3, random_state=0, **options).fit(X, **given)

    stream = fitted(FairKMeans, known).stream()
    stream.assign(X, **known)
    places = cluster.fair_assignment(X**2, size_max=[150, 300], **known)
    for stored, method, rows, given in [
        (fitted(FairKMeans, known, group_blind=True), "predict", X, {}),
        (fitted(FairKMeans, likely), "predict", X, likely),
        (fitted(FairKMeans, unsaid, missing_groups="ignore"), "predict", X, unsaid),
        (fitted(cluster.FairKMedian, known, metric="haversine"), "predict", X, known),
        (FrechetAligner(random_state=0).fit(X, **known), "transform", X, known),
        (places, "predict", X**2, known),
        (stream, "assign", X, known),
    ]:
        given = given | ({"random_state": 0} if method == "predict" else {})
        answer = getattr(pickle.loads(pickle.dumps(stored)), method)(rows, **given)
        yield stored, method, rows, given, answer
    for kind in cluster.FairAnticlustering, cluster.FairSpectralClustering:
        stored = fitted(kind, known)
        yield stored, "__getattribute__", "labels_", {}, stored.labels_


def store_release():
    X, _, groups = make_fair_blobs(61, 4, group_shift=12, random_state=0)
    X, groups = X.repeat(2, axis=0), groups.repeat(2)  # so that some rows tie
    cases = []
    for estimator in (
        *filter(predicts, DEFAULTS),
        VariationalFairClustering(3, objective="ncut", n_neighbors=5, random_state=0),
        FairFrechetClustering(3, image_shape=(2, 2), max_epochs=3, random_state=0),
    ):
        model = clone(estimator).fit(X, sensitive_features=groups)
        labels = model.predict(X, sensitive_features=groups)
        cases.append((model, labels, model.transform(X)))
    path = RELEASED / f"{skfair.__version__}.pickle.xz"
    path.write_bytes(lzma.compress(pickle.dumps((X, groups, cases, *calls()))))


if __name__ == "__main__":
    store_release()

"""Medoids beside brute force, and beside FasterPAM from the package kmedoids."""

from itertools import combinations
from time import process_time

import numpy as np
from kmedoids import fasterpam
from scipy.sparse.csgraph import shortest_path
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits
from sklearn.neighbors import kneighbors_graph

from benchmarks.harness import markdown
from benchmarks.setups import load
from skfair.cluster import FairKMedian, fair_assignment


def timed_fit(X: np.ndarray, groups: np.ndarray, k: int, **parameters):
    start, model = process_time(), FairKMedian(k, random_state=0, **parameters)
    return model.fit(X, sensitive_features=groups).inertia_, process_time() - start


def excess_under_quotas(seed: int) -> float:
    """The cost over the optimum, for 3 or 4 of 30 rows, with 1 or 2 from one group."""
    k, quota, groups = 3 + seed % 2, 1 + seed // 2 % 2, np.arange(30) < 10
    X = np.random.default_rng(seed).normal(size=(30, 2)) + seed % 3 * groups[:, None]
    sets = np.array(list(combinations(range(30), k)))
    least = (
        cdist(X, X)[sets[groups[sets].sum(axis=1) == quota]].min(axis=1).sum(1).min()
    )
    rules = {"delta": None, "center_counts": {True: (quota, quota)}}
    return timed_fit(X, groups, k, **rules)[0] / least - 1


def matrices():
    adult, digits = load("Adult").sample(5000), load_digits()
    yield "Adult", cdist(adult.X, adult.X), adult.groups
    cosine = cdist(digits.data, digits.data, "cosine").clip(0)
    yield "digits, cosine", cosine, digits.target % 3 == 0
    rng = np.random.default_rng(0)
    homes = rng.uniform(size=(2000, 2))
    roads = shortest_path(kneighbors_graph(homes, 5, mode="distance"), directed=False)
    yield "roads", roads, rng.random(2000) < 0.7 * homes[:, 0]


def compare(name: str, D: np.ndarray, groups: np.ndarray, k: int) -> dict:
    start = process_time()
    peer = fasterpam(D, k, random_state=0, n_cpu=1)
    repaired = fair_assignment(D[:, peer.medoids], sensitive_features=groups).cost
    seconds = process_time() - start
    free = timed_fit(D, groups, k, metric="precomputed", delta=None)
    fair = timed_fit(D, groups, k, metric="precomputed")
    return {
        "data": name,
        "rows": len(D),
        "k": k,
        "no bounds, % over FasterPAM": 100 * (free[0] / peer.loss - 1),
        "fair, % over repaired": 100 * (fair[0] / repaired - 1),
        "CPU s": fair[1],
        "FasterPAM and repair, CPU s": seconds,
    }


if __name__ == "__main__":
    excess = np.array([excess_under_quotas(seed) for seed in range(100)])
    print(f"Optimal: {np.mean(excess < 1e-9):.0%}; worst excess: {excess.max():.1%}.")
    print(markdown([compare(*data, k) for data in matrices() for k in (10, 40)]))
    rng = np.random.default_rng(0)
    places = rng.normal([45, 5], [3, 5], (1_000_000, 2))
    north = rng.logistic(places[:, 0], 6) > 47
    rules = {"metric": "haversine", "center_counts": {True: (5, 5)}}
    print(f"A million places: {timed_fit(places, north, 10, **rules)[1]:.1f} CPU s.")

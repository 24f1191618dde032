"""FrechetAligner beside Harmony: what is left of the group, and of everything else.

Each run is saved in results/aligner: delete that to rerun.
"""

from functools import partial
from time import process_time

import numpy as np
from sklearn.cluster import KMeans
from sklearn.neighbors import NearestNeighbors

from benchmarks.deep import SET_ASIDE, class_accuracy, floor, harmony, probe
from benchmarks.harness import markdown, remembered
from benchmarks.setups import Setup, load, split
from skfair.metrics import matched_accuracy_score
from skfair.preprocessing import FrechetAligner

DATA = ["pbmc3", "cell_lines", "fsdd", "penguins", *SET_ASIDE]
METHODS = ["FrechetAligner", "Harmony"]


def align(method: str, fitted: Setup, data: Setup) -> np.ndarray:
    if method == "Harmony":
        return harmony(data.X, data.groups, 0)
    aligner = FrechetAligner(random_state=0)
    aligner.fit(fitted.X, sensitive_features=fitted.groups)
    return aligner.transform(data.X, sensitive_features=data.groups)


def neighbors_kept(data: Setup, Z: np.ndarray) -> float:
    """The share of a row's 15 nearest rows in its group that are still so."""
    kept = []
    for group in range(data.groups.max() + 1):
        before, after = (
            NearestNeighbors(n_neighbors=15)
            .fit(rows[data.groups == group])
            .kneighbors()[1]
            for rows in (data.X, Z)
        )
        kept.extend((before[:, :, None] == after[:, None]).any(axis=2).mean(axis=1))
    return 100 * np.mean(kept)


def compare(name: str, method: str) -> dict[str, float]:
    """Harmony cannot take new rows, so it has seen the 40% that the aligner has not."""
    data, (seen, unseen) = load(name), split(name)
    Z, partly_seen = align(method, data, data), align(method, data.take(seen), data)
    labels = KMeans(data.y.max() + 1, n_init=10, random_state=0).fit_predict(Z)
    return {
        "floor": remembered("aligner", f"{name} floor", partial(floor, data)),
        "AUC, all rows": probe(Z, data.groups),
        "AUC, the 40%": probe(partly_seen[unseen], data.groups[unseen]),
        "class": class_accuracy(Z[seen], data.y[seen], Z[unseen], data.y[unseen]),
        "neighbours kept": neighbors_kept(data, Z),
        "k-means accuracy": 100 * matched_accuracy_score(data.y, labels),
    }


def seconds_at_scale(method: str, n_rows: int = 100_000) -> float:
    """CPU seconds for 50 columns, 15 classes and 20 batches."""
    rng = np.random.default_rng(0)
    y, groups = rng.integers(15, size=n_rows), rng.integers(20, size=n_rows)
    means = rng.normal(0, 1.5, (15, 50))[y] + rng.normal(0, 0.5, (20, 50))[groups]
    data, start = Setup(rng.normal(means), y, groups), process_time()
    align(method, data, data)
    return process_time() - start


if __name__ == "__main__":
    rows = [
        {"data": name, "method": method}
        | remembered("aligner", f"{name} {method}", partial(compare, name, method))
        for name in DATA
        for method in METHODS
    ]
    print(markdown(rows))
    print(markdown([{"method": m, "seconds": seconds_at_scale(m)} for m in METHODS]))

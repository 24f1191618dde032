"""Accuracy, balance and hiding of the deep estimators, beside simpler methods.

Each fit is saved in results/deep: delete that to rerun. Arguments choose data sets by
name, or the checks "Adult" and "weights".
"""

import sys
from functools import partial
from itertools import combinations
from time import process_time

import numpy as np
from harmonypy import run_harmony
from pandas import DataFrame
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.linear_model import Ridge
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score, r2_score
from sklearn.neighbors import KNeighborsClassifier

from benchmarks.harness import markdown, remembered
from benchmarks.setups import Setup, load, split
from skfair.cluster import FairFrechetClustering
from skfair.metrics import balance_score, identifiability_score, matched_accuracy_score

SIMPLE = ["k-means", "centred k-means", "Harmony, k-means"]
TABLES = ["pbmc3", "cell_lines", "fsdd", "sib200", "penguins", "Office-Caltech10"]
SET_ASIDE = ["formants", "crabs", "vowels", "hawks"]
# These have a test split. Of the others, a second fit sees 60% of the rows.
IMAGES = ["MNIST-USPS", "Reverse MNIST"]
# (data, seeds)
CASES = [(name, 3) for name in [*TABLES, "HAR", *SET_ASIDE, "MNIST-USPS"]]
CASES += [("Reverse MNIST", 1)]
LOWER_IS_BETTER = {"probe AUC", "floor", "seconds"}
PROBED_ROWS = 4000


def probe(Z: np.ndarray, groups: np.ndarray) -> float:
    return identifiability_score(Z, sensitive_features=groups, max_samples=PROBED_ROWS)


def floor(data: Setup) -> float:
    """The probe's AUC from the true class alone."""
    return probe(np.eye(data.y.max() + 1)[data.y], data.groups)


def class_accuracy(Z: np.ndarray, y: np.ndarray, new_Z: np.ndarray, new_y: np.ndarray):
    return 100 * KNeighborsClassifier(15).fit(Z, y).score(new_Z, new_y)


def components(X: np.ndarray) -> np.ndarray:
    return PCA(50, random_state=0).fit_transform(X) if X.shape[1] > 50 else X


def harmony(X: np.ndarray, groups: np.ndarray, seed: int) -> np.ndarray:
    batches = DataFrame({"group": groups.astype(str)})
    return run_harmony(X, batches, "group", random_state=seed, verbose=False).Z_corr


def describe(data: Setup, labels: np.ndarray) -> dict[str, float]:
    return {
        "accuracy": 100 * matched_accuracy_score(data.y, labels),
        "NMI": 100 * normalized_mutual_info_score(data.y, labels),
        "balance": balance_score(labels, sensitive_features=data.groups),
    }


def digit_checks(model, data: Setup, Z: np.ndarray) -> dict[str, float]:
    """New rows, what the embedding keeps within a cell, and what samples look like."""
    test = load("MNIST-USPS test")
    labels, test_Z = model.predict(test.X), model.transform(test.X)
    digit_of = np.array(
        [np.bincount(data.y[model.labels_ == j]).argmax() for j in range(10)]
    )
    right = digit_of[labels] == test.y
    cells = 2 * model.labels_ + data.groups
    means = np.array([data.X[cells == cell].mean(axis=0) for cell in range(20)])
    guess = Ridge().fit(Z, data.X - means[cells]).predict(test_Z)
    left = test.X - means[2 * labels + test.groups]
    images, drawn_from = model.sample(1000)
    read_as = (
        KNeighborsClassifier().fit(data.X, data.y).predict(images.astype("float32"))
    )
    return {
        "MNIST test": 100 * right[test.groups == 0].mean(),
        "USPS test": 100 * right[test.groups == 1].mean(),
        "variance kept": 100 * r2_score(left, guess, multioutput="variance_weighted"),
        "samples recognised": 100 * np.mean(read_as == digit_of[drawn_from]),
    }


def run_simple(name: str, method: str, seed: int) -> dict[str, float]:
    """Harmony cannot take new rows, so it sees all, and has no held-out probe."""
    data, (seen, unseen), start = load(name), split(name), process_time()
    Z = components(data.X)
    if method == "centred k-means":
        Z = Z - DataFrame(Z).groupby(data.groups).transform("mean").to_numpy()
    elif method == "Harmony, k-means":
        Z = harmony(Z, data.groups, seed)
    labels = KMeans(data.y.max() + 1, n_init=10, random_state=seed).fit_predict(Z)
    return {
        "seconds": process_time() - start,
        **describe(data, labels),
        "class": class_accuracy(Z[seen], data.y[seen], Z[unseen], data.y[unseen]),
    }


def run_deep(name: str, seed: int) -> dict[str, float]:
    data = load(name)
    model = FairFrechetClustering(
        int(data.y.max()) + 1, image_shape=data.image_shape, random_state=seed
    )
    start = process_time()
    model.fit(data.X, sensitive_features=data.groups)
    result = {
        "seconds": process_time() - start,
        **describe(data, model.labels_),
        "confidence": 100 * model.predict_proba(data.X).max(axis=1).mean(),
    }
    if name in IMAGES:
        test = load(f"{name} test")
    else:
        data, test = map(data.take, split(name))
        model.fit(data.X, sensitive_features=data.groups)
    Z, test_Z = model.transform(data.X), model.transform(test.X)
    result["class"] = class_accuracy(Z, data.y, test_Z, test.y)
    result["probe AUC"] = probe(test_Z, test.groups)
    result["floor"] = remembered("deep", f"{name} floor", partial(floor, test))
    return result | (digit_checks(model, data, Z) if name == "MNIST-USPS" else {})


def adult_stability() -> dict[str, float]:
    """How well three seeds agree on six clusters, and how evenly two split the rows."""
    data = load("Adult mixed")

    def cluster(n_clusters: int, seed: int) -> np.ndarray:
        model = FairFrechetClustering(n_clusters, random_state=seed)
        return model.fit_predict(data.X, sensitive_features=data.groups)

    pairs = combinations([cluster(6, seed) for seed in range(3)], 2)
    return {
        "least ARI": min(adjusted_rand_score(*pair) for pair in pairs),
        "larger of two": np.bincount(cluster(2, 0)).max() / len(data.y),
    }


def probe_at_weight(name: str, weight: float) -> float:
    data, test = map(load(name).take, split(name))
    model = FairFrechetClustering(
        int(data.y.max()) + 1, fairness_weight=weight, random_state=0
    )
    model.fit(data.X, sensitive_features=data.groups)
    return probe(model.transform(test.X), test.groups)


def weight_curve(name: str) -> dict[str, float]:
    return {str(w): probe_at_weight(name, w) for w in (0, 0.01, 0.1, 1, 10)}


def summarize(runs: list[dict[str, float]]) -> dict[str, str]:
    """Each figure as its median, with the worst in brackets."""
    summary = {}
    for key in runs[0]:
        values = [result[key] for result in runs]
        worst = max(values) if key in LOWER_IS_BETTER else min(values)
        digits = 3 if key in ("balance", "probe AUC", "floor") else 1
        summary[key] = f"{np.median(values):.{digits}f}"
        summary[key] += f" ({worst:.{digits}f})" if len(runs) > 1 else ""
    return summary


def main(names: list[str]) -> None:
    rows = []
    for name, n_seeds in CASES:
        methods = {"default": partial(run_deep, name)}
        methods |= {method: partial(run_simple, name, method) for method in SIMPLE}
        for method, run in methods.items() if name in names or not names else []:
            runs = [
                remembered("deep", f"{name} {method} {seed}", partial(run, seed))
                for seed in range(n_seeds)
            ]
            rows.append({"data": name, "method": method, **summarize(runs)})
            print(rows[-1], file=sys.stderr)
    print(markdown(rows))
    if "Adult" in names or not names:
        print(markdown([remembered("deep", "Adult", adult_stability)]))
    if "weights" in names or not names:
        curves = [
            {"data": name}
            | remembered("deep", f"{name} weights", partial(weight_curve, name))
            for name in ("pbmc3", "fsdd")
        ]
        print(markdown(curves))


if __name__ == "__main__":
    main(sys.argv[1:])

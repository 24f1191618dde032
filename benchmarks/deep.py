"""Accuracy, balance and hiding of the deep estimators, beside simpler methods.

Each fit runs in its own process, and is saved in results/deep: delete that to rerun.
Arguments choose data sets by name.
"""

import sys
from functools import partial

import numpy as np
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import normalized_mutual_info_score, r2_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler

from benchmarks.harness import isolated, markdown, peak_megabytes, remembered, seconds
from benchmarks.setups import Setup, load
from skfair.cluster import AdversarialFairClustering, FairFrechetClustering
from skfair.metrics import balance_score, identifiability_score, matched_accuracy_score

DEEP = {
    "default": FairFrechetClustering,
    "delta=0.05": partial(FairFrechetClustering, delta=0.05),
    "delta=0.2": partial(FairFrechetClustering, delta=0.2),
    "fairness_weight=0": partial(FairFrechetClustering, fairness_weight=0),
    'objective="paper"': partial(FairFrechetClustering, objective="paper"),
    "adversarial": AdversarialFairClustering,
}
SIMPLE = ["k-means", "Harmony, k-means"]
# (data, methods, seeds)
CASES = [
    ("Shapes", ["default", "k-means"], 1),
    ("MNIST-USPS, 400 rows", ["default", "k-means"], 3),
    ("HAR", ["default", *SIMPLE], 3),
    ("Office-Caltech10", ["default", *SIMPLE], 3),
    ("MTFL", ["delta=0.2", "k-means"], 3),
    ("Adult full", ["default", "fairness_weight=0"], 3),
    ("MNIST-USPS", ["default"], 3),
    ("Reverse MNIST", ["default"], 3),
    ("MNIST-USPS, unequal", ["default"], 1),
    ("MNIST-USPS", ['objective="paper"', "adversarial", "delta=0.05", *SIMPLE], 3),
    ("MNIST-USPS", ["fairness_weight=0"], 1),
]
LOWER_IS_BETTER = {"probe AUC", "seconds", "MB"}


def fit_simple(data: Setup, method: str, n_clusters: int, seed: int):
    points = PCA(50, random_state=seed).fit_transform(data.X)
    if method != "k-means":
        from harmonypy import run_harmony
        from pandas import DataFrame

        batches = DataFrame({"group": data.groups.astype(str)})
        points = run_harmony(
            points, batches, "group", random_state=seed, verbose=False
        ).Z_corr
    return points, KMeans(n_clusters, n_init=10, random_state=seed).fit_predict(points)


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


def income_accuracy(data: Setup, Z: np.ndarray) -> float:
    Z, split = StandardScaler().fit_transform(Z), 32_561
    classifier = LogisticRegression(max_iter=1000).fit(Z[:split], data.y[:split])
    return 100 * classifier.score(Z[split:], data.y[split:])


def run(name: str, method: str, seed: int) -> dict[str, float]:
    data, found = load(name), {}
    n_clusters = int(data.y.max()) + 1
    if method in SIMPLE:
        time = seconds(
            lambda: found.update(fit=fit_simple(data, method, n_clusters, seed))
        )
        Z, labels = found.pop("fit")
    else:
        model = DEEP[method](
            n_clusters, image_shape=data.image_shape, random_state=seed
        )
        time = seconds(lambda: model.fit(data.X, sensitive_features=data.groups))
        Z, labels = model.transform(data.X), model.labels_
    result = {
        "accuracy": 100 * matched_accuracy_score(data.y, labels),
        "NMI": 100 * normalized_mutual_info_score(data.y, labels),
        "balance": balance_score(labels, sensitive_features=data.groups),
        "seconds": time,
        "MB": peak_megabytes(),
        "probe AUC": identifiability_score(Z, sensitive_features=data.groups),
    }
    if (name, method) == ("MNIST-USPS", "default"):
        result |= digit_checks(model, data, Z)
    if name == "Adult full":
        result["income accuracy"] = income_accuracy(data, Z)
    return result


def summarize(runs: list[dict[str, float]]) -> dict[str, str]:
    """Each figure as its median, with the worst in brackets."""
    summary = {}
    for key in runs[0]:
        values = [result[key] for result in runs]
        worst = max(values) if key in LOWER_IS_BETTER else min(values)
        digits = (
            3 if key in ("balance", "probe AUC") else int(key not in LOWER_IS_BETTER)
        )
        summary[key] = f"{np.median(values):.{digits}f}"
        summary[key] += f" ({worst:.{digits}f})" if len(runs) > 1 else ""
    return summary


def main(names: list[str]) -> None:
    rows = []
    for name, methods, n_seeds in CASES:
        for method in methods if name in names or not names else []:
            runs = [
                remembered(
                    "deep",
                    f"{name} {method} {seed}".replace('"', ""),
                    partial(isolated, run, name, method, seed),
                )
                for seed in range(n_seeds)
            ]
            rows.append({"data": name, "method": method, **summarize(runs)})
            print(rows[-1], file=sys.stderr)
    print(markdown(rows))


if __name__ == "__main__":
    main(sys.argv[1:])

"""Rebuild Tables 1 to 5 and figures 1 to 3 of the paper that defines FFD.

Everything is written to results/paper. Each fit is saved as it ends, so a run that is
interrupted goes on where it stopped. --quick uses small samples and short training.
"""

import argparse
from functools import cache, partial

import numpy as np
from matplotlib import pyplot
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import normalized_mutual_info_score
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from tqdm import tqdm

from benchmarks.harness import RESULTS, markdown
from benchmarks.setups import Setup, load
from skfair import cluster, datasets, metrics
from skfair.inspection import EmbeddingDisplay

PAPER = partial(cluster.FairFrechetClustering, objective="paper")
SHALLOW = {
    "k-means++": partial(KMeans, n_init=1),
    "ScFC": cluster.FairletClustering,
    "ALG": cluster.FairKMedian,
    "VFC": cluster.VariationalFairClustering,
}
DEEP = {
    "DFC": cluster.AdversarialFairClustering,
    "fairoid": cluster.FairoidClustering,
    "paper, no fairness loss": partial(PAPER, fairness_weight=0),
    "paper": PAPER,
    "default": cluster.FairFrechetClustering,
}
DATA = ["MNIST-USPS", "MTFL", "Adult full"]
COMPARED = ["DFC", "paper", "default"]
GAUSSIANS = {
    "CU": datasets.make_unidentifiable_gaussians,
    "CI": datasets.make_identifiable_gaussians,
}


def ffd(Z, labels, groups) -> float:
    """Section 6.1's squared FFD, on points scaled to a largest magnitude of 1."""
    return metrics.fair_frechet_distance(
        Z / np.abs(Z).max(),
        labels,
        sensitive_features=groups,
        squared=True,
        center=False,
        zero_padded=True,
    )


def describe(data: Setup, Z, labels) -> dict[str, float]:
    given = {"sensitive_features": data.groups}
    return {
        "accuracy": metrics.matched_accuracy_score(data.y, labels),
        "gap": metrics.accuracy_gap(data.y, labels, **given),
        "NMI": normalized_mutual_info_score(data.y, labels, average_method="geometric"),
        "balance": metrics.balance_score(labels, **given),
        "FFD²": ffd(Z, labels, data.groups),
    }


def recluster(data: Setup, Z) -> dict[str, float]:
    labels = KMeans(data.y.max() + 1, n_init=10, random_state=0).fit_predict(Z)
    return describe(data, Z, labels)


def classify(data: Setup, Z) -> dict[str, float]:
    train, test = train_test_split(np.arange(len(Z)), test_size=0.3, random_state=0)
    model = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
    y, labels = data.y[test], model.fit(Z[train], data.y[train]).predict(Z[test])
    given = {"sensitive_features": data.groups[test]}
    return {
        "LR accuracy": np.mean(y == labels),
        "LR gap": metrics.accuracy_gap(y, labels, **given),
        "DP": metrics.demographic_parity_difference(y, labels, **given),
        "EOD": metrics.equalized_odds_difference(y, labels, **given),
    }


class Reproduction:
    def __init__(self, quick: bool) -> None:
        self.quick, self.folder = quick, RESULTS / ("paper-quick" if quick else "paper")
        self.folder.mkdir(parents=True, exist_ok=True)
        self.data = cache(self._load)

    def _load(self, name: str) -> Setup:
        if not self.quick:
            return load(name)
        # Quick mode takes MTFL as small pixels, and so needs no pretrained network.
        return load("MTFL pixels" if name == "MTFL" else name).sample(400)

    def fitted(self, name: str, method: str):
        """Return the labels and the points that they lie in."""
        data, path = self.data(name), self.folder / f"{name} {method}.npz"
        if not path.exists():
            model = (SHALLOW | DEEP)[method](int(data.y.max()) + 1, random_state=0)
            if method in DEEP:
                model.set_params(
                    image_shape=data.image_shape, max_epochs=1 if self.quick else 10
                )
            model.fit(
                data.X,
                **(
                    {}
                    if isinstance(model, KMeans)
                    else {"sensitive_features": data.groups}
                ),
            )
            embedding = {"Z": model.transform(data.X)} if method in DEEP else {}
            np.savez(self.folder / "partial.npz", labels=model.labels_, **embedding)
            (self.folder / "partial.npz").replace(path)
        with np.load(path) as saved:
            return saved.get("Z", data.X), saved["labels"]

    def synthetic(self) -> list[dict]:
        rows = []
        figure, axes = pyplot.subplots(2, 2, figsize=(10, 8), layout="constrained")
        for (name, make), pair in zip(GAUSSIANS.items(), axes, strict=True):
            data = Setup(*make(random_state=0))
            rows.append(
                {"data": name, **recluster(data, data.X), **classify(data, data.X)}
            )
            EmbeddingDisplay.from_predictions(
                data.X, data.y, sensitive_features=data.groups, ax=pair
            )
            pair[0].set(ylabel=name, title="By class")
        figure.savefig(self.folder / "figure1.png", dpi=90)
        return rows

    def comparison(self, *names: str) -> list[dict]:
        rows = []
        for name in names:
            data = self.data(name)
            rows.append(
                {
                    "data": name,
                    "method": "true classes",
                    **describe(data, data.X, data.y),
                }
            )
            rows += [
                {"data": name, "method": m, **describe(data, *self.fitted(name, m))}
                for m in SHALLOW | DEEP
            ]
        return rows

    def downstream(self, names: list[str], *tasks) -> list[dict]:
        rows = []
        for name in names:
            for method in COMPARED:
                data, Z = self.data(name), self.fitted(name, method)[0]
                rows.append({"data": name, "embedding": method})
                for task in tasks:
                    rows[-1] |= task(data, Z)
        return rows

    def maps(self, number: int, methods: list[str]) -> None:
        data, size = self.data("MNIST-USPS"), (4.4 * len(methods), 7.5)
        figure, axes = pyplot.subplots(
            2, len(methods), figsize=size, layout="constrained", squeeze=False
        )
        for method, pair in zip(methods, axes.T, strict=True):
            EmbeddingDisplay.from_predictions(
                self.fitted("MNIST-USPS", method)[0],
                data.y,
                max_samples=60 if self.quick else 1024,
                sensitive_features=np.array(["MNIST", "USPS"])[data.groups],
                ax=pair,
            )
            pair[0].set_title("pixels" if method in SHALLOW else method)
        figure.savefig(self.folder / f"figure{number}.png", dpi=70)

    def run(self) -> None:
        for name, method in tqdm(
            [(n, m) for n in DATA for m in SHALLOW | DEEP], "Fitting"
        ):
            self.fitted(name, method)
        tables = [
            self.synthetic(),
            self.comparison("MNIST-USPS", "MTFL"),
            self.downstream(["MNIST-USPS"], recluster),
            self.comparison("Adult full"),
            self.downstream(DATA, recluster, classify),
        ]
        text = "\n".join(
            f"## Table {n}\n\n{markdown(rows)}" for n, rows in enumerate(tables, 1)
        )
        (self.folder / "tables.md").write_text(text, encoding="utf-8")
        self.maps(2, ["k-means++", *COMPARED])
        self.maps(3, ["paper, no fairness loss"])
        print(text, f"The figures are in {self.folder}.", sep="\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    Reproduction(parser.parse_args().quick).run()

"""The shapes of data that the scale benchmark sweeps."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.setups import load
from skfair import cluster
from skfair.datasets import make_fair_blobs


class Cell(NamedTuple):
    rows: int = 50_000
    columns: int = 20
    clusters: int = 10
    groups: int = 2
    delta: float = 0.05
    kind: str = "blobs"

    def __str__(self) -> str:
        changed = {
            k: v for k, v in self._asdict().items() if v != self._field_defaults[k]
        }
        return (
            ", ".join(v if k == "kind" else f"{k} {v:,}" for k, v in changed.items())
            or "base"
        )

    def data(self):
        if self.kind == "Diabetes":
            return load("Diabetes")[::2]
        X, _, groups = make_fair_blobs(
            self.rows,
            self.columns,
            n_clusters=self.clusters,
            groups=np.linspace(1, 2, self.groups),
            group_shift=200 if self.kind == "groups apart" else 10,
            cluster_std=8,
            random_state=0,
        )
        rng = np.random.default_rng(0)
        if self.kind == "heavy tails":
            X *= 1 + rng.pareto(2, (len(X), 1))
        if self.kind == "duplicates":
            drawn = rng.integers(min(300, len(X) // 4), size=len(X))
            X, groups = X[drawn], groups[drawn]
        if self.kind == "data frame":
            return pd.DataFrame(X), pd.Series(groups).astype(str)
        return X.astype(np.float32) if self.kind == "float32" else X, groups

    def estimators(self):
        return {
            "FairKMeans": cluster.FairKMeans(self.clusters, delta=self.delta),
            "FairKMedian": cluster.FairKMedian(self.clusters, delta=self.delta),
            "Fairlet": cluster.FairletClustering(self.clusters),
            "Variational": cluster.VariationalFairClustering(self.clusters),
            "SociallyFair": cluster.SociallyFairKMeans(self.clusters),
        }


SHAPES = [
    Cell(), Cell(rows=200), Cell(rows=5000), Cell(columns=2), Cell(columns=784),
    Cell(clusters=2), Cell(clusters=100), Cell(clusters=200), Cell(groups=10),
    Cell(groups=50), Cell(clusters=100, groups=10), Cell(delta=0.001), Cell(delta=0.5),
    *(Cell(kind=kind) for kind in (
        "float32", "data frame", "heavy tails", "duplicates", "groups apart", "Diabetes"
    )),
]  # fmt: skip
LARGE = [
    *(Cell(10**power, clusters=20) for power in (4, 5, 6, 7)),
    Cell(2_458_285, 25, 20),
]

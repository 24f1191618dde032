"""Other packages on the same data, each in an environment of its own.

The environments are made in results/, because these packages pin other versions of
numpy and torch.
"""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.harness import RESULTS, markdown, remembered, seconds
from benchmarks.setups import load
from benchmarks.shapes import Cell
from skfair.cluster import FairKMeans, VariationalFairClustering
from skfair.metrics import balance_score
from skfair.metrics._geometry import kmeans_cost

SCRIPT = """
import time, numpy as np, threadpoolctl
{imports}
X, groups = np.load("X.npy"), np.load("groups.npy")
threadpoolctl.threadpool_limits(1)
start = time.perf_counter()
labels = {call}
np.savez("out.npz", labels=labels, seconds=time.perf_counter() - start)
"""


def run_peer(requirements: list[str], imports: str, call: str, X, groups):
    home = (RESULTS / f"env-{requirements[0].split('=')[0].split('[')[0]}").resolve()
    python = home / "bin" / "python"
    subprocess.run([sys.executable, "-m", "venv", home], check=True)
    subprocess.run(
        [python, "-m", "pip", "install", "-q", "threadpoolctl", *requirements],
        check=True,
    )
    with tempfile.TemporaryDirectory() as folder:
        np.save(Path(folder, "X"), X)
        np.save(Path(folder, "groups"), groups)
        subprocess.run(
            [python, "-c", SCRIPT.format(imports=imports, call=call)],
            cwd=folder,
            check=True,
        )
        with np.load(Path(folder, "out.npz")) as out:
            return out["labels"], float(out["seconds"])


def compare(
    data: str, X, groups, ours, peer: list[str], imports: str, call: str
) -> list[dict]:
    runs = {peer[0]: run_peer(peer, imports, call, X, groups)}
    time = seconds(partial(ours.fit, X, sensitive_features=groups), 3)
    runs[type(ours).__name__] = ours.labels_, time
    return [
        {
            "data": data,
            "method": method,
            "seconds": time,
            "cost": kmeans_cost(X, labels),
            "balance": balance_score(labels, sensitive_features=groups),
        }
        for method, (labels, time) in runs.items()
    ]


def size_limits() -> list[dict]:
    X, groups = Cell().data()
    limits = {"size_min": 4900, "size_max": 5100}
    return compare(
        "50,000 x 20, sizes 4,900 to 5,100",
        X,
        groups,
        FairKMeans(10, delta=None, random_state=0, **limits),
        ["k-means-constrained"],
        "from k_means_constrained import KMeansConstrained",
        f"KMeansConstrained(10, n_init=1, random_state=0, **{limits}).fit_predict(X)",
    )


def variational() -> list[dict]:
    X, _, groups, _ = load("Adult").sample(5000)
    return compare(
        "5,000 rows of Adult",
        X,
        groups,
        VariationalFairClustering(10, random_state=0),
        ["holisticai[bias]==1.0.14", "scikit-learn<1.10", "torch"],
        "from holisticai.bias.mitigation import VariationalFairClustering as Peer",
        "Peer(10, seed=0).fit(X, groups == 0, groups == 1)"
        ".predict(X, groups == 0, groups == 1)",
    )


if __name__ == "__main__":
    with threadpool_limits(1):
        for task in size_limits, variational:
            print(markdown(remembered("peers", task.__name__, task)), flush=True)

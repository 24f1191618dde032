"""Every estimator, metric and scorer over many shapes of data, beside KMeans.

Arguments choose sections; each cell runs in its own process, and is saved in
results/scale: delete that to rerun.
"""

import inspect
import os
import subprocess
import sys
import tempfile
from functools import partial

import numpy as np
import pandas as pd
from sklearn import config_context
from sklearn.cluster import KMeans
from sklearn.model_selection import GridSearchCV
from threadpoolctl import threadpool_limits

from benchmarks.harness import (
    RESULTS,
    isolated,
    markdown,
    remembered,
    seconds,
    seconds_and_megabytes,
)
from benchmarks.shapes import LARGE, SHAPES, Cell
from skfair import cluster, metrics
from skfair.datasets import make_fair_blobs
from skfair.preprocessing import FrechetAligner


def warm_up(cell: Cell) -> None:
    """Load the compiled kernels, which the section "start" times."""
    kind = "float32" if cell.kind == "float32" else "blobs"
    small = Cell(6000, 3, 3, kind=kind)
    X, groups = small.data()
    for estimator in small.estimators().values():
        estimator.fit(X, sensitive_features=groups)
    KMeans(3).fit(X)


def fits(cell: Cell) -> dict:
    """Seconds to fit, beside KMeans with ten starts, or one on a million rows."""
    warm_up(cell)
    X, groups = cell.data()
    repeats = 5 if len(X) < 1000 else 1
    estimators, row = cell.estimators(), {}
    for name, estimator in estimators.items():
        estimator.set_params(random_state=0)
        row[name], megabytes = seconds_and_megabytes(
            partial(estimator.fit, X, sensitive_features=groups), repeats
        )
        row["MB beyond X"] = max(megabytes, row.get("MB beyond X", 0))
    plain = KMeans(cell.clusters, n_init=1 if cell in LARGE else 10, random_state=0)
    row = {"case": str(cell), "KMeans": seconds(partial(plain.fit, X), repeats), **row}
    row["MB beyond X"] = row.pop("MB beyond X")
    if cell in LARGE and cell.rows < 10**7:
        fair = cluster.fair_assignment(
            plain.transform(X) ** 2, sensitive_features=groups, delta=cell.delta
        )
        row["cost ratio"] = estimators["FairKMeans"].inertia_ / fair.cost
    return row


def methods(n_rows: int) -> list[dict]:
    """Milliseconds for each method of each estimator, on `n_rows` new rows."""
    cell = Cell(max(n_rows, 5000), clusters=20)
    X, groups = cell.data()
    estimators = {
        "KMeans": KMeans(20),
        **cell.estimators(),
        "Ncut": cluster.VariationalFairClustering(20, objective="ncut"),
        "FairFrechet": cluster.FairFrechetClustering(20, max_epochs=1),
        "Adversarial": cluster.AdversarialFairClustering(20, max_epochs=1),
    }
    rows = []
    for name, model in estimators.items():
        fitted, new = ({"sensitive_features": groups[:n]} for n in (5000, n_rows))
        if name == "KMeans":
            fitted = new = {}
        model.set_params(random_state=0).fit(X[:5000], **fitted)
        slow = name in list(estimators)[-3:]
        repeats = 200 if n_rows == 1 else 1 if slow else 9
        calls = {"predict": partial(model.predict, **new), "transform": model.transform}
        if name.startswith("FairKM") and n_rows > 1:
            calls["assign"] = partial(model.assign, **new)
        times = {
            key: 1000 * seconds(partial(call, X[:n_rows]), repeats)
            for key, call in calls.items()
        }
        rows.append({"rows": n_rows, "estimator": name, **times})
    return rows


def searches() -> list[dict]:
    """Seconds for a search of two candidates and two folds."""
    cell = Cell(20_000)
    warm_up(cell)
    X, groups = cell.data()
    deep = {
        kind.__name__: kind(max_epochs=1)
        for kind in (cluster.FairFrechetClustering, cluster.AdversarialFairClustering)
    }
    rows = []
    with config_context(enable_metadata_routing=True):
        for name, model in (
            {"KMeans": KMeans(n_init=10)} | cell.estimators() | deep
        ).items():
            search = GridSearchCV(
                model, {"n_clusters": [5, 10]}, scoring=metrics.balance_scorer, cv=2
            )
            rows.append(
                {
                    "estimator": name,
                    "search": seconds(
                        partial(search.fit, X, sensitive_features=groups)
                    ),
                }
            )
    return rows


def measures() -> list[dict]:
    """Seconds for each metric and scorer on 1,000,000 x 50."""
    from skfair.inspection import audit

    X, y, groups = make_fair_blobs(
        10**6, 50, n_clusters=10, group_shift=25, cluster_std=8, random_state=0
    )
    model = KMeans(10, random_state=0).fit(X[:20_000])
    labels, given = model.predict(X), {"sensitive_features": groups}
    calls = {
        "X.sum(axis=0)": partial(X.sum, axis=0),
        "max_violation": partial(metrics.max_violation, labels, **given),
        "ffd_lower_bound": partial(metrics.ffd_lower_bound, X, labels, **given),
    }
    scorers = {}
    for name in metrics.__all__:
        if isinstance(scorer := getattr(metrics, name), metrics.FairnessScorer):
            name_of_first = next(iter(inspect.signature(scorer.metric).parameters))
            first = {"X": [X], "y_true": [y]}.get(name_of_first, [])
            options = {} if "matched" in name else given
            calls[scorer.metric.__name__] = partial(
                scorer.metric, *first, labels, **options
            )
            scorers[scorer.metric.__name__] = partial(scorer, model, X, y, **given)
    calls["audit"] = partial(audit, X, labels, **given)
    rows = []
    for name, call in calls.items():
        time = seconds(call)
        rows.append(
            {"function": name, "seconds": seconds(call, 5) if time < 0.5 else time}
        )
        rows[-1]["as a scorer"] = seconds(scorers[name]) if name in scorers else None
    return rows


def growth() -> list[dict]:
    """Seconds to fit the estimators that keep their own targets."""
    estimators = {
        "Ncut": cluster.VariationalFairClustering(10, objective="ncut"),
        "FairFrechet": cluster.FairFrechetClustering(10, max_epochs=1),
        "Adversarial": cluster.AdversarialFairClustering(10, max_epochs=1),
    }
    rows = []
    for n_rows in 1000, 30_000, 300_000:  # the first is a warm-up
        X, groups = Cell(n_rows, 5).data()
        times = {
            name: seconds(partial(model.fit, X, sensitive_features=groups))
            for name, model in estimators.items()
        }
        rows.append({"rows": n_rows, **times})
    return rows[1:]


def options(n_rows: int) -> list[dict]:
    """Seconds to fit with each kind of rule, beside KMeans with ten starts."""
    X, groups = Cell(n_rows).data()
    rng, fair = np.random.default_rng(0), cluster.FairKMeans(10)
    places = rng.uniform(1, 1.5, 10) * n_rows // 10
    must, cannot = rng.permutation(n_rows)[: n_rows // 25].reshape(2, -1, 2)
    chance = np.where(groups, 0.8, 0.2) + rng.uniform(-0.15, 0.15, n_rows)
    chances = pd.DataFrame({"a": chance, "b": 1 - chance})
    unsaid = np.where(rng.random(n_rows) < 0.1, np.nan, groups)
    cases = {
        "FairKMeans": (fair, {}),
        "sample_weight": (fair, {"sample_weight": rng.lognormal(0, 0.5, n_rows)}),
        "size_max for each cluster": (cluster.FairKMeans(10, size_max=places), {}),
        "links on 4% of rows": (fair, {"must_link": must, "cannot_link": cannot}),
        "probabilities": (fair, {"sensitive_features": chances}),
        "missing_groups": (
            cluster.FairKMeans(10, missing_groups="ignore"),
            {"sensitive_features": unsaid},
        ),
        "group_blind": (cluster.FairKMeans(10, group_blind=True), {}),
        "medoids": (cluster.FairKMedian(10, medoids=True), {}),
        "FairAnticlustering": (cluster.FairAnticlustering(10), {}),
        "FrechetAligner": (FrechetAligner(), {}),
    }
    if n_rows < 10**5:  # in 20 columns, the search for neighbours is quadratic
        cases["FairSpectralClustering"] = cluster.FairSpectralClustering(10), {}
    plain = KMeans(10, n_init=10, random_state=0)
    rows = [{"fit": "KMeans", f"{n_rows:,} rows": seconds(partial(plain.fit, X))}]
    for name, (model, given) in cases.items():
        given = {"sensitive_features": groups} | given
        fit = partial(model.set_params(random_state=0).fit, X, **given)
        taken = seconds(fit, 3 if n_rows < 10**4 else 1)
        rows.append({"fit": name, f"{n_rows:,} rows": taken})
    return rows


def rules() -> list[dict]:
    """`options` on few rows, which also loads the kernels, and on many."""
    tables = [pd.DataFrame(options(n)).set_index("fit") for n in (2000, 20_000, 10**6)]
    return pd.concat(tables, axis=1).reset_index().to_dict("records")


def threads() -> list[dict]:
    """Median seconds on one thread and on two, taken in turns."""
    X, groups = LARGE[2].data()
    warm_up(LARGE[2])
    fair = cluster.FairKMeans(20, delta=0.05, random_state=0)
    plain = KMeans(20, max_iter=20, random_state=0)
    rows = []
    for model, given in (fair, {"sensitive_features": groups}), (plain, {}):
        times, labels = {1: [], 2: []}, {}
        for n_threads in [1, 2] * 7:
            with threadpool_limits(n_threads):
                times[n_threads].append(seconds(partial(model.fit, X, **given)))
            labels[n_threads] = model.labels_
        one, two = map(np.median, times.values())
        rows.append(
            {
                "estimator": type(model).__name__,
                "one thread": one,
                "two": two,
                "speed-up": one / two,
                "labels that differ": int((labels[1] != labels[2]).sum()),
            }
        )
    return rows


def start() -> list[dict]:
    """Seconds for a first fit beyond importing scikit-learn, cold and then cached."""
    script = """
import time, numpy as np, sklearn.cluster
start = time.perf_counter()
from skfair.cluster import FairKMeans
X = np.random.default_rng(0).normal(size=(1000, 3))
FairKMeans(3, random_state=0).fit(X, sensitive_features=X[:, 0] > 0)
print(time.perf_counter() - start)
"""
    with tempfile.TemporaryDirectory() as cache:
        # Bytecode is cached too, as it is after an ordinary install.
        env = os.environ | {"NUMBA_CACHE_DIR": cache, "PYTHONDONTWRITEBYTECODE": ""}
        first, *later = (
            float(subprocess.check_output([sys.executable, "-c", script], env=env))
            for _ in range(6)
        )
    return [
        {"process": "first", "seconds": first},
        {"process": "later, median of five", "seconds": np.median(later)},
    ]


def plot(rows: list[dict]) -> None:
    from matplotlib import pyplot

    from skfair.inspection._style import look

    table = pd.DataFrame(rows[:4], [cell.rows for cell in LARGE[:4]])
    _, ax = pyplot.subplots(figsize=(6, 4), layout="constrained")
    for position, name in enumerate(["KMeans", *Cell().estimators()]):
        ax.loglog(
            table[name],
            label=name.replace("KMeans", "KMeans, one start") if not position else name,
            **look(position),
        )
    ax.set(xlabel="Rows (20 columns, 20 clusters)", ylabel="Seconds to fit")
    ax.legend()
    ax.figure.savefig(RESULTS / "scale.png", dpi=110)


SECTIONS = {
    "shapes": {str(cell): partial(fits, cell) for cell in SHAPES},
    "large": {str(cell): partial(fits, cell) for cell in LARGE},
    "methods": {str(n_rows): partial(methods, n_rows) for n_rows in (1, 10**6)},
    **{
        task.__name__: {"all": task}
        for task in (rules, searches, measures, growth, threads, start)
    },
}


def main(names: list[str]) -> None:
    for section in names or SECTIONS:
        rows = []
        for name, task in SECTIONS[section].items():
            found = remembered("scale", f"{section} {name}", partial(isolated, task))
            rows += found if isinstance(found, list) else [found]
        print(f"## {section}\n\n{markdown(rows)}", flush=True)
        if section == "large":
            plot(rows)


if __name__ == "__main__":
    main(sys.argv[1:])

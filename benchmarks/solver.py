"""The solver on awkward data, on one thread, beside KMeans(n_init=10) in the same run.

Arguments choose sections: starts, cliffs, mixed, rounding. A number is the first seed.
"""

import signal
import sys
import time
import warnings
from contextlib import suppress
from functools import partial

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from threadpoolctl import threadpool_limits

from benchmarks.harness import markdown, seconds
from benchmarks.setups import load
from benchmarks.shapes import Cell
from skfair import cluster, datasets
from skfair.cluster import FairKMeans, FairKMedian, fair_assignment
from skfair.exceptions import InfeasibleConstraintsError

MOST_SECONDS = 20


def cliff_cases():
    rng, adult = np.random.default_rng(0), load("Adult")
    third = np.r_[[2] * 3, adult.groups[3:]]
    yield "Adult, 3 rows of a third group", FairKMeans(20), adult.X, third
    people = datasets.fetch_adult(subset="train").data
    countries = people.filter(like="native-country").to_numpy().argmax(axis=1)
    yield "Adult by country", FairKMeans(10), adult.X, countries
    batch = rng.choice(200, 100_000, p=rng.dirichlet(np.full(200, 4)))
    X = rng.normal(0, 1.5, (20, 30))[rng.integers(20, size=len(batch))]
    X += rng.normal(0, 0.5, (200, 30))[batch] + rng.normal(size=X.shape)
    yield "100,000 x 30, 200 groups", FairKMeans(20), X, batch
    fives = FairKMeans(800, delta=None, size_min=5, size_max=5)
    yield (
        "4,000 rows in fives",
        fives,
        rng.random((4000, 2)),
        rng.integers(2, size=4000),
    )
    apart = Cell(20_000, 2, 30, 5, kind="groups apart").data()
    yield "20,000 x 2, five groups far apart", FairKMedian(30, delta=0.02), *apart
    yield "Adult", FairKMeans(10, min_balance=0.4894), adult.X, adult.groups


def stopped_in_time(function) -> None:
    """Call `function`, but interrupt it after `MOST_SECONDS`."""

    def stop(*_):
        raise TimeoutError

    signal.signal(signal.SIGALRM, stop)
    signal.alarm(MOST_SECONDS)
    try:
        with suppress(TimeoutError):
            function()
    finally:
        signal.alarm(0)


def beside_kmeans(model, X, groups) -> dict:
    plain = KMeans(model.n_clusters, n_init=10, random_state=0)
    fit = partial(model.set_params(random_state=0).fit, X, sensitive_features=groups)
    fair, usual = seconds(partial(stopped_in_time, fit)), seconds(partial(plain.fit, X))
    return {
        "seconds": fair,
        "x KMeans": fair / usual,
        "cost": getattr(model, "inertia_", None),
        "max_violation_": getattr(model, "max_violation_", None),
    }


def cliffs(_: int) -> list[dict]:
    return [
        {"data": name, "estimator": repr(model), **beside_kmeans(model, X, groups)}
        for name, model, X, groups in cliff_cases()
    ]


def starts(first_seed: int) -> list[dict]:
    """Adult at near-perfect balance beside one and ten starts, as medians of seeds."""
    X, _, groups, _ = load("Adult")
    fair = partial(FairKMeans, 10, min_balance=0.4894)
    rows = []
    for model in KMeans(10), KMeans(10, n_init=10), fair(n_init=1), fair():
        given = {} if isinstance(model, KMeans) else {"sensitive_features": groups}
        runs = []
        for seed in range(first_seed, first_seed + 15):
            fit = partial(model.set_params(random_state=seed).fit, X, **given)
            runs.append((seconds(fit), model.inertia_))
        taken, cost = np.median(runs, axis=0)
        title = repr(model.set_params(random_state=None))
        rows.append({"estimator": title, "seconds": taken, "cost": cost})
    return rows


def draw_shape(seed: int):
    """Return a description, an estimator, rows and groups, awkward in several ways."""
    rng = np.random.default_rng(seed)

    def log_uniform(low, high):
        return round(np.exp(rng.uniform(np.log(low), np.log(high))))

    n_rows, n_columns = log_uniform(300, 100_000), log_uniform(2, 50)
    n_clusters, n_groups = log_uniform(2, min(50, n_rows // 10)), log_uniform(2, 20)
    shares = rng.dirichlet(np.full(n_groups, 3))
    groups = rng.choice(n_groups, n_rows, p=shares)
    kinds = ["rare", "heavy tails", "duplicates", "groups apart"]
    kinds = [kind for kind in kinds if rng.random() < 0.3]
    if "rare" in kinds:
        groups[: log_uniform(1, 3 * n_clusters)] = n_groups
    X = rng.normal(0, rng.uniform(0.5, 4), (n_clusters, n_columns))
    X = X[rng.integers(n_clusters, size=n_rows)] + rng.normal(size=(n_rows, n_columns))
    if "heavy tails" in kinds:
        X *= 1 + rng.pareto(2, (n_rows, 1))
    shift = log_uniform(10, 200) if "groups apart" in kinds else rng.uniform(0, 2)
    X += rng.normal(0, shift, (n_groups + 1, n_columns))[groups]
    if "duplicates" in kinds:
        drawn = rng.integers(log_uniform(3 * n_clusters, n_rows // 2), size=n_rows)
        X, groups = X[drawn], groups[drawn]

    groups = np.unique(groups, return_inverse=True)[1]
    totals, size = np.bincount(groups), n_rows / n_clusters
    share = totals.max() / n_rows
    options = [
        {},
        {"delta": rng.choice([0, 0.02, 0.05, 0.2]).item()},
        {"min_impact_ratio": rng.choice([0.5, 0.8, 0.95]).item()},
        {"min_balance": round(0.8 * totals.min() / totals.max(), 5)},
        {"bounds": {int(totals.argmax()): (0.9 * share, min(1.1 * share, 1))}},
        {"size_min": int(0.8 * size), "size_max": int(1.2 * size) + 1},
        {"size_min": int(size), "size_max": int(size) + 1, "delta": 0.1},
        {"intersectional": bool(rng.integers(2))},
    ]
    bounds = options[rng.integers(len(options))]
    if "intersectional" in bounds:
        groups = np.c_[groups // 2, groups % 2]
    model = [
        *[FairKMeans(n_clusters, **bounds)] * 5,
        *[FairKMedian(n_clusters, **bounds)] * 3,
        cluster.VariationalFairClustering(n_clusters),
        cluster.FairletClustering(n_clusters),
    ][rng.integers(10)]
    title = f"{n_rows:,} x {n_columns}, {len(totals)} groups, {', '.join(kinds)}"
    return title, model, X, groups


def mixed(first_seed: int, n_shapes: int = 300) -> list[dict]:
    """Fits that succeed; bounds that cannot hold are drawn again."""
    fits, seed = [], first_seed
    while len(fits) < n_shapes:
        (_, model, X, groups), seed = draw_shape(seed), seed + 1
        try:
            fits.append(beside_kmeans(model, X, groups) | {"rows": len(X)})
        except InfeasibleConstraintsError:
            continue
    rows = []
    for low, high in (300, 2000), (2000, 15_000), (15_000, 100_001), (300, 100_001):
        own = [(f["seconds"], f["x KMeans"]) for f in fits if low <= f["rows"] < high]
        times, ratios = np.transpose(own)
        rows.append(
            {
                "rows": f"{low:,} to {min(high, 100_000):,}",
                "fits": len(own),
                "over both 10 x KMeans and 1 s": ((ratios > 10) & (times > 1)).sum(),
                "stopped": (times >= MOST_SECONDS).sum(),
                "median x KMeans": np.median(ratios),
                "worst x KMeans": ratios.max(),
                "worst seconds": times.max(),
            }
        )
    return rows


def draw_small_problem(seed: int):
    """Costs, groups and bounds of 40 to 160 rows."""
    rng = np.random.default_rng(seed)
    n_rows, n_clusters, n_groups = rng.integers([40, 2, 2], [161, 9, 5])
    groups = rng.permutation(np.arange(n_rows) % (n_groups + 1) % n_groups)
    X = rng.standard_t(3, (n_rows, 2)) + rng.normal(0, 2, (n_groups, 2))[groups]
    centers = KMeans(n_clusters, n_init=1, random_state=seed).fit(X).cluster_centers_
    size = n_rows / n_clusters
    options = [
        {"min_impact_ratio": 0.8},
        {"delta": 0.2},
        {"delta": 0.1},
        {"min_balance": 0.4},
        {"delta": 0.3, "size_min": int(0.7 * size), "size_max": int(1.3 * size) + 1},
    ]
    return cdist(X, centers, "sqeuclidean"), groups, options[seed % len(options)]


def rounding(first_seed: int, n_problems: int = 100) -> list[dict]:
    """Whole rows beside the proven integer optimum, where no bound is missed."""
    from tests.oracles import whole_row_optimum

    excess, times = [], []
    for seed in range(first_seed, first_seed + n_problems):
        costs, groups, bounds = draw_small_problem(seed)
        start = time.perf_counter()
        result = fair_assignment(costs, sensitive_features=groups, **bounds)
        times.append(time.perf_counter() - start)
        if not result.max_violation and (
            best := whole_row_optimum(costs, groups, time_limit=5, **bounds)
        ):
            excess.append(result.cost / best - 1)
    return [
        {
            "problems": len(excess),
            "% within 0.5%": 100 * np.mean(np.array(excess) <= 0.005),
            "worst, %": 100 * max(excess),
            "median seconds": np.median(times),
            "worst seconds": max(times),
        }
    ]


def warm_up() -> None:
    """Load the compiled kernels."""
    X, groups = Cell(6000, 3, 3, kind="duplicates").data()
    for model in FairKMeans(3), *Cell(clusters=3).estimators().values():
        model.fit(X, sensitive_features=groups)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    sections = {part.__name__: part for part in (starts, cliffs, mixed, rounding)}
    seed = next((int(word) for word in sys.argv[1:] if word.isdigit()), 0)
    with threadpool_limits(1):
        warm_up()
        for name in [word for word in sys.argv[1:] if not word.isdigit()] or sections:
            print(f"## {name}\n\n{markdown(sections[name](seed))}", flush=True)

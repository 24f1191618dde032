"""Cost, fairness and speed on Adult and Bank, on one thread, beside KMeans."""

from functools import partial

import numpy as np
from sklearn.cluster import KMeans
from threadpoolctl import threadpool_limits

from benchmarks.harness import isolated, markdown, peak_megabytes, seconds
from benchmarks.setups import load
from skfair.cluster import (
    FairKMeans,
    FairKMedian,
    FairletClustering,
    SociallyFairKMeans,
    VariationalFairClustering,
    fair_assignment,
)
from skfair.metrics import balance_score, kl_fairness_error
from skfair.model_selection import tradeoff_curve

CASES = [
    ("Adult", FairKMeans, {"min_balance": 0.4894}),
    ("Adult", FairKMeans, {}),
    ("Adult", FairKMeans, {"delta": 0.2}),
    ("Adult L2", FairKMeans, {"min_balance": 0.4894}),
    ("Bank", FairKMeans, {"delta": 0.2}),
    ("Adult", FairKMedian, {"delta": 0.2}),
    ("Adult", FairletClustering, {"min_balance": 0.45}),
    ("Adult", FairletClustering, {"min_balance": 0.49}),
    ("Adult", SociallyFairKMeans, {"n_init": 10}),
    ("Adult", VariationalFairClustering, {}),
    ("Adult", VariationalFairClustering, {"objective": "ncut"}),
    *(
        (
            data,
            VariationalFairClustering,
            {"objective": objective, "fairness_weight": weight},
        )
        for data, usual in [("Adult L2", 9000), ("Bank L2", 6000)]
        for objective, weight in [("kmeans", usual), ("kmedian", usual), ("ncut", 10)]
    ),
]


def measure(name: str, model, **given) -> dict[str, float]:
    """The medians over five seeds, or one run for Ncut, after a warm-up."""
    X, _, groups, _ = load(name)
    if "ncut" not in repr(model):
        model.fit(X, **given)
    runs = []
    for seed in range(1 if "ncut" in repr(model) else 5):
        time = seconds(partial(model.set_params(random_state=seed).fit, X, **given))
        fairness = [
            f(model.labels_, sensitive_features=groups)
            for f in (balance_score, kl_fairness_error)
        ]
        runs.append([model.inertia_, *fairness, time])
    return dict(
        zip(["cost", "balance", "KL", "seconds"], np.median(runs, axis=0), strict=True)
    )


def fits() -> list[dict]:
    plain = {
        name: measure(name, KMeans(10, n_init=10))
        for name in dict.fromkeys(c[0] for c in CASES)
    }
    rows = [
        {"data": name, "estimator": "KMeans(n_init=10)", **found}
        for name, found in plain.items()
    ]
    for name, kind, options in CASES:
        found = measure(name, kind(10, **options), sensitive_features=load(name).groups)
        title = (
            f"{kind.__name__}({', '.join(f'{k}={v!r}' for k, v in options.items())})"
        )
        rows.append({"data": name, "estimator": title, **found})
    return [
        row | {"x KMeans": row["seconds"] / plain[row["data"]]["seconds"]}
        for row in rows
    ]


def fit_memory(X, groups) -> float:
    FairKMeans(10, min_balance=0.4894).fit(X, sensitive_features=groups)
    return peak_megabytes()


def others() -> list[dict]:
    from tests.oracles import full_lp

    X, _, groups, _ = load("Adult")
    costs = KMeans(10, random_state=0).fit_transform(X) ** 2
    given = {"sensitive_features": groups}
    model = FairKMeans(10, delta=0.01, random_state=0)
    deltas = np.geomspace(0.01, 0.6, 10)
    times = {
        "the full LP, by HiGHS": seconds(lambda: full_lp(costs, groups, delta=0.2)),
        "fair_assignment": seconds(
            lambda: fair_assignment(costs, delta=0.2, **given), 5
        ),
        "FairKMeans(delta=0.01)": seconds(lambda: model.fit(X, **given), 5),
        "tradeoff_curve, 10 values of delta": seconds(
            lambda: tradeoff_curve(
                model, X, **given, param_name="delta", param_range=deltas
            ),
            3,
        ),
    }
    return [{"on Adult": name, "seconds": time} for name, time in times.items()]


if __name__ == "__main__":
    peak = isolated(fit_memory, *load("Adult")[::2])
    print(f"Peak memory of a process that fits Adult: {peak:.0f} MB\n")
    with threadpool_limits(1):
        print(markdown(fits()), markdown(others()), sep="\n")

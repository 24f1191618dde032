"""Places, weights and links, on one thread, beside scipy's MILP or the plain fit.

Arguments choose sections: small, schools, weights, teams. A number is the first seed.
"""

import sys
import time
from functools import partial

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.neighbors import NearestNeighbors
from threadpoolctl import threadpool_limits

from benchmarks.harness import isolated, markdown, peak_megabytes, seconds
from benchmarks.setups import load
from benchmarks.shapes import Cell
from skfair.cluster import FairKMeans, fair_assignment
from skfair.exceptions import InfeasibleConstraintsError
from tests.rules import broken_rules, draw_problem, solve_milp


def small(first_seed: int, n_problems: int = 200) -> list[dict]:
    excess, n_broken, n_wrongly_refused, n_refused, times = [], 0, 0, 0, []
    for seed in range(first_seed, first_seed + n_problems):
        costs, rules = draw_problem(seed)
        best, start = solve_milp(costs, 30, **rules), time.perf_counter()
        try:
            result = fair_assignment(costs, **rules)
        except InfeasibleConstraintsError:
            n_refused += 1
            n_wrongly_refused += best.x is not None
            continue
        times.append(time.perf_counter() - start)
        n_broken += bool(broken_rules(result.labels, costs, **rules))
        excess += [result.cost / best.fun - 1] if best.success else []
    return [
        {
            "problems": n_problems,
            "refused": n_refused,
            "refused wrongly": n_wrongly_refused,
            "with a rule broken": n_broken,
            "% within 1%": 100 * np.mean(np.array(excess) <= 0.01),
            "worst, %": 100 * max(excess),
            "median seconds": np.median(times),
        }
    ]


def draw_town(seed: int, n_pupils: int, n_schools: int):
    """Homes, schools and rules. One group's share varies across the town."""
    rng = np.random.default_rng(seed)
    homes, schools = rng.random((n_pupils, 2)), rng.random((n_schools, 2))
    groups = 1 * (rng.random(n_pupils) < 0.3 + 0.15 * np.sin(9 * homes[:, 0]))
    places = rng.uniform(0.7, 1.3, n_schools)
    places = np.ceil(places / places.sum() * n_pupils * 1.15)
    rules = {"bounds": {1: (0.2, 0.4)}, "size_max": places, "delta": None}
    return homes, schools, rules | {"sensitive_features": groups}


def town(seed: int) -> dict:
    homes, schools, rules = draw_town(seed, 3000, 12)
    km = cdist(homes, schools)
    costs = np.where(km <= km.min(axis=1).max() + 0.15, km, np.inf)
    start = time.perf_counter()
    best = solve_milp(costs, 120, **rules)
    usual = time.perf_counter() - start
    solve = partial(fair_assignment, costs, **rules)
    return {
        "work": f"3,000 pupils, 12 schools, seed {seed}",
        "% over the optimum": 100 * (solve().cost / best.fun - 1),
        "seconds": (ours := seconds(solve, 3)),
        "times faster than the MILP": usual / ours,
    }


def country(seed: int) -> dict:
    homes, schools, rules = draw_town(seed, 1_000_000, 500)
    near = NearestNeighbors(n_neighbors=10).fit(schools)
    costs = near.kneighbors_graph(homes, mode="distance")
    with threadpool_limits(1):
        start = time.perf_counter()
        result = fair_assignment(costs, **rules)
    return {
        "work": "1,000,000 pupils, 500 schools, 10 allowed",
        "% over the optimum": f"at most {100 * result.gap:.2g}",
        "seconds": time.perf_counter() - start,
        "peak MB": peak_megabytes(),
    }


def schools(seed: int) -> list[dict]:
    return [town(seed), town(seed + 1), town(seed + 2), isolated(country, seed)]


def weights(seed: int) -> list[dict]:
    adult, rng = load("Adult"), np.random.default_rng(seed)
    data = {
        "Adult": (10, 5, adult.X, adult.groups),
        "1,000,000 x 20": (20, 1, *Cell(1_000_000, 20, 20).data()),
    }
    rows = []
    for name, (n_clusters, n_seeds, X, groups) in data.items():
        times = np.zeros(2)
        for state in range(n_seeds):
            model = FairKMeans(n_clusters, random_state=state)
            fit = partial(model.fit, X, sensitive_features=groups)
            weighted = partial(fit, sample_weight=rng.lognormal(7, 0.6, len(X)))
            times += seconds(fit), seconds(weighted)
        rows.append(
            {
                "data": name,
                "seconds with weights": times[1] / n_seeds,
                "x without": times[1] / times[0],
                "max_violation_": model.max_violation_,
            }
        )
    return rows


def teams(first_seed: int) -> list[dict]:
    rows = []
    for seed in range(first_seed, first_seed + 3):
        rng = np.random.default_rng(seed)
        X, women = rng.normal(size=(1000, 5)), 1 * (np.arange(1000) < 60)
        X[:, 0] += women
        pairs = rng.permutation(1000)[:200].reshape(2, 50, 2)
        rules = {"size_min": 25, "size_max": 25, "min_if_present": {1: 2}}
        given = {"must_link": pairs[0], "cannot_link": pairs[1]}
        given["sensitive_features"] = women
        model = FairKMeans(40, random_state=seed, **rules)
        taken = seconds(partial(model.fit, X, **given))
        broken = broken_rules(model.labels_, model.transform(X), **rules, **given)
        rows.append({"seconds": taken, "cost": model.inertia_, "broken": len(broken)})
    return rows


if __name__ == "__main__":
    sections = {
        section.__name__: section for section in (small, schools, weights, teams)
    }
    seed = next((int(word) for word in sys.argv[1:] if word.isdigit()), 0)
    with threadpool_limits(1):
        teams(0)  # to load the compiled kernels
        for name in [word for word in sys.argv[1:] if not word.isdigit()] or sections:
            print(f"## {name}\n\n{markdown(sections[name](seed))}", flush=True)

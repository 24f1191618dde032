"""FairAnticlustering beside the assignment-based method (ABA) of Baumann et al."""

from time import process_time

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from sklearn.preprocessing import scale

from benchmarks.harness import markdown
from benchmarks.setups import load
from skfair.cluster import FairAnticlustering
from skfair.datasets import fetch_adult

COLUMNS = ["age", "education-num", "hours-per-week"]


def people(n_rows: int, standardize: bool = True) -> tuple[np.ndarray, np.ndarray]:
    """Three whole-numbered columns of Adult's first rows, and their sex."""
    adult = fetch_adult(subset="train")
    X = adult.data[COLUMNS].to_numpy(float)[:n_rows]
    sex = pd.factorize(adult.sensitive_features)[0][:n_rows]
    return scale(X) if standardize else X, sex


def between_sum_of_squares(X: np.ndarray, labels: np.ndarray) -> float:
    means = pd.DataFrame(X - X.mean(axis=0)).groupby(labels).transform("mean")
    return float((means.to_numpy() ** 2).sum())


def lower_bound(n_rows: int, n_teams: int) -> float:
    """No equal teams do better, since each team's sums are whole numbers."""
    X = people(n_rows, standardize=False)[0]
    left = X.sum(axis=0) / n_teams % 1
    return float((n_teams**2 / n_rows * left * (1 - left) / X.var(axis=0)).sum())


def ours(X: np.ndarray, groups: np.ndarray, n_teams: int, seed: int) -> np.ndarray:
    model = FairAnticlustering(n_teams, random_state=seed)
    return model.fit_predict(X, sensitive_features=groups)


def aba(X: np.ndarray, groups: np.ndarray, n_teams: int, seed: int) -> np.ndarray:
    """From the outside in, give each team the row of a batch that is farthest from it.

    A batch is of one group, but for the rows that are left over.
    """
    order = np.argsort(-((X - X.mean(axis=0)) ** 2).sum(axis=1), kind="stable")
    totals, ranks = (
        np.bincount(groups),
        pd.Series(order).groupby(groups[order]).cumcount(),
    )
    batches = ranks.to_numpy() // n_teams
    is_left = batches == (totals // n_teams)[groups[order]]
    order = order[np.lexsort((groups[order], batches * ~is_left, is_left))]
    labels, sums = np.empty(len(X), int), np.zeros((n_teams, X.shape[1]))
    room = np.tile(-(-totals[:, None] // n_teams), n_teams)
    for size, start in enumerate(range(0, len(X), n_teams)):
        rows = order[start : start + n_teams]
        gains = cdist(X[rows], sums / max(size, 1), "sqeuclidean")
        gains[room[groups[rows]] <= 0] = -1e9
        labels[rows] = teams = linear_sum_assignment(gains, maximize=True)[1]
        sums[teams] += X[rows]
        room[groups[rows], teams] -= 1
    return labels


def compare(name: str, X: np.ndarray, groups: np.ndarray, n_teams: int, n_seeds: int):
    row = {"data": name, "rows": len(X), "teams": n_teams}
    for method, n_runs in (ours, n_seeds), (aba, 1):
        start = process_time()
        runs = [method(X, groups, n_teams, seed) for seed in range(n_runs)]
        seconds = (process_time() - start) / n_runs
        worst = max(between_sum_of_squares(X, labels) for labels in runs)
        row |= {method.__name__: worst, f"{method.__name__}, CPU s": seconds}
    return row


if __name__ == "__main__":
    ours(*people(20), 2, 0)  # to compile
    rows = [
        compare("Adult, 3 columns", *people(n), k, 5) | {"bound": lower_bound(n, k)}
        for n, k in [(200, 10), (1000, 40), (2000, 100)]
    ]
    adult, bank = load("Adult"), load("Bank").sample(3000)
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(1_000_000, 5)), rng.integers(2, size=1_000_000)
    rows += [
        compare("Adult, 3 columns", *people(len(adult.X)), 1000, 1),
        compare("Adult", adult.X, adult.groups, 1000, 1),
        compare("Bank", bank.X, bank.groups, 120, 1),
        compare("Gaussian, 5 columns", *noise, 100, 1),
    ]
    print(markdown(rows))

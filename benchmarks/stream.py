"""A stream beside `predict`, and beside `assign`, which sees all the rows at once."""

from time import process_time

import numpy as np
from sklearn.preprocessing import StandardScaler

from benchmarks.harness import markdown
from benchmarks.setups import ADULT_COLUMNS, load
from skfair.cluster import FairKMeans
from skfair.datasets import fetch_adult


def adult(*columns: str) -> tuple[np.ndarray, ...]:
    """The training rows and their groups, then the test rows and theirs."""
    frame = fetch_adult().frame
    X = frame[ADULT_COLUMNS].to_numpy(float)
    X = StandardScaler().fit(X[:32_561]).transform(X)
    groups = frame.groupby(list(columns), observed=True).ngroup().to_numpy()
    return X[:32_561], groups[:32_561], X[32_561:], groups[32_561:]


def halves(name: str) -> tuple[np.ndarray, ...]:
    X, _, groups, _ = load(name).sample(32_000)
    return X[::2], groups[::2], X[1::2], groups[1::2]


def drifted(X: np.ndarray, groups: np.ndarray, drift: str) -> tuple[np.ndarray, ...]:
    time, kept = np.linspace(0, 1, len(X)), np.arange(len(X))
    if drift == "one group moves":  # by a standard deviation of the first column
        X = X + np.outer(time * (groups == 0), np.eye(X.shape[1])[0])
    elif drift == "one group thins":  # to a fifth of its rate
        kept = (groups > 0) | (np.random.default_rng(0).random(len(X)) > 0.8 * time)
    elif drift == "sorted by age":
        kept = np.argsort(X[:, 0], kind="stable")
    return X[kept], groups[kept]


def worst_miss(labels: np.ndarray, groups: np.ndarray, delta: float | str) -> float:
    """The most rows by which the running totals ever miss a bound."""
    counts = np.zeros((len(labels), labels.max() + 1, groups.max() + 1))
    counts[np.arange(len(labels)), labels, groups] = 1
    counts = counts.cumsum(axis=0)
    totals = counts.sum(axis=1, keepdims=True)
    if delta != "auto":
        even = counts.sum(axis=2, keepdims=True) * totals / totals.sum(2, keepdims=True)
        return np.maximum(
            even * (1 - delta) - counts, counts - even / (1 - delta)
        ).max()
    # Under the four-fifths rule, it is the rows by which both counts must change.
    gaps = (
        (0.8 * counts[..., [g]] * totals - counts * totals[..., [g]])
        / (0.8 * totals + totals[..., [g]]).clip(1)
        for g in range(counts.shape[2])
    )
    return max(gap.max() for gap in gaps)


def compare(name: str, data: tuple[np.ndarray, ...], delta: float | str, *drifts: str):
    model = FairKMeans(10, delta=delta, random_state=0)
    model.fit(data[0], sensitive_features=data[1])
    model.stream().assign(data[0][0], sensitive_features=data[1][0])  # to compile
    for drift in drifts:
        X, groups = drifted(*data[2:], drift)
        stream, start = model.stream(), process_time()
        arrivals = zip(X, groups, strict=True)
        labels = np.array([stream.assign(x, sensitive_features=g) for x, g in arrivals])
        seconds = process_time() - start
        costs, rows = model.transform(X) ** 2, np.arange(len(X))
        batch = costs[rows, model.assign(X, sensitive_features=groups)].sum()
        alone = model.predict(X, sensitive_features=groups, random_state=0)
        yield {
            "data": name,
            "delta": delta,
            "drift": drift,
            "rows out": worst_miss(labels, groups, delta),
            "predict's": worst_miss(alone, groups, delta),
            "cost over assign's, %": 100 * (costs[rows, labels].sum() / batch - 1),
            "CPU microseconds a row": 1e6 * seconds / len(X),
        }


if __name__ == "__main__":
    mild, sex = ("none", "one group moves"), adult("sex")
    rows = [
        *compare("Adult, sex", sex, 0.05, *mild, "one group thins", "sorted by age"),
        *compare("Adult, sex", sex, "auto", *mild),
        *compare("Adult, sex and race", adult("sex", "race"), "auto", "none"),
        *compare("Bank", halves("Bank"), 0.05, *mild, "sorted by age"),
        *compare("Diabetes", halves("Diabetes"), "auto", *mild),
    ]
    print(markdown(rows))

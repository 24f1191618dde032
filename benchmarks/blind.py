"""Fairness on held-out halves without the true group, as the median of five splits.

Arguments name the data, as listed at the end. The one-hot columns of Adult leave out
race and country, and are either 0 and 1 or standardised like the others.
"""

import sys
from contextlib import suppress
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit, logit
from sklearn.cluster import KMeans
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_predict
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from benchmarks.harness import markdown, seconds
from benchmarks.setups import load
from skfair import datasets
from skfair.cluster import FairKMeans
from skfair.exceptions import InfeasibleConstraintsError
from skfair.metrics import proportional_balance_score

N_SPLITS = 5


def read(name: str):
    """Rows, groups and the number of clusters."""
    if name == "Adult by race":
        races = datasets.fetch_adult(subset="train", group="race").sensitive_features
        return load("Adult").X, np.asarray(races), 10
    if "one-hot" not in name:
        return load(name).X, load(name).groups, 10
    people = datasets.fetch_adult(subset="train")
    kept = people.data.filter(regex="^(?!race|native-country)")
    X = StandardScaler().fit_transform(kept)
    if name == "Adult one-hot":
        X = np.where(kept.nunique() > 2, X, kept)
    return X, load("Adult").groups, 6


def held_out(model, X, truth, split: int, features=None) -> dict:
    """Fit on one half and measure on the other; `features` are what the model sees."""
    train, test = np.array_split(np.random.default_rng(split).permutation(len(X)), 2)
    features = truth if features is None else features
    plain = KMeans(model.n_clusters, n_init=10, random_state=split)
    usual = seconds(partial(plain.fit, X[train]))
    fit = partial(model.set_params(random_state=split).fit, X[train])
    taken = seconds(partial(fit, sensitive_features=features.take(train, axis=0)))
    given = (
        {} if model.group_blind else {"sensitive_features": features.take(test, axis=0)}
    )
    labels = model.predict(X[test], **given)
    cost = np.square(X[test] - model.cluster_centers_[labels]).sum()
    balance = partial(proportional_balance_score, sensitive_features=truth[test])
    result = {
        "proportional balance": balance(labels),
        "by chance alone": balance(np.random.default_rng(split).permutation(labels)),
        "of KMeans": balance(plain.predict(X[test])),
        "cost over KMeans": cost / -plain.score(X[test]),
        "fit, x KMeans": taken / usual,
    }
    if model.group_blind:
        ours, own = (
            seconds(partial(call, X[test]), 5)
            for call in (model.predict, model.proxy_.predict_proba)
        )
        result["predict, x proxy"] = ours / own
    return result


def medians(*arguments, **keywords) -> dict:
    """Over the splits on which a rule was found."""
    splits = []
    for split in range(N_SPLITS):
        with suppress(InfeasibleConstraintsError):
            splits.append(held_out(*arguments, split, **keywords))
    return {"refused": N_SPLITS - len(splits)} | pd.DataFrame(splits).median().to_dict()


def rules(name: str) -> list[dict]:
    X, groups, n_clusters = read(name)
    kinds = {
        "aware": {},
        "blind": {"group_blind": True},
        "blind, logistic": {"group_blind": True, "proxy": LogisticRegression()},
    }
    return [
        {"data": name, "rule": rule}
        | medians(FairKMeans(n_clusters, delta=0.05, **parameters), X, groups)
        for rule, parameters in kinds.items()
    ]


def probabilities() -> list[dict]:
    """Adult's sex, known only as probabilities from one of three sources."""
    X, sex, n_clusters = read("Adult")
    trees, shift = HistGradientBoostingClassifier(random_state=0), 2.2
    signal = np.random.default_rng(0).normal(shift * sex)
    estimate = partial(cross_val_predict, trees, y=sex, method="predict_proba")
    sources = {
        "the clustered columns": estimate(X)[:, 1],
        "all columns": estimate(read("Adult one-hot")[0])[:, 1],
        "a signal beside X": expit(logit(sex.mean()) + shift * (signal - shift / 2)),
    }
    model = FairKMeans(n_clusters, delta=0.05)
    return [
        {"data": "Adult", "rule": f"from {name}, AUC {roc_auc_score(sex, male):.2f}"}
        | medians(model, X, sex, features=pd.DataFrame({"f": 1 - male, "m": male}))
        for name, male in sources.items()
    ]


if __name__ == "__main__":
    names = sys.argv[1:] or [
        "Adult",
        "Adult one-hot",
        "Adult one-hot, scaled",
        "Adult by race",
        "Bank",
        "Diabetes",
        "probabilities",
    ]
    with threadpool_limits(1):
        parts = (probabilities() if n == "probabilities" else rules(n) for n in names)
        print(markdown([row for part in parts for row in part]))

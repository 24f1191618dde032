"""Exported models against predict, on held-out Adult: python -m benchmarks.export"""

import time
from contextlib import ExitStack
from functools import partial

import numpy as np
import psutil
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from benchmarks.harness import markdown
from benchmarks.setups import ADULT_COLUMNS
from skfair.cluster import FairKMeans, FairKMedian
from skfair.datasets import fetch_adult
from skfair.export import to_sql
from skfair.model_selection import GroupsFromColumns
from tests.export.engines import open_engine

CATEGORIES = ["workclass", "education", "marital-status", "occupation", "relationship"]
OPTIONS = {"n_clusters": 10, "delta": 0.05}
MODELS = {
    "k-means": (FairKMeans(**OPTIONS), []),
    "k-means, one-hot": (FairKMeans(**OPTIONS), CATEGORIES),
    "Manhattan k-median": (FairKMedian(**OPTIONS, metric="manhattan"), []),
    "blind k-means, one-hot": (
        FairKMeans(**OPTIONS, group_blind=True, proxy=LogisticRegression(max_iter=500)),
        CATEGORIES,
    ),
}
ENGINES = ["sqlite", "duckdb", "postgres", "onnx"]


def timed(function):
    """The result, and the CPU seconds of this process and of the server it started."""

    def clock():
        children = psutil.Process().children(recursive=True)
        return time.process_time() + sum(sum(c.cpu_times()[:2]) for c in children)

    start = clock()
    return function(), clock() - start


def prepare(engine, model, frame):
    """Return a function that labels the frame, which is already loaded."""
    if hasattr(engine, "dialect"):
        engine.load(frame)
        query = to_sql(model, table="people", dialect=engine.dialect, draw="draw")
        return partial(engine.labels, query)
    session = engine.session(model)
    inputs = engine.feed(session, frame)
    return lambda: session.run(["cluster"], inputs)[0]


def compare(name, people, engines, seed):
    """Count the rows whose label `predict` never gives them, and time each engine."""
    clusterer, categories = MODELS[name]
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    steps = (StandardScaler(), ADULT_COLUMNS), (encoder, categories)
    pipeline = make_pipeline(
        make_column_transformer(*steps), clusterer.set_params(random_state=seed)
    )
    people = people[[*ADULT_COLUMNS, *categories, "sex"]]
    train = people.sample(frac=0.5, random_state=seed)
    test = people.drop(train.index)
    model = GroupsFromColumns(pipeline, "sex").fit(train)

    # Rows that tie may take any of several labels.
    possible = np.array([model.predict(test, random_state=i) for i in range(50)])
    results = {"predict": (0, timed(lambda: model.predict(test))[1])}
    drawn = test.assign(draw=np.random.default_rng(seed).random(len(test)))
    for kind, engine in engines.items():
        labels, seconds = timed(prepare(engine, model, drawn))
        results[kind] = (possible != labels).all(axis=0).sum(), seconds
    return {kind: (n, 1e6 * taken / len(test)) for kind, (n, taken) in results.items()}


def main():
    people, rows = fetch_adult().frame, []
    with ExitStack() as stack:
        engines = {kind: stack.enter_context(open_engine(kind)) for kind in ENGINES}
        for name in MODELS:
            splits = [compare(name, people, engines, seed) for seed in range(5)]
            differ = sum(n for split in splits for n, _ in split.values())
            times = {k: np.median([s[k][1] for s in splits]) for k in splits[0]}
            rows.append({"Model": name, "Labels that differ": differ, **times})
    print("CPU microseconds a row")
    print(markdown(rows))


if __name__ == "__main__":
    main()

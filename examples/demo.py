"""Plain k-means beside the fair estimators, on real data that needs no download."""

import time
from pathlib import Path

import pandas as pd
from matplotlib import pyplot
from sklearn.cluster import KMeans
from sklearn.datasets import load_diabetes
from sklearn.preprocessing import StandardScaler

from skfair import cluster, metrics
from skfair.datasets import fetch_adult
from skfair.inspection import CompositionDisplay, audit

try:
    adult = fetch_adult(subset="train", download_if_missing=False)
    columns = ["age", "fnlwgt", "education-num", "capital-gain", "hours-per-week"]
    title, table, sex, k = "Adult", adult.data[columns], adult.sensitive_features, 10
except FileNotFoundError:
    patients = load_diabetes(as_frame=True, scaled=False).data
    title, table, k = "Diabetes patients", patients.drop(columns="sex"), 5
    sex = patients["sex"].map("sex {:.0f}".format)
X = StandardScaler().fit_transform(table)

models = [
    KMeans(k, n_init=10),
    cluster.FairKMeans(k, delta=0.05),
    cluster.FairKMedian(k, delta=0.05),
    cluster.FairletClustering(k),
    cluster.VariationalFairClustering(k),
    cluster.SociallyFairKMeans(k),
    cluster.FairFrechetClustering(k, delta=0.05),
]
print(f"{title}: {len(X):,} rows, {k} clusters, by sex. A first run compiles kernels.")
given, rows = {"sensitive_features": sex}, {}
for model in models:
    options = {} if isinstance(model, KMeans) else given
    model.set_params(random_state=0).fit(X[:200], **dict.fromkeys(options, sex[:200]))
    start = time.perf_counter()
    labels = model.fit_predict(X, **options)
    seconds = time.perf_counter() - start
    points = model.transform(X) if model is models[-1] else X
    rows[type(model).__name__] = {
        "k-means cost": round(
            metrics.GroupMoments(X, labels, **given).cell_costs().sum()
        ),
        "impact ratio": metrics.impact_ratio_score(labels, **given),
        "balance": metrics.balance_score(labels, **given),
        "FFD": metrics.fair_frechet_distance(points, labels, normalize=True, **given),
        "seconds": seconds,
    }
print(pd.DataFrame.from_dict(rows, "index").round(2).to_string())
print("The four-fifths rule asks for an impact ratio of at least 0.8.")
print("FFD is how far apart the groups lie within a cluster, so balance can raise it.")
print("That of FairFrechetClustering, the deep estimator, is in its embedding.")

folder = Path("demo-output")
folder.mkdir(exist_ok=True)
figure, axes = pyplot.subplots(1, 2, figsize=(10, 3.4), layout="constrained")
for model, ax in zip(models, axes, strict=False):
    CompositionDisplay.from_predictions(model.labels_, delta=0.05, ax=ax, **given)
    ax.set_title(f"{type(model).__name__} on {title}", loc="left")
axes[0].get_legend().remove()
figure.supxlabel("Line: overall share. Band: the bounds of delta=0.05.", size="medium")
figure.savefig(folder / "demo.png", dpi=100)
report = audit(X, models[0].labels_, **given)
report.save(folder / "audit.html")
print(f"The audit of k-means: {report.status}. {report.verdict}")
print(f"Saved {folder / 'demo.png'}, and k-means' audit as {folder / 'audit.html'}.")

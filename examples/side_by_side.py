"""The estimators side by side

Each clusters the same blobs, in which k-means follows the groups.
"""

from matplotlib import pyplot
from sklearn.cluster import KMeans

from skfair import cluster
from skfair.datasets import make_fair_blobs
from skfair.metrics import balance_score

X, _, groups = make_fair_blobs(900, groups=[2, 1], group_shift=4.5, random_state=3)
models = [
    KMeans(3),
    cluster.FairKMeans(3),
    cluster.FairKMedian(3),
    cluster.FairletClustering(3),
    cluster.VariationalFairClustering(3),
    cluster.SociallyFairKMeans(3),
    cluster.FairFrechetClustering(3),
    cluster.AdversarialFairClustering(3),
]
figure, axes = pyplot.subplots(2, 4, figsize=(11, 6), layout="constrained")
for model, ax in zip(models, axes.flat, strict=True):
    given = {} if isinstance(model, KMeans) else {"sensitive_features": groups}
    labels = model.set_params(random_state=0).fit_predict(X, **given)
    for group, marker in enumerate("o+"):
        own = groups == group
        colors = [["#0072B2", "#E69F00", "#009E73"][label] for label in labels[own]]
        ax.scatter(*X[own].T, c=colors, marker=marker, s=[6, 24][group])
    balance = balance_score(labels, sensitive_features=groups)
    ax.set(
        title=type(model).__name__,
        xlabel=f"balance {balance:.2f}",
        xticks=[],
        yticks=[],
    )
figure.suptitle("Colour: cluster. Dot or cross: group. The best balance is 0.50.")

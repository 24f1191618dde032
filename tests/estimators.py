"""Every estimator, found automatically, and its variants."""

from sklearn.base import BaseEstimator, clone

from skfair import cluster

VARIANTS = {
    "FairAnticlustering": [{"match": "variances"}],
    "FairKMedian": [{"metric": "manhattan"}, {"medoids": True}],
    "FairletClustering": [{"objective": "center"}],
    "VariationalFairClustering": [{"objective": "kmedian"}, {"objective": "ncut"}],
    "FairFrechetClustering": [{"objective": "paper"}, {"delta": 0.2}],
}
_QUICK = {
    "FairAnticlustering": {"max_iter": 50},
    "FairSpectralClustering": {"n_init": 2, "max_iter": 2},
}


def predicts(estimator):
    return hasattr(estimator, "predict")


def is_deep(estimator):
    return hasattr(estimator, "max_epochs")


def _quick(kind):
    estimator = kind(3, random_state=0)
    changes = {"max_epochs": 3} if is_deep(estimator) else _QUICK.get(kind.__name__, {})
    return estimator.set_params(**changes)


DEFAULTS = [
    _quick(kind)
    for kind in map(vars(cluster).get, cluster.__all__)
    if isinstance(kind, type) and issubclass(kind, BaseEstimator)
]
ALL = DEFAULTS + [
    clone(estimator).set_params(**changes)
    for estimator in DEFAULTS
    for changes in VARIANTS.get(type(estimator).__name__, [])
]
PREDICTING = list(filter(predicts, ALL))
CENTER_BASED = [estimator for estimator in PREDICTING if not is_deep(estimator)]


def name(estimator):
    return "".join(repr(estimator).split()).replace(",random_state=0", "")

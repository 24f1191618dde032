"""Clustering with a KL penalty on each cluster's shares."""

from collections.abc import Mapping
from functools import partial
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np

from skfair._assignment._costs import Costs
from skfair._assignment._parameters import ProtectedSets
from skfair._assignment._penalty import Penalty
from skfair._assignment._solve import solve_penalized
from skfair._centers._finish import finish
from skfair._centers._lloyd import priced_step
from skfair._centers._ncut import Field, minimize_ncut
from skfair._centers._objectives import GeometricMedians, Means
from skfair._centers._sampling import costs_at_mean, total_cost
from skfair._centers._starts import SEARCH_PARAMETERS, Search, best_of_starts
from skfair._data._groups import Groups
from skfair._data._labels import name_some
from skfair._utils._public import public
from skfair._utils._random import make_rng
from skfair._utils._sklearn import Interval, StrOptions
from skfair._utils._typing import Array, DataLike, Matrix, Seed
from skfair.cluster._base import FairClusterer

# "auto" in units of the one-cluster cost per cluster. A share then strays by about
# a fortieth of its price over the rows' mean cost, which is seldom above 1.
_AUTO_WEIGHT = 40.0
# Beyond this the shares are about as exact as whole rows allow.
_LARGEST_WEIGHT = 3e3

# With fewer rows of a group, rounding alone would make a cluster unfair.
_FEWEST_PER_CELL = 5


@public("skfair.cluster")
class VariationalFairClustering(FairClusterer):
    """Clustering that trades its cost against a fairness penalty.

    Minimises the energy ``cost + fairness_weight * sum_j KL(target || shares_j)`` [1]_,
    where ``shares_j`` are the groups' shares of cluster j. There is no hard bound, but
    with any positive weight each cluster has a row of each group that has enough.

    Parameters
    ----------
    n_clusters : int, default=8
        The number of clusters.
    objective : {"kmeans", "kmedian", "ncut"}, default="kmeans"
        Squared distances to means, distances to geometric medians, or the normalised
        cut of a neighbour graph. With "ncut" the model keeps up to 40,000 rows of `X`,
        through which it places all others.
    fairness_weight : float or "auto", default="auto"
        Ziko's lambda, in the units of the cost. "auto" is 40 times the cost of all rows
        in one cluster over `n_clusters`, and 40 for "ncut", so it is fair at any scale.
        That is usually stricter than the four-fifths rule, but promises nothing.
    proportions : dict, default=None
        ``{group: share}``, the target in each cluster. None is the data's own shares.
        Other targets cannot be met everywhere, so some clusters stay far from them.
    n_neighbors : int, default=20
        The neighbours of a row, for "ncut".
    init : "k-means++" or array-like of shape (n_clusters, n_features)
        An array gives the centres of one start, in place of the `n_init` starts.
    n_init : int or "auto", default="auto"
        The number of starts. They run on a sample, and only the best sees all rows.
        "auto" is 12 up to 50 clusters, and falls to 1 beyond 300.
    max_iter : int, default=300
        The most steps in each stage of the search.
    tol : float, default=1e-4
        The relative change of cost at which the search stops.
    random_state : int, RandomState instance or None, default=None
        Seeds the starts.
    verbose : int, default=0
        1 shows a progress bar.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        The cluster of each row.
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        The centres.
    groups_ : ndarray of shape (n_groups,) or None
        The groups seen in `fit`; tuples for several columns.
    prices_ : ndarray of shape (n_groups, n_clusters)
        What each group pays to join each cluster, in :meth:`predict`.
    fairness_weight_ : float
        The weight, with "auto" resolved. One above 75 times "auto" acts as that much.
    inertia_ : float
        The cost, without the penalty.
    energies_ : ndarray
        The energy after each round on whole rows. It never rises, and ends at that of
        `labels_`.
    n_iter_ : int
        The number of steps on all rows.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if all are strings.

    See Also
    --------
    FairKMeans : Hard bounds, in place of a penalty.
    FairSpectralClustering : The normalised cut of any graph, under hard bounds.

    References
    ----------
    .. [1] Ziko, Yuan, Granger and Ben Ayed (2021). Variational fair clustering. AAAI.

    Examples
    --------
    >>> from skfair.cluster import VariationalFairClustering
    >>> from skfair.datasets import make_fair_blobs
    >>> from skfair.metrics import balance_score
    >>> X, _, a = make_fair_blobs(600, group_shift=10, random_state=0)
    >>> model = VariationalFairClustering(3, random_state=0)
    >>> labels = model.fit_predict(X, sensitive_features=a)
    >>> balance_score(labels, sensitive_features=a) > 0.9
    True
    """

    __metadata_request__predict_proba: ClassVar = {"sensitive_features": True}
    _parameter_constraints: ClassVar = {
        **FairClusterer._parameter_constraints,
        **SEARCH_PARAMETERS,
        "objective": [StrOptions({"kmeans", "kmedian", "ncut"})],
        "fairness_weight": [
            Interval(Real, 0, None, closed="left"),
            StrOptions({"auto"}),
        ],
        "proportions": [Mapping, None],
        "n_neighbors": [Interval(Integral, 1, None, closed="left")],
    }

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        objective: str = "kmeans",
        fairness_weight: float | str = "auto",
        proportions: Mapping[Any, float] | None = None,
        n_neighbors: int = 20,
        init: DataLike = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.objective = objective
        self.fairness_weight = fairness_weight
        self.proportions = proportions
        self.n_neighbors = n_neighbors
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.verbose = verbose

    def _fit(self, X: Matrix, groups: Groups) -> None:
        rows, search = self._rows(X, groups, self.n_clusters), Search.of(self)
        objective = GeometricMedians() if self.objective == "kmedian" else Means()
        spread = total_cost(costs_at_mean(rows, objective)) / self.n_clusters or 1.0
        unit = 1.0 if self.objective == "ncut" else spread
        weight = self.fairness_weight
        weight = _AUTO_WEIGHT * unit if isinstance(weight, str) else float(weight)
        relative, target = min(weight / unit, _LARGEST_WEIGHT), self._target(groups)
        penalty = Penalty(
            target, relative * spread, self._smallest_cluster(len(X), target)
        )

        descent = best_of_starts(
            rows, objective, priced_step(objective, penalty), search
        )
        result = finish(
            rows, objective, descent, partial(solve_penalized, penalty), search
        )
        self._field = None
        if self.objective == "ncut":
            field, result = minimize_ncut(
                rows,
                result,
                penalty._replace(weight=relative),
                self.n_neighbors,
                self.max_iter,
                make_rng(self.random_state),
            )
            self._field = field._asdict()

        rule = result.solution.rule()
        self._store(rule, result.centers, result.labels, objective.metric)
        self.prices_ = rule.prices
        self.fairness_weight_ = weight
        self.inertia_, self.energies_ = result.cost, np.array(result.energies)
        self._store_iterations(descent.n_iter, result.converged)
        # For k-means this is twice a column's variance, as in a Gaussian mixture.
        n_values = X.size if self._field is None else len(X) / 2
        self._temperature = 2 * max(result.cost, 1e-6 * unit) / n_values

    def predict_proba(
        self, X: DataLike, *, sensitive_features: DataLike = None
    ) -> Array:
        """Return the softmax of minus the priced costs.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The new rows.
        sensitive_features : array-like of shape (n_samples,) or (n_samples, n_columns)
            The group of each row. Required if `fit` had them.

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_clusters)
            Each row's degree of membership in each cluster.
        """
        costs, _ = self._new_costs(X, sensitive_features)
        return costs.probabilities(self.prices_, self._temperature)

    def _rule_costs(self, data: Matrix, groups: Groups) -> Costs:
        costs = self._costs(data, groups)
        return costs if self._field is None else Field(**self._field).costs(costs.rows)

    def _smallest_cluster(self, n_samples: int, target: Array) -> float:
        average = n_samples / self.n_clusters
        # A target unlike the data's own shares tempts every cluster but one to shrink.
        floor = average / (40 if self.proportions is None else 3)
        return float(
            max(len(target), floor, min(_FEWEST_PER_CELL / target.min(), average / 2))
        )

    def _target(self, groups: Groups) -> Array:
        if self.proportions is None or self.groups_ is None:
            return groups.totals / groups.totals.sum()
        sets = ProtectedSets.of(groups.labels)
        target = np.zeros(len(groups))
        for key, share in self.proportions.items():
            target[sets.find(key, "proportions")] = share
        if not (target > 0).all() or abs(target.sum() - 1) > 0.02:
            raise ValueError(
                "proportions must give positive shares that add up to 1, for all of "
                f"{name_some(groups.labels, 10)}; got {self.proportions!r}."
            )
        return target / target.sum()

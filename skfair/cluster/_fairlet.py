"""Clustering of fairlets: small sets of nearby rows that are balanced themselves."""

from numbers import Real
from typing import ClassVar

import numpy as np

from skfair._assignment._bounds import Bounds
from skfair._assignment._constraints import NOISE, Constraints
from skfair._assignment._costs import count_table
from skfair._assignment._feasibility import Feasible
from skfair._assignment._infeasible import require_feasible
from skfair._assignment._parameters import FOUR_FIFTHS, ProtectedSets, Request
from skfair._assignment._solve import solve
from skfair._centers._lloyd import priced_step
from skfair._centers._objectives import GeometricMedians
from skfair._centers._starts import SEARCH_PARAMETERS, Search, best_of_starts
from skfair._data._groups import Groups
from skfair._data._rows import Rows
from skfair._fairlets._centers import Fairlets, farthest_first
from skfair._fairlets._flow import flow_fairlets, flow_size
from skfair._fairlets._tree import tree_fairlets
from skfair._utils._public import public
from skfair._utils._random import make_rng
from skfair._utils._sklearn import Interval, StrOptions
from skfair._utils._typing import Array, DataLike, Matrix, Seed
from skfair.cluster._base import FairClusterer
from skfair.exceptions import InfeasibleConstraintsError

# The entries of the assignment problem that "auto" takes on, and that "flow" does.
_SMALL_FLOW, _LARGEST_FLOW = 250_000, 16_000_000


@public("skfair.cluster")
class FairletClustering(FairClusterer):
    """Clusters that are unions of balanced fairlets.

    The rows are first cut into fairlets, each of which meets `min_balance` [1]_ [2]_.
    Whole fairlets are then clustered, so every cluster meets it too.
    :class:`FairKMedian` makes the same promise at a lower cost; choose this one when
    the fairlets themselves are wanted.

    A new row has no fairlet, so :meth:`predict` uses the prices that hold the training
    rows to `min_balance` at these centres. On those rows it may differ from `labels_`.

    Parameters
    ----------
    n_clusters : int, default=8
        The number of clusters.
    min_balance : float in [0, 1] or "auto", default="auto"
        The least ratio of the smallest group count to the largest, in every fairlet and
        cluster. "auto" is 0.8 of the data's own. With three or more groups it also
        keeps about 0.8 of each pair's balance, so a rare group does not free the rest.
        That is about the four-fifths rule. With two unequal groups it is weaker: it
        stops a cluster from lacking the smaller group, but not from favouring it.
    objective : {"median", "center"}, default="median"
        Minimise the sum of the distances to the centres, or the largest.
    decomposition : {"auto", "flow", "tree"}, default="auto"
        "flow" is optimal, for two groups at a balance of 1/t and a few thousand rows at
        most. "tree" takes near-linear time. "auto" is "flow" where it applies, up to
        a few hundred rows.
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
    fairlets_ : ndarray of shape (n_samples,)
        Each row's fairlet. It does not depend on `n_clusters`.
    min_balance_ : float
        The balance that was promised.
    inertia_ : float
        The sum of the distances to the centres, or the largest for "center".
    max_violation_ : float
        The most rows by which a count misses `min_balance_`.
    n_iter_ : int
        The number of steps on all rows.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if all are strings.

    See Also
    --------
    FairKMedian : The same promise at a lower cost, without fairlets.

    References
    ----------
    .. [1] Chierichetti, Kumar, Lattanzi and Vassilvitskii (2017). Fair clustering
       through fairlets. NeurIPS.
    .. [2] Backurs, Indyk, Onak, Schieber, Vakilian and Wagner (2019). Scalable fair
       clustering. ICML.

    Examples
    --------
    >>> from skfair.cluster import FairletClustering
    >>> X = [[0], [1], [5], [6], [20], [21]]
    >>> model = FairletClustering(2, min_balance=1, random_state=0)
    >>> model.fit(X, sensitive_features=list("ababab")).fairlets_.tolist()
    [0, 0, 1, 1, 2, 2]
    """

    _parameter_constraints: ClassVar = {
        **FairClusterer._parameter_constraints,
        **SEARCH_PARAMETERS,
        "min_balance": [Interval(Real, 0, 1, closed="both"), StrOptions({"auto"})],
        "objective": [StrOptions({"median", "center"})],
        "decomposition": [StrOptions({"auto", "flow", "tree"})],
    }

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        min_balance: float | str = "auto",
        objective: str = "median",
        decomposition: str = "auto",
        init: DataLike = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.min_balance = min_balance
        self.objective = objective
        self.decomposition = decomposition
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.verbose = verbose

    def _fit(self, X: Matrix, groups: Groups) -> None:
        request = self._request(groups, self.n_clusters)
        balance = request.min_balance or 0.0
        promised = require_feasible(request._replace(keeps_default=False)).constraints

        self.fairlets_ = self._decompose(X, groups, balance)
        fairlets = Fairlets(X, self.fairlets_)
        if len(fairlets.sizes) < self.n_clusters:
            raise InfeasibleConstraintsError(
                f"At min_balance={balance:g} the rows form only {len(fairlets.sizes)} "
                f"fairlets, fewer than n_clusters={self.n_clusters}. Lower one of the "
                "two, or use FairKMedian, which needs no fairlets."
            )
        fit = fairlets.refine(
            self._first_centers(fairlets), self.objective, self.max_iter, self.tol
        )

        centers = fit.centers.astype(X.dtype)
        counts = count_table(groups.codes, fit.labels, (len(groups), self.n_clusters))
        # The rule keeps every cluster in use, as the fairlets did.
        relaxation = request._replace(size_min=counts.sum(axis=0).min()).constraints()
        feasible = Feasible(
            relaxation, relaxation.misses(counts).max(axis=1), counts * 1.0
        )
        costs = GeometricMedians().costs(
            self._rows(X, groups, self.n_clusters), centers
        )
        rule = solve(relaxation, feasible, costs).rule()
        self._store(rule, centers, fit.labels, GeometricMedians.metric)
        self.prices_, self.min_balance_ = rule.prices, balance
        self.max_violation_ = promised.violation(counts)
        self.inertia_ = fit.cost
        self._store_iterations(fit.n_iter, fit.n_iter < self.max_iter)

    def _request(self, groups: Groups, n_clusters: int) -> Request:
        balance, totals = self.min_balance, groups.totals
        if isinstance(balance, str):
            balance = FOUR_FIFTHS * totals.min() / totals.max()
        # A pair keeps four fifths of its balance just when it meets the default rule.
        return Request(
            ProtectedSets.of(groups.labels),
            totals,
            n_clusters,
            min_balance=balance,
            keeps_default=self._guards_pairs(groups),
        )

    def _guards_pairs(self, groups: Groups) -> bool:
        """Whether "auto" might be set by a rare group, and so not bind the others."""
        return self.min_balance == "auto" and len(groups) > 2

    def _decompose(self, X: Array, groups: Groups, balance: float) -> Array:
        if len(groups) == 1 or balance * len(X) < NOISE:
            return np.arange(len(X), dtype=np.int32)
        t = round(1 / balance)
        applies = len(groups) == 2 and 0 <= 1 / t - balance + NOISE < 1e-3 / t
        applies = applies and groups.totals.max() <= t * groups.totals.min()
        size = flow_size(groups.totals, t) if applies else np.inf
        if self.decomposition == "flow" and size > _LARGEST_FLOW:
            raise ValueError(
                "decomposition='flow' needs two groups, min_balance=1/t for a whole t, "
                "and t x t x the product of the groups' sizes within "
                f"{_LARGEST_FLOW:,}. Use 'tree'."
            )
        if self.decomposition == "flow" or (
            self.decomposition == "auto" and size <= _SMALL_FLOW
        ):
            return flow_fairlets(
                X, groups.codes, t, bottleneck=self.objective == "center"
            )
        kept = FOUR_FIFTHS if self._guards_pairs(groups) else 0.0
        return tree_fairlets(X, groups.codes, balance, kept)

    def _first_centers(self, fairlets: Fairlets) -> Array:
        """Cluster the fairlets' centroids, weighted by their sizes."""
        centroids, search = fairlets.centroids(), Search.of(self)
        if self.objective == "center":
            given = search.given_centers(centroids.shape[1])
            rng = make_rng(self.random_state)
            return (
                farthest_first(centroids, self.n_clusters, rng)
                if given is None
                else given
            )
        one = Groups.single(len(centroids))
        rows = Rows(
            centroids, one.codes, 1, fairlets.sizes.astype(float), width=self.n_clusters
        )
        objective, free = (
            GeometricMedians(),
            Constraints.of_sizes(rows.totals, self.n_clusters),
        )
        return best_of_starts(
            rows, objective, priced_step(objective, Bounds(free)), search
        ).centers

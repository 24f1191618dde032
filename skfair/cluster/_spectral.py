"""Communities of a graph under hard bounds on each one's groups."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any, ClassVar

from scipy import sparse
from sklearn.neighbors import NearestNeighbors
from sklearn.utils import Tags
from sklearn.utils.validation import check_non_negative

from skfair._assignment._items import Items
from skfair._assignment._parameters import BOUND_PARAMETERS
from skfair._assignment._problem import Problem
from skfair._centers._communities import CutProblem, best_start, refine
from skfair._centers._graph import neighbor_graph, undirected
from skfair._data._groups import Groups
from skfair._utils._progress import progress_bar
from skfair._utils._public import public
from skfair._utils._random import make_rng
from skfair._utils._sklearn import Interval, StrOptions
from skfair._utils._typing import DataLike, Matrix, Seed
from skfair.cluster._clusterer import BaseFairClusterer


@public("skfair.cluster")
class FairSpectralClustering(BaseFairClusterer):
    """Cut a graph into communities that each meet bounds on their groups.

    Minimises the normalised cut (Shi and Malik, 2000): the sum, over the clusters, of
    the share of a cluster's links that leave it. Starts come from the graph's
    eigenvectors. The cut is then linearised, and the nodes are assigned within the
    bounds, for as long as that lowers it.

    By default the clusters meet the four-fifths rule. `labels_` has `n_clusters`
    non-empty clusters that meet all the bounds in whole nodes. Only where whole nodes
    leave no room for `delta` or the default rule may a count miss its bound;
    `max_violation_` then says so. Other bounds that cannot hold raise
    :class:`~skfair.exceptions.InfeasibleConstraintsError`.

    The least cut of a real network is often a few small communities and one large
    one. Set `size_min` to rule that out. There is no ``predict``, since a cut says
    nothing of nodes that are not in the graph.

    Parameters
    ----------
    n_clusters : int, default=8
        The number of communities.
    affinity : {"nearest_neighbors", "precomputed"}, default="nearest_neighbors"
        Whether `X` holds rows, each of which is linked to its nearest neighbours, or
        is the graph itself: a square matrix of weights, sparse or dense, none negative.
        A link weighs the mean of its two directions, and the diagonal is ignored.
    n_neighbors : int, default=10
        The other rows that each row is linked to, for "nearest_neighbors".
    delta : float in [0, 1), "auto" or None, default="auto"
        A group with overall share r has a share in ``[r (1 - delta), r / (1 - delta)]``
        in every cluster. "auto" is the four-fifths rule, which implies ``delta=0.2``,
        unless `min_impact_ratio` or `min_balance` is given. None is off.
    min_impact_ratio : float in [0, 1], default=None
        The least ratio of a cluster's lowest selection rate to its highest. A group's
        selection rate is the share of its nodes that the cluster holds.
    min_balance : float in [0, 1], default=None
        The least ratio of a cluster's smallest group count to its largest.
    bounds : dict, default=None
        ``{group: (low, high)}`` shares, which replace `delta` or the default rule for
        the groups named. It still holds among the others.
    counts : dict, default=None
        ``{group: (low, high)}`` nodes in a cluster. Each limit is one number, or one
        for each cluster. It too replaces the default for the groups named.
    min_if_present : dict, default=None
        ``{group: m}``: a cluster has none of the group, or at least m. It too replaces
        the default for the groups named.
    size_min, size_max : int or array-like of shape (n_clusters,), default=None
        The fewest and the most nodes in a cluster. With either, groups are optional.
    intersectional : bool, default=True
        Whether the intersections of several columns of `sensitive_features` are
        bounded. Each column's own groups always are.
    missing_groups : {"error", "ignore"}, default="error"
        With "ignore", nodes of unknown group count for sizes but not for shares.
    n_init : int, default=8
        The number of starts, beside one from fair k-means on the eigenvectors. Only the
        best is refined.
    max_iter : int, default=30
        The most assignments in each of the four stages that refine it.
    random_state : int, RandomState instance or None, default=None
        Seeds the starts and the order in which nodes move.
    verbose : int, default=0
        1 shows a progress bar.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        The cluster of each node. A node with no links goes where the bounds need it.
    normalized_cut_ : float
        The cut of `labels_`, from 0 to `n_clusters`. A cluster with no links adds 1.
    affinity_matrix_ : sparse array of shape (n_samples, n_samples)
        The symmetric graph that was cut.
    groups_ : ndarray of shape (n_groups,) or None
        The groups seen in `fit`; tuples for several columns.
    max_violation_ : float
        The most nodes by which a count misses its bound.
    n_iter_ : int
        The number of assignments that refined the best start.
    n_features_in_ : int
        The number of columns of `X`.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if they are all strings.

    See Also
    --------
    VariationalFairClustering : With ``objective="ncut"``, the same cut under a
        penalty, and a ``predict`` for new rows.
    FairKMeans : The same bounds on clusters around centres.

    References
    ----------
    J. Shi and J. Malik, "Normalized cuts and image segmentation", IEEE TPAMI, 2000.

    I. Dhillon, Y. Guan and B. Kulis, "Kernel k-means, spectral clustering and
    normalized cuts", KDD, 2004.

    Examples
    --------
    Eight people sit in a ring, each linked to the next. Any two halves cut two links,
    but only one pair of halves mixes the groups:

    >>> import numpy as np
    >>> from skfair.cluster import FairSpectralClustering
    >>> ring = np.roll(np.eye(8), 1, axis=1)
    >>> model = FairSpectralClustering(2, affinity="precomputed", random_state=0)
    >>> labels = model.fit_predict(ring, sensitive_features=list("aaaabbbb"))
    >>> np.flatnonzero(labels == labels[2]).tolist(), model.normalized_cut_
    ([2, 3, 4, 5], 0.5)
    """

    _parameter_constraints: ClassVar = {
        **BaseFairClusterer._parameter_constraints,
        **BOUND_PARAMETERS,
        "affinity": [StrOptions({"nearest_neighbors", "precomputed"})],
        "n_neighbors": [Interval(Integral, 1, None, closed="left")],
        "missing_groups": [StrOptions({"error", "ignore"})],
        "n_init": [Interval(Integral, 1, None, closed="left")],
        "max_iter": [Interval(Integral, 1, None, closed="left")],
    }
    _takes_probabilities = True

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        affinity: str = "nearest_neighbors",
        n_neighbors: int = 10,
        delta: float | str | None = "auto",
        min_impact_ratio: float | None = None,
        min_balance: float | None = None,
        bounds: Mapping[Any, tuple[float, float]] | None = None,
        counts: Mapping[Any, tuple[DataLike, DataLike]] | None = None,
        min_if_present: Mapping[Any, float] | None = None,
        size_min: DataLike = None,
        size_max: DataLike = None,
        intersectional: bool = True,
        missing_groups: str = "error",
        n_init: int = 8,
        max_iter: int = 30,
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.affinity = affinity
        self.n_neighbors = n_neighbors
        self.delta = delta
        self.min_impact_ratio = min_impact_ratio
        self.min_balance = min_balance
        self.bounds = bounds
        self.counts = counts
        self.min_if_present = min_if_present
        self.size_min = size_min
        self.size_max = size_max
        self.intersectional = intersectional
        self.missing_groups = missing_groups
        self.n_init = n_init
        self.max_iter = max_iter
        self.random_state = random_state
        self.verbose = verbose

    def _fit(self, X: Matrix, groups: Groups) -> None:
        request = self._request(groups, self.n_clusters)
        solver, bounds = Problem.of(request, Items.of(groups)), request.constraints()
        graph, rng = undirected(self._affinities(X)), make_rng(self.random_state)
        problem = CutProblem(graph, groups, bounds.nonempty(), solver)

        with progress_bar("Cutting", self.n_init + 2, self.verbose) as advance:
            start = best_start(problem, self.n_init, rng, advance)
            best, self.n_iter_ = refine(problem, start, self.max_iter, rng)
            advance()

        self.labels_, self.normalized_cut_ = best
        self.affinity_matrix_ = graph
        counts = groups.tally(best.labels, self.n_clusters).T
        self.max_violation_ = bounds.violation(counts)

    def _affinities(self, X: Matrix) -> Matrix:
        n_rows = X.shape[0]
        if self.affinity == "precomputed":
            if X.shape[1] != n_rows:
                raise ValueError(
                    "With affinity='precomputed', X must be a square matrix of weights "
                    f"between nodes; got shape {X.shape}. For a list of edges, pass "
                    "scipy.sparse.coo_array((weights, (sources, targets)), (n, n))."
                )
            check_non_negative(X, type(self).__name__)
            return X
        if n_rows == 1:
            return sparse.csr_array((1, 1))
        # From the mean, since a brute-force search expands the square.
        points = X if sparse.issparse(X) else X - X.mean(axis=0)
        index = NearestNeighbors(n_neighbors=min(self.n_neighbors, n_rows - 1))
        return neighbor_graph(index.fit(points).kneighbors()[1], n_rows)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = self.affinity == "precomputed"
        tags.input_tags.positive_only = self.affinity == "precomputed"
        return tags

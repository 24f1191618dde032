"""k-means that minimises the worst group's mean cost."""

from typing import ClassVar

import numpy as np

from skfair._assignment._solve import solve_nearest
from skfair._centers._minimax import minimax_step
from skfair._centers._objectives import Means
from skfair._centers._starts import SEARCH_PARAMETERS, Search, best_of_starts
from skfair._data._groups import Groups
from skfair._data._rows import Chunk
from skfair._utils._public import public
from skfair._utils._typing import Array, DataLike, Matrix, Seed
from skfair.cluster._base import FairClusterer


@public("skfair.cluster")
class SociallyFairKMeans(FairClusterer):
    """k-means that serves the worst-off group best (Ghadiri et al., 2021).

    Minimises the largest, over groups, of the mean squared distance to the nearest
    centre. That is fairness in how well the centres represent each group, and says
    nothing of balance. Rows take their nearest centre, so `predict` needs no groups.

    Parameters
    ----------
    n_clusters : int, default=8
    init, n_init, max_iter, tol, random_state, verbose
        The search, as in :class:`FairKMeans`.

    Attributes
    ----------
    group_costs_ : ndarray of shape (n_groups,)
        Each group's mean squared distance to its centres; NaN if it has no weight.
    labels_, cluster_centers_, groups_, inertia_, n_iter_
        As in :class:`FairKMeans`.

    Examples
    --------
    The mean, 1, would cost the lone row of "b" nine times as much as the others:

    >>> from skfair.cluster import SociallyFairKMeans
    >>> model = SociallyFairKMeans(1, random_state=0)
    >>> model.fit([[0], [0], [0], [4]], sensitive_features=list("aaab"))
    SociallyFairKMeans(n_clusters=1, random_state=0)
    >>> model.cluster_centers_.round(3).tolist(), model.group_costs_.round(3).tolist()
    ([[2.0]], [4.0, 4.0])
    """

    _parameter_constraints: ClassVar = {
        **FairClusterer._parameter_constraints,
        **SEARCH_PARAMETERS,
    }

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: DataLike = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.verbose = verbose

    def _fit(self, X: Matrix, groups: Groups) -> None:
        rows = self._rows(X, groups, self.n_clusters)
        descent = best_of_starts(rows, Means(), minimax_step, Search.of(self))
        centers = descent.centers.astype(X.dtype)
        costs = Means().costs(rows.regroup(np.zeros_like(groups.codes), 1), centers)
        solution = solve_nearest(costs)
        self._store(solution.rule(), centers, solution.labels(costs), uses_groups=False)
        self._store_iterations(descent.n_iter, descent.converged)

        def paid(chunk: Chunk, block: Array) -> tuple[Array]:
            own = slice(chunk.start, chunk.start + len(chunk.groups))
            each = block[self.labels_[own], np.arange(block.shape[1])]
            return (np.bincount(groups.codes[own], each * chunk.weights, len(groups)),)

        (sums,) = costs.total(paid)
        self.group_costs_ = sums / np.where(rows.totals > 0, rows.totals, np.nan)
        # The rows' weights may be in other units than the caller's.
        self.inertia_ = float(sums.sum() * groups.totals.sum() / rows.totals.sum())

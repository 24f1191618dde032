"""k-means that minimises the worst group's mean cost."""

from typing import Any

import numpy as np

from skfair._assignment._costs import choose
from skfair._assignment._solve import solve_nearest
from skfair._centers._minimax import minimax_centers
from skfair._centers._objectives import Means
from skfair._data._groups import Groups
from skfair._data._rows import Chunk, Rows
from skfair._data._shares import Shares, weighted_sums
from skfair._utils._public import public
from skfair._utils._random import make_rng
from skfair._utils._typing import Array, Matrix, Seed
from skfair.cluster._restarts import Descent, RestartedClusterer


@public("skfair.cluster")
class SociallyFairKMeans(RestartedClusterer):
    """k-means that serves the worst-off group best (Ghadiri et al., 2021).

    Minimises the largest, over groups, of the mean squared distance to the nearest
    centre. That is fairness in how well the centres represent each group, and says
    nothing of balance. Rows take their nearest centre, so `predict` needs no groups.

    Parameters
    ----------
    n_clusters : int, default=8
    n_init, max_iter, tol, random_state, verbose
        The search, as in :class:`FairKMeans`.

    Attributes
    ----------
    group_costs_ : ndarray of shape (n_groups,)
        Each group's mean squared distance to its centres.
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

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        n_init: int = 12,
        max_iter: int = 300,
        tol: float = 1e-4,
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.verbose = verbose

    @property
    def _rule_uses_groups(self) -> bool:
        return False

    def _fit(self, X: Matrix, groups: Groups) -> None:
        rows = Rows(X, groups.codes, len(groups), width=self.n_clusters)
        descent = self._search(
            rows,
            lambda centers: MinimaxDescent(centers, len(groups)),
            make_rng(self.random_state),
        )
        centers = descent.centers.astype(X.dtype)
        costs = Means().costs(rows.regroup(np.zeros_like(groups.codes), 1), centers)
        rule = solve_nearest(costs).rule
        self._store(rule, centers, rule.label(costs))
        self.n_iter_ = descent.n_iter

        def paid(chunk: Chunk, block: Array) -> tuple[Array]:
            own = slice(chunk.start, chunk.start + len(chunk.groups))
            each = block[self.labels_[own], np.arange(block.shape[1])]
            return (np.bincount(groups.codes[own], each, len(groups)),)

        (sums,) = costs.total(paid)
        self.group_costs_, self.inertia_ = sums / groups.totals, float(sums.sum())


class MinimaxDescent(Descent):
    """Lloyd's alternation, with the centre step of `minimax_centers`."""

    def __init__(self, centers: Array, n_groups: int) -> None:
        super().__init__(centers)
        self._weights = np.full(n_groups, 1 / n_groups)

    def step(self, rows: Rows) -> float:
        shape = rows.n_groups, len(self.centers)

        def run(chunk: Chunk, block: Array) -> tuple[Any, ...]:
            labels, best, _ = choose(block, chunk.groups, np.zeros(shape))
            cells = Shares.whole(
                chunk.groups * np.int32(shape[1]) + labels, chunk.weights
            )
            paid = np.bincount(chunk.groups, best * chunk.weights, shape[0])
            return paid, *weighted_sums(chunk.X, cells, shape[0] * shape[1])

        paid, sums, counts = Means().costs(rows, self.centers).total(run)
        counts, costs = counts.reshape(*shape, 1), paid / rows.totals
        # From the present centres, so that an offset of X loses nothing.
        means = (sums.reshape(*shape, -1) - counts * self.centers) / counts.clip(1e-300)
        mass = counts[..., 0] / rows.totals[:, None]
        floors = costs - (mass * np.square(means).sum(axis=2)).sum(axis=1)
        self.centers = self.centers + minimax_centers(
            mass, means, floors, self._weights, 1e-7
        )
        return float(costs.max())

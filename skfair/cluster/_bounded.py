"""What the estimators with hard bounds share."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, ClassVar

import numpy as np
from sklearn.utils.metaestimators import available_if

from skfair._assignment._bounds import BOUND_PARAMETERS, Bounds, Classes
from skfair._assignment._infeasible import require_room
from skfair._assignment._prices import PriceSearch
from skfair._assignment._rule import Rule
from skfair._assignment._solve import solve, solve_batch
from skfair._centers._alternation import Clustering, PricedDescent, Solver, finish
from skfair._data._groups import Groups
from skfair._data._input import make_rows
from skfair._data._rows import Rows, refuse_lazy
from skfair._utils._random import make_rng
from skfair._utils._typing import Array, DataLike, Matrix, Seed
from skfair.cluster._base import FairClusterer
from skfair.cluster._restarts import RestartedClusterer


def _has_bounds(estimator: FairClusterer) -> bool:
    if not estimator._rule_uses_groups:
        raise AttributeError("assign holds a batch to bounds, and delta is not set.")
    return True


class AssignMixin(FairClusterer):
    """Gives `assign` to an estimator that has hard bounds."""

    _resolve_bounds: Callable[[Groups], Bounds]

    @available_if(_has_bounds)
    def assign(self, X: DataLike, *, sensitive_features: DataLike) -> Array:
        """Label a new batch so that the batch itself meets the bounds.

        :meth:`predict` meets them only on average. Here a row's label depends on the
        other rows, `delta` refers to the batch's own shares, and a cluster may be
        left empty unless `size_min` is set.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
        sensitive_features : array-like of shape (n_samples,) or (n_samples, n_columns)

        Returns
        -------
        labels : ndarray of shape (n_samples,)
        """
        refuse_lazy(X, "X")
        costs, groups = self._new_costs(X, sensitive_features)
        solution = solve_batch(costs, self._resolve_bounds(groups), costs.rows.width)
        return solution.rule.label(costs)


class BoundedClusterer(AssignMixin, RestartedClusterer):
    """Centre-based clustering in which every cluster meets hard bounds."""

    _parameter_constraints: ClassVar = {
        **RestartedClusterer._parameter_constraints,
        **BOUND_PARAMETERS,
    }

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        delta: float | str | None = "auto",
        min_balance: float | None = None,
        bounds: Mapping[Any, tuple[float, float]] | None = None,
        size_min: int | None = None,
        size_max: int | None = None,
        intersectional: bool = True,
        n_init: int = 12,
        max_iter: int = 300,
        tol: float = 1e-4,
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.delta = delta
        self.min_balance = min_balance
        self.bounds = bounds
        self.size_min = size_min
        self.size_max = size_max
        self.intersectional = intersectional
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.verbose = verbose

    def _fit(self, X: Matrix, groups: Groups) -> None:
        bounds = self._resolve_bounds(groups)
        room = require_room(bounds, self.n_clusters)
        rows = make_rows(X, groups.codes, len(groups), width=self.n_clusters)
        rows.totals = groups.totals.astype(float)  # on Dask, counting is a pass

        def start(centers: Array) -> PricedDescent:
            search = PriceSearch(room.bounds, self.n_clusters)
            return PricedDescent(centers, self._objective, search)

        descent = self._search(rows, start, make_rng(self.random_state))
        result = self._finish(rows, descent, partial(solve, room=room))

        self._store(result.solution.rule, result.centers.astype(X.dtype), result.labels)
        self.prices_ = result.solution.class_prices
        self.inertia_ = result.cost
        self.max_violation_ = float(bounds.violations(result.solution.counts).max())
        self.n_iter_ = descent.n_iter

    def _finish(self, rows: Rows, descent: PricedDescent, solver: Solver) -> Clustering:
        return finish(rows, descent, solver, self.max_iter, self.tol)

    def _resolve_bounds(self, groups: Groups) -> Bounds:
        return Bounds.resolve(
            Classes.of(groups.labels, groups.columns, self.intersectional),
            groups.totals,
            delta=self.delta,
            min_balance=self.min_balance,
            bounds=None if self.groups_ is None else self.bounds,
            size_min=self.size_min,
            size_max=self.size_max,
        )

    @property
    def _prices_are_additive(self) -> bool:
        return not self.intersectional

    def _rule_for(self, groups: Groups) -> Rule:
        rule = super()._rule_for(groups)
        if len(groups) == len(rule.prices):
            return rule
        members = Classes.of(groups.labels, groups.columns, False).members
        new = members.T[len(rule.prices) :] @ self.prices_
        return rule._replace(
            prices=np.vstack([rule.prices, new]),
            reach=np.vstack([rule.reach, np.full_like(new, -1)]),
        )

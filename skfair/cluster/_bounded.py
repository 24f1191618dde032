"""What the estimators with hard bounds share."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from skfair.assignment._bounds import BOUND_PARAMETERS, Bounds, Classes
from skfair.assignment._infeasible import require_room
from skfair.assignment._room import Room
from skfair.assignment._rule import Rule
from skfair.assignment._solve import solve_batch
from skfair.cluster._alternation import Clustering, PricedDescent, finish
from skfair.cluster._base import FairClusterer
from skfair.cluster._centers import Means, Objective
from skfair.cluster._restarts import SEARCH_PARAMETERS, best_descent
from skfair.utils._groups import Groups
from skfair.utils._random import make_rng
from skfair.utils._rows import Rows
from skfair.utils._typing import Array, DataLike, Matrix, Seed


class BoundedClusterer(FairClusterer):
    """Centre-based clustering in which every cluster meets hard bounds."""

    _parameter_constraints: ClassVar = {
        **FairClusterer._parameter_constraints,
        **BOUND_PARAMETERS,
        **SEARCH_PARAMETERS,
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

    @property
    def _objective(self) -> Objective:
        return Means()

    @property
    def _metric(self) -> str:
        return self._objective.metric

    def _fit(self, X: Matrix, groups: Groups) -> None:
        bounds = self._resolve_bounds(groups)
        room = require_room(bounds, self.n_clusters)
        rows = Rows(X, groups.codes, len(groups), width=self.n_clusters)
        descent = best_descent(
            rows,
            lambda centers: PricedDescent(centers, self._objective, room.bounds),
            self._objective,
            make_rng(self.random_state),
            n_clusters=self.n_clusters,
            n_init=self.n_init,
            max_iter=self.max_iter,
            tol=self.tol,
            verbose=self.verbose,
        )
        result = self._finish(rows, descent, room)

        self._rule = result.solution.rule._asdict()
        self.cluster_centers_ = result.centers.astype(X.dtype)
        self.prices_ = result.solution.class_prices
        self.inertia_ = result.cost
        self.max_violation_ = float(bounds.violations(result.solution.counts).max())
        self.n_iter_ = descent.n_iter
        self.labels_ = result.labels

    def _finish(self, rows: Rows, descent: PricedDescent, room: Room) -> Clustering:
        return finish(rows, descent, room, self.max_iter, self.tol)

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
        points = self._points(X)
        groups = self._read_new_groups(sensitive_features, X, points.shape[0])
        costs = self._costs(points, groups)
        solution = solve_batch(costs, self._resolve_bounds(groups), costs.rows.width)
        return solution.rule.label(costs)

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

"""Items: what is assigned whole. One is a row, or rows that must be together.

An item has a weight, and shares of it in the groups. Shares are fractions where linked
rows differ in group, or where only probabilities are known. The relaxation sorts the
items into a few types with about the same shares, and takes those for its groups.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse
from sklearn.tree import DecisionTreeRegressor

from skfair._assignment._constraints import Constraints
from skfair._assignment._costs import Costs, by_row
from skfair._assignment._forbidden import (
    SparseCosts,
    allowed_entries,
    costs_of_matrix,
    pattern,
)
from skfair._assignment._links import NO_LINKS, Links
from skfair._data._distances import dense_rows
from skfair._data._groups import Groups
from skfair._data._labels import name_some
from skfair._data._rows import Chunk, Rows, count_codes
from skfair._data._shares import Shares, weighted_sums
from skfair._utils._typing import Array, Matrix
from skfair.exceptions import InfeasibleConstraintsError

# The types of mixed items, for each group and in all, and the items that define them.
_TYPES_PER_GROUP, _MOST_TYPES, _MOST_TYPED = 8, 48, 10_000
# The same for the last prices, and their cells.
_FINE_TYPES, _FINE_CELLS = 128, 2500


@dataclass(frozen=True, eq=False)
class Items:
    """The items of some rows.

    Attributes
    ----------
    types : ndarray of shape (n_items,)
    type_shares : ndarray of shape (n_types, n_groups)
    type_totals : ndarray of shape (n_types,)
    weights : ndarray of shape (n_items,) or None
        In multiples of `unit`, so that the solver's tolerances suit any weights.
    shares : ndarray or CSR matrix of shape (n_items, n_groups), or None
        None if the types are the groups.
    of_row : ndarray of shape (n_samples,) or None
        Each row's item; None if the items are the rows.
    """

    groups: Groups
    links: Links
    types: Array
    type_shares: Array
    type_totals: Array
    weights: Array | None
    unit: float = 1.0
    shares: Matrix | None = None
    of_row: Array | None = None

    @classmethod
    def of(cls, groups: Groups, links: Links = NO_LINKS) -> Items:
        """Merge the rows that must be together, and sort the items into a few types."""
        weights, shares, of_row, unit = groups.weights, groups.probabilities, None, 1.0
        if weights is not None:
            # A power of two keeps whole weights exact.
            unit = 2.0 ** round(math.log2(weights.mean()))
            weights = weights / unit
        if len(links.must):
            of_row = links.components(n_rows := len(groups.codes))
            one_hot = np.ones(n_rows), groups.codes, np.arange(n_rows + 1)
            if shares is None:
                shares = sparse.csr_array(one_hot, (n_rows, len(groups)))
            shares = _averaging(of_row, weights) @ shares
            weights = np.bincount(of_row, weights).astype(float)
        if shares is None:
            types, means, totals = (
                groups.codes,
                np.eye(len(groups)),
                groups.totals / unit,
            )
        else:
            n_types = min(_TYPES_PER_GROUP * len(groups), _MOST_TYPES)
            types, means, totals = _sort_into_types(shares, weights, n_types)
        return cls(groups, links, types, means, totals, weights, unit, shares, of_row)

    def refined(self, n_clusters: int) -> Items:
        """The same items in more types, for the prices that will be kept.

        Where shares vary little the prices are steep, and coarse types would misprice
        the items at their edges. The centres need no such care.
        """
        n_types = min(_FINE_TYPES, _FINE_CELLS // n_clusters)
        if self.shares is None or n_types <= len(self.type_totals):
            return self
        types, means, totals = _sort_into_types(self.shares, self.weights, n_types)
        return replace(self, types=types, type_shares=means, type_totals=totals)

    @property
    def are_plain_rows(self) -> bool:
        """Whether the rows of a group are interchangeable."""
        return self.weights is None and self.shares is None and not self.links

    @property
    def apart(self) -> Array:
        """The pairs of items that cannot be together."""
        return (
            self.links.cannot if self.of_row is None else self.of_row[self.links.cannot]
        )

    @cached_property
    def weight_range(self) -> tuple[float, float]:
        """The lightest item that has any weight, and the heaviest."""
        if (weights := self.weights) is None:
            return 1.0, 1.0
        return float(weights[weights > 0].min()), float(weights.max())

    @cached_property
    def n_by_group(self) -> Array:
        """The number of items that have some weight in each group."""
        if self.weights is None and self.shares is None:
            return self.groups.totals
        counted = np.ones(len(self.types)) if self.weights is None else self.weights > 0
        if self.shares is None:
            return count_codes(self.types, len(self.groups), counted * 1.0)
        return counted @ (self.shares > 0).astype(float)

    def shares_of(self, positions: Array, types: Array) -> Array:
        """The (n, n_groups) shares of the items at `positions`, which have `types`."""
        if self.shares is None:
            return self.type_shares[types]
        return dense_rows(self.shares, positions)

    def on_types(self, constraints: Constraints) -> Constraints:
        """The `constraints`, with the types for groups."""
        return constraints.on_mixtures(self.type_shares, self.type_totals)

    def rows(self, rows: Rows) -> Rows:
        """The items as points, each at the mean of its `rows`, grouped by type."""
        merged = rows.regroup(self.types, len(self.type_totals))
        merged.weights, merged.totals = self.weights, self.type_totals.astype(float)
        if self.of_row is not None:
            merged.X = (self._averaging @ rows.X).astype(rows.X.dtype)
        return merged

    def costs(self, costs: Costs) -> Costs:
        """The items' costs for each unit of weight, from their rows' `costs`."""
        by_type = self.types, len(self.type_totals), self.weights
        if self.of_row is None:
            merged = costs.regroup(*by_type)
        elif not isinstance(costs, SparseCosts):
            merged = costs_of_matrix(self._averaging @ costs.table(), *by_type)
        else:
            merged = costs_of_matrix(self._allowed_to_all(costs.rows.X), *by_type)
        merged.rows.totals = self.type_totals.astype(float)
        return merged

    def allowed(self, of_rows: Matrix | None) -> Matrix | None:
        """The placements that are allowed to all of an item's rows."""
        if of_rows is None or self.of_row is None:
            return of_rows
        return pattern(self._allowed_to_all(of_rows))

    def least_priced(self, costs: Costs, prices: Array) -> float:
        """The sum of the items' least `costs`, with the groups' `prices` added."""

        def run(chunk: Chunk, block: Matrix) -> tuple[float]:
            positions = chunk.start + np.arange(len(chunk.groups))
            priced = by_row(block) + self.shares_of(positions, chunk.groups) @ prices
            return ((priced.min(axis=1) * chunk.weights).sum(),)

        return float(costs.total(run)[0])

    def label_rows(self, labels: Array) -> Array:
        """The rows' labels, from the items'."""
        return labels if self.of_row is None else labels[self.of_row]

    @cached_property
    def _averaging(self) -> Matrix:
        return _averaging(
            self.label_rows(np.arange(len(self.types))), self.groups.weights
        )

    def _allowed_to_all(self, costs: Matrix) -> Matrix:
        """The mean costs in the clusters that all of an item's rows may join."""
        linked, of_row = np.unique(self.links.must), np.asarray(self.of_row)
        items = np.unique(of_row[linked])
        means = self._averaging[items][:, linked] @ by_row(costs.T, linked)
        for item in items[np.isinf(means).all(axis=1)][:1]:
            rows = name_some(np.flatnonzero(of_row == item), 12)
            raise InfeasibleConstraintsError(
                f"Rows {rows} must be together, by must_link, but no cluster is "
                "allowed for all of them. Allow them one, or drop a link."
            )
        source = np.unique(of_row, return_index=True)[1]
        source[items] = costs.shape[0] + np.arange(len(items))
        return sparse.vstack([costs, allowed_entries(means)], format="csr")[source]


def _averaging(of_row: Array, weights: Array | None) -> Matrix:
    """The matrix that takes the weighted mean of each item's rows."""
    # A row of no weight still takes part, so that what is forbidden to it counts.
    weights = np.ones(len(of_row)) if weights is None else weights.clip(1e-150)
    parts = weights / np.bincount(of_row, weights)[of_row]
    return sparse.csr_array((parts, (of_row, np.arange(len(of_row)))))


def _sort_into_types(
    shares: Matrix, weights: Array | None, n_types: int
) -> tuple[Array, ...]:
    """Return each item's type, and the types' mean shares and total weights.

    The items wholly in one group are one type. A tree cuts the others' shares into
    boxes of least variance, which is exact where there are few distinct ones.
    """
    n_items, n_groups = shares.shape
    # By products, since a sparse argmax loops over the rows in Python.
    types = np.rint(shares @ np.arange(n_groups)).astype(int)
    mixed = np.flatnonzero((shares * shares).sum(axis=1) < 1 - 1e-12)
    if len(mixed):
        few = dense_rows(shares, mixed[:: 1 + len(mixed) // _MOST_TYPED])
        tree = DecisionTreeRegressor(max_leaf_nodes=n_types, random_state=0)
        types[mixed] = n_groups + tree.fit(few, few).apply(dense_rows(shares, mixed))
    types = np.unique(types, return_inverse=True)[1].astype(np.int32)
    each = np.ones(n_items) if weights is None else weights.clip(1e-150)
    sums, totals = weighted_sums(shares, Shares.whole(types, each), types.max() + 1)
    return types, sums / totals[:, None], totals

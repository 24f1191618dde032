"""The costs of rows in clusters, computed chunk by chunk, and their priced minima."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import softmax

from skfair._data._rows import Chunk, Rows, add, join
from skfair._utils._parallel import kernel
from skfair._utils._typing import Array, Matrix

_MOST_HELD = 4_000_000
_TILE = 512
# A sample has about this many rows, and this many in a cell.
SAMPLED_ROWS, _SAMPLED_PER_CELL = 2000, 8


class Costs:
    """An n x k cost matrix that is never held whole when it is large.

    `measure` maps a chunk of `rows` to its (n_clusters, n_rows) costs. That block is
    a CSC matrix where placements are forbidden; see `_forbidden`.
    """

    def __init__(self, rows: Rows, measure: Callable[[Matrix], Array]) -> None:
        self.rows, self.measure = rows, measure
        # Held only up to a quarter of the size of X, or a few tens of megabytes.
        room = max(_MOST_HELD, rows.X.size // 4) if rows.in_memory else 0
        fits = room and len(rows) * rows.width <= room
        self._held: dict[int, Array] | None = {} if fits else None

    @classmethod
    def of_matrix(
        cls, matrix: Array, groups: Array, n_groups: int, weights: Array | None = None
    ) -> Costs:
        """Wrap costs that are given as an (n_samples, n_clusters) array."""
        rows = Rows(matrix, groups, n_groups, weights, width=matrix.shape[1])
        return cls(rows, lambda block: np.array(block.T, np.float64, order="C"))

    @cached_property
    def ceiling(self) -> float:
        """A cost that no allowed assignment reaches."""
        largest = max(self.map(lambda _, block: float(abs(block).max())))
        # Doubled, which is far more than rounding could add.
        return (2 * largest or 1.0) * float(self.rows.totals.sum())

    def regroup(
        self, codes: Array, n_codes: int, weights: Array | None = None
    ) -> Costs:
        """The same costs, for rows with these groups and weights."""
        other = Costs(self.rows.regroup(codes, n_codes), self.measure)
        other.rows.weights, other._held = weights, self._held
        return other

    def map[R](self, function: Callable[[Chunk, Array], R]) -> Iterator[R]:
        """Yield ``function(chunk, costs)`` for each chunk, in order."""
        return self.rows.map(self.on_chunks(function))

    def total(
        self, function: Callable[[Chunk, Array], tuple[Any, ...]]
    ) -> tuple[Any, ...]:
        """Add up ``function(chunk, costs)`` over the chunks, field by field."""
        return self.rows.reduce(self.on_chunks(function), add)

    def table(self) -> Array:
        """All the (n_samples, n_clusters) costs."""
        return np.concatenate(list(self.map(lambda _, b: by_row(b))), dtype=float)

    def sample(self, n_rows: int = SAMPLED_ROWS) -> Costs:
        """The costs of every few rows of each group, weighted to the groups' totals."""
        rows, totals = self.rows, self.rows.totals
        size = max(n_rows / rows.n_groups, _SAMPLED_PER_CELL * rows.width)
        if len(rows) <= 2 * size * rows.n_groups and rows.in_memory:
            return self
        strides = np.ceil(totals / totals.sum() * len(rows) / size).astype(int)

        def pick(chunk: Chunk) -> tuple[Array, Array]:
            order = np.argsort(chunk.groups, kind="stable")
            groups = chunk.groups[order]
            ranks = np.arange(len(order)) - np.searchsorted(groups, groups)
            kept = np.sort(order[ranks % strides[groups] == 0])
            return kept + chunk.start, chunk.weights[kept]

        indices, weights = join(rows.map(pick))
        taken = rows.take(indices)
        weights *= (
            totals[taken.groups] / np.bincount(taken.groups, weights)[taken.groups]
        )
        return Costs(taken.take(np.arange(len(taken)), weights), self.measure)

    def probabilities(self, prices: Array, temperature: float) -> Array:
        """The (n_samples, n_clusters) softmax of minus the priced costs."""

        def run(chunk: Chunk, costs: Array) -> Array:
            return softmax((costs.T + prices[chunk.groups]) / -temperature, axis=1)

        return np.concatenate(list(self.map(run)))

    def on_chunks[R](
        self, function: Callable[[Chunk, Array], R]
    ) -> Callable[[Chunk], R]:
        """Make a function of a chunk alone, from one that also takes its costs."""
        return partial(_with_costs, function, self.measure, self._held)


def _with_costs[R](
    function: Callable[[Chunk, Array], R],
    measure: Callable[[Matrix], Array],
    held: dict[int, Array] | None,
    chunk: Chunk,
) -> R:
    if held is None:
        return function(chunk, measure(chunk.X))
    if chunk.start not in held:
        held[chunk.start] = measure(chunk.X)
    return function(chunk, held[chunk.start])


def by_row(block: Matrix, rows: Array | slice = slice(None)) -> Array:
    """The (n_rows, n_clusters) costs of some `rows`, infinite where forbidden."""
    picked = block.T[rows]
    if not sparse.issparse(picked):
        return picked
    costs, entries = np.full(picked.shape, np.inf), picked.tocoo()
    costs[entries.coords] = entries.data
    return costs


def stored_entries(block: Matrix) -> tuple[Array, Array, Array]:
    """A sparse block for the kernels: where each row starts, clusters, and costs."""
    return block.indptr, block.indices, block.data


class Choice(NamedTuple):
    """Each row's cheapest cluster, its priced cost there, and the runner-up's."""

    labels: Array
    best: Array
    second: Array


def choose(costs: Matrix, groups: Array, prices: Array) -> Choice:
    """Apply the priced rule, ``argmin_j costs[j, i] + prices[groups[i], j]``."""
    n_rows = len(groups)
    labels = np.empty(n_rows, np.int32)
    best, second = np.empty(n_rows), np.empty(n_rows)
    if sparse.issparse(costs):
        _two_best_allowed(*stored_entries(costs), groups, prices, labels, best, second)
    else:
        _two_best(costs, groups.view(np.uint32), prices.T.copy(), labels, best, second)
    return Choice(labels, best, second)


def count_table(
    groups: Array, labels: Array, shape: tuple[int, ...], weights: Array | None = None
) -> Array:
    """Count the rows of each (group, cluster) cell."""
    cells = groups.astype(np.intp) * shape[1] + labels
    return np.bincount(cells, weights, shape[0] * shape[1]).reshape(shape)


@kernel
def _two_best_allowed(
    starts: Array,
    clusters: Array,
    costs: Array,
    groups: Array,
    prices: Array,
    labels: Array,
    best: Array,
    second: Array,
) -> None:
    for i in range(len(groups)):
        label, low, next_low = 0, np.inf, np.inf
        for e in range(starts[i], starts[i + 1]):
            value = costs[e] + prices[groups[i], clusters[e]]
            next_low = min(next_low, max(low, value))
            if value < low:
                label, low = clusters[e], value
        labels[i], best[i], second[i] = label, low, next_low


@kernel
def _two_best(
    costs: Array,
    groups: Array,
    prices: Array,
    labels: Array,
    best: Array,
    second: Array,
) -> None:
    paid = np.empty(_TILE)
    for start in range(0, len(groups), _TILE):
        rows = slice(start, start + _TILE)
        group, label = groups[rows], labels[rows]
        low, next_low = best[rows], second[rows]
        for i in range(len(group)):
            label[i], low[i], next_low[i] = 0, np.inf, np.inf
        for j in range(len(costs)):
            cost, price = costs[j, rows], prices[j]
            for i in range(len(group)):
                paid[i] = price[group[i]]
            # Selections, not branches, so that the loop vectorises over the rows.
            for i in range(len(group)):
                value, old = cost[i] + paid[i], low[i]
                loser = old if old > value else value
                next_low[i] = loser if loser < next_low[i] else next_low[i]
                label[i] = j if value < old else label[i]
                low[i] = value if value < old else old

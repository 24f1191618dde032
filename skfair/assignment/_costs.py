"""The costs of rows in clusters, computed chunk by chunk, and their priced minima."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar

import numpy as np

from skfair.utils._parallel import kernel
from skfair.utils._rows import Chunk, Rows
from skfair.utils._typing import Array, Matrix

R = TypeVar("R")

_MOST_HELD = 4_000_000
_TILE = 504


class Costs:
    """An n x k cost matrix that is never held whole when it is large.

    `measure` maps a chunk of `rows` to its (n_clusters, n_rows) costs.
    """

    def __init__(self, rows: Rows, measure: Callable[[Matrix], Array]) -> None:
        self.rows, self.measure = rows, measure
        self._held: dict[int, Array] = {}

    @classmethod
    def of_matrix(
        cls, matrix: Array, groups: Array, n_groups: int, weights: Array | None = None
    ) -> "Costs":
        """Wrap costs that are given as an (n_samples, n_clusters) array."""
        rows = Rows(matrix, groups, n_groups, weights, width=matrix.shape[1])
        return cls(rows, lambda block: np.array(block.T, np.float64, order="C"))

    def map(self, function: Callable[[Chunk, Array], R]) -> Iterator[R]:
        """Yield ``function(chunk, costs)`` for each chunk, in order."""
        measure, held = self.measure, self._held
        small = len(self.rows) * self.rows.width <= _MOST_HELD

        def run(chunk: Chunk) -> R:
            costs = held.get(chunk.start)
            if costs is None:
                costs = measure(chunk.X)
                if small:
                    held[chunk.start] = costs
            return function(chunk, costs)

        return self.rows.map(run)


class Choice(NamedTuple):
    """Each row's cheapest cluster, its priced cost there, and the runner-up's."""

    labels: Array
    best: Array
    second: Array


def choose(costs: Array, groups: Array, prices: Array) -> Choice:
    """Apply the priced rule, ``argmin_j costs[j, i] + prices[groups[i], j]``."""
    n_rows = len(groups)
    labels = np.zeros(n_rows, np.int32)
    best, second = np.empty(n_rows), np.empty(n_rows)
    _two_best(costs, groups.view(np.uint32), prices, labels, best, second)
    return Choice(labels, best, second)


def count_table(
    groups: Array, labels: Array, shape: tuple[int, ...], weights: Array | None = None
) -> Array:
    """Count the rows of each (group, cluster) cell."""
    cells = groups.astype(np.intp) * shape[1] + labels
    return np.bincount(cells, weights, shape[0] * shape[1]).reshape(shape)


@kernel
def _two_best(
    costs: Array, groups: Array, prices: Array, labels: Array, best: Array, second: Array
) -> None:
    n_clusters, n_rows = costs.shape
    priced = np.empty(_TILE)
    for start in range(0, n_rows, _TILE):
        stop = min(start + _TILE, n_rows)
        group, label = groups[start:stop], labels[start:stop]
        low, next_low = best[start:stop], second[start:stop]
        for i in range(stop - start):
            low[i] = next_low[i] = np.inf
        for j in range(n_clusters):
            cost, price = costs[j, start:stop], prices[:, j]
            # The gather stands alone so that the next loop vectorises.
            for i in range(stop - start):
                priced[i] = price[group[i]]
            for i in range(stop - start):
                value, so_far, runner_up = priced[i] + cost[i], low[i], next_low[i]
                wins = value < so_far
                loser = so_far if wins else value
                next_low[i] = loser if loser < runner_up else runner_up
                low[i] = value if wins else so_far
                label[i] += np.int32(wins) * (np.int32(j) - label[i])

"""The normalised cut of a neighbour graph under a penalty, as priced costs.

The labels diffuse over ever fewer steps, and each time the rows are assigned anew.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from sklearn.metrics import pairwise_distances_argmin
from sklearn.neighbors import NearestNeighbors

from skfair._assignment._costs import Costs, count_table
from skfair._assignment._penalty import Penalty
from skfair._assignment._solve import solve_penalized
from skfair._centers._finish import Clustering
from skfair._centers._graph import cut_costs, neighbor_graph, normalized_cut
from skfair._centers._objectives import Means
from skfair._centers._sampling import costs_at_mean, total_cost
from skfair._data._distances import distances
from skfair._data._rows import Rows
from skfair._utils._sklearn import cluster_qr
from skfair._utils._typing import Array

_MOST_NODES, _COARSE_NODES = 40_000, 500
_DIFFUSIONS = (16, 16, 16, 8, 4, 2, 1, 0)
# Deep inside a cluster all others cost the same; distance then breaks the tie.
_TIE_BREAK = 0.02


class Field(NamedTuple):
    """The graph's nodes and their costs. A row's costs are its neighbours' mean."""

    origin: Array
    nodes: Array  # from the origin, since a brute-force search expands the square
    values: Array
    centers: Array
    distance_weight: float
    n_neighbors: int

    def neighbors(self, X: Array) -> Array:
        """The nearest nodes of each row."""
        index = NearestNeighbors(n_neighbors=self.n_neighbors).fit(self.nodes)
        return index.kneighbors(X - self.origin, return_distance=False).astype(np.int32)

    def costs(self, rows: Rows, neighbors: Array | None = None) -> Costs:
        """The costs of `rows`, whose `neighbors` may be known."""
        neighbors = self.neighbors(rows.X) if neighbors is None else neighbors
        table = neighbor_graph(neighbors, len(self.nodes)) @ self.values
        table += self.distance_weight * distances(rows.X, self.centers).T
        return Costs.of_matrix(table, rows.groups, rows.n_groups)


def minimize_ncut(
    rows: Rows,
    start: Clustering,
    penalty: Penalty,
    n_neighbors: int,
    max_iter: int,
    rng: np.random.Generator,
) -> tuple[Field, Clustering]:
    """Return the round of least Ncut plus penalty, from k-means or spectral labels."""
    n_rows, n_clusters = len(rows), len(start.centers)
    chosen = np.sort(rng.permutation(n_rows)[:_MOST_NODES])
    origin = rows.X.mean(axis=0, dtype=np.float64)
    spread = total_cost(costs_at_mean(rows, Means())) or 1.0
    field = Field(
        origin,
        rows.X[chosen] - origin,
        np.empty(0),
        start.centers,
        _TIE_BREAK * n_clusters / spread,
        min(n_neighbors + 1, max(len(chosen) // n_clusters, 1)),
    )
    neighbors = field.neighbors(rows.X)
    graph = neighbor_graph(neighbors[chosen], len(chosen))
    graph = (graph + graph.T).tocsr()
    starts = start.labels[chosen], _spectral_labels(field.nodes, graph, n_clusters, rng)

    def energy_of(labels: Array) -> float:
        counts = count_table(rows.groups[chosen], labels, (rows.n_groups, n_clusters))
        # Each start is still to be made fair, which takes far less than its penalty.
        return normalized_cut(graph, labels, n_clusters) + min(
            penalty.of_counts(counts), n_clusters / 10
        )

    node_labels = min(starts, key=energy_of)
    rounds: list[float] = []
    for n_steps in _DIFFUSIONS[-max_iter:]:
        values = cut_costs(graph, node_labels, n_clusters, n_steps)
        field = field._replace(values=values * (graph.sum() / n_rows))
        costs = field.costs(rows, neighbors)
        solution = solve_penalized(penalty, costs)
        labels = solution.labels(costs)
        node_labels = labels[chosen]
        cut = normalized_cut(graph, node_labels, n_clusters)
        energy = cut + penalty.of_counts(solution.counts)
        if not rounds or energy < rounds[-1]:
            rounds.append(energy)
            best = field, solution, labels, cut
    field, solution, labels, cut = best
    _, centers = Means().refit(
        rows.regroup(labels, n_clusters), start.centers.astype(float)
    )
    return field, Clustering(
        centers.astype(rows.X.dtype), solution, labels, cut, tuple(rounds)
    )


def _spectral_labels(
    nodes: Array, graph: sparse.csr_array, n_clusters: int, rng: np.random.Generator
) -> Array:
    """Spectral clustering of the graph, coarsened to the cells of random nodes."""
    seeds = nodes[rng.permutation(len(nodes))[: max(_COARSE_NODES, 2 * n_clusters)]]
    cells = np.unique(pairwise_distances_argmin(nodes, seeds), return_inverse=True)[1]
    members = neighbor_graph(cells[:, None], int(cells.max()) + 1)
    links = (members.T @ graph @ members).toarray()
    roots = np.sqrt(links.sum(axis=1))
    vectors = np.linalg.eigh(links / np.outer(roots, roots))[1][:, -n_clusters:]
    return cluster_qr(vectors)[cells]

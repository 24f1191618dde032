"""The least normalised cut under hard bounds.

1. Cut a spectral embedding into more pieces than there are clusters.
2. Join the pieces into clusters that cut few links, and miss the bounds by few nodes.
3. Linearise the cut at those labels, assign the nodes within the bounds, and repeat.

Step 3 only moves borders. Which communities become clusters is decided by the first
two, so those are run several times, and compete with fair k-means on the embedding.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from skfair._assignment._constraints import NOISE, Constraints
from skfair._assignment._costs import Costs
from skfair._assignment._problem import Problem
from skfair._centers._bounded import fit_bounded
from skfair._centers._graph import (
    cut_costs,
    links_between,
    normalized_cut,
    spectral_embedding,
)
from skfair._centers._objectives import Means
from skfair._centers._sampling import seed_centers
from skfair._centers._starts import Search
from skfair._data._distances import distance_table
from skfair._data._groups import Groups
from skfair._data._rows import Rows
from skfair._data._shares import Shares, weighted_sums
from skfair._utils._typing import Array, Matrix

# Next to none finds small communities; the mean degree finds large ones.
_REGULARIZATIONS = 1e-6, 1.0
# Eigenvectors beyond the number of clusters.
_SPARE_VECTORS = 15
_LLOYD_STEPS, _SWAPS_PER_PIECE = 5, 10
_ROUGH_SEARCH: dict[str, Any] = {
    "init": "k-means++",
    "n_init": 4,
    "max_iter": 20,
    "tol": 1e-3,
    "verbose": 0,
}
# The steps over which labels diffuse: to rank a start, and in the winner's stages.
_SCOUTING, _STAGES = (4, 1), (8, 4, 2, 1)
# A stage ends after so many rounds that lower the cut by less than this share.
_PATIENCE, _TOLERANCE = 3, 1e-3


class Partition(NamedTuple):
    """Labels, and their normalised cut."""

    labels: Array
    cut: float = np.inf


class CutProblem(NamedTuple):
    """A symmetric graph, its nodes' groups and bounds, and the solver for those."""

    graph: Matrix
    groups: Groups
    constraints: Constraints
    solver: Problem

    @property
    def n_clusters(self) -> int:
        return self.constraints.n_clusters

    def step(self, labels: Array, n_steps: int, held: Array | float = 0) -> Partition:
        """Assign the nodes by the linearised cut."""
        table = cut_costs(self.graph, labels, self.n_clusters, n_steps, held)
        table *= self.graph.sum(axis=1)[:, None]
        costs = Costs.of_matrix(table, self.groups.codes, len(self.groups))
        labels = self.solver.solve(costs).labels(costs)
        return Partition(labels, normalized_cut(self.graph, labels, self.n_clusters))


def best_start(
    problem: CutProblem,
    n_init: int,
    rng: np.random.Generator,
    advance: Callable[[], object],
) -> Partition:
    """Return the least cut within the bounds, after a few steps from each start."""
    best = Partition(np.empty(0))
    for labels in _starts(problem, n_init, rng):
        start = Partition(labels)
        for n_steps in _SCOUTING:
            start = problem.step(start.labels, n_steps)
            best = start if start.cut < best.cut else best
        advance()
    return best


def refine(
    problem: CutProblem, best: Partition, max_iter: int, rng: np.random.Generator
) -> tuple[Partition, int]:
    """Move the borders while that lowers the cut; also return the rounds taken."""
    n_iter = 0
    for n_steps in _STAGES:
        trial, n_stalls = best, 0
        for _ in range(max_iter):
            # If all nodes could move at once, neighbours would trade places for ever.
            held = rng.random(len(best.labels)) < 0.5
            trial, n_iter = problem.step(trial.labels, n_steps, held), n_iter + 1
            n_stalls = 0 if trial.cut < best.cut * (1 - _TOLERANCE) else n_stalls + 1
            best = trial if trial.cut < best.cut else best
            if n_stalls == _PATIENCE:
                break
    return best, n_iter


def _starts(
    problem: CutProblem, n_init: int, rng: np.random.Generator
) -> Iterator[Array]:
    """Yield `n_init` ways to join pieces, and then fair k-means on the embedding."""
    graph, groups, _, solver = problem
    n_clusters, degrees = problem.n_clusters, graph.sum(axis=1)
    n_vectors = n_clusters + _SPARE_VECTORS
    embeddings = [
        spectral_embedding(graph, n_vectors, regularization, rng)
        for regularization in _REGULARIZATIONS[:n_init]
    ]
    for i, width in enumerate(np.linspace(n_vectors, n_clusters, n_init, dtype=int)):
        points = embeddings[i % len(embeddings)][:, :width].copy()
        pieces = _cut_into_pieces(points, degrees, width + n_clusters, rng)
        yield _join_pieces(problem, pieces, width + n_clusters, rng)

    # Pieces are too coarse for tight sizes, which would join some that lie far apart.
    points = embeddings[0][:, :n_clusters].copy()
    rows = Rows(points, groups.codes, len(groups), width=n_clusters)
    search = Search(n_clusters, **_ROUGH_SEARCH, random_state=rng.integers(2**31))
    yield fit_bounded(rows, Means(), solver, search)[0].labels


def _cut_into_pieces(
    points: Array, degrees: Array, n_pieces: int, rng: np.random.Generator
) -> Array:
    """A few steps of k-means, in which a node weighs its degree."""
    rows = Rows(points, np.zeros(len(points), np.int32), 1, degrees, width=n_pieces)
    centers = seed_centers(rows, points[:0], n_pieces, Means.metric, rng)
    for _ in range(_LLOYD_STEPS):
        pieces = distance_table(points, centers, Means.metric).argmin(axis=1)
        sums = weighted_sums(points, Shares.whole(pieces, degrees), n_pieces)
        centers = Means().update(centers, sums)
    return pieces


def _join_pieces(
    problem: CutProblem, pieces: Array, n_pieces: int, rng: np.random.Generator
) -> Array:
    """Deal the pieces to the clusters, and swap them while that lowers the cut.

    Each node by which a cluster misses a bound will have to cross its border, and so
    counts as a node of the median degree whose links are all cut.
    """
    graph, groups, constraints, _ = problem
    clusters, degrees = np.arange(problem.n_clusters), graph.sum(axis=1)
    median = np.median(degrees[degrees > 0]) if degrees.any() else 1.0
    # Each cluster also keeps an empty piece, so that a swap with it is a move.
    owners = np.r_[rng.permutation(n_pieces) % len(clusters), clusters]
    links = links_between(graph, pieces, len(owners))
    counts = groups.tally(pieces, len(owners)).T
    volumes, loops = links.sum(axis=1), links.diagonal()
    # The change in the cut of a piece's cluster, if another piece takes its place.
    changes = np.empty_like(links)

    def update(cluster: int) -> None:
        own = np.flatnonzero(owners == cluster)
        pulls = links[own].sum(axis=0)
        volume = volumes[own].sum() - volumes[own, None] + volumes
        inside = pulls[own].sum() + (loops - 2 * pulls)[own, None]
        inside = inside + loops + 2 * (pulls - links[own])
        rest = counts[:, own].sum(axis=1, keepdims=True) - counts[:, own]
        trials = (rest[:, :, None] + counts[:, None]).reshape(len(counts), -1)
        bounds = constraints.for_clusters(np.full(volume.size, cluster))
        missed = bounds.misses(trials).sum(axis=0).reshape(volume.shape)
        cuts = 1 - inside / (volume + median * missed).clip(NOISE * median)
        changes[own] = np.where(owners == cluster, 0, cuts - cuts[-1, -1])

    stale = clusters
    for _ in range(_SWAPS_PER_PIECE * n_pieces):
        for cluster in stale:
            update(int(cluster))
        swaps = changes + changes.T
        pair = np.array(divmod(swaps.argmin(), len(owners)))
        if swaps[*pair] > -NOISE:
            break
        stale = owners[pair]
        owners[pair], owners[n_pieces:] = stale[::-1], clusters
    return owners[pieces]

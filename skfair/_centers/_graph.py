"""The normalised cut of a sparse graph: its value, its gradient and its relaxation.

    Ncut(labels) = sum_j (1 - inside[j] / volume[j])

where volume[j] is the weight of the links of cluster j's nodes, and inside[j] that of
the links which stay in it. This is weighted kernel k-means (Dhillon et al., 2004), so
given labels it has a cost for each node in each cluster.
"""

import numpy as np
from scipy import linalg, sparse

from skfair._utils._typing import Array, Matrix

# A round of filtering multiplies by the graph this often, and then orthogonalises.
_DEGREE, _MOST_ROUNDS = 12, 40
# The eigenvectors are only a start, so their cuts need settle only to this share.
_TOLERANCE = 0.01
_TINY = 1e-300


def neighbor_graph(neighbors: Array, n_nodes: int) -> sparse.csr_array:
    """Link each row to the nodes that it lists, with weights that add up to 1."""
    n_rows, width = neighbors.shape
    entries = (
        np.full(neighbors.size, 1 / width),
        neighbors.ravel(),
        np.arange(n_rows + 1) * width,
    )
    return sparse.csr_array(entries, shape=(n_rows, n_nodes))


def undirected(affinities: Matrix) -> sparse.csr_array:
    """Give each link the mean of its two directions, and drop the loops."""
    graph = sparse.csr_array(affinities, dtype=np.float64)
    graph = graph - sparse.diags_array(graph.diagonal())
    return (graph + graph.T) / 2


def links_between(graph: Matrix, labels: Array, n_clusters: int) -> Array:
    """The (n_clusters, n_clusters) weights of the links from each cluster to each."""
    cells = labels.astype(np.intp).repeat(np.diff(graph.indptr)) * n_clusters
    cells += labels[graph.indices]
    return np.bincount(cells, graph.data, n_clusters**2).reshape(n_clusters, -1)


def normalized_cut(graph: Matrix, labels: Array, n_clusters: int) -> float:
    """The sum over clusters of the share of their links that leave them.

    A cluster with no links counts as 1, the worst.
    """
    links = links_between(graph, labels, n_clusters)
    return float((1 - links.diagonal() / links.sum(axis=1).clip(_TINY)).sum())


def cut_costs(
    graph: Matrix, labels: Array, n_clusters: int, n_steps: int, held: Array | float = 0
) -> Array:
    """Each node's cost in each cluster, for one unit of its degree.

    With `n_steps` = 1 this is the gradient of the cut at `labels`. Then only nodes on a
    border would ever move, so the labels can first diffuse over more steps. `held`
    shifts the kernel's diagonal, which keeps a node where it is.
    """
    degrees = graph.sum(axis=1)
    reach = members = np.eye(n_clusters)[labels]
    for _ in range(n_steps):
        reach = graph @ reach / degrees.clip(_TINY)[:, None]
    volumes = (degrees @ members).clip(degrees.mean() or 1.0)
    inside = degrees @ (members * reach) / volumes
    holding = np.reshape(held, (-1, 1)) * (1 - 2 * members)
    return (inside - 2 * reach + holding) / volumes


def spectral_embedding(
    graph: Matrix, n_vectors: int, regularization: float, rng: np.random.Generator
) -> Array:
    """The random walk's leading eigenvectors, which solve the cut's relaxation.

    Each degree is raised by `regularization` times the mean, so that small, loosely
    attached sets of nodes do not take all the vectors (Zhang and Rohe, 2018).

    This is subspace iteration with a Chebyshev filter. Unlike Lanczos' method it finds
    an eigenvalue once for each component that has it, and can stop at any round.
    """
    degrees = graph.sum(axis=1)
    scales = (degrees + regularization * (degrees.mean() or 1.0)) ** -0.5
    matrix = sparse.diags_array(scales) @ graph @ sparse.diags_array(scales)
    vectors, before = rng.normal(size=(len(scales), n_vectors)), np.inf
    for _ in range(_MOST_ROUNDS):
        vectors = linalg.qr(vectors, mode="economic", check_finite=False)[0]
        values, rotation = np.linalg.eigh(vectors.T @ (matrix @ vectors))
        vectors, cut = vectors @ rotation[:, ::-1], (1 - values).sum()
        if before - cut <= _TOLERANCE * cut:
            break
        vectors, before = _damp_below(max(values[0], 0), matrix, vectors), cut
    return vectors * scales[:, None]


def _damp_below(limit: float, matrix: Matrix, vectors: Array) -> Array:
    """Apply the Chebyshev polynomial that is least on eigenvalues in [-1, limit]."""
    center, radius = (limit - 1) / 2, (limit + 1) / 2
    doubled = (matrix - center * sparse.eye_array(len(vectors))) * (2 / radius)
    last, vectors = vectors, doubled @ vectors / 2
    for _ in range(_DEGREE - 1):
        last, vectors = vectors, doubled @ vectors - last
    return vectors

"""Fixed descriptions of the training rows, and the neighbour graph built on them."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from skfair._centers._graph import neighbor_graph
from skfair._mixture._additive import fit_mixture
from skfair._utils._typing import Array, Matrix
from skfair.nn._images import as_images, edge_descriptor
from skfair.nn._layers import Projection, build, one_hot
from skfair.nn._neighbors import nearest_neighbors
from skfair.nn._trainer import Session
from skfair.nn._views import Views

_N_NEIGHBORS = 10


class Graph(NamedTuple):
    """The rows less their groups' offsets, and their nearest neighbours."""

    #: Where distances count, and the mixture's labels for them.
    points: Array
    labels: Array
    #: Partly whitened and of about unit length, which makes for better neighbours.
    directions: Tensor
    neighbors: Array
    #: How many times each pair of rows is linked, as a symmetric sparse matrix.
    links: Matrix


def describe(views: Views, session: Session, n_clusters: int) -> Graph:
    """Link each row to its nearest neighbours, in two ways that err differently."""

    def directions_of(points: Tensor, size: int, whitening: float) -> Tensor:
        projection = build(lambda: Projection(points.shape[1], size), session.generator)
        return projection.directions(projection.fit(points)(points), whitening)

    groups, shape = session.group_codes, views.network.layout.image_shape
    cell_size = len(groups) // (n_clusters * session.n_groups)
    n_links = int(np.clip(cell_size // 2, 2, _N_NEIGHBORS))
    if shape and views.are_images:
        # Warps and repainting tie the groups together, so no link needs to cross.
        edges = views.rows.map(
            lambda rows: edge_descriptor(as_images(rows, shape)), 128
        )
        directions = directions_of(center_groups(edges, session), 64, 0.75)
        points, labels = _remove_offsets(directions, session, n_clusters)
        by_pixels = directions_of(center_groups(views.components(), session), 48, 0)
        others = nearest_neighbors(by_pixels, groups, n_links // 2)
    else:
        leading = views.components()[:, :64]
        points, labels = _remove_offsets(leading, session, n_clusters)
        directions = directions_of(session.tensor(points), 64, 0.5)
        others = nearest_neighbors(directions, torch.zeros_like(groups), n_links)
    neighbors = np.hstack([nearest_neighbors(directions, groups, n_links), others])
    links = neighbor_graph(neighbors, len(neighbors)) * neighbors.shape[1]
    return Graph(points, labels, directions, neighbors, links + links.T)


def _remove_offsets(
    points: Tensor, session: Session, n_clusters: int
) -> tuple[Array, Array]:
    """Fit the additive mixture; return the rows less its offsets, and its labels."""
    X, groups = points.cpu().numpy(), session.groups
    mixture = fit_mixture(X, groups, n_clusters, session.rng)
    labels = mixture.posterior(X, groups)[0].argmax(axis=1)
    return X - mixture.offsets.astype(X.dtype)[groups], labels


def center_groups(points: Tensor, session: Session) -> Tensor:
    """Subtract each group's mean."""
    members = one_hot(session.group_codes, session.n_groups, points)
    return points - members @ (members.T @ points / members.sum(dim=0)[:, None])

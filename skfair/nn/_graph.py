"""Fixed descriptions of the training rows, and the neighbour graph built on them."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from skfair._utils._typing import Array
from skfair.nn._images import as_images, edge_descriptor
from skfair.nn._layers import Projection, build, one_hot
from skfair.nn._neighbors import nearest_neighbors
from skfair.nn._trainer import Session
from skfair.nn._views import Views

_N_NEIGHBORS = 10


class Graph(NamedTuple):
    """The rows' group-centred components, their directions, and their neighbours."""

    components: Tensor
    directions: Tensor
    neighbors: Array


def describe(views: Views, session: Session, n_clusters: int) -> Graph:
    """Link each row to its nearest neighbours, in two ways that err differently."""

    def reduce(points: Tensor, size: int, whitening: float) -> tuple[Tensor, Tensor]:
        points = remove_offsets(points, session)
        projection = build(lambda: Projection(points.shape[1], size), session.generator)
        components = projection.fit(points)(points)
        return components, projection.directions(components, whitening)

    groups, shape = session.group_codes, views.network.layout.image_shape
    cell_size = len(groups) // (n_clusters * session.n_groups)
    n_links = int(np.clip(cell_size // 2, 2, _N_NEIGHBORS))
    if shape and views.are_images:
        # Warps and repainting tie the groups together, so no link needs to cross.
        components, by_pixels = reduce(views.components(), 48, 0)
        edges = views.rows.map(
            lambda rows: edge_descriptor(as_images(rows, shape)), 128
        )
        directions = reduce(edges, 64, 0.75)[1]
        others = nearest_neighbors(by_pixels, groups, n_links // 2)
    else:
        components, directions = reduce(views.components(), 64, 0.5)
        others = nearest_neighbors(directions, torch.zeros_like(groups), n_links)
    neighbors = np.hstack([nearest_neighbors(directions, groups, n_links), others])
    return Graph(components, directions, neighbors)


def remove_offsets(points: Tensor, session: Session) -> Tensor:
    """Shift each group towards the overall mean."""
    members = one_hot(session.group_codes, session.n_groups, points)
    sums = members.T @ (points - points.mean(dim=0))
    # Shrunk, because a tiny group's mean says more about its clusters than about it.
    return points - members @ (sums / (members.sum(dim=0)[:, None] + 3))

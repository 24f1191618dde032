"""Nearest neighbours on the device, in O(n log n) time and bounded memory."""

import torch
from torch import Tensor

from skfair._utils._typing import Array

_LARGEST_BLOCK = 16_000
_QUERIES = 512


def nearest_neighbors(points: Tensor, groups: Tensor, n_neighbors: int) -> Array:
    """Return each row's nearest other rows in its own group.

    A large group is halved along its main axis until the blocks are small enough for
    an exact search. A row in a group too small to fill its list repeats what it has.
    """
    found = groups.new_empty(len(points), n_neighbors)
    blocks = list(groups.argsort(stable=True).split(groups.bincount().tolist()))
    while blocks:
        rows = blocks.pop()
        block = points[rows]
        if len(rows) > _LARGEST_BLOCK:
            centered = block - block.mean(dim=0)
            axis = torch.linalg.eigh((centered.T @ centered).cpu())[1][:, -1]
            blocks += rows[(centered @ axis.to(points.device)).argsort()].chunk(2)
        elif len(rows):
            found[rows] = rows[_search(block, n_neighbors)]
    return found.cpu().numpy()


def _search(block: Tensor, n_neighbors: int) -> Tensor:
    n_found = max(min(n_neighbors, len(block) - 1), 1)
    norms, parts = block.square().sum(dim=1), []
    for start in range(0, len(block), _QUERIES):
        squares = torch.addmm(norms, block[start : start + _QUERIES], block.T, alpha=-2)
        squares.diagonal(start).fill_(torch.inf)
        parts.append(squares.topk(n_found, largest=False).indices)
    return torch.cat(parts)[:, torch.arange(n_neighbors, device=block.device) % n_found]

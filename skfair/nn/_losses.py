"""The losses, each under one name. Equation numbers are the paper's."""

import torch
from torch import Tensor
from torch.nn import functional as F

_TINY = 1e-8


def soft_assignment(z: Tensor, centers: Tensor, alpha: float = 1.0) -> Tensor:
    """Eq. 2: Student's t kernel from each row to each centre, normalised."""
    squares = (z[:, None] - centers).square().sum(dim=2)
    return (-(alpha + 1) / 2 * (squares / alpha).log1p()).softmax(dim=1)


def sharpened_target(p: Tensor, members: Tensor) -> Tensor:
    """Eq. 3: `p` squared, over its total within the row's group, normalised.

    `members` is the (n_rows, n_groups) indicator of the groups.
    """
    weights = p.square() / (members @ (members.T @ p)).clamp_min(_TINY)
    return weights / weights.sum(dim=1, keepdim=True)


def clustering_loss(p: Tensor, target: Tensor) -> Tensor:
    """Eq. 4, as DEC uses it: the mean over rows of KL(fixed target || p)."""
    return F.kl_div(p.clamp_min(_TINY).log(), target.detach(), reduction="batchmean")


def paper_fairness_loss(mu: Tensor, sigma: Tensor, cells: Tensor) -> Tensor:
    """Eq. 5: KL between the groups' Gaussians within each cluster.

    `cells` is the (n_rows, n_clusters, n_groups) indicator. A cell's Gaussian has the
    mean of its rows' `mu` and of their `sigma`. The result is summed over dimensions,
    and averaged over clusters and ordered pairs of groups that both have rows there.
    """
    counts = cells.sum(dim=0)
    present = (counts > 0).to(mu.dtype)
    weights = cells / counts.clamp_min(1)
    means = torch.einsum("nkg,nd->kgd", weights, mu)
    sigmas = torch.einsum("nkg,nd->kgd", weights, sigma) + (1 - present)[..., None]
    ratios = sigmas[:, :, None] / sigmas[:, None]
    gaps = (means[:, :, None] - means[:, None]) / sigmas[:, None]
    kl = -0.5 * (2 * ratios.log() - ratios.square() - gaps.square() + 1).sum(dim=3)
    pairs = present[:, :, None] * present[:, None]
    return (kl * pairs).sum() / (pairs.sum() - present.sum()).clamp_min(1)


def frechet_loss(z: Tensor, clusters: Tensor, surplus: Tensor) -> Tensor:
    """Eq. 5 mended: the squared Fréchet distance from each group to its cluster.

    For whitened `z` that is, to second order, ``|d mean|^2 + |d covariance|^2 / 4``,
    with the full covariances of the rows themselves. It is taken within each cluster,
    and again over all of them, where what they have in common stands out of the noise.
    Both are sums over pairs of distinct rows: a row paired with itself would charge
    a small cell for its sampling error. The result is per column, and can be negative.

    `clusters` is the indicator of each row's cluster, and `surplus` that of its group
    less the groups' shares of its cluster. A difference in make-up so costs nothing.
    """
    signs = (surplus @ surplus.T).fill_diagonal_(0) * surplus.shape[1]
    pairs = signs * (1 + clusters.shape[1] * (clusters @ clusters.T))
    products = z @ z.T
    return (pairs * (products + products.square() / 4)).mean() / z.shape[1]


def fairoid_loss(centers: Tensor, fairoids: Tensor) -> Tensor:
    """Wang and Davidson's term, which is 0 when each centre is equally far from all.

    A fairoid is a group's mean. This is the KL from equal shares to a centre's soft
    assignment to the fairoids, averaged over the centres.
    """
    p = soft_assignment(centers, fairoids)
    return clustering_loss(p, torch.full_like(p, 1 / len(fairoids)))


def contrastive_loss(
    anchors: Tensor, partners: Tensor, groups: Tensor, temperature: float = 0.5
) -> Tensor:
    """Pick each anchor's partner among those of its own group (InfoNCE).

    Rows of other groups are never rivals, so nothing rewards telling groups apart.
    """
    similarity = F.normalize(anchors) @ F.normalize(partners).T / temperature
    similarity = similarity.masked_fill(groups[:, None] != groups, -1e4)
    both_ways = similarity.log_softmax(dim=0) + similarity.log_softmax(dim=1)
    return -both_ways.diagonal().mean() / 2


def prior_loss(mu: Tensor, sigma: Tensor) -> Tensor:
    """A VAE's KL from each row's Gaussian to the standard normal, averaged."""
    return (0.5 * (mu.square() + sigma.square() - 1) - sigma.log()).sum(dim=1).mean()


def structure_loss(p: Tensor, teacher: Tensor, groups: Tensor) -> Tensor:
    """DFC's term: match ``P @ P.T`` to a teacher's, over pairs within a group."""
    same = groups[:, None] == groups
    return ((p @ p.T - teacher @ teacher.T).square() * same).sum() / same.sum()

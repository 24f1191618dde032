"""Learn an embedding that keeps what varies within a cluster, but not the group."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from skfair.nn._device import Table
from skfair.nn._encoders import WIDTH
from skfair.nn._layers import build, mlp, noise_like, one_hot, reverse_gradient
from skfair.nn._losses import frechet_loss, prior_loss
from skfair.nn._networks import LOUDNESS, FrechetNetwork
from skfair.nn._trainer import EpochSize, Session, Stage
from skfair.nn._views import Views

_PRIOR_WEIGHT = 0.001
_FRECHET_WEIGHT = 0.2
_CRITIC_WEIGHT = 2.0


class HidingStage(Stage):
    """Train the VAE for the detail, with the clusters fixed.

    The detail must explain a row's offset from its cell's mean through one linear map,
    so a linear model can read it. The Fréchet loss matches the groups' means and
    variances within each cluster, and a critic behind gradient reversal the rest.
    """

    name = "hiding"
    size = EpochSize(20, 2000, 100_000)
    batch_factor = 2
    momentum = 0.5  # more makes the critic and the encoder chase each other in circles

    def __init__(
        self, network: FrechetNetwork, views: Views, session: Session, weight: float
    ) -> None:
        super().__init__()
        _, n_clusters, n_groups, n_latent, n_anchor, *_ = network.layout
        self.network, self._session, self._weight = network, session, weight
        components = views.components()
        with torch.no_grad():
            self._labels = network.classifier(views.features()).argmax(dim=1)
        self.table = Table(components, session.device)
        self._targets = views.rows.map(network.of_rows, session.batch_size)
        cells = self._labels, session.group_codes
        self._offsets = components - _cell_means(components, *cells, network)[cells]
        self._offsets /= self._offsets.square().mean().sqrt().clamp_min(1e-3)
        network.cell_means.copy_(_cell_means(self._targets, *cells, network))
        network.anchors.copy_(
            _place_anchors(
                network.cell_means.mean(dim=1),
                n_anchor,
                2 * (n_latent - n_anchor) ** 0.5 + 4,
            )
        )
        n_detail = n_latent - n_anchor
        self.reader = build(
            lambda: nn.Linear(n_detail, components.shape[1], bias=False),
            session.generator,
        )
        self.critic = build(
            lambda: mlp(
                n_detail + n_clusters, WIDTH, WIDTH, n_groups, activation=nn.LeakyReLU
            ),
            session.generator,
        )

    def forward(self, inputs: Tensor, rows: Tensor) -> dict[str, Tensor]:
        network, session = self.network, self._session
        labels, groups = self._labels[rows], session.group_codes[rows]
        mu, sigma = network.encode(inputs, labels)
        detail = mu + sigma * noise_like(mu, session.generator)
        decoded = network.reconstruct(detail.detach(), labels, groups)
        terms = {
            "detail": F.mse_loss(self.reader(detail), self._offsets[rows]),
            "reconstruction": F.mse_loss(decoded, self._targets[rows]),
            "prior": _PRIOR_WEIGHT * prior_loss(mu, sigma),
        }
        if session.n_groups == 1:
            return terms
        weight = self._weight * min(1, 5 * self.progress)
        clusters = one_hot(labels, network.layout.n_clusters, mu)
        cells = clusters[:, :, None] * one_hot(groups, session.n_groups, mu)[:, None]
        seen = torch.cat(
            [reverse_gradient(mu, _CRITIC_WEIGHT * weight), LOUDNESS * clusters], dim=1
        )
        return terms | {
            "fairness": _FRECHET_WEIGHT * weight * frechet_loss(mu, sigma, cells),
            "critic": F.cross_entropy(self.critic(seen), groups),
        }


def _cell_means(
    points: Tensor, labels: Tensor, groups: Tensor, network: FrechetNetwork
) -> Tensor:
    """Each (cluster, group)'s mean, shrunk towards its cluster's by one row."""
    shape = network.layout.n_clusters, network.layout.n_groups
    counted = torch.cat([points, torch.ones_like(points[:, :1])], dim=1)
    totals = counted.new_zeros(shape[0] * shape[1], counted.shape[1])
    totals = totals.index_add_(0, labels * shape[1] + groups, counted).unflatten(
        0, shape
    )
    whole = totals.sum(dim=1, keepdim=True)
    means = whole[..., :-1] / whole[..., -1:].clamp_min(1)
    return (totals[..., :-1] + means) / (totals[..., -1:] + 1)


def _place_anchors(means: Tensor, n_dimensions: int, spacing: float) -> Tensor:
    """Place the clusters at least `spacing` apart, with similar ones side by side.

    This is kernel PCA, whitened; with one dimension fewer than clusters, a simplex.
    """
    means = means.cpu().double()
    n_clusters = len(means)
    if n_clusters == 1:
        return means.new_zeros(1, n_dimensions)
    squares = torch.cdist(means, means).square()
    kernel = (-squares / squares.mean().clamp_min(1e-12)).exp() + 0.01 * torch.eye(
        n_clusters, device="cpu"
    )
    kernel = (
        kernel - kernel.mean(dim=0) - kernel.mean(dim=1, keepdim=True) + kernel.mean()
    )
    anchors = torch.linalg.eigh(kernel)[1][:, -n_dimensions:]
    if n_dimensions < n_clusters - 1:
        # Ranks, so that no two clusters coincide.
        anchors = anchors.argsort(dim=0).argsort(dim=0) - (n_clusters - 1) / 2
    return (anchors * spacing / torch.pdist(anchors).min()).float()

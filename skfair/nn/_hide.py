"""Learn an embedding that keeps what varies within a cluster, but not the group."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from skfair._assignment._costs import count_table
from skfair._mixture._cells import cell_means
from skfair.nn._device import Table, full_precision
from skfair.nn._encoders import WIDTH
from skfair.nn._layers import (
    Projection,
    build,
    mlp,
    noise_like,
    one_hot,
    reverse_gradient,
)
from skfair.nn._losses import frechet_loss
from skfair.nn._networks import LOUDNESS, FrechetNetwork
from skfair.nn._trainer import EpochSize, Session, Stage
from skfair.nn._views import Views

_CRITIC_WEIGHT = 2.0
_FRECHET_WEIGHT = 30.0
_COUNTED_ROWS = 100_000


def hide_groups(
    network: FrechetNetwork,
    views: Views,
    labels: Tensor,
    session: Session,
    weight: float,
) -> None:
    """Train the embedding and the decoder, with the clusters fixed."""
    stage = HidingStage(network, views, labels, session, weight)
    session.train(stage)
    with torch.no_grad():
        network.whiten.fit(network.encode(stage.components, labels))


class HidingStage(Stage):
    """Teach the encoder, which is not told the group, each row's place in its cell.

    That place is the row less the mean of its cluster and group, in whitened principal
    components. The Fréchet loss matches the groups' means and covariances within each
    cluster, and a critic behind gradient reversal the rest. Both see whitened output,
    so the encoder cannot escape them by shrinking a direction.
    """

    name = "hiding"
    momentum = 0.5  # more makes the critic and the encoder chase each other in circles

    def __init__(
        self,
        network: FrechetNetwork,
        views: Views,
        labels: Tensor,
        session: Session,
        weight: float,
    ) -> None:
        super().__init__()
        _, n_clusters, n_groups, n_latent, n_anchor, *_ = network.layout
        n_detail = n_latent - n_anchor
        self.network, self._session, self._weight = network, session, weight
        self.components, self._labels = views.components(), labels
        self.size = EpochSize(100, 1000, 64_000 if views.are_images else 30_000)
        self.table = Table(self.components, session.device)

        means = self._cell_means(self.components)
        residuals = self.components - means[self._labels, session.group_codes]
        network.origins.copy_(means.mean(dim=1))
        network.spread.copy_(residuals.square().mean().sqrt().clamp_min(1e-3))
        # A kernel's bandwidth: the fewer the rows, the sooner they are memorised.
        self._noise = 1.5 * len(labels) ** -0.2 * residuals.std(dim=0, correction=0)
        axes = build(lambda: Projection(means.shape[2], n_detail), session.generator)
        self._places = axes.fit(residuals)(residuals) / axes.spreads.clamp_min(0.02)

        self._rows = views.rows.map(network.of_rows, session.batch_size)
        network.cell_means.copy_(self._cell_means(self._rows))
        self._shares = self._group_shares()
        spacing = 2 * n_detail**0.5 + 4
        network.anchors.copy_(
            _place_anchors(network.cell_means.mean(dim=1), n_anchor, spacing)
        )
        widths = n_detail + n_clusters, WIDTH, WIDTH, n_groups
        self.critic = build(
            lambda: mlp(*widths, activation=nn.LeakyReLU), session.generator
        )

    def forward(self, inputs: Tensor, rows: Tensor) -> dict[str, Tensor]:
        network, session = self.network, self._session
        labels, groups = self._labels[rows], session.group_codes[rows]
        inputs = inputs + self._noise * noise_like(inputs, session.generator)
        encoded = network.encode(inputs, labels)
        detail = network.whiten(encoded)
        decoded = network.reconstruct(detail.detach(), labels, groups)
        places = self._places[rows]
        terms = {
            # Before whitening, through which a mirrored direction could never turn.
            "detail": F.mse_loss(encoded[:, : places.shape[1]], places),
            "reconstruction": F.mse_loss(decoded, self._rows[rows]),
        }
        if session.n_groups == 1:
            return terms
        weight = self._weight * min(1, 5 * self.progress)
        clusters = one_hot(labels, network.layout.n_clusters, detail)
        members = one_hot(groups, session.n_groups, detail)
        seen = reverse_gradient(detail, _CRITIC_WEIGHT * weight), LOUDNESS * clusters
        with full_precision(detail):
            distance = frechet_loss(detail, clusters, members - self._shares[labels])
        return terms | {
            "fairness": _FRECHET_WEIGHT * weight * distance,
            "critic": F.cross_entropy(self.critic(torch.cat(seen, dim=1)), groups),
        }

    def _group_shares(self) -> Tensor:
        """The groups' shares of each cluster, among the rows that the sampler draws.

        A batch's own shares would reward a detail that repeats the cluster.
        """
        session, shape = self._session, self.network.cell_means.shape[:2]
        rows = session.draw(_COUNTED_ROWS)
        labels = self._labels.cpu().numpy()
        counts = count_table(labels[rows], session.groups[rows], (shape[0], shape[1]))
        shares = counts / counts.sum(axis=1, keepdims=True).clip(1)
        return session.tensor(shares.astype(np.float32))

    def _cell_means(self, points: Tensor) -> Tensor:
        """The (n_clusters, n_groups, n_columns) means."""
        members = np.eye(self.network.layout.n_clusters)[self._labels.cpu().numpy()]
        means = cell_means(points.cpu().double().numpy(), self._session.groups, members)
        return self._session.tensor(means.swapaxes(0, 1).astype(np.float32))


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

"""The published methods: a pretrained VAE, sharpened around centres in its latents."""

import torch
from torch import Tensor
from torch.nn import functional as F

from skfair._utils._typing import Array
from skfair.nn._layers import build, mlp, noise_like, one_hot, reverse_gradient
from skfair.nn._losses import (
    clustering_loss,
    fairoid_loss,
    paper_fairness_loss,
    prior_loss,
    sharpened_target,
    soft_assignment,
    structure_loss,
)
from skfair.nn._networks import CentroidNetwork
from skfair.nn._partition import k_means
from skfair.nn._trainer import Session, Stage
from skfair.nn._views import Views

_PRIOR_WEIGHT = 0.01
_STRUCTURE_WEIGHT = 10.0
_FAIROID_WEIGHT = 10.0


class PretrainingStage(Stage):
    """Train the VAE to reconstruct each row from a disturbed copy."""

    name = "pretraining"

    def __init__(
        self, network: CentroidNetwork, views: Views, session: Session
    ) -> None:
        super().__init__()
        self.views, self.network, self._session = views, network, session
        self.table, self.size = views.table, views.epoch_size(30_000)
        self._targets = views.rows.map(network.of_rows, session.batch_size)

    def forward(self, inputs: Tensor, rows: Tensor) -> dict[str, Tensor]:
        mu, sigma = self.network.encode(self.views(inputs, rows, 0.8))
        z = mu + sigma * noise_like(mu, self._session.generator)
        decoded = self.network.decode(z, self._session.group_codes[rows])
        return {
            "reconstruction": F.mse_loss(decoded, self._targets[rows]),
            "prior": _PRIOR_WEIGHT * prior_loss(mu, sigma),
        }


class SharpeningStage(Stage):
    """DEC within each group, from k-means centres; a subclass adds its fairness terms.

    Targets come from the plain rows once an epoch. The decoder follows the latents
    without shaping them.
    """

    name = "clustering"

    def __init__(
        self, network: CentroidNetwork, views: Views, session: Session, weight: float
    ) -> None:
        super().__init__()
        self.views, self.network = views, network
        self._session, self._weight = session, weight
        self.table, self.size = views.table, views.epoch_size(30_000)
        self._components = views.rows.map(network.of_rows, session.batch_size)
        self._pretrained = self._latents()
        with torch.no_grad():
            network.centers.copy_(self._centers(self._pretrained))

    def fairness(
        self, mu: Tensor, sigma: Tensor, p: Tensor, rows: Tensor
    ) -> dict[str, Tensor]:
        """The terms that are added to the clustering loss."""
        raise NotImplementedError

    def plan(self, session: Session, n_steps: int, batch_size: int) -> Array:
        with torch.no_grad():
            p = soft_assignment(self._latents(), self.network.centers)
        self._targets = sharpened_target(
            p, one_hot(session.group_codes, session.n_groups, p)
        )
        return super().plan(session, n_steps, batch_size)

    def forward(self, inputs: Tensor, rows: Tensor) -> dict[str, Tensor]:
        mu, sigma = self.network.encode(self.views(inputs, rows, 1.0))
        p = soft_assignment(mu, self.network.centers)
        decoded = self.network.decode(mu.detach(), self._session.group_codes[rows])
        return {
            "clustering": clustering_loss(p, self._targets[rows]),
            "reconstruction": F.mse_loss(decoded, self._components[rows]),
            **(self.fairness(mu, sigma, p, rows) if self._session.n_groups > 1 else {}),
        }

    @torch.no_grad()
    def _latents(self) -> Tensor:
        return self.network.encode(self.views.features())[0]

    def _centers(self, latents: Tensor) -> Tensor:
        n_clusters = self.network.layout.n_clusters
        labels = k_means(latents.cpu().numpy(), n_clusters, self._session.rng)
        members = one_hot(self._session.tensor(labels), n_clusters, latents)
        return members.T @ latents / members.sum(dim=0).clamp_min(1)[:, None]


class PaperStage(SharpeningStage):
    """Eq. 6: the clustering loss plus eq. 5, on each row's likeliest cluster."""

    def fairness(
        self, mu: Tensor, sigma: Tensor, p: Tensor, rows: Tensor
    ) -> dict[str, Tensor]:
        session = self._session
        clusters = one_hot(p.argmax(dim=1), p.shape[1], p)
        members = one_hot(session.group_codes[rows], session.n_groups, p)
        cells = clusters[:, :, None] * members[:, None]
        return {"fairness": self._weight * paper_fairness_loss(mu, sigma, cells)}


class FairoidStage(SharpeningStage):
    """Wang and Davidson: every centre is kept equally far from the groups' means."""

    def fairness(
        self, mu: Tensor, sigma: Tensor, p: Tensor, rows: Tensor
    ) -> dict[str, Tensor]:
        session = self._session
        members = one_hot(session.group_codes[rows], session.n_groups, mu)
        # A group that the batch lacks stands at the batch's mean.
        fairoids = (members.T @ mu + mu.mean(dim=0)) / (members.sum(dim=0)[:, None] + 1)
        loss = fairoid_loss(self.network.centers, fairoids)
        return {"fairness": _FAIROID_WEIGHT * self._weight * loss}


class AdversarialStage(SharpeningStage):
    """DFC: a critic on the soft assignments, and a frozen teacher for each group."""

    def __init__(
        self, network: CentroidNetwork, views: Views, session: Session, weight: float
    ) -> None:
        super().__init__(network, views, session, weight)
        widths = network.layout.n_clusters, 32, 32, session.n_groups
        self.critic = build(lambda: mlp(*widths), session.generator)
        self._teacher = self._pretrained.new_empty(len(self._pretrained), widths[0])
        for group in range(session.n_groups):
            own = session.group_codes == group
            latents = self._pretrained[own]
            p = soft_assignment(latents, self._centers(latents))
            for _ in range(2):
                p = sharpened_target(p, torch.ones_like(p[:, :1]))
            self._teacher[own] = p

    def fairness(
        self, mu: Tensor, sigma: Tensor, p: Tensor, rows: Tensor
    ) -> dict[str, Tensor]:
        groups = self._session.group_codes[rows]
        seen = reverse_gradient(p, self._weight * min(1, 5 * self.progress))
        return {
            "structure": _STRUCTURE_WEIGHT
            * structure_loss(p, self._teacher[rows], groups),
            "critic": F.cross_entropy(self.critic(seen), groups),
        }

"""The networks that a fitted model keeps. None of their encoders sees the group."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from skfair.nn._encoders import WIDTH, ConvTrunk, DenseTrunk, UserTrunk
from skfair.nn._images import identity_warp
from skfair.nn._layers import Projection, Whitening, mlp, one_hot
from skfair.nn._losses import soft_assignment

_COMPONENTS = 96
# Indicators are scaled up to matter beside a hundred other inputs.
LOUDNESS = 3.0


class Layout(NamedTuple):
    """The plain values from which a network is built."""

    n_features: int
    n_clusters: int
    n_groups: int
    n_latent: int
    #: How many of the latent dimensions only say which cluster a row is in.
    n_anchor: int
    image_shape: tuple[int, ...] | None
    #: The width of the user's encoder, or 0.
    n_encoded: int


class Network(nn.Module, ABC):
    """A trunk, and the principal components in which rows are reconstructed."""

    def __init__(self, layout: Layout) -> None:
        super().__init__()
        self.layout = layout
        self.user: UserTrunk | None = None
        self.of_rows = Projection(layout.n_features, _COMPONENTS)
        self.of_encoded = None
        if layout.n_encoded:
            self.of_encoded = Projection(layout.n_encoded, _COMPONENTS)
        self.conv = self.dense = None
        if layout.image_shape and not layout.n_encoded:
            self.conv = ConvTrunk(layout.image_shape)
        else:
            self.dense = DenseTrunk(self.projection.n_components)

    @property
    def projection(self) -> Projection:
        """That of the user's encoder if there is one, else that of the rows."""
        return self.of_rows if self.of_encoded is None else self.of_encoded

    @property
    def learns_from_rows(self) -> bool:
        """Whether training must pass whole rows, and not just their `components`."""
        return self.conv is not None or not (self.user is None or self.user.is_frozen)

    def components(self, rows: Tensor) -> Tensor:
        """The principal components of the rows, or of the user's encoding of them."""
        if self.user is not None:
            rows = self.user(self.user.view(rows, None))
        return self.projection(rows)

    def evened(self, components: Tensor) -> Tensor:
        """The components as the dense trunk takes them, each of about unit variance."""
        return self.projection.directions(components, 0.5) * components.shape[1] ** 0.5

    def features(self, inputs: Tensor) -> Tensor:
        """The trunk's output, for rows if `learns_from_rows` else for components."""
        if self.conv is not None:
            return self.conv(self.conv.view(inputs, identity_warp(inputs)))
        assert self.dense is not None
        components = self.components(inputs) if self.learns_from_rows else inputs
        return self.dense(self.evened(components))

    @abstractmethod
    def embed(self, components: Tensor, features: Tensor) -> tuple[Tensor, Tensor]:
        """Return the embedding and the clusters' log-probabilities."""

    @abstractmethod
    def decode(self, z: Tensor, groups: Tensor) -> Tensor:
        """Return the rows' principal components, in the style of `groups`."""

    def forward(self, rows: Tensor) -> Tensor:
        """The embedding and the log-probabilities, side by side."""
        components = self.components(rows)
        features = self.features(rows if self.learns_from_rows else components)
        return torch.cat(self.embed(components, features), dim=1)


class FrechetNetwork(Network):
    """A classifier, and an autoencoder for what varies within its clusters.

    The embedding is the cluster's anchor followed by that detail. The anchor is the
    same for all rows of a cluster, because confidence alone gives the group away.
    """

    anchors: Tensor
    cell_means: Tensor
    origins: Tensor
    spread: Tensor

    def __init__(self, layout: Layout) -> None:
        super().__init__(layout)
        _, n_clusters, n_groups, n_latent, n_anchor, *_ = layout
        n_detail, n_inputs = n_latent - n_anchor, self.projection.n_components
        n_outputs = self.of_rows.n_components
        self.classifier = nn.Linear(WIDTH, n_clusters)
        self.detail = mlp(n_inputs + n_clusters, WIDTH, WIDTH, n_detail)
        self.shortcut = nn.Linear(n_inputs, n_detail)
        self.whiten = Whitening(n_detail)
        self.linear_decoder = nn.Linear(n_detail, n_outputs, bias=False)
        self.decoder = mlp(n_detail + n_clusters + n_groups, WIDTH, n_outputs)
        self.register_buffer("anchors", torch.empty(n_clusters, n_anchor))
        self.register_buffer("origins", torch.empty(n_clusters, n_inputs))
        self.register_buffer("spread", torch.empty(()))
        self.register_buffer("cell_means", torch.empty(n_clusters, n_groups, n_outputs))

    def encode(self, components: Tensor, labels: Tensor) -> Tensor:
        """The detail, before it is whitened."""
        clusters = LOUDNESS * one_hot(labels, self.layout.n_clusters, components)
        # Seen from its cluster's mean, or the gaps between clusters would swamp it.
        local = (components - self.origins[labels]) / self.spread
        return self.detail(torch.cat([local, clusters], dim=1)) + self.shortcut(local)

    def embed(self, components: Tensor, features: Tensor) -> tuple[Tensor, Tensor]:
        log_p = self.classifier(features).log_softmax(dim=1)
        labels = log_p.argmax(dim=1)
        detail = self.whiten(self.encode(components, labels))
        return torch.cat([self.anchors[labels], detail], dim=1), log_p

    def reconstruct(self, detail: Tensor, labels: Tensor, groups: Tensor) -> Tensor:
        """Decode; the cell's mean and the group are given, so `detail` omits them."""
        clusters = LOUDNESS * one_hot(labels, self.layout.n_clusters, detail)
        members = LOUDNESS * one_hot(groups, self.layout.n_groups, detail)
        curved = self.decoder(torch.cat([detail, clusters, members], dim=1))
        return self.cell_means[labels, groups] + self.linear_decoder(detail) + curved

    def decode(self, z: Tensor, groups: Tensor) -> Tensor:
        anchor, detail = z.tensor_split([self.layout.n_anchor], dim=1)
        labels = (anchor[:, None] - self.anchors).square().sum(dim=2).argmin(dim=1)
        return self.reconstruct(detail, labels, groups)


class CentroidNetwork(Network):
    """A VAE with trainable centres in its latents, as in DEC, DFC and the paper."""

    def __init__(self, layout: Layout) -> None:
        super().__init__(layout)
        self.head = nn.Linear(WIDTH, 2 * layout.n_latent)
        self.decoder = mlp(
            layout.n_latent + layout.n_groups, WIDTH, WIDTH, self.of_rows.n_components
        )
        self.centers = nn.Parameter(torch.empty(layout.n_clusters, layout.n_latent))

    def encode(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """The latent mean and standard deviation."""
        mu, spread = self.head(features).float().chunk(2, dim=1)
        return mu, F.softplus(spread) + 1e-3

    def embed(self, components: Tensor, features: Tensor) -> tuple[Tensor, Tensor]:
        mu = self.head(features).chunk(2, dim=1)[0]
        return mu, soft_assignment(mu, self.centers).clamp_min(1e-30).log()

    def decode(self, z: Tensor, groups: Tensor) -> Tensor:
        members = LOUDNESS * one_hot(groups, self.layout.n_groups, z)
        return self.decoder(torch.cat([z, members], dim=1))

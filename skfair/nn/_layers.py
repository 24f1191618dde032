"""Small building blocks, initialised without touching torch's global random state."""

import math
from collections.abc import Callable
from itertools import pairwise

import numpy as np
import torch
from sklearn.utils.extmath import randomized_svd
from torch import Tensor, nn

from skfair.nn._device import full_precision

_MOST_ROWS = 10_000
_MOST_VALUES = 50_000_000


def mlp(*widths: int, activation: Callable[[], nn.Module] = nn.SiLU) -> nn.Sequential:
    """Linear layers of the given widths, with `activation` between them."""
    layers: list[nn.Module] = []
    for n_inputs, n_outputs in pairwise(widths):
        layers += [nn.Linear(n_inputs, n_outputs), activation()]
    return nn.Sequential(*layers[:-1])


def build[M: nn.Module](make: Callable[[], M], generator: torch.Generator) -> M:
    """Return ``make()`` on the generator's device, with weights drawn from it."""
    with torch.device("meta"):
        module = make()
    module.float().to_empty(device=generator.device)
    with torch.no_grad():
        for tensor in (*module.parameters(), *module.buffers()):
            tensor.zero_()
        for layer in module.modules():
            if isinstance(layer, nn.Linear | nn.Conv2d):
                bound = 1 / math.sqrt(layer.weight[0].numel())
                layer.weight.uniform_(-bound, bound, generator=generator)
            elif isinstance(layer, nn.BatchNorm1d | nn.BatchNorm2d):
                layer.reset_parameters()
    return module


def one_hot(codes: Tensor, size: int, like: Tensor) -> Tensor:
    """Indicator columns of the type of `like`, made without a host sync."""
    return (codes[:, None] == torch.arange(size, device=codes.device)).to(like.dtype)


def noise_like(tensor: Tensor, generator: torch.Generator) -> Tensor:
    """Standard normal noise."""
    return torch.empty_like(tensor).normal_(generator=generator)


def reverse_gradient(tensor: Tensor, weight: float) -> Tensor:
    """The same values, whose gradient is multiplied by minus `weight`."""
    frozen = tensor.detach()
    return frozen + weight * (frozen - tensor)


class Whitening(nn.Module):
    """Uncorrelated columns of unit variance, by the batch in training."""

    mean: Tensor
    matrix: Tensor

    def __init__(self, n_features: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.empty(n_features))
        self.register_buffer("matrix", torch.empty(n_features, n_features))

    def fit(self, rows: Tensor) -> None:
        """Fix the map that is used outside training."""
        self.mean, self.matrix = _whitening(rows)

    def forward(self, rows: Tensor) -> Tensor:
        if not self.training:
            return (rows - self.mean) @ self.matrix
        with full_precision(rows):
            mean, matrix = _whitening(rows.float())
            return (rows - mean) @ matrix


def _whitening(rows: Tensor) -> tuple[Tensor, Tensor]:
    mean = rows.mean(dim=0)
    covariance = (rows - mean).T @ (rows - mean) / len(rows)
    # Not every supported torch can factorise on MPS.
    covariance = covariance.cpu() if rows.is_mps else covariance
    eye = torch.eye(len(mean), device=covariance.device, dtype=rows.dtype)
    floor = 1e-5 * covariance.diagonal().sum() + 1e-8
    root = torch.linalg.cholesky_ex(covariance + floor * eye).L
    return mean, torch.linalg.solve_triangular(root.T, eye, upper=True).to(rows.device)


class Projection(nn.Module):
    """The leading principal components, scaled together to a mean variance of 1."""

    mean: Tensor
    basis: Tensor
    scale: Tensor
    spreads: Tensor

    def __init__(self, n_features: int, n_components: int) -> None:
        super().__init__()
        self.n_components = min(n_components, n_features)
        self.register_buffer("mean", torch.empty(n_features))
        self.register_buffer("basis", torch.empty(n_features, self.n_components))
        self.register_buffer("scale", torch.empty(()))
        self.register_buffer("spreads", torch.empty(self.n_components))

    def fit(self, rows: Tensor) -> Projection:
        """Find the components on an evenly spaced sample of `rows`."""
        stride = max(len(rows) // _MOST_ROWS, rows.numel() // _MOST_VALUES) + 1
        sample = rows[::stride].cpu().numpy().astype(np.float64)
        mean = sample.mean(axis=0)
        sample -= mean
        rank = min(self.n_components, len(sample))
        _, values, basis = randomized_svd(
            sample, rank, n_iter=3, power_iteration_normalizer="QR", random_state=0
        )
        spreads = values / np.sqrt(len(sample))
        scale = np.sqrt(np.square(spreads).sum() / self.n_components) or 1.0
        self.mean.copy_(torch.from_numpy(mean))
        self.basis[:, :rank].copy_(torch.from_numpy(basis.T))
        self.spreads[:rank].copy_(torch.from_numpy(spreads / scale))
        self.scale.fill_(scale)
        return self

    def forward(self, rows: Tensor) -> Tensor:
        return (rows - self.mean) @ self.basis / self.scale

    def invert(self, components: Tensor) -> Tensor:
        """The rows that have these components and no others."""
        return components * self.scale @ self.basis.T + self.mean

    def directions(self, components: Tensor, whitening: float) -> Tensor:
        """Partly whitened components, of about unit length.

        With many columns, angles say more than distances; with few, length matters
        too, so it is evened out less.
        """
        # The floor keeps rounding noise in empty directions from being blown up.
        evened = self.spreads.clamp_min(0.02) ** whitening
        typical = (self.spreads / evened).square().sum().clamp_min(1e-12)
        points = components / evened
        lengths = points.square().sum(dim=1, keepdim=True)
        return points / (lengths + typical * 8 / self.n_components).sqrt()

"""Trunks: the networks that turn a row into features."""

import copy
import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from skfair.nn._images import as_images, resample, shrink
from skfair.nn._layers import mlp

WIDTH = 128
# The margin that is left out, so that warps seldom reach beyond the image.
_ZOOM = 0.9


class ConvTrunk(nn.Module):
    """Three strided convolutions on a small copy of the image."""

    def __init__(self, shape: Sequence[int]) -> None:
        super().__init__()
        self.shape, longest = shape, max(shape[:2])
        self.side = min(max(longest * 5 // 7, 16), 32)
        layers: list[nn.Module] = []
        for n_inputs, n_outputs, size in (shape[2], 32, 5), (32, 64, 3), (64, WIDTH, 3):
            convolution = nn.Conv2d(n_inputs, n_outputs, size, 2, size // 2, bias=False)
            layers += [convolution, nn.BatchNorm2d(n_outputs), nn.ReLU(inplace=True)]
        dense = nn.Linear(WIDTH * math.ceil(self.side / 8) ** 2, WIDTH, bias=False)
        self.layers = nn.Sequential(
            *layers, nn.Flatten(), dense, nn.BatchNorm1d(WIDTH), nn.ReLU()
        )

    def view(self, rows: Tensor, warps: Tensor) -> Tensor:
        """The images as this trunk takes them, through the grids `warps`."""
        images = shrink(as_images(rows, self.shape), 3 * self.side // 2)
        return resample(images, _ZOOM * warps, (self.side, self.side))

    def forward(self, images: Tensor) -> Tensor:
        centered = 2 * images - 0.5
        if images.is_mps:
            # There BatchNorm2d's backward pass is wrong when the channels come last.
            return self.layers(centered.clone(memory_format=torch.contiguous_format))
        # Explicit strides: with one channel torch cannot tell the layout, and this
        # one is twice as fast.
        centered = centered.permute(0, 2, 3, 1).contiguous()
        return self.layers(centered.permute(0, 3, 1, 2))


class UserTrunk(nn.Module):
    """A private copy of the user's encoder, with its output flattened."""

    def __init__(self, encoder: nn.Module, shape: Sequence[int] | None) -> None:
        super().__init__()
        self.encoder, self.shape = copy.deepcopy(encoder), shape

    @property
    def is_frozen(self) -> bool:
        return not any(weight.requires_grad for weight in self.parameters())

    def view(self, rows: Tensor, warps: Tensor | None) -> Tensor:
        """The rows as the encoder takes them, through the grids `warps` if any."""
        if self.shape is None:
            return rows
        images = as_images(rows, self.shape)
        if warps is not None:
            images = resample(images, warps, (self.shape[0], self.shape[1]))
        return images.clone(memory_format=torch.contiguous_format)

    def forward(self, inputs: Tensor) -> Tensor:
        # A copy, in case the encoder works in place.
        features = self.encoder(inputs.clone())
        if not isinstance(features, Tensor) or features.shape[:1] != inputs.shape[:1]:
            raise TypeError(
                "encoder must return a tensor with one row for each input row; got "
                f"{type(features).__name__}. Wrap it in a module that picks the tensor."
            )
        return features.reshape(len(inputs), -1).float()


class DenseTrunk(nn.Sequential):
    """Two hidden layers, for tables."""

    def __init__(self, n_inputs: int) -> None:
        super().__init__(*mlp(n_inputs, WIDTH, WIDTH), nn.SiLU())

"""Flattened rows as images: their shape, resampling, and a fixed descriptor."""

import math
from collections.abc import Sequence
from numbers import Integral
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

_CELLS, _ORIENTATIONS = 5, 12


def check_image_shape(image_shape: Sequence[int], n_features: int) -> tuple[int, ...]:
    """Return (height, width, channels) for rows of `n_features` values."""
    shape = tuple(image_shape)
    if len(shape) not in (2, 3) or not all(
        isinstance(side, Integral) and side > 0 for side in shape
    ):
        raise ValueError(
            "image_shape must be (height, width) or (height, width, channels); got "
            f"{image_shape!r}."
        )
    if math.prod(shape) != n_features:
        raise ValueError(
            f"image_shape={shape} has {math.prod(shape):,} values, but X has "
            f"{n_features:,} columns."
        )
    if len(shape) == 3 and shape[0] in (1, 3) and shape[2] > 4:
        raise ValueError(
            f"image_shape={shape} seems to have its channels first. Put them last, "
            "with images.transpose(0, 2, 3, 1).reshape(len(images), -1)."
        )
    return tuple(map(int, (*shape, 1)[:3]))


def as_images(rows: Tensor, shape: Sequence[int]) -> Tensor:
    """View rows as (n, channels, height, width), stored with the channels last."""
    return rows.reshape(-1, *shape).permute(0, 3, 1, 2)


def resize(images: Tensor, size: Sequence[int], mode: str = "bilinear") -> Tensor:
    """Resize without aliasing, which not every supported torch can do on MPS."""
    source = images.cpu() if images.is_mps else images
    return F.interpolate(source, size, mode=mode, antialias=True).to(images.device)


def shrink(images: Tensor, side: int) -> Tensor:
    """Average pixels until neither side is above `side`."""
    if max(images.shape[2:]) <= side:
        return images
    size = [min(length, side) for length in images.shape[2:]]
    return resize(images, size)


def identity_warp(like: Tensor) -> Tensor:
    """The (1, 2, 4, 4) grid of x and y, from -1 to 1, that leaves an image as it is."""
    steps = torch.linspace(-1, 1, 4, device=like.device, dtype=like.dtype)
    return torch.stack(torch.meshgrid(steps, steps, indexing="xy"))[None]


def resample(images: Tensor, warps: Tensor, size: tuple[int, int]) -> Tensor:
    """Read the images at coarse grids of positions, interpolated to `size`."""
    grids = F.interpolate(warps, size, mode="bilinear", align_corners=True)
    grids = grids.clamp(-1, 1).permute(0, 2, 3, 1).expand(len(images), -1, -1, -1)
    return F.grid_sample(images, grids, align_corners=True)


def edge_descriptor(images: Tensor) -> Tensor:
    """How strong the edges of each orientation are in each part of the image.

    Neighbours by this are more often of one kind than neighbours by pixels.
    """
    grey = resize(images.mean(dim=1, keepdim=True), (28, 28))
    across = grey[..., 2:] - grey[..., :-2]
    down = grey[..., 2:, :] - grey[..., :-2, :]
    dx = across[..., :-2, :] + 2 * across[..., 1:-1, :] + across[..., 2:, :]
    dy = down[..., :-2] + 2 * down[..., 1:-1] + down[..., 2:]
    like: dict[str, Any] = {"device": images.device, "dtype": images.dtype}
    turns = torch.arange(_ORIENTATIONS, **like)[:, None, None]
    angles = turns * (2 * math.pi / _ORIENTATIONS)
    energy = (angles.cos() * dx).addcmul_(angles.sin(), dy).relu_().square_().square_()
    centers = torch.linspace(2, 23, _CELLS, **like)[:, None]
    windows = (-((centers - torch.arange(26, **like)) ** 2) / 8).exp()
    return (windows @ energy @ windows.T).pow(1 / 8).flatten(1)

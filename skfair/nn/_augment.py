"""Random changes that should not change an image's cluster, made on the device."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from skfair.nn._images import as_images, identity_warp, shrink
from skfair.nn._layers import noise_like


def random_warps(like: Tensor, strength: float, generator: torch.Generator) -> Tensor:
    """One grid for each row of `like`: a rotation, stretch, shear, shift and wobble."""
    turn, zoom, wide, tall, shear, right, down = strength * like.new_empty(
        7, len(like), 1, 1
    ).uniform_(-1, 1, generator=generator)
    x, y = identity_warp(like)[0]
    x = x * (0.18 * zoom + 0.15 * wide).exp()
    y = y * (0.18 * zoom + 0.15 * tall).exp()
    cos, sin = (0.3 * turn).cos(), (0.3 * turn).sin()
    x, y = (
        cos * x + (0.25 * shear - sin) * y + 0.13 * right,
        sin * x + cos * y + 0.13 * down,
    )
    grids = torch.stack([x, y], dim=1)
    return grids + 0.075 * strength * noise_like(grids, generator)


def random_gamma(images: Tensor, strength: float, generator: torch.Generator) -> Tensor:
    """Lighten or darken the mid-tones of pixels in [0, 1], which thickens strokes."""
    draws = images.new_empty(len(images), 1, 1, 1).uniform_(-1, 1, generator=generator)
    return images.clamp_min(1e-6).log_().mul_((0.7 * strength * draws).exp()).exp_()


class Palettes(NamedTuple):
    """Each group's main range of colour, from `start` to ``start + span``.

    Sources differ in exposure, tint and even polarity. Repainting an image in another
    group's range shows the network that such differences do not matter.
    """

    start: Tensor  # (n_groups, n_channels)
    span: Tensor

    @classmethod
    def of(cls, samples: Sequence[Tensor], shape: Sequence[int]) -> Palettes:
        """Measure the palettes on a sample of each group's rows, on the CPU."""
        starts, spans, patterns = [], [], []
        for rows in samples:
            images = shrink(as_images(rows.cpu(), shape), 28)
            pixels = (
                images.permute(0, 2, 3, 1).reshape(len(rows), -1, shape[2]).double()
            )
            mean = pixels.mean(dim=(0, 1))
            centered = (pixels - mean).flatten(0, 1)
            axis = torch.linalg.eigh(centered.T @ centered)[1][:, -1]
            axis = axis if axis.sum() >= 0 else -axis
            tones = (pixels - mean) @ axis
            patterns.append(tones.mean(dim=0))
            # A group whose average image is the first's negative runs the other way.
            if torch.cosine_similarity(patterns[-1], patterns[0], dim=0) < -0.5:
                axis, tones = -axis, -tones
            low, high = tones.quantile(0.002), tones.quantile(0.998)
            starts.append(mean + low * axis)
            spans.append((high - low) * axis)
        device = samples[0].device
        return cls(*(torch.stack(rows).float().to(device) for rows in (starts, spans)))

    def repaint(
        self, images: Tensor, groups: Tensor, generator: torch.Generator
    ) -> Tensor:
        """Move each image from its group's palette to that of a random group."""
        others = torch.empty_like(groups).random_(len(self.start), generator=generator)
        start, span = (field[groups, :, None, None] for field in self)
        new_start, new_span = (field[others, :, None, None] for field in self)
        tones = ((images - start) * span).sum(dim=1, keepdim=True)
        tones = tones / span.square().sum(dim=1, keepdim=True).clamp_min(1e-12)
        return images + (new_start - start) + tones * (new_span - span)

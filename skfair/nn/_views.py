"""The training rows as a trunk sees them: plain, or randomly disturbed."""

import numpy as np
import torch
from torch import Tensor, nn

from skfair.nn._augment import Palettes, random_gamma, random_warps
from skfair.nn._device import Table, full_precision
from skfair.nn._layers import noise_like
from skfair.nn._networks import Network
from skfair.nn._trainer import EpochSize, Session

_NOISE = 0.5
_PALETTE_ROWS = 300


class Views(nn.Module):
    """Runs the trunk of `network` on the training data.

    Attributes
    ----------
    rows : Table
        The scaled rows.
    table : Table
        What the trunk learns from: the rows, or their components if that is enough.
    """

    def __init__(self, network: Network, rows: Table, session: Session) -> None:
        super().__init__()
        self.network, self.rows, self._session = network.eval(), rows, session
        self.table = rows
        if not network.learns_from_rows:
            self.table = Table(self.components(), session.device)
        shape = network.layout.image_shape
        self.are_images = bool(shape) and network.learns_from_rows
        self._palettes = None
        if shape and self.are_images and session.n_groups > 1:
            members = [
                np.flatnonzero(session.groups == group)
                for group in range(session.n_groups)
            ]
            drawn = [session.rng.permutation(own)[:_PALETTE_ROWS] for own in members]
            samples = [rows.take(own, session.tensor(own)) for own in drawn]
            self._palettes = Palettes.of(samples, shape)

    def epoch_size(self, most_images: int, most_rows: int = 15_000) -> EpochSize:
        """Images repay longer training than tables."""
        return EpochSize(10, 1000, most_images if self.are_images else most_rows)

    def components(self) -> Tensor:
        """The principal components of all rows."""
        self.network.eval()
        return self.rows.map(self.network.components, self._session.batch_size)

    def features(self) -> Tensor:
        """The trunk's output for all rows, undisturbed."""
        self.network.eval()
        return self.table.map(self.network.features, 2 * self._session.batch_size)

    def forward(self, inputs: Tensor, rows: Tensor, strength: float) -> Tensor:
        """The trunk's output for a batch: images are warped, and tables get noise."""
        network, generator = self.network, self._session.generator
        if self.are_images:
            trunk = network.conv or network.user
            assert trunk is not None
            # bfloat16 is too coarse for positions in an image.
            with full_precision(inputs):
                images = trunk.view(inputs, random_warps(inputs, strength, generator))
                if self._palettes is not None:
                    groups = self._session.group_codes[rows]
                    images = self._palettes.repaint(images, groups, generator)
                if network.conv is not None:
                    images = random_gamma(images, strength, generator)
            if network.conv is not None:
                return trunk(images)
            inputs = network.projection(trunk(images))
        elif network.learns_from_rows:
            inputs = network.components(inputs)
        assert network.dense is not None
        return network.dense(add_noise(network.evened(inputs), strength, generator))


def add_noise(points: Tensor, strength: float, generator: torch.Generator) -> Tensor:
    """Disturb points whose columns have about unit variance."""
    # In a few dimensions the same noise would carry rows into other clusters.
    size = _NOISE * strength * min(1, points.shape[1] / 64) ** 0.5
    return points + size * noise_like(points, generator)

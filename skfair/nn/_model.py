"""Train a network from arrays, keep it as arrays, and run it on arrays."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import nn

from skfair._mixture._scaling import MOST_DENSE_COLUMNS, Scaling
from skfair._utils._random import draw_seed
from skfair._utils._typing import Array, Matrix
from skfair.nn._centroids import (
    AdversarialStage,
    FairoidStage,
    PaperStage,
    PretrainingStage,
)
from skfair.nn._device import (
    Table,
    exact_convolutions,
    explain_out_of_memory,
    export_weights,
    import_weights,
    pick_device,
)
from skfair.nn._discover import find_clusters
from skfair.nn._encoders import UserTrunk
from skfair.nn._hide import hide_groups
from skfair.nn._images import check_image_shape
from skfair.nn._layers import build
from skfair.nn._networks import CentroidNetwork, FrechetNetwork, Layout, Network
from skfair.nn._trainer import Session
from skfair.nn._views import Views

_DETAIL_SIZE = 16
_SHARPENING = {
    "paper": PaperStage,
    "adversarial": AdversarialStage,
    "fairoid": FairoidStage,
}
_GLOBAL_RANDOM_STATE = threading.Lock()


class Model(NamedTuple):
    """A trained network as plain values, which pickle and load on any machine."""

    method: str
    layout: dict[str, Any]
    scaling: dict[str, Any]
    weights: dict[str, Array]

    def embed(
        self, X: Matrix, encoder: nn.Module | None, device: str, batch_size: int
    ) -> tuple[Array, Array]:
        """Return the embedding and the clusters' log-probabilities."""
        network, scaling = self._network(encoder), Scaling(**self.scaling)
        if network.dense is not None and encoder is None:
            # In float32 a row's result would depend on the batch that it is in.
            target, dtype, batch_size = torch.device("cpu"), torch.float64, 4096
        else:
            target, dtype = pick_device(device, or_cpu=True), torch.float32
        out = np.empty(
            (X.shape[0], self.layout["n_latent"] + self.layout["n_clusters"]), X.dtype
        )
        with (
            explain_out_of_memory(batch_size),
            exact_convolutions(target),
            torch.no_grad(),
        ):
            network.to(target, dtype)
            for start in range(0, len(out), batch_size):
                rows = torch.from_numpy(scaling.apply(X[start : start + batch_size]))
                out[start : start + len(rows)] = (
                    network(rows.to(target, dtype)).cpu().numpy()
                )
        if not np.isfinite(out).all():
            raise FloatingPointError(
                "The network's output is not finite. Check that X has the scale of the "
                "data in fit, or fit again with a lower learning_rate."
            )
        z, log_p = np.split(out, [self.layout["n_latent"]], axis=1)
        return np.ascontiguousarray(z), log_p

    def decode(self, z: Array, groups: Array, encoder: nn.Module | None) -> Array:
        """Return the rows that `z` stands for, in the style of `groups`."""
        network = self._network(encoder).to("cpu", torch.float64)
        with torch.no_grad(), torch.device("cpu"):
            components = network.decode(
                torch.tensor(z).double(), torch.tensor(groups).long()
            )
            rows = network.of_rows.invert(components).numpy()
        return Scaling(**self.scaling).invert(rows.clip(0, 1) if network.conv else rows)

    def _network(self, encoder: nn.Module | None) -> Network:
        with torch.device("meta"):
            network = _network_class(self.method)(Layout(**self.layout))
        if encoder is not None:
            network.user = UserTrunk(encoder, network.layout.image_shape)
        import_weights(network, self.weights)
        return network.eval()


def train_model(
    X: Matrix,
    session: Session,
    *,
    method: str,
    n_clusters: int,
    weight: float,
    latent_dim: int | str,
    image_shape: tuple[int, ...] | None,
    encoder: nn.Module | None,
) -> Model:
    """Train by `method`: "frechet", "paper", "adversarial" or "fairoid"."""
    shape = None if image_shape is None else check_image_shape(image_shape, X.shape[1])
    scaling = _fit_scaling(X, shape, encoder)
    n_latent, n_anchor = _latent_sizes(method, latent_dim, n_clusters, X.shape[1])

    with (
        explain_out_of_memory(session.batch_size),
        exact_convolutions(session.device),
        _private_dropout(encoder, session),
        torch.enable_grad(),
    ):
        rows = Table(torch.from_numpy(scaling.apply(X)), session.device)
        user, encoded = None, None
        if encoder is not None:
            user = trunk = (
                UserTrunk(encoder, shape).to(session.device, torch.float32).eval()
            )
            encoded = rows.map(
                lambda batch: trunk(trunk.view(batch, None)), session.batch_size
            )
            if not encoded.isfinite().all():
                raise FloatingPointError(
                    "The encoder's output is not finite. Check that X has the scale "
                    "that it expects."
                )
        n_encoded = 0 if encoded is None else encoded.shape[1]
        layout = Layout(
            rows.values.shape[1],
            n_clusters,
            session.n_groups,
            n_latent,
            n_anchor,
            shape,
            n_encoded,
        )
        network = build(lambda: _network_class(method)(layout), session.generator)
        network.user = user
        network.of_rows.fit(rows.values)
        if encoded is not None:
            network.projection.fit(encoded)

        views = Views(network, rows, session)
        if isinstance(network, FrechetNetwork):
            labels = find_clusters(views, network.classifier, session)
            hide_groups(network, views, labels, session, weight)
        else:
            assert isinstance(network, CentroidNetwork)
            session.train(PretrainingStage(network, views, session))
            session.train(_SHARPENING[method](network, views, session, weight))
    return Model(method, layout._asdict(), scaling._asdict(), export_weights(network))


def _fit_scaling(
    X: Matrix, shape: tuple[int, ...] | None, encoder: nn.Module | None
) -> Scaling:
    if encoder is not None:
        return Scaling.identity()
    if shape:
        return Scaling.of_pixels(X)
    if not sparse.issparse(X):
        return Scaling.of_columns(X)
    if X.shape[1] > MOST_DENSE_COLUMNS:
        return Scaling.of_sparse(X)
    return Scaling.of_columns(X.toarray())


def _network_class(method: str) -> type[Network]:
    return FrechetNetwork if method == "frechet" else CentroidNetwork


def _latent_sizes(
    method: str, latent_dim: int | str, n_clusters: int, n_features: int
) -> tuple[int, int]:
    """Return the size of the embedding, and of the anchors within it."""
    n_anchor = n_clusters - 1 if method == "frechet" else 0
    if isinstance(latent_dim, str):
        return n_anchor + max(min(_DETAIL_SIZE, n_features), 2), n_anchor
    return int(latent_dim), int(
        min(n_anchor, max(latent_dim // 2, latent_dim - _DETAIL_SIZE))
    )


@contextmanager
def _private_dropout(encoder: nn.Module | None, session: Session) -> Iterator[None]:
    """Seed torch's global state for a user's encoder, and put it back afterwards.

    Layers such as dropout take no generator. Fits with an encoder so run one at a time.
    """
    if encoder is None:
        yield
        return
    device, seed = session.device, draw_seed(session.rng)
    others = [] if device.type == "cpu" else [device]
    with _GLOBAL_RANDOM_STATE, torch.random.fork_rng(others, device_type=device.type):
        torch.default_generator.manual_seed(seed)
        if others:
            state = torch.Generator(device).manual_seed(seed).get_state()
            torch.get_device_module(device).set_rng_state(state, device)
        yield

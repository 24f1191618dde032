"""Find the clusters: learn a code from neighbours, cut it, and teach a classifier."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from skfair._utils._typing import Array
from skfair.nn._device import Table
from skfair.nn._encoders import WIDTH, DenseTrunk
from skfair.nn._graph import describe, remove_offsets
from skfair.nn._layers import build, one_hot
from skfair.nn._losses import contrastive_loss
from skfair.nn._partition import first_labels
from skfair.nn._trainer import Session, Stage
from skfair.nn._views import Views, add_noise

_CODE_SIZE = 16
_CONFIDENT = 0.9
# The classifier relabels the rows only after this share of its training.
_WARM_UP = 0.25
# At fairness_weight=1, the nats that a group pays per unit of log over-representation.
_PRICE = 12.0


def find_clusters(
    views: Views, classifier: nn.Linear, session: Session, weight: float
) -> None:
    """Train the trunk and `classifier` to give clusters blind to the groups."""
    n_clusters = classifier.out_features
    graph = describe(views, session, n_clusters)
    stage = NeighborStage(views, graph.directions, graph.neighbors, session)
    session.train(stage)

    leading = graph.components[:, : 2 * n_clusters]
    leading = F.normalize(leading / leading.std(dim=0, correction=0).clamp_min(0.02))
    labels = first_labels(
        [
            points.cpu().numpy()
            for points in (graph.components, graph.directions, leading)
        ],
        remove_offsets(stage.codes(), session).cpu().numpy(),
        graph.neighbors,
        session.groups,
        n_clusters,
        weight,
        session.rng,
    )
    session.train(LabelStage(views, classifier, labels, session, weight))


class NeighborStage(Stage):
    """Draw each row towards one of its neighbours, and away from the rest of its group.

    A trunk that learns from whole rows is trained here. A table instead gets a
    throwaway network on the group-centred `directions`.
    """

    name = "neighbors"

    def __init__(
        self, views: Views, directions: Tensor, neighbors: Array, session: Session
    ) -> None:
        super().__init__()
        self.size = views.epoch_size(20_000)
        self._neighbors, self._session = neighbors, session
        self.head = build(lambda: nn.Linear(WIDTH, _CODE_SIZE), session.generator)
        self.views = views if views.network.learns_from_rows else None
        if self.views is None:
            n_inputs = directions.shape[1]
            self.table = Table(directions * n_inputs**0.5, session.device)
            self.dense = build(lambda: DenseTrunk(n_inputs), session.generator)
        else:
            self.table = views.table

    def plan(self, session: Session, n_steps: int, batch_size: int) -> Array:
        anchors = super().plan(session, n_steps, batch_size)
        ranks = session.rng.integers(self._neighbors.shape[1], size=anchors.shape)
        return np.hstack([anchors, self._neighbors[anchors, ranks]])

    def forward(self, inputs: Tensor, rows: Tensor) -> dict[str, Tensor]:
        if self.views is None:
            features = self.dense(add_noise(inputs, 0.6, self._session.generator))
        else:
            features = self.views(inputs, rows, 0.7)
        anchors, partners = self.head(features).chunk(2)
        groups = self._session.group_codes[rows[: len(anchors)]]
        return {"contrast": contrastive_loss(anchors, partners, groups)}

    @torch.no_grad()
    def codes(self) -> Tensor:
        """The unit-length code of every row."""
        if self.views is None:
            return F.normalize(self.head(self.table.map(self.dense, 4096)))
        return F.normalize(self.head(self.views.features()))


class LabelStage(Stage):
    """Teach the classifier the first labels, and then its own, on disturbed rows."""

    name = "labels"

    def __init__(
        self,
        views: Views,
        classifier: nn.Linear,
        labels: Array,
        session: Session,
        weight: float,
    ) -> None:
        super().__init__()
        self.views, self.classifier, self.table = views, classifier, views.table
        self.size, self._weight = views.epoch_size(45_000, 30_000), weight
        self._labels = labels

    def plan(self, session: Session, n_steps: int, batch_size: int) -> Array:
        trusted = self._relabel(session) if self.progress > _WARM_UP else None
        self._targets = session.tensor(self._labels.astype(np.int64))
        return session.draw(n_steps * batch_size, trusted).reshape(n_steps, -1)

    def forward(self, inputs: Tensor, rows: Tensor) -> dict[str, Tensor]:
        logits = self.classifier(self.views(inputs, rows, 1.0))
        return {"clustering": F.cross_entropy(logits, self._targets[rows])}

    @torch.no_grad()
    def _relabel(self, session: Session) -> Array:
        """Take the classifier's priced labels; return the rows that it is sure of."""
        logits = self.classifier(self.views.features())
        members = one_hot(session.group_codes, session.n_groups, logits)
        p = priced_probabilities(logits, members, _PRICE * self._weight).cpu().numpy()
        old, new = self._labels, p.argmax(axis=1)

        def for_most_of_cluster(holds: Array, labels: Array) -> Array:
            return (np.bincount(labels, holds) > np.bincount(labels) / 2)[labels]

        # An undertrained classifier must not take a cluster away.
        self._labels = np.where(for_most_of_cluster(new == old, old), new, old)
        sure = (p.max(axis=1) > _CONFIDENT) & (self._labels == new)
        return np.flatnonzero(sure | ~for_most_of_cluster(sure, self._labels))


def priced_probabilities(logits: Tensor, members: Tensor, strength: float) -> Tensor:
    """Soft labels when a group pays `strength` times its log over-representation.

    Clear rows keep their clusters, so a real difference in shares stays; the doubtful
    ones go where their group is scarce.
    """
    prices = logits.new_zeros(members.shape[1], logits.shape[1])
    for _ in range(30):
        p = (logits - members @ prices).softmax(dim=1)
        counts = members.T @ p + members.mean(dim=0)[:, None]
        expected = counts.sum(dim=0) * counts.sum(dim=1, keepdim=True) / counts.sum()
        prices += (strength * (counts / expected).log() - prices) / (1 + strength * 0.6)
    return p

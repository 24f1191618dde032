"""Find the clusters: learn a code from neighbours, cut it, and teach a classifier."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from scipy.special import softmax
from torch import Tensor, nn
from torch.nn import functional as F

from skfair._utils._typing import Array, Matrix
from skfair.nn._device import Table
from skfair.nn._encoders import WIDTH, DenseTrunk
from skfair.nn._graph import center_groups, describe
from skfair.nn._layers import build, one_hot
from skfair.nn._losses import contrastive_loss
from skfair.nn._partition import k_means, leaving_share, merged_pieces, merit
from skfair.nn._trainer import Session, Stage
from skfair.nn._views import Views, add_noise

_CODE_SIZE = 16
_CONFIDENT = 0.9
# The classifier relabels the rows only after this share of its training.
_WARM_UP = 0.25
# The nats that a group pays per unit of log over-representation.
_PRICE = 12.0


def find_clusters(views: Views, classifier: nn.Linear, session: Session) -> Tensor:
    """Train the trunk and `classifier`, and return their labels for the rows."""
    n_clusters = classifier.out_features
    graph = describe(views, session, n_clusters)
    stage = NeighborStage(views, graph.directions, graph.neighbors, session)
    session.train(stage)

    code = center_groups(stage.codes(), session).cpu().numpy()
    compact = k_means(code, n_clusters, session.rng)
    merged = merged_pieces(code, graph.links, n_clusters, session.rng)
    judge = partial(merit, graph=graph, groups=session.groups, n_clusters=n_clusters)
    labels = max([graph.labels, compact, merged], key=judge)
    session.train(LabelStage(views, classifier, labels, judge))
    features = views.features()
    calibrate(classifier, features, graph.links)
    return classifier(features).argmax(dim=1)


@torch.no_grad()
def calibrate(classifier: nn.Linear, features: Tensor, links: Matrix) -> None:
    """Scale the logits, so that mean confidence is the share of links within clusters.

    A classifier taught its own labels is sure of them even on noise. How often a row's
    neighbours share its cluster is a doubt that comes from the data.
    """
    logits = classifier(features).cpu().double().numpy()
    labels = logits.argmax(axis=1)
    agreement = 1 - leaving_share(links, labels, logits.shape[1])
    low, high = -5.0, 2.0
    for _ in range(15):
        middle = (low + high) / 2
        confidence = softmax(np.exp(middle) * logits, axis=1).max(axis=1).mean()
        low, high = (middle, high) if confidence < agreement else (low, middle)
    for parameter in classifier.parameters():
        parameter.mul_(np.exp(middle))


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
        self.size = views.epoch_size(20_000, 40_000)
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
        judge: Callable[[Array], float],
    ) -> None:
        super().__init__()
        self.views, self.classifier, self.table = views, classifier, views.table
        self.size = views.epoch_size(45_000, 30_000)
        self._labels, self._judge = labels, judge

    def plan(self, session: Session, n_steps: int, batch_size: int) -> Array:
        trusted = self._relabel(session) if self.progress > _WARM_UP else None
        self._targets = session.tensor(self._labels.astype(np.int64))
        return session.draw(n_steps * batch_size, trusted).reshape(n_steps, -1)

    def forward(self, inputs: Tensor, rows: Tensor) -> dict[str, Tensor]:
        logits = self.classifier(self.views(inputs, rows, 1.0))
        return {"clustering": F.cross_entropy(logits, self._targets[rows])}

    @torch.no_grad()
    def _relabel(self, session: Session) -> Array:
        """Take the classifier's labels; return the rows that it is sure of."""
        logits = self.classifier(self.views.features())
        members = one_hot(session.group_codes, session.n_groups, logits)
        # Evening out the groups mends errors, unless they really differ in make-up.
        offers = logits.softmax(dim=1), priced_probabilities(logits, members)
        p = max(
            (offer.cpu().numpy() for offer in offers),
            key=lambda p: self._judge(p.argmax(axis=1)),
        )
        old, new = self._labels, p.argmax(axis=1)

        def for_most_of_cluster(holds: Array, labels: Array) -> Array:
            return (np.bincount(labels, holds) > np.bincount(labels) / 2)[labels]

        # An undertrained classifier must not take a cluster away.
        self._labels = np.where(for_most_of_cluster(new == old, old), new, old)
        sure = (p.max(axis=1) > _CONFIDENT) & (self._labels == new)
        return np.flatnonzero(sure | ~for_most_of_cluster(sure, self._labels))


def priced_probabilities(logits: Tensor, members: Tensor) -> Tensor:
    """Soft labels when each group pays for its over-representation in a cluster."""
    prices = logits.new_zeros(members.shape[1], logits.shape[1])
    for _ in range(30):
        p = (logits - members @ prices).softmax(dim=1)
        counts = members.T @ p + members.mean(dim=0)[:, None]
        expected = counts.sum(dim=0) * counts.sum(dim=1, keepdim=True) / counts.sum()
        prices += (_PRICE * (counts / expected).log() - prices) / (1 + _PRICE * 0.6)
    return p

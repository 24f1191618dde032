"""Audit a clustering, and see it. The plots need the ``plot`` extra."""

from skfair.inspection._audit import audit
from skfair.inspection._composition import CompositionDisplay
from skfair.inspection._curves import TradeoffDisplay, TrainingCurveDisplay
from skfair.inspection._embedding import EmbeddingDisplay
from skfair.inspection._report import AuditReport

__all__ = [
    "AuditReport",
    "CompositionDisplay",
    "EmbeddingDisplay",
    "TradeoffDisplay",
    "TrainingCurveDisplay",
    "audit",
]

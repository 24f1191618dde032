"""Choose between fair clusterings."""

from skfair.model_selection._columns import GroupsFromColumns
from skfair.model_selection._refit import BestFairEnough
from skfair.model_selection._split import StratifiedByGroupKFold
from skfair.model_selection._tradeoff import TradeoffCurve, tradeoff_curve

__all__ = [
    "BestFairEnough",
    "GroupsFromColumns",
    "StratifiedByGroupKFold",
    "TradeoffCurve",
    "tradeoff_curve",
]

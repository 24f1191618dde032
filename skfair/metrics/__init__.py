"""Measures of a clustering's fairness, and scorers made from them.

Each function says whether higher or lower is fairer. A scorer's score is always better
when higher, so it is minus the measure where lower is fairer. Rows labelled -1 are
noise: they are in no cluster, but count in the population.
"""

from skfair.metrics._classes import (
    accuracy_gap,
    equalized_odds_difference,
    matched_accuracy_score,
)
from skfair.metrics._counts import GroupCounts
from skfair.metrics._geometry import (
    fair_frechet_distance,
    ffd_lower_bound,
    frechet_distance,
    group_costs,
    worst_group_cost,
)
from skfair.metrics._moments import GroupMoments
from skfair.metrics._probe import identifiability_by_cluster, identifiability_score
from skfair.metrics._scorers import (
    FairnessScorer,
    accuracy_gap_scorer,
    balance_scorer,
    demographic_parity_scorer,
    equalized_odds_scorer,
    ffd_scorer,
    frechet_scorer,
    identifiability_scorer,
    impact_ratio_scorer,
    kl_scorer,
    make_fairness_scorer,
    matched_accuracy_scorer,
    mnce_scorer,
    proportional_balance_scorer,
    worst_group_cost_scorer,
)
from skfair.metrics._shares import (
    balance_score,
    demographic_parity_difference,
    impact_ratio_score,
    kl_fairness_error,
    max_violation,
    mnce_score,
    proportional_balance_score,
)

__all__ = [
    "FairnessScorer",
    "GroupCounts",
    "GroupMoments",
    "accuracy_gap",
    "accuracy_gap_scorer",
    "balance_score",
    "balance_scorer",
    "demographic_parity_difference",
    "demographic_parity_scorer",
    "equalized_odds_difference",
    "equalized_odds_scorer",
    "fair_frechet_distance",
    "ffd_lower_bound",
    "ffd_scorer",
    "frechet_distance",
    "frechet_scorer",
    "group_costs",
    "identifiability_by_cluster",
    "identifiability_score",
    "identifiability_scorer",
    "impact_ratio_score",
    "impact_ratio_scorer",
    "kl_fairness_error",
    "kl_scorer",
    "make_fairness_scorer",
    "matched_accuracy_score",
    "matched_accuracy_scorer",
    "max_violation",
    "mnce_score",
    "mnce_scorer",
    "proportional_balance_score",
    "proportional_balance_scorer",
    "worst_group_cost",
    "worst_group_cost_scorer",
]

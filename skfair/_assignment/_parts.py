"""Prices for groups that the fit did not see, from those that it did."""

import numpy as np

from skfair._assignment._rule import Rule
from skfair._assignment._sets import ProtectedSets
from skfair._data._groups import Groups
from skfair._utils._typing import Array


def check_same_certainty(had_probabilities: bool, groups: Groups) -> None:
    """Refuse labels where prices were set for probabilities, and the reverse."""
    given = groups.probabilities
    if had_probabilities and given is None:
        raise ValueError(
            "sensitive_features holds labels, but the prices were fitted on "
            "probabilities, and would overcorrect for groups that are certain. Pass "
            "probabilities from the same source, or fit on labels."
        )
    if not had_probabilities and given is not None and (given.max(axis=1) < 1).any():
        raise ValueError(
            "sensitive_features holds probabilities, but the prices were fitted on "
            "labels, and would be too weak for groups that are in doubt. Pass labels, "
            "or fit on probabilities from the same source."
        )


def extend_rule(rule: Rule, known: Array, totals: Array, groups: Groups) -> Rule:
    """Price `groups`, which are the `known` ones with their `totals`, and maybe more.

    A new combination pays a sum over its columns' values, fitted to the known prices by
    least squares. A gap pays its column's mean, so rows of unknown group pay the mean
    price, unless the fit saw some.
    """
    if len(groups) == len(known):
        return rule
    n_known = len(known) - (known[-1] is None)
    prices, totals = rule.prices[:n_known], totals[:n_known]
    sets = ProtectedSets.of(groups.labels, groups.columns, False)
    own, whole = (table[:, :n_known] @ totals for table in (sets.members, sets.wholes))
    parts = np.where(sets.wholes.T, sets.members.T, own / np.where(whole, whole, 1))
    weights = np.sqrt(totals[:, None])
    of_parts = np.linalg.lstsq(weights * parts[:n_known], weights * prices)[0]
    extended = np.vstack([prices, parts[n_known:] @ of_parts])
    if known[-1] is None:
        extended[-1] = rule.prices[-1]
    return rule.regrouped(extended, np.r_[:n_known, len(groups) - 1])

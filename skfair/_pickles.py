"""The format version of a pickled estimator, and the migrations between versions."""

import inspect
from typing import Any

import numpy as np

from skfair._assignment._rule import Rule, Splits
from skfair._utils._typing import Array

#: Version 1, of skfair 0.1.0, had no stamp.
FORMAT_VERSION = 2
# Version 1 knew its ties by the rows' bits. Their width is now this share of the
# prices.
_TIE_WIDTH = 1e-5
# A wider tie may take in other rows, which only a block this large is worth.
_MANY_ROWS = 10


def stamp(state: dict[str, Any]) -> dict[str, Any]:
    """Return `state` with its format version."""
    return {**state, "_format_version": FORMAT_VERSION}


def migrate(kind: type, state: dict[str, Any]) -> dict[str, Any]:
    """Return a pickled `state` of the class `kind` in the current format."""
    state = dict(state)
    version = state.pop("_format_version", 1)
    if version > FORMAT_VERSION:
        raise ValueError(
            f"This {kind.__name__} was pickled in format {version}, by a newer skfair; "
            f"this one reads up to format {FORMAT_VERSION}. Upgrade skfair."
        )
    return _from_version_1(kind, state) if version == 1 else state


def _from_version_1(kind: type, state: dict[str, Any]) -> dict[str, Any]:
    """Add the new parameters, and fix in the fitted state what parameters decided."""
    parameters = inspect.signature(kind).parameters.values()
    state = {p.name: p.default for p in parameters if p.default is not p.empty} | state
    if "_rule" not in state:
        return state
    if "_model" in state:
        state |= {"_encoder": state["encoder"], "_batch_size": state["batch_size"]}
        model = state["_model"]
        state["_model"] = model | {"weights": _whitened_detail(model["weights"])}
    has_medians = "fairlets_" in state or state.get("objective") == "kmedian"
    return state | {
        "_rule": _rule_without_hashes("energies_" in state, **state["_rule"])._asdict(),
        "_metric": state.get("metric", "euclidean" if has_medians else "sqeuclidean"),
        "_uses_groups": "prices_" in state or "max_violation_" in state,
        "_missing": "error",
        "_had_probabilities": False,
        "_group_totals": np.ones(len(state["_rule"]["prices"])),
    }


def _whitened_detail(weights: dict[str, Array]) -> dict[str, Array]:
    """Convert the network's detail, which had spreads and ended in a BatchNorm."""
    if "standardize.running_var" not in weights:
        return weights
    mean, variance = (
        weights[f"standardize.running_{name}"] for name in ("mean", "var")
    )
    return {
        **{
            name: w for name, w in weights.items() if not name.startswith("standardize")
        },
        "detail.4.weight": weights["detail.4.weight"][: len(mean)],
        "detail.4.bias": weights["detail.4.bias"][: len(mean)],
        "origins": np.zeros(
            (len(weights["anchors"]), weights["shortcut.weight"].shape[1]), mean.dtype
        ),
        "spread": np.ones((), mean.dtype),
        "whiten.mean": mean,
        "whiten.matrix": np.diag((variance + 1e-5) ** -0.5),
    }


def _rule_without_hashes(
    is_smoothed: bool,
    prices: Array,
    keys: Array,
    clusters: Array,
    counts: Array,
    reach: Array,
) -> Rule:
    """Read ties from the blocks of identical rows that the fit split.

    A block has a key and its counts, but no group. It may be of any group that has a
    `reach` in its clusters, and blocks that cannot be told apart are pooled. Under
    smoothed prices a block was split short of a tie, by about its winner's reach.
    """
    _, blocks = np.unique(keys, return_inverse=True)
    table = np.zeros((blocks.max(initial=-1) + 1, prices.shape[1]))
    table[blocks, clusters] = counts
    ties: dict[tuple[int, ...], Array] = {}
    for placed in table:
        # Rounding may have added clusters that do not tie: those with the fewest rows.
        by_count = np.argsort(-placed, kind="stable")[: np.count_nonzero(placed)]
        for size in range(2, len(by_count) + 1):
            tied = np.sort(by_count[:size])
            n_reached = (reach[:, tied] >= 0).sum(axis=1)
            for group in np.flatnonzero(n_reached >= (1 if is_smoothed else size)):
                shares = ties.setdefault(
                    (int(group), -size, *tied), np.zeros(len(placed))
                )
                shares[tied] += placed[tied]
    if not ties:
        return Rule.of_prices(prices)
    order = sorted(ties)
    groups, table = (
        np.array([key[0] for key in order]),
        np.array([ties[key] for key in order]),
    )
    widths = _TIE_WIDTH * np.abs(prices).max(axis=1)[groups]
    if is_smoothed:
        widest = 2 * (reach[groups] * (table > 0)).max(axis=1)
        widths = np.where(table.sum(axis=1) >= _MANY_ROWS, widest, widths)
    return Rule(prices, groups, widths, *Splits.of_table(table, table > 0))

"""Name a small set of rules that cannot hold together, and what would work."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from skfair._assignment._infeasible import (
    counting_causes,
    looser_values,
    nearest_setting,
)
from skfair._assignment._items import Items
from skfair._assignment._links import Links
from skfair._assignment._parameters import DEFAULT_RULE
from skfair._assignment._reach import describe_shortage
from skfair._assignment._rulebook import Rulebook
from skfair.exceptions import InfeasibleConstraintsError

_FORBIDDEN, _MOST_NAMED = "the forbidden placements", 12


class _Rule(NamedTuple):
    """A parameter or one of its keys, or one pair of rows."""

    name: str
    pair: tuple[int, ...] = ()

    def __str__(self) -> str:
        return f"{self.name} {self.pair}" if self.pair else self.name


def explain_conflict(
    book: Rulebook, *, is_proven: bool = False
) -> InfeasibleConstraintsError:
    """Return the error for rules under which no assignment was found."""
    if text := describe_shortage(book):
        return InfeasibleConstraintsError(text)
    rules, verdict = _rules(book), book.is_feasible()
    causes = counting_causes(book.request, book.items.n_by_group, book.nonempty)
    if verdict is False:
        rules = _least_conflict(
            [], rules, lambda kept: _only(book, kept).is_feasible() is False
        )
    listed = "; ".join(map(str, rules[:_MOST_NAMED])) or "no empty cluster"
    listed += f"; and {len(rules) - _MOST_NAMED:,} more" * (len(rules) > _MOST_NAMED)
    if not (verdict is False or is_proven or causes):
        return InfeasibleConstraintsError(
            "A bounded search found no assignment of whole rows that keeps these "
            f"rules, though one may exist: {listed}. Loosen the tightest of them."
        )
    sentences = [
        f"The bounds cannot hold: {'; '.join(causes)}."
        if causes
        else f"These rules cannot hold together in {book.request.n_clusters} clusters"
        f"{', none empty' * book.nonempty}: {listed}."
    ]
    advice = _advice(book, rules) if verdict is False else None
    return InfeasibleConstraintsError(
        " ".join([*sentences, advice or "Drop or loosen one of them."])
    )


def _rules(book: Rulebook) -> list[_Rule]:
    request, links = book.request, book.items.links
    names = [n for n in ("size_min", "size_max") if getattr(request, n) is not None]
    names += [_FORBIDDEN] * (book.allowed is not None)
    names += dict.fromkeys(book.constraints.names[:0:-1])
    return [
        *map(_Rule, names),
        *(_Rule("must_link", tuple(pair)) for pair in links.must.tolist()),
        *(_Rule("cannot_link", tuple(pair)) for pair in links.cannot.tolist()),
    ]


def _only(book: Rulebook, rules: list[_Rule]) -> Rulebook:
    """The same problem under some of its rules."""
    names = {rule.name for rule in rules}
    must, cannot = (
        np.array([rule.pair for rule in rules if rule.name == name], int).reshape(-1, 2)
        for name in ("must_link", "cannot_link")
    )
    no_sizes = dict.fromkeys({"size_min", "size_max"} - names)
    return Rulebook(
        book.request._replace(**no_sizes),  # type: ignore[arg-type]
        Items.of(book.items.groups, Links(must, cannot)),
        book.allowed if _FORBIDDEN in names else None,
        book.nonempty,
        tuple(set(book.constraints.names[1:]) - names),
    )


def _least_conflict(
    given: list[_Rule], rules: list[_Rule], fails: Callable[[list[_Rule]], bool]
) -> list[_Rule]:
    """Those of `rules` without any one of which the rest would hold beside `given`.

    This is QuickXplain (Junker, 2004), which asks `fails` a logarithmic number of
    times for each rule that it returns.
    """
    if not rules or fails(given):
        return []
    if len(rules) == 1:
        return rules
    first, second = rules[: len(rules) // 2], rules[len(rules) // 2 :]
    of_second = _least_conflict(given + first, second, fails)
    return _least_conflict(given + of_second, first, fails) + of_second


def _advice(book: Rulebook, conflict: list[_Rule]) -> str | None:
    """The least loosening of the `conflict`'s parameters under which all rules hold."""
    names = {rule.name.partition("[")[0] for rule in conflict}
    if DEFAULT_RULE in names:
        names.add("min_impact_ratio")
    ladders = looser_values(book.request, with_soft=True)
    changes = nearest_setting(
        book.request,
        {name: ladder for name, ladder in ladders.items() if name in names},
        lambda request: bool(replace(book, request=request).is_feasible()),
    )
    if book.is_exact:
        return changes and f"The nearest setting that works is {changes}."
    return changes and (
        f"The nearest setting that leaves room if rows could split is {changes}. "
        "Whole rows may need it a little looser."
    )

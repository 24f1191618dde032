"""The sets of rows that bounds apply to."""

from typing import Any, NamedTuple

import numpy as np

from skfair._data._labels import are_complete, name_some, object_array, split_columns
from skfair._utils._typing import Array


class ProtectedSets(NamedTuple):
    """The sets of rows whose counts are bounded.

    They are the groups and, for several columns, each ``(column, value)``. The sets
    of one `family` do not overlap, and are compared with each other.
    """

    labels: Array
    family: Array  # 0 for the groups, then the columns from 1
    members: Array  # (n_sets, n_groups), 1 where the group is in the set

    @classmethod
    def of(
        cls, labels: Array, columns: tuple[Any, ...] = (), intersectional: bool = True
    ) -> ProtectedSets:
        """Return the sets for the groups `labels`, read from `columns`.

        A label of None is in no set. One with a gap is only in those of its values.
        """
        complete = are_complete(labels)
        own = labels[complete], np.eye(len(labels))[complete]
        if len(columns) <= 1:
            return cls(own[0], np.zeros(complete.sum(), int), own[1])
        names = own[0].tolist() if intersectional else []
        family, members = [0] * len(names), [own[1][: len(names)]]
        for position, (values, holders) in enumerate(
            split_columns(labels, len(columns))
        ):
            names += [(columns[position], value) for value in values.tolist()]
            family += [position + 1] * len(values)
            members.append(holders)
        return cls(object_array(names), np.array(family), np.vstack(members))

    @property
    def wholes(self) -> Array:
        """Like `members`, for what each set is a share of: its whole family."""
        families = np.arange(self.family.max() + 1)
        return ((families[:, None] == self.family) @ self.members)[self.family]

    def prices_of(self, prices: Array) -> Array:
        """The groups' `prices`, or their parts if only the columns' values are sets."""
        if not self.family.all():
            return prices
        return np.linalg.lstsq(self.members.T, prices)[0]

    def families(self, among: Array) -> list[Array]:
        """The positions of each family's sets `among` those marked, if it has two."""
        found = (np.flatnonzero(among & (self.family == f)) for f in set(self.family))
        return [sets for sets in found if len(sets) > 1]

    def find(self, key: Any, title: str = "bounds") -> int:
        """Return the position of the set that a key of `title` names."""
        labels = self.labels.tolist()
        if key in labels:
            return labels.index(key)
        found = [i for i in np.flatnonzero(self.family) if labels[i][1] == key]
        if len(found) > 1:
            raise ValueError(
                f"{title} names {key!r}, which is in several columns. Use one of "
                f"{name_some(self.labels[found])}."
            )
        if not found:
            raise ValueError(
                f"{title} names {key!r}, which is not a group. The groups are "
                f"{name_some(labels, 10)}."
            )
        return int(found[0])

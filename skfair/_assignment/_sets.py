"""The sets of rows that bounds apply to."""

from typing import Any, NamedTuple

import numpy as np

from skfair._data._labels import factorize, name_some, object_array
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
    ) -> "ProtectedSets":
        """Return the sets for the groups `labels`, read from `columns`.

        A last label of None, for the rows of unknown group, is in no set.
        """
        if labels[-1] is None:
            known = cls.of(labels[:-1], columns, intersectional)
            return known._replace(members=np.pad(known.members, [(0, 0), (0, 1)]))
        if len(columns) <= 1:
            return cls(labels, np.zeros(len(labels), int), np.eye(len(labels)))
        names, family, members = [], [], []
        if intersectional:
            names, family = labels.tolist(), [0] * len(labels)
            members = list(np.eye(len(labels)))
        for position, values in enumerate(zip(*labels, strict=True)):
            codes, distinct = factorize(object_array(values))
            for code, value in enumerate(distinct.tolist()):
                names.append((columns[position], value))
                family.append(position + 1)
                members.append(codes == code)
        return cls(object_array(names), np.array(family), np.array(members, float))

    @property
    def known(self) -> Array:
        """1 for each group but that of the unknown."""
        return self.members.any(axis=0).astype(float)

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

"""What the history of a Dask collection says about its rows and partitions.

Dask has no public way to ask, so tasks and expressions are known by name.
"""

from typing import Any

from dask.utils import key_split

from skfair._utils._typing import DataLike

# The first stage of each kind of shuffle, which a persisted result no longer has.
_SHUFFLE_TASKS = (
    "shuffle-transfer",
    "shuffle-partition",
    "hash-join-transfer",
    "group-taskshuffle",
    "group-simpleshuffle",
    "inter-broadcastjoin",
)
# FromGraph is a persisted frame, whose history is lost.
_REORDERING_STEPS = {"FromGraph", "Sample", "SetIndex", "SortValues"}


def drop_unused_columns(frame: DataLike) -> DataLike:
    """Make `frame` read only the columns that it uses, in the same partitions.

    Dask's full optimiser would also merge the partitions of narrow selections, and so
    cut two selections from one frame differently.
    """
    if any(map(_needs_all_columns, frame.expr.walk())):
        return frame
    return frame.simplify()


def refuse_shuffled(block: Any) -> None:
    """Refuse a partition whose rows may come in another order in each pass."""
    if any(key_split(key).startswith(_SHUFFLE_TASKS) for key in block.dask):
        raise ValueError(
            "This Dask collection comes from a shuffle (a merge, sort_values, "
            "set_index or the like), whose rows may come in another order each time "
            "that it is computed, so labels would not line up with them. Call "
            "persist() on the whole frame, or write it to Parquet and read it back, "
            "and then select X and the groups from it."
        )


def refuse_broken_persist(frame: DataLike) -> None:
    """Name a fault of Dask's, which would show as a missing dependency."""
    for step in frame.expr.walk():
        is_persisted = type(step).__name__ == "FromGraph"
        if is_persisted and len(step.operand("keys")) != step.npartitions:
            raise ValueError(
                "Dask lost track of this frame's partitions, as it does when a "
                "selection of Parquet columns is persisted. Persist the whole frame, "
                "and then select from it."
            )


def refuse_reordered(frame: DataLike, title: str) -> None:
    """Refuse to match `title` by position to a frame that Dask may have sorted."""
    if any(map(_may_reorder, frame.expr.walk())):
        raise ValueError(
            f"{title} has no index, and Dask may have changed the order of the frame's "
            "rows: from_pandas sorts them by index, and a persisted frame does not "
            "say how it was made. Keep it as a column of the Dask frame, and "
            "pass that column."
        )


def _needs_all_columns(step: Any) -> bool:
    name = type(step).__name__
    if name == "Repartition":  # by size, each selection would be cut differently
        return step.partition_size is not None
    return name in ("Categorize", "LocSlice")  # Dask fails on these once simplified


def _may_reorder(step: Any) -> bool:
    name = type(step).__name__
    if name == "FromPandas":
        return step.sort and not step.operand("frame").index.is_monotonic_increasing
    return name in _REORDERING_STEPS

"""The few calls into HiGHS that the small linear and integer programs share."""

from concurrent.futures import ThreadPoolExecutor

import highspy
import numpy as np
from scipy import sparse

from skfair._utils._typing import Array, Matrix


def new_model(**options: float | str) -> highspy.Highs:
    """Return an empty, silent model."""
    model = highspy.Highs()
    for name, value in {"output_flag": False, "threads": 1, **options}.items():
        model.setOptionValue(name, value)
    return model


def search_integers(
    model: highspy.Highs, n_integers: int, most_nodes: int, gap: float
) -> Array | None:
    """Make the first columns whole; return the best solution found, if any.

    It stops within `gap` of the optimum. A limit on nodes, unlike one on time, gives
    the same answer on every run.
    """
    options = {
        "mip_max_nodes": most_nodes,
        "mip_rel_gap": 0.0,
        "mip_abs_gap": gap,
        "mip_feasibility_tolerance": 1e-9,
        # These take half the time here, and find nothing more.
        "mip_heuristic_run_rins": False,
        "mip_heuristic_run_rens": False,
        "mip_heuristic_run_root_reduced_cost": False,
        "mip_heuristic_run_feasibility_jump": False,
        "mip_allow_restart": False,
    }
    for name, value in options.items():
        model.setOptionValue(name, value)
    model.setInteger(list(range(n_integers)))
    run(model)
    # An undecided LP also leaves values, which are no solution.
    found = model.getInfo().primal_solution_status == highspy.kSolutionStatusFeasible
    return np.array(model.getSolution().col_value) if found else None


def run(model: highspy.Highs) -> None:
    """Solve on a thread that ends with the call.

    HiGHS ties a scheduler to the calling thread. One left with workers hangs a forked
    child, and one with another thread count makes the caller's own models fail.
    """
    with ThreadPoolExecutor(1) as pool:
        pool.submit(model.run).result()


def add_columns(
    model: highspy.Highs,
    costs: Array,
    low: Array | float,
    high: Array | float,
    entries: Matrix | None = None,
) -> None:
    """Add variables, with their (n_constraints, n_new) `entries` in existing rows."""
    n_new = len(costs)
    matrix = sparse.csc_array((1, n_new) if entries is None else entries)
    model.addCols(
        n_new, costs, np.full(n_new, low, float), np.full(n_new, high, float),
        matrix.nnz, matrix.indptr[:-1], matrix.indices, matrix.data,
    )  # fmt: skip


def add_rows(
    model: highspy.Highs, entries: Matrix, low: Array | float, high: Array | float
) -> None:
    """Add the constraints ``low <= entries @ x <= high``."""
    matrix = sparse.csr_array(entries)
    n_new = matrix.shape[0]
    model.addRows(
        n_new, np.full(n_new, low, float), np.full(n_new, high, float),
        matrix.nnz, matrix.indptr[:-1], matrix.indices, matrix.data,
    )  # fmt: skip


def per_cluster(matrix: Matrix, n_clusters: int) -> Matrix:
    """Apply `matrix` to each column of a flattened (n_groups, n_clusters) table."""
    return sparse.kron(matrix, sparse.eye_array(n_clusters), format="csr")

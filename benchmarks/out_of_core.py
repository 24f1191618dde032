"""Fit from Parquet files larger than the workers' memory, and lose a worker."""

import tempfile
import threading
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import psutil
from distributed import Client, LocalCluster

from benchmarks.harness import markdown, seconds, seconds_and_megabytes
from skfair.cluster import FairKMeans
from skfair.metrics import proportional_balance_score

N_FILES, N_ROWS, N_COLUMNS = 66, 100_000, 40
WORKER_MEGABYTES = 1000


def write_files(folder: Path) -> None:
    """One group in each file, as in data that is sorted by group."""
    rng = np.random.default_rng(0)
    centers = rng.normal(0, 0.5, (10, N_COLUMNS))
    shifts = rng.normal(0, 0.5, (2, N_COLUMNS))
    for number in range(N_FILES):
        group = int(number >= N_FILES / 3)
        X = rng.normal(shifts[group], size=(N_ROWS, N_COLUMNS))
        X += centers[rng.integers(10, size=N_ROWS)]
        frame = pd.DataFrame(X).add_prefix("x").assign(group=group)
        frame.to_parquet(
            folder / f"{number:03}.parquet", compression=None, use_dictionary=False
        )


def fit(frame: dd.DataFrame, title: str) -> dict:
    X, groups = frame.drop(columns="group"), frame["group"]
    model = FairKMeans(10, delta=0.02, random_state=0)
    time, megabytes = seconds_and_megabytes(
        lambda: model.fit(X, sensitive_features=groups)
    )
    return {
        "run": title,
        "seconds": time,
        "one pass": seconds(lambda: model.score(X)),
        "driver MB": megabytes,
        "cost": model.inertia_,
        "largest price": np.abs(model.prices_).max(),
        "max_violation_": model.max_violation_,
        "proportional balance": proportional_balance_score(
            model.labels_, sensitive_features=groups
        ),
    }


def main() -> None:
    options = {
        "threads_per_worker": 1,
        "memory_limit": f"{WORKER_MEGABYTES}MB",
        "dashboard_address": "127.0.0.1:0",
        "host": "127.0.0.1",
    }
    with (
        tempfile.TemporaryDirectory() as folder,
        LocalCluster(n_workers=2, **options) as cluster,
        Client(cluster),
    ):
        write_files(Path(folder))
        size = sum(path.stat().st_size for path in Path(folder).iterdir()) / 1e6
        print(
            f"{N_FILES * N_ROWS:,} rows in {size:,.0f} MB; "
            f"2 workers of {WORKER_MEGABYTES} MB\n"
        )
        frame = dd.read_parquet(folder)
        rows = [fit(frame, "undisturbed")]
        victim = psutil.Process(cluster.workers[0].pid)
        threading.Timer(rows[0]["seconds"] / 3, victim.kill).start()
        rows.append(fit(frame, "one worker killed"))
        assert not victim.is_running()
    print(markdown(rows))


if __name__ == "__main__":
    main()

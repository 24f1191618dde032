"""Timing, isolation and tables, for all the benchmarks."""

import json
import multiprocessing
import resource
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import psutil

RESULTS = Path("results")


def seconds(function: Callable[[], Any], repeats: int = 1) -> float:
    """The median wall time of a call."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def peak_megabytes() -> float:
    """The most memory that this process has held."""
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (2**20 if sys.platform == "darwin" else 2**10)


def seconds_and_megabytes(
    function: Callable[[], Any], repeats: int = 1
) -> tuple[float, float]:
    """Also return how far memory rose; the process's peak may predate the call."""
    process, done = psutil.Process(), threading.Event()
    held = [process.memory_info().rss]

    def watch() -> None:
        while not done.wait(0.02):
            held.append(process.memory_info().rss)

    threading.Thread(target=watch, daemon=True).start()
    taken = seconds(function, repeats)
    done.set()
    return taken, (max(held) - held[0]) / 2**20


def isolated(function: Callable[..., Any], *args: Any) -> Any:
    """Call `function` in a new process, whose peak memory is then its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(function, *args).result()


def remembered(folder: str, name: str, function: Callable[[], Any]) -> Any:
    """Return a saved result, or compute and save it, so that a run can resume."""
    path = RESULTS / folder / f"{name}.json"
    if not path.exists():
        text = json.dumps(function(), default=float)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.with_suffix(".part").write_text(text)
        path.with_suffix(".part").replace(path)
    return json.loads(path.read_text())


def number(value: Any) -> str:
    """A figure with three significant digits, or all its whole ones."""
    if isinstance(value, str):
        return value
    if pd.isna(value):
        return ""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def markdown(rows: list[dict[str, Any]]) -> str:
    """The rows as a Markdown table."""
    frame = pd.DataFrame(rows)
    lines = [list(frame.columns), ["---"] * frame.shape[1], *frame.map(number).values]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)

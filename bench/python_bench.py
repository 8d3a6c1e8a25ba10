"""Times the Python package beside antropy, and the table reader beside pandas.

Usage: python_bench.py HARTLEY
"""

import os
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

try:
    import antropy
    import hartley
    import numpy as np
    import pandas as pd
except ImportError as missing:
    print(f"{sys.executable} cannot import {missing.name}")
    sys.exit(3)

TABLE_ROWS = 1_000_000


def microseconds(call: Callable[[], object]) -> float:
    call()
    return 1e6 * min(timeit.repeat(call, number=200, repeat=7)) / 200


def time_measures() -> None:
    x = np.random.default_rng(1).normal(size=1000)
    bits = x > 0
    peers: dict[str, tuple[Any, Callable[[Any], Any]]] = {
        "permutation": (x, antropy.perm_entropy),
        "spectral": (x, partial(antropy.spectral_entropy, sf=1)),
        "sample": (x, antropy.sample_entropy),
        "approximate": (x, antropy.app_entropy),
        "lz76": (bits, antropy.lziv_complexity),
    }
    print(f"{'1,000 samples':<28}{'Hartley':>12}{'antropy':>12}")
    for spec, (signal, peer) in peers.items():
        if abs(hartley.measure(signal, spec) - peer(signal)) > 1e-9:
            sys.exit(f"{spec} differs from antropy's")
        own = microseconds(partial(hartley.measure, signal, spec))
        print(f"{spec:<28}{own:>9.1f} us{microseconds(partial(peer, signal)):>9.1f} us")


def best_of(call: Callable[[], Any]) -> tuple[float, Any]:
    least = np.inf
    for _ in range(3):
        start = time.perf_counter()
        result = call()
        least = min(least, time.perf_counter() - start)
    return least, result


def peak_mebibytes(binary: str, path: Path) -> float:
    """Of the command as it compresses the table. A child of this process would count ours too."""
    with subprocess.Popen(
        [binary, "compress", path, "-o", os.devnull, "-q"], stderr=subprocess.DEVNULL
    ) as child:
        peak = 0.0
        while child.poll() is None:
            for line in Path(f"/proc/{child.pid}/status").read_text().splitlines():
                peak = int(line.split()[1]) / 1024 if line.startswith("VmHWM") else peak
            time.sleep(0.002)
    return peak


def time_tables(binary: str, path: Path) -> None:
    random = np.random.default_rng(2)
    floats = pd.DataFrame(random.normal(size=(TABLE_ROWS, 6)).round(7)).add_prefix("x")
    timed = floats.iloc[:, :1].set_index(pd.date_range("2024-01-31", periods=TABLE_ROWS, freq="s"))
    tables: dict[str, tuple[Any, dict[str, Any], dict[str, Any]]] = {
        "6 floats": (floats, {}, {}),
        "6 small integers": ((floats * 100).astype(int), {}, {}),
        "6 floats of 17 digits": (floats / 3, {}, {}),
        "6 floats, decimal commas": (floats, {"sep": ";", "decimal": ","}, {}),
        "6 floats, half missing": (floats.where(floats > 0).assign(x0=floats.x0), {}, {}),
        "a date and a float": (timed, {}, {"index_col": 0, "parse_dates": True}),
    }
    print(f"\n{'A million rows of':<28}{'Hartley':>12}{'pandas':>12}{'compress':>12}")
    for name, (frame, dialect, reading) in tables.items():
        frame.to_csv(path, index=bool(reading), **dialect)
        own, table = best_of(partial(hartley.load, path, quiet=True))
        theirs, _ = best_of(partial(pd.read_csv, path, **dialect, **reading))
        if not np.array_equal(table.samples, frame.to_numpy(), equal_nan=True) or (
            reading and (table.times != frame.index.to_numpy()).any()
        ):
            sys.exit(f"the table of {name} came back changed")
        size = path.stat().st_size / 1e6
        peak = peak_mebibytes(binary, path)
        print(f"{name:<28}{size / own:>7.0f} MB/s{size / theirs:>7.0f} MB/s{peak:>8.0f} MiB")


if __name__ == "__main__":
    time_measures()
    with tempfile.TemporaryDirectory() as folder:
        time_tables(sys.argv[1], Path(folder) / "table.csv")

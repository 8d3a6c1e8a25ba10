"""Times antropy, SciPy or NumPy on windows of f32, by the fastest of the calls that users make.

Usage: measures_peer.py WORK WINDOW [EDGE ...] < VALUES.raw

It prints the seconds for all the windows, and then the results, which are computed in f64. Without
those packages, it prints why and exits with 3.
"""

import math
import sys
import time
from collections.abc import Callable
from typing import Any

try:
    import antropy
    import numpy as np
    import scipy.stats
    from numpy.typing import NDArray
except ImportError as missing:
    print(f"{sys.executable} cannot import {missing.name}")
    sys.exit(3)

Call = Callable[[NDArray[Any]], Any]
# A call that takes longer than this is timed once.
LONG_SECONDS = 0.5


def each(call: Call) -> Call:
    return lambda windows: [call(window) for window in windows]


def stable_permutation(window: NDArray[Any]) -> float:
    """antropy orders ties in another way, so its results are no check."""
    triples = np.lib.stride_tricks.sliding_window_view(window, 3)
    patterns = np.argsort(triples, kind="stable") @ [9, 3, 1]
    return float(scipy.stats.entropy(np.bincount(patterns), base=2))


def calls_for(work: str, edges: list[float]) -> list[Call]:
    calls: dict[str, list[Call]] = {
        "sample": [each(antropy.sample_entropy)],
        "approximate": [each(antropy.app_entropy)],
        "permutation": [antropy.perm_entropy, each(antropy.perm_entropy)],
        "spectral": [lambda windows: antropy.spectral_entropy(windows, 1)],
        "differential": [lambda windows: scipy.stats.differential_entropy(windows, axis=-1)],
        "equal": [each(lambda w: np.histogram(w, len(edges) - 1, (edges[0], edges[-1]))[0])],
        "uneven": [each(lambda window: np.histogram(window, edges)[0])],
    }
    return calls[work]


def timed(call: Call, windows: NDArray[Any]) -> tuple[float, Any]:
    call(windows[:1, :6000])
    least = math.inf
    for _ in range(3):
        start = time.perf_counter()
        results = call(windows)
        least = min(least, time.perf_counter() - start)
        if least > LONG_SECONDS:
            break
    return least, results


def main() -> None:
    work, window, *edges = sys.argv[1:]
    narrow = np.frombuffer(sys.stdin.buffer.read(), "<f4").reshape(-1, int(window)).copy()
    wide = narrow.astype("f8")
    calls = calls_for(work, [float(edge) for edge in edges])
    with np.errstate(all="ignore"):
        runs = [timed(call, wide) for call in calls]
        # These two turn their input into f64 themselves.
        if work not in ("sample", "approximate"):
            runs += [timed(call, narrow) for call in calls]
    results = each(stable_permutation)(wide) if work == "permutation" else runs[0][1]
    print(min(seconds for seconds, _ in runs), *np.ravel(results).tolist())


if __name__ == "__main__":
    main()

"""Times pcodec on one signal, the way one_core.h times the other codecs.

Usage: pcodec_peer.py TYPE CHANNELS SECONDS WALK_BYTES < SIGNAL.raw

It prints the compressed size, and the seconds that one copy takes to encode and to decode. Without
pcodec or NumPy, it prints why and exits with 3.
"""

import statistics
import sys
import time
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

try:
    import numpy as np
    from numpy.typing import NDArray
    from pcodec import ChunkConfig, standalone
except ImportError as missing:
    print(f"{sys.executable} cannot import {missing.name}")
    sys.exit(3)

LEAST_COPIES = 3
Input = TypeVar("Input")
Output = TypeVar("Output")


def seconds_per_copy(
    copies: Sequence[Input],
    work: Callable[[Input], Output],
    is_right: Callable[[Output], bool],
    seconds: float,
) -> float:
    times: list[float] = []
    spent = 0.0
    while spent < seconds or len(times) < LEAST_COPIES:
        copy = copies[len(times) % len(copies)]
        start = time.perf_counter()
        output = work(copy)
        times.append(time.perf_counter() - start)
        spent += times[-1]
        if not is_right(output):
            sys.exit("a round trip changed the signal")
    return statistics.median(times)


def main() -> None:
    name, channels, seconds, walk_bytes = sys.argv[1:]
    raw = sys.stdin.buffer.read()
    signal = np.frombuffer(raw, f"<{name[0]}{int(name[1:]) // 8}").reshape(-1, int(channels))
    config = ChunkConfig(enable_8_bit=True)
    back = np.empty_like(signal)
    column = np.empty(len(signal), signal.dtype)

    def encode(rows: NDArray[Any]) -> list[bytes]:
        return [standalone.simple_compress(np.ascontiguousarray(c), config) for c in rows.T]

    def decode(parts: list[bytes]) -> NDArray[Any]:
        if len(parts) == 1:
            standalone.simple_decompress_into(parts[0], back.reshape(-1))
            return back
        for channel, part in enumerate(parts):
            standalone.simple_decompress_into(part, column)
            back[:, channel] = column
        return back

    stored = encode(signal)
    size = sum(map(len, stored))
    plain = list(np.tile(signal, (int(walk_bytes) // len(raw) + 1, 1, 1)))
    encoding = seconds_per_copy(plain, encode, lambda parts: parts == stored, float(seconds))
    # A constant signal would otherwise take millions of objects.
    count = int(walk_bytes) // max(size, 1024 * len(stored)) + 1
    packed = [[bytes(memoryview(part)) for part in stored] for _ in range(count)]
    decoding = seconds_per_copy(packed, decode, lambda rows: rows.tobytes() == raw, float(seconds))
    print(size, encoding, decoding)


if __name__ == "__main__":
    main()

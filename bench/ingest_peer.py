"""The daemon's job in grpcio, NumPy and pcodec: entropy on windows of 1,024, and compression.

Usage: ingest_peer.py TYPE CHANNELS

It serves Ingest as the discarding server does, and keeps nothing. With no arguments it only looks
for its packages: without them, it prints why and exits with 3.
"""

import os
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

try:
    import grpc
    import numpy as np
    from numpy.typing import NDArray
    from pcodec import ChunkConfig, standalone
except ImportError as missing:
    print(f"{sys.executable} cannot import {missing.name}")
    sys.exit(3)

WINDOW = 1024
BINS = 256
ANSWERED_BYTES = 4096
SAMPLES_KEY = 3 << 3 | 2
SHARES = np.arange(1, WINDOW + 1) / WINDOW
TERMS = np.concatenate([[0.0], -SHARES * np.log2(SHARES)])


def varint_at(data: bytes, at: int) -> tuple[int, int]:
    value = shift = 0
    while True:
        value |= (data[at] & 0x7F) << shift
        at, shift = at + 1, shift + 7
        if data[at - 1] < 0x80:
            return value, at


def varint(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + varint(value >> 7)


def samples_of(message: bytes) -> memoryview:
    """Of its one chunk, whose other fields are numbers. Protobuf's parser would copy them."""
    _, at = varint_at(message, 1)
    while message[at] != SAMPLES_KEY:
        _, at = varint_at(message, at + 1)
    size, at = varint_at(message, at + 1)
    return memoryview(message)[at : at + size]


def ack(accepted: int) -> bytes:
    fields = b"\x10" + varint(accepted) + b"\x20" + varint(2**62)
    return b"\x12" + varint(len(fields)) + fields


def entropies(channels: NDArray[Any]) -> NDArray[Any]:
    whole = channels.shape[1] // WINDOW * WINDOW
    windows = np.nan_to_num(channels[:, :whole].reshape(-1, WINDOW).astype(np.float64), copy=False)
    windows -= windows.min(axis=1, keepdims=True)
    spans = windows.max(axis=1, keepdims=True)
    windows *= BINS / np.where(spans > 0, spans, 1)
    bins = np.minimum(windows.astype(np.intp), BINS - 1)
    bins += np.arange(len(bins))[:, None] * BINS
    counts = np.bincount(bins.ravel(), minlength=len(bins) * BINS)
    return np.asarray(TERMS[counts].reshape(-1, BINS).sum(axis=1))


def main() -> None:
    name, count = sys.argv[1:]
    dtype = np.dtype(f"<{name[0]}{int(name[1:]) // 8}")
    config = ChunkConfig(enable_8_bit=True)

    def ingest(messages: Iterator[bytes], _: object) -> Iterator[bytes]:
        taken = 0
        is_verified = False
        for message in messages:
            taken += len(message)
            if len(message) < ANSWERED_BYTES or message[0] != 2 << 3 | 2:
                yield ack(taken)
                continue
            rows = np.frombuffer(samples_of(message), dtype).reshape(-1, int(count))
            channels = np.require(rows.T, requirements=["C", "A"])
            bits = entropies(channels)
            parts = [standalone.simple_compress(channel, config) for channel in channels]
            if not is_verified:
                back = standalone.simple_decompress(parts[0])
                is_verified = back.tobytes() == channels[0].tobytes() and bool(np.all(bits <= 8))
                if not is_verified:
                    os._exit(1)

    handlers = {"Ingest": grpc.stream_stream_rpc_method_handler(ingest)}
    server = grpc.server(
        ThreadPoolExecutor(8),
        [grpc.method_handlers_generic_handler("hartley.v1.HartleyService", handlers)],
        options=[("grpc.max_receive_message_length", 128 << 20)],
    )
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    print(f"ready: gRPC on 127.0.0.1:{port}, in Python", file=sys.stderr, flush=True)
    server.wait_for_termination()


if __name__ == "__main__" and len(sys.argv) > 1:
    main()

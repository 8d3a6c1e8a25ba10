"""Chunks of any fixed-size type, for the codecs of numcodecs and Zarr."""

from math import gcd
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._arrays import DTYPES
from ._codec import compress, decompress
from .errors import UsageError


def check_codec(codec: str) -> None:
    compress(b"", codec, device="cpu")


def encode_chunk(chunk: NDArray[Any], codec: str, axis: int | None) -> bytes:
    if chunk.dtype.hasobject:
        raise UsageError("a chunk of objects needs a codec that turns them into bytes first")
    chunk = np.ascontiguousarray(chunk)
    axis = int(np.argmax(chunk.shape)) if axis is None or chunk.ndim == 1 else axis
    if not -chunk.ndim <= axis < chunk.ndim:
        raise UsageError(f"axis={axis} is not one of a chunk of shape {chunk.shape}")
    axis %= chunk.ndim
    size = chunk.dtype.itemsize
    is_complex = chunk.dtype.kind == "c" and size <= 16
    is_numbers = chunk.dtype in DTYPES or (is_complex and chunk.dtype.isnative)
    if codec.startswith("quantize") and not is_numbers:
        raise UsageError(
            f"quantize cannot bound the error of {chunk.dtype}, which is stored as plain bits; "
            "use little-endian integers, float32 or float64"
        )
    if is_complex:
        chunk = chunk[..., np.newaxis].view(f"f{size // 2}")
    elif chunk.dtype not in DTYPES:
        word = f"i{gcd(size, 8)}"
        chunk = chunk.view(word) if size in (1, 2, 4, 8) else chunk[..., np.newaxis].view(word)
    # The caller has its own threads, and may fork.
    return compress(chunk, codec, axis=axis, device="cpu")


def decode_chunk(data: Any) -> NDArray[Any]:
    return np.ascontiguousarray(decompress(data, device="cpu"))

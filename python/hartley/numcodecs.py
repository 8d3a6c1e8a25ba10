"""The codec for numcodecs, and so for arrays in Zarr's format 2."""

from typing import Any

import numpy as np
from numcodecs.abc import Codec
from numcodecs.compat import ensure_ndarray, ndarray_copy

from ._chunks import check_codec, decode_chunk, encode_chunk


class Hartley(Codec):  # type: ignore[misc]
    """`axis` is that of time in a chunk. By default it is the chunk's longest."""

    codec_id = "hartley"

    def __init__(self, codec: str = "default", axis: int | None = None) -> None:
        check_codec(codec)
        self.codec = codec
        self.axis = axis

    def encode(self, buf: Any) -> bytes:
        chunk = ensure_ndarray(buf)
        axis = self.axis
        # What is decoded must lie in memory as this did.
        if chunk.flags.f_contiguous and not chunk.flags.c_contiguous:
            chunk, axis = chunk.T, None if axis is None else -1 - axis
        return encode_chunk(chunk, self.codec, axis)

    def decode(self, buf: Any, out: Any = None) -> Any:
        return ndarray_copy(decode_chunk(ensure_ndarray(buf)).reshape(-1).view(np.uint8), out)

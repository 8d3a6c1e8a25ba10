"""The codec for Zarr's format 3, where it is an array's serializer."""

import asyncio
from dataclasses import dataclass
from typing import Any

import numpy as np
from zarr.abc.codec import ArrayBytesCodec
from zarr.core.array_spec import ArraySpec
from zarr.core.buffer import Buffer, NDBuffer

from ._chunks import check_codec, decode_chunk, encode_chunk


@dataclass(frozen=True)
class Hartley(ArrayBytesCodec):
    """`axis` is that of time in a chunk. By default it is the chunk's longest."""

    codec: str = "default"
    axis: int | None = None

    is_fixed_size = False

    def __post_init__(self) -> None:
        check_codec(self.codec)

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> "Hartley":
        return cls(**data.get("configuration", {}))

    def to_dict(self) -> dict[str, Any]:
        return {"name": "hartley", "configuration": {"codec": self.codec, "axis": self.axis}}

    def compute_encoded_size(self, input_byte_length: int, chunk_spec: ArraySpec) -> int:
        raise NotImplementedError("the size depends on the samples")

    async def _encode_single(self, chunk_data: NDBuffer, chunk_spec: ArraySpec) -> Buffer:
        chunk = chunk_data.as_numpy_array().astype(_stored_type(chunk_spec), copy=False)
        encoded = await asyncio.to_thread(encode_chunk, chunk, self.codec, self.axis)
        return chunk_spec.prototype.buffer.from_bytes(encoded)

    async def _decode_single(self, chunk_data: Buffer, chunk_spec: ArraySpec) -> NDBuffer:
        words = await asyncio.to_thread(decode_chunk, chunk_data.as_numpy_array())
        chunk = words.reshape(-1).view(_stored_type(chunk_spec)).reshape(chunk_spec.shape)
        return chunk_spec.prototype.nd_buffer.from_numpy_array(chunk)


def _stored_type(chunk_spec: ArraySpec) -> np.dtype[Any]:
    stored: np.dtype[Any] = chunk_spec.dtype.to_native_dtype().newbyteorder("<")
    return stored

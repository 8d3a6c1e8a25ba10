"""The codec, in this process."""

import json
from dataclasses import replace
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arrays import MOST_CHANNELS, as_array, contiguous, is_pandas, time_axis
from ._measure import Device
from ._recording import Image, Recording, channels_of, describe, image_of, pixels_of, take
from .errors import DamagedError

# The label of an array that is not (rows, channels): its shape, and the axis of its rows, or
# null for images, whose pixels are in the order of the array.
_SHAPE = "array_shape"
_NO_TIMES = np.empty(0, np.int64)


def compress(
    data: Any,
    codec: str = "default",
    *,
    axis: int | None = None,
    image: Image | None = None,
    device: Device = "auto",
) -> bytes:
    """The bytes of a .hty file. `codec` is fast, default, max or a chain of stages.

    Only a chain with `quantize` loses anything. With `image`, which is (width, height), the rows
    are pixels, and an array may also be of shape (..., height, width[, channels]).

    `decompress` gives the array back. The names and times of a Recording or a DataFrame are kept
    too, for `load` to give.
    """
    image = None if image is None else image_of(image)
    if isinstance(data, Recording) or is_pandas(data):
        recording = Recording.of(data, image=image)
        labels = {key: value for key, value in recording.labels.items() if key != _SHAPE}
        recording = replace(recording, labels=labels)
    elif image and axis is None and (pixels := pixels_of(data, image)) is not None:
        labels = {_SHAPE: json.dumps([list(np.shape(data)), None], separators=(",", ":"))}
        recording = Recording(pixels, channels_of(pixels.shape[1]), labels=labels, image=image)
    else:
        recording = replace(_flatten(as_array(data), axis), image=image)
    return _native.compress(
        contiguous(recording.samples),
        describe(recording),
        _NO_TIMES if recording.timestamps is None else recording.timestamps,
        list(recording.anchors),
        list(recording.breaks),
        codec,
        device,
    )


def decompress(data: Any, *, device: Device = "auto") -> NDArray[Any]:
    """The samples in the bytes of a .hty file, in the shape in which `compress` got them."""
    recording = take(_native.decompress(np.frombuffer(data, np.uint8), device))
    if _SHAPE not in recording.labels:
        return recording.samples
    try:
        shape, axis = json.loads(recording.labels[_SHAPE])
        if axis is None:
            return recording.samples.reshape(shape)
        place = _place_of_rows(shape, axis)
        shape.insert(place, shape.pop(axis))
        return np.moveaxis(recording.samples.reshape(shape), place, axis)
    except (ValueError, TypeError, IndexError, AttributeError):
        raise DamagedError(f"the label {_SHAPE} does not fit the samples") from None


def _place_of_rows(shape: list[int], axis: int) -> int:
    """Rows go before the last of the other axes, which is the channels, unless it is too long."""
    others = shape[:axis] + shape[axis + 1 :]
    return len(others) - 1 if others and 0 < others[-1] <= MOST_CHANNELS else len(others)


def _flatten(array: Any, axis: int | None) -> Recording:
    shape = list(array.shape)
    axis = time_axis(tuple(shape), axis)
    place = _place_of_rows(shape, axis)
    order = [each for each in range(len(shape)) if each != axis]
    order.insert(place, axis)
    if place != axis:
        array = array.permute(order) if hasattr(array, "permute") else array.transpose(order)
    channels = prod(array.shape[place + 1 :])
    is_plain = len(shape) == 2 and axis == place == 0
    labels = {} if is_plain else {_SHAPE: json.dumps([shape, axis], separators=(",", ":"))}
    return Recording(array.reshape(-1, channels), channels_of(channels), labels=labels)

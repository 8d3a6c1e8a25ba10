"""Users' arrays as the native code takes them, and the rule for which axis is time."""

import sys
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .errors import UsageError

MOST_CHANNELS = 4096
# In the order of hartley.v1.SampleType, from 1.
DTYPES = [np.dtype(name) for name in ("u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f4", "f8")]
_NATIVE = frozenset(DTYPES)
_DLPACK_CPU = 1


def is_pandas(data: object) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(data, pandas.DataFrame | pandas.Series)


def is_on_device(data: Any) -> bool:
    return hasattr(data, "__dlpack_device__") and data.__dlpack_device__()[0] != _DLPACK_CPU


def _from_pandas(data: Any) -> Any:
    dtypes = data.dtypes.to_dict() if data.ndim == 2 else {data.name: data.dtype}
    for name, dtype in dtypes.items():
        if dtype.kind not in "biuf":
            raise UsageError(
                f"the column {name!r} holds {dtype}; drop it, or if it is the time, index by it"
            )
    if all(isinstance(dtype, np.dtype) for dtype in dtypes.values()):
        array = data.to_numpy(np.result_type(*dtypes.values()) if dtypes else None)
    else:
        array = data.to_numpy(np.float64, na_value=np.nan)
    for column, (name, dtype) in enumerate(dtypes.items()):
        is_rounded = dtype.kind in "iu" and array.dtype.kind == "f"
        if is_rounded and (np.abs(array.reshape(len(array), -1)[:, column]) >= 2**53).any():
            raise UsageError(f"the column {name!r} would lose digits as float64")
    return array


def as_array(data: Any) -> Any:
    """A NumPy array of one of the ten sample types with the same values, or a device's array."""
    if type(data) is not np.ndarray:
        if is_on_device(data):
            return data
        if is_pandas(data):
            data = _from_pandas(data)
        elif isinstance(data, bytes | str):
            if isinstance(data, str):
                raise UsageError("give an array; hartley.load() reads a file, and .encode() text")
            data = np.frombuffer(data, np.uint8)
        elif hasattr(data, "__dlpack__") and not hasattr(data, "__array__"):
            data = np.from_dlpack(data)
        elif np.ma.isMaskedArray(data) and np.ma.is_masked(data):
            data = np.ma.filled(data.astype(np.result_type(data.dtype, np.float32)), np.nan)
        data = np.asarray(data)
    if data.dtype in _NATIVE:
        return data
    if data.dtype.kind == "b":
        return data.view(np.uint8)
    if data.dtype.kind in "iuf" and data.dtype.itemsize <= 8:
        return data.astype("f4" if data.dtype.char == "e" else data.dtype.newbyteorder("="))
    raise UsageError(f"the array holds {data.dtype}; it must hold integers or floats")


def contiguous(array: Any) -> Any:
    if type(array) is not np.ndarray or (array.flags.c_contiguous and array.flags.aligned):
        return array
    return np.array(array, order="C")


def time_axis(shape: tuple[int, ...], axis: int | None) -> int:
    """(rows,), (rows, channels) or (epochs..., rows, channels), unless `axis` is given."""
    if not shape:
        raise UsageError("the array has no axis; give a signal, not one number")
    if axis is not None:
        if not -len(shape) <= axis < len(shape):
            raise UsageError(f"axis={axis} is not one of an array of shape {shape}")
        return axis % len(shape)
    if len(shape) > 1 and shape[-1] > shape[-2] > 0:
        raise UsageError(
            f"an array of shape {shape} would have more channels than rows; give axis=-1 if time "
            f"runs along its last axis, as in MNE, or axis={len(shape) - 2} if this is meant"
        )
    return max(len(shape) - 2, 0)


def as_rows(data: Any, axis: int | None) -> Any:
    """As (rows, channels)."""
    array = as_array(data)
    if len(array.shape) > 2:
        raise UsageError(f"rows have one or two axes, and these have the shape {array.shape}")
    if time_axis(tuple(array.shape), axis) == 1:
        return array.T
    return array.reshape(-1, 1) if len(array.shape) == 1 else array


def dtype_of(name: DTypeLike) -> np.dtype[Any]:
    """It also takes the command's names, which count bits where NumPy's count bytes."""
    if isinstance(name, str) and name[:1] in ("i", "u", "f"):
        if name in ("i8", "u8"):
            word = "int" if name == "i8" else "uint"
            raise UsageError(f"{name!r} may count bits or bytes; say '{word}8' or '{word}64'")
        if name[1:] in ("16", "32", "64"):
            return np.dtype(f"{name[0]}{int(name[1:]) // 8}")
    return np.dtype(name)

"""The measures, in this process."""

import sys
import warnings
from collections.abc import Sequence
from datetime import timedelta
from functools import lru_cache
from math import prod
from typing import Any, Literal, overload

import numpy as np

from . import _native
from ._arrays import MOST_CHANNELS, as_array, contiguous, is_pandas, time_axis
from ._recording import Recording
from ._times import RateLike, rate_of
from .errors import ResultWarning, UsageError

Device = Literal["auto", "cpu", "gpu"]


def _spell(key: str, value: Any) -> str:
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if key == "method":
        return str(value).replace(" ", "_")  # SciPy writes "van es".
    if isinstance(value, str | int | np.integer):
        return str(value)
    if isinstance(value, float | np.floating):
        return repr(float(value)).removesuffix(".0")
    if isinstance(value, timedelta):
        return f"{value // timedelta(microseconds=1)}us"
    if not hasattr(value, "__iter__"):
        raise UsageError(f"{key}={value!r} is neither a number, a text nor a list")
    if key == "intervals":
        return "/".join(_spell("range", pair) for pair in value)
    return (".." if key in ("range", "band") else "/").join(_spell(key, each) for each in value)


def with_keys(spec: str, keys: dict[str, Any]) -> str:
    for key, value in keys.items():
        if value is not None:
            # NumPy takes edges for its bins.
            name = "edges" if key == "bins" and not np.isscalar(value) else key
            spec += f"{',' if ':' in spec else ':'}{name}={_spell(key, value)}"
    return spec


@lru_cache(64)
def _rate_text(rate: RateLike) -> str:
    return str(rate_of(rate))


@overload
def measure(
    data: Any,
    spec: str,
    /,
    *,
    window: int | str | timedelta | None = ...,
    hop: int | str | timedelta | None = ...,
    rate: RateLike | None = ...,
    axis: int | None = ...,
    device: Device = ...,
    **keys: Any,
) -> Any: ...
@overload
def measure(
    data: Any,
    spec: Sequence[str] | None = ...,
    /,
    *,
    window: int | str | timedelta | None = ...,
    hop: int | str | timedelta | None = ...,
    rate: RateLike | None = ...,
    axis: int | None = ...,
    device: Device = ...,
    **keys: Any,
) -> dict[str, Any]: ...
def measure(
    data: Any,
    spec: str | Sequence[str] | None = None,
    /,
    *,
    window: int | str | timedelta | None = None,
    hop: int | str | timedelta | None = None,
    rate: RateLike | None = None,
    axis: int | None = None,
    device: Device = "auto",
    **keys: Any,
) -> Any:
    """Measures each channel of a signal, of a stack of epochs, or of a Recording.

        measure(x, "sample", m=2)                      # a float, as antropy gives
        measure(x, "spectral", window="2s", rate=256)  # one for each window
        measure(epochs, "permutation", axis=-1)        # MNE's (epochs, channels, rows)

    `spec` is a measure's name or SPEC, and `keys` are added to it. Several give a dict, and none
    the default set. The result has the shape of `data`, with the windows in place of the rows, or
    without that axis if there is no window. A histogram's bins come last. pandas gives pandas.
    """
    if isinstance(data, Recording):
        if any(data.breaks):
            raise UsageError("the recording has breaks; measure each part of its .split()")
        if rate and data.rate and rate_of(rate) != data.rate:
            raise UsageError(f"the recording's rate is {data.rate} Hz, so rate={rate} cannot apply")
        rate, axis, data = rate or data.rate, 0, data.values
    is_table = type(data) is not np.ndarray and is_pandas(data)
    array = as_array(data)
    shape = tuple(array.shape)
    axis = time_axis(shape, 0 if is_table and axis is None else axis)
    if 0 in shape:
        raise UsageError(f"an array of shape {shape} has nothing to measure")
    channels = prod(shape[axis + 1 :])
    # Time goes last where the rest would be too many channels, or where that saves a copy.
    is_turned = (
        channels > 1
        and type(array) is np.ndarray
        and (channels > MOST_CHANNELS or array.strides[axis] == array.itemsize)
    )
    if is_turned:
        array, channels = np.moveaxis(array, axis, -1), 1
    given = [spec] if isinstance(spec, str) else list(spec or _native.default_measures())
    found = _native.measure(
        contiguous(array),
        shape[axis],
        channels,
        [with_keys(each, keys) for each in given] if keys else given,
        "" if window is None else _spell("window", window),
        "" if hop is None else _spell("hop", hop),
        "" if rate is None else _rate_text(rate),
        device,
    )
    results = {}
    for text, (alias, step, bins, values, reasons) in zip(given, found, strict=True):
        for reason, count in reasons:
            which = f" ({count} results)" if count > 1 else ""
            warnings.warn(f"{text}: {reason}{which}", ResultWarning, stacklevel=2)
        if step or bins or len(shape) > 1:
            values = _shaped(values, shape, axis, is_turned, step > 0, bins)
            if is_table and axis == 0:
                values = _as_pandas(data, values, step, bins, alias or text)
        if isinstance(spec, str):
            return values
        results[alias or (text if spec else text.partition(":")[0])] = values
    return results


def _shaped(
    values: Any, shape: tuple[int, ...], axis: int, is_turned: bool, has_windows: bool, bins: int
) -> Any:
    before, after = shape[:axis], shape[axis + 1 :]
    if is_turned:
        values = np.moveaxis(np.reshape(values, (*before, *after, -1, bins or 1)), -2, axis)
    else:
        values = np.reshape(values, (*before, -1, *after, bins or 1))
    values = values if has_windows else values.squeeze(axis)
    return values if bins else values.squeeze(-1)


def _as_pandas(data: Any, values: Any, hop: int, bins: int, name: str) -> Any:
    pandas = sys.modules["pandas"]
    if bins:
        return values
    if not hop:
        return pandas.Series(values, data.columns, name=name)
    starts = data.index[::hop][: len(values)]
    if data.ndim == 1:
        return pandas.Series(values, starts, name=name)
    return pandas.DataFrame(values, starts, data.columns)

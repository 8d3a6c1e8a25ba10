"""LZ76 distances, in this process."""

import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arrays import as_rows, contiguous, is_pandas
from ._measure import Device
from ._recording import Recording
from .errors import ResultWarning, UsageError


def distance(
    sequences: Iterable[Any],
    against: Iterable[Any] | None = None,
    *,
    symbols: str | None = None,
    bins: int | None = None,
    axis: int | None = None,
    device: Device = "auto",
) -> NDArray[np.float64]:
    """The matrix of LZ76 distances from each sequence to each, or to each of `against`.

    A sequence is an array, a Recording, bytes or text, and `axis` is that of its rows. Each
    distinct value is a symbol, unless `bins` cuts each channel's range into that many, or `symbols`
    gives what `--symbols` takes.
    """
    if bins is not None and symbols is not None:
        raise UsageError("give bins or symbols, not both")
    rows = _each(sequences, axis)
    references = [] if against is None else _each(against, axis)
    if against is not None and not references:
        raise UsageError("there is no sequence to compare against")
    if bins is None and symbols is None and any(_is_analogue(each) for each, _ in rows):
        message = "nearly every value is its own symbol, so the distances say little; give bins"
        warnings.warn(message, ResultWarning, stacklevel=2)
    symbols = symbols or ("values" if bins is None else f"bins={bins}")
    matrix = _native.distance(rows + references, len(references), symbols, device)
    return matrix.reshape(len(rows), -1)


def _is_analogue(rows: Any) -> bool:
    if not isinstance(rows, np.ndarray) or rows.dtype.kind != "f":
        return False
    start = rows.reshape(-1)[:1000]
    return len(np.unique(start)) > max(0.9 * len(start), 16)


def _each(sequences: Any, axis: int | None) -> list[tuple[Any, int]]:
    if is_pandas(sequences) and sequences.ndim == 2:
        sequences = [column for _, column in sequences.items()]
    elif isinstance(sequences, np.ndarray) and sequences.ndim == 2 and axis is None:
        raise UsageError(
            "give a list of sequences: list(x) for its rows, list(x.T) for its columns"
        )
    arrays = []
    for each in sequences:
        if isinstance(each, str):
            each = np.array([ord(letter) for letter in each], np.uint32)
        rows = as_rows(each.values, 0) if isinstance(each, Recording) else as_rows(each, axis)
        arrays.append((contiguous(rows), rows.shape[1]))
    return arrays

"""Appending to a stream. Each operation is a series of waits, which a thread or a task sits out."""

import weakref
from collections.abc import Callable, Iterator
from dataclasses import replace
from fractions import Fraction
from types import TracebackType
from typing import Any

import numpy as np

from ._arrays import is_pandas
from ._connection import Connection
from ._recording import Recording, pixels_of
from ._sender import MESSAGE_BYTES, Chunk, Sender
from ._streams import Stream, fitted
from ._times import TimeLike, all_nanoseconds
from .errors import LimitError, MismatchError, UsageError

Waits = Iterator[Callable[[], bool]]

_MOST_HELD_BYTES = 64 << 20
_LONGEST_BOOKMARK = 1024
_MOST_MARKS = 256


def rows_for(
    stream: Stream, data: Any, start: TimeLike | None, times: Any, axis: int | None
) -> Recording:
    """The stream's channels settle which axis is which, and that a flat array is one row."""
    if stream.dtype == np.float32 and isinstance(data, list | tuple | float):
        data = _rounded(data)
    if not isinstance(data, Recording) and not is_pandas(data) and axis is None:
        pixels = pixels_of(data, stream.image) if stream.image else None
        if pixels is not None and pixels.shape[1] == len(stream.channels):
            data = pixels
        shape = np.shape(data)
        if not shape or (shape == (len(stream.channels),) and shape != (1,)):
            data = data if isinstance(data, bytes) else np.reshape(data, (1, -1))
            times = times if times is None or np.ndim(times) else [times]
        if np.shape(data)[1:] == (len(stream.channels),):
            axis = 0
    has_clock = isinstance(data, Recording) and (data.rate or data.timestamps is not None)
    rate = None if has_clock else stream.rate
    rows = fitted(Recording.of(data, rate=rate, start=start, times=times, axis=axis), stream)
    if rate and is_pandas(data) and data.index.dtype.kind in "Mm" and len(data) > 0:
        _check_even(data.index, stream.name, rate)
    return rows


def _rounded(numbers: Any) -> Any:
    """Python has no float32, so its floats stand for the nearest."""
    exact = np.asarray(numbers)
    if exact.dtype != np.float64:
        return exact
    with np.errstate(over="ignore"):
        near = exact.astype(np.float32)
    return near if (np.isinf(near) == np.isinf(exact)).all() else exact


def _check_even(index: Any, name: str, rate: Fraction) -> None:
    counts, _ = all_nanoseconds(index)
    strays = np.abs((counts - counts[0]) * (float(rate) / 1e9) - np.arange(len(counts))) > 0.5
    if strays.any():
        raise MismatchError(
            f"stream {name!r} has the rate {rate}, which the index leaves at "
            f"{index[strays.argmax()]}; write each even stretch on its own"
        )


def _anchors_of(rows: Recording, end: int) -> tuple[tuple[int, int], ...]:
    """A slice remembers how far into its recording it lies, which must not turn a stream back."""
    if rows.rate and rows.is_relative and 0 < rows.first <= end:
        return tuple(each for each in rows.anchors if each != (0, rows.first * 10**9 // rows.rate))
    return rows.anchors


class BaseWriter:
    def __init__(self, connection: Connection, name: str) -> None:
        self._sender = Sender(connection, name)
        self._has_break_ahead = False
        self._start_ahead: tuple[tuple[int, int], ...] = ()
        weakref.finalize(self, self._sender.release).atexit = False

    @property
    def stream(self) -> Stream:
        """As it was when the writer was opened."""
        assert self._sender.stream is not None
        return self._sender.stream

    @property
    def end(self) -> int:
        """The offset of the next row."""
        return self._sender.end

    @property
    def durable(self) -> int:
        """The rows before it survive power loss, or have reached a daemon that stores nothing."""
        return self._sender.safe

    @property
    def bookmark(self) -> bytes:
        """That of the last durable write that had one, when the writer was opened."""
        return self._sender.bookmark

    def _is_met(self, condition: Callable[[], bool]) -> bool:
        """The sender's lock is held."""
        if condition():
            return True
        if self._sender.failure is not None:
            raise self._sender.failure
        return False

    def _opening(self) -> Waits:
        yield lambda: self._sender.stream is not None

    def _writing(self, rows: Recording, after_break: bool, bookmark: bytes) -> Waits:
        if len(bookmark) > _LONGEST_BOOKMARK:
            raise LimitError(f"a bookmark may take {_LONGEST_BOOKMARK} bytes")
        sender = self._sender
        after_break |= self._has_break_ahead
        if not len(rows):
            if bookmark:
                raise UsageError("a bookmark needs at least one row")
            self._has_break_ahead = after_break
            self._start_ahead = rows.anchors or self._start_ahead
            return
        breaks = np.array(sorted({*rows.breaks, *[0] * after_break}), np.int64)
        ties = dict(self._start_ahead) | dict(_anchors_of(rows, sender.end))
        anchors = np.array(list(ties.items()), np.int64).reshape(-1, 2)
        step = MESSAGE_BYTES // (rows.samples.itemsize * len(rows.channels) + 8)
        marks = (
            np.union1d(breaks, anchors[:, 0])[::_MOST_MARKS].tolist()
            if len(breaks) + len(anchors)
            else []
        )
        starts = sorted({*range(0, len(rows), step), *marks})
        for first, end in zip(starts, [*starts[1:], len(rows)], strict=False):
            yield lambda: sender.failure is None and sender.held_bytes < _MOST_HELD_BYTES
            shift = sender.end - first
            chunk = Chunk(
                first + shift,
                end + shift,
                rows.samples[first:end].tobytes(),
                b"" if rows.timestamps is None else rows.timestamps[first:end].tobytes(),
                bookmark=bookmark if end == len(rows) else b"",
            )
            if marks:
                own = anchors[slice(*np.searchsorted(anchors[:, 0], [first, end]))].tolist()
                lost = breaks[slice(*np.searchsorted(breaks, [first, end]))] + shift
                moved = tuple((row + shift, time) for row, time in own)
                chunk = replace(chunk, anchors=moved, breaks=tuple(lost.tolist()))
            sender.add([chunk])
            self._has_break_ahead, self._start_ahead = False, ()

    def _syncing(self) -> Waits:
        end = self.end
        yield lambda: self._sender.safe >= end

    def _flushing(self) -> Waits:
        end = self.end
        self._sender.add([Chunk(end, end)])
        yield lambda: min(self._sender.safe, self._sender.framed) >= end


class Writer(BaseWriter):
    """Appends to one stream, and resumes after a lost connection or a full disk.

    `Client.writer` opens one. Use it from one thread at a time, in a `with` block.
    """

    def write(
        self,
        data: Any,
        *,
        times: Any = None,
        start: TimeLike | None = None,
        after_break: bool = False,
        bookmark: bytes = b"",
        axis: int | None = None,
    ) -> None:
        """Copies the rows and sends them. It waits only while 64 MiB are not yet durable.

        `times` are those of the rows, on a stream with timestamps. On one with a rate, `start` ties
        the first row to a time. `after_break` says that rows were lost before these.
        """
        rows = rows_for(self.stream, data, start, times, axis)
        self._wait(self._writing(rows, after_break, bookmark))

    def sync(self) -> None:
        """Waits until every row is durable."""
        self._wait(self._syncing())

    def flush(self) -> None:
        """The same, and has them compressed now instead of when a frame is full."""
        self._wait(self._flushing())

    def close(self) -> None:
        """Waits until every row is durable, and gives up the stream."""
        try:
            self.sync()
        finally:
            self._sender.stop()

    def __enter__(self) -> "Writer":
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: object, trace: TracebackType | None
    ) -> None:
        # Rows that were written before a fault, or before Ctrl-C, are kept too.
        if kind is None or self._sender.failure is None:
            self.close()
        self._sender.stop()

    def _wait(self, waits: Waits) -> None:
        for condition in waits:
            with self._sender.changed:
                while not self._is_met(condition):
                    self._sender.changed.wait()

"""Rows together with what they mean."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arrays import DTYPES, as_array, as_rows, is_pandas
from ._times import RateLike, Time, TimeLike, all_nanoseconds, as_times, nanoseconds, rate_of
from .errors import UsageError

_NO_CLOCK, _RATE, _TIMESTAMPS = range(3)
_MOST_IMAGE_SIDE = 65535

Image = tuple[int, int]
"""The width and the height."""


@dataclass(frozen=True)
class Channel:
    """A sample stands for `gain * sample + zero`, in `unit`."""

    name: str = ""
    unit: str = ""
    gain: float = 1.0
    zero: float = 0.0


@dataclass(frozen=True)
class Annotation:
    """A label on the rows [start, stop), or on an instant if those are equal."""

    start: int
    stop: int
    label: str
    channel: int | None = None
    """None for all."""
    id: str = field(default="", compare=False)
    """The daemon gives it, and the times of the first and the last row."""
    time: Time | None = field(default=None, compare=False)
    last_time: Time | None = field(default=None, compare=False)


def annotations_within(
    annotations: Sequence[Annotation], first: int, end: int, shift: int
) -> tuple[Annotation, ...]:
    """Those that touch the rows [first, end), cut to them and moved."""
    return tuple(
        replace(each, start=max(each.start, first) + shift, stop=min(each.stop, end) + shift)
        for each in annotations
        if max(each.start, first) < min(max(each.stop, each.start + 1), end)
    )


def channels_of(channels: int | Sequence[str | Channel]) -> tuple[Channel, ...]:
    if isinstance(channels, int):
        return (Channel(),) * channels
    if isinstance(channels, str):
        channels = [channels]
    return tuple(each if isinstance(each, Channel) else Channel(str(each)) for each in channels)


def image_of(image: Any) -> Image:
    sides = np.asarray(image)
    if (
        sides.shape != (2,)
        or sides.dtype.kind not in "iu"
        or not 1 <= sides.min() <= sides.max() <= _MOST_IMAGE_SIDE
    ):
        raise UsageError(
            f"an image shape is (width, height), each from 1 to {_MOST_IMAGE_SIDE}, not {image!r}"
        )
    return int(sides[0]), int(sides[1])


def pixels_of(array: Any, image: Image) -> Any:
    """A row for each pixel, if it is (..., height, width) or (..., height, width, channels)."""
    shape = tuple(np.shape(array))
    if shape[-2:] == image[::-1]:
        return as_array(array).reshape(-1, 1)
    if shape[-3:-1] == image[::-1]:
        return as_array(array).reshape(-1, shape[-1])
    if len(shape) > 2 or shape == image:
        raise UsageError(
            f"image={image} is (width, height), so the array's shape must end in {image[::-1]} "
            f"and any channels, but it is {shape}"
        )
    return None


@dataclass(frozen=True, eq=False, repr=False)
class Recording:
    """What a file or a range of a stream holds. `Recording.of` makes one from an array."""

    samples: NDArray[Any]
    """As they are stored, of shape (rows, channels)."""
    channels: tuple[Channel, ...]
    rate: Fraction | None = None
    timestamps: NDArray[np.int64] | None = None
    """In ns, if each row has its own time."""
    is_relative: bool = False
    """Times count from an unknown start instead of 1970."""
    anchors: tuple[tuple[int, int], ...] = ()
    """Rows of these samples and their times in ns, from which the rate counts on."""
    breaks: tuple[int, ...] = ()
    """The rows of these samples before which some were lost."""
    first: int = 0
    """The first row's offset in its stream."""
    labels: dict[str, str] = field(default_factory=dict)
    annotations: tuple[Annotation, ...] = ()
    """Those of an EDF+ file or a WFDB record, in the rows of these samples."""
    image: Image | None = None
    """The rows are pixels, line after line and image after image from the stream's row 0."""

    def __post_init__(self) -> None:
        rows = len(self.samples)
        if tuple(self.samples.shape[1:]) != (len(self.channels),):
            raise UsageError(
                f"there are {len(self.channels)} channels for samples of shape {self.samples.shape}"
            )
        if self.timestamps is not None and self.rate is not None:
            raise UsageError("give a rate or times, not both")
        if self.timestamps is not None and len(self.timestamps) != rows:
            raise UsageError(f"there are {len(self.timestamps)} times for {rows} rows")
        if self.anchors and self.rate is None:
            raise UsageError("a start needs a rate")
        for marks in ([row for row, _ in self.anchors], self.breaks):
            if any(a >= b for a, b in pairwise([-1, *marks, max(rows, 1)])):
                raise UsageError("anchors and breaks must rise, and name rows that are there")

    @staticmethod
    def of(
        data: Any,
        *,
        rate: RateLike | None = None,
        start: TimeLike | None = None,
        times: Any = None,
        channels: Sequence[str | Channel] | None = None,
        axis: int | None = None,
        image: Image | None = None,
    ) -> Recording:
        """A DataFrame brings its names and, unless a rate is given, the times of its index.

        With `image`, an array may also be of shape (..., height, width[, channels]).
        """
        image = None if image is None else image_of(image)
        if isinstance(data, Recording):
            made = data
        elif is_pandas(data):
            names = list(data.columns) if data.ndim == 2 else [data.name or ""]
            made = Recording(as_rows(data, 0), channels_of(names))
            if data.index.dtype.kind in "Mm" and times is None:
                if rate is None:
                    times = data.index
                elif start is None and len(data) > 0:
                    start = data.index[0]
        else:
            pixels = pixels_of(data, image) if image and axis is None else None
            rows = as_rows(data, axis) if pixels is None else as_rows(pixels, 0)
            made = Recording(rows, channels_of(rows.shape[1]))
        if image is not None:
            made = replace(made, image=image)
        if channels is not None:
            made = replace(made, channels=channels_of(channels))
        if rate is not None:
            is_relative = made.is_relative or made.rate is None
            made = replace(made, rate=rate_of(rate), timestamps=None, is_relative=is_relative)
        if times is not None:
            counts, is_relative = all_nanoseconds(times)
            made = replace(made, timestamps=counts, is_relative=is_relative)
        if start is not None:
            count, is_relative = nanoseconds(start)
            shift = count - made._time_at(0)
            moved = [(row, time + shift) for row, time in made.anchors if row > 0]
            made = replace(made, anchors=((0, count), *moved), is_relative=is_relative)
        return made

    @property
    def names(self) -> list[str]:
        return [channel.name or f"ch{c}" for c, channel in enumerate(self.channels)]

    @property
    def values(self) -> NDArray[Any]:
        """The samples in their units: float64 if any channel has a gain, and else as they are."""
        if all(channel.gain == 1 and channel.zero == 0 for channel in self.channels):
            return self.samples
        values: NDArray[np.float64] = self.samples * np.array(
            [channel.gain for channel in self.channels], np.float64
        )
        values += [channel.zero for channel in self.channels]
        return values

    @property
    def times(self) -> NDArray[Any] | None:
        """Of each row: datetime64 in UTC, or timedelta64 from an unknown start."""
        counts = self.timestamps
        if self.rate is not None:
            counts = _native.times_at(str(self.rate), list(self.anchors), len(self))
        return None if counts is None else as_times(counts, self.is_relative)

    def to_pandas(self) -> Any:
        """A DataFrame of the values, indexed by time or else by offset."""
        import pandas

        times = self.times
        if times is None:
            index = pandas.RangeIndex(self.first, self.first + len(self), name="row")
        else:
            index = pandas.Index(times, name="time")
            index = index if self.is_relative else index.tz_localize("UTC")
        return pandas.DataFrame(self.values, index, self.names)

    def split(self) -> list[Recording]:
        """The stretches between its breaks."""
        ends = sorted({0, *self.breaks, len(self)})
        return [self[first:end] for first, end in pairwise(ends)]

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, rows: slice) -> Recording:
        """A range of its rows."""
        if not isinstance(rows, slice) or rows.step not in (None, 1):
            raise TypeError("a Recording takes a range of rows; index its .values for more")
        first, end, _ = rows.indices(len(self))
        anchors = [(row - first, time) for row, time in self.anchors if first < row < end]
        if time := self._time_at(first):
            anchors.insert(0, (0, time))
        return replace(
            self,
            samples=self.samples[first:end],
            timestamps=None if self.timestamps is None else self.timestamps[first:end],
            anchors=tuple(anchors),
            breaks=tuple(row - first for row in self.breaks if first <= row < end),
            first=self.first + first,
            annotations=annotations_within(self.annotations, first, end, -first),
        )

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.values, dtype) if copy else np.asarray(self.values, dtype)

    def __repr__(self) -> str:
        clock = f" at {self.rate} Hz" if self.rate else "" if self.timestamps is None else ", timed"
        names = ", ".join(self.names[:8] + ["..."] * (len(self.channels) > 8))
        return f"<Recording of {len(self)} rows of {self.samples.dtype}{clock}: {names}>"

    def _time_at(self, row: int) -> int:
        if self.rate is None:
            return 0
        before = bisect_right(self.anchors, row, key=lambda anchor: anchor[0])
        offset, time = self.anchors[before - 1] if before else (0, 0)
        return time + (row - offset) * 10**9 // self.rate


def describe(recording: Recording) -> _native.Description:
    """But for the type of samples that are on a device, which the native code finds."""
    dtype = recording.samples.dtype
    rate = recording.rate or Fraction(0)
    kind = _RATE if rate else _NO_CLOCK if recording.timestamps is None else _TIMESTAMPS
    return _native.Description(
        DTYPES.index(dtype) + 1 if isinstance(dtype, np.dtype) else 1,
        [(each.name, each.unit, each.gain, each.zero) for each in recording.channels],
        (kind, rate.numerator, rate.denominator, recording.is_relative and kind != _NO_CLOCK),
        recording.labels,
        recording.image or (0, 0),
    )


def take(rows: _native.Rows) -> Recording:
    sample_type, channels, clock, labels, image = rows.description.parts()
    kind, count, seconds, is_relative = clock
    first, samples, times, anchors, breaks = rows.take()
    return Recording(
        samples.view(DTYPES[sample_type - 1]).reshape(-1, len(channels)),
        tuple(Channel(*parts) for parts in channels),
        Fraction(count, seconds) if kind == _RATE else None,
        times if kind == _TIMESTAMPS else None,
        is_relative,
        tuple(anchors),
        tuple(breaks),
        first,
        labels,
        tuple(Annotation(*parts) for parts in rows.annotations()),
        image if any(image) else None,
    )

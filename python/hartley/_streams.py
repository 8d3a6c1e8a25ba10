"""Streams and their results, to and from the messages of hartley.v1."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Any, TypedDict

import numpy as np
from numpy.typing import NDArray

from ._arrays import DTYPES
from ._recording import Channel, Image, Recording
from ._times import as_times
from .errors import MismatchError, UsageError
from .v1 import stream_pb2


class Settings(TypedDict, total=False):
    """What is left out is as the daemon's configuration has it."""

    measures: str | Sequence[str]
    window: int | str
    hop: int | str
    codec: str
    labels: Mapping[str, str]


@dataclass(frozen=True)
class LossyRange:
    """The rows [start, stop) were given to a lossy codec."""

    start: int
    stop: int | None
    """None while that codec is the stream's."""
    bound: str
    """As in the codec: "abs=0.01"."""


@dataclass(frozen=True)
class Stream:
    """A stream as it stood when the daemon was asked."""

    name: str
    id: str
    dtype: np.dtype[Any]
    channels: tuple[Channel, ...]
    rate: Fraction | None
    has_timestamps: bool
    is_relative: bool
    labels: dict[str, str]
    measures: tuple[str, ...]
    codec: str
    first: int
    """The rows before it have expired."""
    rows: int
    durable: int
    """The rows before it survive power loss."""
    stored_bytes: int
    ratio: float
    backfill_rows: int
    """The stored rows that backfills have yet to go through."""
    server: str
    """In a cluster, the address of the daemon that owns it now."""
    image: Image | None
    lossy: tuple[LossyRange, ...]
    """All other rows are exact."""


@dataclass(frozen=True, eq=False)
class Results:
    """One measure's results for some evenly spaced windows of one stream."""

    stream: str
    measure: str
    names: list[str]
    """Of the channels."""
    starts: NDArray[np.int64]
    """The offset of each window's first row."""
    window: int
    times: NDArray[Any] | None
    values: NDArray[np.float64]
    """Of shape (windows, channels), and then the bins of a histogram."""
    reasons: dict[tuple[int, int], str]
    """Why a value is undefined, by window and channel."""
    is_provisional: bool
    is_approximate: bool
    """They may come from rows that were stored with loss."""
    cursor: bytes = field(repr=False)
    """Subscribing from it misses nothing that came after these."""

    def to_pandas(self) -> Any:
        """A DataFrame with a column for each channel, indexed by time or else by offset."""
        return frame_of(self.starts, self.times, self.values, self.names)


def frame_of(
    starts: NDArray[np.int64], times: NDArray[Any] | None, values: NDArray[Any], names: list[str]
) -> Any:
    import pandas

    index = pandas.Index(starts, name="start")
    if times is not None:
        index = pandas.Index(times, name="time")
        index = index.tz_localize("UTC") if times.dtype.kind == "M" else index
    cells = values if values.ndim == 2 else [list(row) for row in values]
    return pandas.DataFrame(cells, index, names)


def stream_of(message: Any) -> Stream:
    kind = message.clock.WhichOneof("kind")
    rate = message.clock.rate
    return Stream(
        name=message.name,
        id=message.id,
        dtype=DTYPES[message.type - 1],
        channels=tuple(
            Channel(each.name, each.unit, each.gain if each.HasField("gain") else 1.0, each.zero)
            for each in message.channels
        ),
        rate=Fraction(rate.rows, rate.seconds or 1) if kind == "rate" else None,
        has_timestamps=kind == "timestamps",
        is_relative=message.clock.relative,
        labels=dict(message.labels),
        measures=tuple(measure.name for measure in message.measures),
        codec=message.codec,
        first=message.first_offset,
        rows=message.accepted,
        durable=message.durable,
        stored_bytes=message.stored_bytes,
        ratio=message.ratio,
        backfill_rows=message.backfill_rows,
        server=message.server,
        image=(message.image.width, message.image.height) if message.HasField("image") else None,
        lossy=tuple(
            LossyRange(
                each.first_offset,
                each.end_offset if each.HasField("end_offset") else None,
                each.bound,
            )
            for each in message.lossy
        ),
    )


def no_rows(stream: Stream) -> Recording:
    return Recording(
        np.empty((0, len(stream.channels)), stream.dtype),
        stream.channels,
        stream.rate,
        np.empty(0, np.int64) if stream.has_timestamps else None,
        stream.is_relative,
        labels=stream.labels,
        image=stream.image,
    )


def results_of(block: Any, stream: Stream, cursor: bytes) -> Results:
    values = np.array(block.values, np.float64).reshape(block.windows, block.channels, -1)
    codes = np.frombuffer(block.reasons, np.uint8)[:: values.shape[2]]
    times = np.array(block.times, np.int64)
    return Results(
        stream=block.stream,
        measure=block.measure,
        names=no_rows(stream).names,
        starts=block.first_offset + block.hop * np.arange(block.windows, dtype=np.int64),
        window=block.window,
        times=as_times(times, stream.is_relative) if len(times) else None,
        values=values if values.shape[2] > 1 else values[..., 0],
        reasons={
            divmod(int(at), block.channels): block.reason_texts[int(codes[at])]
            for at in np.flatnonzero(codes)
        },
        is_provisional=block.provisional,
        is_approximate=block.approximate,
        cursor=cursor,
    )


def measures_of(settings: Settings) -> Any:
    """None if the settings say nothing of them."""
    if unknown := settings.keys() - Settings.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    if not settings.keys() & {"measures", "window", "hop"}:
        return None
    specs = settings.get("measures")
    return stream_pb2.Measures(
        specs=[specs] if isinstance(specs, str) else [] if specs is None else specs or ["none"],
        window=str(settings.get("window") or ""),
        hop=str(settings.get("hop") or ""),
    )


def spec_of(rows: Recording, settings: Settings) -> Any:
    """Of a stream for rows like these."""
    if rows.samples.dtype not in DTYPES:
        raise UsageError(f"a stream holds integers, float32 or float64, not {rows.samples.dtype}")
    clock = stream_pb2.Clock()
    if rows.rate is not None:
        clock.rate.rows, clock.rate.seconds = rows.rate.as_integer_ratio()
    elif rows.timestamps is not None:
        clock.timestamps.SetInParent()
    clock.relative = rows.is_relative and clock.HasField("kind")
    return stream_pb2.StreamSpec(
        type=DTYPES.index(rows.samples.dtype) + 1,
        channels=[vars(channel) for channel in rows.channels],
        clock=clock,
        labels={**rows.labels, **settings.get("labels", {})},
        measures=measures_of(settings),
        codec=settings.get("codec"),
        image=rows.image and {"width": rows.image[0], "height": rows.image[1]},
    )


def fitted(rows: Recording, stream: Stream) -> Recording:
    """The rows in the stream's type, if none is changed by that and they fit it otherwise."""

    def refuse(what: str, own: object, given: object) -> MismatchError:
        return MismatchError(f"stream {stream.name!r} has {what} {own}, and the rows {given}")

    if len(rows.channels) != len(stream.channels):
        raise refuse("a count of channels of", len(stream.channels), len(rows.channels))
    for own, given in zip(stream.channels, rows.channels, strict=True):
        is_misnamed = own.name and given.name and own.name != given.name
        is_calibrated = (given.gain, given.zero) not in ((1, 0), (own.gain, own.zero))
        if is_misnamed or is_calibrated or (own.unit and given.unit and own.unit != given.unit):
            raise refuse("the channel", own, given)
        may_be_values = rows.samples.dtype.kind == "f" and len(rows) > 0
        if may_be_values and (given.gain, given.zero) != (own.gain, own.zero):
            raise MismatchError(
                f"stream {stream.name!r} stores samples to which a gain applies, and floats may be "
                "values in units; write integers, or a Recording that has the stream's channels"
            )
    if rows.image not in (None, stream.image):
        raise refuse("the image shape", stream.image, rows.image)
    if rows.rate not in (None, stream.rate):
        raise refuse("the rate", stream.rate, rows.rate)
    if stream.has_timestamps != (rows.timestamps is not None):
        raise refuse(
            "for each row", *(["no time", "a time"][:: -1 if stream.has_timestamps else 1])
        )
    if (rows.anchors or stream.has_timestamps) and rows.is_relative != stream.is_relative:
        kinds = ["datetimes", "timedeltas"]
        wanted = f"{kinds[rows.is_relative]}, for which it needs relative={rows.is_relative}"
        raise refuse("times that are", kinds[stream.is_relative], wanted)
    if rows.samples.dtype == stream.dtype:
        return rows
    with np.errstate(all="ignore"):
        cast = rows.samples.astype(stream.dtype)
        is_same = np.array_equal(cast.astype(rows.samples.dtype), rows.samples, equal_nan=True)
    if not is_same or ((cast < 0) != (rows.samples < 0)).any():
        raise refuse("the type", stream.dtype, f"{rows.samples.dtype} values that it cannot hold")
    return replace(rows, samples=cast)

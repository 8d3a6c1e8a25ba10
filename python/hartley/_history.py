"""Series and annotations, to and from the messages of hartley.v1."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypedDict

import numpy as np
from numpy.typing import NDArray

from ._recording import Annotation
from ._streams import frame_of
from ._times import as_times, span_of, time_of
from .errors import UsageError
from .v1 import history_pb2


class QueryOptions(TypedDict, total=False):
    """By default a query gives the samples, and a point for each row or window."""

    labels: Mapping[str, str]
    columns: str | Sequence[str | int]
    """Indexes, and then patterns for names."""
    samples: bool
    measures: str | Sequence[str]
    """Stored results, by their name, kind or SPEC. "*" is all."""
    trial: str | Sequence[str]
    """SPECs to compute from the stored rows, this once, with `window` and `hop`."""
    window: int | str
    hop: int | str
    step: int | str | timedelta | np.timedelta64
    """Rows, or a duration."""
    points: int
    """At most this many, in a step that the daemon chooses."""


@dataclass(frozen=True, eq=False)
class Series:
    """One stream's samples in their units, or one of its measures, point by point."""

    stream: str
    measure: str | None
    """None for the samples."""
    spec: str | None
    """The measure's, with every default written out. Two may have had the same name."""
    names: list[str]
    """Of the channels."""
    window: int
    starts: NDArray[np.int64]
    """The offset at which each point starts."""
    counts: NDArray[np.int64]
    """The rows or windows of each point."""
    times: NDArray[Any] | None
    """The least time of those."""
    last_times: NDArray[Any] | None
    values: NDArray[np.float64]
    """Their mean, of shape (points, channels), and then the bins of a histogram."""
    min: NDArray[np.float64]
    max: NDArray[np.float64]
    gaps: list[tuple[int, int, str]]
    """Ranges that have expired or are damaged, and why."""
    is_approximate: bool
    """Some points are, or come from, rows that were stored with loss."""

    def to_pandas(self) -> Any:
        """A DataFrame of the values, indexed by time or else by offset."""
        return frame_of(self.starts, self.times, self.values, self.names)


def texts(given: str | Sequence[str]) -> Sequence[str]:
    return [given] if isinstance(given, str) else given


def query_for(options: QueryOptions) -> Any:
    """But for its stream and its range."""
    if unknown := options.keys() - QueryOptions.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    given: dict[str, Any] = {key: value for key, value in options.items() if value is not None}
    if "step" in given and "points" in given:
        raise UsageError("give either step or points, not both")
    if "trial" not in given and given.keys() & {"window", "hop"}:
        raise UsageError("window and hop go with trial; a stored measure has its own")
    columns = texts(given.get("columns", ()))
    request = history_pb2.QueryRequest(
        labels=given.get("labels"),
        channels=[each for each in columns if not isinstance(each, str)],
        channel_names=[each for each in columns if isinstance(each, str)],
        samples=given.get("samples"),
        measures=texts(given.get("measures", ())),
        trial={
            "specs": texts(given.get("trial", ())),
            "window": str(given.get("window", "")),
            "hop": str(given.get("hop", "")),
        },
        points=given.get("points"),
    )
    step = given.get("step")
    if isinstance(step, str | timedelta | np.timedelta64):
        request.step_time = span_of(step)
    elif step is not None:
        request.step_rows = step
    return request


def parts_of_each(replies: Iterable[Any]) -> Iterator[list[Any]]:
    parts: list[Any] = []
    for reply in replies:
        if parts and not reply.series.continues:
            yield parts
            parts = []
        parts.append(reply.series)
    if parts:
        yield parts


def series_of(parts: list[Any], is_relative: bool | None) -> Series:
    """`is_relative` is None with no clock."""
    head = parts[0]
    shape = (len(head.channels), head.width) if head.width > 1 else (len(head.channels),)

    def joined(field: str, dtype: type, otherwise: str = "") -> NDArray[Any]:
        lists = [getattr(part, field) or getattr(part, otherwise or field) for part in parts]
        return np.concatenate([np.fromiter(each, dtype, len(each)) for each in lists])

    def times(field: str) -> NDArray[Any] | None:
        counts = joined(field, np.int64, "times")
        return None if is_relative is None else as_times(counts, is_relative)

    starts, counts = joined("offsets", np.int64), joined("counts", np.int64)
    values = joined("mean", np.float64).reshape(len(starts), *shape)
    least, greatest = (
        joined(field, np.float64).reshape(values.shape) if len(counts) else values
        for field in ("min", "max")
    )
    return Series(
        stream=head.stream,
        measure=head.measure or None,
        spec=head.spec or None,
        names=list(head.channel_names),
        window=head.window or 1,
        starts=starts,
        counts=counts if len(counts) else np.ones_like(starts),
        times=times("times"),
        last_times=times("last_times"),
        values=values,
        min=least,
        max=greatest,
        gaps=[
            (gap.first_offset, gap.end_offset, gap.cause.message)
            for part in parts
            for gap in part.gaps
        ],
        is_approximate=any(part.approximate for part in parts),
    )


def annotation_of(message: Any, is_relative: bool) -> Annotation:
    return Annotation(
        start=message.first_offset,
        stop=message.end_offset,
        label=message.label,
        channel=message.channel if message.HasField("channel") else None,
        id=message.id,
        time=time_of(message, "time", is_relative),
        last_time=time_of(message, "last_time", is_relative),
    )


def new_annotation(annotation: Annotation) -> Any:
    return history_pb2.NewAnnotation(
        start={"offset": annotation.start},
        end=None if annotation.stop == annotation.start else {"offset": annotation.stop},
        label=annotation.label,
        channel=annotation.channel,
    )

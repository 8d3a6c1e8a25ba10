"""The blocking client."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike

from ._arrays import dtype_of
from ._connection import Connection, File, Interruption
from ._reading import Columns, Position, Reading
from ._recording import Channel, Recording, channels_of
from ._sender import finish_all
from ._streams import Results, Settings, Stream, fitted, measures_of, spec_of, stream_of
from ._times import RateLike, TimeLike, rate_of
from ._writer import Writer, rows_for
from .errors import ConflictError, ExistsError, NotFoundError
from .v1 import service_pb2

if TYPE_CHECKING:
    from typing_extensions import Unpack

_COMPARED_BYTES = 1 << 20


class Client:
    """A daemon's streams. Threads may share it.

    What is not given comes from HARTLEY_SERVER and the command's other variables. A writer, a read
    or a subscription that loses the daemon waits up to `retry_for` seconds for it, and goes on.
    """

    def __init__(
        self,
        server: str | Sequence[str] | None = None,
        *,
        token: str | None = None,
        tls: bool | None = None,
        ca: File = None,
        cert: File = None,
        key: File = None,
        retry_for: float = 30,
    ) -> None:
        self._connection = Connection(server, token, tls, (ca, cert, key), retry_for)

    def close(self) -> None:
        """Waits until the rows of its writers are durable, and ends its calls."""
        try:
            finish_all(self._connection)
        finally:
            self._connection.close()

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *failure: object) -> None:
        self.close()

    def create_stream(
        self,
        name: str,
        dtype: DTypeLike,
        channels: int | Sequence[str | Channel] = 1,
        *,
        rate: RateLike | None = None,
        timestamps: bool = False,
        relative: bool | None = None,
        exist_ok: bool = False,
        **settings: "Unpack[Settings]",
    ) -> Stream:
        """Its clock is a rate, a time for each row, or none.

        `relative` times are timedeltas from an unknown start, as those of a rate are by default.
        With `exist_ok`, a stream that is there is returned if it fits.
        """
        named = channels_of(channels)
        rows = Recording(
            np.empty((0, len(named)), dtype_of(dtype)),
            named,
            None if rate is None else rate_of(rate),
            np.empty(0, np.int64) if timestamps else None,
            rate is not None if relative is None else relative,
        )
        try:
            return self._create(name, rows, settings)
        except ExistsError:
            stream = self.stream(name)
            if not exist_ok or (stream.dtype, stream.rate) != (rows.samples.dtype, rows.rate):
                raise
            fitted(rows, stream)
            return stream

    def stream(self, name: str) -> Stream:
        return self._reading(name).stream()

    def streams(self, pattern: str = "", labels: Mapping[str, str] | None = None) -> list[Stream]:
        """Those whose names fit a pattern with * and ?, and that have all of the labels."""
        request = service_pb2.ListStreamsRequest(pattern=pattern, labels=labels)
        found: list[Stream] = []
        while True:
            reply = self._connection.call("ListStreams", request)
            found += map(stream_of, reply.streams)
            request.page_token = reply.next_page_token
            if not request.page_token:
                return found

    def update_stream(self, name: str, **settings: "Unpack[Settings]") -> Stream:
        """Replaces its measures or its codec from the next row, or sets labels."""
        return self._update(name, settings, False)

    def delete_stream(self, name: str) -> None:
        self._connection.call("DeleteStream", service_pb2.DeleteStreamRequest(name=name))

    def writer(self, name: str) -> Writer:
        """Becomes the one writer of a stream that is there."""
        writer = Writer(self._connection, name)
        writer._wait(writer._opening())
        return writer

    def write(
        self,
        name: str,
        data: Any,
        *,
        rate: RateLike | None = None,
        start: TimeLike | None = None,
        times: Any = None,
        channels: Sequence[str | Channel] | None = None,
        axis: int | None = None,
        resume: bool = False,
        **settings: "Unpack[Settings]",
    ) -> int:
        """Appends an array, a DataFrame or a Recording, creating the stream if need be.

        It returns the stream's count of rows once all are durable. With `resume`, `data` is the
        stream from row 0: the rows that are stored are skipped, if the last of them match.
        """
        given = {"rate": rate, "start": start, "times": times, "channels": channels, "axis": axis}
        rows, checked = self._prepare(name, data, given, resume, settings)
        with self.writer(name) as writer:
            writer.write(self._rest(name, rows, checked, writer.end) if resume else rows)
            writer.flush()
            return writer.end

    def read(
        self,
        name: str,
        start: Position = None,
        stop: Position = None,
        *,
        columns: Columns = None,
        skip_gaps: bool = False,
    ) -> Recording:
        """The rows from `start` and before `stop`.

        Each is an offset, from the end if negative; a datetime; or a timedelta from the first row.
        """
        return self._reading(name).whole(start, stop, columns, skip_gaps)

    def read_blocks(
        self,
        name: str,
        start: Position = None,
        stop: Position = None,
        *,
        columns: Columns = None,
        skip_gaps: bool = False,
        follow: bool = False,
    ) -> Iterator[Recording]:
        """The same in blocks of about 1 MiB. With `follow` it waits for new rows."""
        return self._reading(name).blocks(start, stop, columns, skip_gaps, follow)

    def subscribe(
        self,
        name: str,
        start: Position = None,
        *,
        measures: str | Sequence[str] = (),
        live: bool = False,
        follow: bool = True,
        cursor: bytes = b"",
    ) -> Iterator[Results]:
        """The stored results of a stream or a pattern, and then the new ones as they come.

        `live` leaves out the stored ones. Without `follow` it ends when the rows that are there now
        have been measured.
        """
        return self._reading(name).results(start, measures, live, follow, cursor)

    def _reading(self, name: str, interruption: Interruption | None = None) -> Reading:
        return Reading(self._connection, name, interruption or Interruption())

    def _create(self, name: str, rows: Recording, settings: Settings) -> Stream:
        request = service_pb2.CreateStreamRequest(name=name, spec=spec_of(rows, settings))
        return stream_of(self._connection.call("CreateStream", request).stream)

    def _update(self, name: str, settings: Settings, keeps_measures: bool) -> Stream:
        request = service_pb2.UpdateStreamRequest(
            name=name,
            measures=measures_of(settings),
            codec=settings.get("codec"),
            set_labels=settings.get("labels"),
            keep_measures=keeps_measures,
        )
        return stream_of(self._connection.call("UpdateStream", request).stream)

    def _prepare(
        self, name: str, data: Any, given: dict[str, Any], resume: bool, settings: Settings
    ) -> tuple[Recording, int]:
        """All that can fail before another writer is ended. Gives the rows that were compared."""
        try:
            stream = self.stream(name)
        except NotFoundError:
            rows = Recording.of(data, **given)
            with suppress(ExistsError):
                self._create(name, rows, settings)
            return rows, 0
        if given["rate"] is not None or given["channels"] is not None:
            given["rate"] = given["rate"] or stream.rate
            data = Recording.of(data, **given)
        rows = rows_for(stream, data, given["start"], given["times"], given["axis"])
        checked = stream.durable if resume else 0
        self._rest(name, rows, 0, checked)
        if settings:
            self._update(name, settings, True)
        return rows, checked

    def _rest(self, name: str, rows: Recording, checked: int, end: int) -> Recording:
        """The rows from `end`, once the last of those before it match the stream's."""
        if end > len(rows):
            raise ConflictError(
                f"cannot resume: stream {name!r} has {end} rows, and the data only {len(rows)}"
            )
        first = max(checked, end - _COMPARED_BYTES // max(rows.samples[:1].nbytes, 1))
        for stored in self.read_blocks(name, first, end, skip_gaps=True) if first < end else ():
            own = rows[stored.first : stored.first + len(stored)]
            is_same = stored.samples.tobytes() == own.samples.tobytes()
            if not is_same or not np.array_equal(stored.timestamps, own.timestamps):  # type: ignore[arg-type]
                raise ConflictError(
                    f"cannot resume: the rows from {stored.first} differ from those of stream "
                    f"{name!r}; is it the same recording?"
                )
        rest = rows[end:]
        if end == 0 or any(row == end for row, _ in rows.anchors):
            return rest
        return replace(rest, anchors=tuple(anchor for anchor in rest.anchors if anchor[0] > 0))

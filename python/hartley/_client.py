"""The blocking client."""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike

from . import _native
from ._alerts import (
    Alert,
    AlertListing,
    Rule,
    RuleOutcome,
    Silence,
    Watch,
    alert_of,
    outcome_of,
    rule_message,
    rule_of,
    silence_of,
    watch_of,
)
from ._append import Appended, append_request, appended_of
from ._arrays import dtype_of
from ._connection import Connection, File, Interruption
from ._history import QueryOptions, Series, annotation_of, new_annotation, texts
from ._reading import Columns, Position, Reading
from ._recording import (
    Annotation,
    Channel,
    Image,
    Recording,
    annotations_within,
    channels_of,
    image_of,
)
from ._sender import finish_all
from ._streams import Results, Settings, Stream, fitted, measures_of, spec_of, stream_of
from ._times import RateLike, TimeLike, rate_of, span_of
from ._writer import BaseWriter, Writer, rows_for
from .errors import ConflictError, Error, ExistsError, NotFoundError, UsageError
from .v1 import alerts_pb2, history_pb2, service_pb2

if TYPE_CHECKING:
    from typing_extensions import Unpack

_FRAME_BYTES = 1 << 20
_ANNOTATIONS_AT_ONCE = 2000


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
        image: Image | None = None,
        exist_ok: bool = False,
        **settings: "Unpack[Settings]",
    ) -> Stream:
        """Its clock is a rate, a time for each row, or none.

        `relative` times are timedeltas from an unknown start, as those of a rate are by default.
        With `image`, which is (width, height), the rows are pixels.
        With `exist_ok`, a stream that is there is returned if it fits.
        """
        named = channels_of(channels)
        rows = Recording(
            np.empty((0, len(named)), dtype_of(dtype)),
            named,
            None if rate is None else rate_of(rate),
            np.empty(0, np.int64) if timestamps else None,
            rate is not None if relative is None else relative,
            image=None if image is None else image_of(image),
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
        return list(map(stream_of, self._connection.pages("ListStreams", request, "streams")))

    def update_stream(self, name: str, **settings: "Unpack[Settings]") -> Stream:
        """Replaces its measures or its codec from the next row, or sets labels."""
        return self._update(name, settings, False)

    def backfill(
        self,
        name: str,
        measures: str | Sequence[str] | None = None,
        start: Position = None,
        *,
        window: int | str = "",
        hop: int | str = "",
    ) -> Stream:
        """Adds the measures, and takes them, or else all it has, over the stored rows too.

        That goes on in the background, until the stream's `backfill_rows` is 0.
        """
        if not measures and (window or hop):
            raise UsageError("window and hop go with measures")
        request = service_pb2.UpdateStreamRequest(
            name=name,
            measures=measures_of(
                Settings(measures=measures, window=window, hop=hop) if measures else {}
            ),
            keep_measures=True,
            backfill=self._reading(name).position(start),
        )
        request.backfill.SetInParent()
        return stream_of(self._connection.call("UpdateStream", request).stream)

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
        image: Image | None = None,
        resume: bool = False,
        **settings: "Unpack[Settings]",
    ) -> int:
        """Appends an array, a DataFrame or a Recording, creating the stream if need be.

        It returns the stream's count of rows once all are durable. With `resume`, `data` is the
        stream from row 0: the rows that are stored are skipped, if the last of them match. A
        Recording's annotations are stored too.
        """
        given = {
            "rate": rate,
            "start": start,
            "times": times,
            "channels": channels,
            "axis": axis,
            "image": image,
        }
        rows, checked = self._prepare(name, data, given, resume, settings)
        with self.writer(name) as writer:
            writer.write(self._rest(name, rows, checked, writer.end) if resume else rows)
            writer.flush()
        self._keep_annotations(rows, writer)
        return writer.end

    def append(
        self,
        data: Mapping[str, Any],
        *,
        times: Any = None,
        key: str = "",
        return_errors: bool = False,
        **settings: "Unpack[Settings]",
    ) -> dict[str, Appended | Error]:
        """Adds rows to many streams, by name, creating them if need be, and waits until durable.

        Each value is an array, a DataFrame or a Recording. `times` serve them all, and with a
        single time each value is one row. After a failure, the same call with the same `key` adds
        only what is missing. A stream that fails does not stop the others: the first error is
        raised afterwards, or with `return_errors` each stands in its stream's place.
        """
        reply = self._connection.call("Append", append_request(data, times, key, settings))
        outcomes = dict(zip(data, map(appended_of, reply.outcomes), strict=True))
        for outcome in outcomes.values():
            if isinstance(outcome, Error) and not return_errors:
                raise outcome
        return outcomes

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

    def query(
        self,
        name: str,
        start: Position = None,
        stop: Position = None,
        **options: "Unpack[QueryOptions]",
    ) -> list[Series]:
        """The samples or results of a stream or a pattern, whole or in steps."""
        return self._reading(name).series(start, stop, options)

    def annotate(
        self,
        name: str,
        label: str,
        start: int | TimeLike,
        stop: Position = None,
        *,
        channel: int | str | None = None,
    ) -> Annotation:
        """Labels a range or, with no `stop`, an instant."""
        reading = self._reading(name)
        new = history_pb2.NewAnnotation(
            start=reading.position(start),
            end=reading.position(stop),
            label=label,
            channel=None if channel is None else reading.indexes([channel])[0],
        )
        return self._add_annotations(reading.stream(), [new])[0]

    def add_annotations(self, name: str, annotations: Iterable[Annotation]) -> list[Annotation]:
        """Gives them back with their ids. One that the stream has is not added again."""
        return self._add_annotations(self.stream(name), list(map(new_annotation, annotations)))

    def annotations(
        self, name: str, start: Position = None, stop: Position = None, *, label: str = ""
    ) -> list[Annotation]:
        """Those that touch the range and whose labels fit the pattern, by their first rows."""
        reading = self._reading(name)
        request = history_pb2.ListAnnotationsRequest(**reading.range(start, stop), label=label)
        is_relative = reading.stream().is_relative
        found = self._connection.pages("ListAnnotations", request, "annotations")
        return [annotation_of(each, is_relative) for each in found]

    def delete_annotations(
        self, name: str, annotations: str | Annotation | Iterable[str | Annotation]
    ) -> None:
        """By their ids. If any is unknown, none is deleted."""
        given = [annotations] if isinstance(annotations, str | Annotation) else annotations
        if ids := [each if isinstance(each, str) else each.id for each in given]:
            request = history_pb2.DeleteAnnotationsRequest(stream=name, ids=ids)
            self._connection.call("DeleteAnnotations", request)

    def set_rule(self, rule: Rule) -> RuleOutcome:
        """It replaces a rule of that name."""
        request = alerts_pb2.SetRuleRequest(rule=rule_message(rule))
        return outcome_of(self._connection.call("SetRule", request))

    def rules(self, name: str = "") -> list[Rule]:
        """All, or those that hold for one stream."""
        found = self._connection.pages(
            "ListRules", alerts_pb2.ListRulesRequest(stream=name), "rules"
        )
        return [rule_of(each.rule, each.source) for each in found]

    def delete_rule(self, rule: str) -> None:
        self._connection.call("DeleteRule", alerts_pb2.DeleteRuleRequest(name=rule))

    def test_rules(
        self,
        name: str,
        rules: Rule | Sequence[Rule] = (),
        start: Position = None,
        stop: Position = None,
        *,
        learn: str = "",
    ) -> list[Alert]:
        """The alerts that these rules, or else the stream's own, would raise over its history.

        Nothing is stored. A rule that could not be tested gives a warning.
        """
        return self._reading(name).test(rules, learn, start, stop)

    def watches(self, name: str) -> list[Watch]:
        """How each rule stands on a stream, and what it has learned."""
        request = alerts_pb2.ListRulesRequest(stream=name)
        return list(map(watch_of, self._connection.pages("ListRules", request, "watches")))

    def learn_baseline(
        self, name: str, learn: str = "", *, rules: str | Sequence[str] = ()
    ) -> list[Watch]:
        """Drops a stream's baselines, and learns them from FROM..TO or each rule's own range."""
        request = alerts_pb2.LearnBaselineRequest(stream=name, learn=learn, rules=texts(rules))
        return list(map(watch_of, self._connection.call("LearnBaseline", request).watches))

    def alerts(self, pattern: str = "", labels: Mapping[str, str] | None = None) -> AlertListing:
        """Those that are firing, on the streams that `streams` would give."""
        request = alerts_pb2.ListAlertsRequest(pattern=pattern, labels=labels)
        pages = list(self._connection.whole_pages("ListAlerts", request))
        found = [each for page in pages for each in page.alerts]
        streams = {each.id: each for each in self.streams(pattern, labels)} if found else {}
        listing = AlertListing(
            alert_of(each, streams[each.stream_id].is_relative)
            for each in found
            if each.stream_id in streams
        )
        listing.watched_streams = pages[-1].watched_streams
        listing.learning_streams = pages[-1].learning_streams
        listing.unwatched_streams = pages[-1].unwatched_streams
        return listing

    def events(
        self, name: str, start: Position = None, stop: Position = None, *, rule: str = ""
    ) -> list[Alert]:
        """A stream's stored firings and clearings, the oldest first."""
        reading = self._reading(name)
        request = alerts_pb2.ListEventsRequest(**reading.range(start, stop), rule=rule)
        is_relative = reading.stream().is_relative
        found = self._connection.pages("ListEvents", request, "alerts")
        return [alert_of(each, is_relative) for each in found][::-1]

    def subscribe_alerts(
        self,
        name: str = "*",
        start: Position = None,
        *,
        live: bool = False,
        follow: bool = True,
        cursor: bytes = b"",
    ) -> Iterator[Alert]:
        """As `subscribe`, for firings and clearings."""
        return self._reading(name).alerts(start, live, follow, cursor)

    def set_silence(
        self,
        silence: str,
        duration: str | timedelta,
        *,
        match: str = "",
        rule: str = "",
        channel: str = "",
        comment: str = "",
    ) -> None:
        """Keeps the alerts that fit the patterns from the webhook for that long."""
        fields = {"match": match, "rule": rule, "channel": channel, "comment": comment}
        until = min(time.time_ns() + span_of(duration), 2**63 - 1)
        message = alerts_pb2.Silence(name=silence, end_time=until, **fields)
        self._connection.call("SetSilence", alerts_pb2.SetSilenceRequest(silence=message))

    def silences(self) -> list[Silence]:
        reply = self._connection.call("ListSilences", alerts_pb2.ListSilencesRequest())
        return list(map(silence_of, reply.silences))

    def delete_silence(self, silence: str) -> None:
        self._connection.call("DeleteSilence", alerts_pb2.DeleteSilenceRequest(name=silence))

    def _add_annotations(self, stream: Stream, new: list[Any]) -> list[Annotation]:
        added = []
        for at in range(0, len(new), _ANNOTATIONS_AT_ONCE):
            batch = new[at : at + _ANNOTATIONS_AT_ONCE]
            request = history_pb2.AddAnnotationsRequest(stream=stream.name, annotations=batch)
            reply = self._connection.call("AddAnnotations", request)
            added += [annotation_of(each, stream.is_relative) for each in reply.annotations]
        return added

    def _keep_annotations(self, rows: Recording, writer: BaseWriter) -> None:
        """Of the rows that the writer's stream now ends with."""
        origin = writer.end - len(rows)
        first = max(writer.stream.first - origin, 0)
        if writer._sender.is_ephemeral:
            return
        moved = annotations_within(rows.annotations, first, len(rows), origin)
        try:
            self._add_annotations(writer.stream, list(map(new_annotation, moved)))
        except Error as failure:
            text = f"all the rows are stored, but not their annotations: {failure}"
            raise type(failure)(text) from None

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
        if any(given[key] is not None for key in ("rate", "channels", "image")):
            given["rate"] = given["rate"] or stream.rate
            data = Recording.of(data, **given)
        rows = rows_for(stream, data, given["start"], given["times"], given["axis"])
        checked = stream.durable if resume else 0
        self._rest(name, rows, 0, checked)
        if settings:
            self._update(name, settings, True)
        return rows, checked

    def _compare(self, stream: Stream, rows: Recording, first: int) -> None:
        """With the stream's rows from `first`, within their error bounds."""
        end = first + len(rows)
        # A relative bound follows a whole frame, which is what a block is unless the read cuts it.
        margin = _FRAME_BYTES // rows.samples[:1].nbytes if stream.lossy else 0
        start = min(first, max(first - margin, stream.first))
        for stored in self.read_blocks(stream.name, start, end + margin, skip_gaps=True):
            low, high = max(stored.first, first), min(stored.first + len(stored), end)
            if low >= high:
                continue
            own, skipped = rows[low - first : high - first], low - stored.first
            lossy = (
                each for each in stream.lossy if each.start < high and low < (each.stop or high)
            )
            bound = next((each.bound for each in lossy), "")
            is_same = _native.matches_frame(
                np.ascontiguousarray(own.samples), stored.samples, skipped, bound
            )
            times = stored[skipped : skipped + len(own)].timestamps
            if not is_same or not np.array_equal(times, own.timestamps):  # type: ignore[arg-type]
                raise ConflictError(
                    f"cannot resume: the rows from {low} differ from those of stream "
                    f"{stream.name!r}; is it the same recording?"
                )

    def _rest(self, name: str, rows: Recording, checked: int, end: int) -> Recording:
        """The rows from `end`, once the last of those before it match the stream's."""
        if end > len(rows):
            raise ConflictError(
                f"cannot resume: stream {name!r} has {end} rows, and the data only {len(rows)}"
            )
        first = max(checked, end - _FRAME_BYTES // max(rows.samples[:1].nbytes, 1))
        if first < end:
            self._compare(self.stream(name), rows[first:end], first)
        rest = rows[end:]
        if end == 0 or any(row == end for row, _ in rows.anchors):
            return rest
        return replace(rest, anchors=tuple(anchor for anchor in rest.anchors if anchor[0] > 0))

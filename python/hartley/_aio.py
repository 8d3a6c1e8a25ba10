"""The asyncio client. Its calls are the blocking client's, on threads that cancelling ends."""

import asyncio
import threading
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import partial, wraps
from queue import SimpleQueue
from types import TracebackType
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar

from numpy.typing import DTypeLike

from ._alerts import Alert, Rule
from ._client import Client
from ._connection import File, Interruption
from ._history import QueryOptions, Series
from ._reading import Columns, Position, Reading
from ._recording import Channel, Image, Recording
from ._streams import Results, Settings, Stream
from ._times import RateLike, TimeLike
from ._writer import BaseWriter, Waits, rows_for

if TYPE_CHECKING:
    from typing_extensions import Unpack

P = ParamSpec("P")
T = TypeVar("T")


class _Helper:
    """A thread for one call. A shared pool would fill with subscriptions and hold up an exit."""

    def __init__(self) -> None:
        self._work: SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None] = SimpleQueue()
        threading.Thread(target=self._serve, name="hartley-call", daemon=True).start()

    def __enter__(self) -> "_Helper":
        return self

    def __exit__(self, *failure: object) -> None:
        self._work.put(None)

    async def run(self, work: Callable[[], T]) -> T:
        future: Future[T] = Future()
        self._work.put((work, future))
        return await asyncio.wrap_future(future)

    def _serve(self) -> None:
        for work, future in iter(self._work.get, None):
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(work())
                except Exception as failure:
                    future.set_exception(failure)


async def _aside(work: Callable[..., T], *arguments: Any, **keywords: Any) -> T:
    with _Helper() as helper:
        return await helper.run(partial(work, *arguments, **keywords))


def _awaited(
    method: Callable[Concatenate[Client, P], T],
) -> Callable[Concatenate["AsyncClient", P], Coroutine[Any, Any, T]]:
    @wraps(method)
    async def call(self: "AsyncClient", /, *arguments: P.args, **keywords: P.kwargs) -> T:
        return await _aside(partial(method, self._client, *arguments, **keywords))

    return call


class AsyncWriter(BaseWriter):
    """As `Writer`. A write that is cancelled may have taken its first rows: `end` tells."""

    async def write(
        self,
        data: Any,
        *,
        times: Any = None,
        start: TimeLike | None = None,
        after_break: bool = False,
        bookmark: bytes = b"",
        axis: int | None = None,
    ) -> None:
        rows = rows_for(self.stream, data, start, times, axis)
        async with self._turn:
            await self._wait(self._writing(rows, after_break, bookmark))

    async def sync(self) -> None:
        await self._wait(self._syncing())

    async def flush(self) -> None:
        await self._wait(self._flushing())

    async def close(self) -> None:
        try:
            await self.sync()
        finally:
            self._sender.stop()

    async def __aenter__(self) -> "AsyncWriter":
        return self

    async def __aexit__(
        self, kind: type[BaseException] | None, error: object, trace: TracebackType | None
    ) -> None:
        if kind is None or (self._sender.failure is None and kind is not asyncio.CancelledError):
            await self.close()
        # A cancelled task does not wait: its rows go on, and closing the client waits for them.
        self._sender.release()

    async def _open(self) -> "AsyncWriter":
        self._turn = asyncio.Lock()
        await self._wait(self._opening())
        return self

    async def _wait(self, waits: Waits) -> None:
        sender = self._sender
        loop = asyncio.get_running_loop()
        changed = asyncio.Event()

        def wake() -> None:
            with suppress(RuntimeError):  # The loop has closed.
                loop.call_soon_threadsafe(changed.set)

        try:
            for condition in waits:
                while True:
                    with sender.changed:
                        if self._is_met(condition):
                            break
                        sender.listeners.add(wake)
                        changed.clear()
                    await changed.wait()
        finally:
            with sender.changed:
                sender.listeners.discard(wake)


class AsyncClient:
    """As `Client`, whose methods have the documentation."""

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
        self._client = Client(
            server, token=token, tls=tls, ca=ca, cert=cert, key=key, retry_for=retry_for
        )

    async def close(self) -> None:
        await _aside(self._client.close)

    async def __aenter__(self) -> "AsyncClient":
        return self

    async def __aexit__(self, *failure: object) -> None:
        await self.close()

    async def create_stream(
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
        clock = {"rate": rate, "timestamps": timestamps, "relative": relative}
        return await _aside(
            self._client.create_stream,
            name,
            dtype,
            channels,
            image=image,
            exist_ok=exist_ok,
            **clock,
            **settings,
        )

    async def stream(self, name: str) -> Stream:
        return await _aside(self._client.stream, name)

    async def streams(
        self, pattern: str = "", labels: Mapping[str, str] | None = None
    ) -> list[Stream]:
        return await _aside(self._client.streams, pattern, labels)

    async def update_stream(self, name: str, **settings: "Unpack[Settings]") -> Stream:
        return await _aside(self._client.update_stream, name, **settings)

    async def delete_stream(self, name: str) -> None:
        await _aside(self._client.delete_stream, name)

    async def writer(self, name: str) -> AsyncWriter:
        return await AsyncWriter(self._client._connection, name)._open()

    async def write(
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
        given = {
            "rate": rate,
            "start": start,
            "times": times,
            "channels": channels,
            "axis": axis,
            "image": image,
        }
        rows, checked = await _aside(self._client._prepare, name, data, given, resume, settings)
        async with await self.writer(name) as writer:
            rest = rows
            if resume:
                rest = await _aside(self._client._rest, name, rows, checked, writer.end)
            await writer.write(rest)
            await writer.flush()
        if rows.annotations:
            await _aside(self._client._keep_annotations, rows, writer)
        return writer.end

    async def read(
        self,
        name: str,
        start: Position = None,
        stop: Position = None,
        *,
        columns: Columns = None,
        skip_gaps: bool = False,
    ) -> Recording:
        return await self._whole(name, lambda own: own.whole(start, stop, columns, skip_gaps))

    def read_blocks(
        self,
        name: str,
        start: Position = None,
        stop: Position = None,
        *,
        columns: Columns = None,
        skip_gaps: bool = False,
        follow: bool = False,
    ) -> AsyncIterator[Recording]:
        return self._each(name, lambda own: own.blocks(start, stop, columns, skip_gaps, follow))

    def subscribe(
        self,
        name: str,
        start: Position = None,
        *,
        measures: str | Sequence[str] = (),
        live: bool = False,
        follow: bool = True,
        cursor: bytes = b"",
    ) -> AsyncIterator[Results]:
        return self._each(name, lambda own: own.results(start, measures, live, follow, cursor))

    def subscribe_alerts(
        self,
        name: str = "*",
        start: Position = None,
        *,
        live: bool = False,
        follow: bool = True,
        cursor: bytes = b"",
    ) -> AsyncIterator[Alert]:
        return self._each(name, lambda own: own.alerts(start, live, follow, cursor))

    async def query(
        self,
        name: str,
        start: Position = None,
        stop: Position = None,
        **options: "Unpack[QueryOptions]",
    ) -> list[Series]:
        return await self._whole(name, lambda own: own.series(start, stop, options))

    async def test_rules(
        self,
        name: str,
        rules: Rule | Sequence[Rule] = (),
        start: Position = None,
        stop: Position = None,
        *,
        learn: str = "",
    ) -> list[Alert]:
        return await self._whole(name, lambda own: own.test(rules, learn, start, stop))

    append = _awaited(Client.append)
    backfill = _awaited(Client.backfill)
    annotate = _awaited(Client.annotate)
    add_annotations = _awaited(Client.add_annotations)
    annotations = _awaited(Client.annotations)
    delete_annotations = _awaited(Client.delete_annotations)
    set_rule = _awaited(Client.set_rule)
    rules = _awaited(Client.rules)
    delete_rule = _awaited(Client.delete_rule)
    watches = _awaited(Client.watches)
    learn_baseline = _awaited(Client.learn_baseline)
    alerts = _awaited(Client.alerts)
    events = _awaited(Client.events)
    set_silence = _awaited(Client.set_silence)
    silences = _awaited(Client.silences)
    delete_silence = _awaited(Client.delete_silence)

    async def _whole(self, name: str, work: Callable[[Reading], T]) -> T:
        interruption = Interruption()
        try:
            return await _aside(work, self._client._reading(name, interruption))
        finally:
            interruption.set()

    async def _each(self, name: str, begin: Callable[[Reading], Iterator[T]]) -> AsyncIterator[T]:
        interruption = Interruption()
        items = begin(self._client._reading(name, interruption))
        try:
            with _Helper() as helper:
                while (item := await helper.run(lambda: next(items, None))) is not None:
                    yield item
        finally:
            interruption.set()

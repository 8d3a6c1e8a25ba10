"""The real binary under kills, full disks, rival writers and crowds."""

import asyncio
import random
import resource
import subprocess
import threading
import time
from pathlib import Path

import grpc
import numpy as np
import pytest
from harness import entropy, wait_for, walk

I16 = {"type": "SAMPLE_TYPE_I16", "channels": [{}], "measures": {"specs": ["shannon:window=500"]}}
RAW = ("-", "--dtype", "i16")


class Feeder(threading.Thread):
    """Writes one stream until its call is lost."""

    def __init__(self, api, name, samples, chunk_rows, token):
        super().__init__()
        self.call, self.samples, self.chunk_rows = api.ingest(), samples, chunk_rows
        self.opened = self.call.open(1, name, spec=I16, writer_token=token)
        self.durable = self.opened.resume_offset

    def run(self):
        sent = self.durable
        try:
            for count in range(1, 40):
                chunk = self.samples[sent : sent + self.chunk_rows]
                self.call.chunk(1, sent, chunk, flush=count % 5 == 0)
                sent += len(chunk)
                self.call.reached(1, sent, "durable" if count % 3 == 0 else "accepted")
        except grpc.RpcError:
            pass
        self.durable = self.call.acks[1].durable if 1 in self.call.acks else self.durable
        self.call.requests.put(None)


def test_a_hundred_kills_lose_and_repeat_nothing(start_daemon, connect):
    daemon = start_daemon(config="store: {segment_size: 1MiB, commit_interval: 1ms}")
    chunks = {"slow": 3, "small": 70, "medium": 1500, "large": 40_000}
    samples = {
        name: walk("i16", 4000 * min(rows, 8000), seed=rows) for name, rows in chunks.items()
    }
    tokens, durable = dict.fromkeys(chunks, ""), dict.fromkeys(chunks, 0)
    chance = random.Random(1)
    for _ in range(100):
        api = connect(daemon)
        feeders = {n: Feeder(api, n, samples[n], chunks[n], tokens[n]) for n in chunks}
        for name, feeder in feeders.items():
            tokens[name], end = feeder.opened.writer_token, feeder.opened.resume_offset
            assert end >= durable[name]
            first = max(0, durable[name] - 3 * chunks[name])
            assert api.samples(name, start={"offset": first}) == samples[name][first:end].tobytes()
        for feeder in feeders.values():
            feeder.start()
        time.sleep(chance.uniform(0, 0.04))
        daemon.kill()
        for name, feeder in feeders.items():
            feeder.join()
            durable[name] = feeder.durable
        api.channel.close()
        daemon.start()
    api = connect(daemon)
    for name, rows in samples.items():
        end = daemon.stream(name)["rows"]
        assert end >= durable[name] > 20 * chunks[name]
        assert daemon.cli("pull", name) == rows[:end].tobytes()
        results = api.results(name)
        assert [start for _, _, start, _ in results] == list(range(0, end - 499, 500))
        expected = [entropy(rows[start : start + 500]) for _, _, start, _ in results]
        np.testing.assert_allclose([values[0] for *_, values in results], expected, atol=1e-9)
    daemon.stop()
    assert daemon.cli("check", "--data-dir", daemon.data) == b""


def push_rides_out(daemon, tmp_path, cause, cure):
    samples = walk("i16", 12_000_000)
    (tmp_path / "rows.raw").write_bytes(samples.tobytes())
    push = ("push", "s", tmp_path / "rows.raw", "--dtype", "i16", "--resume")
    assert cause in daemon.cli.fails(1, *push, "--retry-for", "300ms")
    assert daemon.metrics()["hartley_streams_failed"] == 1
    stream = daemon.stream("s")
    assert stream["durable"] <= stream["rows"] < len(samples)
    assert daemon.cli("pull", "s") == samples[: stream["rows"]].tobytes()

    waiting = daemon.cli.spawn(*push)
    assert cause.encode() in waiting.stderr.readline()
    cure()
    assert waiting.wait(60) == 0, waiting.stderr.read()
    assert daemon.metrics()["hartley_streams_failed"] == 0
    assert daemon.cli("pull", "s") == samples.tobytes()
    starts = [result["start"] for result in daemon.results("s")]
    assert starts == list(range(0, len(samples) - 1023, 1024))
    assert daemon.log.read_text().count("the store failed") <= 2


def test_a_failed_write_is_told_and_ingest_resumes(daemon, tmp_path):
    def limit(size):
        resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    daemon.config.write_text(daemon.config.read_text() + "\nmemory: {pool: 16MiB}")
    daemon.restart()
    limit(1_000_000)
    push_rides_out(daemon, tmp_path, "File too large", lambda: limit(resource.RLIM_INFINITY))


@pytest.fixture
def small_disk(start_daemon, tmp_path):
    """Starts a daemon whose data folder is a file system of 30 MiB, and gives that too."""
    data = tmp_path / "daemon0/data"
    data.mkdir(parents=True)
    script = 'mount -t tmpfs -o size=30m none "$0" && exec "$@"'
    prefix = ["unshare", "--mount", "--map-root-user", "sh", "-c", script, data]
    if subprocess.run([*prefix, "true"], capture_output=True).returncode != 0:
        pytest.skip("this user cannot mount a file system")
    daemon = start_daemon(config="memory: {pool: 16MiB}", prefix=prefix)
    return daemon, Path(f"/proc/{daemon.process.pid}/root{data}")


def test_a_full_disk_is_told_and_ingest_resumes(small_disk, tmp_path):
    daemon, folder = small_disk
    (folder / "filler").write_bytes(bytes(20 << 20))
    push_rides_out(daemon, tmp_path, "the store failed", (folder / "filler").unlink)


def test_retention_that_is_set_on_a_full_disk_frees_it(small_disk):
    daemon, _ = small_disk
    noise = np.random.default_rng(1).bytes(60_000_000)
    daemon.cli("push", "s", *RAW, "--keep", "samples.size=1GiB", input=noise[:2000])
    push = ("push", "s", *RAW, "--resume")
    assert "the store failed" in daemon.cli.fails(1, *push, "--retry-for", "200ms", input=noise)
    daemon.cli("streams", "update", "s", "--keep", "samples.size=4MiB")
    daemon.cli(*push, input=noise)
    assert daemon.cli("pull", "s", "--from", 29_000_000) == noise[58_000_000:]
    assert len(daemon.results("s")) == 30_000_000 // 1024


def test_a_full_disk_is_freed_from_within_one_segment(small_disk):
    daemon, folder = small_disk
    noise = np.random.default_rng(1).bytes(30_000_000)
    assert "the store failed" in daemon.cli.fails(
        1, "push", "s", *RAW, "--retry-for", "200ms", input=noise
    )
    assert len(list(folder.glob("segments/*/*"))) == 1
    daemon.cli("streams", "update", "s", "--keep", "samples.size=10MiB")
    daemon.cli("push", "s", *RAW, "--resume", input=noise)
    assert daemon.cli("pull", "s", "--from", 11_000_000) == noise[22_000_000:]


def test_a_writer_does_not_resume_into_a_stream_that_was_recreated(daemon, connect):
    call = connect(daemon).ingest()
    old = call.open(1, "s", spec=I16)
    call.chunk(1, 0, b"old rows")
    call.reached(1, 4)
    daemon.cli("streams", "delete", "s")
    assert "deleted" in call.error(1)
    resume = dict(spec=I16, writer_token=old.writer_token)
    assert call.open(2, "s", **resume) is None and daemon.stream("s") is None
    daemon.cli("push", "s", *RAW, input=b"new rows")
    daemon.kill()
    daemon.start()
    call = connect(daemon).ingest()
    for handle, more in enumerate([{}, {"stream_id": old.stream.id}]):
        call.send(
            opens=[dict(handle=handle, stream="s", **resume, **more)],
            chunks=[dict(handle=handle, first_offset=4, samples=b"more")],
        )
        assert call.error(handle).startswith(("SUPERSEDED", "NOT_FOUND"))
    assert daemon.cli("pull", "s") == b"new rows"


def test_rival_writers_never_mix_and_each_ack_holds(daemon, connect):
    acked = []

    def rival(mark):
        call = connect(daemon).ingest()
        for handle in range(60):
            opened = call.open(handle, "s", spec=I16)
            if opened is None:
                continue
            first = opened.resume_offset
            for at in range(first, first + 30, 10):
                call.chunk(handle, at, np.full(10, mark * 100 + handle, "<i2"))

            def durable(handle=handle):
                return call.acks[handle].durable if handle in call.acks else 0

            call.until(lambda h=handle, end=first + 30: h in call.closed or durable() >= end)
            acked.append((first, max(first, durable()), mark * 100 + handle))

    rivals = [threading.Thread(target=rival, args=(mark,)) for mark in (1, 2)]
    for thread in rivals:
        thread.start()
    for thread in rivals:
        thread.join()
    daemon.kill()
    daemon.start()
    stored = np.frombuffer(daemon.cli("pull", "s"), "<i2")
    assert {value // 100 for *_, value in acked} == {1, 2}
    for first, end, value in acked:
        assert list(stored[first:end]) == [value] * (end - first)
    runs = stored[np.flatnonzero(np.diff(stored, prepend=0))]
    assert len(runs) == len(set(runs))


def test_ten_thousand_writers_reconnect_at_once(daemon, generated, sanitized):
    from hartley.v1 import ingest_pb2, service_pb2_grpc

    count = 1000 if sanitized else 10_000
    tokens = [""] * count

    async def write(stub, index, first, all_durable):
        call = stub.Ingest(timeout=240)
        opening = dict(stream=f"s/{index}", spec=I16, writer_token=tokens[index])
        chunk = dict(first_offset=first, samples=np.full(5, index + first, "<i2").tobytes())
        await call.write(ingest_pb2.IngestRequest(opens=[opening], chunks=[chunk]))
        while True:
            reply = await call.read()
            assert not reply.closed
            for opened in reply.opened:
                assert opened.resume_offset == first
                tokens[index] = opened.writer_token
            if any(ack.durable == first + 5 for ack in reply.acks):
                return all_durable.append(call)

    async def crowd(first):
        options = [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)]
        channels = [grpc.aio.insecure_channel(daemon.address, options) for _ in range(200)]
        stubs = [service_pb2_grpc.HartleyServiceStub(channel) for channel in channels]
        calls = []
        await asyncio.gather(*(write(stubs[i % 200], i, first, calls) for i in range(count)))
        daemon.kill()
        for channel in channels:
            await channel.close()

    for first in (0, 5):
        asyncio.run(crowd(first))
        daemon.start()
    assert [stream["durable"] for stream in daemon.cli.json("streams")] == [10] * count
    for index in range(0, count, 499):
        expected = np.repeat([index, index + 5], 5).astype("<i2")
        assert daemon.cli("pull", f"s/{index}") == expected.tobytes()
    # Their rows are still in the journal, and a drain makes frames of them.
    daemon.restart()
    wait_for(lambda: daemon.metrics()["hartley_pool_reserved_bytes"] == 0)

"""hartley.v1, from a client that grpcio-tools generates."""

import random
import re

import grpc
import numpy as np
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)
from harness import entropy, walk


def spec(window=100, **fields):
    measures = {"specs": ["shannon"], "window": str(window)}
    return {"type": "SAMPLE_TYPE_I16", "channels": [{}], "measures": measures} | fields


def starts(results):
    return [start for _, _, start, _ in results]


def test_push_subscribe_and_read(api):
    from rpc import windows_of

    channels = [{"name": "x", "unit": "g", "gain": 0.5}, {"name": "y"}]
    stream = api.CreateStream(name="rig/a", spec=spec(channels=channels)).stream
    assert stream.measures[0].spec.endswith("window=100,hop=100")
    subscription = api.Subscribe(stream="rig/*")
    assert next(subscription).streams[0].channels[0].unit == "g"

    samples = walk("i16", 1050, 2)
    call = api.ingest()
    assert call.open(7, "rig/a").resume_offset == 0
    for first in range(0, 1050, 70):
        call.chunk(7, first, samples[first : first + 70])
    call.finish()
    assert call.acks[7].durable == 1050 and call.closed[7].code == 0

    results = []
    while len(results) < 10:
        results += windows_of([next(subscription)])
    for k, (name, _, start, values) in enumerate(results):
        assert (name, start) == ("rig/a", 100 * k)
        assert values == pytest.approx([entropy(c) for c in samples[start : start + 100].T])
    assert api.samples("rig/a") == samples.tobytes()
    part = api.samples("rig/a", start={"offset": 5}, end={"offset": 9}, channels=[1])
    assert part == samples[5:9, 1].tobytes()


def test_health_and_reflection(api):
    health = health_pb2_grpc.HealthStub(api.channel)
    for service in ("", "hartley.v1.HartleyService"):
        reply = health.Check(health_pb2.HealthCheckRequest(service=service))
        assert reply.status == health_pb2.HealthCheckResponse.SERVING
    assert (
        "hartley.v1.HartleyService" in ProtoReflectionDescriptorDatabase(api.channel).get_services()
    )


@pytest.mark.parametrize(
    "chunk, expected",
    [
        ({"first_offset": 10, "samples": b"123"}, "INVALID.*torn row"),
        ({"first_offset": 12, "samples": b"12"}, "GAP.*rows 10 to 12 never arrived"),
        ({"first_offset": 2**40, "samples": b"12"}, "GAP.*rows 10 to 1099511627776"),
        ({"first_offset": 2**64 - 1, "samples": b"12"}, "GAP"),
        ({"first_offset": 8, "samples": bytes(2) + b"xxxx"}, "CONFLICT.*row 9 differs"),
        ({"first_offset": 8, "samples": bytes(4), "breaks": [8]}, "CONFLICT.*row 8 differs"),
        ({"first_offset": 10, "samples": b"12", "times": bytes(8)}, "INVALID.*bytes of times"),
        ({"first_offset": 10, "samples": b"12", "breaks": [11]}, "INVALID.*outside its chunk"),
        ({"first_offset": 10, "samples": b"12", "anchors": [{"offset": 10}]}, "INVALID.*no rate"),
        ({"first_offset": 10, "samples": b"12", "bookmark": bytes(1025)}, "LIMIT.*bookmark"),
    ],
)
def test_a_bad_chunk_ends_its_stream_and_not_the_call(api, chunk, expected):
    call = api.ingest()
    for handle, name in enumerate(("bad", "good")):
        call.open(handle, name, spec=spec())
        call.chunk(handle, 0, bytes(20))
    call.send(chunks=[chunk, {"handle": 1, "first_offset": 10, "samples": bytes(20)}])
    assert re.search(expected, call.error(0))
    call.reached(1, 20)
    assert call.open(0, "bad").resume_offset == 10
    assert api.samples("bad") == bytes(20)


@pytest.mark.parametrize(
    "name, fields, expected",
    [
        ("s", {"spec": spec(type="SAMPLE_TYPE_F32")}, "MISMATCH: stream 's': the stream holds i16"),
        ("s", {"writer_token": "stale"}, "SUPERSEDED"),
        ("s", {"stream_id": "0123"}, "NOT_FOUND"),
        ("../x", {"spec": spec()}, "not a valid stream name"),
        ("a\nb", {"spec": spec()}, r"'a\x0Ab' is not a valid stream name".lower()),
        ("new", {}, "NOT_FOUND"),
        ("new", {"spec": spec(type=0)}, "not a sample type"),
        ("new", {"spec": spec(channels=[{}] * 4097)}, "from 1 to 4096"),
        ("new", {"spec": spec(2**24, channels=[{}] * 64)}, "too large to hold: it needs 2.002 GiB"),
        ("new", {"spec": spec(clock={"rate": {}})}, "the rate 0/1 is out of range"),
        ("new", {"spec": spec(codec="zip")}, "zip"),
    ],
)
def test_a_refused_open_leaves_the_other_writer_alone(api, name, fields, expected):
    call = api.ingest()
    call.open(1, "s", spec=spec())
    assert call.open(2, name, **fields) is None
    assert expected.lower() in call.error(2).lower()
    call.chunk(2, 0, bytes(2))
    call.chunk(1, 0, bytes(2))
    call.reached(1, 1)
    assert [stream.name for stream in api.ListStreams().streams] == ["s"]


def test_a_message_that_does_not_parse_is_not_a_clean_end(api):
    raw = api.channel.stream_stream("/hartley.v1.HartleyService/Ingest")
    with pytest.raises(grpc.RpcError, match="not a valid hartley.v1.IngestRequest"):
        list(raw(iter([b"\x12\x7fshort"]), timeout=30))


def test_resends_are_compared_with_stored_rows(daemon, api):
    samples = walk("i16", 1_400_000)
    daemon.push("s", samples[:1_300_000])
    call = api.ingest()
    call.open(1, "s")
    call.chunk(1, 3, samples[3:])
    call.reached(1, len(samples))
    changed = samples[:600_000].copy()
    changed[590_000] ^= 1
    call.chunk(1, 0, changed)
    assert "row 590000 differs" in call.error(1)
    assert api.samples("s") == samples.tobytes()


def test_calls_with_one_token_may_send_in_any_order(daemon, connect):
    samples = walk("i16", 60_000)
    calls = [connect(daemon).ingest() for _ in range(3)]
    token = calls[0].open(1, "s", spec=spec()).writer_token
    for call in calls[1:]:
        call.open(1, "s", writer_token=token)
    chooser = random.Random(1)
    for first in chooser.sample(range(0, 60_000, 500), 120):
        chooser.choice(calls).chunk(1, first, samples[first : first + chooser.randint(500, 900)])
    for call in calls:
        call.reached(1, 60_000)
    assert connect(daemon).samples("s") == samples.tobytes()

    assert connect(daemon).ingest().open(1, "s").writer_token != token
    assert all(call.error(1).startswith("SUPERSEDED") for call in calls)


def test_breaks_restart_windows_and_are_read_back(daemon, connect):
    call = connect(daemon).ingest()
    call.open(1, "s", spec=spec())
    call.chunk(1, 0, walk("i16", 530), breaks=[250, 290])
    call.reached(1, 530)
    daemon.kill()
    daemon.start()
    api = connect(daemon)
    api.UpdateStream(name="s", keep_measures=True, measures={"specs": ["shannon:window=70"]})
    daemon.push("s", walk("i16", 200))
    assert [offset for rows in api.rows("s") for offset in rows.breaks] == [250, 290]
    results = api.results("s")
    assert starts(r for r in results if r[1] == 0) == [0, 100, 290, 390, 490, 590]
    assert starts(r for r in results if r[1] == 1) == [570, 640]


@pytest.mark.parametrize("flush", [False, True])
def test_reads_by_time_follow_anchors(api, flush):
    call = api.ingest()
    call.open(1, "s", spec=spec(10, clock={"rate": {"rows": 1000}}))
    anchors = [{"offset": 0, "time": 50_000_000}, {"offset": 60, "time": 70_000_000}]
    call.chunk(1, 0, np.arange(100, dtype="<i2"), anchors=anchors, flush=flush)
    call.reached(1, 100, "framed" if flush else "durable")
    rows = api.rows("s", start={"time": 75_000_000}, end={"time": 78_000_000})
    assert [(r.first_offset, r.count, r.anchors[0].offset) for r in rows] == [
        (25, 3, 0),
        (65, 3, 60),
    ]
    assert starts(api.results("s", start={"time": 75_000_000})) == list(range(30, 100, 10))


def test_timestamps_may_repeat_and_step_back(api):
    times = np.array([5, 5, 9, -3, 7, 2**62, 6], "<i8")
    call = api.ingest()
    call.open(1, "s", spec=spec(2, clock={"timestamps": {}}))
    call.chunk(1, 0, np.arange(7, dtype="<i2"), times=times.tobytes(), flush=True)
    call.finish()
    assert api.rows("s")[0].times == times.tobytes()
    found = api.samples("s", start={"time": 5}, end={"time": 9})
    assert list(np.frombuffer(found, "<i2")) == [0, 1, 4, 6]
    replies = api.Subscribe(stream="s", stop_when_caught_up=True)
    assert [time for r in replies for block in r.results for time in block.times] == [5, 9, 7]


def test_read_follows_the_live_end(daemon, api):
    samples = walk("i16", 700_000)
    daemon.push("s", samples[:10])
    replies = api.Read(stream="s", follow=True, end={"offset": 600_000})
    assert next(replies).stream.accepted == 10
    daemon.push("s", samples[10:])
    assert b"".join(reply.rows.samples for reply in replies) == samples[:600_000].tobytes()


def test_a_cursor_resumes_across_a_restart(daemon, connect):
    from rpc import windows_of

    for name in "ab":
        daemon.push(name, walk("i16", 200_050), "--window", 4)
    api = connect(daemon)
    reply = next(api.Subscribe(stream="*"))
    api.channel.close()
    daemon.restart()
    for name in "bc":
        daemon.push(name, walk("i16", 10), "--window", 4)
    results = windows_of([reply]) + connect(daemon).results("*", cursor=reply.cursor)
    for name, rows in [("a", 200_050), ("b", 200_060), ("c", 10)]:
        assert starts(r for r in results if r[0] == name) == list(range(0, rows - 3, 4))
    with pytest.raises(grpc.RpcError, match="cursor"):
        connect(daemon).results("*", cursor=reply.cursor[:-1])


def test_a_live_subscription_skips_history_and_meets_new_streams(daemon, api):
    from rpc import windows_of

    daemon.push("a", walk("i16", 250), "--window", 100)
    subscription = api.Subscribe(stream="?", live=True)
    assert not next(subscription).results
    for name in "ab":
        daemon.push(name, walk("i16", 100), "--window", 100)
    results = []
    while len(results) < 2:
        results += windows_of([next(subscription)])
    assert [(name, start) for name, _, start, _ in results] == [("a", 200), ("b", 0)]


def test_a_thousand_streams_on_one_call(api):
    names = [f"s/{n:04}" for n in range(1001)]
    call = api.ingest()
    call.send(
        opens=[
            {"handle": n, "stream": name, "spec": spec(labels={"odd": str(n % 2)})}
            for n, name in enumerate(names)
        ],
        chunks=[{"handle": n, "samples": walk("i16", 100, seed=n).tobytes()} for n in range(1001)],
    )
    call.finish()
    assert [call.acks[n].durable for n in range(1001)] == [100] * 1001
    first = api.ListStreams()
    second = api.ListStreams(page_token=first.next_page_token)
    assert [
        s.name for s in [*first.streams, *second.streams]
    ] == names and not second.next_page_token
    assert len(api.ListStreams(pattern="s/00*", labels={"odd": "1"}).streams) == 50
    assert sorted(name for name, *_ in api.results("s/*")) == names


def test_deleting_a_stream_ends_its_writer_and_readers(api):
    call = api.ingest()
    opened = call.open(1, "s", spec=spec())
    readers = [api.Read(stream="s", follow=True), api.Subscribe(stream="s")]
    for reader in readers:
        next(reader)
    api.DeleteStream(name="s")
    assert "has been deleted" in call.error(1)
    for reader in readers:
        with pytest.raises(grpc.RpcError, match="has been deleted"):
            list(reader)
    assert call.open(1, "s", spec=spec(), writer_token=opened.writer_token) is None

"""Input past each stated limit is refused, in little memory. With -s, it prints how quickly."""

import contextlib
import resource
import socket
import struct
import time
from pathlib import Path

import grpc
import pytest
from harness import wait_for, walk

U8 = {"type": "SAMPLE_TYPE_U8", "channels": [{}]}
SMALL = """
memory: {pool: 32MiB}
store: {max_streams: 3}
grpc: {max_readers: 2, max_one_off_calls: 2, max_ingest_calls: 2}
"""
SPARE_BYTES = 256 << 20
HELLO = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\4\0\0\0\0\0"


def varint(value):
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def field(number, body):
    return varint(number << 3 | 2) + varint(len(body)) + body


def crc32c(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (0x82F63B78 if crc & 1 else 0)
    return crc ^ 0xFFFFFFFF


def claiming(file, rows, length=None):
    """The file's header, and a frame of a few bytes with a good checksum that claims this much."""
    shape = bytes([1, 1, 0]) + varint(rows)
    size = 13 + len(shape) + 4
    header = b"\xf8HTF\1" + struct.pack("<II", length or size, size) + shape
    return file[: file.index(b"\xf8HTF")] + header + struct.pack("<I", crc32c(header))


@pytest.fixture
def capped(start_daemon, sanitized):
    """A daemon that dies if it takes much more memory than it starts with."""
    daemon = start_daemon(config=SMALL)
    daemon.push("s", walk("u8", 10))
    if not sanitized:
        most = daemon.status("VmData") * 1024 + SPARE_BYTES
        resource.prlimit(daemon.process.pid, resource.RLIMIT_DATA, (most, most))
    yield daemon
    assert daemon.cli("pull", "s") == walk("u8", 10).tobytes()


def past_limits(api, file):
    """By what is passed: words of the error, and what draws it."""

    def create(**spec):
        return lambda: api.CreateStream(name="new", spec={**U8, **spec})

    def raw(name, message, **options):
        return lambda: api.raw(name, message, **options)

    def decompress(data):
        return lambda: api.exchange("Decompress", [{"data": data}])

    def chunk(**fields):
        def send():
            call = api.ingest()
            call.open(1, "s")
            call.chunk(1, 10, b"a", **fields)
            message = call.error(1)
            call.finish()
            raise ValueError(message)

        return send

    empty_channels = field(2, b"") * 15_000_000
    bomb = dict(compression=grpc.Compression.Gzip)
    window = {"specs": ["std"], "window": "2000000"}
    return {
        "message": ("larger than max", raw("Ingest", bytes(33 << 20))),
        "compressed message": ("disabled", raw("Ingest", bytes(30 << 20), **bomb)),
        "fields of a call": ("fields", raw("CreateStream", field(2, empty_channels))),
        "fields of a one-off call": ("fields", raw("Compress", field(1, field(2, empty_channels)))),
        "fields of an open": (
            "fields",
            raw("Ingest", field(1, field(3, empty_channels[: 3 << 20]))),
        ),
        "bytes of opens": ("4 MiB", raw("Ingest", field(1, b"") * 15_000_000)),
        "handles": ("handles", raw("Ingest", field(1, b"") * 140_000)),
        "name": ("up to 200", lambda: api.CreateStream(name="a" * 3_000_000, spec=U8)),
        "pattern": ("256", lambda: api.ListStreams(pattern="*a" * 100_000)),
        "channels": ("4096", create(channels=[{}] * 4097)),
        "channel name": ("256", create(channels=[{"name": "a" * 257}])),
        "labels": ("limit is 64", create(labels={f"k{i}": "" for i in range(65)})),
        "measures": ("limit is 64", create(measures={"specs": ["std"] * 65})),
        "window": ("too large to hold", create(measures={"window": str(2**24)})),
        "bins": ("bins", create(measures={"specs": [f"histogram:bins={2**31}"]})),
        "edges": (
            "",
            create(measures={"specs": ["shannon:edges=" + "/".join(map(str, range(10**6)))]}),
        ),
        "stages": ("", create(codec="delta+" * 500_000 + "huffman")),
        "named measures": ("256", lambda: api.Subscribe(stream="*", measures=["a"] * 257)),
        "marks": ("65536", chunk(breaks=range(65537))),
        "bookmark": ("1024", chunk(bookmark=bytes(1025))),
        "one-off window": (
            "may hold",
            lambda: api.exchange(
                "Measure", [{"description": {"spec": {**U8, "measures": window}}}]
            ),
        ),
        "rows that a frame claims": ("out of range", decompress(claiming(file, 2**40))),
        "bytes that a frame claims": ("out of range", decompress(claiming(file, 1, 2**32 - 1))),
        "a frame at both limits": ("cut short", decompress(claiming(file, 2**26, 2**26))),
    }


def test_input_past_each_limit_is_refused(capped, connect):
    from rpc import outcome

    file = capped.cli("compress", "-", "--dtype", "u8", "-o", "-", input=b"abc")
    for name, (words, action) in past_limits(connect(capped), file).items():
        start = time.monotonic()
        try:
            code, message = outcome(action)
        except ValueError as failure:
            code, message = "closed", str(failure)
        print(f"{time.monotonic() - start:6.3f} s  {name}: {message[:100]}")
        assert code not in ("OK", "UNAVAILABLE", "DEADLINE_EXCEEDED") and words in message, name


def test_streams_holds_and_open_calls_are_counted(capped, connect):
    from rpc import outcome

    api = connect(capped)
    codes = [outcome(lambda i=i: api.CreateStream(name=f"n{i}", spec=U8)) for i in range(3)]
    assert [code for code, _ in codes] == ["OK", "OK", "RESOURCE_EXHAUSTED"]
    assert "store.max_streams" in codes[2][1]
    for i in range(1024):
        api.SetHold(stream="n0", name=f"h{i}")
    assert "1024 holds" in outcome(lambda: api.SetHold(stream="n0", name="more"))[1]

    readers = [api.Subscribe(stream="s"), api.Read(stream="s", follow=True)]
    writers = [api.ingest(), api.ingest()]
    for i in range(2):
        next(readers[i])
        writers[i].open(1, f"n{i}")
    assert "grpc.max_readers" in outcome(lambda: api.Read(stream="s"))[1]
    assert "grpc.max_ingest_calls" in outcome(lambda: api.exchange("Ingest", []))[1]
    for call in (*readers, writers[0].replies):
        call.cancel()
    wait_for(lambda: outcome(lambda: api.Read(stream="s"))[0] == "OK")
    wait_for(lambda: outcome(lambda: api.exchange("Ingest", []))[0] == "OK")


def connection_to(address):
    host, port = address.split(":")
    return socket.create_connection((host, int(port)), timeout=30)


def test_connections_are_counted_and_those_that_are_open_go_on(start_daemon, connect):
    daemon = start_daemon(config="grpc: {max_connections: 20}")
    api = connect(daemon)
    api.ListStreams()
    with contextlib.ExitStack() as stack:
        for _ in range(19):
            idle = stack.enter_context(connection_to(daemon.address))
            idle.sendall(HELLO)
            assert idle.recv(1)
        assert stack.enter_context(connection_to(daemon.address)).recv(1) == b""
        assert "grpc.max_connections" in daemon.cli.fails(1, "streams")
        assert "grpc.max_connections" in daemon.log.read_text()
        api.ListStreams()
    wait_for(lambda: daemon.cli.run("streams").returncode == 0)


def test_idle_and_oversized_http_requests_keep_no_probe_out(capped):
    with contextlib.ExitStack() as stack:
        idle = [stack.enter_context(connection_to(capped.http)) for _ in range(400)]
        assert capped.get("/healthz")[0] == 200
        assert idle[0].recv(1) == b""
    with connection_to(capped.http) as big:
        big.sendall(b"GET /metrics HTTP/1.1\r\nX: " + b"a" * 9000 + b"\r\n\r\n")
        assert big.recv(12) == b"HTTP/1.1 400"


def test_a_configuration_of_aliases_is_refused(hartley, tmp_path):
    lines = ["a0: &a0 [x, x]"] + [f"a{i}: &a{i} [*a{i - 1}, *a{i - 1}]" for i in range(1, 60)]
    (tmp_path / "c.yaml").write_text("\n".join(lines))
    assert "too many values" in hartley.fails(1, "check", "--config", tmp_path / "c.yaml")


@pytest.mark.parametrize("name", ["Measure", "Distance"])
def test_a_cancelled_call_stops_its_work(daemon, api, name):
    def ticks():
        fields = Path(f"/proc/{daemon.process.pid}/stat").read_text().split()
        return int(fields[13]) + int(fields[14])

    def is_idle():
        before = ticks()
        time.sleep(0.3)
        return ticks() - before <= 2

    # Either would take many minutes.
    samples = walk("u8", 1_000_000).tobytes()
    if name == "Measure":
        spec = {**U8, "measures": {"specs": ["sample:window=4000,hop=1"]}}
        requests = [{"description": {"spec": spec}, "rows": {"samples": samples}}]
    else:
        requests = [
            {"sequence": {"name": str(i)}, "samples": samples[i:100_000]} for i in range(500)
        ]
    call = api.exchange(name, requests)
    next(call)
    assert not is_idle()
    call.cancel()
    wait_for(is_idle)

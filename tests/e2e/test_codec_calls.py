"""Compress and Decompress, from a client that grpcio-tools generates."""

import itertools
import queue
import re
import struct
import threading

import grpc
import numpy as np
import pytest
from harness import wait_for, walk

MIB = 1 << 20
SMALL_POOL = "memory: {pool: 16MiB}"
Code = grpc.StatusCode


def described(type="I16", channels=2, **fields):
    return {"spec": {"type": f"SAMPLE_TYPE_{type}", "channels": [{}] * channels} | fields}


def chunks(samples, rows):
    for first in range(0, len(samples), rows):
        yield {"rows": {"first_offset": first, "samples": samples[first : first + rows].tobytes()}}


def compress(api, description, requests=()):
    replies = api.exchange("Compress", itertools.chain([{"description": description}], requests))
    return b"".join(reply.data for reply in replies)


def decompress(api, file, size=MIB, **options):
    pieces = ({"data": file[at : at + size]} for at in range(0, len(file), size))
    return api.exchange("Decompress", itertools.chain([{"options": options}], pieces))


def until_failure(replies):
    """The replies, and then the status and its message."""
    taken = []
    with pytest.raises(grpc.RpcError) as failure:
        for reply in replies:
            taken.append(reply)
    return taken, failure.value.code(), failure.value.details()


def samples_of(replies):
    return b"".join(reply.rows.samples for reply in replies)


def frame_starts(file):
    starts = [struct.unpack_from("<I", file, 6)[0]]
    while starts[-1] < len(file) - 8:
        starts.append(starts[-1] + struct.unpack_from("<I", file, starts[-1] + 5)[0])
    return starts


def open_call(api):
    """A Compress call that has given a reply and waits for more rows."""
    requests = queue.Queue()
    requests.put({"description": described("U8", 1)})
    requests.put({"rows": {"samples": bytes(2 * MIB + 5)}})
    replies = api.exchange("Compress", iter(requests.get, None))
    assert next(replies).data.startswith(b"\x89HTY")
    return requests, replies


def pool_reserved(daemon):
    return daemon.metrics()["hartley_pool_reserved_bytes"]


@pytest.fixture(scope="module")
def four_frames(hartley):
    samples = walk("i16", 900_000, 2)
    shape = ("--dtype", "i16", "--channels", 2)
    return samples, hartley("compress", "-", *shape, "-o", "-", input=samples.tobytes())


@pytest.mark.parametrize("config", ["", SMALL_POOL])
def test_the_file_is_the_commands_however_the_rows_are_cut(
    start_daemon, connect, four_frames, device, config
):
    daemon = start_daemon(device=device, config=config)
    api = connect(daemon)
    samples, file = four_frames
    for rows in (7001, 262_144, len(samples)):
        assert compress(api, described(), chunks(samples, rows)) == file
    for size in (4099, len(file)):
        first, *rest = decompress(api, file, size)
        assert len(first.description.spec.channels) == 2
        assert samples_of(rest) == samples.tobytes()
    assert not api.ListStreams().streams
    wait_for(lambda: pool_reserved(daemon) == 0)


def test_timestamps_and_the_description_come_back_from_single_bytes(api, hartley):
    table = b"time,volts\n2024-01-01T00:00:02Z,1.5\n2024-01-01T00:00:01Z,-2.25\n"
    file = hartley("compress", "-", "--codec", "max", "-o", "-", input=table)
    first, second = decompress(api, file, 1)
    assert first.description.spec.clock.HasField("timestamps")
    assert first.description.spec.channels[0].name == "volts"
    assert struct.unpack("<2q", second.rows.times) == (1704067202 * 10**9, 1704067201 * 10**9)
    first.description.spec.codec = "max"
    assert compress(api, first.description, [{"rows": second.rows}]) == file


def test_long_timestamped_rows_fit_the_smallest_ration(start_daemon, connect):
    api = connect(start_daemon(config=SMALL_POOL))
    samples, times = walk("u8", 400_000, 3), walk("i64", 400_000)
    rows = {"first_offset": 12345, "samples": samples.tobytes(), "times": times.tobytes()}
    file = compress(api, described("U8", 3, clock={"timestamps": {}}), [{"rows": rows}])
    _, *replies = decompress(api, file)
    assert replies[0].rows.first_offset == 12345
    assert samples_of(replies) == samples.tobytes()
    assert b"".join(reply.rows.times for reply in replies) == times.tobytes()


def test_marks_on_every_row_fit_the_replies_and_compress_again(api):
    description = described("U8", 1, clock={"rate": {"rows": 10}}) | {"name": "rig/a"}

    def marked(first):
        offsets = range(first, first + 30_000)
        anchors = [{"offset": offset, "time": 7 * offset} for offset in offsets]
        rows = {"samples": bytes(30_000), "anchors": anchors, "breaks": offsets}
        return {"rows": rows | {"first_offset": first}}

    file = compress(api, description, map(marked, range(0, 300_000, 30_000)))
    first, *rest = decompress(api, file)
    assert first.description.name == "rig/a"
    assert [offset for reply in rest for offset in reply.rows.breaks] == list(range(300_000))
    assert compress(api, first.description, [{"rows": reply.rows} for reply in rest]) == file


def test_empty_input(api, hartley):
    file = hartley("compress", "-", "--dtype", "i16", "--channels", 2, "-o", "-")
    assert compress(api, described()) == compress(api, described(), [{}, {"rows": {}}]) == file
    assert [reply.WhichOneof("item") for reply in decompress(api, file)] == ["description"]
    _, code, message = until_failure(api.exchange("Compress", []))
    assert code == Code.INVALID_ARGUMENT and "description" in message
    _, code, message = until_failure(api.exchange("Decompress", []))
    assert code == Code.DATA_LOSS and "not a .hty file" in message


def test_a_cut_file_gives_the_rows_before_the_cut_and_fails(api, four_frames):
    samples, file = four_frames
    starts = frame_starts(file)
    for end, frames in [(starts[2] + 500, 2), (starts[2], 2), (starts[4], 4), (starts[0] + 3, 0)]:
        replies, code, message = until_failure(decompress(api, file[:end], skip_gaps=True))
        assert code == Code.DATA_LOSS
        assert re.search(f"frame {frames} at byte {starts[frames]}.*cut short", message)
        assert samples_of(replies) == samples.tobytes()[: frames * MIB]
    _, code, message = until_failure(decompress(api, file + b"x"))
    assert code == Code.DATA_LOSS and "bytes follow" in message


def test_a_flipped_byte_names_its_frame(api, four_frames):
    samples, file = four_frames
    starts = frame_starts(file)
    for at in (starts[1], starts[1] + 6, starts[1] + 14, starts[2] - 9):
        damaged = file[:at] + bytes([file[at] ^ 1]) + file[at + 1 :]
        replies, code, message = until_failure(decompress(api, damaged))
        assert code == Code.DATA_LOSS and f"frame 1 at byte {starts[1]} is damaged" in message
        assert samples_of(replies) == samples.tobytes()[:MIB]

    longer = file[: starts[3] + 7] + b"\x7f" + file[starts[3] + 8 :]
    assert "header fails its checksum" in until_failure(decompress(api, longer))[2]
    assert "its trailer" in until_failure(decompress(api, file[:-7] + b"x" + file[-6:]))[2]

    _, before, skipped, *after = decompress(api, damaged, skip_gaps=True)
    assert (skipped.gap.first_offset, skipped.gap.end_offset) == (MIB // 4, MIB // 2)
    assert "frame 1" in skipped.gap.cause.message
    assert samples_of([before, *after]) == samples.tobytes()[:MIB] + samples.tobytes()[2 * MIB :]


def test_missing_rows_are_never_passed_over_in_silence(api, four_frames):
    file = four_frames[1]
    starts = frame_starts(file)
    holed = file[: starts[1]] + file[starts[2] : -4] + struct.pack("<I", 3)
    _, code, message = until_failure(decompress(api, holed))
    assert code == Code.OUT_OF_RANGE and "rows 262144 to 524288" in message
    items = [reply.WhichOneof("item") for reply in decompress(api, holed, skip_gaps=True)]
    assert items == ["description", "rows", "gap", "rows", "rows"]


def test_wrong_requests_name_their_fault(api):
    rate = described(clock={"rate": {"rows": 1}})
    row = {"samples": bytes(4)}
    stale = row | {"first_offset": 1, "anchors": [{"offset": 0, "time": 5}]}
    for description, requests, words in [
        (described(codec="fats"), [], "fast"),
        (described(channels=0), [], "0 channels"),
        (described("UNSPECIFIED"), [], "not a sample type"),
        (described(measures={"specs": ["shannon"]}), [], "no measures"),
        (described() | {"name": "a b"}, [], "not a valid stream name"),
        (described(), [{"description": described()}], "only the first message"),
        (described(), [{"rows": {"samples": bytes(5)}}], "torn row"),
        (described(), [{"rows": row | {"count": 2}}], "the count 2"),
        (described(), [{"rows": row | {"times": bytes(8)}}], "bytes of times"),
        (described(), [{"rows": row | {"breaks": [1]}}], "outside its chunk"),
        (described(), [{"rows": row | {"first_offset": 1 << 62}}], "the limit is"),
        (described(), [{"rows": row}, {"rows": row}], "follow those that end at 1"),
        (rate, [{"rows": row}, {"rows": stale}], "not the one in force"),
    ]:
        with pytest.raises(grpc.RpcError, match=words):
            compress(api, description, requests)


def test_a_message_that_is_refused_does_not_pass_for_the_end(start_daemon, connect):
    from hartley.v1.service_pb2 import CompressRequest

    api = connect(start_daemon(config="grpc: {max_message: 4MiB}"))
    first = CompressRequest(description=described()).SerializeToString()
    call = api.channel.stream_stream("/hartley.v1.HartleyService/Compress")
    replies, code, message = until_failure(call(iter([first, b"\x12\xff"]), timeout=60))
    assert (replies, code) == ([], Code.INVALID_ARGUMENT) and "CompressRequest" in message
    long = CompressRequest(rows={"samples": bytes(5 * MIB)}).SerializeToString()
    replies, code, _ = until_failure(call(iter([first, long]), timeout=60))
    assert (replies, code) == ([], Code.RESOURCE_EXHAUSTED)


def test_calls_are_limited_and_leave_the_pool_to_ingest(start_daemon, connect):
    daemon = start_daemon(config=SMALL_POOL)
    api = connect(daemon)
    calls = [open_call(api) for _ in range(3)]
    assert 0 < pool_reserved(daemon) <= 4 * MIB
    _, code, message = until_failure(decompress(api, b""))
    assert code == Code.RESOURCE_EXHAUSTED and "3 one-off calls" in message

    samples = walk("i32", 6_000_000)
    daemon.push("rig/a", samples, "--codec", "fast")
    assert daemon.stream("rig/a")["durable"] == len(samples)

    for requests, replies in calls:
        replies.cancel()
        requests.put(None)
    wait_for(lambda: pool_reserved(daemon) < MIB)
    assert compress(api, described()).startswith(b"\x89HTY")


def test_a_client_that_does_not_read_is_held_back(start_daemon, connect):
    daemon = start_daemon(config=SMALL_POOL)
    api = connect(daemon)
    noise = np.random.default_rng(1).bytes(MIB)
    sent, enough = [0], threading.Event()

    def endless():
        yield {"description": described("U8", 1, codec="raw")}
        while not enough.is_set():
            yield {"rows": {"first_offset": sent[0], "samples": noise}}
            sent[0] += MIB

    replies = api.exchange("Compress", endless())
    wait_for(lambda: sent[0] > 0)
    # The same daemon takes this much from a client that reads.
    plenty = ({"rows": {"first_offset": k * MIB, "samples": noise}} for k in range(256))
    first = [{"description": described("U8", 1, codec="raw")}]
    other = connect(daemon).exchange("Compress", itertools.chain(first, plenty))
    assert sum(len(reply.data) for reply in other) > 256 * MIB
    assert sent[0] < 128 * MIB
    enough.set()
    assert sum(len(reply.data) for reply in replies) > sent[0]


def test_shutdown_ends_calls_that_wait(start_daemon, connect):
    daemon = start_daemon(config=SMALL_POOL)
    requests, replies = open_call(connect(daemon))
    daemon.stop()
    taken, code, _ = until_failure(replies)
    requests.put(None)
    assert code in (Code.UNAVAILABLE, Code.CANCELLED)
    assert not any(b"\xf8HTE" in reply.data for reply in taken)

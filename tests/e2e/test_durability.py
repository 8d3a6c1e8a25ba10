"""Crashes, drains and damage."""

import contextlib
import sqlite3
import subprocess

import grpc
import pytest
from harness import DEFAULT_SET, entropy, wait_for, walk

I16 = {"type": "SAMPLE_TYPE_I16", "channels": [{}], "measures": {"specs": ["shannon:window=100"]}}


@pytest.mark.parametrize("chunk_rows", [37, 5_000, 600_000])
def test_acked_rows_survive_kill_and_the_writer_resumes(daemon, connect, chunk_rows):
    samples = walk("i16", chunk_rows * 24, seed=chunk_rows)
    token, durable = "", 0
    for stop in (6, 13, 20, 24):
        call = connect(daemon).ingest()
        opened = call.open(1, "s", spec=I16, writer_token=token)
        token, first = opened.writer_token, opened.resume_offset
        assert first >= durable
        assert connect(daemon).samples("s") == samples[:first].tobytes()
        if durable:
            assert first - chunk_rows < opened.bookmark_offset <= first
            assert opened.bookmark == str(opened.bookmark_offset).encode()
        while first < stop * chunk_rows:
            end = (first // chunk_rows + 1) * chunk_rows
            call.chunk(1, first, samples[first:end], bookmark=str(end).encode())
            first = end
        durable = first - (0 if stop == 24 else 3 * chunk_rows)
        call.reached(1, durable)
        daemon.kill()
        daemon.start()
    assert daemon.cli("pull", "s") == samples.tobytes()
    results = connect(daemon).results("s")
    assert [start for _, _, start, _ in results] == list(range(0, len(samples) - 99, 100))
    for _, _, start, values in results[:: len(results) // 8]:
        assert values[0] == pytest.approx(entropy(samples[start : start + 100]), abs=1e-9)


@pytest.mark.parametrize("how", ["kill", "stop"])
def test_push_rides_out_restarts(start_daemon, device, how):
    daemon = start_daemon(device=device, config=DEFAULT_SET)
    data = walk("i16", 6_000_000).tobytes()
    push = daemon.cli.spawn(
        "push", "s", "-", "--dtype", "i16", "--chunk-rows", 50, stdin=subprocess.PIPE
    )
    for third in range(3):
        push.stdin.write(data[third * 4_000_000 : (third + 1) * 4_000_000])
        push.stdin.flush()
        wait_for(lambda n=third: (daemon.stream("s") or {"rows": 0})["rows"] > n * 2_000_000)
        getattr(daemon, how)()
        daemon.start()
    push.stdin.close()
    assert push.wait(60) == 0, push.stderr.read()
    assert daemon.cli("pull", "s") == data
    starts = sorted(r["start"] for r in daemon.results("s"))
    assert starts == [start for start in range(0, 6_000_000 - 1023, 1024) for _ in range(5)]


def test_push_resume_checks_the_stored_rows(daemon):
    samples = walk("i16", 900_000, 2)
    daemon.push("s", samples[:400_001])
    changed = samples.copy()
    changed[400_000, 1] += 1
    resume = ("push", "s", "-", "--dtype", "i16", "--channels", 2, "--resume")
    assert "row 400000" in daemon.cli.fails(1, *resume, input=changed.tobytes())
    assert "only the first 9" in daemon.cli.fails(1, *resume, input=samples[:9].tobytes())
    for _ in range(2):
        daemon.cli(*resume, input=samples.tobytes())
        assert daemon.cli("pull", "s") == samples.tobytes()


def test_sigterm_frames_accepted_rows_and_tells_the_writer(daemon, api):
    call = api.ingest()
    call.open(1, "s", spec=I16)
    call.chunk(1, 0, walk("i16", 250))
    call.reached(1, 250, "accepted")
    daemon.stop()
    assert call.error(1).startswith("UNAVAILABLE")
    assert call.acks[1].durable == call.acks[1].framed == 250
    with pytest.raises(grpc.RpcError, match="shutting down"):
        call.finish()
    (segment,) = daemon.data.glob("segments/*/*.hty")
    assert daemon.cli("decompress", segment) == walk("i16", 250).tobytes()


def test_a_slow_stream_is_durable_at_once_and_framed_by_age(start_daemon, connect):
    daemon = start_daemon(config="store: {frame_age: 1s}")
    call = connect(daemon).ingest()
    call.open(1, "s", spec=I16)
    call.chunk(1, 0, walk("i16", 10))
    call.reached(1, 10)
    assert daemon.metrics()["hartley_journal_bytes_total"] == 20
    call.reached(1, 10, "framed")


def test_a_damaged_frame_costs_only_its_rows(daemon):
    samples = walk("i16", 3 * 2**19)
    daemon.push("s", samples)
    daemon.stop()
    (segment,) = daemon.data.glob("segments/*/*.hty")
    data = bytearray(segment.read_bytes())
    data[len(data) * 6 // 10] ^= 1
    segment.write_bytes(data)
    daemon.start()
    message = daemon.cli.fails(1, "pull", "s")
    assert f"rows {2**19} to {2**20} cannot be read" in message and "checksum" in message
    assert (
        daemon.cli("pull", "s", "--skip-gaps")
        == samples[: 2**19].tobytes() + samples[2**20 :].tobytes()
    )
    daemon.push("s", samples[:10])
    assert daemon.cli("pull", "s", "--from", len(samples)) == samples[:10].tobytes()


def test_a_deleted_stream_frees_its_space_and_its_name(daemon):
    daemon.push("s", walk("u8", 2_000_000), "--window", 16)
    first, full = daemon.stream("s")["id"], daemon.disk_bytes()
    daemon.cli("streams", "delete", "s")
    wait_for(lambda: daemon.disk_bytes() < full / 10)
    daemon.push("s", walk("f64", 5))
    daemon.kill()
    daemon.start()
    assert daemon.stream("s")["id"] != first
    assert daemon.cli("pull", "s") == walk("f64", 5).tobytes()


def test_store_none_never_claims_durable(start_daemon):
    daemon = start_daemon(config="store: {backend: none}")
    samples = walk("i16", 5000)
    daemon.push("s", samples)
    assert (daemon.stream("s")["rows"], daemon.stream("s")["durable"]) == (5000, 0)
    assert len(daemon.results("s")) == 4
    assert not daemon.data.exists()


def alter_catalogue(daemon, sql):
    with contextlib.closing(sqlite3.connect(daemon.data / "catalogue.sqlite")) as database:
        assert database.execute(sql).rowcount > 0
        database.commit()


def test_a_dropped_measure_keeps_its_results_through_a_crash(daemon, connect):
    api = connect(daemon)
    call = api.ingest()
    call.open(1, "s", spec=I16)
    call.chunk(1, 0, walk("i16", 350))
    call.reached(1, 350)
    update = api.UpdateStream(name="s", measures={"specs": ["shannon:window=70"]})
    assert [measure.id for measure in update.stream.measures] == [1]
    call.chunk(1, 350, walk("i16", 350))
    call.reached(1, 700)
    before = sorted(api.results("s"))
    assert [start for _, _, start, _ in before] == [0, 100, 200, *range(350, 700, 70)]
    daemon.kill()
    daemon.start()
    assert sorted(connect(daemon).results("s")) == before


def test_rows_that_no_window_fits_are_not_replayed(daemon, connect):
    call = connect(daemon).ingest()
    call.open(1, "s", spec=I16)
    for first in (0, 500, 1000):
        breaks = range(first, first + 500, 50)
        call.chunk(1, first, walk("i16", 500), breaks=breaks, flush=True)
        call.reached(1, first + 500, "framed")
    call.finish()
    daemon.stop()
    # A replay from the start would meet this and log it.
    (segment,) = daemon.data.glob("segments/*/*.hty")
    segment.write_bytes(segment.read_bytes().replace(b"\xf8HTF", b"lost", 1))
    daemon.start()
    daemon.push("s", walk("i16", 50))
    assert [result["start"] for result in daemon.results("s")] == [1450]
    assert "cannot be measured" not in daemon.log.read_text()


def test_times_go_on_behind_a_damaged_last_frame(daemon):
    daemon.push("s", walk("i16", 100), "--rate", 1, "--start", "2026-01-01T00:00:00Z")
    daemon.stop()
    (segment,) = daemon.data.glob("segments/*/*.hty")
    segment.write_bytes(segment.read_bytes()[:-4] + b"torn")
    daemon.start()
    daemon.push("s", walk("i16", 1))
    assert b"2026-01-01T00:01:40Z" in daemon.cli("pull", "s", "--from", 100, "--format", "csv")


def test_damaged_results_are_named_or_computed_again(daemon):
    for _ in range(3):
        daemon.push("s", walk("i16", 1000), "--window", 100)
        daemon.results("s")
    whole = daemon.results("s")
    daemon.stop()
    alter_catalogue(daemon, "UPDATE results SET body = x'00' WHERE last_start >= 2000")
    alter_catalogue(daemon, "UPDATE results SET body = x'00' WHERE last_start < 1000")
    alter_catalogue(daemon, "UPDATE frames SET body = x'00' WHERE end_row = 3000")
    daemon.start()
    assert daemon.results("s") == whole[10:]
    done = daemon.cli.run("watch", "s", "--no-follow")
    assert b"windows from row 0 to" in done.stderr and b"checksum" in done.stderr
    daemon.restart()
    assert daemon.results("s") == whole


def test_results_that_have_expired_are_named(start_daemon, connect):
    daemon = start_daemon(config="store: {backend: none}")
    daemon.push("s", walk("u8", 7_000_000), "--measure", "shannon", "--window", 1)
    wait_for(lambda: daemon.stream("s")["measured"] == 7_000_000)
    gap = next(connect(daemon).Subscribe(stream="s")).gaps[0].windows
    assert gap.first_offset == 0 < gap.end_offset and "expired" in gap.cause.message


def test_a_stream_that_the_pool_cannot_hold_says_so(daemon):
    daemon.push("s", walk("f64", 2_000_000), "--window", 2_000_000)
    assert len(daemon.results("s")) == 1
    daemon.stop()
    alter_catalogue(daemon, "DELETE FROM results")
    daemon.config.write_text("memory: {pool: 16MiB}")
    daemon.start()
    assert "raise memory.pool" in daemon.cli.fails(1, "watch", "s", "--no-follow")
    assert "cannot be measured for now" in daemon.log.read_text()


def test_a_cursor_moves_on_once_provisional_rows_are_durable(start_daemon, connect):
    daemon = start_daemon(config="store: {commit_interval: 1s}")
    api = connect(daemon)
    call = api.ingest()
    call.open(1, "s", spec=I16)
    replies = api.Subscribe(stream="s")
    call.chunk(1, 0, walk("i16", 50))
    call.reached(1, 50)
    call.chunk(1, 50, walk("i16", 50))
    reply = next(reply for reply in replies if reply.results)
    cursor = (next(replies) if reply.results[0].provisional else reply).cursor
    daemon.kill()
    daemon.start()
    assert connect(daemon).results("s", cursor=cursor) == []

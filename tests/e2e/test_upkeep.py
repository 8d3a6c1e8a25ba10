"""Retention, holds, backups, and checking and repairing a data folder."""

import json
import shutil
import subprocess
import time

import numpy as np
import pytest
from harness import Command, wait_for, walk

CLOCK = ("--rate", 100, "--start", "2026-01-01T00:00:00Z")
FRAME_ROWS = 2**19


def noise(rows, seed=0):
    return np.random.default_rng(seed).integers(-(2**15), 2**15, (rows, 1)).astype("<i2")


def test_a_size_keeps_the_newest_rows_and_the_space_returns(daemon):
    samples = noise(40 * FRAME_ROWS)
    daemon.push("s", samples, "--keep", "samples.size=6MiB")
    wait_for(lambda: daemon.stream("s")["first"] == 35 * FRAME_ROWS)
    wait_for(lambda: daemon.disk_bytes() < 8 << 20)
    stream = daemon.stream("s")
    assert stream["retention"] == {"samples": {"size": 6 << 20}}
    assert stream["raw_bytes"] == 5 << 20 < stream["stored_bytes"] <= 6 << 20
    daemon.restart()
    assert daemon.cli("pull", "s") == samples[stream["first"] :].tobytes()
    message = daemon.cli.fails(1, "pull", "s", "--from", 0)
    assert f"rows 0 to {stream['first']} cannot be read: they have expired" in message
    assert len(daemon.results("s")) == len(samples) // 1024


def test_trends_outlive_their_rows_and_are_found_by_time(start_daemon):
    rule = "{match: 'a*', measures: [std], retention: {samples: {age: 300ms}}}"
    daemon = start_daemon(config=f"streams: [{rule}]")
    for name in ("a", "b"):
        daemon.push(name, walk("i16", 6000), *CLOCK)
    whole = daemon.results("a")
    wait_for(lambda: daemon.stream("a")["first"] == 6000)
    assert daemon.stream("b")["first"] == 0
    assert daemon.cli("pull", "a") == b""
    for start in ("2026-01-01T00:00:30Z", "+30s"):
        assert daemon.results("a", "--from", start) == whole[12:]
    assert "expired" in daemon.cli.fails(1, "pull", "a", "--from", "2026-01-01T00:00:30Z")

    daemon.cli("streams", "update", "a", "--keep", "samples.age=none")
    daemon.push("a", walk("i16", 6100), *CLOCK, "--resume")
    rows = daemon.cli("pull", "a", "--from", "2026-01-01T00:01:00.5Z")
    assert rows == walk("i16", 6100)[6050:].tobytes()
    assert daemon.cli("pull", "a", "--from", "+60.5s") == rows

    assert daemon.stream("a")["retention"] == {"samples": {"age": "none"}}
    daemon.cli("streams", "update", "a", "--reset-keep")
    wait_for(lambda: daemon.metrics()['hartley_stream_expired_rows{stream="a"}'] == 6100)
    assert daemon.stream("a")["retention"] == {}
    assert daemon.stream("a")["effective_retention"] == {"samples": {"age": "300ms"}}


def test_a_hold_keeps_its_range(daemon):
    samples = walk("i16", 5000)
    for part in np.split(samples, 5):
        daemon.push("s", part, "--rate", 100)
    daemon.cli("holds", "set", "s", "fault", "--from", "+15s", "--to", "+25s")
    daemon.cli("streams", "update", "s", "--keep", "samples.age=1ms")
    wait_for(lambda: daemon.stream("s")["raw_bytes"] == 4000)
    daemon.kill()
    daemon.start()
    assert daemon.cli.json("holds") == [
        {"stream": "s", "name": "fault", "start": 1500, "end": 2500}
    ]
    assert daemon.cli("pull", "s", "--from", 1500, "--to", 2500) == samples[1500:2500].tobytes()
    late = daemon.cli.run("holds", "set", "s", "late", "--from", 4000, "--to", 4500)
    assert b"rows 4000 to 4500 were gone already" in late.stderr
    assert "--force" in daemon.cli.fails(1, "holds", "set", "s", "fault", "--to", 1)
    assert "--force" in daemon.cli.fails(1, "streams", "delete", "s")
    daemon.cli("holds", "delete", "s", "fault")
    wait_for(lambda: not list(daemon.data.glob("segments/*/*")))


@pytest.mark.parametrize("parts", [1, 7])
def test_a_hold_by_time_spans_the_rows_that_a_read_gives(daemon, parts):
    seconds = np.r_[100:200, 0:100, 150:300]
    for part in np.array_split(seconds, parts):
        rows = "".join(f"2026-01-01T00:{s // 60:02}:{s % 60:02}Z,1\n" for s in part)
        daemon.cli("push", "s", "-", input=f"time,x\n{rows}".encode())
    for start, end, expected in [
        ("02:40", "2026-01-01T00:02:50Z", (60, 220)),
        ("00:10", "2026-01-01T00:00:20Z", (110, 120)),
        ("04:00", "now", (290, 350)),
    ]:
        span = ("--from", f"2026-01-01T00:{start}Z", "--to", end)
        daemon.cli("holds", "set", "s", "h", *span, "--force")
        assert [(hold["start"], hold["end"]) for hold in daemon.cli.json("holds")] == [expected]


def test_a_backup_opens_whole_with_retention_paused(daemon, tmp_path):
    samples = noise(3 * FRAME_ROWS)
    daemon.push("s", samples)
    daemon.cli("backup", tmp_path / "backup")
    segment = next(daemon.data.glob("segments/*/*"))
    segment.write_bytes(segment.read_bytes()[:-1])
    assert "the copy is damaged" in daemon.cli.fails(1, "backup", tmp_path / "damaged")
    daemon.stop()
    daemon.data = tmp_path / "backup"
    daemon.config.write_text("store: {pause_retention: true, retention: {samples: {age: 1ms}}}")
    daemon.start()
    time.sleep(0.5)
    assert daemon.cli("pull", "s") == samples.tobytes()


@pytest.mark.parametrize("stop", ["stop", "kill"])
def test_check_reads_a_folder_that_is_read_only(daemon, hartley, stop):
    daemon.push("s", walk("i16", 5000))
    getattr(daemon, stop)()
    script = 'mount --bind -o ro "$0" "$0" && exec "$@"'
    prefix = ["unshare", "--mount", "--map-root-user", "sh", "-c", script, daemon.data]
    if subprocess.run([*prefix, "true"], capture_output=True).returncode != 0:
        pytest.skip("this user cannot mount a file system")
    check = hartley.spawn("check", "--data-dir", daemon.data, prefix=prefix)
    assert b"is sound: 1 streams, 1 frames" in check.communicate()[1]


@pytest.mark.parametrize(
    "arguments, expected",
    [
        (("streams", "update", "s", "--keep", "samples=7d"), "samples.age"),
        (("streams", "update", "s", "--keep", "samples.age=7"), "not a duration"),
        (("streams", "update", "s", "--keep", "samples.size=0B"), "write none"),
        (("holds", "set", "s", "../x"), "cannot name a hold"),
        (("holds", "set", "s", "h", "--from", 5, "--to", 5), "no rows"),
        (("holds", "set", "s", "h", "--to", "+1h"), "no row at or after that time"),
        (("check", "--repair"), "--data-dir"),
    ],
)
def test_wrong_usage_is_explained(daemon, arguments, expected):
    daemon.push("s", walk("i16", 10), "--rate", 1)
    assert expected in daemon.cli.fails(2, *arguments)


def test_a_backup_has_all_that_was_durable_while_ingest_and_retention_go_on(start_daemon, tmp_path):
    daemon = start_daemon(config="store: {segment_size: 1MiB}")
    samples = walk("i16", 12_000_000)
    more = {"fast": (), "rolling": ("--keep", "samples.size=1MiB"), "slow": ()}
    pushes = {
        name: daemon.cli.spawn("push", name, "-", "--dtype", "i16", *flags, stdin=subprocess.PIPE)
        for name, flags in more.items()
    }
    promised = []
    for step, part in enumerate(np.split(samples, 4)):
        for name, push in pushes.items():
            rows = samples[step * 900 : (step + 1) * 900] if name == "slow" else part
            push.stdin.write(rows.tobytes())
            push.stdin.flush()
        wait_for(lambda: all((daemon.stream(name) or {}).get("durable") for name in more))
        promised.append({name: daemon.stream(name)["durable"] for name in more})
        daemon.cli("backup", tmp_path / f"backup{step}")
    for push in pushes.values():
        push.stdin.close()
        assert push.wait(60) == 0
    assert "not an empty folder" in daemon.cli.fails(1, "backup", tmp_path / "backup0")
    assert not list(tmp_path.glob("*partial*"))

    for step, durable in enumerate(promised):
        daemon.stop()
        daemon.data = tmp_path / f"backup{step}"
        assert daemon.cli("check", "--data-dir", daemon.data) == b""
        daemon.start()
        for name in more:
            end = daemon.stream(name)["rows"]
            assert end >= durable[name]
            rows = daemon.cli("pull", name, "--skip-gaps", "--from", max(0, end - 10**6))
            assert rows == samples[max(0, end - 10**6) : end].tobytes()
            assert [r["start"] for r in daemon.results(name)] == list(range(0, end - 1023, 1024))


def test_one_backup_runs_at_a_time_and_a_cancelled_one_frees_retention(daemon, api):
    daemon.push("s", noise(40 * FRAME_ROWS))
    stalled = api.Backup()
    next(stalled)
    daemon.cli("streams", "update", "s", "--keep", "samples.age=1ms")
    assert "another backup" in daemon.cli.fails(1, "backup", daemon.data.parent / "b")
    daemon.push("other", walk("i16", 10))
    assert daemon.stream("s")["first"] == 0
    stalled.cancel()
    wait_for(lambda: daemon.disk_bytes() < 1 << 20)


def test_check_names_the_rows_and_repair_keeps_the_rest(daemon, hartley, tmp_path):
    samples = noise(3 * FRAME_ROWS)
    daemon.push("rig/a", samples)
    daemon.push("rig/b", samples[:5000])
    results = daemon.results("rig/b")
    segment = daemon.data / f"segments/{daemon.stream('rig/a')['id']}/{0:019}.hty"
    check = ("check", "--data-dir", daemon.data)
    assert "locked" in hartley.fails(1, *check)
    assert "not a data folder" in hartley.fails(1, "check", "--data-dir", tmp_path / "none")
    daemon.stop()
    assert hartley(*check) == b""

    data = bytearray(segment.read_bytes())
    data[len(data) // 2] ^= 1
    segment.write_bytes(data)
    (daemon.data / "catalogue.sqlite").write_bytes(b"not a database" * 1000)
    before = {path: path.read_bytes() for path in daemon.data.rglob("*") if path.is_file()}
    done = hartley.run(*check, "--format", "json")
    flaws = [json.loads(line) for line in done.stdout.splitlines()]
    rows = [(f["stream"], f["start"], f["end"]) for f in flaws if "end" in f and "measure" not in f]
    assert (done.returncode, rows) == (1, [("rig/a", FRAME_ROWS, 2 * FRAME_ROWS)])
    assert all(path.read_bytes() == held for path, held in before.items())

    lost = f"stream 'rig/a': rows {FRAME_ROWS} to {2 * FRAME_ROWS}: lost to damage\n".encode()
    assert hartley(*check, "--repair") == lost == hartley(*check)
    assert data in [path.read_bytes() for path in daemon.data.glob("damaged/*")]
    daemon.start()
    kept = np.delete(samples, slice(FRAME_ROWS, 2 * FRAME_ROWS))
    assert daemon.cli("pull", "rig/a", "--skip-gaps") == kept.tobytes()
    assert daemon.results("rig/b") == results


def test_repair_brings_streams_back_from_their_segments_alone(daemon, hartley):
    daemon.push("s", walk("i16", 1000), "--label", "site=north")
    daemon.stop()
    shutil.rmtree(daemon.data / "ledger")
    serve = ("serve", "--data-dir", daemon.data, "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0")
    assert "--repair" in hartley.fails(1, *serve)
    hartley("check", "--data-dir", daemon.data, "--repair")
    daemon.start()
    assert daemon.cli("pull", "s") == walk("i16", 1000).tobytes()
    assert daemon.stream("s")["labels"] == {"site": "north"}


@pytest.mark.parametrize("at", [0, 5, 9, 15, 1000])
@pytest.mark.parametrize("frame", [0, 1])
def test_a_flipped_byte_in_a_file_costs_one_frame(binary, frame, at):
    hartley, samples = Command(binary), walk("i16", 3 * FRAME_ROWS)
    file = bytearray(hartley("compress", "-", "--dtype", "i16", "-o", "-", input=samples.tobytes()))
    start = file.index(b"\xf8HTF")
    start += frame * int.from_bytes(file[start + 5 : start + 9], "little")
    file[start + at] ^= 0x40
    done = hartley.run("decompress", "-", "--skip-gaps", input=file)
    first, end = frame * FRAME_ROWS, (frame + 1) * FRAME_ROWS
    assert f"rows {first} to {end} cannot be read".encode() in done.stderr
    assert done.stdout == np.delete(samples, slice(first, end)).tobytes()

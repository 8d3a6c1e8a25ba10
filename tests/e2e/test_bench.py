"""The load generator. Nothing here judges a speed."""

import json
import signal
import subprocess
import time

import pytest
from harness import wait_for, walk


def test_a_paced_load_sends_what_was_asked_and_leaves_nothing(daemon):
    daemon.push("mine", walk("u8", 10))
    [report] = daemon.cli.json(
        *("bench", "--streams", 30, "--rate", 128, "--chunk-rows", 16, "--duration", "1s"),
        *("--connections", 4, "--window", 32),
    )
    assert (report["rows"], report["bytes"]) == (30 * 128, 30 * 128 * 6)
    assert daemon.metrics()["hartley_ingest_rows_total"] == 30 * 128 + 10
    assert report["offered_bytes_per_second"] == 30 * 128 * 6
    assert report["verified_rows"] == 8 * 128 and report["ratio"] > 0
    accepted, durable, result = report["latency_ms"].values()
    assert accepted["count"] == durable["count"] == 30 * 8 and result["count"] > 0
    assert 0 < accepted["p50"] <= durable["p50"] <= durable["p99"] <= durable["max"]
    assert [stream["name"] for stream in daemon.cli.json("streams")] == ["mine"]


@pytest.mark.parametrize("streams, connections", [(1, 3), (2, 5), (5, 2)])
def test_the_streams_hold_copies_of_the_signal(daemon, tmp_path, streams, connections):
    samples = walk("f32", 30_000, 2)
    samples.tofile(tmp_path / "signal.raw")
    [report] = daemon.cli.json(
        *("bench", tmp_path / "signal.raw", "--dtype", "f32", "--channels", 2),
        *("--streams", streams, "--connections", connections, "--chunk-rows", 7000),
        *("--duration", "50ms", "--codec", "fast", "--keep-streams"),
    )
    kept = daemon.cli.json("streams")
    assert len(kept) == streams and sum(stream["durable"] for stream in kept) == report["rows"]
    first = daemon.cli("pull", kept[0]["name"])
    assert first == (samples.tobytes() * (len(first) // samples.nbytes + 1))[: len(first)]
    assert report["ratio"] == pytest.approx(kept[0]["ratio"], rel=0.2)


def test_a_stall_counts_against_every_chunk_that_was_due_in_it(daemon):
    arguments = ("--streams", 1, "--rate", 100, "--chunk-rows", 1, "--duration", "2s")
    bench = daemon.cli.spawn("bench", *arguments, "--format", "json", stdout=subprocess.PIPE)
    wait_for(lambda: daemon.metrics()["hartley_ingest_rows_total"] > 0)
    bench.send_signal(signal.SIGSTOP)
    time.sleep(1)
    bench.send_signal(signal.SIGCONT)
    accepted = json.loads(bench.communicate(timeout=60)[0])["latency_ms"]["accepted"]
    assert accepted["count"] == 200 and accepted["p90"] > 500


def test_chunks_that_a_stall_leaves_unsent_count_too(daemon):
    arguments = ("--streams", 4, "--rate", 2_000_000, "--duration", "2s", "--codec", "fast")
    bench = daemon.cli.spawn("bench", *arguments, "--format", "json", stdout=subprocess.PIPE)
    wait_for(lambda: daemon.metrics()["hartley_ingest_rows_total"] > 0)
    daemon.process.send_signal(signal.SIGSTOP)
    time.sleep(4.5)
    daemon.process.send_signal(signal.SIGCONT)
    output, messages = bench.communicate(timeout=60)
    report = json.loads(output)
    due = report["rows"] // report["chunk_rows"] + report["unsent_chunks"]
    assert report["unsent_chunks"] > 0 and b"did not keep up" in messages
    assert report["latency_ms"]["durable"]["count"] == due == 4 * 4_000_000 // report["chunk_rows"]
    assert report["latency_ms"]["durable"]["p90"] > 2000


def test_streams_that_are_left_go_by_their_pattern(daemon):
    daemon.push("mine", walk("u8", 10))
    daemon.cli("bench", "--streams", 3, "--rate", 100, "--duration", "200ms", "--keep-streams")
    assert "--all" in daemon.cli.fails(2, "streams", "delete", "bench/*")
    assert "empty" in daemon.cli.fails(2, "streams", "delete", "", "--all")
    daemon.cli("streams", "delete", "bench/*", "--all")
    assert [stream["name"] for stream in daemon.cli.json("streams")] == ["mine"]


def test_a_signal_too_short_for_frames_is_refused(daemon):
    assert "16" in daemon.cli.fails(2, "bench", "-", "--dtype", "u8", input=bytes(100))


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGHUP])
def test_an_interrupted_load_reports_and_cleans_up(start_daemon, stop):
    daemon = start_daemon(config="store: {backend: none}")
    bench = daemon.cli.spawn("bench", "--rate", 1000, "--duration", "1h", stdout=subprocess.PIPE)
    wait_for(lambda: daemon.metrics()["hartley_ingest_rows_total"] > 0)
    bench.send_signal(stop)
    output = bench.communicate(timeout=60)[0].decode()
    assert bench.returncode == 0 and "accepted" in output and "durable" not in output
    assert daemon.cli.json("streams") == []


def test_a_daemon_that_goes_away_ends_it(daemon):
    bench = daemon.cli.spawn("bench", "--rate", 1000, "--duration", "1h")
    wait_for(lambda: daemon.metrics()["hartley_ingest_rows_total"] > 0)
    daemon.kill()
    assert "are left" in bench.communicate(timeout=60)[1].decode() and bench.returncode == 1


@pytest.mark.parametrize(
    "arguments, words",
    [
        (["--streams", 0], "--streams"),
        (["--duration", "0s"], "--duration"),
        (["--rate", "fast"], "--rate"),
        (["--rate", 1, "--chunk-rows", 100], "no stream would fill a chunk"),
        (["--rate", 1e9, "--chunk-rows", 1], "raise --chunk-rows"),
        (["--dtype", "u8"], "need its FILE"),
        (["--shared-memory"], "unix:PATH"),
        (["--codec", "small"], "small"),
    ],
)
def test_wrong_usage_is_named(daemon, arguments, words):
    assert words in daemon.cli.fails(2, "bench", *arguments)
    assert daemon.cli.json("streams") == []

"""Shared memory, from a client that follows docs/api.md."""

import fcntl
import mmap
import os
import shutil
import socket
import subprocess
import tempfile
import threading
from pathlib import Path

import numpy as np
import pytest
from harness import Command, wait_for, walk

MIB = 1 << 20
I16 = {"type": "SAMPLE_TYPE_I16", "channels": [{}]}
SHARED = "hartley_ingest_shared_bytes_total"


@pytest.fixture
def path():
    """pytest's own folders are too long for a socket."""
    folder = tempfile.mkdtemp()
    yield f"{folder}/socket"
    shutil.rmtree(folder)


@pytest.fixture
def daemon(path, start_daemon):
    return start_daemon(address=f"unix:{path}", config="memory: {shared: 40MiB}")


def new_buffer(size=8 * MIB, seals=fcntl.F_SEAL_SHRINK):
    file = os.fdopen(os.memfd_create("test", os.MFD_ALLOW_SEALING), "r+b")
    file.truncate(size)
    fcntl.fcntl(file, fcntl.F_ADD_SEALS, seals)
    return file


def hand_over(path, ticket, *files):
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(10)
        connection.connect(path)
        socket.send_fds(connection, [b"\xf8HTS" + ticket], [file.fileno() for file in files])
        return connection.recv(256).decode()


def sharing_call(api, path, file):
    call = api.ingest()
    assert hand_over(path, call.share().ticket, file) == "ok"
    return call, mmap.mmap(file.fileno(), 0)


def send_shared(call, handle, first, position, size, **fields):
    call.chunk(handle, first, b"", shared_samples={"position": position, "size": size}, **fields)


def mapped_buffers(daemon):
    return Path(f"/proc/{daemon.process.pid}/maps").read_text().count("/memfd:")


def test_rows_times_and_resends_have_the_same_acks_as_in_messages(
    start_daemon, path, connect, device
):
    daemon = start_daemon(address=f"unix:{path}", device=device)
    api = connect(daemon)
    call, memory = sharing_call(api, path, new_buffer())
    call.open(1, "shared", spec=I16 | {"clock": {"timestamps": {}}})
    call.open(2, "sent", spec=I16 | {"clock": {"timestamps": {}}})
    samples, times = walk("i16", 1_500_000), np.arange(1_500_000) * 7
    for first in range(0, 1_500_000, 300_000):
        part, stamps = (each[first : first + 300_000].tobytes() for each in (samples, times))
        # At odd places, in the bytes that were just released.
        memory[1 : 1 + len(part)] = part
        memory[MIB + 3 : MIB + 3 + len(stamps)] = stamps
        where = {"position": MIB + 3, "size": len(stamps)}
        send_shared(call, 1, first, 1, len(part), shared_times=where)
        call.chunk(2, first, part, times=stamps)
        call.reached(1, first + 300_000, "released")
    call.reached(1, 1_500_000)
    call.reached(2, 1_500_000)
    assert api.samples("shared") == samples.tobytes()
    assert b"".join(rows.times for rows in api.rows("shared")) == times.tobytes()
    assert [r[1:] for r in api.results("shared")] == [r[1:] for r in api.results("sent")]

    send_shared(call, 1, 1_200_000, 1, len(part), shared_times=where)
    send_shared(call, 1, 1_200_000, 3, len(part), shared_times=where)
    assert call.error(1).startswith("CONFLICT")
    call.finish()
    wait_for(lambda: mapped_buffers(daemon) == 0)


def test_a_writer_that_scribbles_harms_only_its_own_stream(start_daemon, path, connect, device):
    daemon = start_daemon(address=f"unix:{path}", device=device, config="streams: []")
    api = connect(daemon)
    file = new_buffer(2 * MIB)
    call, memory = sharing_call(api, path, file)
    for handle, codec in enumerate(["fast", "default", "max"]):
        call.open(handle, codec, spec={"type": "SAMPLE_TYPE_F32", "channels": [{}], "codec": codec})
    done = threading.Event()

    def scribble():
        random = np.random.default_rng(1)
        patterns = [random.bytes(2 * MIB), bytes(2 * MIB), walk("f32", MIB // 2).tobytes()]
        while not done.is_set():
            memory[:] = patterns[random.integers(3)]

    scribbler = threading.Thread(target=scribble)
    scribbler.start()
    try:
        for chunk in range(24):
            send_shared(call, chunk % 3, chunk // 3 * MIB // 2, 0, 2 * MIB)
        healthy = walk("i16", 1_000_000)
        daemon.push("healthy", healthy)
        call.finish()
    finally:
        done.set()
        scribbler.join()
    with pytest.raises(PermissionError):
        file.truncate(0)
    assert daemon.cli("pull", "healthy") == healthy.tobytes()
    for codec in ["fast", "default", "max"]:
        assert len(daemon.cli("pull", codec)) == 16 * MIB
    daemon.stop()
    daemon.cli("check", "--data-dir", daemon.data)


def test_a_writer_that_is_killed_leaves_whole_rows_and_no_buffer(daemon):
    samples = walk("i16", 12_000_000).tobytes()
    push = daemon.cli.spawn("push", "a", "-", "--dtype", "i16", stdin=subprocess.PIPE)
    push.stdin.write(samples)
    wait_for(lambda: daemon.metrics()[SHARED] > 0)
    push.kill()
    push.wait()
    wait_for(lambda: mapped_buffers(daemon) == 0)
    stored = daemon.cli("pull", "a")
    assert stored and samples.startswith(stored)
    daemon.cli("push", "a", "-", "--dtype", "i16", "--resume", input=samples)
    assert daemon.cli("pull", "a") == samples


def test_a_buffer_that_could_harm_the_daemon_is_refused(daemon, api, path, tmp_path):
    call = api.ingest()
    ticket = call.share().ticket
    assert "one buffer" in call.share().error.message
    plain = (tmp_path / "plain").open("w+b")
    plain.truncate(MIB)
    assert "F_SEAL_SHRINK" in hand_over(path, ticket, plain)
    assert "F_SEAL_SHRINK" in hand_over(path, ticket, new_buffer(seals=0))
    assert "1MiB" in hand_over(path, ticket, new_buffer(0))
    assert "memory.shared" in hand_over(path, ticket, new_buffer(1 << 40))
    assert "one message" in hand_over(path, ticket)
    assert "one message" in hand_over(path, ticket[:5], new_buffer())
    assert "unknown" in hand_over(path, bytes(16), new_buffer())
    assert hand_over(path, ticket, new_buffer(), new_buffer()) == "ok"
    assert "used" in hand_over(path, ticket, new_buffer())
    call.finish()
    descriptors = Path(f"/proc/{daemon.process.pid}/fd")
    wait_for(lambda: not any("memfd" in os.path.realpath(fd) for fd in descriptors.iterdir()))


def test_a_wrong_range_closes_only_its_handle(api, path):
    unshared = api.ingest()
    unshared.open(0, "none", spec=I16)
    send_shared(unshared, 0, 0, 0, 2)
    assert "shares no buffer" in unshared.error(0)

    call, _ = sharing_call(api, path, new_buffer(MIB))
    for handle, (position, size) in enumerate([(MIB - 1, 2), (2**64 - 2, 4), (2, 2**64 - 2)]):
        call.open(handle, f"wrong/{handle}", spec=I16)
        send_shared(call, handle, 0, position, size)
        assert "pass the end of the buffer" in call.error(handle)
    call.open(7, "both", spec=I16)
    call.chunk(7, 0, b"ab", shared_samples={"size": 2})
    assert "itself too" in call.error(7)
    call.open(9, "right", spec=I16)
    send_shared(call, 9, 0, MIB - 2, 2)
    call.reached(9, 1)


def test_push_shares_memory_while_there_is_room_and_else_sends(daemon, api, path):
    samples = walk("i16", 3_000_000)
    daemon.push("shared", samples)
    shared = daemon.metrics()[SHARED]
    assert shared > 0.9 * samples.nbytes
    wait_for(lambda: mapped_buffers(daemon) == 0)
    call, _ = sharing_call(api, path, new_buffer(16 * MIB))
    daemon.push("sent", samples)
    assert daemon.metrics()[SHARED] == shared
    assert daemon.cli("pull", "shared") == daemon.cli("pull", "sent") == samples.tobytes()
    call.finish()


@pytest.mark.parametrize(
    "config, unix, why", [("memory: {shared: 0B}", True, "is 0B"), ("", False, "unix:PATH")]
)
def test_a_daemon_that_shares_nothing_says_why(start_daemon, connect, path, config, unix, why):
    daemon = start_daemon(config=config, address=f"unix:{path}" if unix else "127.0.0.1:0")
    assert why in connect(daemon).ingest().share().error.message
    daemon.push("a", walk("i16", 1_000_000))


def test_a_ticket_takes_the_right_to_write(start_daemon, connect, path, tmp_path):
    from rpc import outcome

    secret = "r" * 32
    (tmp_path / "tokens.yaml").write_text(f"[{{name: r, token: {secret}, read: ['*']}}]")
    config = f"access: {{tokens: {tmp_path}/tokens.yaml}}"
    daemon = start_daemon(address=f"unix:{path}", config=config)
    for token, code in [(None, "UNAUTHENTICATED"), (secret, "PERMISSION_DENIED")]:
        assert outcome(connect(daemon, token=token).ingest().share)[0] == code


def test_one_daemon_listens_on_tcp_and_on_a_socket(start_daemon, binary, path):
    daemon = start_daemon(address=f"127.0.0.1:0,unix:{path}")
    tcp, unix = (Command(binary, HARTLEY_SERVER=one) for one in daemon.address.split(","))
    samples = walk("i16", 4_000_000).tobytes()
    tcp("push", "a", "-", "--dtype", "i16", "--connections", 3, input=samples)
    assert daemon.metrics()[SHARED] == 0
    unix("push", "a", "-", "--dtype", "i16", input=samples)
    assert daemon.metrics()[SHARED] > 0
    assert tcp("pull", "a") == 2 * samples
    assert "needs tls" in Command(binary).fails(2, "serve", "--listen", f"unix:{path}2,0.0.0.0:0")

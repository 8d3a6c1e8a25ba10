"""Streams, writers, readers and connections come and go, and the daemon's resources stay flat."""

import os
import random
import statistics
import time
from concurrent.futures import ThreadPoolExecutor

from harness import wait_for, walk

CONFIG = """
memory: {pool: 64MiB}
store: {retention: {samples: {size: 64MiB}, results: {age: 20s}}}
streams: []
"""
I16 = {"type": "SAMPLE_TYPE_I16", "channels": [{}, {}], "measures": {"window": "256"}}
SAMPLES = walk("i16", 600_000, 2)


def visit(daemon, worker, chance):
    """One connection, on which a stream is born and dies, and another grows."""
    from rpc import Api

    api, name = Api(daemon.address), f"brief/{chance.getrandbits(64)}"
    call, rows = api.ingest(), SAMPLES[: chance.choice([10, 3000, 600_000])]
    for handle, stream in enumerate([name, f"lasting/{worker}"]):
        first = call.open(handle, stream, spec=I16).resume_offset
        call.chunk(handle, first, rows, flush=chance.random() < 0.5)
        call.reached(handle, first + len(rows))
    watching, following = api.Subscribe(stream="brief/*"), api.Read(stream=name, follow=True)
    next(watching), next(following)
    assert api.samples(name) == rows.tobytes()
    assert len(api.results(name)) == 5 * (len(rows) // 256)
    api.SetHold(stream=name, name="h")
    list(
        api.exchange(
            "Compress",
            [
                {
                    "description": {"spec": {**I16, "measures": None}},
                    "rows": {"samples": rows.tobytes()},
                }
            ],
        )
    )
    call.finish() if chance.random() < 0.5 else call.requests.put(None)
    api.DeleteStream(name=name)
    assert daemon.get("/metrics")[0] == 200
    api.channel.close()


def test_soak(start_daemon, generated, pytestconfig, sanitized):
    daemon, seconds = start_daemon(config=CONFIG), pytestconfig.getoption("soak")
    end = time.monotonic() + seconds

    def resources():
        descriptors = len(os.listdir(f"/proc/{daemon.process.pid}/fd"))
        return (
            daemon.status("VmRSS") / 1024,
            descriptors,
            daemon.status("Threads"),
            daemon.disk_bytes() / 2**20,
        )

    def work(worker):
        chance, visits = random.Random(worker), 0
        while time.monotonic() < end:
            visit(daemon, worker, chance)
            visits += 1
            time.sleep(0.2)
        return visits

    at_rest, readings = resources(), []
    with ThreadPoolExecutor() as pool:
        workers = [pool.submit(work, worker) for worker in range(3)]
        while time.monotonic() < end:
            readings.append(resources())
            time.sleep(seconds / 300)
    visits = sum(worker.result() for worker in workers)

    sixths = [readings[len(readings) * i // 6 : len(readings) * (i + 1) // 6] for i in range(6)]
    medians = [[statistics.median(column) for column in zip(*part, strict=True)] for part in sixths]
    print(f"\n{visits} streams came and went. Medians of each sixth of {seconds:.0f} s:")
    for memory, descriptors, threads, disk in medians:
        print(
            f"{memory:6.0f} MiB {descriptors:5.0f} descriptors {threads:5.0f} threads",
            f"{disk:6.0f} MiB of disk",
        )
    wait_for(lambda: resources()[1] <= at_rest[1] + 16 and resources()[2] <= at_rest[2] + 8)
    # The rows of a writer that vanished stay in the pool until their frame ends.
    for worker in range(3):
        daemon.push(f"lasting/{worker}", SAMPLES[:1])
    wait_for(lambda: daemon.metrics()["hartley_pool_used_bytes"] == 0)
    assert len(list(daemon.data.glob("segments/*"))) == 3
    # It takes some minutes for the pool and the heap to be touched all over.
    if seconds >= 600 and not sanitized:
        assert medians[-1][0] <= 1.1 * medians[1][0]

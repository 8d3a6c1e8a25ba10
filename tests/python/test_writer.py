"""What a writer does with rows that are left to it, and with rows that do not fit its stream."""

import asyncio
import subprocess
import sys

import hartley
import numpy as np
import pandas as pd
import pytest
from hartley import errors

ROWS = 2_000_000
OPENING = f"""
import os, hartley, numpy as np
client = hartley.Client()
client.create_stream("a", "i32")
writer = client.writer("a")
writer.write(np.arange({ROWS}))
"""
FORK = """
if os.fork() == 0:
    try:
        writer.write([1])
    except hartley.errors.UsageError as error:
        os._exit("fork" not in str(error))
    os._exit(2)
assert os.wait()[1] == 0
"""


@pytest.mark.parametrize("ending", ["", "del writer", "client.close(); os._exit(0)", FORK])
def test_a_writer_that_is_never_closed_loses_nothing(daemon, client, ending):
    line = [sys.executable, "-c", OPENING + ending]
    subprocess.run(line, env=daemon.cli.environment, check=True, timeout=60)
    assert np.array_equal(client.read("a").samples[:, 0], np.arange(ROWS))


def test_a_cancelled_task_loses_nothing_that_it_wrote(daemon, client):
    async def write(client, written):
        async with await client.writer("a") as writer:
            await writer.write(np.arange(ROWS))
            written.set()
            await asyncio.Event().wait()

    async def main():
        async with hartley.AsyncClient(daemon.address) as client:
            written = asyncio.Event()
            task = asyncio.create_task(write(client, written))
            await written.wait()
            task.cancel()
            await asyncio.wait([task])

    client.create_stream("a", "i32")
    asyncio.run(main())
    assert np.array_equal(client.read("a").samples[:, 0], np.arange(ROWS))


def test_values_in_units_are_not_taken_for_samples(client):
    client.create_stream("a", "i16", [hartley.Channel("x", "g", 2, 0)])
    client.write("a", [1, 2])
    stored = client.read("a")
    with pytest.raises(errors.MismatchError, match="gain"):
        client.write("a", stored.values)
    client.write("a", stored)
    assert client.read("a").values[:, 0].tolist() == [2, 4, 2, 4]


def test_an_index_must_keep_to_the_rate(client):
    client.create_stream("a", "f64", ["x"], rate=1, relative=False)
    frame = pd.DataFrame({"x": [1.0, 2, 3]}, pd.to_datetime([0, 1, 60], unit="s"))
    with pytest.raises(errors.MismatchError, match="00:01:00"):
        client.write("a", frame)
    client.write("a", frame[:2])
    client.write("a", frame[2:])
    assert (client.read("a").times == frame.index).all()


def test_slices_do_not_turn_time_back(client):
    rows = hartley.Recording.of(np.arange(10), rate=1)
    for part in (rows[:5], rows[5:], rows[:5], rows[5:]):
        client.write("a", part)
    assert (client.read("a").times == np.arange(20).astype("m8[s]")).all()


def test_marks_on_no_rows_wait_for_the_next(client):
    client.create_stream("a", "i16", rate=1, relative=False)
    nothing = np.empty((0, 1), "i2")
    with client.writer("a") as writer:
        writer.write([1, 2], start="2024-01-31")
        writer.write(nothing, start="2024-02-01", after_break=True)
        with pytest.raises(errors.UsageError, match="bookmark"):
            writer.write(nothing, bookmark=b"p")
        writer.write([3, 4])
    back = client.read("a")
    assert back.breaks == (2,) and back.times[2] == np.datetime64("2024-02-01")


def test_only_the_floats_of_python_are_rounded(client):
    client.create_stream("a", "f32")
    client.write("a", [0.1, 0.2])
    for wrong in (np.array([0.1, 0.2]), [1e300, 0.0]):
        with pytest.raises(errors.MismatchError):
            client.write("a", wrong)
    assert np.array_equal(client.read("a").samples[:, 0], np.float32([0.1, 0.2]))


def test_a_type_that_may_count_bits_or_bytes_is_refused(client):
    with pytest.raises(errors.UsageError, match="'uint8' or 'uint64'"):
        client.create_stream("a", "u8")
    assert client.create_stream("a", "u16").dtype == np.uint16

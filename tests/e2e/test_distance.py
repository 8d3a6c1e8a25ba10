"""LZ76 distances, by the command and by the call."""

import io

import grpc
import numpy as np
import pytest
import scipy.cluster.hierarchy
import scipy.spatial.distance
from harness import REFERENCE

CASES = [case for case in REFERENCE if case["measure"] == "lz_distance"]


def write_all(folder, arrays):
    for number, array in enumerate(arrays):
        array.tofile(folder / f"{number}.raw")
    return [folder / f"{number}.raw" for number in range(len(arrays))]


def families(count=3, members=3):
    """Members share most of their bytes with their family, and follow each other."""
    random = np.random.default_rng(8)
    parents = random.integers(0, 256, (count, 6000), "u1").repeat(members, axis=0)
    changed = random.random(parents.shape) < 0.02
    return np.where(changed, random.integers(0, 256, parents.shape, "u1"), parents)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_the_reference_values(start_daemon, hartley, device, case, tmp_path):
    arrays = [np.array(values, "f8") for values in case["input"]]
    daemon = start_daemon(device=device)
    for number, array in enumerate(arrays):
        daemon.push(f"s{number}", array[:, None], "--chunk-rows", 1 + 5 * number)
    files = write_all(tmp_path, arrays)
    values = ("--symbols", "values", "--dtype", "f64")
    for command, inputs in [
        (hartley, [*files, "--device", device]),
        (daemon.cli, [*(f"stream:s{n}" for n in range(len(arrays) - 1)), files[-1]]),
    ]:
        (found,) = command.json("distance", *inputs, *values)
        np.testing.assert_allclose(found["matrix"], case["expected"], rtol=0, atol=1e-9)


def test_a_gpu_listed_twice_shares_the_work(hartley, no_gpu, tmp_path):
    if no_gpu:
        pytest.skip(no_gpu)
    files = write_all(tmp_path, families())
    assert hartley("distance", *files, "--device", "gpu", "--gpus", "0,0") == hartley(
        "distance", *files, "--device", "cpu"
    )
    assert "there is no GPU 63" in hartley.fails(
        1, "distance", *files, "--device", "gpu", "--gpus", 63
    )


def test_long_inputs_keep_every_gpu_lane_busy_without_a_fault(hartley, no_gpu, tmp_path):
    if no_gpu:
        pytest.skip(no_gpu)
    files = write_all(tmp_path, np.random.default_rng(7).integers(0, 9, (12, 1_000_000), "u1"))
    done = hartley.run("distance", *files, "--device", "gpu")
    assert (done.stdout, done.stderr) == (hartley("distance", *files, "--device", "cpu"), b"")


def test_each_input_gets_its_nearest_reference(hartley, tmp_path):
    files = write_all(tmp_path, families())
    (found,) = hartley.json("distance", files[7], files[1], "--against", *files[::3])
    assert found["nearest"] == [str(files[6]), str(files[0])]
    assert np.shape(found["matrix"]) == (2, 3) and found["references"] == list(map(str, files[::3]))
    lines = hartley("distance", files[7], "--against", *files[::3]).decode().splitlines()
    assert lines[0].endswith(",nearest") and lines[1].endswith(str(files[6]))


@pytest.mark.parametrize("linkage", ["average", "single", "complete"])
def test_clusters_are_those_of_scipy(hartley, linkage, tmp_path):
    files = write_all(tmp_path, families())
    (found,) = hartley.json("distance", *files, "--clusters", 3, "--linkage", linkage)
    assert found["clusters"] == [0, 0, 0, 1, 1, 1, 2, 2, 2]
    matrix = np.load(io.BytesIO(hartley("distance", *files, "--format", "npy")))
    assert matrix.tolist() == found["matrix"]
    pairs = scipy.spatial.distance.squareform((matrix + matrix.T) / 2, checks=False)
    np.testing.assert_allclose(found["linkage"], scipy.cluster.hierarchy.linkage(pairs, linkage))


@pytest.mark.parametrize("bins", [8, 300])
def test_bins_are_symbols(hartley, bins, tmp_path):
    arrays = np.random.default_rng(9).normal(size=(2, 5000)).cumsum(axis=1)
    (found,) = hartley.json(
        "distance", *write_all(tmp_path, arrays), "--dtype", "f64", "--symbols", f"bins={bins}"
    )
    binned = [np.digitize(x, np.histogram_bin_edges(x, bins)[1:-1]).astype("f8") for x in arrays]
    assert [found] == hartley.json(
        "distance", *write_all(tmp_path, binned), "--dtype", "f64", "--symbols", "values"
    )


def test_ranges_of_a_stream_are_compared_with_progress(daemon, hartley, connect, tmp_path):
    arrays = families(2, 2)
    daemon.push("s", arrays.reshape(-1, 1), "--rate", 6000)
    ranges = ["stream:s@..6000", "stream:s@6000..12000", "stream:s@+2s..+3s", "stream:s@18000.."]
    (found,) = daemon.cli.json("distance", *ranges, "--clusters", 2)
    (offline,) = hartley.json("distance", *write_all(tmp_path, arrays), "--clusters", 2)
    assert found == offline | {"names": ranges}

    stored = {"stream": "s", "end": {"offset": 6000}}
    requests = [
        {"sequence": {"stored": stored, "reference": True}},
        {"sequence": {"name": "sent"}, "samples": arrays[1, :9].tobytes()},
        {"samples": arrays[1, 9:].tobytes()},
    ]
    *progress, last = connect(daemon).exchange("Distance", requests)
    assert (progress[-1].progress.done, progress[-1].progress.total) == (3, 3)
    assert (last.row.name, list(last.row.distances)) == ("sent", found["matrix"][1][:1])


def test_mistakes_are_named(start_daemon, hartley, connect, tmp_path):
    (empty, short, long) = write_all(tmp_path, [np.zeros(n, "u1") for n in (0, 9, 2**23 + 1)])
    assert "is empty" in hartley.fails(1, "distance", short, empty)
    assert "8388608 symbols" in hartley.fails(1, "distance", short, long)
    assert "must be bytes" in hartley.fails(2, "distance", short, "--symbols", "words")
    assert "no references" in hartley.fails(
        2, "distance", short, "--against", short, "--clusters", 1
    )
    api = connect(start_daemon(config="memory: {stream_share: 4MiB}"))
    megabytes = [{"sequence": {}, "samples": bytes(2**20)}]
    for requests, words in [
        ([], "no sequence"),
        ([{"samples": b"a"}], "before any sequence"),
        ([{"sequence": {"stored": {"stream": "none"}}}], "none"),
        (
            [
                {
                    "sequence": {"spec": {"type": "SAMPLE_TYPE_F32", "channels": [{}]}},
                    "samples": b"abc",
                }
            ],
            "whole rows",
        ),
        (megabytes * 5, "raise memory.stream_share"),
    ]:
        with pytest.raises(grpc.RpcError, match=words):
            list(api.exchange("Distance", requests))
    assert list(api.exchange("Distance", megabytes * 2))[-1].row.distances[0] == 0

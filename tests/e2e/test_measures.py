"""Every measure against the reference values and against its peers, by every way in."""

import queue

import antropy
import grpc
import numpy as np
import pytest
import scipy.signal
import scipy.stats
from harness import DEFAULT_SET, REFERENCE, wait_for, walk

CASES = [case for case in REFERENCE if case["measure"] != "lz_distance"]
F64 = {"type": "SAMPLE_TYPE_F64", "channels": [{}]}


def spec_of(case):
    keys = {"window": len(case["input"])} | case["params"]
    if keys.get("range"):
        keys["range"] = "{}..{}".format(*keys["range"])
    texts = (f"{k}={str(v).lower().replace(' ', '_')}" for k, v in keys.items() if v is not None)
    return f"{case['measure']}:{','.join(texts)}"


def samples_of(case):
    return np.array([float(value) for value in case["input"]])


def assert_close(found, expected, what="", rtol=0.0):
    expected = [float(value) for value in np.ravel(np.array(expected, object))]
    found = [float(value) for value in found]
    np.testing.assert_allclose(found, expected, rtol=rtol, atol=1e-9, err_msg=what)


def measure(hartley, samples, *more):
    results = hartley.json("measure", "-", "--dtype", "f64", *more, input=samples.tobytes())
    return [result["value"] for result in results]


def call(api, specs, chunks, **spec):
    first = {"description": {"spec": F64 | spec | {"measures": {"specs": specs}}}}
    return api.exchange("Measure", (each for part in ([first], chunks) for each in part))


def in_chunks(samples, rows):
    for first in range(0, len(samples), rows):
        yield {"rows": {"first_offset": first, "samples": samples[first : first + rows].tobytes()}}


def test_the_reference_values_offline(hartley, device):
    by_input = {}
    for case in CASES:
        by_input.setdefault(samples_of(case).tobytes(), []).append(case)
    for samples, cases in by_input.items():
        specs = [f"{spec_of(case)},as={case['id']}" for case in cases]
        results = hartley.json(
            "measure", "-", "--dtype", "f64", "--device", device, *specs, input=samples
        )
        for case in cases:
            own = [result for result in results if result["measure"] == case["id"]]
            assert_close([result["value"] for result in own], case["expected"], case["id"])
            assert all(("reason" in result) == isinstance(result["value"], str) for result in own)


@pytest.mark.parametrize("rows", [1, 7, 1000])
def test_the_reference_values_on_streams(start_daemon, device, rows):
    daemon = start_daemon(device=device)
    for case in CASES:
        more = ("--measure", spec_of(case), "--chunk-rows", rows, "--codec", "raw")
        daemon.push(case["id"], samples_of(case)[:, None], *more)
    assert daemon.metrics()[f'hartley_measured_windows_total{{device="{device}"}}'] > len(CASES)
    if rows == 7:
        daemon.restart()
    results = daemon.results("*")
    for case in CASES:
        own = [result["value"] for result in results if result["stream"] == case["id"]]
        assert_close(own, case["expected"], case["id"])


def test_the_reference_values_by_the_measure_call(daemon, connect):
    api = connect(daemon)
    for number, case in enumerate(CASES):
        replies = call(api, [spec_of(case)], in_chunks(samples_of(case), (3, 50, 1000)[number % 3]))
        found = [value for reply in replies for block in reply.results for value in block.values]
        assert_close(found, case["expected"], case["id"])


def has_ties(x, order):
    ordered = np.sort(np.lib.stride_tricks.sliding_window_view(x, order))
    return (np.diff(ordered) == 0).any()


def bits(counts):
    return scipy.stats.entropy(counts, base=2)


PEERS = {
    "sample": lambda x: antropy.sample_entropy(x, metric="infinity"),
    "approximate:m=3": lambda x: antropy.app_entropy(x, order=3),
    "permutation:order=5,normalize=true": lambda x: (
        None if has_ties(x, 5) else antropy.perm_entropy(x, 5, normalize=True)
    ),
    "spectral": lambda x: antropy.spectral_entropy(x, 1),
    "differential": scipy.stats.differential_entropy,
    "differential:method=van_es,base=2": lambda x: scipy.stats.differential_entropy(
        x, method="van es", base=2
    ),
    "lz76:binarize=median,normalize=true": lambda x: antropy.lziv_complexity(
        x > np.median(x), normalize=True
    ),
    "shannon:bins=50": lambda x: bits(np.histogram(x, 50)[0]),
    "std": np.std,
    # At a large offset, SciPy's own mean is not exact enough.
    "kurtosis": lambda x: scipy.stats.kurtosis(x - x[0]),
}


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_signals_agree_with_antropy_and_scipy(hartley, signals, device):
    window = 1500
    compared = dict.fromkeys(PEERS, 0)
    for name, samples in signals.items():
        channels = samples[len(samples) // 2 :][:window, :3].astype("f8").T
        for x in channels:
            if len(x) < window or not np.isfinite(x).all() or not 0 < np.ptp(x) < 1e12:
                continue
            found = measure(hartley, x, "--device", device, *PEERS)
            for value, (spec, peer) in zip(found, PEERS.items(), strict=True):
                if (expected := peer(x.copy())) is not None:
                    assert_close([value], expected, f"{spec} of {name}", rtol=1e-9)
                    compared[spec] += 1
    assert min(compared[spec] for spec in PEERS if "permutation" not in spec) >= 10


@pytest.mark.parametrize(
    ("band", "design"),
    [("1..40", ([1, 40], "bandpass")), ("0..30", (30, "lowpass")), ("0.5..inf", (0.5, "highpass"))],
)
def test_preparing_a_window_is_the_stated_scipy_recipe(hartley, device, band, design):
    samples = 1000 + np.random.default_rng(2).normal(size=1800).cumsum()
    samples[[5, 700, 701]] = np.nan
    sections = scipy.signal.butter(4, *design, fs=250, output="sos")
    recipes = {
        f"band={band}": lambda x: scipy.signal.sosfiltfilt(sections, x),
        "detrend=linear": scipy.signal.detrend,
        f"detrend=mean,diff=2,band={band}": lambda x: scipy.signal.sosfiltfilt(
            sections, np.diff(x - x.mean(), 2)
        ),
    }
    peers = {
        "max": np.max,
        "mean": np.mean,
        "sample": PEERS["sample"],
        "shannon": PEERS["shannon:bins=50"],
    }
    for keys, prepare in recipes.items():
        specs = [f"{name}:{keys},nan=omit" + ",bins=50" * (name == "shannon") for name in peers]
        found = measure(
            hartley, samples, "--rate", 250, "--window", 600, "--device", device, *specs
        )
        windows = [prepare(x[~np.isnan(x)]) for x in samples.reshape(-1, 600)]
        assert_close(found, [peer(x) for x in windows for peer in peers.values()], keys, rtol=1e-9)


def test_a_stream_that_names_no_measure_gets_the_default_set(start_daemon):
    daemon = start_daemon(config=DEFAULT_SET)
    samples = np.random.default_rng(3).normal(size=1024).clip(-1, 9)
    samples[:64] = np.nan
    daemon.push("s", samples[:, None])
    x = samples[64:]
    found = {result["measure"].split(":")[0]: result["value"] for result in daemon.results("s")}
    assert found == pytest.approx(
        {
            "shannon": bits(np.histogram(x, 256)[0]),
            "std": x.std(),
            "diff_rms": np.sqrt(np.mean(np.diff(x) ** 2)),
            "clipped": np.isin(x, [x.min(), x.max()]).mean(),
            "missing": 1 / 16,
        }
    )


def test_an_undefined_result_says_why(hartley):
    results = hartley.json(
        "measure",
        "-",
        "sample:r=0.1",
        "permutation:delay=9",
        "std:diff=1",
        input=b"1\n5\n9\n20\ninf\n",
    )
    assert ["infinity" in results[0]["reason"], "too few" in results[1]["reason"]] == [True, True]
    (result,) = hartley.json("measure", "-", "sample:r=0.1", input=b"1\n5\n9\n20\n50\n")
    assert (result["value"], result["reason"]) == (
        "nan",
        "no templates match; raise r or lengthen the window",
    )


def test_distinct_values_earn_a_hint(hartley):
    for spec in ("lz76", "renyi"):
        assert b"binarize=median" in hartley.run("measure", "-", spec, input=b"1\n5\n9\n").stderr


def test_a_histogram_on_a_stream_is_kept_across_a_restart(daemon, connect):
    samples = walk("i16", 3000, 2)
    edges = [-100, -10, 0, 5, 300]
    daemon.push("s", samples, "--measure", "histogram:as=h,window=1000,edges=-100/-10/0/5/300")
    expected = [
        np.histogram(x, edges)[0].tolist() for rows in samples.reshape(3, -1, 2) for x in rows.T
    ]
    assert [result["value"] for result in daemon.results("s")] == expected
    assert 'measure="h"' not in daemon.get("/metrics")[1]
    daemon.restart()
    assert [result["value"] for result in daemon.results("s", "--from", 1000)] == expected[2:]
    replies = connect(daemon).Subscribe(stream="s", stop_when_caught_up=True)
    assert {block.width for reply in replies for block in reply.results} == {4}
    wide = (
        "streams",
        "create",
        "w",
        "--dtype",
        "u8",
        "--channels",
        99,
        "--measure",
        "histogram:bins=9999",
    )
    assert "the limit is 262144" in daemon.cli.fails(1, *wide)


@pytest.mark.parametrize("source", ["file", "pipe"])
def test_the_histogram_command_counts_as_numpy_does(hartley, device, source, tmp_path):
    samples = (np.random.default_rng(5).normal(size=(400_000, 2)) * [1, 50]).round(1).astype("f4")
    samples[7] = np.nan
    samples.tofile(path := tmp_path / "x.raw")
    columns = [x[~np.isnan(x)].astype("f8") for x in samples.T]

    def counts(*binning):
        line = (
            "histogram",
            path if source == "file" else "-",
            "--dtype",
            "f32",
            "--channels",
            2,
            "--device",
            device,
            *binning,
        )
        results = hartley.json(*line, input=samples.tobytes() if source == "pipe" else b"")
        assert [result["missing"] for result in results] == [1, 1]
        return [result["value"] for result in results]

    assert counts("--bins", 33) == [np.histogram(x, 33)[0].tolist() for x in columns]
    assert counts("--bins", 40, "--range", "-2..2") == [
        np.histogram(x, 40, (-2, 2))[0].tolist() for x in columns
    ]
    assert counts("--edges", "-1,0,0.5,9") == [
        np.histogram(x, [-1, 0, 0.5, 9])[0].tolist() for x in columns
    ]
    assert counts("--intervals", "3..inf,-1..4") == [
        [(x >= 3).sum(), ((x >= -1) & (x < 4)).sum()] for x in columns
    ]


def test_the_histogram_command_prints_bins_and_names_mistakes(hartley):
    table = b"=x\n1\n2\n2\n5\n"
    lines = (
        hartley("histogram", "-", "--bins", 2, "--format", "csv", input=table).decode().splitlines()
    )
    assert lines == ["channel,channel_name,low,high,count", "0,'=x,1,3,3", "0,'=x,3,5,1"]
    assert (
        b"outside the bins: 1"
        in hartley.run("histogram", "-", "--edges", "0,3", input=table).stderr
    )
    assert "give one of" in hartley.fails(
        2, "histogram", "-", "--bins", 2, "--edges", "0,1", input=table
    )
    assert "must rise" in hartley.fails(2, "histogram", "-", "--edges", "2,1", input=table)
    assert "give --range" in hartley.fails(1, "histogram", "-", "--bins", 2, input=table + b"inf\n")


def test_the_measure_call_answers_a_small_message_at_once(daemon, connect):
    chunks = queue.Queue()
    replies = call(connect(daemon), ["max:window=4,as=top"], iter(chunks.get, None))
    for number, chunk in enumerate(in_chunks(np.arange(12.0), 4)):
        chunks.put(chunk)
        if number == 0:
            assert [own.name for own in next(replies).measures] == ["top"]
        assert list(next(replies).results[0].values) == [4 * number + 3]
    chunks.put(None)
    assert list(replies) == []


def test_the_measure_call_takes_any_length_and_refuses_what_it_cannot_hold(start_daemon, connect):
    api = connect(start_daemon(config="memory: {pool: 64MiB}"))
    samples = np.arange(3_000_000.0)
    blocks = [
        b
        for r in call(api, ["min:window=200000,hop=7"], in_chunks(samples, 100_000))
        for b in r.results
    ]
    assert np.array_equal(np.concatenate([block.values for block in blocks]), samples[:-199_999:7])
    with pytest.raises(grpc.RpcError, match="break at row 4"):
        list(call(api, ["min"], [{"rows": {"samples": bytes(80), "breaks": [4]}}]))
    assert len(next(call(api, [], in_chunks(samples[:99], 99))).measures) == 5
    for specs, words in [
        (["min"], "too many for one window"),
        (["min:window=999999"], "shorten it"),
        (["minn"], "unknown measure"),
    ]:
        with pytest.raises(grpc.RpcError, match=words):
            list(call(api, specs, in_chunks(samples, 100_000)))


def test_costly_measures_slow_only_their_own_stream(start_daemon, device, tmp_path):
    daemon = start_daemon(device=device, config="memory: {pool: 64MiB, stream_share: 4MiB}")
    np.random.default_rng(6).normal(size=8_000_000).astype("f4").tofile(path := tmp_path / "x.raw")
    costly = daemon.cli.spawn(
        "push", "costly", path, "--dtype", "f32", "--measure", "approximate:window=50000,hop=50"
    )
    try:
        wait_for(lambda: daemon.metrics().get('hartley_stream_slowed_by_measures{stream="costly"}'))
        daemon.cli("push", "light", path, "--dtype", "f32", "--measure", "std:window=8000")
        assert len(daemon.results("light")) == 1000
        metrics = daemon.metrics()
        assert (
            costly.poll() is None and metrics['hartley_stream_unmeasured_rows{stream="costly"}'] > 0
        )
        assert metrics['hartley_stream_unmeasured_rows{stream="light"}'] == 0
        assert metrics['hartley_stream_slowed_by_measures{stream="light"}'] == 0
        daemon.cli("streams", "update", "costly", "--measure", "std")
        assert costly.wait(30) == 0
    finally:
        costly.kill()
        costly.communicate()

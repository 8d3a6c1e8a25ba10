"""The measures, the distances and the codec, with no daemon."""

import multiprocessing
import signal
import subprocess
import sys
import threading
import time
from datetime import timedelta

import antropy
import hartley
import hartley.numcodecs
import hartley.zarr
import numcodecs
import numpy as np
import pandas as pd
import pytest
import zarr
from harness import DTYPES, REFERENCE, walk
from hartley.errors import DamagedError, UsageError

SIGNAL = np.random.default_rng(3).normal(size=(5, 600, 3)).cumsum(axis=1)


@pytest.mark.filterwarnings("ignore::hartley.ResultWarning")
@pytest.mark.parametrize("case", REFERENCE, ids=lambda case: case["id"])
def test_the_reference_cases(case):
    if case["measure"] == "lz_distance":
        found = hartley.distance(case["input"])
    else:
        found = hartley.measure(np.array(case["input"], float), case["measure"], **case["params"])
    np.testing.assert_allclose(found, np.array(case["expected"], float), 0, 1e-9, strict=True)


def test_the_first_call_gives_the_number_that_antropy_gives():
    x = SIGNAL[0, :, 0].copy()
    assert type(hartley.measure(x, "sample")) is float
    for spec, expected in {
        "sample": antropy.sample_entropy(x),
        "approximate": antropy.app_entropy(x),
        "permutation": antropy.perm_entropy(x),
        "spectral": antropy.spectral_entropy(x, 1),
    }.items():
        assert hartley.measure(x, spec) == pytest.approx(expected, abs=1e-9)
    assert hartley.measure(x > 0, "lz76") == antropy.lziv_complexity(x > 0)


@pytest.mark.parametrize("order", [(0, 1, 2), (0, 2, 1), (1, 0, 2), (2, 1, 0)])
@pytest.mark.parametrize("is_copied", [False, True])
@pytest.mark.parametrize("window, hop", [(None, None), (200, None), (250, 70), (100, 300)])
def test_any_axis_of_a_stack(order, is_copied, window, hop):
    stack = SIGNAL.transpose(order).copy() if is_copied else SIGNAL.transpose(order)
    axis = order.index(1)
    specs = ["std", "histogram:bins=4,as=bins"]
    found = hartley.measure(stack, specs, window=window, hop=hop, axis=axis)
    windows = np.lib.stride_tricks.sliding_window_view(stack, window or 600, axis)
    windows = windows.take(range(0, windows.shape[axis], hop or window) if window else 0, axis)
    np.testing.assert_allclose(found["std"], windows.std(axis=-1), 1e-9, strict=True)
    counts = np.apply_along_axis(lambda each: np.histogram(each, 4)[0], -1, windows)
    np.testing.assert_array_equal(found["bins"], counts)


def test_long_and_wide_arrays_are_cut_into_jobs():
    samples = walk("i16", 400_000, 3)
    found = hartley.measure(samples, "mean", window=1000, hop=7)
    windows = np.lib.stride_tricks.sliding_window_view(samples, 1000, 0)[::7]
    np.testing.assert_allclose(found[::50], windows[::50].mean(axis=-1), atol=1e-9)
    costly = hartley.measure(samples[-30_000:], "sample")
    assert costly.tolist() == [hartley.measure(each, "sample") for each in samples[-30_000:].T]
    wide = walk("u8", 20, 5000)
    np.testing.assert_array_equal(hartley.measure(wide, "max", axis=0), wide.max(axis=0))


def test_pandas_in_and_out():
    index = pd.date_range("2024-01-31", periods=600, freq="10ms", tz="Europe/Paris")
    frame = pd.DataFrame(SIGNAL[0], index, ["x", "y", "z"])
    pd.testing.assert_series_equal(hartley.measure(frame, "mean"), frame.mean().rename("mean"))
    windows = hartley.measure(frame, "mean", window="2s", rate=100)
    pd.testing.assert_frame_equal(windows, frame.resample("2s").mean(), check_freq=False)
    assert hartley.measure(frame.x, "max") == frame.x.max()
    assert set(hartley.measure(frame)) == {"shannon", "std", "diff_rms", "clipped", "missing"}
    back = hartley.Recording.of(frame).to_pandas()
    assert (back.index == frame.index).all() and (back.to_numpy() == frame.to_numpy()).all()


@pytest.mark.parametrize(
    "call, words",
    [
        (lambda: hartley.measure(SIGNAL[0].T, "std"), "axis=-1"),
        (lambda: hartley.compress(SIGNAL.transpose(0, 2, 1)), "axis=-1"),
        (lambda: hartley.measure(SIGNAL, "sampel"), "did you mean sample"),
        (lambda: hartley.measure(SIGNAL, "sample", order=2), "order"),
        (lambda: hartley.measure(SIGNAL, "std", window=601), "only 600"),
        (lambda: hartley.measure(SIGNAL, "std", hop=5), "needs a window"),
        (lambda: hartley.measure(SIGNAL, "std", window="1s"), "rate"),
        (lambda: hartley.measure([], "std"), "nothing to measure"),
        (lambda: hartley.measure([1j], "std"), "complex"),
        (lambda: hartley.measure(pd.DataFrame({"site": ["a"]}), "std"), "'site'"),
        (lambda: hartley.compress(SIGNAL, "small"), "small"),
    ],
)
def test_wrong_usage_is_named(call, words):
    with pytest.raises(UsageError, match=words):
        call()


def test_an_undefined_result_says_why():
    with pytest.warns(hartley.ResultWarning, match="raise r"):
        assert np.isnan(hartley.measure(np.arange(20), "sample", r=0.1))
    masked = np.ma.masked_equal([1, 3, -9999], -9999)
    assert hartley.measure(masked, "mean", nan="omit") == 2


def test_distances_to_references():
    sequences = list(SIGNAL[:, :, 0])
    whole = hartley.distance(sequences, bins=8)
    np.testing.assert_array_equal(
        hartley.distance(sequences[:2], sequences[2:], bins=8), whole[:2, 2:]
    )
    np.testing.assert_array_equal(
        hartley.distance(["abab", "ba"]), hartley.distance([[1, 2] * 2, [2, 1]])
    )


@pytest.mark.parametrize("dtype", DTYPES)
def test_compression_gives_the_commands_bytes(command, dtype):
    samples = walk(dtype, 400_000, 3)
    file = hartley.compress(samples)
    arguments = ("compress", "-", "--dtype", dtype, "--channels", 3, "-o", "-")
    assert file == command(*arguments, input=samples.tobytes())
    back = hartley.decompress(file)
    assert (
        back.tobytes() == samples.tobytes() and back.dtype == samples.dtype and back.flags.writeable
    )


@pytest.mark.parametrize(
    "shape, axis",
    [
        ((9,), None),
        ((0, 3), None),
        ((3, 0), 0),
        ((3, 40), 1),
        ((2, 9, 3), None),
        ((2, 3, 9), -1),
        ((9, 2, 3), 0),
        ((3, 5000), 0),
    ],
)
def test_an_array_comes_back_in_its_shape(shape, axis):
    array = np.arange(np.prod(shape), dtype="i4").reshape(shape)
    back = hartley.decompress(hartley.compress(array, "max", axis=axis))
    np.testing.assert_array_equal(back, array, strict=True)


def test_a_recording_keeps_its_names_and_times_and_damage_shows(tmp_path):
    recording = hartley.Recording.of(
        SIGNAL[0], rate=1 / 300, start="2024-01-31T00:00+01:00", channels=["x", "y", "z"]
    )
    file = hartley.compress(recording)
    (tmp_path / "a.hty").write_bytes(file)
    back = hartley.load(tmp_path / "a.hty")
    assert back.names == ["x", "y", "z"] and back.times[12] == np.datetime64("2024-01-31")
    for damaged in (file[:-1], file[:200] + b"?" + file[201:]):
        with pytest.raises(DamagedError):
            hartley.decompress(damaged)


CHUNKS = [
    np.array(array, order=order)
    for array in (
        SIGNAL,
        SIGNAL.astype(">i2"),
        SIGNAL.astype("c8"),
        SIGNAL.astype("f2"),
        SIGNAL > 0,
        SIGNAL.astype("M8[s]"),
    )
    for order in "CF"
]


@pytest.mark.parametrize("array", CHUNKS, ids=lambda array: str(array.dtype))
def test_zarr_in_both_formats(tmp_path, array):
    numcodecs.register_codec(hartley.numcodecs.Hartley)
    zarr.registry.register_codec("hartley", hartley.zarr.Hartley)
    order = "F" if array.flags.f_contiguous else "C"
    for number, options in {
        2: {"compressors": hartley.numcodecs.Hartley("fast"), "order": order},
        3: {"serializer": hartley.zarr.Hartley(axis=1), "compressors": None},
    }.items():
        path = tmp_path / str(number)
        zarr.create_array(path, data=array, chunks=(2, 256, 3), zarr_format=number, **options)
        np.testing.assert_array_equal(zarr.open_array(path)[:], array)


def test_numcodecs_takes_bytes_and_fills_a_buffer():
    codec = hartley.numcodecs.Hartley()
    assert bytes(codec.decode(codec.encode(b"abc" * 99))) == b"abc" * 99
    out = np.empty_like(SIGNAL)
    codec.decode(codec.encode(SIGNAL), out)
    np.testing.assert_array_equal(out, SIGNAL)
    assert codec.get_config() == {"id": "hartley", "codec": "default", "axis": None}


def test_other_threads_run_meanwhile():
    worker = threading.Thread(target=hartley.measure, args=(np.resize(SIGNAL, 150_000), "sample"))
    turns = 0
    worker.start()
    while worker.is_alive():
        time.sleep(0.001)
        turns += 1
    assert turns > 20


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_has_lanes_of_its_own():
    arguments = (walk("i16", 2_000_000), "std")
    expected = hartley.measure(*arguments)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(hartley.measure, arguments).get(60) == expected


@pytest.mark.parametrize(
    "call",
    [
        "measure(x, 'approximate', window=2**18, hop=999, m=8, r=1)",
        "distance([x[:300_000]] * 60, bins=4)",
    ],
)
def test_ctrl_c_stops_a_call_of_many_minutes(call):
    script = (
        "import hartley, numpy, signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        f"x = numpy.random.rand(8_000_000); print(flush=True); hartley.{call}"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdout=-1, stderr=-1) as child:
        try:
            child.stdout.readline()
            time.sleep(1.5)
            child.send_signal(signal.SIGINT)
            assert b"KeyboardInterrupt" in child.communicate(timeout=30)[1]
        finally:
            child.kill()


class Lent:
    """An array that is known only by DLPack."""

    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def test_an_array_by_dlpack():
    assert (hartley.measure(Lent(SIGNAL), "std") == hartley.measure(SIGNAL, "std")).all()


def test_arrays_on_a_gpu():
    torch = pytest.importorskip("torch", reason="skipped: no PyTorch to put an array on a GPU")
    if not torch.cuda.is_available():
        pytest.skip("skipped: no GPU")
    for array in (SIGNAL, walk("i16", 700_000, 3), np.resize(walk("u8", 5000), 3_000_000)):
        on_gpu = torch.from_numpy(array).cuda()
        for spec in ("shannon:bins=32", "permutation", "spectral"):
            found, expected = (hartley.measure(x, spec, window=200) for x in (on_gpu, array))
            np.testing.assert_allclose(found, expected, 1e-9, 1e-9)
        assert hartley.compress(on_gpu) == hartley.compress(array)


def test_a_window_may_be_a_timedelta_and_a_recording_keeps_its_rate():
    recording = hartley.Recording.of(np.arange(8.0), rate=4)
    means = hartley.measure(recording, "mean", window=timedelta(seconds=0.5))
    assert means.ravel().tolist() == [0.5, 2.5, 4.5, 6.5]
    with pytest.raises(hartley.errors.UsageError, match="rate is 4 Hz"):
        hartley.measure(recording, "mean", rate=100)

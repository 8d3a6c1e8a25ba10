"""hartley explore, against what compress and decompress really do."""

import csv
import io
import shlex

import numpy as np
import pytest

WAVE = ("--dtype", "f32", "--channels", 2)
LOG = b"".join(
    b"12:%02d pump %d is at %d rpm\n" % (n % 60, n % 7, n * n % 997) for n in range(2000)
)


def wave(rows=20_000):
    steps = np.arange(rows)[:, None] * [0.01, 0.07]
    noise = np.random.default_rng(0).normal(0, 0.01, (rows, 2))
    return ((np.sin(steps) + noise) * [1, 300]).astype("<f4")


@pytest.fixture
def path(tmp_path):
    wave().tofile(tmp_path / "it's a wave.raw")
    return tmp_path / "it's a wave.raw"


def test_sizes_and_errors_are_those_of_compress(hartley, path, device):
    found = hartley.json("explore", path, *WAVE, "--device", device)
    assert {one["bound"] for one in found} == {None, "rel=0.01", "rel=0.001", "rel=0.0001"}
    assert {"fast", "default", "max"} <= {one["codec"] for one in found}
    samples = wave().astype(float)
    for one in found:
        assert one[f"{device}_encode"] > 0 and one[f"{device}_decode"] > 0
        if not one["picks"]:
            continue
        packed = hartley("compress", path, *WAVE, "--codec", one["codec"], "-o", "-")
        assert (one["raw_bytes"], one["bytes"]) == (path.stat().st_size, len(packed))
        back = hartley("decompress", "-", "-o", "-", "--format", "raw", input=packed)
        misses = abs(np.frombuffer(back, "<f4").reshape(-1, 2) - samples)
        for suffix, values in [("", misses), ("_share", misses / np.ptp(samples, axis=0))]:
            assert one[f"max_error{suffix}"] == pytest.approx(values.max())
            assert one[f"rms_error{suffix}"] == pytest.approx(np.sqrt((values**2).mean()))
        assert (one["max_error"] > 0) == bool(one["bound"])


def test_the_best_are_marked(hartley, path):
    found = hartley.json("explore", path, *WAVE, "--device", "cpu", "--bound", "abs=0.1")
    for one in found:
        one["time"] = 1 / one["cpu_encode"] + 1 / one["cpu_decode"]
    for one in found:
        rivals = [o for o in found if o["max_error_share"] <= 1.1 * one["max_error_share"]]
        beaten = any(o["bytes"] <= one["bytes"] and o["time"] < one["time"] for o in rivals)
        assert one["pareto"] != beaten
    for bound in (None, "abs=0.1"):
        peers = [one for one in found if one["bound"] == bound]
        picked = {pick: one for one in peers for pick in one["picks"]}
        assert picked["smallest"]["bytes"] == min(one["bytes"] for one in peers)
        assert picked["fastest"] == min(peers, key=lambda one: one["time"])
        near = [one for one in peers if one["bytes"] <= 1.05 * picked["smallest"]["bytes"]]
        assert picked["balanced"] == min(near, key=lambda one: one["time"])


def test_the_table_ends_with_a_command_that_works(hartley, path):
    lines = hartley("explore", path, *WAVE, "--rate", 50, "--lossless").decode().splitlines()
    words = shlex.split(lines[-1])
    assert words[:2] == ["hartley", "compress"] and words[-2:] == ["-o", "it's a wave.hty"]
    (balanced,) = [line[2:].split() for line in lines if "balanced" in line]
    assert balanced[0] in words
    assert len(hartley(*words[1:-1], "-")) == int(balanced[1])


def test_candidates_suit_text_images_and_tables(hartley):
    def explore(data, *options):
        text = hartley("explore", "-", *options, "--format", "csv", input=data).decode()
        return {row["codec"]: row for row in csv.DictReader(io.StringIO(text))}

    of_text = explore(LOG, "--dtype", "u8")
    assert "bwt+mtf+rle+huffman" in of_text and not any(r["bound"] for r in of_text.values())
    pixels = (np.arange(32 * 24 * 4) * 7 % 500).astype("<u2").tobytes()
    of_images = explore(pixels, "--dtype", "u16", "--image", "32x24")
    assert "spatial+default" in of_images
    # A thousandth of the range is less than one count.
    assert {row["bound"] for row in of_images.values()} == {"", "rel=0.01"}

    table = b"time,x\n" + b"".join(
        b"%d,%s\n" % (n * n, b"1.5" if n % 9 else b"nan") for n in range(99)
    )
    spec = "quantize:abs=0.1+dct:block=8,dims=1"
    (row,) = explore(table, "--only", "--codec", spec).values()
    assert int(row["bytes"]) == len(
        hartley("compress", "-", "--codec", spec, "-o", "-", input=table)
    )


def test_a_pipe_with_no_end_is_sampled(hartley):
    options = ("--dtype", "u8", "--only", "--codec", "fast", "--format", "json")
    done = hartley.run("explore", "/dev/zero", *options, "--sample", "2MiB")
    assert done.returncode == 0 and b"only the first 2 MiB" in done.stderr
    assert b'"raw_bytes":2097152,' in done.stdout
    whole = hartley.run("explore", "-", *options, "--sample", "1KiB", input=bytes(1024))
    assert whole.returncode == 0 and b"only the first" not in whole.stderr


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (("--codec", "rans+delta"), "delta cannot follow rans"),
        (("--codec", "spatial"), "needs an image shape"),
        (("--bound", "0.1"), "such as abs=0.01"),
        (("--bound", "rel=2"), "a share of the range"),
        (("--bound", "abs=1/2/3"), "3 bounds for 2 channels"),
        (("--bound", "abs=1", "--lossless"), "not both"),
        (("--only",), "at least one --codec"),
        (("--sample", "1TiB"), "--sample must be from 1 KiB"),
        (("--format", "xml"), "unknown format"),
    ],
)
def test_wrong_usage_is_named(hartley, path, options, words):
    assert words in hartley.fails(2, "explore", path, *WAVE, *options)


def test_an_input_with_no_rows_is_refused(hartley):
    assert "standard input: it has no rows" in hartley.fails(1, "explore", "-", "--dtype", "u8")

"""Files that other libraries write, against what those libraries read."""

import gzip
from datetime import datetime
from fractions import Fraction

import hartley
import numpy as np
import pyedflib
import pytest
import soundfile
import wfdb
from hartley.errors import Error

RANDOM = np.random.default_rng(7)


def integers(bits, *shape):
    """All but the most negative, which WFDB keeps for no value."""
    return np.random.default_rng(bits).integers(1 - 2 ** (bits - 1), 2 ** (bits - 1), shape)


@pytest.mark.parametrize(
    "container, subtype, bits",
    [
        (each, f"PCM_{bits}", bits)
        for each in ("WAV", "WAVEX", "RF64", "W64")
        for bits in (16, 24, 32)
    ]
    + [("FLAC", "PCM_S8", 8), ("FLAC", "PCM_16", 16), ("FLAC", "PCM_24", 24)]
    + [("WAV", coded, 16) for coded in ("ULAW", "ALAW", "IMA_ADPCM", "MS_ADPCM")],
)
def test_sound_keeps_its_integers(tmp_path, container, subtype, bits):
    path = tmp_path / "sound"
    written = (integers(bits, 3001, 2) << (32 - bits)).astype("i4")
    soundfile.write(path, written, 8000, subtype, format=container)
    sound = hartley.load(path)
    assert sound.rate == 8000
    np.testing.assert_array_equal(
        sound.samples, soundfile.read(path, dtype="int32")[0] >> (32 - bits)
    )


@pytest.mark.parametrize("subtype, dtype", [("FLOAT", "f4"), ("DOUBLE", "f8")])
@pytest.mark.parametrize("endian", ["LITTLE", "BIG"])
def test_a_wav_of_floats_that_is_cut_short_gives_its_whole_rows(
    tmp_path, capsys, subtype, dtype, endian
):
    path = tmp_path / "sound.wav"
    samples = RANDOM.normal(0, 5, (100, 3)).astype(dtype)
    soundfile.write(path, samples, 100, subtype, endian)
    path.write_bytes(path.read_bytes()[: -10 * samples[0].nbytes - 1])
    np.testing.assert_array_equal(hartley.load(path).samples, samples[:89])
    assert "cut short" in capsys.readouterr().err


@pytest.mark.parametrize("dtype", ["u1", ">i2", "<u8", ">f8", "f4", "?"])
@pytest.mark.parametrize("order", "CF")
def test_npy_in_either_order(tmp_path, dtype, order):
    array = np.array(RANDOM.uniform(0, 100, (200_001, 3)).astype(dtype), order=order)
    np.save(tmp_path / "a.npy", array)
    np.testing.assert_array_equal(hartley.load(tmp_path / "a.npy").samples, array)
    np.save(tmp_path / "a.npy", array[:50].T)
    (tmp_path / "a.npy.gz").write_bytes(gzip.compress((tmp_path / "a.npy").read_bytes()))
    with pytest.raises(Error, match="axis"):
        hartley.load(tmp_path / "a.npy.gz")
    np.testing.assert_array_equal(hartley.load(tmp_path / "a.npy.gz", axis=1).samples, array[:50])


def write_edf(path, kind):
    bits = 24 if kind in (pyedflib.FILETYPE_BDF, pyedflib.FILETYPE_BDFPLUS) else 16
    signals = [("Fp1", "uV", 256, -3200, 3100), ("SpO2", "%", 1, 0, 100), ("ECG", "mV", 256, 5, -5)]
    with pyedflib.EdfWriter(str(path), len(signals), kind) as writer:
        writer.setStartdatetime(datetime(2024, 1, 31, 22, 5, 9))
        writer.setSignalHeaders(
            [
                pyedflib.highlevel.make_signal_header(
                    *signal, -(2 ** (bits - 1)), 2 ** (bits - 1) - 1
                )
                for signal in signals
            ]
        )
        samples = [
            integers(bits, 20 * rate + c)[c:].astype("i4")
            for c, (_, _, rate, *_) in enumerate(signals)
        ]
        writer.writeSamples(samples, digital=True)
        if kind in (pyedflib.FILETYPE_EDFPLUS, pyedflib.FILETYPE_BDFPLUS):
            writer.writeAnnotation(1.5, 2, "lights off")


@pytest.mark.parametrize("kind", ["EDF", "EDFPLUS", "BDF", "BDFPLUS"])
def test_edf_gives_what_pyedflib_gives(tmp_path, kind):
    path = tmp_path / "night.rec"
    write_edf(path, getattr(pyedflib, f"FILETYPE_{kind}"))
    fast, slow = hartley.load_all(path)
    assert (fast.names, fast.rate, slow.names, slow.rate) == (["Fp1", "ECG"], 256, ["SpO2"], 1)
    with pyedflib.EdfReader(str(path)) as reader:
        for signal, (part, c) in enumerate([(fast, 0), (slow, 0), (fast, 1)]):
            assert part.channels[c].unit == reader.getPhysicalDimension(signal)
            assert part.times[0] == np.datetime64(reader.getStartdatetime())
            np.testing.assert_array_equal(
                part.samples[:, c], reader.readSignal(signal, digital=True)
            )
            np.testing.assert_allclose(part.values[:, c], reader.readSignal(signal), atol=1e-9)
    assert hartley.load(path, rate=1).names == hartley.load(path, columns="SpO2").names == ["SpO2"]


def test_edf_that_edflib_refuses(tmp_path):
    path = tmp_path / "night.edf"
    write_edf(path, pyedflib.FILETYPE_EDFPLUS)
    whole, clean = path.read_bytes(), hartley.load(path)
    with_gap = whole.replace(b"EDF+C", b"EDF+D").replace(b"+19\x14\x14", b"+25\x14\x14")
    for changed, seconds in [
        (whole[:-100], 19),
        (whole[:236] + b"-1      " + whole[244:], 20),
        (whole.replace(b"uV      ", b"\xb5V      "), 20),
        (with_gap, 20),
    ]:
        path.write_bytes(changed)
        with pytest.raises(OSError):
            pyedflib.EdfReader(str(path))
        np.testing.assert_array_equal(hartley.load(path).samples, clean.samples[: 256 * seconds])
    before, after = hartley.load(path).split()
    assert after.times[0] - before.times[0] == np.timedelta64(25, "s") and len(after) == 256


def check_wfdb(stem):
    record = wfdb.rdrecord(str(stem), smooth_frames=False)
    parts = hartley.load_all(stem.with_suffix(".hea"))
    assert sum(len(part.names) for part in parts) == record.n_sig
    for part in parts:
        for c, channel in enumerate(part.channels):
            signal = record.sig_name.index(channel.name)
            assert channel.unit == record.units[signal]
            assert part.rate == Fraction(record.fs) * record.samps_per_frame[signal]
            np.testing.assert_allclose(part.values[:, c], record.e_p_signal[signal], 1e-12, 1e-12)
    return parts


@pytest.mark.parametrize(
    "form, bits", [(80, 8), (212, 12), (16, 16), (24, 24), (32, 32), (508, 8), (516, 16), (524, 24)]
)
@pytest.mark.parametrize("has_gap", [False, True])
def test_wfdb_gives_what_wfdb_gives(tmp_path, capsys, form, bits, has_gap):
    samples = integers(bits, 1001, 3)
    if has_gap:
        samples[5, 1] = -(2 ** (bits - 1))
    wfdb.wrsamp(
        "r",
        62.5,
        ["mV", "mmHg", "uV"],
        ["II", "ABP wave", "V"],
        d_signal=samples,
        fmt=[str(form)] * 3,
        adc_gain=[200, 12.5, 0.3],
        baseline=[0, -100, 7],
        base_datetime=datetime(2024, 2, 1, 3, 4, 5, 250000),
        write_dir=str(tmp_path),
    )
    [part] = check_wfdb(tmp_path / "r")
    assert part.samples.dtype.kind == ("f" if has_gap else "i")
    assert part.times[0] == np.datetime64("2024-02-01T03:04:05.25")
    assert "does not match its checksum" not in capsys.readouterr().err
    assert hartley.load(tmp_path / "r.dat").names == part.names


@pytest.mark.parametrize("form", ["16", "212", "516"])
def test_wfdb_with_several_rates(tmp_path, form):
    wfdb.wrsamp(
        "r",
        100,
        ["mV"] * 3,
        ["a", "b", "c"],
        e_d_signal=[integers(9, 404), integers(10, 404), integers(11, 101)],
        samps_per_frame=[4, 4, 1],
        fmt=[form] * 3,
        adc_gain=[200] * 3,
        baseline=[0] * 3,
        write_dir=str(tmp_path),
    )
    assert [part.rate for part in check_wfdb(tmp_path / "r")] == [400, 100]


@pytest.mark.parametrize("form", ["8", "61", "160", "310", "311", "16:2", "16+6"])
def test_wfdb_formats_that_wfdb_only_reads(tmp_path, form):
    words = RANDOM.integers(0, 2**30, 400).astype("<u4")
    (tmp_path / "r.dat").write_bytes(words.tobytes())
    first = form.partition(":")[0]
    lines = f"r 2 250 99\nr.dat {first} 100/mV 8 3 5 0 0 a\nr.dat {form} 50(2)/V 8 0 -7 0 0 b\n"
    (tmp_path / "r.hea").write_text(lines)
    check_wfdb(tmp_path / "r")


def test_a_wfdb_checksum_wraps_round(tmp_path, capsys):
    (tmp_path / "r.dat").write_bytes(np.array([8, 2**31 - 1], "<i4").tobytes())
    (tmp_path / "r.hea").write_text("r 1 250 2\nr.dat 32 100/mV 32 0 8 7 0 a\n")
    assert hartley.load(tmp_path / "r.hea").samples.ravel().tolist() == [8, 2**31 - 1]
    assert "does not match its checksum" not in capsys.readouterr().err
    (tmp_path / "r.hea").write_text("r 1 250 2\nr.dat 32 100/mV 32 0 8 6 0 a\n")
    hartley.load(tmp_path / "r.hea")
    assert "does not match its checksum" in capsys.readouterr().err


def test_each_rate_becomes_a_stream_or_a_file(tmp_path, daemon, client):
    path = tmp_path / "night.edf"
    write_edf(path, pyedflib.FILETYPE_EDFPLUS)
    daemon.cli("push", "bed", path)
    daemon.cli("compress", path, "-o", tmp_path / "night.hty")
    assert [stream.name for stream in client.streams()] == ["bed/1Hz", "bed/256Hz"]
    assert len(daemon.cli.json("measure", path, "--measure", "std")) == 3
    for part in hartley.load_all(path):
        daemon.cli("pull", f"bed/{part.rate}Hz", "-o", tmp_path / "pulled.tsv", "--force")
        stored = client.read(f"bed/{part.rate}Hz")
        files = [tmp_path / f"night.{part.rate}Hz.hty", tmp_path / "pulled.tsv"]
        for copy in (stored, *map(hartley.load, files)):
            np.testing.assert_array_equal(copy.values, part.values)
            assert (copy.times == part.times).all()
            assert [each.unit for each in copy.channels] == [each.unit for each in part.channels]
    daemon.cli("pull", "bed/1Hz", "-o", tmp_path / "stored.npy")
    np.testing.assert_array_equal(np.load(tmp_path / "stored.npy"), part.samples)

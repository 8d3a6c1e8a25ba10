"""The format page against the encoder, through a decoder that shares no code with it."""

import numpy as np
import plain_decoder
import pytest
import pywt
import scipy.fft
from harness import DTYPES, walk


def cases():
    random = np.random.default_rng(4)
    index = np.arange(3000)
    noise = random.integers(0, 1000, len(index))
    loudness = 2 ** (index // 150 % 14)
    yield "default", (noise / 100 - 5).astype("f8")
    yield "fast", (noise / 10).astype("f4")
    yield "fast", np.where(noise < 50, np.nan, noise / 10)
    yield "fast", np.where(index < 1200, np.nan, noise / 10)
    yield "default", np.sqrt(noise % 90) - 3
    yield "default", np.round(np.sqrt(noise % 90), 3)
    yield "default", (noise * 1000 + index - 500_000) * 1.589e-9
    yield "default", ((noise * 100 + index - 50_000) / 2**23).astype("f4")
    yield "fast", random.normal(size=len(index)).astype("f4").astype("f8")
    yield "fast", (3_000_000_000 * index + noise).astype("i8")
    yield "default", (800 * (index + index // 7) + noise * (noise < 100)).astype("u4")
    yield "default", (random.normal(size=len(index)) * loudness).astype("i4")
    yield "max", (3000 * (np.sin(index * 0.7) + np.sin(index * 1.9))).astype("i2")
    yield "default", (12 * noise[index % 70] + 12 * (noise % 3)).astype("i2")
    yield "rle", noise[np.arange(300_000) // 1000].astype("u1")
    yield "delta+rans", walk("i16", 20_000)
    for dtype in DTYPES:
        for codec in ("fast", "delta+huffman", "delta+lpc+arithmetic", "zstd", "raw"):
            yield codec, walk(dtype, 200, 3)
    yield "scale+delta+delta+bwt+rans", noise * 1.589e-9
    yield "grid+lpc+rle+huffman", (800 * index + noise * (noise < 100)).astype("i8")
    yield "mtf+rle+rans", np.where(index < 600, index, 0).astype("u1")
    yield (
        "bwt+mtf+rle+huffman",
        (noise[np.arange(270_000) % 2999] % 7).astype("u1") + (random.random(270_000) < 0.1),
    )
    yield "dictionary+wavelet53", np.sqrt(np.abs(index % 90 - 40))
    image = (9000 + 500 * np.sin(index / 4) + noise % 9).astype("u2")
    for stage in ("spatial", "dct", "wavelet53", "wavelet97"):
        yield f"{stage}:shape=25x20", image
        yield f"{stage}:shape=37x11+huffman", image.astype("f4")
    for block in (8, 16, 32, 64):
        yield f"dct:block={block}", (1e6 * np.sin(index / 9)).astype("i4")
    yield "wavelet53:shape=200x300", np.tile(image[:1000], 270)


def lossy_cases():
    index = np.arange(2000)
    wave = np.sin(index / 30) * 1000 + 1e5
    yield "quantize:abs=0.01", np.where(index % 97 == 0, np.nan, wave)
    yield "quantize:rel=1e-3+dct", np.where(index == 7, np.inf, wave).astype("f4")
    yield "quantize:abs=20+wavelet97+bwt+mtf+rle+rans", wave.astype("u4")
    yield "quantize:abs=9+fast", np.clip(wave - 99_900, 0, 255).astype("u1")
    for dtype in DTYPES:
        yield "quantize:abs=2/0/7+delta+huffman", walk(dtype, 200, 3)


def compress(hartley, codec, samples):
    dtype = next(name for name, kind in DTYPES.items() if kind == samples.dtype)
    shape = ("--dtype", dtype, "--channels", samples.size // len(samples))
    return hartley("compress", "-", *shape, "--codec", codec, "-o", "-", input=samples.tobytes())


def test_a_decoder_written_from_the_format_page_reads_every_stage(hartley):
    seen = set()
    for codec, samples in cases():
        file = compress(hartley, codec, samples)
        assert plain_decoder.decode(file, seen) == samples.tobytes(), (codec, samples.dtype)
    for codec, samples in lossy_cases():
        file = compress(hartley, codec, samples)
        back = hartley("decompress", "-", "-o", "-", "--format", "raw", input=file)
        assert plain_decoder.decode(file, seen) == back != samples.tobytes(), (codec, samples.dtype)
    assert seen == {*plain_decoder.STAGES.values(), "huffman with 1", "huffman with 8"}


def stored_coefficients(hartley, codec, samples):
    """Those of a file's one group, and the samples less the level that they are of."""
    data = plain_decoder.Reader(compress(hartley, codec, samples.ravel()), set())
    data.at = int.from_bytes(data.data[6:10], "little")
    data.at += int.from_bytes(data.data[data.at + 9 : data.at + 13], "little")
    transform, coefficients = plain_decoder.coefficients(data, samples.size)
    return np.array(coefficients), samples.astype("f8") - transform.level


def ripples(shape):
    random = np.random.default_rng(8)
    smooth = np.sin(np.indices(shape).sum(axis=0) / 11) * 20_000
    return (smooth + random.normal(size=shape) * 30).astype("i4")


@pytest.mark.parametrize("block", [8, 16, 32, 64])
def test_the_dct_is_scipys(hartley, block):
    found, x = stored_coefficients(hartley, f"dct:block={block}", ripples((64 * 50,)))
    wanted = scipy.fft.dct(x.reshape(-1, block), norm="ortho").T.ravel()
    assert np.abs(found - wanted).max() <= 0.5 + np.abs(wanted).max() * 2**-21

    found, x = stored_coefficients(
        hartley, f"dct:block={block},shape=128x64", ripples((3, 64, 128))
    )
    blocks = x.reshape(3, 64 // block, block, 128 // block, block)
    wanted = scipy.fft.dctn(blocks, axes=(2, 4), norm="ortho").transpose(4, 2, 0, 1, 3).ravel()
    assert np.abs(found - wanted).max() <= 0.5 + np.abs(wanted).max() * 2**-21


def pywavelets_bands(x, name, axis):
    """One level, without what PyWavelets adds past the ends, and in this format's scale."""
    family, skip, gains = {
        "wavelet53": ("bior2.2", 1, (2**-0.5, -(2**0.5))),
        "wavelet97": ("bior4.4", 2, (1, -1)),
    }[name]
    length = x.shape[axis]
    halves = zip(pywt.dwt(x, family, "reflect", axis), gains, (length + 1, length), strict=True)
    return [gain * half.take(range(skip, skip + n // 2), axis) for half, gain, n in halves]


@pytest.mark.parametrize("name", ["wavelet53", "wavelet97"])
@pytest.mark.parametrize("shape", [(1, 1, 4000), (1, 1, 3001), (3, 40, 64), (2, 37, 51)])
@pytest.mark.parametrize("levels", [1, 3])
def test_the_wavelets_are_pywavelets(hartley, name, shape, levels):
    axes = (2, 1) if shape[1] > 1 else (2,)
    codec = f"{name}:levels={levels}" + (f",shape={shape[2]}x{shape[1]}" if shape[1] > 1 else "")
    found, low = stored_coefficients(hartley, codec, ripples(shape))
    details = []
    for _ in range(levels):
        bands = [low]
        for axis in axes:
            bands = [half for band in bands for half in pywavelets_bands(band, name, axis)]
        low, details = bands[0], bands[1:] + details
    wanted = np.concatenate([band.ravel() for band in [low, *details]])
    passes = levels * len(axes)
    rounding = 1.5 * passes if name == "wavelet53" else 0.5 + np.abs(wanted).max() * 2**-21 * passes
    assert np.abs(found - wanted).max() <= rounding

"""The format page against the encoder, through a decoder that shares no code with it."""

import numpy as np
import plain_decoder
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


def test_a_decoder_written_from_the_format_page_reads_every_stage(hartley):
    seen = set()
    for codec, samples in cases():
        dtype = next(name for name, kind in DTYPES.items() if kind == samples.dtype)
        shape = ("--dtype", dtype, "--channels", samples.size // len(samples))
        file = hartley(
            "compress", "-", *shape, "--codec", codec, "-o", "-", input=samples.tobytes()
        )
        assert plain_decoder.decode(file, seen) == samples.tobytes(), (codec, dtype)
    assert seen == set(plain_decoder.STAGES.values())

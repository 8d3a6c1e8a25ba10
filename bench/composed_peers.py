"""Prints what other compressors make of the samples on the standard input, once it is checked.

Usage: composed_peers.py bounded DTYPE CHANNELS SHARE  the bytes of ZFP and of SZ3
       composed_peers.py text                          those of bzip2 -9, and its seconds each way
       composed_peers.py images DTYPE WIDTH HEIGHT     those of PNG and of JPEG 2000
"""

import bz2
import io
import sys
import timeit
from typing import Any

try:
    import numpy as np
    import zfpy
    from PIL import Image
    from pysz import sz, szConfig, szErrorBoundMode
except ImportError as missing:
    print(f"{sys.executable} cannot import {missing.name}")
    sys.exit(3)

# Lorenzo and regression; the better of those and interpolation; interpolation.
SZ3_ALGORITHMS = (0, 1, 2)


def samples_of(data: bytes, dtype: str) -> Any:
    return np.frombuffer(data, f"<{dtype[0]}{int(dtype[1:]) // 8}")


def zfp_bytes(channel: Any, bound: float) -> int:
    packed = zfpy.compress_numpy(channel, tolerance=bound)
    assert np.abs(zfpy.decompress_numpy(packed).astype("f8") - channel).max() <= bound
    return len(packed)


def sz3_bytes(channel: Any, bound: float, algorithm: int) -> int:
    config = szConfig()
    config.errorBoundMode = szErrorBoundMode.ABS
    config.absErrorBound = bound
    config.cmprAlgo = algorithm
    packed = sz.compress(channel, config)[0]
    back = sz.decompress(packed, channel.dtype.type, channel.shape)[0]
    # It takes the difference in the samples' own precision.
    assert np.abs(back - channel).max() <= bound * (1 + 1e-6)
    return len(packed)


def bounded(data: bytes, dtype: str, channels: str, share: str) -> tuple[int, int]:
    """By channel, with SZ3's best algorithm for each. Samples that are not finite are left out."""
    zfp = sz3 = 0
    for column in samples_of(data, dtype).reshape(-1, int(channels)).T:
        channel = column[np.isfinite(column)].copy()
        bound = float(share) * float(np.ptp(channel.astype("f8"))) if len(channel) else 0
        if bound > 0:
            zfp += zfp_bytes(channel, bound)
            sz3 += min(sz3_bytes(channel, bound, algorithm) for algorithm in SZ3_ALGORITHMS)
    return zfp, sz3


def text(data: bytes) -> tuple[int, float, float]:
    packed = bz2.compress(data, 9)
    assert bz2.decompress(packed) == data
    return (
        len(packed),
        min(timeit.repeat(lambda: bz2.compress(data, 9), number=1, repeat=3)),
        min(timeit.repeat(lambda: bz2.decompress(packed), number=1, repeat=3)),
    )


def image_bytes(pixels: Any, kind: str, **options: object) -> int:
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, kind, **options)
    assert np.array_equal(np.asarray(Image.open(io.BytesIO(file.getvalue()))), pixels)
    return file.tell()


def images(data: bytes, dtype: str, width: str, height: str) -> tuple[int, ...]:
    """As a file for each image, or as one tall image if that is smaller."""
    stack = samples_of(data, dtype).reshape(-1, int(height), int(width))
    kinds: dict[str, dict[str, object]] = {
        "PNG": {"optimize": True},
        "JPEG2000": {"irreversible": False, "no_jp2": True},
    }
    return tuple(
        min(
            sum(image_bytes(pixels, kind, **options) for pixels in stack),
            image_bytes(stack.reshape(-1, int(width)), kind, **options),
        )
        for kind, options in kinds.items()
    )


if __name__ == "__main__":
    peers: dict[str, Any] = {"bounded": bounded, "text": text, "images": images}
    print(*peers[sys.argv[1]](sys.stdin.buffer.read(), *sys.argv[2:]))

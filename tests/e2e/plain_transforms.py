"""The plain decoder's transforms and `spatial`, written from docs/format.md."""

from dataclasses import dataclass

import numpy as np

LIFTS = np.array([-1.5861343, -0.052980119, 0.88291108, 0.44350685], "f4")
GAINS = np.array([1.1496044, 0.86986445], "f4")


def rounded(total):
    total = np.clip(total, np.float32(-(2**30)), np.float32(2**30))
    return (total + np.copysign(np.float32(0.5), total)).astype("i8")


def beside(other, count, shift):
    """The sum of the two items of the other half that lie beside each of `count`."""
    first = np.arange(count) - shift
    return other[np.clip(first, 0, len(other) - 1)] + other[np.minimum(first + 1, len(other) - 1)]


def undo_wavelet(name, low, high):
    if name == "wavelet53":
        low = low - ((beside(high, len(low), 1) + 2) >> 2)
        high = high + (beside(low, len(high), 0) >> 1)
    else:
        low, high = low * GAINS[1], high * GAINS[0]
        for k in (3, 1):
            low = low - LIFTS[k] * beside(high, len(low), 1)
            high = high - LIFTS[k - 1] * beside(low, len(high), 0)
    whole = np.empty((len(low) + len(high), *low.shape[1:]), low.dtype)
    whole[::2], whole[1::2] = low, high
    return whole


def undo_dct(*bands):
    block = len(bands) - 1
    whole = np.zeros((len(bands[0]), block, *bands[0].shape[1:]), "f4")
    for k in range(block):
        wave = np.cos(np.pi * (2 * np.arange(block) + 1) * k / (2 * block))
        basis = (np.sqrt((2 if k else 1) / block) * wave).astype("f4")
        whole += bands[k][:, None] * basis[:, None, None]
    return np.concatenate([whole.reshape(len(whole) * block, *whole.shape[2:]), bands[block]])


@dataclass
class Transform:
    name: str
    count: int
    width: int
    height: int
    depth: int
    level: int
    coarseness: int = 1
    multiple: int = 1

    def bands(self, length):
        """Their lengths."""
        if self.name != "dct":
            return [(length + 1) // 2, length // 2] if length > 1 else [length]
        blocks, rest = divmod(length, 2**self.depth)
        return [blocks] * 2**self.depth + [rest] if blocks else [length]

    def stacks(self):
        """The shape that each level starts from, and then that of the coarsest band."""
        stacks = [(self.count // (self.width * self.height), self.height, self.width)]
        for _ in range(1 if self.name == "dct" else self.depth):
            images, height, width = stacks[-1]
            stacks.append((images, self.bands(height)[0], self.bands(width)[0]))
        return stacks

    def coarse(self):
        return int(np.prod(self.stacks()[-1]))

    def join(self, bands, axis):
        if len(bands) == 1:
            return bands[0]
        bands = [np.moveaxis(band, axis, 0) for band in bands]
        whole = undo_dct(*bands) if self.name == "dct" else undo_wavelet(self.name, *bands)
        return np.moveaxis(whole, 0, axis)

    def undo(self, coefficients):
        values = np.array(coefficients, "i4")
        if self.name != "wavelet53":
            values = values.astype("f4") * np.float32(self.coarseness)
        for images, height, width in reversed(self.stacks()[:-1]):
            at, strips = 0, []
            for across in self.bands(width):
                bands = []
                for down in self.bands(height):
                    bands.append(
                        values[at : at + images * down * across].reshape(images, down, across)
                    )
                    at += bands[-1].size
                strips.append(self.join(bands, 1))
            values[:at] = self.join(strips, 2).ravel()
        return [
            self.level + v for v in (rounded(values) if values.dtype == "f4" else values).tolist()
        ]


def undo_spatial(values, width, height, level, weights, bits):
    w, image, half = width, width * height, 2 ** (bits - 1)
    own = [w + 1, w - 1, 2 * w, w + 2, w - 2, 2 * w + 1, 2 * w - 1]
    before = [image, image + w, image + 1, image - 1, image - w]
    for i in range(len(values)):
        above, total = values[i - w] if i >= w else level, np.float32(0)
        if i >= image + w and height > 1:
            taps = zip(own + before, weights[7:], strict=True)
        else:
            taps = zip(own, weights[:7], strict=True) if i > 2 * w else ()
        for lag, weight in taps:
            total += weight * np.float32((values[i - lag] - above + half) % (2 * half) - half)
        values[i] += above + int(rounded(total))
    return values

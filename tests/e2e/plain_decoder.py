"""A slow decoder of .hty files, written from docs/format.md. It trusts its input."""

import ctypes
import itertools

import numpy as np
import plain_transforms

TYPES = [None, "u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f4", "f8"]
STAGES = {
    0x00: "raw", 0x01: "decimal", 0x02: "dictionary", 0x03: "wide_delta", 0x04: "grid",
    0x05: "scale", 0x40: "delta", 0x41: "lag", 0x42: "multiple", 0x43: "lpc", 0xA0: "rle",
    0xC0: "rans", 0xC1: "huffman", 0xC2: "arithmetic", 0xC3: "constant", 0xC4: "zstd",
    0x06: "quantize", 0x44: "spatial", 0x45: "dct", 0x46: "wavelet53", 0x47: "wavelet97",
    0x80: "bytes", 0x81: "bwt", 0x82: "mtf", 0xC5: "plain",
}  # fmt: skip


def signed(value, bits=32):
    return (value + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1)


def unzigzag(value):
    return -(value + 1) // 2 if value % 2 else value // 2


def ceil_div(a, b):
    return -(-a // b)


class Reader:
    def __init__(self, data, seen=None):
        self.data, self.at, self.seen = data, 0, seen

    def more(self):
        return self.at < len(self.data)

    def take(self, size):
        self.at += size
        return self.data[self.at - size : self.at]

    def fixed(self, size):
        return int.from_bytes(self.take(size), "little")

    def varint(self):
        byte = self.fixed(1)
        return byte if byte < 128 else byte - 128 + 128 * self.varint()

    def signed(self):
        return unzigzag(self.varint())

    def stage(self, *names):
        """The parameters, if the next stage is one of these."""
        if STAGES[self.data[self.at]] not in names:
            return None
        self.seen.add(STAGES[self.fixed(1)])
        return Reader(self.take(self.fixed(1)))


class Stripe:
    """Turns tokens and raw bits into magnitudes."""

    def __init__(self, length, direct, mantissa, rate, scale):
        self.length, self.direct, self.mantissa = length, direct, mantissa
        self.rate, self.scale = rate, scale
        self.magnitudes = []

    def context(self):
        if not self.rate:
            return 0, 0
        top = (self.scale + 1).bit_length() - 1
        level = 2 * top + (2 * (self.scale + 1) >> top) % 2
        shift = max(level // 2 - 6, 0)
        return shift, max(level - 2 * shift - 6, 0)

    def split(self, token):
        head, bits = token, 0
        if token >= 2**self.direct:
            head = 2**self.mantissa + token % 2**self.mantissa
            bits = ((token - 2**self.direct) >> self.mantissa) + self.direct - self.mantissa
        return head, min(bits + self.context()[0], 30)

    def add(self, magnitude):
        self.magnitudes.append(magnitude)
        self.scale += (16 * min(magnitude, 2**26) - self.scale) >> self.rate


def starts_of(weights, slots=4096):
    if not any(weights):
        return [0] + [slots] * 256
    used = [0, *itertools.accumulate(w > 0 for w in weights)]
    sums = [0, *itertools.accumulate(w * w for w in weights)]
    factor = ((slots - used[256]) << 32) // sums[256] + 1
    return [u + (s * factor >> 32) for u, s in zip(used, sums, strict=True)]


def rans(data, stripes, tables):
    slots = 4096 if len(tables) == 1 else 1024
    starts = [starts_of(weights, slots) for weights in tables]
    owners = [np.repeat(range(256), np.diff(start)).tolist() for start in starts]
    states = [data.fixed(4) for _ in stripes]

    def refill():
        for s, state in enumerate(states):
            if state < 2**15:
                states[s] = state << 16 | data.fixed(2)

    for step in range(stripes[0].length):
        parts = {}
        for s, stripe in enumerate(stripes):
            if step < stripe.length:
                table, slot = stripe.context()[1], states[s] % slots
                token = owners[table][slot]
                start, end = starts[table][token : token + 2]
                states[s] = (end - start) * (states[s] // slots) + slot - start
                head, bits = stripe.split(token)
                parts[s] = [head << bits, bits]
        refill()
        for done in (0, 15):
            for s, part in parts.items():
                count = min(max(part[1] - done, 0), 15)
                part[0] |= states[s] % 2**count << done
                states[s] >>= count
            refill()
        for s, (magnitude, _) in parts.items():
            stripes[s].add(magnitude)
    assert set(states) == {2**15} and not data.more()


def huffman(data, stripe, tables):
    codes = []
    for lengths in tables:
        tokens, code = {}, 0
        for length, token in sorted((n, t) for t, n in enumerate(lengths) if n):
            tokens[f"{code >> (12 - length):0{length}b}"] = token
            code += 4096 >> length
        codes.append(tokens)
    bits = iter("".join(f"{byte:08b}" for byte in data.data))
    for step in range(stripe.length):
        if len(codes) > 1 and step % 32 == 0:
            place = 0
            while place < 7 and next(bits) == "1":
                place += 1
            codes.insert(0, codes.pop(place))
        word = ""
        while word not in codes[0]:
            word += next(bits)
        head, count = stripe.split(codes[0][word])
        stripe.add(head << count | int("0" + "".join(itertools.islice(bits, count)), 2))


def arithmetic(data, stripe, weights):
    starts, chances = starts_of(weights), {}
    for node in range(1, 256):
        span = 512 >> node.bit_length()
        first, middle, end = (starts[node * span - 256 + k * span // 2] for k in range(3))
        chances[node] = min(max(65536 * (end - middle) // max(end - first, 1), 16), 65520)
    low, high, point = 0, 2**32 - 1, int.from_bytes(data.take(4).ljust(4, b"\0"), "big")

    def decide(chance):
        nonlocal low, high, point
        split = low + ((high - low) * chance >> 16)
        bit = point <= split
        low, high = (low, split) if bit else (split + 1, high)
        while low >> 24 == high >> 24:
            low, high = (low << 8) % 2**32, (high << 8 | 255) % 2**32
            point = (point << 8 | data.fixed(1)) % 2**32
        return bit

    for _ in range(stripe.length):
        node = 1
        while node < 256:
            chance = chances[node]
            bit = decide(chance)
            chances[node] += (65535 - chance) >> 7 if bit else -(chance >> 7)
            node = 2 * node + bit
        magnitude, count = stripe.split(node - 256)
        for _ in range(count):
            magnitude = 2 * magnitude + decide(32768)
        stripe.add(magnitude)
    assert data.at == len(data.data) + 3


def add_predictions(values, coefficients):
    history = [np.float32(0)] * len(coefficients)
    for i, value in enumerate(values):
        total = np.float32(0)
        for k in reversed(range(len(coefficients))):
            total += coefficients[k] * history[-1 - k]
        values[i] = signed(value + int(plain_transforms.rounded(total)))
        history.append(np.float32(values[i]))


def coded_stripes(data, coder, given, lengths):
    (direct, mantissa), rate = divmod(given.fixed(1), 16), given.varint()
    tables = []
    for _ in range(8 if rate else 1):
        weights = []
        if rate and coder == "huffman":
            weights = [n for pair in data.take(data.varint()) for n in (pair & 15, pair >> 4)]
        else:
            while len(weights) < min(128 if rate else 256, 2**direct + (32 - direct) * 2**mantissa):
                weight = data.fixed(1)
                weights += [weight] * (1 + data.fixed(1) if weight < 2 else 1)
        tables.append(weights + [0] * (256 - len(weights)))
    rate, scale = (rate, given.varint()) if rate and coder == "rans" else (0, 0)
    stripes = [Stripe(length, direct, mantissa, rate, scale) for length in lengths]
    each = 32 if coder == "rans" else 1
    for i, size in enumerate([data.varint() for _ in range(ceil_div(len(stripes), each))]):
        part = Reader(data.take(size))
        if coder == "rans":
            rans(part, stripes[32 * i : 32 * i + 32], tables)
        elif coder == "huffman":
            huffman(part, stripes[i], tables)
            data.seen.add(f"huffman with {len(tables)}")
        else:
            arithmetic(part, stripes[i], tables[0])
    return [stripe.magnitudes for stripe in stripes]


def plain_stripes(data, width, lengths):
    planes = [data.take(sum(lengths)) for _ in range(width)]
    magnitudes = (int.from_bytes(bytes(own), "little") for own in zip(*planes, strict=True))
    return [list(itertools.islice(magnitudes, length)) for length in lengths]


def sequence(data, count, deltas=0, before=0, bias=0, multiple=1):
    lpc = data.stage("lpc")
    coefficients = [np.float32(lpc.signed() / 4096) for _ in range(lpc.varint())] if lpc else []
    coder = STAGES[data.data[data.at]]
    given = data.stage("rans", "huffman", "arithmetic", "plain")
    steps = 16 * given.varint()
    lengths = [min(steps, count - first) for first in range(0, count, steps)]
    start_bits = data.varint() if deltas else 0
    starts = data.fixed(ceil_div(len(lengths) * start_bits, 8))
    if coder == "plain":
        stripes = plain_stripes(data, given.varint(), lengths)
    else:
        stripes = coded_stripes(data, coder, given, lengths)
    result = []
    for s, magnitudes in enumerate(stripes):
        values = [unzigzag(magnitude) for magnitude in magnitudes]
        if lpc:
            add_predictions(values, coefficients)
        values = [value * multiple + bias for value in values]
        for _ in range(deltas):
            values = list(itertools.accumulate(values))
        start = before + (starts >> s * start_bits) % 2**start_bits
        result += [signed(start + value) for value in values]
    return result


def runs(data, count, number, deltas, before, bias, multiple):
    values = []
    if number:
        for value, gap in zip(sequence(data, number), sequence(data, number), strict=True):
            values += [0] * (2 * gap if gap >= 0 else -2 * gap - 1) + [value]
    values = [value * multiple + bias for value in values + [0] * (count - len(values))]
    return list(itertools.accumulate(values, initial=before))[1:] if deltas else values


def plane(data, count):
    lag = data.stage("lag")
    if given := data.stage("constant"):
        values = [given.signed()] * count
    else:
        deltas, before = 0, 0
        while given := data.stage("delta"):
            deltas, before = deltas + 1, before if deltas else given.signed()
        given = data.stage("multiple")
        how = deltas, before, *((given.signed(), given.varint()) if given else (0, 1))
        given = data.stage("rle")
        values = runs(data, count, given.varint(), *how) if given else sequence(data, count, *how)
    if lag:
        length, before = lag.varint(), lag.signed()
        for i in range(count):
            values[i] += values[i - length] if i >= length else values[i - 1] if i else before
    return [signed(value) for value in values]


def coefficients(data, count):
    """A transform and its coefficients, if one is next."""
    name = STAGES[data.data[data.at]]
    if not (given := data.stage("dct", "wavelet53", "wavelet97")):
        return None
    shape = given.varint(), given.varint(), given.varint(), given.signed()
    steps = () if name == "wavelet53" else (given.varint(), given.varint())
    transform = plain_transforms.Transform(name, count, *shape, *steps)
    coarse = transform.coarse()
    return transform, plane(data, coarse) + (plane(data, count - coarse) if coarse < count else [])


def shaped(data, count, bits=32):
    if given := data.stage("spatial"):
        shape = given.varint(), given.varint(), given.signed()
        weights = [np.float32(given.signed() / 4096) for _ in range(19)]
        values = plain_transforms.undo_spatial(plane(data, count), *shape, weights, bits)
    elif found := coefficients(data, count):
        transform, values = found[0], found[0].undo(found[1])
        if transform.name != "wavelet53":
            pairs = zip(values, plane(data, count), strict=True)
            values = [near + correction * transform.multiple for near, correction in pairs]
    else:
        values = plane(data, count)
    return [signed(value) for value in values]


def ordered(word, kind):
    bits = 8 * int(kind[1])
    word = signed(word, bits)
    return word ^ (2 ** (bits - 1) - 1) if kind[0] == "f" and word < 0 else word


def words_of(kind, take_plane):
    low = take_plane()
    high = take_plane() if kind[1] == "8" else [0] * len(low)
    return [signed(a + (b << 32), 8 * int(kind[1])) for a, b in zip(low, high, strict=True)]


def quantized(data, kind, count, channels):
    steps = np.array(plane(data, channels), "i4").view("u4").astype("u8")
    origins = np.array(words_of("i8", lambda: plane(data, channels)), "i8")
    counts = np.array(samples(data, "i4", count), "i8").reshape(channels, -1)
    with np.errstate(over="ignore"):
        if kind[0] == "f":
            points = (origins[:, None].astype("f8") + counts) * (steps << 32).view("f8")[:, None]
        else:
            points = (origins[:, None] + counts) * steps.view("i8")[:, None]
        values = points.astype(kind).view(f"i{kind[1]}").ravel().tolist()
    if missed := data.varint():
        places = plane(data, missed)
        for place, distance in zip(
            places, words_of(kind, lambda: plane(data, missed)), strict=True
        ):
            values[place] = ordered(ordered(values[place], kind) + distance, kind)
    return values


def samples(data, kind, count):
    """Their bits, as integers."""
    width = np.dtype(kind).itemsize

    def words(count):
        return words_of(kind, lambda: shaped(data, count, min(8 * width, 32)))

    if given := data.stage("dictionary"):
        places = shaped(data, count, 16)
        entries = samples(data, kind, given.varint())
        return [entries[place % 2**16] for place in places]
    if given := (decimal := data.stage("decimal")) or data.stage("scale"):
        steps = np.array([signed(word, 52) for word in words(count)], "f8")
        unit = given.varint()
        floats = steps / float(10**unit) if decimal else steps * np.uint64(unit).view("f8")
        nearest = floats.astype(kind).view(f"i{width}").tolist()
        listed = given.varint()
        distances = [0] * count if listed else words(count)
        if listed > 1:
            for place, distance in zip(plane(data, listed - 1), words(listed - 1), strict=True):
                distances[place] = distance
        values = [ordered(f, kind) + d for f, d in zip(nearest, distances, strict=True)]
    elif given := data.stage("wide_delta"):
        values = list(itertools.accumulate(words(count), initial=given.varint()))[1:]
    elif given := data.stage("grid"):
        origin, step = given.varint(), given.varint()
        points = zip(words(count), plane(data, count), strict=True)
        values = [origin + point * step + distance for point, distance in points]
    else:
        low = 2**32 - 1 if width == 8 else 0
        return [ordered(word, kind) & ~low | word & low for word in words(count)]
    return [ordered(value, kind) for value in values]


def lengthen_runs(symbols):
    text, digits, added = bytearray(), 0, 0
    for symbol in symbols:
        if symbol < 2:
            text += bytes((symbol + 1) << digits)
        elif symbol < 255:
            text.append((symbol - 1 + added) % 256)
        digits, added = digits + 1 if symbol < 2 else 0, 253 if symbol == 255 else 0
    return text


def unsort(text, whole, starts):
    ranks = np.argsort(np.argsort(np.frombuffer(text, "u1"), kind="stable")).tolist()
    out, place = bytearray(len(text)), 0
    for at in reversed(range(len(text))):
        out[at], place = text[place], ranks[place] + (ranks[place] < whole)
        assert at % 16384 or not at or place == starts[at // 16384 - 1]
    return out


def text_of(data, length):
    if bwt := data.stage("bwt"):
        starts = [data.fixed(3) for _ in range(ceil_div(length, 16384) - 1)]
    mtf, rle = data.stage("mtf"), data.stage("rle")
    count = rle.varint() if rle else length
    data.stage("bytes")
    pieces = ceil_div(count, 65536)
    each, residuals = 16 * ceil_div(ceil_div(count, pieces), 16), b""
    for size in [data.fixed(3) for _ in range(pieces)]:
        piece = Reader(data.take(size), data.seen)
        residuals += group(piece, "i1", min(each, count - len(residuals)))
    text = [2 * own if own < 128 else 511 - 2 * own for own in residuals]
    text = lengthen_runs(text) if rle else bytearray(text)
    front = list(range(256))
    for i, rank in enumerate(text if mtf else []):
        front.insert(0, front.pop(rank))
        text[i] = front[0]
    assert len(text) == length and not data.more()
    return bytes(unsort(text, bwt.varint(), starts) if bwt else text)


def group(data, kind, count, channels=1):
    """Its values' bytes."""
    width = np.dtype(kind).itemsize
    if given := data.stage("bytes"):
        data = Reader(text_of(data, given.varint()), data.seen)
    if (first := STAGES[data.data[0]]) in ("raw", "zstd"):
        data.seen.add(first)
        if first == "raw":
            return data.data[1:]
        out, size = ctypes.create_string_buffer(count * width), ctypes.c_size_t
        zstd = ctypes.CDLL("libzstd.so.1")
        zstd.ZSTD_decompress(out, size(len(out)), data.data[1:], size(len(data.data) - 1))
        return out.raw
    is_lossy = data.stage("quantize")
    values = quantized(data, kind, count, channels) if is_lossy else samples(data, kind, count)
    assert not data.more()
    return np.array(values, f"<i{width}").tobytes()


def decode(file, seen):
    """The samples' bytes. Adds the names of the stages that it meets to `seen`."""
    data, samples = Reader(file), b""
    data.at = int.from_bytes(file[6:10], "little")
    while data.take(5) == b"\xf8HTF\x01":
        data.fixed(4)
        header = Reader(data.take(data.fixed(4) - 13)[:-4])
        kind, channels, _, rows = (header.varint() for _ in range(4))
        sections = {}
        while header.more():
            tag = header.varint()
            sections[tag] = Reader(header.take(header.varint()))
        band = sections[7].varint() if 7 in sections else ceil_div(rows, ceil_div(rows, 2**18))
        for first in range(0, rows, band):
            length, columns = min(band, rows - first), []
            while len(columns) < channels:
                count, size, _ = (sections[1].fixed(n) for n in (2, 4, 4))
                stored = Reader(data.take(size), seen)
                if count > 0:
                    values = group(stored, TYPES[kind], count * length, count)
                    columns += list(np.frombuffer(values, f"V{TYPES[kind][1]}").reshape(count, -1))
            samples += np.stack(columns, axis=1).tobytes()
    return samples

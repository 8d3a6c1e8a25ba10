"""Error bounds and image shapes."""

import hartley
import numpy as np
import pytest
from hartley import LossyRange, numcodecs
from hartley.errors import ConflictError, MismatchError, UsageError

WALK = np.random.default_rng(0).normal(size=(400_000, 2)).cumsum(axis=0).astype("f4")
IMAGES = np.random.default_rng(1).integers(0, 99, (5, 12, 16)).astype("u2")


@pytest.mark.parametrize("bound", ["abs=0.5", "rel=0.001"])
def test_a_write_resumes_over_lossy_rows_only_within_their_bound(client, bound):
    client.write("a", WALK[:300_000], codec=f"quantize:{bound}", measures="std", window=1000)
    assert client.stream("a").lossy == (LossyRange(0, None, bound),)
    assert not np.array_equal(client.read("a").samples, WALK[:300_000])
    changed = WALK.copy()
    changed[299_999, 1] += 9
    with pytest.raises(ConflictError, match="cannot resume"):
        client.write("a", changed, resume=True)
    assert client.write("a", WALK, resume=True) == len(WALK)


def test_what_comes_from_lossy_rows_is_approximate(client):
    client.write("a", WALK[:5000], codec="quantize:abs=0.5", measures="std:as=live", window=1000)
    client.backfill("a", "rms:as=late", window=1000)
    marks = {(each.measure, each.is_approximate) for each in client.subscribe("a", follow=False)}
    assert marks == {("live", False), ("late", True)}
    series = client.query("a", samples=True, measures="*")
    assert [each.is_approximate for each in series] == [True, False, True]


@pytest.mark.parametrize("images", [IMAGES, IMAGES[0], np.stack([IMAGES] * 3, axis=-1)])
def test_images_are_compressed_pixel_by_pixel_and_keep_their_shape(images, tmp_path):
    packed = hartley.compress(images, "spatial+rans", image=(16, 12))
    np.testing.assert_array_equal(hartley.decompress(packed), images, strict=True)
    (tmp_path / "a.hty").write_bytes(packed)
    recording = hartley.load(tmp_path / "a.hty")
    assert recording.image == (16, 12)
    assert recording.samples.tobytes() == images.tobytes()


def test_an_image_shape_is_checked():
    with pytest.raises(UsageError, match="needs an image shape"):
        hartley.compress(IMAGES.ravel(), "spatial+rans")
    with pytest.raises(UsageError, match="width, height"):
        hartley.compress(IMAGES, image=(16, 0))
    for images in (IMAGES, IMAGES[0]):
        with pytest.raises(UsageError, match=r"must end in \(16, 12\)"):
            hartley.compress(images, image=(12, 16))


@pytest.mark.parametrize("dtype", ["i2", "f4", "c16"])
def test_a_chunk_keeps_to_its_bound(dtype):
    chunk, codec = (WALK[:999] * 9).astype(dtype), numcodecs.Hartley("quantize:abs=2")
    back = np.frombuffer(codec.decode(codec.encode(chunk)), dtype).reshape(chunk.shape)
    assert 0 < np.abs((back - chunk).real).max() <= 2


@pytest.mark.parametrize("dtype", [">f4", ">i2", ">c8", "f2", "S3", "?"])
def test_a_chunk_of_plain_bits_takes_no_bound(dtype):
    with pytest.raises(UsageError, match="cannot bound the error"):
        numcodecs.Hartley("quantize:abs=2").encode(np.zeros(9, dtype))


def test_a_stream_takes_whole_images(client, tmp_path):
    IMAGES.tofile(tmp_path / "a.raw")
    client.write("a", hartley.load(tmp_path / "a.raw", dtype="u16", image=(16, 12)))
    client.write("b", IMAGES, image=(16, 12))
    assert client.create_stream("c", "u2", image=(16, 12)).image == (16, 12)
    with client.writer("c") as writer:
        for image in IMAGES:
            writer.write(image)
    for name in "abc":
        rows = client.read(name)
        assert rows.image == (16, 12)
        assert rows.samples.tobytes() == IMAGES.tobytes()
    with pytest.raises(MismatchError, match="image shape"):
        client.write("a", IMAGES.ravel(), image=(12, 16))

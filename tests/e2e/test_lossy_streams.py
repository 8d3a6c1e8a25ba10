"""Streams with an error bound, and image shapes."""

import json
import time

import numpy as np
import pytest
from test_durability import alter_catalogue

BOUND = 0.05
LOSSY = f"quantize:abs={BOUND}+default"
ROWS_IN_FRAME = 2**20 // 8
# The second is longer than a frame, and the third leaves rows out.
SPECS = ["diff_rms:window=1000,hop=700", "std:window=200000,hop=60000", "rms:window=50,hop=9000"]
MEASURES = [word for spec in SPECS for word in ("--measure", spec)]
SHAPE = ("--dtype", "f32", "--channels", 2)


def signal(rows, seed=0):
    noise = np.random.default_rng(seed).normal(0, 0.02, (rows, 2))
    return (np.sin(np.arange(rows)[:, None] / [500, 1300]) * [1, 9] + noise).astype("f4")


def spec_of(codec=LOSSY, specs=SPECS):
    return dict(type="SAMPLE_TYPE_F32", channels=[{}, {}], codec=codec, measures={"specs": specs})


def pulled(daemon, stream, *more):
    return np.frombuffer(daemon.cli("pull", stream, *more), "f4").reshape(-1, 2)


def errors(daemon, stream, samples):
    return np.abs(pulled(daemon, stream).astype("f8") - samples)


def by_window(results):
    found = {(r["measure"], r["start"], r["channel"]): r["value"] for r in results}
    assert len(found) == len(results)
    return found


def assert_measured_as_sent(daemon, stream, samples, measures=MEASURES):
    results = daemon.results(stream)
    expected = daemon.cli.json("measure", "-", *SHAPE, *measures, input=samples.tobytes())
    assert by_window(results) == pytest.approx(by_window(expected), rel=1e-9, abs=1e-9)
    assert not any("approximate" in result for result in results)


def inspected(daemon, stream, *more):
    file = daemon.cli("pull", stream, "--format", "hty", *more)
    return daemon.cli.json("inspect", "-", input=file)[0]


def send(call, samples, first, end, rows=20_000, **fields):
    for at in range(first, end, rows):
        call.chunk(1, at, samples[at : min(at + rows, end)], **fields)


def test_the_bound_holds_space_is_saved_and_measures_see_what_was_sent(start_daemon, device):
    daemon = start_daemon(device=device)
    samples = signal(1_500_000)
    daemon.push("lossy", samples, "--codec", LOSSY, *MEASURES)
    daemon.push("twin", samples, *MEASURES)
    assert BOUND / 2 < errors(daemon, "lossy", samples).max() <= BOUND
    assert_measured_as_sent(daemon, "lossy", samples)
    assert by_window(daemon.results("lossy")) == pytest.approx(by_window(daemon.results("twin")))
    lossy, twin = daemon.stream("lossy"), daemon.stream("twin")
    assert lossy["ratio"] > 3 * twin["ratio"]
    assert (lossy["lossy"], twin["lossy"]) == ([{"start": 0, "bound": "abs=0.05"}], [])
    assert json.loads(daemon.get("/api/v1/stream?stream=lossy")[1])["lossy"] == lossy["lossy"]
    assert b"LOSS" in daemon.cli("streams") and b"abs=0.05" in daemon.cli("streams")
    assert b"LOSS" not in daemon.cli("streams", "--match", "twin")
    # The flush kept exact only the rows of the long measure's next window.
    [loss] = inspected(daemon, "lossy")["lossy"]
    assert (loss["bound"], loss["rows"]) == ("abs=0.05", 1_320_000)


@pytest.mark.parametrize("how", ["sleep", "stop", "kill"])
def test_windows_that_span_flushes_and_restarts_are_exact(daemon, how):
    samples = signal(900_000)
    ends = [0, 300, 150_001, 150_050, 460_000, 900_000]
    for first, end in zip(ends, ends[1:], strict=False):
        daemon.push("s", samples[first:end], "--codec", LOSSY, *MEASURES)
        if how != "sleep":
            getattr(daemon, how)()
            daemon.start()
    assert_measured_as_sent(daemon, "s", samples)
    assert BOUND / 2 < errors(daemon, "s", samples).max() <= BOUND


@pytest.mark.parametrize("how", ["stop", "kill"])
def test_a_restart_in_mid_flow_loses_no_row_bookmark_or_result(daemon, connect, how):
    samples = signal(2_000_000)
    token, durable = "", 0
    for end in (180_000, 700_000, 1_500_000, 2_000_000):
        call = connect(daemon).ingest()
        opened = call.open(1, "s", spec=spec_of(), writer_token=token)
        token, first = opened.writer_token, opened.resume_offset
        assert first >= durable
        assert first - 20_000 < opened.bookmark_offset <= first
        for at in range(first - first % 20_000, end, 20_000):
            call.chunk(1, at, samples[at : at + 20_000], bookmark=b"here")
        durable = end if end == len(samples) else end - 60_000
        call.reached(1, durable)
        # Rows that a crash finds unframed stay exact, so one round waits for a lossy frame.
        if end == 700_000:
            call.reached(1, first + ROWS_IN_FRAME, "framed")
        getattr(daemon, how)()
        daemon.start()
    assert_measured_as_sent(daemon, "s", samples)
    assert BOUND / 2 < errors(daemon, "s", samples).max() <= BOUND


def test_rows_are_durable_and_exact_until_their_window_is_measured(daemon, api):
    samples = signal(500_000)
    call = api.ingest()
    call.open(1, "s", spec=spec_of(specs=["std:window=400000"]))
    send(call, samples, 0, 399_999)
    call.reached(1, 399_999)
    assert daemon.stream("s")["framed"] == 0
    assert api.samples("s") == samples[:399_999].tobytes()
    send(call, samples, 399_999, 500_000)
    call.reached(1, 3 * ROWS_IN_FRAME, "framed")
    off = errors(daemon, "s", samples)
    assert 0 < off.max() <= BOUND and not off[3 * ROWS_IN_FRAME :].any()


def test_breaks_settle_the_rows_of_windows_that_they_cut_off(daemon, api):
    samples = signal(400_000)
    call = api.ingest()
    call.open(1, "s", spec=spec_of(specs=["std:window=150000"]))
    for at in range(0, 400_000, 100_000):
        call.chunk(1, at, samples[at : at + 100_000], breaks=[at] if at else [])
    call.reached(1, 2 * ROWS_IN_FRAME, "framed")
    daemon.restart()
    assert daemon.results("s") == []
    assert inspected(daemon, "s")["lossy"][0]["rows"] == 300_000


def test_an_old_frame_takes_only_settled_rows_until_the_stream_is_idle(start_daemon, connect):
    daemon = start_daemon(config="store: {frame_age: 500ms}")
    samples = signal(100_000)
    call = connect(daemon).ingest()
    call.open(1, "s", spec=spec_of(specs=["std:window=1000"]))
    call.chunk(1, 0, samples[:5500])
    sent = 5500
    while not (framed := daemon.stream("s")["framed"]):
        call.chunk(1, sent, samples[sent : sent + 1])
        sent += 1
        time.sleep(0.02)
    assert framed == 5000
    call.reached(1, sent, "framed")
    assert inspected(daemon, "s")["lossy"] == [{"bound": "abs=0.05", "rows": 5000, "frames": 1}]


def test_many_lossy_streams_get_through_a_small_pool(start_daemon):
    daemon = start_daemon(config="memory: {pool: 16MiB}")
    samples = signal(600_000)
    (file := daemon.data.parent / "rows.raw").write_bytes(samples.tobytes())
    measures = ["--measure", "std:window=100000,hop=30000"]
    pushes = [
        daemon.cli.spawn("push", f"s{n}", file, *SHAPE, "--codec", LOSSY, *measures)
        for n in range(10)
    ]
    for n, push in enumerate(pushes):
        assert push.wait(100) == 0, push.stderr.read()
        assert inspected(daemon, f"s{n}")["lossy"][0]["rows"] > 400_000
    assert_measured_as_sent(daemon, "s0", samples, measures)


def test_a_change_of_codec_applies_from_the_next_row(daemon, connect):
    samples = signal(1_200_000)
    codecs = ["default", LOSSY, "quantize:abs=0.5/0", "fast"]
    token = ""
    for n, codec in enumerate(codecs):
        api = connect(daemon)
        call = api.ingest()
        token = call.open(1, "s", spec=spec_of(codec), writer_token=token).writer_token
        send(call, samples, n * 300_000, (n + 1) * 300_000)
        call.reached(1, (n + 1) * 300_000)
        api.UpdateStream(name="s", codec=codecs[min(n + 1, 3)])
        if codec == LOSSY:
            call.reached(1, (n + 1) * 300_000, "framed")
        if n % 2 == 0:
            daemon.kill()
            daemon.start()
    off = errors(daemon, "s", samples).reshape(4, -1, 2).max(axis=1)
    assert not off[0].any() and not off[3].any()
    assert BOUND / 2 < off[1].max() <= BOUND
    assert off[2, 0] <= 0.5 and off[2, 1] == 0
    assert_measured_as_sent(daemon, "s", samples)
    assert daemon.stream("s")["lossy"] == [
        {"start": 300_000, "end": 600_000, "bound": "abs=0.05"},
        {"start": 600_000, "end": 900_000, "bound": "abs=0.5/0"},
    ]
    assert b"abs=0.5/0@600000..900000,+1" in daemon.cli("streams")


def test_a_stream_has_only_so_many_bounds(daemon, api):
    call = api.ingest()
    call.open(1, "s", spec=spec_of("quantize:abs=1", ["none"]))
    for row in range(256):
        api.UpdateStream(name="s", codec=f"quantize:abs={row + 2}")
        call.chunk(1, row, signal(1))
        call.reached(1, row + 1, "accepted")
    assert "256 ranges" in daemon.cli.fails(1, "streams", "update", "s", "--codec", LOSSY)
    assert len(api.UpdateStream(name="s", codec="fast").stream.lossy) == 256


@pytest.mark.parametrize("codec", [LOSSY, "quantize:rel=0.01"])
def test_a_resend_and_a_resume_match_within_the_bound(daemon, api, codec):
    samples = signal(400_000)
    samples[299_000] = np.nan, -np.inf
    daemon.push("s", samples[:300_000], "--codec", codec, "--measure", "std:window=1000")
    assert (pulled(daemon, "s", "--from", 299_500) != samples[299_500:300_000]).any()
    wrong = {}
    for row, value in [(200_000, samples[200_000, 0] + 0.2), (299_000, 0), (299_999, np.inf)]:
        wrong[row] = samples.copy()
        wrong[row][row, 0] = value

    call = api.ingest()
    for row, changed in wrong.items():
        call.open(1, "s")
        call.chunk(1, row - 50, changed[row - 50 : row + 1])
        assert f"CONFLICT: stream 's': the resend of row {row} " in call.error(1)
    call.open(1, "s")
    send(call, samples, 0, 300_001)
    call.reached(1, 300_001)
    call.finish()

    resume = ("push", "s", "-", *SHAPE, "--resume")
    for row, changed in wrong.items():
        assert f"row {row} " in daemon.cli.fails(1, *resume, input=changed.tobytes())
    daemon.cli(*resume, input=samples.tobytes())
    assert daemon.stream("s")["rows"] == 400_000


def test_what_is_computed_from_lossy_rows_is_marked(daemon):
    samples = signal(30_000)
    for part, codec in zip(np.split(samples, 3), ["default", LOSSY, "default"], strict=True):
        daemon.push("s", part, "--codec", codec, "--measure", "std:window=1000")
    late = "diff_rms:window=1500,as=late"
    daemon.cli("streams", "update", "s", "--measure", late, "--keep-measures", "--backfill")
    daemon.results("s")
    daemon.restart()
    marked = {(r["measure"], r["start"]) for r in daemon.results("s") if r.get("approximate")}
    assert marked == {("late", start) for start in range(9000, 20_000, 1500)}
    assert b"(approximate)" in daemon.cli("watch", "s", "--no-follow")
    assert b"approximate" in daemon.cli.run("watch", "s", "--no-follow", "--format", "csv").stderr

    def is_marked(*more):
        points = daemon.cli.json("query", "s", *more)
        assert points
        return any(point.get("approximate") for point in points)

    for what in (["--samples"], ["--measure", "late"], ["--try", "rms:window=100"]):
        assert is_marked(*what, "--from", 12_000, "--to", 14_000)
        assert is_marked(*what, "--step", 30_000)
        assert not is_marked(*what, "--to", 7000)
        assert not is_marked(*what, "--from", 21_000, "--points", 5)
    assert not is_marked("--measure", "std")
    assert b"approximate" in daemon.cli.run("query", "s", "--points", 3).stderr
    series = json.loads(daemon.get("/api/v1/query?stream=s&measure=*&points=3")[1])["series"]
    assert [each.get("approximate") for each in series] == [None, True]


@pytest.mark.skipif("config.getoption('jetstream')", reason="it reaches into a data folder")
def test_results_that_damage_took_come_back_marked_and_a_repair_finds_the_bounds(daemon):
    for part in np.split(signal(20_000), 2):
        daemon.push("s", part, "--codec", LOSSY, "--measure", "std:window=1000")
    daemon.stop()
    alter_catalogue(daemon, "UPDATE results SET body = x'00' WHERE last_start >= 10000")
    daemon.start()
    daemon.push("s", signal(2000))
    daemon.restart()
    marked = {r["start"] for r in daemon.results("s") if r.get("approximate")}
    assert marked == set(range(10_000, 20_000, 1000))

    daemon.stop()
    for copy in (daemon.data / "ledger").iterdir():
        copy.unlink()
    daemon.cli.run("check", "--data-dir", daemon.data, "--repair")
    daemon.start()
    assert daemon.stream("s")["lossy"] == [{"start": 0, "end": 22_000, "bound": "abs=0.05"}]


def test_a_file_of_lossy_rows_records_their_loss_and_adds_none(daemon):
    samples = signal(300_000)
    daemon.push("s", samples, "--codec", "quantize:abs=0.05/0.5", "--measure", "none")
    cut = ("--from", 1000, "--to", 290_000)
    file = daemon.cli("pull", "s", *cut, "--format", "hty")
    assert daemon.cli("decompress", "-", input=file) == daemon.cli("pull", "s", *cut)
    again = daemon.cli("decompress", "-", "--format", "hty", input=file)
    for each in (file, again):
        [loss] = daemon.cli.json("inspect", "-", input=each)[0]["lossy"]
        assert (loss["bound"], loss["rows"]) == ("abs=0.05/0.5", 289_000)
    assert b"abs=0.05/0.5: 289000 rows in 3 frames" in daemon.cli("inspect", "-", input=file)
    assert inspected(daemon, "s", "--columns", 1)["lossy"][0]["bound"] == "abs=0.5"


def test_rows_cut_from_a_frame_have_a_bound_that_holds_for_them(daemon):
    samples = signal(100_000)
    daemon.push("s", samples, "--codec", "quantize:rel=0.01", "--measure", "none")
    assert inspected(daemon, "s")["lossy"][0]["bound"] == "rel=0.01"
    [loss] = inspected(daemon, "s", "--from", 700, "--to", 860)["lossy"]
    bounds = [float(bound) for bound in loss["bound"].removeprefix("abs=").split("/")]
    assert bounds == pytest.approx(0.01 * np.ptp(samples, axis=0), rel=0.05)
    assert (errors(daemon, "s", samples).max(axis=0) <= bounds).all()


def test_a_follower_that_falls_behind_is_told_of_a_bound_set_since(daemon, api):
    samples = signal(8_000_000)
    daemon.push("s", samples[:1000], "--measure", "none")
    replies = api.Read(stream="s", channels=[1], follow=True, end={"offset": len(samples)})
    assert not next(replies).stream.lossy
    daemon.push("s", samples[1000:], "--codec", "quantize:abs=0.5/0.1+fast")
    bounds = []
    for rows in (reply.rows for reply in replies):
        sent = samples[rows.first_offset :][: rows.count, 1].astype("f8")
        bounds += rows.error_bounds or [0]
        assert np.abs(np.frombuffer(rows.samples, "f4") - sent).max() <= bounds[-1]
    assert (bounds[0], bounds[-1]) == (0, 0.1)


def test_lossy_rows_as_input_bring_a_note(daemon, tmp_path):
    for name, codec in (("lossy", LOSSY), ("exact", "default")):
        daemon.push(name, signal(5000), "--codec", codec, "--measure", "none")
        daemon.cli("pull", name, "-o", file := tmp_path / f"{name}.hty")
        for command in (
            ("compress", file, "-o", "-"),
            ("measure", file),
            ("push", f"copy/{name}", file),
            ("distance", f"stream:{name}", "stream:" + name),
        ):
            done = daemon.cli.run(*command)
            assert done.returncode == 0
            assert (b"stored with loss" in done.stderr) == (name == "lossy"), command


@pytest.mark.parametrize("shape", [(12, 16), (5, 12, 16), (2, 3, 12, 16, 3)])
def test_an_array_of_images_gives_a_row_for_each_pixel(hartley, tmp_path, shape):
    images = np.random.default_rng(0).integers(0, 99, shape).astype("u2")
    np.save(path := tmp_path / "a.npy", images)
    file = hartley("compress", path, "--image", "16x12", "--codec", "spatial", "-o", "-")
    assert hartley("decompress", "-", input=file) == images.tobytes()
    assert len(hartley.json("inspect", "-", input=file)[0]["channels"]) == 1 + 2 * (shape[-1] == 3)
    assert "height and the width" in hartley.fails(
        2, "compress", path, "--image", "12x16", "-o", "-"
    )


def test_with_no_store_frames_wait_for_no_window(start_daemon, connect):
    daemon = start_daemon(config="store: {backend: none}")
    call = connect(daemon).ingest()
    call.open(1, "s", spec=spec_of(specs=["std:window=400000"]))
    send(call, signal(300_000), 0, 300_000)
    call.reached(1, 2 * ROWS_IN_FRAME, "framed")
    assert daemon.stream("s")["ratio"] > 8


def test_an_image_shape_stays_with_its_rows(daemon):
    pixels = np.random.default_rng(0).integers(0, 99, (30 * 160 * 120, 1)).astype("u2")
    shape = {"width": 160, "height": 120}
    daemon.push("s", pixels, "--image", "160x120", "--codec", "spatial+rans")
    daemon.restart()
    assert daemon.stream("s")["image"] == shape
    assert json.loads(daemon.get("/api/v1/streams")[1])["streams"][0]["image"] == shape
    assert b"160x120" in daemon.cli("streams")

    file = daemon.cli("pull", "s", "--format", "hty")
    raw = ("-", "--dtype", "u16", "--image", "160x120", "-o", "-")
    for each in (file, daemon.cli("compress", *raw, input=pixels.tobytes())):
        again = daemon.cli("decompress", "-", "--format", "hty", input=each)
        assert daemon.cli.json("inspect", "-", input=again)[0]["image"] == shape
    assert b"images of 160x120" in daemon.cli("inspect", "-", input=file)
    daemon.cli("push", "copy", "-", input=file)
    assert daemon.stream("copy")["image"] == shape
    assert daemon.cli("pull", "copy") == pixels.tobytes()

    daemon.cli("streams", "create", "other", "--dtype", "u16", "--image", "120x160")
    assert "image shape is fixed" in daemon.cli.fails(1, "push", "other", "-", input=file)
    assert "drop --image" in daemon.cli.fails(2, "push", "s", "-", "--image", "8x8", input=file)
    assert "65535" in daemon.cli.fails(
        2, "streams", "create", "x", "--dtype", "u8", "--image", "1x70000"
    )


def test_a_codec_that_does_not_suit_the_rows_is_refused(start_daemon):
    daemon = start_daemon(config="streams: [{match: 'cam/*', codec: spatial+rans}]")
    create = ("streams", "create", "cam/a", "--dtype", "u16")
    assert "configuration gives it the codec" in daemon.cli.fails(2, *create)
    daemon.cli(*create, "--image", "4x4")
    three = ("--codec", "quantize:abs=1/2/3")
    assert "3 bounds for 1 channel" in daemon.cli.fails(2, "streams", "update", "cam/a", *three)
    assert "3 bounds for 2" in daemon.cli.fails(
        2, "compress", "-", *SHAPE, "-o", "-", *three, input=bytes(8)
    )
    assert daemon.stream("cam/a")["lossy"] == []

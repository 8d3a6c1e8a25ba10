"""The command line: files in and out, ranges, and errors."""

import csv
import io
import json
import subprocess
import wave

import numpy as np
import pytest
from harness import wait_for, walk

TABLE = b"timestamp,Speed (m/s),=cmd\n2024-03-01 10:00:00,1.5,2\n2024-03-01 10:00:01.25,,-0\n"


def write_wav(path, width, data):
    with wave.open(str(path), "wb") as file:
        file.setparams((2, width, 8000, 0, "NONE", ""))
        file.writeframes(data)


@pytest.mark.parametrize("width, dtype", [(1, "u8"), (2, "i16"), (3, "i32"), (4, "i32")])
def test_wav_keeps_its_samples_and_rate(daemon, tmp_path, width, dtype):
    data = np.random.default_rng(width).bytes(width * 2 * 9001)
    write_wav(tmp_path / "in.wav", width, data)
    daemon.cli("push", "file", tmp_path / "in.wav")
    daemon.cli("push", "pipe", "-", input=(tmp_path / "in.wav").read_bytes())
    assert (daemon.stream("file")["type"], daemon.stream("file")["rate"]) == (dtype, 8000)
    assert daemon.cli("pull", "file") == daemon.cli("pull", "pipe")
    if width == 3:
        values = [
            int.from_bytes(data[i : i + 3], "little", signed=True) for i in range(0, len(data), 3)
        ]
        assert np.frombuffer(daemon.cli("pull", "file"), "<i4").tolist() == values
    daemon.cli("pull", "file", "-o", tmp_path / "out.wav")
    with wave.open(str(tmp_path / "out.wav")) as file:
        assert (file.getframerate(), file.readframes(10_000)) == (8000, data)


def test_a_table_keeps_its_times_names_and_units(daemon):
    daemon.cli("push", "t", "-", "--timezone", "Europe/Paris", input=TABLE)
    assert daemon.stream("t")["channels"][0] == {
        "name": "Speed",
        "unit": "m/s",
        "gain": 1,
        "zero": 0,
    }
    text = daemon.cli("pull", "t", "--format", "csv")
    assert (
        text
        == b"time,Speed (m/s),'=cmd\n2024-03-01T09:00:00Z,1.5,2\n2024-03-01T09:00:01.250Z,nan,-0\n"
    )
    daemon.cli("push", "t", "-", input=text)
    later = daemon.cli(
        "pull", "t", "--from", "2024-03-01T04:00:01", "--timezone=-05:00", "--columns", "1"
    )
    assert later == np.array([-0.0, -0.0]).tobytes()


def test_ranges(daemon):
    samples = np.arange(1000, dtype="<u2")[:, None]
    daemon.push("s", samples, "--rate", 100, "--start", "2020-01-01T00:00:00Z", "--window", "2s")

    def pulled(*more):
        return np.frombuffer(daemon.cli("pull", "s", *more), "<u2").tolist()

    assert pulled("--from", 997) == [997, 998, 999]
    assert pulled("--from", "+1.5s", "--to", "+1530ms") == [150, 151, 152]
    assert pulled("--from", 98, "--to", "2020-01-01T01:00:01+01:00") == [98, 99]
    assert pulled("--from", "now-1h") == pulled("--from", 5000) == []
    times = [r["time"] for r in daemon.results("s", "--from", "+5s")]
    assert times == ["2020-01-01T00:00:06Z", "2020-01-01T00:00:08Z"]
    assert "ends before it starts" in daemon.cli.fails(2, "pull", "s", "--from", 5, "--to", 4)

    part = daemon.cli("pull", "s", "--from", 500, "--format", "hty")
    daemon.cli("push", "copy", "-", input=part)
    assert (
        daemon.cli("pull", "copy", "--format", "csv").splitlines()[1] == b"2020-01-01T00:00:05Z,500"
    )


def test_streams_create_update_and_list(start_daemon):
    daemon = start_daemon(
        config="streams: [{match: 'rig/*', window: 2s, codec: raw, measures: [shannon]}]"
    )
    daemon.cli("streams", "create", "rig/a", "--dtype", "f32", "--names", "x,y", "--rate", 50)
    assert "exists" in daemon.cli.fails(
        1, "streams", "create", "rig/a", "--dtype", "u8", "--rate", 1
    )
    before = daemon.stream("rig/a")
    assert before["codec"] == "raw" and "window=100," in before["measures"][0]["spec"]
    daemon.push("rig/a", walk("f32", 250, 2))
    daemon.cli("streams", "update", "rig/a", "--measure", "shannon:as=h", "--label", "site=a b")
    daemon.push("rig/a", walk("f32", 250, 2), "--codec", "default")
    daemon.restart()
    assert daemon.stream("rig/a")["labels"] == {"site": "a b"}
    found = [
        (r["measure"] == "h", r["start"]) for r in daemon.results("rig/a") if r["channel"] == 0
    ]
    assert found == [(False, 0), (False, 100), (True, 300), (True, 400)]
    assert daemon.cli("streams").splitlines()[1].split()[:3] == [b"rig/a", b"f32", b"2"]


def test_a_pipe_is_measured_as_it_flows(daemon, hartley):
    measure = ("-", "--dtype", "u8", "--window", 2)
    daemon.cli("streams", "create", "s", "--dtype", "u8", "--window", 2)
    push = daemon.cli.spawn("push", "s", *measure, stdin=subprocess.PIPE)
    watch = daemon.cli.spawn("watch", "s", "--format", "json", stdout=subprocess.PIPE)
    offline = hartley.spawn(
        "measure", *measure, "--format", "json", stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )
    try:
        for into, out in [(push, watch), (offline, offline)]:
            into.stdin.write(b"ab")
            into.stdin.flush()
            assert json.loads(out.stdout.readline())["value"] == 1
    finally:
        for process in (push, watch, offline):
            process.kill()


def test_measure_formats_and_hints(hartley):
    done = hartley.run(
        "measure", "-", "--measure", "shannon", "shannon:nan=omit", "--format", "csv", input=TABLE
    )
    rows = list(csv.DictReader(io.StringIO(done.stdout.decode())))
    assert [row["value"] for row in rows] == ["nan", "1", "0", "1"]
    assert "nan=omit" in rows[0]["reason"] and rows[1]["channel_name"] == "'=cmd"
    assert done.stderr.count(b"saturated") == 1


@pytest.mark.parametrize(
    "status, arguments, data, expected",
    [
        (
            1,
            "push s - --dtype f32",
            bytes(8),
            "the stream holds i16 x 1, no clock, but the input is f32",
        ),
        (1, "push s - --dtype i16", b"1", "torn row"),
        (1, "push t - --dtype f64 --channels 9 --window 16777216", b"", "too large to hold"),
        (2, "push t - --dtype u8 --window 16777217", b"", "must be from 1 to 16777216"),
        (2, "push ../t - --dtype u8", b"", "not a valid stream name"),
        (2, "push t - --dtype u8 --measure shanon", b"", "shannon"),
        (2, "push t - --dtype i17", b"", "unknown sample type 'i17'"),
        (2, "push t -", b"\x00\x01\x02\x03", "give --dtype"),
        (1, "push t missing.csv", b"", "cannot open missing.csv"),
        (1, "pull t", b"", "there is no stream 't'"),
        (2, "pull s --from now-1h", b"", "has no clock"),
        (2, "pull s --from yesterday", b"", "neither an offset nor a time"),
        (2, "pull s --format wav", b"", "WAV needs a rate"),
        (2, "measure - --dtype u8 --window 2s", b"", "needs a rate"),
        (2, "measure - --dtype u8", bytes(2**24 + 1), "--window"),
        (1, "measure -", b"a,b\n1,2\n3,x\n", "line 3, column 2 'b': 'x' is not a number"),
        (2, "psuh", b"", "push"),
        (2, "pull", b"", "STREAM is required"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_errors_name_their_cause_and_change_nothing(daemon, status, arguments, data, expected):
    daemon.push("s", walk("i16", 5))
    assert expected in daemon.cli.fails(status, *arguments.split(), input=data)
    assert [(s["name"], s["rows"]) for s in daemon.cli.json("streams")] == [("s", 5)]


def test_no_daemon_is_a_prompt_error_and_the_next_server_is_tried(daemon, hartley, tmp_path):
    absent = f"unix:{tmp_path}/absent"
    assert "start 'hartley serve'" in hartley.fails(
        1, "push", "s", "-", "--server", absent, input=b"1\n"
    )
    hartley("push", "s", "-", "--server", f"{absent},{daemon.address}", input=b"1\n")
    assert daemon.stream("s")["rows"] == 1


@pytest.mark.parametrize("damage", ["flip", "cut", "cut at a frame", "header", "append"])
def test_a_damaged_file_is_named_and_leaves_no_output(hartley, tmp_path, damage):
    data = hartley(
        "compress", "-", "--dtype", "i16", "-o", "-", input=walk("i16", 600_000).tobytes()
    )
    middle = len(data) // 2
    path = tmp_path / "x.hty"
    path.write_bytes(
        {
            "flip": data[:middle] + bytes([data[middle] ^ 4]) + data[middle + 1 :],
            "cut": data[:middle],
            "cut at a frame": data[: data.rindex(b"\xf8HTF")],
            "header": data[:10] + b"\x09" + data[11:],
            "append": data + b"x",
        }[damage]
    )
    for command in (
        ["decompress", path, "-o", tmp_path / "out"],
        ["inspect", path],
        ["measure", path],
    ):
        message = hartley.fails(1, *command)
        assert "x.hty" in message and ("damaged" in message or "cut short" in message)
    assert list(tmp_path.iterdir()) == [path]


def test_outputs_need_force_and_vanish_on_interrupt(hartley, tmp_path):
    out = tmp_path / "t.hty"
    hartley("compress", "-", "-o", out, input=TABLE)
    assert "--force" in hartley.fails(1, "compress", "-", "-o", out, input=b"1\n")
    (facts,) = hartley.json("inspect", out)
    assert (facts["rows"], facts["clock"], facts["stored_bytes"]) == (
        2,
        "timestamps",
        out.stat().st_size,
    )

    running = hartley.spawn(
        "compress", "-", "--dtype", "u8", "-o", out, "--force", stdin=subprocess.PIPE
    )
    running.stdin.write(bytes(4 << 20))
    wait_for(lambda: len(list(tmp_path.iterdir())) == 2)
    running.terminate()
    running.wait()
    assert list(tmp_path.iterdir()) == [out] and hartley.json("inspect", out) == [facts]


def test_times_from_the_epoch_and_from_an_unknown_start_do_not_mix(daemon):
    raw = ("push", "s", "-", "--dtype", "u8", "--rate", 10)
    daemon.cli(*raw, input=b"abc")
    assert "an unknown start" in daemon.cli.fails(1, *raw, "--start", "now", input=b"def")
    assert daemon.cli("pull", "s") == b"abc"


def test_a_piped_table_is_not_taken_for_samples(hartley):
    table = b"a,b\n1,2\n3,4\n"
    compress = ("compress", "-", "--dtype", "i16", "-o", "-")
    assert "--input-format" in hartley.fails(2, *compress, input=table)
    packed = hartley(*compress, "--input-format", "csv", input=table)
    assert hartley("decompress", "-", input=packed) == np.array([1, 2, 3, 4], "<i2").tobytes()


def test_blank_lines_are_missing_values_only_on_request(hartley):
    table = b"\nv\n1\n\n\n3\n"
    packed = hartley("compress", "-", "-o", "-", input=table)
    assert hartley("decompress", "-", "--format", "csv", input=packed) == b"v\n1\n3\n"
    packed = hartley("compress", "-", "-o", "-", "--missing", "", input=table)
    assert hartley("decompress", "-", "--format", "csv", input=packed).split() == [
        *(b"v", b"1", b"nan", b"nan", b"3")
    ]


@pytest.mark.parametrize(("length", "warning"), [(0, "counts no samples"), (9000, "cut short")])
def test_a_wav_with_a_wrong_length_is_read_to_its_end(hartley, tmp_path, length, warning):
    samples = walk("i16", 2000).tobytes()
    packed = hartley("compress", "-", "--dtype", "i16", "--rate", 100, "-o", "-", input=samples)
    hartley("decompress", "-", "-o", tmp_path / "a.wav", input=packed)
    head = (tmp_path / "a.wav").read_bytes()[: -len(samples) - 4]
    (tmp_path / "a.wav").write_bytes(head + length.to_bytes(4, "little") + samples)
    done = hartley.run("compress", tmp_path / "a.wav", "-o", "-")
    assert warning in done.stderr.decode()
    assert hartley("decompress", "-", input=done.stdout) == samples


def test_a_refused_resume_changes_nothing(daemon):
    live = daemon.cli.spawn("push", "s", "-", "--dtype", "u8", stdin=subprocess.PIPE)
    live.stdin.write(b"abc")
    live.stdin.flush()
    wait_for(lambda: (daemon.stream("s") or {}).get("durable") == 3)
    resume = ("push", "s", "-", "--dtype", "u8", "--resume", "--codec", "raw")
    assert "differs" in daemon.cli.fails(1, *resume, input=b"abx")
    live.communicate(b"def", timeout=60)
    assert (live.returncode, daemon.stream("s")["codec"]) == (0, "default")
    assert daemon.cli("pull", "s") == b"abcdef"


def test_a_file_with_missing_rows_is_measured_around_them(daemon, hartley):
    table = "t (s),x\n" + "".join(f"{t},{t}\n" for t in (0, 1, 2, 9, 0, 1))
    daemon.cli("push", "s", "-", input=table.encode())
    packed = daemon.cli("pull", "s", "--to", "+5s", "--format", "hty")
    results = hartley.json("measure", "-", "shannon", "--window", 2, input=packed)
    assert [r["start"] for r in results] == [0, 4]
    assert hartley.json("inspect", "-", input=packed)[0]["missing_rows"] == 1
    assert "unknown start" in daemon.cli.fails(2, "pull", "s", "--from", "now-1h")


def test_the_whole_frames_of_a_cut_file_can_be_taken(hartley):
    data = walk("u8", 3 * 2**20).tobytes()
    cut = hartley("compress", "-", "--dtype", "u8", "-o", "-", input=data)[:-100]
    assert hartley("decompress", "-", "--skip-gaps", input=cut) == data[: 2**21]


def test_a_stream_can_count_from_an_unknown_start(daemon):
    daemon.cli("streams", "create", "s", "--dtype", "u8", "--rate", 2, "--relative")
    daemon.cli("push", "s", "-", "--dtype", "u8", input=b"ab")
    assert daemon.cli("pull", "s", "--format", "csv") == b"time (s),ch0\n0,97\n0.500,98\n"

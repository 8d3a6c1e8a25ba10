"""The codec designer, in a real Chromium, and the routes behind it."""

# ruff: noqa: F811

import gzip
import json
from urllib.parse import urlencode

import numpy as np
import pytest
from harness import entropy, wait_for, walk
from test_append import post
from test_cluster import owner_of, start_three
from test_explore import LOG, wave
from test_page import HOSTILE, browser, expect, visit  # noqa: F401

LOSSY = "quantize:rel=0.001+wavelet97+default"


def upload(daemon, body, headers=None, **parameters):
    return post(daemon, body, f"/api/v1/design/file?{urlencode(parameters)}", **headers or {})[:2]


def design(daemon, **parameters):
    status, text = daemon.get(f"/api/v1/design?{urlencode(parameters)}")
    assert status == 200, text
    return json.loads(text)


def set_codec(daemon, stream, codec, **headers):
    query = urlencode({"stream": stream, "codec": codec})
    return post(daemon, None, f"/api/v1/codec?{query}", **headers)[:2]


class Panel:
    def __init__(self, tab, letter="A"):
        self.all = tab.region(f"Design {letter}")
        self.spec = self.all.get_by_label("SPEC", exact=True)
        self.stages = self.all.get_by_role("listitem").get_by_role("heading")

    def button(self, name):
        return self.all.get_by_role("button", name=name, exact=True)

    def stage(self, name):
        return self.all.get_by_role("listitem", name=name, exact=True)

    def figure(self, name):
        return self.all.get_by_role("group", name=name).locator(".value")

    def add(self, name):
        self.all.get_by_label("Stage to add").select_option(name)
        self.button("Add stage").click()

    def expect_size_of(self, packed):
        expect(self.all).to_have_attribute("aria-busy", "false")
        expect(self.figure("Size")).to_have_text(f"{len(packed):,} B")


def is_drawn(canvas):
    return canvas.evaluate(
        """(canvas) => {
          const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
          copy.drawImage(canvas, 0, 0);
          return new Set(copy.getImageData(0, 0, canvas.width, canvas.height).data).size > 4;
        }"""
    )


def test_the_size_of_an_upload_is_that_of_compress(daemon, hartley, visit, tmp_path):
    tab = visit(daemon)
    tab.get_by_role("link", name="The codec designer").click()
    panel = Panel(tab)
    rows = [f"{n * n},{x:.3f},{y:.3f}\n" for n, (x, y) in enumerate(wave(3000))]
    (tmp_path / "table.csv").write_text("time,x,y\n" + "".join(rows))
    # It takes several frames.
    np.save(tmp_path / "wave.npy", wave(300_000))
    (tmp_path / "pump.log").write_bytes(LOG)
    for name, options, spec in [
        ("table.csv", (), "decimal+lpc+rans"),
        ("wave.npy", (), LOSSY),
        ("pump.log", ("--dtype", "u8"), "bwt+mtf+rle+huffman"),
    ]:
        tab.get_by_label("Choose a file").set_input_files(tmp_path / name)
        expect(tab.region("Input")).to_contain_text(name)
        panel.spec.fill(spec)
        panel.expect_size_of(hartley("compress", tmp_path / name, *options, "--codec", spec, "-o-"))
        expect(panel.stages).to_have_text([stage.split(":")[0] for stage in spec.split("+")])
        expect(panel.figure("Largest error")).to_contain_text("%" if spec == LOSSY else "0")
        expect(tab.region("Decoded")).to_have_count(int(spec == LOSSY))
        wait_for(lambda: all(map(is_drawn, panel.all.get_by_role("img").all())))
    bits = f"{entropy(np.frombuffer(LOG, np.uint8)):.2f}"
    expect(tab.region("Input").locator(".entropy")).to_have_text(bits)
    assert float(panel.stage("mtf").locator(".entropy").inner_text()) < float(bits) / 2
    expect(panel.button("Apply to stream")).to_be_hidden()

    tab.expected = ("400",)
    images = tmp_path / "camera.bin"
    np.add.outer(np.arange(72) % 24 * 9, np.arange(32) ** 2).astype("<u2").tofile(images)
    tab.get_by_label("Choose a file").set_input_files(images)
    expect(tab.region("Input").get_by_role("alert")).to_contain_text("give --dtype")
    tab.get_by_label("--dtype").select_option("u16")
    tab.get_by_label("--image").fill("32x24")
    panel.spec.fill("spatial")
    shape = ("--dtype", "u16", "--image", "32x24")
    panel.expect_size_of(hartley("compress", images, *shape, "--codec", "spatial", "-o-"))
    expect(panel.stages).to_have_text(["spatial", "rans"])
    picture = tab.region("Input").get_by_role("img", name="Image")
    expect(picture).to_have_attribute("width", "32")
    assert is_drawn(picture)


def test_stages_are_edited_compared_and_kept_in_the_url(daemon, hartley, visit):
    daemon.push("rig/a", walk("i16", 9000, 2), "--rate", 1000, "--codec", "delta+huffman")
    tab = visit(daemon, "stream=rig/a&from=1000&to=6000", permissions=["clipboard-read"])
    expect(tab.range).to_contain_text("· 5 s")
    tab.get_by_role("link", name="Design a codec").click()
    first = Panel(tab)
    expect(tab.region("Input")).to_contain_text("rows 1,000 to 6,000")

    first.add("lpc")
    first.add("quantize")
    first.stage("quantize").get_by_label("Kind of bound").select_option("abs")
    first.stage("quantize").get_by_label("Bound", exact=True).fill("2")
    expect(first.spec).to_have_value("quantize:abs=2+delta+lpc+huffman")
    first.button("Move lpc up").press("Enter")
    expect(first.stage("delta").get_by_role("alert")).to_contain_text("delta cannot follow lpc")
    expect(first.button("Move lpc up")).to_be_focused()
    expect(first.figure("Size")).to_have_text("–")
    first.stage("delta").get_by_role("heading").drag_to(first.stage("lpc"))
    expect(first.stages).to_have_text(["quantize", "delta", "lpc", "huffman"])
    first.button("Remove lpc").click()
    expect(first.all.get_by_role("alert")).to_have_count(0)
    first.button("Copy SPEC").click()
    assert tab.evaluate("navigator.clipboard.readText()") == "quantize:abs=2+delta+huffman"

    first.button("Compare").click()
    second = Panel(tab, "B")
    second.all.get_by_label("Start from").select_option("fast")
    tab.get_by_role("combobox", name="Channel").select_option("1")
    wait_for(lambda: (tab.state().get("versus"), tab.state().get("channel")) == (["fast"], ["1"]))
    tab.reload()
    expect(second.all).to_contain_text("over A")
    rows = daemon.cli("pull", "rig/a", "--from", 1000, "--to", 6000, "--format", "hty")
    for panel, spec in [(first, "quantize:abs=2+delta+huffman"), (second, "fast")]:
        panel.expect_size_of(hartley("compress", "-", "--codec", spec, "-o-", input=rows))
    tab.set_viewport_size({"width": 360, "height": 800})
    assert not tab.overflows()
    second.button("Close").click()
    wait_for(lambda: "versus" not in tab.state())


def test_an_added_stage_leaves_a_chain_that_runs(daemon, visit):
    daemon.push("rig/a", wave(200))
    panel = Panel(visit(daemon, "design=fast&stream=rig/a"))
    for start, added, expected in [
        ("decimal+delta+rans", "quantize", "quantize:rel=0.001+delta+rans"),
        ("quantize:rel=0.01+max", "decimal", "decimal+rans"),
        ("quantize:rel=0.01+max", "quantize", "quantize:rel=0.01+max"),
        ("decimal+dct+delta+rans", "max", "dct+max"),
    ]:
        panel.spec.fill(start)
        expect(panel.stages).to_have_count(start.count("+") + 1)
        panel.add(added)
        expect(panel.spec).to_have_value(expected)


def test_a_lossy_design_is_applied_only_once_confirmed(daemon, visit):
    daemon.push("rig/a", wave(2000))
    tab = visit(daemon, "design=fast&stream=rig/a")
    panel = Panel(tab)
    panel.button("Apply to stream").click()
    expect(tab.get_by_text("Its codec is fast.")).to_be_visible()

    panel.spec.fill(LOSSY)
    panel.button("Apply to stream").click()
    expect(tab.get_by_role("dialog")).to_contain_text("0.001 of its channel's range")
    tab.keyboard.press("Enter")
    panel.button("Apply to stream").click()
    assert daemon.stream("rig/a")["codec"] == "fast"
    tab.button("Apply with loss").click()
    expect(panel.all.get_by_role("status")).to_contain_text("Applied to rig/a")
    assert daemon.stream("rig/a")["codec"] == LOSSY
    daemon.push("rig/a", wave(2000))
    tab.get_by_role("link", name="rig/a").click()
    expect(tab.get_by_text("Stored with loss: rows 2,000 on, within rel=0.001.")).to_be_visible()


def test_each_route_needs_its_right(start_daemon, visit, tmp_path):
    rights = {"read": ["rig/*"], "write": ["*"], "admin": ["*"]}
    tokens = [{"name": r, "token": f"the-secret-to-{r}", r: names} for r, names in rights.items()]
    (tmp_path / "tokens").write_text(json.dumps(tokens))
    daemon = start_daemon(config=f"access: {{tokens: {tmp_path}/tokens}}")
    daemon.cli.environment["HARTLEY_TOKEN"] = "the-secret-to-admin"
    for name in ("lab/a", "rig/a"):
        daemon.push(name, wave(100))

    def statuses(headers):
        return [
            *(daemon.get(f"/api/v1/design?stream={s}/a", **headers)[0] for s in ("rig", "lab")),
            upload(daemon, "x\n1\n2\n", headers)[0],
            set_codec(daemon, "rig/a", "max", **headers)[0],
        ]

    bearing = {right: {"Authorization": f"Bearer the-secret-to-{right}"} for right in rights}
    assert statuses({}) == [401] * 4
    assert statuses(bearing["write"]) == [403] * 4
    assert statuses(bearing["read"]) == [200, 403, 200, 403]
    assert statuses(bearing["admin"] | {"Origin": "http://elsewhere.example"}) == [403] * 4
    assert daemon.get("/api/v1/codec?stream=rig/a&codec=max", **bearing["admin"])[0] == 405

    tab = visit(daemon, "design=max&stream=rig/a")
    tab.expected = ("401", "403")
    tab.get_by_label("Token", exact=True).fill("the-secret-to-read")
    tab.keyboard.press("Enter")
    tab.button("Apply to stream").click()
    expect(Panel(tab).all.get_by_role("alert")).to_contain_text("Not applied")
    assert daemon.stream("rig/a")["codec"] == "default"
    assert statuses(bearing["admin"]) == [200] * 4
    assert daemon.stream("rig/a")["codec"] == "max"


def test_users_text_stays_text(daemon, visit):
    word = HOSTILE.replace(" ", "/")
    tab = visit(daemon, urlencode({"design": f"delta+{word}", "versus": f"dct:block={word}"}))
    column = HOSTILE.replace('"', '""')
    table = f'"{column}",y\n1,2\n3,4\n'.encode()
    file = {"name": f"{HOSTILE}.csv", "mimeType": "text/csv", "buffer": table}
    tab.get_by_label("Choose a file").set_input_files(file)
    expect(tab.region("Input")).to_contain_text(f"{HOSTILE}.csv")
    expect(tab.get_by_role("combobox", name="Channel")).to_contain_text(HOSTILE)
    for letter in "AB":
        expect(Panel(tab, letter).all.get_by_role("alert")).to_contain_text("<img/src=x")
    expect(tab.locator("main img")).to_have_count(0)


def test_the_trace_has_what_each_stage_makes(daemon):
    samples = np.random.default_rng(1).integers(-3, 4, (5000, 2)).cumsum(axis=0).astype("<i4")
    daemon.push("s", samples)
    trace = design(daemon, stream="s", codec="delta", channel=1, at=500)["trace"]
    assert trace["samples"]["values"] == samples[500:4596, 1].tolist()
    assert trace["samples"]["entropy"] == pytest.approx(entropy(samples[:, 1]))
    assert sum(trace["samples"]["histogram"]["counts"]) == 5000
    delta, coder = trace["stages"]
    # Each of the coder's stripes starts afresh.
    assert np.mean(delta["planes"][0]["values"] == np.diff(samples[499:4596, 1])) > 0.98
    assert delta["planes"][0]["entropy"] == pytest.approx(np.log2(7), abs=0.01)
    assert (coder["stage"], coder["implied"]) == ("rans", True)
    assert coder["planes"][0]["entropy"] > 7.5

    reply = design(daemon, stream="s", codec="quantize:abs=2/0")
    given, decoded, error = (reply["trace"][k]["values"] for k in ("samples", "decoded", "error"))
    assert np.subtract(decoded, given).tolist() == error
    assert max(map(abs, error)) == reply["errors"]["max"] == 2
    for transform, parts in [("wavelet53", set()), ("dct", {"corrections"})]:
        planes = design(daemon, stream="s", codec=transform)["trace"]["stages"][0]["planes"]
        assert planes[0]["name"] == "details"
        assert {plane["name"] for plane in planes} == {"coarse band", "details"} | parts
    for codec, stage in [("delta+lpc+lag+rans", 2), ("quantize:abs=1/2/3+fast", 0), ("lpc+", 1)]:
        assert design(daemon, stream="s", codec=codec)["refused"]["stage"] == stage


@pytest.mark.parametrize("values", [[np.nan] * 3, [7], [-1.7e308, 1.7e308, np.inf, 5e-324, -0.0]])
def test_odd_samples_are_traced(daemon, values):
    body = np.array(values * 50, "<f8").tobytes()
    for codec in ("default", "quantize:rel=0.01+dct", "bwt+mtf+rle", "zstd", "raw"):
        status, reply = upload(daemon, body, dtype="f64", codec=codec, at=10**12)
        assert status == 200, reply
        assert reply["trace"]["samples"]["distinct"] == len(set(map(str, values)))


def test_limits_are_kept(daemon, visit, tmp_path):
    daemon.push("long", np.zeros((5 << 20, 1), np.uint8))
    rows = design(daemon, stream="long", codec="fast")["input"]
    assert (rows["start"], rows["end"], rows["whole"]) == (1 << 20, 5 << 20, False)
    assert "has no rows there" in daemon.get("/api/v1/design?stream=long&from=9000000")[1]

    most = 16 << 20
    assert upload(daemon, bytes(most), dtype="u8", codec="fast")[0] == 200
    for body, parameters, status, words in [
        (bytes(most + 1), {"dtype": "u8"}, 413, "the file is over 16 MiB"),
        (gzip.compress(bytes(most + 1), 1), {"dtype": "u8", "name": "a.gz"}, 400, "16 MiB of rows"),
        (gzip.compress(bytes(4 * most + 1), 1), {}, 400, "unpacks to over 64 MiB"),
        (b"", {"dtype": "u8"}, 400, "no rows"),
        (b"abc", {"dtype": "i16"}, 400, "torn row"),
        (b"\x89HTY" + bytes(40), {}, 400, "the file"),
        (b"a 1 250 9\na.dat 16\n", {"name": "a.hea"}, 400, "a.hea"),
        (b"1\n2\n", {"channel": 5}, 400, "channel"),
    ]:
        found, reply = upload(daemon, body, **parameters)
        assert found == status and words in reply["error"], reply

    (tmp_path / "large.raw").write_bytes(bytes(most + 1))
    tab = visit(daemon, "design=fast")
    tab.get_by_label("Choose a file").set_input_files(tmp_path / "large.raw")
    expect(tab.get_by_role("alert")).to_contain_text("large.raw is over 16 MiB")
    assert not any("design/file" in url for url in tab.requests)


def test_any_daemon_of_a_cluster_designs_and_applies(start_daemon, nats):
    daemons = start_three(start_daemon, nats)
    daemons[0].push("s", wave(1000))
    owner = owner_of(daemons, "s")
    other = next(daemon for daemon in daemons if daemon is not owner)
    assert design(other, stream="s")["bytes"] == design(owner, stream="s")["bytes"]
    assert upload(other, "1\n2\n")[0] == 200
    assert set_codec(other, "s", "lpc+lag")[0] == 400
    assert set_codec(other, "s", "lpc+rans") == (200, {"stream": "s", "codec": "lpc+rans"})
    assert owner.stream("s")["codec"] == "lpc+rans"

"""Configuration, addresses, probes and metrics."""

import json
import socket
import subprocess
import urllib.error

import jsonschema
import pytest
import yaml
from harness import ROOT, Command, fetch, wait_for, walk

ANY_PORT = "127.0.0.1:0"


@pytest.mark.parametrize("name", ["default", "example"])
def test_shipped_configurations_pass_the_check_and_the_schema(hartley, name):
    path = ROOT / f"config/{name}.yaml"
    assert hartley("check", "--config", path).endswith(b": ok\n")
    jsonschema.validate(
        yaml.safe_load(path.read_text()), json.loads((ROOT / "config/schema.json").read_text())
    )


@pytest.mark.parametrize(
    "text, expected",
    [
        (
            "\nmemory:\n  pol: 1GiB",
            "line 3: unknown key 'memory.pol'; the nearest valid key is 'memory.pool'",
        ),
        ("pool: 1GiB", "the nearest valid key is 'memory.pool'"),
        ("memory: {pool: 512}", "line 1: memory.pool: '512' is not a size"),
        ("memory: {pool: 1MiB}", "must be from 16 MiB"),
        ("memory: {stream_share: 1GiB}", "three quarters of memory.pool"),
        ("memory: 5", "must be a mapping"),
        ("device: cpu\ndevice: gpu", "line 2: device: the key is given twice"),
        ("listen: 7420", "not an address"),
        ("streams:\n- match: a\n  measures: ['shannon:bin=3']", "line 3: measures: measure"),
        ("streams:\n- mach: a", "line 2: unknown key 'mach'; the nearest valid key is 'match'"),
        ("a: [", "not valid YAML"),
    ],
)
def test_a_bad_configuration_is_explained(hartley, tmp_path, text, expected):
    (tmp_path / "c.yaml").write_text(text)
    assert expected in hartley.run("check", "--config", tmp_path / "c.yaml").stderr.decode()
    done = hartley.run("serve", "--config", tmp_path / "c.yaml", "--data-dir", tmp_path / "d")
    assert done.returncode != 0 and expected in done.stderr.decode()
    assert not (tmp_path / "d").exists()


def test_flags_beat_variables_which_beat_the_file(binary, tmp_path):
    (tmp_path / "c.yaml").write_text(f"data_dir: {tmp_path}/file\nhttp: {ANY_PORT}")
    listen = f"unix:{tmp_path}/socket"
    for variables, flags in [("", ()), ("variable", ()), ("variable", ("--data-dir", "flag"))]:
        command = Command(
            binary, HARTLEY_DATA_DIR=variables, HARTLEY_LISTEN=listen, HARTLEY_SERVER=listen
        )
        daemon = command.spawn("serve", "--config", tmp_path / "c.yaml", *flags, cwd=tmp_path)
        try:
            wait_for(lambda command=command: command.run("streams").returncode == 0)
            assert "Address already in use" in command.fails(1, "serve", "--http", ANY_PORT)
        finally:
            daemon.terminate()
        assert daemon.wait(30) == 0
        assert (
            tmp_path / (flags[1] if flags else variables or "file") / "catalogue.sqlite"
        ).exists()


def test_a_port_in_use_and_a_locked_folder(daemon, hartley, tmp_path):
    def serve(listen=ANY_PORT, http=ANY_PORT, folder=tmp_path / "other"):
        return hartley.fails(1, "serve", "--listen", listen, "--http", http, "--data-dir", folder)

    assert f"cannot listen on {daemon.address}: Address already in use" in serve(
        listen=daemon.address
    )
    assert f"cannot listen on {daemon.http}: Address already in use" in serve(http=daemon.http)
    assert f"the data folder {daemon.data} is locked" in serve(folder=daemon.data)
    daemon.push("s", walk("u8", 3))
    assert daemon.stream("s")["durable"] == 3


def test_asking_for_a_missing_gpu_is_an_error(hartley, no_gpu, tmp_path):
    if not no_gpu:
        pytest.skip("there is a GPU")
    serve = ("serve", "--listen", ANY_PORT, "--http", ANY_PORT, "--data-dir", tmp_path)
    assert "the GPU cannot be used" in hartley.fails(1, *serve, "--device", "gpu")


def test_probes(daemon):
    assert daemon.get("/healthz") == (200, "ok\n")
    assert daemon.get("/readyz?verbose") == (200, "ready\n")
    assert daemon.get("/nothing")[0] == 404


def test_result_series_are_chosen_capped_and_withdrawn(start_daemon):
    daemon = start_daemon(config="metrics: {results: ['a*'], max_series: 3, stale_after: 2s}")
    for name in ("b", "a"):
        daemon.push(name, walk("i16", 2048, 5))
        daemon.results(name)

    def series():
        return [name for name in daemon.metrics() if name.startswith("hartley_result{")]

    assert len(series()) == 3 and all('stream="a"' in name for name in series())
    assert daemon.metrics()["hartley_result_series_omitted"] == 2
    wait_for(lambda: not series())
    assert daemon.metrics()['hartley_stream_last_row_timestamp_seconds{stream="b"}'] > 0


def test_prometheus_scrapes_the_daemon(daemon, tmp_path):
    label = 'quote " slash \\ line \n end'
    daemon.push("s", walk("i16", 2048), "--label", f"note={label}")
    last = daemon.results("s")[-1]["value"]
    text = daemon.get("/metrics")[1].encode()
    subprocess.run(["promtool", "check", "metrics"], input=text, check=True)

    config = yaml.safe_load((ROOT / "deploy/prometheus.yaml").read_text())
    config["global"]["scrape_interval"] = "200ms"
    config["scrape_configs"][0]["static_configs"][0]["targets"] = [daemon.http]
    (tmp_path / "p.yaml").write_text(yaml.safe_dump(config))
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    flags = [f"--config.file={tmp_path}/p.yaml", f"--storage.tsdb.path={tmp_path}/tsdb"]
    prometheus = subprocess.Popen(["prometheus", *flags, f"--web.listen-address={address}"])

    def query(name):
        try:
            status, body = fetch(f"http://{address}/api/v1/query?query={name}")
        except urllib.error.URLError:
            return None
        return status == 200 and json.loads(body)["data"]["result"]

    try:
        assert wait_for(lambda: query("hartley_ingest_rows_total"), 60)[0]["value"][1] == "2048"
        assert float(query("hartley_result")[0]["value"][1]) == pytest.approx(last)
        assert query("hartley_stream_info")[0]["metric"]["label_note"] == label
    finally:
        prometheus.kill()
        prometheus.wait()


def test_calls_that_overfill_the_buffers_are_reset_and_nothing_is_lost(start_daemon, tmp_path):
    daemon = start_daemon(config="grpc: {max_message: 4MiB, buffers: 8MiB, threads: 1}")
    data = walk("u8", 12_000_000).tobytes()
    (tmp_path / "rows.raw").write_bytes(data)
    push = (tmp_path / "rows.raw", "--dtype", "u8")
    pushes = [daemon.cli.spawn("push", f"s{i}", *push) for i in range(12)]
    for process in pushes:
        assert process.wait(120) == 0, process.stderr.read()
    for i in range(12):
        assert daemon.cli("pull", f"s{i}") == data

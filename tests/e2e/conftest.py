import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from harness import DTYPES, ROOT, Command, Daemon, jetstream_variables, nats_server, walk


def pytest_addoption(parser):
    parser.addoption("--hartley", default=ROOT / "build/release/bin/hartley", help="the binary")
    parser.addoption("--signals", help="a folder of name.<type>x<channels>.raw files")
    parser.addoption("--soak", type=float, default=12, help="the seconds that the soak takes")
    parser.addoption("--jetstream", action="store_true", help="as the store of every daemon")


@pytest.fixture(scope="session")
def binary(pytestconfig):
    return Path(pytestconfig.getoption("hartley")).resolve()


@pytest.fixture(scope="session")
def sanitized(binary):
    """Whether it is built with a sanitizer, whose memory and threads are not the product's."""
    return re.search(rb"__[at]san_init", binary.read_bytes()) is not None


@pytest.fixture(scope="session")
def hartley(binary):
    return Command(binary)


@pytest.fixture(scope="session")
def no_gpu(hartley):
    """Why there is none, or nothing."""
    done = hartley.run("measure", "-", "-q", "--device", "gpu", input=b"1\n")
    return done.stderr.decode().strip() if b"GPU cannot be used" in done.stderr else ""


@pytest.fixture(params=["cpu", "gpu"])
def device(request, no_gpu):
    if request.param == "gpu" and no_gpu:
        pytest.skip(no_gpu)
    return request.param


@pytest.fixture(scope="session", params=["simulated", "recorded"])
def signals(request):
    if request.param == "simulated":
        made = {dtype: walk(dtype, 150_001, 1 + n % 3, n) for n, dtype in enumerate(DTYPES)}
        return made | {"wide": walk("i16", 300, 4096)}
    folder = request.config.getoption("signals")
    if not folder:
        pytest.skip("no folder of recorded signals was given")
    found = {}
    for path in sorted(Path(folder).glob("*.raw")):
        name, shape = path.stem.rsplit(".", 1)
        dtype, channels = shape.split("x")
        found[name] = np.fromfile(path, DTYPES[dtype]).reshape(-1, int(channels))
    assert found
    return found


@pytest.fixture(scope="session")
def nats(tmp_path_factory):
    yield from nats_server(tmp_path_factory.mktemp("nats"))


@pytest.fixture
def start_daemon(binary, tmp_path, request):
    started = []

    def start(**options):
        if request.config.getoption("jetstream") and "backend" not in options.get("config", ""):
            options.setdefault("variables", jetstream_variables(request.getfixturevalue("nats")))
        started.append(Daemon(binary, tmp_path / f"daemon{len(started)}", **options))
        return started[-1]

    yield start
    try:
        for daemon in started:
            if daemon.process.returncode is None:
                daemon.stop()
    finally:
        for daemon in started:
            daemon.kill()


@pytest.fixture
def daemon(start_daemon):
    return start_daemon()


@pytest.fixture(scope="session")
def generated(tmp_path_factory):
    """Puts the modules that grpcio-tools makes from the .proto files on the path."""
    folder = tmp_path_factory.mktemp("generated")
    protos = sorted((ROOT / "proto").rglob("*.proto"))
    outputs = [f"--python_out={folder}", f"--grpc_python_out={folder}"]
    command = [sys.executable, "-m", "grpc_tools.protoc", f"-I{ROOT / 'proto'}", *outputs, *protos]
    subprocess.run(command, check=True)
    sys.path.insert(0, str(folder))


@pytest.fixture
def connect(generated):
    from rpc import Api

    opened = []

    def open_api(daemon, **options):
        opened.append(Api(daemon.address, **options))
        return opened[-1]

    yield open_api
    for api in opened:
        api.channel.close()


@pytest.fixture
def api(daemon, connect):
    return connect(daemon)


@pytest.fixture
def kept():
    """Takes containers, and stops them after the test."""
    containers = []
    yield lambda container: containers.append(container) or container
    for container in containers:
        container.stop()

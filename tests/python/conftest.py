"""The package is imported from PYTHONPATH. These tests run apart from those of ../e2e, which make
their own modules named hartley.v1."""

import sys
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).parents[1] / "e2e"))

from harness import ROOT, Command, Daemon  # noqa: E402


def pytest_addoption(parser):
    parser.addoption("--hartley", default=ROOT / "build/release/bin/hartley", help="the binary")


@pytest.fixture(scope="session")
def binary(pytestconfig):
    return Path(pytestconfig.getoption("hartley")).resolve()


@pytest.fixture(scope="session")
def command(binary):
    return Command(binary)


@pytest.fixture
def start_daemon(binary, tmp_path):
    started = []

    def start(**options):
        started.append(Daemon(binary, tmp_path / f"daemon{len(started)}", **options))
        return started[-1]

    yield start
    for daemon in started:
        daemon.kill()


@pytest.fixture
def daemon(start_daemon):
    return start_daemon()


@pytest.fixture
def client(daemon):
    import hartley

    with hartley.Client(daemon.address) as opened:
        yield opened

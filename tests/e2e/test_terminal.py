"""What a person at a terminal sees."""

import contextlib
import os
import pty
import re
import subprocess
import time
import xml.etree.ElementTree as ElementTree

import numpy as np
import pytest

SVG = "{http://www.w3.org/2000/svg}"


def commands_of(hartley):
    return re.findall(r"^\.SS \\&hartley ([a-z ]*[a-z])", hartley("man").decode(), re.MULTILINE)


@pytest.mark.parametrize(
    "arguments, meant",
    [
        (["mesure"], "measure"),
        (["streams", "craete", "a"], "create"),
        (["measure", "-", "--windw=5"], "--window"),
        (["streams", "create", "a", "--dtyp", "u8"], "--dtype"),
        (["measure", "-", "--measure", "permutaton"], "permutation"),
        (["measure", "-", "--format", "jsn"], "json"),
        (["measure", "-", "--format", "cvs"], "csv"),
    ],
)
def test_a_slip_gets_a_suggestion(hartley, arguments, meant):
    assert f"did you mean {meant}?" in hartley.fails(2, *arguments, input=b"1\n")


def test_every_command_has_an_example_and_its_options_in_the_manual(hartley):
    manual = hartley("man").decode().replace("\\-", "-")
    assert {"push", "streams create", "holds delete"} < set(commands_of(hartley))
    for command in commands_of(hartley):
        text = hartley(*command.split(), "--help").decode()
        assert "Example:" in text
        assert all(option in manual for option in re.findall(r"--(?!help)[a-z-]+", text))


@pytest.mark.parametrize(
    "typed, offered",
    [("me", "measure"), ("streams cr", "create"), ("pull a --fo", "--follow --force --format")],
)
def test_bash_completes(hartley, typed, offered):
    script = hartley("completions", "bash").decode() + (
        f"COMP_WORDS=(hartley {typed}); COMP_CWORD={len(typed.split())}; _hartley; "
        'echo "${COMPREPLY[*]}"'
    )
    assert subprocess.check_output(["bash", "-c", script], text=True).strip() == offered


def test_progress_shows_on_a_terminal_and_is_erased(hartley, tmp_path):
    with open(tmp_path / "in.raw", "wb") as zeros:
        zeros.truncate(2 << 30)
    ours, theirs = pty.openpty()
    arguments = ("measure", tmp_path / "in.raw", "min", "--dtype", "f64", "--window", 2**13)
    with hartley.spawn(*arguments, stdout=subprocess.PIPE, stderr=theirs) as command:
        os.close(theirs)
        # It waits for us with most of the file unread, however fast the machine is.
        command.stdout.read(1)
        time.sleep(0.4)
        command.stdout.read()
    shown = b""
    with open(ours, "rb", buffering=0) as terminal, contextlib.suppress(OSError):
        while more := terminal.read(65536):
            shown += more
    shown = shown.decode()
    assert re.search(r"\d+%.*MB/s.*\d:\d\d left", shown) and shown.endswith("\r\033[K")
    assert b"\033" not in hartley.run(*arguments).stderr


def test_watch_draws_sparklines(daemon):
    daemon.push("a", np.array([[0], [7], [np.nan], [3]], "f4"), "--measure", "max", "--window", 1)
    lines = daemon.cli("watch", "a", "--no-follow", "--sparklines").decode().splitlines()
    assert "TREND" in lines[0] and " ▁█·▄ " in lines[-1]
    assert "▁" not in daemon.cli("watch", "a", "--no-follow").decode()


def test_a_plot_keeps_a_spike_among_many_windows_and_names_stay_text(hartley, tmp_path):
    values = np.zeros(50_000)
    values[12_345] = 9
    table = "<b>&x,y\n" + "".join(f"{value},\n" for value in values) + "0,1\n"
    arguments = (
        "measure",
        "-",
        "--measure",
        "max",
        "min",
        "--window",
        1,
        "--plot",
        tmp_path / "p.svg",
    )
    hartley(*arguments, input=table.encode())
    picture = ElementTree.parse(tmp_path / "p.svg")
    assert "<b>&x" in [text.text for text in picture.iter(f"{SVG}text")]
    lines = [path.get("d") for path in picture.iter(f"{SVG}path") if path.get("class") == "series"]
    assert len(lines) == 4 and lines[0].count("V30.0") == 1 and len(lines[0]) < 40_000
    assert "--force" in hartley.fails(1, *arguments, input=table.encode())


def test_help_is_a_command_too(hartley):
    assert hartley("help", "streams", "create") == hartley("streams", "create", "--help")


def test_a_long_plot_counts_in_days(hartley, tmp_path):
    table = b"date,x\n2024-01-01,1\n2024-01-21,2\n"
    hartley("measure", "-", "max", "--window", 1, "--plot", tmp_path / "p.svg", input=table)
    texts = [text.text for text in ElementTree.parse(tmp_path / "p.svg").iter(f"{SVG}text")]
    assert "days after 2024-01-01T00:00:00Z" in texts and "20" in texts

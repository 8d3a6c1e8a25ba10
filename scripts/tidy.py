"""Runs clang-tidy on C++ files side by side. Usage: tidy.py BUILD_FOLDER FILE...

A file that the build compiles in one unit with its neighbours is checked in that unit.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

CONFIG = Path(__file__).resolve().parent.parent / ".clang-tidy"
# These include CUDA's headers, or stand in for files that do, so a build has only some of them.
OPTIONAL = ("gpu", "nvcomp", "workspace")


def members(unit: Path) -> list[Path]:
    if unit.parent.name != "Unity":
        return [unit.resolve()]
    return [Path(name).resolve() for name in re.findall(r'#include "(.+)"', unit.read_text())]


def needs_cuda(source: Path) -> bool:
    return any(word in source.stem for word in OPTIONAL) and not source.name.startswith("no_")


def check(database: str, unit: Path) -> bool:
    done = subprocess.run(
        ["clang-tidy-19", "--quiet", f"--config-file={CONFIG}", "-p", database, unit],
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode != 0:
        print(done.stdout or done.stderr, flush=True)
    return done.returncode == 0


def main() -> int:
    commands = json.loads((Path(sys.argv[1]) / "compile_commands.json").read_text())
    unit_of: dict[Path, Path] = {}
    for command in list(commands):
        unit = Path(command["file"])
        for member in members(unit):
            unit_of[member] = unit
            # For a file that is not built, clang-tidy borrows the flags of a listed neighbour.
            if member != unit.resolve():
                line = command["command"].replace(str(unit), str(member))
                commands.append(command | {"file": str(member), "command": line})

    sources = [Path(name).resolve() for name in sys.argv[2:]]
    sources = [source for source in sources if source in unit_of or not needs_cuda(source)]
    units = {unit_of.get(source, source) for source in sources}
    largest_first = sorted(units, key=lambda unit: (-len(members(unit)), unit))
    with (
        tempfile.TemporaryDirectory() as database,
        ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool,
    ):
        (Path(database) / "compile_commands.json").write_text(json.dumps(commands))
        passed = list(pool.map(lambda unit: check(database, unit), largest_first))
    print(f"clang-tidy: {sum(passed)} of {len(passed)} units, of {len(sources)} files, are clean")
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())

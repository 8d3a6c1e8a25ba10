"""Runs clang-tidy on C++ files side by side. Usage: tidy.py BUILD_FOLDER FILE..."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# These include CUDA's headers, or stand in for files that do, so a build has only some of them.
OPTIONAL = ("gpu", "nvcomp", "workspace")


def check(build: Path, source: Path) -> bool:
    done = subprocess.run(
        ["clang-tidy-19", "--quiet", "-p", build, source],
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode != 0:
        print(done.stdout or done.stderr, flush=True)
    return done.returncode == 0


def main() -> int:
    build = Path(sys.argv[1])
    commands = json.loads((build / "compile_commands.json").read_text())
    built = {Path(command["file"]).resolve() for command in commands}
    sources = [Path(name).resolve() for name in sys.argv[2:]]
    # clang-tidy borrows the flags of a neighbour for a stand-in, which needs no CUDA.
    sources = [s for s in sources if s in built or s.name.startswith("no_") or not is_optional(s)]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        passed = list(pool.map(lambda source: check(build, source), sources))
    print(f"clang-tidy: {sum(passed)} of {len(passed)} files are clean")
    return 0 if all(passed) else 1


def is_optional(source: Path) -> bool:
    return any(word in source.stem for word in OPTIONAL)


if __name__ == "__main__":
    sys.exit(main())

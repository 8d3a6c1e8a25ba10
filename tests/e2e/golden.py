"""Records what this version writes, for every later one to read: golden.py BINARY VERSION.

It also adds what is new in the .proto files to the list of what they must keep.
"""

import hashlib
import json
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from google.protobuf import descriptor_pb2
from harness import DTYPES, ROOT, Command, Daemon, jetstream_variables, nats_server, wait_for, walk

GOLDEN = ROOT / "tests/data/golden"
PROMISED = GOLDEN / "proto.txt"
CODECS = ["fast", "default", "max", "delta+huffman", "rle+rans", "arithmetic"]
COMPOSED = [
    ("f32", "quantize:abs=0.5/2"),
    ("f64", "quantize:rel=1e-2+dct+rans"),
    ("i32", "quantize:abs=3+wavelet97+huffman"),
    ("i16", "wavelet53:levels=3+arithmetic"),
    ("u16", "spatial:shape=25x20"),
    ("u16", "dct:shape=25x20+huffman"),
    ("i16", "wavelet97:shape=25x20"),
    ("u8", "bwt+mtf+rle+huffman"),
    ("f32", "decimal+delta+bwt+mtf+rans"),
]
CSV = b"time,x (g),y\n" + b"".join(
    b"2026-01-01T00:00:%02d.5Z,%.2f,%d\n" % (i, i * i / 7, i % 3) for i in range(60)
)


def digest(data):
    return hashlib.sha256(data).hexdigest()


def proto_signatures(folder=ROOT / "proto"):
    """A line for each thing that a client's code or messages depend on."""
    with tempfile.NamedTemporaryFile() as out:
        protoc = [sys.executable, "-m", "grpc_tools.protoc", f"-I{folder}", f"-o{out.name}"]
        subprocess.run([*protoc, *sorted(folder.rglob("*.proto"))], check=True)
        files = descriptor_pb2.FileDescriptorSet.FromString(out.read()).file

    def of_enums(scope, enums):
        return {f"{scope}.{e.name}.{v.name} = {v.number}" for e in enums for v in e.value}

    def of_message(scope, message):
        name = f"{scope}.{message.name}"
        lines = {name} | of_enums(name, message.enum_type)
        for f in message.field:
            kind = f.type_name or f.Type.Name(f.type)
            choice = message.oneof_decl[f.oneof_index].name if f.HasField("oneof_index") else "-"
            lines.add(f"{name}.{f.name} = {f.number} {f.Label.Name(f.label)} {kind} {choice}")
        return lines.union(*(of_message(name, inner) for inner in message.nested_type))

    lines = set()
    for file in files:
        scope = f"{Path(file.name).name} {file.package}"
        lines = lines.union(
            of_enums(scope, file.enum_type), *(of_message(scope, m) for m in file.message_type)
        )
        for service in file.service:
            for m in service.method:
                request = f"{'stream ' * m.client_streaming}{m.input_type}"
                reply = f"{'stream ' * m.server_streaming}{m.output_type}"
                lines.add(f"{scope}.{service.name}/{m.name}({request}) {reply}")
    return lines


def contents(daemon):
    """All that a client can see of a daemon's streams."""
    seen = {"holds": daemon.cli.json("holds")}
    seen["alerts"] = {
        "rules": [rule for rule in daemon.cli.json("alerts", "rules") if rule["source"] == "api"],
        "silences": daemon.cli.json("alerts", "silences"),
        "firing": daemon.cli.json("alerts"),
        "events": daemon.cli.json("alerts", "events", "table"),
        "annotations": daemon.cli.json("annotations", "table"),
    }
    for name in [stream["name"] for stream in daemon.cli.json("streams")]:
        results = [
            (r["measure"], r["start"], r["channel"], r["value"]) for r in daemon.results(name)
        ]
        kept = (
            "id",
            "type",
            "channels",
            "labels",
            "codec",
            "measures",
            "rows",
            "first",
            "retention",
        )
        stream = daemon.stream(name)
        seen[name] = {
            "stream": {key: stream[key] for key in kept}
            | {key: stream[key] for key in ("image", "lossy") if stream.get(key)},
            "csv": digest(daemon.cli("pull", name, "--skip-gaps", "--format", "csv")),
            "windows": digest(json.dumps(sorted(r[:3] for r in results)).encode()),
            "sum": sum(r[3] for r in results if isinstance(r[3], float)),
        }
    return seen


def write_files(hartley, folder):
    folder.mkdir()
    digests = {}
    for index, dtype in enumerate([*DTYPES, "i16", "f32"]):
        codec, channels = CODECS[index % len(CODECS)], 1 + index % 3
        rows, name = walk(dtype, 1500, channels, index).tobytes(), f"{dtype}-{index}.hty"
        shape = ("--dtype", dtype, "--channels", channels, "--rate", "1/3")
        hartley("compress", "-", *shape, "--codec", codec, "-o", folder / name, input=rows)
        digests[name] = digest(rows)
    for index, (dtype, codec) in enumerate(COMPOSED):
        # Only a long text gets several Huffman tables.
        rows = walk(dtype, 5000 if dtype == "u8" else 1500, 2, index)[100:].tobytes()
        path = folder / f"composed-{index}.hty"
        shape = ("--dtype", dtype, "--channels", 2)
        hartley("compress", "-", *shape, "--codec", codec, "-o", path, input=rows)
        digests[path.name] = digest(hartley("decompress", path) if "quantize" in codec else rows)
    hartley("compress", "-", "-o", folder / "timestamps.hty", input=CSV)
    return digests | {"timestamps.hty": digest(hartley("decompress", folder / "timestamps.hty"))}


def cluster_variables(nats):
    named = {"HARTLEY_STORE_JETSTREAM_NAME": "golden", "HARTLEY_STORE_JETSTREAM_SHARDS": "1"}
    return jetstream_variables(nats, HARTLEY_CLUSTER_LEASE="2s", **named)


def fill_and_kill(daemon, has_expired):
    """It leaves rows that are in no frame."""
    rising = ("--measure", "std", "--above", "greatest", "--learn", "1 window", "--hold", 5)
    daemon.cli("alerts", "set", "rising", "--match", "table", *rising)
    daemon.cli("alerts", "silence", "work", "--match", "rolling", "--for", "36500d")
    daemon.cli("push", "table", "-", "--window", 20, "--label", "site=north", input=CSV)
    daemon.cli("annotations", "add", "table", "valve", "--from", 3, "--to", 9, "--channel", "y")
    daemon.cli("alerts", "watch", "table", "--no-follow")
    daemon.cli(
        "streams", "update", "table", "--measure", "histogram:bins=4,window=10", "--backfill"
    )
    daemon.cli("push", "table", "-", "--codec", "max", input=CSV)
    for seed in range(6):
        daemon.push("rolling", walk("i16", 512, 2, seed), "--rate", 100, "--measure", "std")
    camera = ("--image", "25x20", "--codec", "quantize:abs=2", "--window", 500)
    daemon.push("camera", walk("u16", 1700), *camera)
    daemon.push("camera", walk("u16", 800, 1, 1), "--codec", "spatial")
    daemon.cli("holds", "set", "rolling", "event", "--from", 600, "--to", 700)
    daemon.cli(
        "streams", "update", "rolling", "--keep", "samples.size=1500B", "--keep", "events.age=30d"
    )
    wait_for(has_expired)
    push = daemon.cli.spawn(
        "push", "journaled", "-", "--dtype", "u8", "--window", 100, stdin=subprocess.PIPE
    )
    push.stdin.write(walk("u8", 350).tobytes())
    push.stdin.flush()
    wait_for(lambda: (daemon.stream("journaled") or {}).get("durable") == 350)
    seen = contents(daemon)
    daemon.kill()
    push.kill()
    return seen


def write_cluster(binary, scratch, folder):
    with contextmanager(nats_server)(scratch) as nats:
        variables = cluster_variables(nats)
        daemon = Daemon(binary, scratch / "member", config="streams: []", variables=variables)
        settled = time.monotonic() + 5
        seen = fill_and_kill(daemon, lambda: time.monotonic() > settled)
        nats.servers[0].stop()
    shutil.copytree(scratch / "nats0/jetstream", folder)
    return seen


def write_folder(binary, scratch, folder):
    daemon = Daemon(binary, scratch, config="streams: []")
    seen = fill_and_kill(daemon, lambda: len(list(daemon.data.glob("segments/*/*.hty"))) == 4)
    shutil.copytree(daemon.data, folder, ignore=shutil.ignore_patterns("lock", "reserve", "*-shm"))
    return seen


def main(binary, version):
    target = GOLDEN / version
    if not target.exists():
        target.mkdir(parents=True)
        with tempfile.TemporaryDirectory() as scratch:
            expected = {
                "files": write_files(Command(binary), target / "files"),
                "folder": write_folder(binary, Path(scratch), target / "folder"),
                "cluster": write_cluster(binary, Path(scratch), target / "jetstream"),
            }
        (target / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")
    earlier = set(PROMISED.read_text().splitlines()) if PROMISED.exists() else set()
    PROMISED.write_text("\n".join(sorted(earlier | proto_signatures())) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])

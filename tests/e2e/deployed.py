"""What Compose and Kubernetes would run, as plain processes on loopback."""

import base64
import json
import re
import shutil
import socket
import ssl
import subprocess
import urllib.error
import urllib.parse
from pathlib import Path

import pytest
import yaml
from harness import ENVIRONMENT, ROOT, Command, fetch, wait_for

DEPLOY = ROOT / "deploy"
CHART = DEPLOY / "helm/hartley"
RULES = CHART / "monitoring/rules.yaml"
DASHBOARD = CHART / "monitoring/dashboard.json"
BOARD = json.loads(DASHBOARD.read_text())


def tool(name):
    return shutil.which(name) or pytest.skip(f"{name} is not on PATH")


def run(*line, input=None, status=0, **variables):
    """Returns what it prints, or its complaint if it is meant to fail."""
    done = subprocess.run(
        [*map(str, line)], input=input, env=ENVIRONMENT | variables, capture_output=True, text=True
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done.stderr if status else done.stdout


def compose_services(secrets, *files, **variables):
    flags = [f"--file={DEPLOY / name}" for name in ("compose.yaml", *files)]
    line = (tool("docker-compose"), *flags, "--env-file=/dev/null", "config")
    return yaml.safe_load(run(*line, HARTLEY_SECRETS=str(secrets), **variables))["services"]


class Container:
    """Its mounts, copied under one folder. Paths in YAML files are changed to lead there."""

    def __init__(self, root, mounts, variables):
        self.root, self.processes = root, []
        self.targets = re.compile(rf"(?<![\w/.])({'|'.join(map(re.escape, mounts))})\b")
        for target, source in mounts.items():
            self.path(target).parent.mkdir(parents=True, exist_ok=True)
            if isinstance(source, dict):
                self.path(target).mkdir()
                for name, content in source.items():
                    (self.path(target) / name).write_text(content)
            else:
                (shutil.copytree if source.is_dir() else shutil.copy)(source, self.path(target))
        for file in root.rglob("*.y*ml"):
            file.write_text(self.moved(file.read_text()))
        self.variables = {name: self.moved(value) for name, value in variables.items()}

    @classmethod
    def of_service(cls, root, service):
        mounts = {
            each["target"]: Path(each["source"]) if each["type"] == "bind" else {}
            for each in service["volumes"]
        }
        return cls(root, mounts, service.get("environment", {}))

    @classmethod
    def of_pod(cls, root, release):
        (name, stateful_set), *_ = release["StatefulSet"].items()
        pod = stateful_set["spec"]["template"]["spec"]
        claims = stateful_set["spec"].get("volumeClaimTemplates", [])
        volumes = {claim["metadata"]["name"]: {} for claim in claims}
        for volume in pod["volumes"]:
            files = {}
            if "configMap" in volume:
                files = release["ConfigMap"][volume["configMap"]["name"]]["data"]
            elif secret := volume.get("secret"):
                files = secret_files(release, secret["secretName"])
                if "items" in secret:
                    files = {item["path"]: files[item["key"]] for item in secret["items"]}
            volumes[volume["name"]] = files
        (container,) = pod["containers"]
        variables = {}
        for each in container["env"]:
            if each.get("valueFrom") == {"fieldRef": {"fieldPath": "metadata.name"}}:
                each = each | {"value": f"{name}-0"}
            variables[each["name"]] = re.sub(
                r"\$\((\w+)\)", lambda m: variables[m[1]], each["value"]
            )
        mounts = {each["mountPath"]: volumes[each["name"]] for each in container["volumeMounts"]}
        return cls(root, mounts, variables)

    def path(self, inside):
        return self.root / inside.lstrip("/")

    def moved(self, text):
        return self.targets.sub(lambda match: f"{self.root}{match[0]}", text)

    def start(self, *line):
        with self.path("log").open("w") as log:
            environment = ENVIRONMENT | self.variables
            self.processes.append(subprocess.Popen(line, env=environment, stderr=log))

    def log(self):
        text = self.path("log").read_text()
        assert self.processes[-1].poll() is None, text
        return text

    def stop(self):
        for process in self.processes:
            process.kill()
            process.wait()

    def check(self, binary):
        """With the addresses that the container would listen on, which need TLS and tokens."""
        command = Command(binary, **self.variables)
        assert command("check", "--config", self.variables["HARTLEY_CONFIG"]).endswith(b": ok\n")

    def serve(self, binary):
        """Returns its addresses."""
        self.check(binary)
        self.start(binary, "serve", "--listen=127.0.0.1:0", "--http=127.0.0.1:0", "--device=cpu")
        ready = re.compile(r"ready: gRPC on (\S+), HTTP on (\S+)\n")
        return wait_for(lambda: ready.search(self.log()), 120).groups()


class Prometheus:
    def __init__(self, container, *flags):
        self.container = container
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.address = f"127.0.0.1:{probe.getsockname()[1]}"
        line = [container.moved(flag) for flag in flags]
        container.start(tool("prometheus"), *line, f"--web.listen-address={self.address}")
        wait_for(self.is_ready, 120)

    def is_ready(self):
        self.container.log()
        try:
            return fetch(f"http://{self.address}/-/ready")[0] == 200
        except urllib.error.URLError:
            return False

    def get(self, route, **parameters):
        url = f"http://{self.address}/api/v1/{route}?{urllib.parse.urlencode(parameters)}"
        status, body = fetch(url)
        assert status == 200, body
        return json.loads(body)["data"]

    def query(self, expression, **more):
        return self.get("query", query=expression, **more)["result"]


def https(address, path, ca, token=None, identity=None):
    context = ssl.create_default_context(cadata=ca)
    if identity:
        context.load_cert_chain(*identity)
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    return fetch(f"https://{address}{path}", headers, context)


def render(values, *flags, name="rig", status=0):
    """The objects of a release, by kind and name."""
    line = (tool("helm"), "template", name, CHART, "--namespace=lab", "--values=-", *flags)
    text = run(*line, input=json.dumps(values), status=status, KUBECONFIG="/dev/null")
    if status:
        return text
    release = {}
    for each in filter(None, yaml.safe_load_all(text)):
        release.setdefault(each["kind"], {})[each["metadata"]["name"]] = each
    return release


def secret_files(release, name):
    data = release["Secret"][name]["data"]
    return {key: base64.b64decode(value).decode() for key, value in data.items()}


def secret_of(files):
    return {"data": {key: base64.b64encode(text.encode()).decode() for key, text in files.items()}}


def make_secrets(folder, **options):
    return run(DEPLOY / "make-secrets", folder, **options)


def vouches(ca, certificate, *checks):
    return run("openssl", "verify", "-CAfile", ca, *checks, certificate).endswith(": OK\n")

"""deploy/: the Helm chart."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import yaml
from deployed import (
    BOARD,
    CHART,
    RULES,
    Container,
    Prometheus,
    https,
    render,
    run,
    secret_files,
    secret_of,
    tool,
    vouches,
)
from harness import Command, wait_for

CLUSTER = {
    "enabled": True,
    "durability": "synced",
    "jetstream": {"servers": ["nats://127.0.0.1:4222", "nats://127.0.0.1:4223"]},
}
MONITORED = {key: {"enabled": True} for key in ("serviceMonitor", "prometheusRule", "dashboard")}


@pytest.fixture(scope="module")
def release():
    config = {"store": {"max_streams": 1_000_000}, "streams": [{"match": "*", "codec": "fast"}]}
    return render(MONITORED | {"config": config})


def pod_of(release):
    return release["StatefulSet"]["rig-hartley"]["spec"]["template"]["spec"]


@pytest.mark.parametrize("values", [{}, MONITORED | {"cluster": CLUSTER}], ids=["lone", "cluster"])
def test_the_chart_passes_lint(values):
    line = (tool("helm"), "lint", "--strict", CHART, "--values=-")
    assert "0 chart(s) failed" in run(*line, input=json.dumps(values), KUBECONFIG="/dev/null")


def test_the_pod_is_confined_and_asks_for_its_gpu_and_volume(release, hartley):
    pod = pod_of(release)
    (container,) = pod["containers"]
    assert container["image"] == "hartley:" + hartley("--version").decode().split()[-1]
    assert pod["securityContext"]["runAsNonRoot"] and not pod["automountServiceAccountToken"]
    assert container["securityContext"] == {
        "allowPrivilegeEscalation": False,
        "readOnlyRootFilesystem": True,
        "capabilities": {"drop": ["ALL"]},
    }
    assert container["resources"]["limits"] == {"nvidia.com/gpu": 1}
    spec = release["StatefulSet"]["rig-hartley"]["spec"]
    assert spec["replicas"] == 1 and len(spec["volumeClaimTemplates"]) == 1


def test_the_charts_daemon_answers_its_probes_and_its_monitor(binary, release, tmp_path, kept):
    pod = kept(Container.of_pod(tmp_path / "pod", release))
    pod.path("/data/lost+found").mkdir()
    assert [path.name for path in pod.path("/etc/hartley/access").iterdir()] == ["tokens.yaml"]
    address, http = pod.serve(binary)
    ca = pod.path("/etc/hartley/tls/ca.crt")
    for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
        request = pod_of(release)["containers"][0][probe]["httpGet"]
        assert request["scheme"] == "HTTPS"
        assert https(http, request["path"], ca.read_text())[0] == 200
    assert https(http, "/metrics", ca.read_text())[0] == 401
    token = secret_files(release, "rig-hartley-tokens")["writer.token"]
    writer = Command(binary, HARTLEY_SERVER=address, HARTLEY_CA=str(ca), HARTLEY_TOKEN=token)
    writer("push", "s", "-", "--dtype=u8", input=b"12345")
    assert writer.json("streams")[0]["codec"] == "fast"

    monitor = release["ServiceMonitor"]["rig-hartley"]["spec"]
    wanted = monitor["selector"]["matchLabels"].items()
    (service,) = [
        s for s in release["Service"].values() if wanted <= s["metadata"]["labels"].items()
    ]
    (endpoint,) = monitor["endpoints"]
    assert endpoint["port"] in [port["name"] for port in service["spec"]["ports"]]

    def secret(reference):
        return secret_files(release, reference["name"])[reference["key"]]

    job = {
        "job_name": endpoint["relabelings"][0]["replacement"],
        "scrape_interval": "1s",
        "scheme": endpoint["scheme"],
        "authorization": {"credentials": secret(endpoint["authorization"]["credentials"])},
        "tls_config": {"ca_file": "ca.pem", "server_name": endpoint["tlsConfig"]["serverName"]},
        "static_configs": [{"targets": [http]}],
    }
    files = {
        "config.yaml": yaml.safe_dump({"scrape_configs": [job]}),
        "ca.pem": secret(endpoint["tlsConfig"]["ca"]["secret"]),
    }
    scraper = kept(Container(tmp_path / "scraper", {"/own": files}, {}))
    prometheus = Prometheus(
        scraper, "--config.file=/own/config.yaml", "--storage.tsdb.path=/own/db"
    )
    query = 'hartley_ingest_rows_total{job=~".*hartley.*"}'
    assert wait_for(lambda: prometheus.query(query), 120)[0]["value"][1] == "5"


def test_the_chart_ships_the_same_rules_and_dashboard(release):
    assert release["PrometheusRule"]["rig-hartley"]["spec"] == yaml.safe_load(RULES.read_text())
    assert (
        json.loads(release["ConfigMap"]["rig-hartley-dashboard"]["data"]["hartley.json"]) == BOARD
    )


def test_the_chart_takes_the_operators_secrets_and_claim_with_no_gpu(
    binary, release, tmp_path, kept
):
    values = {
        "gpu": {"count": 0},
        "tls": {"existingSecret": "rig-hartley-tls", "mutual": True},
        "access": {"existingSecret": "rig-hartley-tokens"},
        "persistence": {"existingClaim": "restored"},
    }
    own = render(values)
    assert set(own) == {"ConfigMap", "Service", "StatefulSet"}
    assert "nvidia.com" not in json.dumps(own) and "volumeClaimTemplates" not in json.dumps(own)
    claim = {"name": "data", "persistentVolumeClaim": {"claimName": "restored"}}
    assert claim in pod_of(own)["volumes"]

    pod = kept(Container.of_pod(tmp_path, own | {"Secret": release["Secret"]}))
    http = pod.serve(binary)[1]
    ca, *identity = [pod.path(f"/etc/hartley/tls/{n}") for n in ("ca.crt", "tls.crt", "tls.key")]
    token = secret_files(release, "rig-hartley-tokens")["prometheus.token"]
    assert https(http, "/readyz", ca.read_text())[0] == 200
    assert https(http, "/metrics", ca.read_text(), token)[0] in (401, 403)
    assert https(http, "/metrics", ca.read_text(), token, identity)[0] == 200


@pytest.fixture
def cluster(release, tmp_path):
    """A release with every Secret for NATS, and its first pod."""
    nats = {"credentialsSecret": "user", "caSecret": "nats", "clientSecret": "nats"}
    made = render({"cluster": CLUSTER | {"jetstream": CLUSTER["jetstream"] | nats}})
    made["Secret"]["nats"] = release["Secret"]["rig-hartley-tls"]
    made["Secret"]["user"] = secret_of({"nats.creds": "a user's JWT and seed"})
    return made, Container.of_pod(tmp_path, made)


def test_a_clusters_daemons_advertise_names_that_resolve_and_are_certified(cluster):
    release, pod = cluster
    spec = release["StatefulSet"]["rig-hartley"]["spec"]
    assert spec["replicas"] == 3 and "volumeClaimTemplates" not in spec
    assert release["PodDisruptionBudget"]["rig-hartley"]["spec"]["selector"] == spec["selector"]
    headless = release["Service"][spec["serviceName"]]["spec"]
    assert headless["clusterIP"] == "None" and headless["publishNotReadyAddresses"]
    host = f"rig-hartley-0.{spec['serviceName']}.lab.svc.cluster.local"
    assert pod.variables["HARTLEY_CLUSTER_ADVERTISE"] == f"{host}:7420"
    config = yaml.safe_load(Path(pod.variables["HARTLEY_CONFIG"]).read_text())
    assert vouches(config["cluster"]["ca"], config["tls"]["certificate"], "-verify_hostname", host)
    for key in ("credentials", "ca", "certificate", "key"):
        assert Path(config["store"]["jetstream"][key]).is_file()


def test_a_clusters_configuration_passes_the_check(binary, cluster):
    cluster[1].check(binary)


@pytest.mark.parametrize(
    "values, complaint",
    [
        ({"cluster": CLUSTER | {"durability": ""}}, "durability"),
        ({"cluster": CLUSTER | {"jetstream": {}}}, "servers"),
        ({"config": {"insecure": True}}, "insecure"),
        ({"gpus": 2}, "gpus"),
        ({"access": {"tokens": [{"name": "rig", "token": "in-the-clear-1234"}]}}, "sha256"),
        (MONITORED | {"tls": {"mutual": True}}, "serviceMonitor.clientSecret"),
    ],
)
def test_the_chart_refuses_bad_values(values, complaint):
    assert complaint in render(values, status=1)


@pytest.fixture
def installed(release, tmp_path):
    """Flags that make Helm ask a server on loopback, which has the Secrets of the release."""

    def resources(version, *kinds):
        listed = [dict(name=f"{k.lower()}s", kind=k, namespaced=True, verbs=["get"]) for k in kinds]
        return {"kind": "APIResourceList", "groupVersion": version, "resources": listed}

    apps = {"name": "apps", "versions": [{"groupVersion": "apps/v1", "version": "v1"}]}
    replies = {
        "/version": {"major": "1", "minor": "31", "gitVersion": "v1.31.0"},
        "/api": {"kind": "APIVersions", "versions": ["v1"]},
        "/apis": {"kind": "APIGroupList", "groups": [apps]},
        "/api/v1": resources("v1", "ConfigMap", "Secret", "Service"),
        "/apis/apps/v1": resources("apps/v1", "StatefulSet"),
    } | {f"/api/v1/namespaces/lab/secrets/{n}": each for n, each in release["Secret"].items()}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            reply = replies.get(self.path.partition("?")[0])
            self.send_response(200 if reply else 404)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(reply or {}).encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        address = f"--kube-apiserver=http://127.0.0.1:{server.server_port}"
        yield "--is-upgrade", "--dry-run=server", "--disable-openapi-validation", address
        server.shutdown()


def test_an_upgrade_keeps_the_tokens_and_the_authority(release, installed, tmp_path):
    assert render({}, *installed)["Secret"] == release["Secret"]

    token = {"name": "rig-7", "sha256": "1" * 64, "write": ["rig7/*"]}
    upgraded = render(
        {"tls": {"hosts": ["rig.example"]}, "access": {"tokens": [token]}}, *installed
    )
    old, new = (secret_files(each, "rig-hartley-tokens") for each in (release, upgraded))
    assert yaml.safe_load(new.pop("tokens.yaml")) == [
        *yaml.safe_load(old.pop("tokens.yaml")),
        token,
    ]
    assert new == old
    (tmp_path / "ca").write_text(secret_files(release, "rig-hartley-tls")["ca.crt"])
    (tmp_path / "new").write_text(secret_files(upgraded, "rig-hartley-tls")["tls.crt"])
    assert vouches(tmp_path / "ca", tmp_path / "new", "-verify_hostname", "rig.example")

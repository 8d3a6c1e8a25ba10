"""deploy/: the secrets and Compose."""

import json
import os
import shlex
import stat
from pathlib import Path

import pytest
import yaml
from deployed import (
    BOARD,
    DEPLOY,
    Container,
    compose_services,
    https,
    make_secrets,
    run,
    tool,
    vouches,
)
from harness import Command


def contents(folder):
    files = [path for path in folder.rglob("*") if path.is_file()]
    return {str(path.relative_to(folder)): path.read_text() for path in files}


@pytest.fixture
def secrets(tmp_path):
    make_secrets(tmp_path / "secrets")
    return tmp_path / "secrets"


def test_secrets_are_private_random_and_made_once(secrets, tmp_path):
    assert stat.S_IMODE(secrets.stat().st_mode) == 0o700
    for path in [*secrets.glob("*/"), *secrets.glob("*/*")]:
        assert path.stat().st_mode & stat.S_IROTH, f"a container cannot read {path}"
    first = contents(secrets)
    make_secrets(secrets)
    assert contents(secrets) == first

    make_secrets(tmp_path / "other")
    names = [name for name in first if name.endswith(".token") or name.startswith("grafana/")]
    made = {each[name] for each in (first, contents(tmp_path / "other")) for name in names}
    assert len(made) == 12 and all(len(secret) == 48 for secret in made)
    assert not any(secret in first["daemon/tokens.yaml"] for secret in made)


def test_a_deleted_token_and_a_certificate_that_is_due_are_replaced_alone(secrets):
    def changed():
        make_secrets(secrets)
        now = contents(secrets)
        names = {name for name in now if now[name] != known.get(name)}
        known.update(now)
        return names

    known = contents(secrets)
    (secrets / "writer.token").unlink()
    assert changed() == {"writer.token", "daemon/tokens.yaml"}

    ca, server = secrets / "ca.pem", secrets / "daemon/server.pem"
    signer = ("-CA", ca, "-CAkey", secrets / "ca.key", "-set_serial", 1)
    request = run("openssl", "req", "-new", "-key", server.with_suffix(".key"), "-subj", "/CN=h")
    server.write_text(run("openssl", "x509", "-req", *signer, "-days", 30, input=request))
    known["daemon/server.pem"] = server.read_text()
    assert changed() == {"daemon/server.pem"}

    (secrets / "names").write_text(known["names"] + "rig.example\n192.0.2.7")
    assert changed() == {"names", ".certified", "daemon/server.pem"}
    assert vouches(ca, server, "-verify_hostname", "rig.example", "-verify_ip", "192.0.2.7")


def test_secrets_refuse_a_bad_name_and_a_folder_in_other_use(secrets, tmp_path):
    certificate = (secrets / "daemon/server.pem").read_text()
    (secrets / "names").write_text("rig, DNS:other\n")
    assert "neither a host name nor an IP address" in make_secrets(secrets, status=1)
    (secrets / "names").write_text("300.1.1.1\n")
    assert "300.1.1.1" in make_secrets(secrets, status=1)
    assert (secrets / "daemon/server.pem").read_text() == certificate
    assert "holds other files" in make_secrets(tmp_path, status=1)


def test_up_makes_the_secrets_and_hands_them_to_compose(tmp_path):
    """In place of an engine, `docker compose up` saves the model that Compose would start."""
    docker = tmp_path / "docker"
    docker.write_text(
        '#!/usr/bin/env bash\n[[ $* == "compose version" ]] && exit\n'
        '[[ $* == "compose "*" up --detach --wait" ]] || exit 1\n'
        'set -- "${@:2:$#-4}" config --output "$HOME/model"\n'
        f'exec {shlex.quote(tool("docker-compose"))} "$@"\n'
    )
    docker.chmod(0o755)
    home = tmp_path / "a home"
    secrets = home / ".config/hartley/secrets"

    def up(*flags):
        said = run(DEPLOY / "up", *flags, HOME=str(home), PATH=f"{tmp_path}:{os.environ['PATH']}")
        assert (secrets / "grafana/password").read_text() not in said
        return said, yaml.safe_load((home / "model").read_text())["services"]

    said, first = up()
    for service in first.values():
        sources = [Path(each["source"]) for each in service["volumes"] if each["type"] == "bind"]
        assert all(path.exists() for path in sources)
        assert sum(path.parent == secrets for path in sources) == 1
    exports = said.splitlines()[-1].removeprefix("Clients")
    assert run("bash", "-c", f'{exports}; cat "$HARTLEY_CA"; printf %s "$HARTLEY_TOKEN"') == (
        (secrets / "ca.pem").read_text() + (secrets / "admin.token").read_text()
    )

    assert up()[1] == first
    (secrets / "admin.token").unlink()
    second = up("--gpu")[1]
    assert second["hartley"]["build"]["target"] == "gpu"
    assert second["hartley"]["labels"] != first["hartley"]["labels"]
    assert second["prometheus"] == first["prometheus"]
    assert "usage" in run(DEPLOY / "up", "--gpus", status=2)


@pytest.mark.parametrize("target, files", [("cpu", []), ("gpu", ["compose.gpu.yaml"])])
def test_compose_confines_every_container(secrets, target, files):
    services = compose_services(secrets, *files)
    for service in services.values():
        assert service["read_only"] and service["cap_drop"] == ["ALL"] and "cap_add" not in service
        assert service["security_opt"] == ["no-new-privileges:true"]
        assert "0" not in service["user"].split(":")
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", []))
        assert all(each["read_only"] for each in service["volumes"] if each["type"] == "bind")
    assert "ports" not in services["prometheus"]
    daemon = services["hartley"]
    assert "command" not in daemon and daemon["build"]["target"] == target
    assert ("deploy" in daemon) == ("memlock" in daemon.get("ulimits", {})) == (target == "gpu")

    opened = compose_services(secrets, *files, HARTLEY_PUBLISH="192.0.2.7")
    assert {port["host_ip"] for port in opened["hartley"]["ports"]} == {"192.0.2.7"}
    assert opened["grafana"]["ports"] == services["grafana"]["ports"]


def test_composes_daemon_gives_each_token_its_rights_alone(binary, secrets, tmp_path, kept):
    own = "a-token-of-the-operators"
    (secrets / "more-tokens.yaml").write_text(f"- {{name: rig, token: {own}, write: ['rig/*']}}\n")
    make_secrets(secrets)
    daemon = kept(Container.of_service(tmp_path / "c", compose_services(secrets)["hartley"]))
    address, http = daemon.serve(binary)
    tokens = {path.stem: path.read_text() for path in secrets.rglob("*.token")} | {"rig": own}
    ca = secrets / "ca.pem"

    def allowed(*arguments, input=b""):
        reach = dict(HARTLEY_SERVER=address, HARTLEY_CA=str(ca))
        return {
            name
            for name, token in (tokens | {"nobody": ""}).items()
            if not Command(binary, HARTLEY_TOKEN=token, **reach)
            .run(*arguments, input=input)
            .returncode
        }

    assert allowed("push", "s", "-", "--dtype=u8", input=b"123") == {"admin", "writer"}
    assert allowed("push", "rig/s", "-", "--dtype=u8", input=b"1") == {"admin", "writer", "rig"}
    assert allowed("pull", "s") == {"admin", "reader", "prometheus"}
    assert allowed("backup", tmp_path / "copy") == {"admin"}
    assert https(http, "/metrics", ca.read_text())[0] == 401


def test_grafana_is_given_the_files_that_it_is_told_of(secrets, tmp_path):
    services = compose_services(secrets)
    grafana = Container.of_service(tmp_path / "c", services["grafana"])
    password = Path(grafana.variables["GF_SECURITY_ADMIN_PASSWORD__FILE"]).read_text()
    assert password == (secrets / "grafana/password").read_text()
    assert Path(grafana.variables["GF_SECURITY_SECRET_KEY__FILE"]).read_text() != password
    home = Path(grafana.variables["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"])
    assert json.loads(home.read_text()) == BOARD

    def provisioned(kind, key):
        (file,) = grafana.path(f"/etc/grafana/provisioning/{kind}").iterdir()
        return yaml.safe_load(file.read_text())[key][0]

    assert [*Path(provisioned("dashboards", "providers")["options"]["path"]).glob("*.json")] == [
        home
    ]
    source = provisioned("datasources", "datasources")
    assert source["url"] == "http://prometheus:9090" and "prometheus" in services
    scraping = yaml.safe_load((DEPLOY / "compose/prometheus.yaml").read_text())["global"]
    assert source["jsonData"]["timeInterval"] == scraping["scrape_interval"]

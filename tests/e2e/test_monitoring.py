"""deploy/: Prometheus's alert rules and the dashboard.

HARTLEY_TEST_FLEET=full monitors 10,000 streams with the rules' own durations, in about 7 minutes.
"""

import json
import os
import re
import threading
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from string import Template
from types import SimpleNamespace

import grpc
import numpy as np
import pytest
import yaml
from deployed import (
    BOARD,
    DEPLOY,
    RULES,
    Container,
    Prometheus,
    compose_services,
    make_secrets,
    run,
    tool,
)
from harness import ROOT, Command, wait_for

CASES = Path(__file__).with_name("prometheus_rule_cases.yaml")
ALERTS = [rule for group in yaml.safe_load(RULES.read_text())["groups"] for rule in group["rules"]]
IS_FULL = os.environ.get("HARTLEY_TEST_FLEET") == "full"


def test_every_rule_fires_in_a_case_and_is_documented():
    assert "18 rules found" in run(tool("promtool"), "check", "config", DEPLOY / "prometheus.yaml")
    run("promtool", "test", "rules", CASES)
    cases = [
        c for test in yaml.safe_load(CASES.read_text())["tests"] for c in test["alert_rule_test"]
    ]
    names = {rule["alert"] for rule in ALERTS}
    assert {case["alertname"] for case in cases if "exp_alerts" in case} == names
    assert set(re.findall(r"`(Hartley\w+)`", (ROOT / "docs/operations.md").read_text())) == names


def test_panels_do_not_overlap_and_take_only_escaped_variables():
    cells = [
        (x, y)
        for at in (panel["gridPos"] for panel in BOARD["panels"])
        for x in range(at["x"], at["x"] + at["w"])
        for y in range(at["y"], at["y"] + at["h"])
    ]
    assert len(cells) == len(set(cells)) and max(cells)[0] < 24
    assert len({panel["id"] for panel in BOARD["panels"]}) == len(BOARD["panels"])
    # Grafana escapes a value for a regular expression only if the variable may have several.
    escaped = {each["name"] for each in BOARD["templating"]["list"] if each.get("multi")}
    for panel in BOARD["panels"]:
        for target in panel.get("targets", []):
            rest = re.sub(rf'=~"\$({"|".join(escaped)})"|\[\$__rate_interval]', "", target["expr"])
            assert "$" not in rest, panel["title"]


class Fleet:
    """Sensors that each send a window a second, on one call. The two odd ones come last by name."""

    WINDOW, LEARNED = 64, 60
    CHANNEL = 'x "1" \\ {{ $value }}'

    def __init__(self, api, count):
        self.call, self.is_stopping = api.ingest(), threading.Event()
        self.names = [f"plant/{index:05}.x" for index in range(count)]
        self.silent, self.frozen = self.names[-2:]
        self.healthy = np.random.default_rng(0).integers(-99, 99, self.WINDOW).astype("<i2")
        self.rows = [0] * count
        spec = dict(
            type="SAMPLE_TYPE_I16",
            channels=[dict(name=self.CHANNEL)],
            measures=dict(window=str(self.WINDOW)),
        )
        self.call.send(
            opens=[dict(handle=h, stream=n, spec=spec) for h, n in enumerate(self.names)]
        )
        self.call.until(lambda: len(self.call.opened) == count or self.call.closed)
        for _ in range(self.LEARNED // 10):
            self.send(dict.fromkeys(self.names, self.healthy.tobytes() * 10))

    def send(self, samples):
        chunks = [
            dict(handle=handle, first_offset=self.rows[handle], samples=samples[name])
            for handle, name in enumerate(self.names)
            if name in samples
        ]
        self.call.send(chunks=chunks)
        for chunk in chunks:
            self.rows[chunk["handle"]] += len(chunk["samples"]) // 2
            self.call.reached(chunk["handle"], self.rows[chunk["handle"]])

    def go_wrong(self):
        samples = dict.fromkeys(self.names, self.healthy.tobytes())
        samples[self.frozen] = self.healthy[-1:].tobytes() * self.WINDOW
        del samples[self.silent]
        while not self.is_stopping.wait(1):
            self.send(samples)


@pytest.fixture(scope="module")
def monitored(binary, generated, tmp_path_factory):
    """Compose's daemon and Prometheus, under a fleet, once the rules have named two streams."""
    from rpc import Api

    folder = tmp_path_factory.mktemp("monitored")
    secrets = folder / "secrets"
    make_secrets(secrets)
    services = compose_services(secrets)
    daemon = Container.of_service(folder / "daemon", services["hartley"])
    scraper = Container.of_service(folder / "prometheus", services["prometheus"])
    count, minute = (10_000, 60) if IS_FULL else (300, 4)
    daemon.variables["HARTLEY_METRICS_MAX_SERIES"] = "" if IS_FULL else str(count)

    with ExitStack() as stack:
        stack.callback(daemon.stop)
        stack.callback(scraper.stop)
        address, http = daemon.serve(binary)
        config = scraper.path("/etc/prometheus/prometheus.yml")
        text = config.read_text().replace("hartley:7421", http)
        config.write_text(text.replace("15s", f"{minute // 4}s"))
        rules = scraper.path("/etc/hartley/monitoring/rules.yaml")
        rules.write_text(
            re.sub(r"\b(\d+)m\b", lambda m: f"{int(m[1]) * minute}s", RULES.read_text())
        )
        prometheus = Prometheus(scraper, *services["prometheus"]["command"])
        wait_for(lambda: prometheus.query("up == 1"), 120)

        ca, token = secrets / "ca.pem", (secrets / "writer.token").read_text()
        api = Api(address, token, grpc.ssl_channel_credentials(ca.read_bytes()))
        api.options["timeout"] = None
        stack.callback(api.channel.close)
        fleet = Fleet(api, count)
        sending = stack.enter_context(ThreadPoolExecutor()).submit(fleet.go_wrong)
        stack.callback(fleet.is_stopping.set)
        # A flushed recording and a refusal give the panels of frames and of errors their data.
        writer = Command(binary, HARTLEY_SERVER=address, HARTLEY_CA=str(ca), HARTLEY_TOKEN=token)
        writer("push", "recording", "-", "--dtype=u8", "--label=intermittent=true", input=b"1" * 99)
        writer.fails(1, "pull", "recording")

        began = time.monotonic()

        def scrape_with_both_alerts():
            """Its time. Queries are made at that, since a slow machine may fail a later scrape."""
            assert not sending.done(), sending.exception()
            time.sleep(minute / 20)
            for scrape in prometheus.query("timestamp(up) and up == 1"):
                moment = float(scrape["value"][1])
                firing = prometheus.query('ALERTS{alertstate="firing", stream!=""}', time=moment)
                found = {(each["metric"]["alertname"], each["metric"]["stream"]) for each in firing}
                both = {("HartleyStreamSilent", fleet.silent), ("HartleyStreamAlert", fleet.frozen)}
                return found == both and moment

        moment = wait_for(scrape_with_both_alerts, 180 + 6 * minute)
        print(f"\nBoth of {count} streams were named within {time.monotonic() - began:.0f} s")
        for figure in ("scrape_samples_scraped", "scrape_duration_seconds"):
            print(figure, prometheus.query(figure, time=moment)[0]["value"][1])
        yield SimpleNamespace(fleet=fleet, prometheus=prometheus, moment=moment, minute=minute)


@pytest.fixture(scope="module")
def answers(monitored):
    """The series of each query, by its panel's title, asked for as Grafana asks."""
    prometheus, now = monitored.prometheus, monitored.moment
    chosen = {"__rate_interval": f"{2 * monitored.minute}s"}
    for variable in BOARD["templating"]["list"]:
        if variable["type"] == "query":
            query = Template(variable["query"]).substitute(chosen)
            selector, label = re.fullmatch(r"label_values\((.+), (\w+)\)", query).groups()
            values = prometheus.get(f"label/{label}/values", **{"match[]": selector})
            assert values, query
            chosen[variable["name"]] = json.dumps(re.escape(values[0]))[1:-1]
    answers = defaultdict(list)
    for panel in BOARD["panels"]:
        for target in panel.get("targets", []):
            query = Template(target["expr"]).substitute(chosen)
            hour = dict(start=now - 60 * monitored.minute, end=now, step=monitored.minute // 4)
            route, more = (
                ("query", {"time": now}) if target.get("instant") else ("query_range", hour)
            )
            answers[panel["title"]].append(prometheus.get(route, query=query, **more)["result"])
    return answers


def test_the_rules_and_the_dashboard_name_a_silent_and_a_frozen_stream(monitored, answers):
    fleet, prometheus = monitored.fleet, monitored.prometheus
    assert answers["Streams"][0][0]["value"][1] == str(len(fleet.names) + 1)
    assert int(answers["Results left out"][0][0]["value"][1]) > 3 * len(fleet.names)
    results = f'hartley_result{{stream=~"{fleet.silent}|{fleet.frozen}"}}'
    assert not prometheus.query(results, time=monitored.moment)

    def streams(title):
        rows = sorted(answers[title][0], key=lambda row: -float(row["value"][1]))
        return [row["metric"]["stream"] for row in rows if "stream" in row["metric"]]

    assert set(streams("Prometheus's alerts")) == {fleet.silent, fleet.frozen}
    assert set(streams("The daemon's alerts")) == {fleet.frozen}
    assert answers["The daemon's alerts"][0][0]["metric"]["channel_name"] == Fleet.CHANNEL
    assert "stuck" in {row["metric"]["rule"] for row in answers["The daemon's alerts"][0]}
    assert streams("Longest without a row")[0] == fleet.silent


def test_every_dashboard_query_returns_numbers(answers):
    assert len(answers) == sum(panel["type"] != "row" for panel in BOARD["panels"])
    for title, targets in answers.items():
        for series in targets:
            points = [point for each in series for point in each.get("values") or [each["value"]]]
            assert any(np.isfinite(float(value)) for _, value in points), title


def test_the_rules_ask_for_series_that_the_daemon_has(monitored):
    prometheus = monitored.prometheus
    loaded = [rule for group in prometheus.get("rules")["groups"] for rule in group["rules"]]
    assert [rule["health"] for rule in loaded] == ["ok"] * len(ALERTS)
    for rule in ALERTS:
        for selector in re.findall(r"\b(?:hartley_(?!cluster)\w+|up)(?:\{.*?})?", rule["expr"]):
            assert prometheus.query(f"count(last_over_time({selector}[1h]))"), selector

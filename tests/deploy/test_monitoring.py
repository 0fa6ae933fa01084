"""The dashboard and the alerts, against a real Prometheus that scrapes a server at work."""

import json
import math
import re
import subprocess
import sys
from contextlib import ExitStack
from types import SimpleNamespace
from urllib.parse import urlencode

import pytest
import yaml

from signsight import Client, read_video
from signsight_server.monitoring.gpu_metrics import GpuCollector
from signsight_server.monitoring.metrics import Metrics
from signsight_server.server import private_server
from tests.helpers import ROOT
from tests.serving import DIRECT, JPEG, eventually, free_port, needs, program
from tests.videos import encode, sliding

MONITORING = ROOT / "deploy" / "monitoring"
DASHBOARD = json.loads((MONITORING / "dashboard.json").read_text())
(ALERTS,) = yaml.safe_load((MONITORING / "alerts.yml").read_text())["groups"]
QUERIES = [target["expr"] for panel in DASHBOARD["panels"] for target in panel["targets"]]


@needs("promtool")
def test_promtool_accepts_the_settings_and_each_alert_fires_when_it_should():
    subprocess.run(["promtool", "check", "config", MONITORING / "prometheus.yml"], check=True)
    cases = ROOT / "tests" / "deploy" / "alert_cases.yml"
    subprocess.run(["promtool", "test", "rules", cases], check=True)
    assert all(rule["alert"] in cases.read_text() for rule in ALERTS["rules"])


@pytest.fixture
def pretend_gpu(monkeypatch):
    """Our own collector, on a stand-in for NVIDIA's library."""
    driver = SimpleNamespace(
        NVMLError=OSError,
        nvmlInit=lambda: None,
        nvmlDeviceGetHandleByUUID=str,
        nvmlDeviceGetMemoryInfo=lambda _: SimpleNamespace(used=1, total=4),
        nvmlDeviceGetUtilizationRates=lambda _: SimpleNamespace(gpu=50),
    )
    cuda = SimpleNamespace(get_device_properties=lambda _: SimpleNamespace(uuid="0"))
    with monkeypatch.context() as starting:
        monkeypatch.setitem(sys.modules, "pynvml", driver)
        starting.setitem(sys.modules, "torch", SimpleNamespace(cuda=cuda))
        collector = GpuCollector("cuda:0")
    made = Metrics.__init__
    monkeypatch.setattr(
        Metrics, "__init__", lambda self, *of: made(self, *of) or self.registry.register(collector)
    )


@needs("prometheus", "promtool")
def test_every_query_has_an_answer(detector, pretend_gpu, tmp_path):
    metrics, web = free_port(), free_port()
    settings = (MONITORING / "prometheus.yml").read_text().replace("15s", "200ms")
    settings = settings.replace("signsight:9464", f"127.0.0.1:{metrics}")
    (tmp_path / "prometheus.yml").write_text(settings.replace("alerts", str(MONITORING / "alerts")))
    frames = [JPEG, b"junk", *read_video(encode(tmp_path / "a.mp4", sliding(4)), packets=True)]

    def ask(query):
        query = query.replace("$instance", ".*").replace("$__rate_interval", "1m")
        url = f"http://127.0.0.1:{web}/api/v1/query?{urlencode({'query': query})}"
        return [float(row["value"][1]) for row in json.load(DIRECT.open(url))["data"]["result"]]

    def has_scraped_enough():
        list(client.stream(frames))
        try:
            return ask('count_over_time(up{job="signsight"}[1m]) > 5')
        except OSError:  # it listens before it is ready
            return False

    with ExitStack() as stack:
        address = stack.enter_context(private_server(detector, metrics_port=metrics))
        client = stack.enter_context(Client(address))
        options = [f"--web.listen-address=127.0.0.1:{web}", "--storage.tsdb.path=data"]
        options.append("--config.file=prometheus.yml")
        stack.enter_context(program("prometheus", *options, port=web, cwd=tmp_path))
        eventually(has_scraped_enough)
        scaling = (ROOT / "deploy/kubernetes/base/autoscaling.yaml").read_text()
        for query in QUERIES + re.findall("query: (.*)", scaling):
            values = ask(query)
            assert values and all(map(math.isfinite, values)), query
        for rule in ALERTS["rules"]:
            for series in re.findall(r"signsight_\w+(?:\{.*?\})?", rule["expr"]):
                assert ask(series), series
        page = DIRECT.open(f"http://127.0.0.1:{metrics}/metrics").read()
    subprocess.run(["promtool", "check", "metrics"], input=page, check=True)

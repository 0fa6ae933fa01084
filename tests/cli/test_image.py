"""The Dockerfile's own install, start and health steps, in a clean environment without Docker."""

import json
import os
import re
import shutil
import subprocess
import sys

from signsight import Client
from signsight_bench.server_process import server_process
from tests.helpers import ROOT, STOP, drawn
from tests.serving import metrics_port

STAGES = {
    stage.split()[2]: dict(
        line.split(" ", 1) for line in stage.splitlines()[1:] if line[:1].isupper()
    )
    for stage in (ROOT / "Dockerfile").read_text().split("\nFROM ")[1:]
}


def test_both_targets_drop_root():
    assert STAGES["cpu"]["USER"] == STAGES["gpu"]["USER"] == "10001"


def test_the_cpu_target_installs_starts_and_turns_healthy(tmp_path, monkeypatch):
    source, steps = tmp_path / "source", STAGES["base"] | STAGES["cpu"]
    source.mkdir()
    for name in re.findall(r"^!(.+)", (ROOT / ".dockerignore").read_text(), re.MULTILINE):
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, source / name)
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    monkeypatch.setenv("PATH", str(tmp_path / "venv" / "bin"), prepend=os.pathsep)
    monkeypatch.chdir(tmp_path)
    install = steps["RUN"].removeprefix("--mount=target=/source ").replace("/source", str(source))
    subprocess.run(install, shell=True, check=True, capture_output=True)
    shutil.rmtree(source)

    settings = f"{STAGES['base']['ENV']} {steps['ENV']}"
    settings += " SIGNSIGHT_HOST=127.0.0.1 SIGNSIGHT_PORT=0 SIGNSIGHT_METRICS_PORT=0"
    for setting in settings.split():
        monkeypatch.setenv(*setting.split("="))
    health = json.loads(steps["HEALTHCHECK"].partition("CMD ")[2])
    with server_process(json.loads(steps["ENTRYPOINT"]) + json.loads(steps["CMD"])) as server:
        monkeypatch.setenv("SIGNSIGHT_METRICS_PORT", str(metrics_port(server)))
        assert subprocess.run(health).returncode == 0
        with Client(server.address) as client:
            assert [found.label for found in client.detect(drawn(STOP).pixels)] == ["stop"]
    assert subprocess.run(health).returncode == 1

"""The Compose file and the Kustomize manifests build, and give servers settings that exist."""

import json
import os
import subprocess
from pathlib import Path

import pytest
import yaml

from signsight.commands.serve import serve
from tests.helpers import ROOT
from tests.serving import needs

OPTIONS = {option.envvar: option for option in serve.params}


@needs("kubectl")
@pytest.mark.parametrize(("variant", "gpus"), [("base", None), ("gpu", 1)])
def test_kustomize(variant, gpus):
    built = subprocess.check_output(["kubectl", "kustomize", ROOT / "deploy/kubernetes" / variant])
    things = {(one["kind"], one["metadata"]["name"]): one for one in yaml.safe_load_all(built)}
    pod = things["Deployment", "signsight"]["spec"]["template"]["spec"]
    (server,) = pod["containers"]
    settings = {variable["name"]: variable["value"] for variable in server["env"]}
    assert settings.keys() <= OPTIONS.keys()
    assert server["resources"]["limits"].get("nvidia.com/gpu") == gpus
    assert server["image"] == ("signsight:gpu" if gpus else "signsight")
    assert pod["terminationGracePeriodSeconds"] > float(settings["SIGNSIGHT_DRAIN_SECONDS"]) + 3
    assert {port["name"]: port["containerPort"] for port in server["ports"]} == {
        "grpc": OPTIONS["SIGNSIGHT_PORT"].default,
        "metrics": OPTIONS["SIGNSIGHT_METRICS_PORT"].default,
    }
    assert things["ServiceMonitor", "signsight"]["metadata"]["labels"]["release"]
    triggers = things["ScaledObject", "signsight"]["spec"]["triggers"]
    assert {trigger["metadata"]["ignoreNullValues"] for trigger in triggers} == {"false"}
    proxy = things["Deployment", "signsight-proxy"]["spec"]["template"]["spec"]
    assert "haproxy.cfg" in things["ConfigMap", proxy["volumes"][0]["configMap"]["name"]]["data"]


@needs("docker-compose")
def test_compose():
    command = ["docker-compose", "-f", ROOT / "deploy/compose.yaml", "config", "--format=json"]
    bare = {"PATH": os.environ["PATH"]}
    assert subprocess.run(command, env=bare, capture_output=True).returncode  # no default secrets
    secrets = {"SIGNSIGHT_TOKEN": "a", "GRAFANA_PASSWORD": "b"}
    services = json.loads(subprocess.check_output(command, env=bare | secrets))["services"]
    assert services["signsight"]["environment"].keys() - secrets.keys() <= OPTIONS.keys()
    for service in services.values():
        assert {port["host_ip"] for port in service["ports"]} == {"127.0.0.1"}
        mounts = [volume for volume in service.get("volumes", ()) if volume["type"] == "bind"]
        assert all(Path(mount["source"]).is_file() for mount in mounts)

"""A rehearsal on the CPU, in an environment that has only what a bare GPU host has."""

import json
import subprocess
import sysconfig
import venv
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from tests.helpers import ROOT, users_environment

HOST_HAS = (
    *("torch", "torchvision", "onnx", "onnxruntime", "onnxruntime-gpu", "opencv-python-headless"),
    *("pillow", "rich", "grpcio", "protobuf", "prometheus-client"),
)


def with_dependencies(name, extras=(), found=None):
    found = {} if found is None else found
    for distribution in metadata.distributions(name=name):
        if (name, *extras) not in found:
            found[name, *extras] = distribution
            for need in map(Requirement, distribution.requires or []):
                if not need.marker or any(
                    need.marker.evaluate({"extra": e}) for e in ["", *extras]
                ):
                    with_dependencies(need.name, sorted(need.extras), found)
    return found.values()


@pytest.fixture(scope="module")
def bare_python(tmp_path_factory):
    folder = tmp_path_factory.mktemp("host")
    venv.create(folder, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", vars={"base": folder}))
    for distribution in (d for name in HOST_HAS for d in with_dependencies(name)):
        for top in {file.parts[0] for file in distribution.files} - {"..", "__pycache__"}:
            if not (packages / top).exists():
                (packages / top).symlink_to(distribution.locate_file(top))
    python = folder / "bin" / "python"
    absent = [
        "openvino",
        "av",
        "simplejpeg",
        "click",
        "grpc_health",
        "ultralytics",
        "signsight_models",
    ]
    script = f"from importlib.util import find_spec; print(any(map(find_spec, {absent})))"
    assert subprocess.check_output([python, "-c", script], text=True) == "False\n"
    return python


def gpu_check(python, folder, *arguments):
    command = [python, ROOT / "benchmarks" / "gpu_check", *arguments]
    environment = users_environment() | {"CUDA_VISIBLE_DEVICES": "", "PYTHONPATH": ""}
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


def test_rehearsal(bare_python, tmp_path):
    done = gpu_check(bare_python, tmp_path, "--device=cpu", "--seconds=1")
    assert done.returncode == 0, done.stderr
    report = json.loads((tmp_path / "gpu_check.json").read_text())
    assert list(report["results"]) == ["cpu (torch, float)", "cpu (onnxruntime, int8)"]
    torch = report["results"]["cpu (torch, float)"]
    assert torch["agreement"]["confident"] > 100 and torch["agreement"]["refused"] == 3
    assert [row["batch"] for row in torch["stages"]["by_batch"]] == [1, 2, 4]
    assert list(torch["served"]) == ["one_replica", "one_camera", "2_replicas", "2_cameras"]
    assert all(load["frames_per_second"] > 0 for load in torch["served"].values())


def test_without_a_gpu_it_fails_and_reports_nothing(bare_python, tmp_path):
    done = gpu_check(bare_python, tmp_path)
    assert done.returncode == 1 and "cuda:0 cannot be used" in done.stderr
    assert list(tmp_path.iterdir()) == []

"""A rehearsal of the whole check on the CPU."""

import json
import subprocess
import sys

from tests.helpers import ROOT, users_environment


def gpu_check(folder, *arguments):
    command = [sys.executable, ROOT / "benchmarks" / "gpu_check", *arguments]
    environment = users_environment() | {"CUDA_VISIBLE_DEVICES": ""}
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


def test_rehearsal(tmp_path):
    done = gpu_check(tmp_path, "--device=cpu", "--seconds=0.5")
    assert done.returncode == 0, done.stderr
    report = json.loads((tmp_path / "gpu_check.json").read_text())
    assert list(report["results"]) == ["cpu (torch, float)"]
    torch = report["results"]["cpu (torch, float)"]
    assert torch["agreement"]["confident"] > 100 and torch["agreement"]["refused"] == 6
    assert torch["video"]["confident"] > 10 and torch["isolation"]["frames"] > 20
    assert torch["visibility"]["levels_apart"] < 1
    assert [row["batch"] for row in torch["stages"]["by_batch"]] == [1, 2, 4]
    for load in ("jpeg", "h264", "1_cameras", "reload"):
        assert torch["served"][load]["frames_per_second"] > 0


def test_without_a_gpu_it_fails_and_reports_nothing(tmp_path):
    done = gpu_check(tmp_path)
    assert done.returncode == 1 and "cuda:0 cannot be used" in done.stderr
    assert list(tmp_path.iterdir()) == []

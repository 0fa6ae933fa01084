import re
import shutil
import subprocess
import sys

import pytest

from signsight_models.manifest import DEFAULT_MODEL
from tests.helpers import ROOT, STOP, drawn, encoded, json_lines, signsight, users_environment


@pytest.fixture
def picture(tmp_path):
    path = tmp_path / "stop.jpg"
    path.write_bytes(encoded(drawn(STOP).pixels))
    return path


def test_the_wheel_detects_outside_the_checkout(tmp_path, picture):
    def run(*command, check=True):
        return subprocess.run(command, cwd=tmp_path, check=check, capture_output=True, text=True)

    programs = tmp_path / "venv" / ("Scripts" if sys.platform == "win32" else "bin")
    run(sys.executable, "-m", "venv", "venv")
    run(programs / "pip", "wheel", "--no-deps", ROOT)
    (wheel,) = tmp_path.glob("signsight-*.whl")
    run(programs / "pip", "install", "--no-compile", "-c", ROOT / "constraints.txt", wheel)

    (line,) = json_lines(run(programs / "signsight", "detect", picture, "--jsonl=-").stdout)
    assert [found["label"] for found in line["detections"]] == ["stop"]
    assert not re.search("torch|ultralytics|onnx", run(programs / "pip", "list").stdout)
    for extra, arguments in {
        "train": ["train", ".", "--out=model"],
        "onnxruntime": ["detect", picture, "--runtime=onnxruntime"],
    }.items():
        done = run(programs / "signsight", *arguments, check=False)
        assert done.returncode == 1 and len(done.stderr.splitlines()) == 1
        assert f'pip install ".[{extra}]"' in done.stderr


@pytest.mark.skipif(not shutil.which("strace"), reason="strace is not on PATH")
@pytest.mark.parametrize("command", ["openvino", "onnxruntime", "export"])
def test_nothing_connects_beyond_loopback(tmp_path, picture, command):
    arguments = ["detect", picture, "--runtime", command]
    if command == "export":  # it loads Ultralytics, PyTorch and both runtimes
        arguments = ["export", shutil.copytree(DEFAULT_MODEL, tmp_path / "model")]
    trace = tmp_path / "trace"
    calls = "trace=connect,bind,sendto,sendmsg,sendmmsg"
    watch = ["strace", "-f", "--seccomp-bpf", "-s0", "-e", calls, "-o", trace]
    # A fresh home, where no library has been told anything yet.
    signsight(*arguments, prefix=watch, env=users_environment() | {"HOME": str(tmp_path)})
    traced = trace.read_text()
    addresses = set(re.findall(r'(?:inet_addr\(|AF_INET6, )"([^"]+)"', traced))
    assert addresses <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
    assert "htons(53)" not in traced  # nor a name looked up through a local resolver
    assert addresses or command == "export", "the trace should show the private server"

import re
import shutil
import subprocess
import sys

import pytest

from signsight_models.manifest import DEFAULT_MODEL
from tests.helpers import ROOT, STOP, drawn, encoded, json_lines, signsight, users_environment
from tests.pythons import installed_pythons

OLDEST = (3, 11)


@pytest.fixture
def picture(tmp_path):
    path = tmp_path / "stop.jpg"
    path.write_bytes(encoded(drawn(STOP).pixels))
    return path


@pytest.fixture(scope="module", params=["oldest", "newest"])
def installed(request, tmp_path_factory):
    """Runs a program from a plain `pip install .`. It pins nothing, so new releases show here."""
    pythons = installed_pythons()
    usable = [version for version in pythons if request.param == "newest" or version[:2] == OLDEST]
    if not usable:
        pytest.skip(f"there is no Python {OLDEST}")
    folder = tmp_path_factory.mktemp(request.param)
    programs = folder / "venv" / ("Scripts" if sys.platform == "win32" else "bin")
    environment = users_environment() | {"PYTHONPATH": ""}

    def run(program, *arguments, status=0):
        command = [programs / program, *arguments]
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        assert done.returncode == status, f"Python {max(usable)}: {done.stderr}"
        return done

    run(pythons[max(usable)], "-m", "venv", "venv")
    run("pip", "install", "--no-compile", ROOT)
    return run


def test_a_plain_install_finds_the_stop_sign_in_a_real_video(installed, real_data):
    video = real_data("clips") / "germany_stop.mp4"
    done = installed("signsight", "detect", video, "--events=-")
    stops = [event for event in json_lines(done.stdout) if event["label"] == "stop"]
    assert len(stops) == 1 and stops[0]["last_time"] < 3 and "Warning" not in done.stderr


def test_a_plain_install_is_light_and_names_the_extra_that_a_command_needs(installed, picture):
    (line,) = json_lines(installed("signsight", "detect", picture, "--jsonl=-").stdout)
    assert [found["label"] for found in line["detections"]] == ["stop"]
    assert not re.search("torch|ultralytics|onnx", installed("pip", "list").stdout)
    for extra, arguments in {
        "train": ["train", ".", "--out=model"],
        "onnxruntime": ["detect", picture, "--runtime=onnxruntime"],
    }.items():
        (said,) = installed("signsight", *arguments, status=1).stderr.splitlines()
        assert f'pip install ".[{extra}]"' in said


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

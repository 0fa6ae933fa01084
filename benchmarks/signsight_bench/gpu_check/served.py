"""Measures `signsight serve`, with its default settings, through gRPC."""

import signal
import sys
import threading
import time
from dataclasses import asdict, replace

from signsight_bench.gpu_check.trial import Outcome, Trial
from signsight_bench.measure.load import CAMERA_RATE, Traffic, drive
from signsight_bench.measure.serving import GPU_STREAMS
from signsight_bench.server_process import SERVE, server_process, without_settings
from signsight_core.cores import usable_cores

_FLEETS = (1, 60, 166)
_RELOAD_SECONDS = 24


def measure(trial: Trial) -> Outcome:
    flags = [f"--{name}={trial.options[name]}" for name in ("device", "runtime", "precision")]
    flags += ["--trust-jpeg"] if trial.engine.trusts_jpeg else []
    fleets, streams, senders = list(_FLEETS), GPU_STREAMS, usable_cores() // 2
    reloading = _RELOAD_SECONDS
    if trial.is_rehearsal:  # with the CPU's own engine, since Triton's interpreter is far too slow
        flags = ["--device=cpu", "--processes=2"]
        fleets, streams, senders, reloading = [1], 1, 1, 1
    pictures = Traffic(trial.jpegs, trial.seconds)
    video = replace(pictures, frames=trial.clip.packets, keys=trial.clip.keys, settling=1)
    # Time for the cameras to start all through one group of frames.
    cameras = replace(video, rate=CAMERA_RATE, settling=len(video.frames) / CAMERA_RATE)
    with server_process([*SERVE, *flags], without_settings()) as server:
        outcome: Outcome = {"seconds_to_ready": server.seconds_to_ready}

        def run(name: str, count: int, traffic: Traffic) -> None:
            outcome[name] = asdict(drive([server.address] * count, traffic, max(1, senders)))
            print(name, outcome[name], file=sys.stderr)  # the report has it only minutes later

        run("h264", streams, video)
        for count in fleets:
            run(f"{count}_cameras", count, cameras)
        # By then the senders have started, joined and settled.
        threading.Timer(reloading / 2.4, server.process.send_signal, [signal.SIGHUP]).start()
        run("reload", fleets[len(fleets) // 2], replace(cameras, seconds=reloading))
        outcome["reload"]["ended_under_load"] = _has_reloaded(server.log)
        deadline = time.monotonic() + 60
        while not _has_reloaded(server.log) and time.monotonic() < deadline:
            time.sleep(0.1)
        briefly = trial.seconds / 4
        run("h264_watched", streams, replace(video, seconds=briefly, watch=True))
        run("jpeg", streams, replace(pictures, seconds=briefly))
        if "Traceback" in (log := "".join(server.log)) or not _has_reloaded(server.log):
            outcome["error"] = f"the reload failed, or the server logged a fault: {log}"
    return outcome


def _has_reloaded(log: list[str]) -> bool:
    return any("Now serving" in line for line in log)

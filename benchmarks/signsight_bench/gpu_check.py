"""Checks each GPU runner against the CPU's float model, times it, and serves with it."""

import argparse
import json
import logging
import sys
import traceback
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from signsight_bench.frames import awkward_frames, damaged_scans, jpeg_frames
from signsight_bench.load import CAMERA_RATE, Traffic, drive
from signsight_bench.peers import time_ultralytics_predict
from signsight_bench.processes import run_in_subprocess
from signsight_bench.server_process import server_process
from signsight_bench.stages import time_stages
from signsight_core.cores import usable_cores
from signsight_core.detection import Detection
from signsight_core.errors import FrameError, SignSightError
from signsight_models.agreement import compare
from signsight_models.detector import Detector
from signsight_models.diagnosis import GPU_RUNTIMES, diagnose
from signsight_models.engine import Engine, choose_engine

log = logging.getLogger(__name__)

LEAST_AGREEMENT = 0.99
_BATCHES = (1, 2, 4, 8, 16, 32, 64)
_FLEET = 6, 166  # replicas, and the cameras that make 5,000 frames/s
_REHEARSED_FLEET = 2, 2


@dataclass(frozen=True)
class _Trial:
    engine: Engine
    frames: list[bytes]
    seconds: float
    replicas: int
    cameras: int


def main() -> int:
    parser = argparse.ArgumentParser(prog="gpu_check", description=__doc__)
    parser.add_argument("frames", nargs="*", type=Path, help="pictures or folders; else drawn")
    parser.add_argument("--device", default="cuda:0", help="cuda:N, or cpu to rehearse")
    parser.add_argument("--seconds", type=float, default=4, help="for each served measurement")
    parser.add_argument("--trust-jpeg", action="store_true", help="as for `signsight serve`")
    parser.add_argument("--out", type=Path, default=Path("gpu_check.json"))
    options = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    try:
        trust = options.trust_jpeg or not find_spec("simplejpeg")  # which does the checking
        return _run(options.frames, options.device, options.seconds, options.out, trust)
    except SignSightError as error:
        log.error("%s", error)
        return 1


def _run(inputs: Sequence[Path], device: str, seconds: float, out: Path, trust: bool) -> int:
    engines = [choose_engine(device, "torch", None)]
    found = diagnose(card=int(engines[0].device.partition(":")[2] or 0))
    if device != "cpu":
        others = [runtime for runtime in GPU_RUNTIMES[1:] if runtime not in found.unusable]
        engines += [Engine(engines[0].device, runtime, "fp16") for runtime in others]
    engines = [replace(engine, trusts_jpeg=trust) for engine in engines]
    on_cpu = choose_engine("cpu", "openvino" if find_spec("openvino") else "onnxruntime", "int8")
    frames = jpeg_frames(inputs)
    fleet = _REHEARSED_FLEET if device == "cpu" else _FLEET
    results: dict[str, Any] = {}
    report = {"format_version": 1, **asdict(found), "frames": len(frames), "drawn": not inputs}
    report["trust_jpeg"] = trust
    failed = []

    def attempt(name: str, part: str, measure: Callable[[], Any]) -> None:
        """In a process of its own: a CUDA fault spoils a process, and the rest should still run."""
        try:
            outcome = run_in_subprocess(measure)
        except Exception:
            outcome = {"error": traceback.format_exc()}
        if "error" in outcome:
            failed.append(f"{name} {part}")
        log.info("%s, %s: %s", name, part, outcome.get("error") or json.dumps(outcome))
        results.setdefault(name, {})[part] = outcome
        out.write_text(json.dumps(report | {"results": results, "failed": failed}, indent=2))

    if find_spec("ultralytics"):
        peer = partial(time_ultralytics_predict, frames, engines[0].device, seconds)
        attempt("ultralytics", "predict", peer)
    for engine in [*engines, on_cpu]:
        trial = _Trial(engine, frames, seconds, *((1, 1) if engine is on_cpu else fleet))
        if engine is not on_cpu:
            attempt(str(engine), "agreement", partial(_check_agreement, trial))
        attempt(str(engine), "stages", partial(_time_every_batch, trial))
        attempt(str(engine), "served", partial(_serve, trial))
    log.info("Wrote %s. %s", out, f"FAILED: {', '.join(failed)}" if failed else "All passed.")
    return 1 if failed else 0


def _options(engine: Engine) -> dict[str, Any]:
    named = {name: getattr(engine, name) for name in ("device", "runtime", "precision")}
    return named | {"trust_jpeg": engine.trusts_jpeg}


def _detector(engine: Engine) -> Detector:
    return Detector(**_options(engine))


def _check_agreement(trial: _Trial) -> dict[str, Any]:
    reference = _detector(Engine("cpu", "onnxruntime", "float"))
    sound = trial.frames[len(trial.frames) // 2]
    frames = awkward_frames(sound) + trial.frames
    if not trial.engine.trusts_jpeg:
        frames += damaged_scans(sound)
    ours, theirs = (
        detector.detect_batch(frames, min_score=0, signs="all")
        for detector in (_detector(trial.engine), reference)
    )
    refused = [[isinstance(found, FrameError) for found in side] for side in (ours, theirs)]
    agreement = compare(_detections(ours), _detections(theirs), reference.manifest.min_score)
    result: dict[str, Any] = asdict(agreement) | {"refused": sum(refused[0])}
    if refused[0] != refused[1]:
        result["error"] = "it does not refuse the same frames as the CPU"
    elif agreement.share < LEAST_AGREEMENT:
        result["error"] = f"{agreement.matched} of {agreement.confident} confident boxes agree"
    return result


def _detections(outcomes: Sequence[list[Detection] | FrameError]) -> list[list[Detection]]:
    return [[] if isinstance(found, FrameError) else found for found in outcomes]


def _time_every_batch(trial: _Trial) -> dict[str, Any]:
    detector = _detector(trial.engine)
    sizes = [size for size in _BATCHES if size <= trial.engine.max_batch]
    times = (time_stages(detector, trial.frames, size, trial.seconds / 8) for size in sizes)
    return {"by_batch": [asdict(stages) for stages in times]}


def _serve(trial: _Trial) -> dict[str, Any]:
    engine = trial.engine
    command = [sys.executable, "-m", "signsight_bench.bare_server", json.dumps(_options(engine))]
    flat_out = Traffic(trial.frames, trial.seconds, in_flight=2 * engine.workers * engine.max_batch)
    camera = Traffic(trial.frames, trial.seconds, CAMERA_RATE)
    senders = max(1, usable_cores() // 4)
    with ExitStack() as stack, ThreadPoolExecutor(trial.replicas) as starters:
        servers = starters.map(stack.enter_context, map(server_process, [command] * trial.replicas))
        every = [server.address for server in servers]
        loads = {
            "one_replica": drive(every[:1] * senders, flat_out, senders),
            "one_camera": drive(every[:1], camera),
        }
        if trial.replicas > 1:
            loads[f"{trial.replicas}_replicas"] = drive(every, flat_out, trial.replicas)
            cameras = [every[number % len(every)] for number in range(trial.cameras)]
            loads[f"{trial.cameras}_cameras"] = drive(cameras, camera, 2 * senders)
    return {name: asdict(load) for name, load in loads.items()}

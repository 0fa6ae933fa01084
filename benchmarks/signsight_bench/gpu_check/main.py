"""Checks each GPU runner against the CPU's float model, times it, and serves with it."""

import argparse
import json
import logging
import traceback
from collections.abc import Callable, Mapping
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

from signsight_bench.gpu_check import agreement, isolation, served
from signsight_bench.gpu_check.trial import Outcome, Trial
from signsight_bench.measure.footage import camera_clip, jpeg_frames
from signsight_bench.measure.in_process import time_batches
from signsight_bench.measure.processes import run_in_subprocess
from signsight_core.errors import SignSightError
from signsight_core.files import check_output, write_whole
from signsight_models.diagnosis import GPU_RUNTIMES, diagnose
from signsight_models.engine import Engine, choose_engine

log = logging.getLogger(__name__)

_REHEARSED_FRAMES = 4


def main() -> int:
    parser = argparse.ArgumentParser(prog="gpu_check", description=__doc__)
    parser.add_argument("frames", nargs="*", type=Path, help="pictures and a video; else drawn")
    parser.add_argument("--device", default="cuda:0", help="cuda:N, or cpu to rehearse")
    parser.add_argument("--seconds", type=float, default=4, help="for each served measurement")
    parser.add_argument("--trust-jpeg", action="store_true", help="as for `signsight serve`")
    parser.add_argument("--out", type=Path, default=Path("gpu_check.json"))
    options = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    try:
        return _run(options)
    except SignSightError as error:
        log.error("%s", error)
        return 1


def _run(options: argparse.Namespace) -> int:
    check_output(options.out)
    first = replace(choose_engine(options.device, "torch", None), trusts_jpeg=options.trust_jpeg)
    is_rehearsal = first.device == "cpu"
    found = diagnose(card=first.card)
    others = [] if is_rehearsal else GPU_RUNTIMES[1:]
    jpegs = jpeg_frames(options.frames)
    clip = camera_clip(options.frames, "720p", _REHEARSED_FRAMES if is_rehearsal else 60)
    results: dict[str, dict[str, Outcome]] = {}
    failed: list[str] = []
    report = {"format_version": 1, **asdict(found), "frames": len(jpegs)}
    report |= {"drawn": not options.frames, "trust_jpeg": options.trust_jpeg}

    def attempt(engine: Engine, parts: Mapping[str, Callable[[Trial], Outcome]]) -> None:
        """In a process of its own: a CUDA fault spoils a process, and the rest should still run."""
        trial = Trial(engine, jpegs, clip, options.seconds)
        try:
            outcomes = run_in_subprocess(partial(_each, parts, trial))
        except Exception:
            outcomes = {part: {"error": traceback.format_exc()} for part in parts}
        for part, outcome in outcomes.items():
            if "error" in outcome:
                failed.append(f"{engine} {part}")
            log.info("%s, %s: %s", engine, part, json.dumps(outcome))
        results.setdefault(str(engine), {}).update(outcomes)
        whole = report | {"results": results, "failed": failed}
        write_whole(options.out, json.dumps(whole, indent=2))

    checks: dict[str, Callable[[Trial], Outcome]] = {
        "agreement": agreement.of_pictures,
        "visibility": agreement.of_visibility,
        "stages": _time_every_batch,
    }
    attempt(first, checks | {"video": agreement.of_video, "isolation": isolation.check})
    attempt(first, {"served": served.measure})
    for runtime in others:
        if runtime in found.unusable:
            log.warning("Not checked, %s: %s", runtime, found.unusable[runtime])
        else:
            attempt(replace(first, runtime=runtime), checks)
    checked = ", ".join(results)
    verdict = f"FAILED: {', '.join(failed)}" if failed else f"Passed on {checked}."
    log.info("Wrote %s. %s", options.out, verdict)
    return 1 if failed else 0


def _each(parts: Mapping[str, Callable[[Trial], Outcome]], trial: Trial) -> dict[str, Outcome]:
    outcomes = {}
    for name, part in parts.items():
        try:
            outcomes[name] = part(trial)
        except Exception:
            outcomes[name] = {"error": traceback.format_exc()}
    return outcomes


def _time_every_batch(trial: Trial) -> Outcome:
    sizes = [2**power for power in range(trial.engine.max_batch.bit_length())]
    rows = []
    for size in sizes:
        figures = time_batches(trial.detector, trial.jpegs, size, trial.seconds / 16)
        stages = {f"{n}_ms": getattr(figures.stages, f"{n}_ms") for n in ("decode", "find", "read")}
        rows.append({"batch": size, **stages, "frames_per_second": figures.frames_per_second})
    return {"by_batch": rows}

"""Carries out a plan, one engine after another."""

import logging
import platform
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from importlib import metadata
from pathlib import Path

import psutil

from signsight_bench.measure.footage import Supply, first_video
from signsight_bench.measure.in_process import time_cases
from signsight_bench.measure.processes import run_in_subprocess
from signsight_bench.measure.serving import Served
from signsight_bench.peers.race import HAS_PEER_SERVER, race_peers, require_peers
from signsight_bench.plan import Plan
from signsight_bench.report import DRAWN, FORMAT_VERSION, Case, Machine, Measurement, Report, Setup
from signsight_bench.server_process import SERVE, as_flags, server_process, without_settings
from signsight_core import VERSION
from signsight_core.cores import usable_cores
from signsight_core.errors import SignSightError
from signsight_core.text import printable
from signsight_models.detector import Detector
from signsight_models.diagnosis import Diagnosis, diagnose
from signsight_models.engine import Engine
from signsight_models.manifest import DEFAULT_MODEL, Manifest

log = logging.getLogger(__name__)

_IN_PROCESS_SHARE = 1 / 3  # of --seconds: these have nothing to settle, and there are many
_REMOTE_IN_FLIGHT = 64


def measure(plan: Plan) -> Report:
    """An engine that fails is named in the report's problems, and the others are still measured."""
    if plan.peers:
        require_peers()
    found, supply, remote = diagnose(), Supply(plan.inputs), None
    if plan.server:
        with plan.access.client(plan.server) as client:
            remote = client.describe()
    engines = [] if remote else plan.engines(found)
    name = (remote or Manifest.load(plan.model or DEFAULT_MODEL)).name
    report = _empty_report(plan, found, name, len(supply.jpegs(plan.sizes[0])))
    busy_before = _busy_share()
    try:
        if remote and plan.server:
            kind = remote.device, remote.runtime, remote.precision
            with _noting_failure(report, plan.server):
                served = Served(plan, supply, report, plan.server, kind, _REMOTE_IN_FLIGHT)
                served.measure(plan.sizes, plan.parts)
        for place, engine in enumerate(engines):
            is_default = all(engine.device != earlier.device for earlier in engines[:place])
            with _noting_failure(report, str(engine)):
                _measure_engine(plan, supply, report, engine, in_depth=plan.full or is_default)
        if plan.peers:
            cards = dict.fromkeys(engine.device for engine in engines if engine.device != "cpu")
            size = plan.sizes[0]
            with _noting_failure(report, "peers"):
                for row in race_peers(supply.jpegs(size), size, plan.seconds, list(cards)):
                    report.measurements.append(row)
    except KeyboardInterrupt:
        report.problems.append("the run was interrupted")
    return replace(report, busy_share=max(busy_before, _busy_share()))


def _measure_engine(
    plan: Plan, supply: Supply, report: Report, engine: Engine, *, in_depth: bool
) -> None:
    """If not in depth, only the first size, and no cameras or video."""
    sizes = plan.sizes if in_depth else plan.sizes[:1]
    kind, options = (engine.device, engine.runtime, engine.precision), plan.detector_options(engine)
    cases = [
        Case(part, *kind, size, wire, batch)
        for part, wire in (("model", "pixels"), ("detector", "jpeg"))
        if part in plan.parts
        for size in sizes
        for batch in plan.batch_sizes(engine)
    ]
    if cases:
        log.info("Measuring %s with no server", cases[0].engine)
        frames, seconds = {s: supply.jpegs(s) for s in sizes}, plan.seconds * _IN_PROCESS_SHARE
        load = partial(Detector, **options)
        figures = run_in_subprocess(partial(time_cases, load, cases, frames, seconds))
        report.measurements.extend(map(Measurement, cases, figures))

    @contextmanager
    def own_server(batch: int | None) -> Iterator[Served]:
        flags = as_flags(options | {"workers": plan.workers, "max_batch": batch})
        in_flight = 2 * (plan.workers or engine.workers) * max(batch or 0, engine.max_batch)
        with server_process([*SERVE, *flags], without_settings()) as server:
            report.seconds_to_ready.setdefault(" ".join(kind), server.seconds_to_ready)
            yield Served(plan, supply, report, server.address, kind, in_flight, server.process.pid)

    offered = ("served", "wire", "cameras") if in_depth else ("served",)
    if parts := [part for part in offered if part in plan.parts]:
        with own_server(None) as served:
            served.measure(sizes, parts)
    if "served" in parts and (plan.batches or plan.full):
        for batch in plan.batch_sizes(engine):
            with own_server(batch) as served:
                for size in sizes:
                    served.flat_out(Case("served", *kind, size, batch=batch))


@contextmanager
def _noting_failure(report: Report, subject: str) -> Iterator[None]:
    try:
        yield
    except (SignSightError, RuntimeError) as error:  # the second is a runtime's, or a lost process
        report.problems.append(printable(f"{subject}: {error}", keep_lines=True))


def _empty_report(plan: Plan, found: Diagnosis, model: str, frames: int) -> Report:
    versions = {"signsight": VERSION, "python": platform.python_version(), **found.packages}
    if plan.peers and HAS_PEER_SERVER:
        versions["mosec"] = metadata.version("mosec")
    video, system = first_video(plan.inputs), f"{platform.system()} {platform.machine()}"
    memory_mb = psutil.virtual_memory().total / 1e6
    setup = Setup(
        model=model,
        detail=None if plan.server else plan.detail,
        frames=f"{frames} of {_names(plan.inputs)}",
        footage=_names([video.path] if video else []),
        server=plan.server,
        workers=plan.workers,
        seconds=plan.seconds,
        camera_fps=plan.camera_fps,
        budget_ms=plan.budget_ms,
    )
    machine = Machine(_processor(), usable_cores(), memory_mb, system, found.gpus)
    now = datetime.now(UTC).isoformat(timespec="seconds")
    return Report(FORMAT_VERSION, now, machine, versions, setup)


def _processor() -> str:
    with suppress(OSError):
        if found := re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text()):
            return found[1]
    return platform.processor() or platform.machine()


def _busy_share() -> float:
    """Read while the benchmark itself does nothing."""
    return psutil.cpu_percent(interval=0.3) / 100


def _names(inputs: Sequence[Path]) -> str:
    """Without their folders, since reports are passed around."""
    names = ", ".join(path.resolve().name for path in inputs[:3]) or DRAWN
    return printable(f"{names} and {len(inputs) - 3} more" if len(inputs) > 3 else names)

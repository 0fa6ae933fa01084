"""Finds each peer's fastest engine here, and times it bare and behind a general model server."""

import logging
import os
import socket
import sys
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from functools import partial
from http.client import HTTPConnection, HTTPException
from importlib.util import find_spec
from itertools import cycle

from signsight_bench.figures import Figures, summarise
from signsight_bench.frames import Supply
from signsight_bench.peers import (
    ARCHITECTURES,
    SIDES,
    Peer,
    cpu_engines,
    export_missing,
    time_calls,
    time_ultralytics_predict,
)
from signsight_bench.processes import Start, run_in_subprocess, run_in_subprocesses
from signsight_bench.report import Case, Measurement
from signsight_bench.server_process import server_process
from signsight_core.cores import usable_cores
from signsight_core.errors import SignSightError, needs_extra

log = logging.getLogger(__name__)

HAS_PEER_SERVER = sys.platform != "win32"  # mosec is not made for it
_HEAT_SECONDS = 0.5
_FINALIST_SHARE = 0.8  # of the best heat: so short a trial cannot tell closer speeds apart
_CONNECTIONS_A_WORKER = 2
_PATIENCE_SECONDS = 60


def require_peers() -> None:
    """Refuses before anything is measured, without the cost of importing them."""
    with needs_extra("peers"):
        for module in ("ultralytics", "onnxruntime", *["mosec"] * HAS_PEER_SERVER):
            if not find_spec(module):
                raise ModuleNotFoundError(name=module)


def race_peers(
    supply: Supply, size: str, seconds: float, cards: Sequence[str] = ()
) -> Iterator[Measurement]:
    peers = [Peer(name, side) for side in SIDES for name in ARCHITECTURES]
    export_missing(peers)
    frames, engines, rows = supply.jpegs(size), cpu_engines(), []
    for peer in peers:
        rows += (finals := time_peer(peer, frames, size, seconds, engines))
        yield from finals
    if HAS_PEER_SERVER:
        largest = [row for row in rows if row.case.peer_side == max(SIDES)]
        best = max(largest, key=lambda row: row.figures.frames_per_second)
        yield time_peer_server(best.case, frames, seconds)
    for card in cards:
        for peer in peers:
            case = Case(
                "peer", card, "ultralytics", "fp16", size, peer=peer.name, peer_side=peer.side
            )
            log.info("Measuring %s", case)
            ran = run_in_subprocess(
                partial(time_ultralytics_predict, frames, card, seconds, peer.name, peer.side)
            )
            figures = Figures(frames_per_second=ran["frames_per_second"])
            yield Measurement(replace(case, batch=int(ran["batch"])), figures)


def time_peer(
    peer: Peer,
    frames: Sequence[bytes],
    size: str,
    seconds: float,
    engines: Sequence[tuple[str, str]],
) -> list[Measurement]:
    """Every engine runs a short heat, and those near the best then run for the whole time."""
    log.info("Measuring %s at %d px", peer.name, peer.side)
    heats = _on_every_core(peer, engines, frames, min(seconds, _HEAT_SECONDS))
    if seconds > _HEAT_SECONDS:
        least = _FINALIST_SHARE * max(heat.frames_per_second for heat in heats.values())
        finalists = [engine for engine, heat in heats.items() if heat.frames_per_second >= least]
        heats |= _on_every_core(peer, finalists, frames, seconds)
    return [
        Measurement(Case("peer", "cpu", *engine, size, peer=peer.name, peer_side=peer.side), heat)
        for engine, heat in heats.items()
    ]


def _on_every_core(
    peer: Peer, engines: Sequence[tuple[str, str]], frames: Sequence[bytes], seconds: float
) -> dict[tuple[str, str], Figures]:
    by_core = run_in_subprocesses([partial(_loop, peer, engines, frames, seconds)] * usable_cores())
    return {
        engine: _of_loops([core[place] for core in by_core]) for place, engine in enumerate(engines)
    }


def _loop(
    peer: Peer,
    engines: Sequence[tuple[str, str]],
    frames: Sequence[bytes],
    seconds: float,
    start: Start,
) -> list[list[float]]:
    def run(runtime: str, precision: str) -> list[float]:
        detect, supply = peer.load(runtime, precision), cycle(frames)
        detect(frames[0])
        start()
        took = time_calls(lambda: detect(next(supply)), seconds)
        start()  # or loading the next would disturb a core that is still being timed
        return took

    return [run(*engine) for engine in engines]


def _of_loops(loops: Sequence[list[float]]) -> Figures:
    speed = sum(len(took) / sum(took) for took in loops)
    return summarise(speed, [seconds for took in loops for seconds in took])


def time_peer_server(bare: Case, frames: Sequence[bytes], seconds: float) -> Measurement:
    """The peer of `bare` behind mosec, with a worker for each core, kept busy."""
    case, workers = replace(bare, kind="peer_served"), usable_cores()
    log.info("Measuring %s", case)
    with socket.create_server(("127.0.0.1", 0)) as probe:  # mosec cannot choose a port itself
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "signsight_bench.peer_server", f"--port={port}"]
    command += ["--address=127.0.0.1", "--log-level=error", f"--timeout={_PATIENCE_SECONDS}000"]
    choice = f"{case.peer} {case.peer_side} {case.runtime} {case.precision} {port}"
    environment = {n: value for n, value in os.environ.items() if not n.startswith("MOSEC_")}
    with server_process(command, environment | {"BENCH_PEER": choice}) as server:
        gives_up = time.perf_counter() + _PATIENCE_SECONDS
        while "".join(server.log).count("Ready at") < workers or not _is_listening(port):
            if server.process.poll() is not None or time.perf_counter() > gives_up:
                raise SignSightError(f"mosec did not start:\n{''.join(server.log)}")
            time.sleep(0.05)
        with ThreadPoolExecutor(senders := workers * _CONNECTIONS_A_WORKER) as threads:
            loops = list(threads.map(partial(_post, port, frames), [seconds] * senders))
    return Measurement(case, _of_loops(loops))


def _is_listening(port: int) -> bool:
    """mosec can open its port after its workers have loaded."""
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _post(port: int, frames: Sequence[bytes], seconds: float) -> list[float]:
    supply = cycle(frames)
    with closing(HTTPConnection("127.0.0.1", port, timeout=_PATIENCE_SECONDS)) as connection:

        def ask() -> None:
            try:
                connection.request("POST", "/inference", next(supply))
                reply = connection.getresponse()
                body = reply.read()
            except (OSError, HTTPException) as error:
                raise SignSightError(f"mosec did not answer: {error}") from error
            if reply.status != 200:
                raise SignSightError(f"mosec refused a frame: {body.decode(errors='replace')}")

        ask()
        return time_calls(ask, seconds)

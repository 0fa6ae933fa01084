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
from itertools import cycle, product

from signsight_bench.measure.processes import Start, run_in_subprocess, run_in_subprocesses
from signsight_bench.measure.timing import repeat, summarise, timed
from signsight_bench.peers import stock
from signsight_bench.report import Case, Figures, Measurement, fastest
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
    frames: Sequence[bytes], size: str, seconds: float, cards: Sequence[str]
) -> Iterator[Measurement]:
    peers = [stock.Peer(name, side) for side in stock.SIDES for name in stock.ARCHITECTURES]
    stock.export_missing(peers)
    rows: list[Measurement] = []
    for peer in peers:
        log.info("Measuring %s at %d px", peer.name, peer.side)
        # Every engine runs a short heat, and those near the best then run for the whole time.
        cases = [peer.case("cpu", *engine, size) for engine in stock.cpu_engines()]
        results = _on_every_core(peer, cases, frames, min(seconds, _HEAT_SECONDS))
        if seconds > _HEAT_SECONDS:
            least = _FINALIST_SHARE * fastest(results.values()).speed
            finalists = [case for case in cases if results[case].speed >= least]
            results |= _on_every_core(peer, finalists, frames, seconds)
        rows += results.values()
        yield from results.values()
    if HAS_PEER_SERVER:
        best = fastest(row for row in rows if row.case.peer_side == max(stock.SIDES))
        yield _behind_mosec(best.case, frames, seconds)
    for card, peer in product(cards, peers):
        case = replace(peer.case(card, "ultralytics", "fp16", size), batch=stock.GPU_BATCH)
        log.info("Measuring %s", case)
        job = partial(stock.time_predict, peer, card, frames, seconds)
        yield Measurement(case, run_in_subprocess(job))


def _on_every_core(
    peer: stock.Peer, cases: Sequence[Case], frames: Sequence[bytes], seconds: float
) -> dict[Case, Measurement]:
    cores = run_in_subprocesses([partial(_loop, peer, cases, frames, seconds)] * usable_cores())
    return {case: Measurement(case, _of_loops([core[case] for core in cores])) for case in cases}


def _loop(
    peer: stock.Peer, cases: Sequence[Case], frames: Sequence[bytes], seconds: float, start: Start
) -> dict[Case, list[float]]:
    def run(case: Case) -> list[float]:
        detect, supply = peer.load(case.runtime, case.precision), cycle(frames)
        detect(frames[0])
        start()
        took = repeat(lambda: timed(partial(detect, next(supply))), seconds)
        start()  # or loading the next would disturb a core that is still being timed
        return took

    return {case: run(case) for case in cases}


def _of_loops(loops: Sequence[list[float]]) -> Figures:
    speed = sum(len(took) / sum(took) for took in loops)
    return summarise(speed, [seconds for took in loops for seconds in took])


def _behind_mosec(bare: Case, frames: Sequence[bytes], seconds: float) -> Measurement:
    """The peer of `bare` behind mosec, with a worker for each core, kept busy."""
    case, workers = replace(bare, kind="peer_served"), usable_cores()
    log.info("Measuring %s", case)
    with socket.create_server(("127.0.0.1", 0)) as probe:  # mosec cannot choose a port itself
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "signsight_bench.peers.mosec_server", f"--port={port}"]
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
        return repeat(partial(timed, ask), seconds)

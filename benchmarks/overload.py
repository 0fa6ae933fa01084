"""Offers a server ten times what it can examine, and shows what its streams get.

python benchmarks/overload.py [--times 10] [--seconds 20] [--watch] [-- SERVE OPTIONS]. Linux only.
The server and the load each get half of the cores. Exits with 1 if a target is missed.
"""

import math
import os
import random
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import chain, repeat
from threading import Timer
from typing import Any

import click
import grpc
import numpy as np
from grpc_health.v1.health_pb2 import HealthCheckRequest
from grpc_health.v1.health_pb2_grpc import HealthStub

from signsight_bench.measure.footage import camera_clip
from signsight_bench.measure.load import CAMERA_RATE, Stream, Traffic, drive, run_streams
from signsight_bench.measure.memory import memory_samples
from signsight_bench.measure.timing import timed
from signsight_bench.server_process import SERVE, ServerProcess, server_process
from signsight_client.connection import wire
from signsight_core.cores import usable_cores
from signsight_proto.v1 import detection_pb2 as pb
from signsight_proto.v1.detection_pb2_grpc import DetectionServiceStub

KINDS = ("JPEG", "H.264")
SETTLING_SECONDS = 4
FRESH_MS, HEALTHY_MS, LEAST_SHARE, ALLOWED_GROWTH = 250, 1000, 0.5, 0.05


def offer(server: ServerProcess, loads: Sequence[Traffic], unread: bytes | None) -> bool:
    """Prints what the streams got, and returns whether a target was missed.

    Two more streams send the picture `unread` without end, read no reply, and vanish midway.
    """
    rng, seconds = random.Random(0), loads[0].seconds
    # Real cameras are in step neither in their frames nor in their key frames.
    streams = [Stream(server.address, load, rng.uniform(0, len(load.frames))) for load in loads]
    with ThreadPoolExecutor(1) as thread, grpc.insecure_channel(server.address) as channel:
        running = thread.submit(run_streams, streams, usable_cores())
        for live in (False, True) if unread else ():
            settings = wire.settings_message(pb.Filter(), live=live, answer_after=None)
            frames = repeat(pb.DetectStreamRequest(frame=pb.Frame(picture=unread or b"")))
            call = DetectionServiceStub(channel).DetectStream(chain([settings], frames))
            Timer(0.6 * (SETTLING_SECONDS + seconds), call.cancel).start()
        time.sleep(SETTLING_SECONDS)
        health: Any = HealthStub(channel)
        check, checks = partial(health.Check, HealthCheckRequest()), []
        with memory_samples(server.process.pid) as memory:
            for _ in range(math.ceil(5 * seconds)):
                checks.append(timed(check))
                time.sleep(max(0, 0.2 - checks[-1]))
        tallies = running.result()
    # Not past the end, when each camera's last frame waits with no newer one to take its place.
    served = [[came - due for due, came in t.examined if 0 <= came < seconds] for t in tallies]
    waits = [wait for load, own in zip(loads, served, strict=True) if load.rate for wait in own]
    p99 = float(np.percentile(waits, 99)) * 1e3 if waits else math.nan
    shares, lost = [len(own) for own in served], sum(tally.lost for tally in tallies)
    least = min(shares) * len(shares) / max(1, sum(shares))
    first, _, last = map(np.median, np.array_split(memory, 3))
    targets = {
        "freshness": not p99 > FRESH_MS,
        "fairness": least >= LEAST_SHARE,
        "frames lost": not lost,
        "health": max(checks) * 1e3 < HEALTHY_MS,
        "memory": last / first - 1 < ALLOWED_GROWTH,
    }
    misses = ", ".join(name for name, is_met in targets.items() if not is_met)
    click.echo(
        f"{sum(shares) / seconds:.0f} frames/s examined, "
        + (f"live p99 {p99:.0f} ms, " if waits else "")
        + f"least share {least:.2f} ({min(shares)} frames), {lost} lost, "
        f"slowest health check {max(checks) * 1e3:.0f} ms, {first:.0f} to {last:.0f} MB"
        + (f". MISSED: {misses}" if misses else "")
    )
    return bool(misses)


@click.command()
@click.option("--kind", "kinds", type=click.Choice(KINDS), multiple=True, default=KINDS)
@click.option("--times", default=10.0, show_default=True, help="The load, over the capacity.")
@click.option("--seconds", default=20.0, show_default=True, help="For each kind of load.")
@click.option("--watch", is_flag=True, help="Call WatchCamera, not DetectStream.")
@click.argument("serve_options", nargs=-1)
def overload(
    kinds: list[str], times: float, seconds: float, watch: bool, serve_options: list[str]
) -> None:
    clip, cores, has_missed = camera_clip([], "720p"), sorted(os.sched_getaffinity(0)), False
    os.sched_setaffinity(0, cores[len(cores) // 2 :])  # which the server inherits
    with server_process([*SERVE, *serve_options]) as server:
        os.sched_setaffinity(0, cores[: len(cores) // 2] or cores)
        for kind in kinds:
            frames, keys = (clip.jpegs, None) if kind == "JPEG" else (clip.packets, clip.keys)
            lossless = Traffic(
                frames, seconds, keys=keys or frozenset(), settling=SETTLING_SECONDS, watch=watch
            )
            live = replace(lossless, rate=CAMERA_RATE)
            trial = replace(lossless, seconds=seconds / 4)
            capacity = drive([server.address] * 4, trial).frames_per_second
            count = math.ceil(times * capacity / CAMERA_RATE)
            click.echo(f"{kind}: capacity {capacity:.0f} frames/s; {count} streams")
            mixed = [live if number % 4 else lossless for number in range(count)]
            for name, loads, unread in (
                ("live", [live] * count, None),
                ("lossless", [lossless] * count, None),
                ("mixed, and two that never read", mixed, clip.jpegs[0]),
            ):
                click.echo(f"  {name}: ", nl=False)
                has_missed |= offer(server, loads, unread)
    raise SystemExit(has_missed)


if __name__ == "__main__":
    overload()

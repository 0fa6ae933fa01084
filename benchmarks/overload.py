"""Offers a server ten times what it can examine, and shows what its streams get.

python benchmarks/overload.py [--times 10] [--seconds 20] [-- SERVE OPTIONS]. Linux only. The server
and the load each get half of the cores. Exits with 1 if a target is missed.
"""

import asyncio
import copy
import math
import os
import time
from collections.abc import Coroutine, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, cycle
from pathlib import Path
from typing import Any

import click
import grpc
import numpy as np
from google.protobuf.message import Message
from grpc_health.v1.health_pb2 import HealthCheckRequest
from grpc_health.v1.health_pb2_grpc import HealthStub

from signsight_bench.server_process import SERVE, ServerProcess, server_process
from signsight_client.connection import wire
from signsight_client.drawn.drive import draw_frame
from signsight_client.sources.thinning import compress
from signsight_core.frames import Frame
from signsight_core.media.packets import Packet
from signsight_core.media.pictures import encode_jpeg
from signsight_proto import CHANNEL_OPTIONS
from signsight_proto.v1 import detection_pb2 as pb

KINDS = ("JPEG", "H.264")
RATE, GROUP_SECONDS = 30, 2
SETTLING_SECONDS = 4
FRESH_MS, HEALTHY_MS, LEAST_SHARE, ALLOWED_GROWTH = 250, 1000, 0.5, 0.05


@dataclass(frozen=True)
class Clip:
    """Ready-made messages, so that sending them costs little. `opening` replaces the very first."""

    opening: bytes
    loop: list[bytes]

    @classmethod
    def of(cls, loop: Sequence[Message], opening: Message | None = None) -> "Clip":
        return cls((opening or loop[0]).SerializeToString(), [m.SerializeToString() for m in loop])

    def __iter__(self) -> Iterator[bytes]:
        return chain([self.opening], self.loop[1:], cycle(self.loop))


def footage() -> dict[str, Clip]:
    """One group of 720p frames."""
    raw = [
        Frame(draw_frame(235 + n).pixels, n / RATE, number=n) for n in range(GROUP_SECONDS * RATE)
    ]
    jpegs = [Frame(encode_jpeg(frame.pixels(), 85), frame.time) for frame in raw]
    packets = [frame.picture for frame in compress(raw) if isinstance(frame.picture, Packet)]
    video = [
        wire.packet_message(p.group[p.index][0], 0, None, key=p.is_key, wanted=True)
        for p in packets
    ]
    opening = copy.deepcopy(video[0])
    opening.frame.packet.format.CopyFrom(wire.format_message(packets[0].track.format))
    return {
        "JPEG": Clip.of([wire.frame_message(frame, compress=False) for frame in jpegs]),
        "H.264": Clip.of(video, opening),
    }


@dataclass
class Sender:
    """One connection and stream. It sends whatever the replies do, as our own client does not."""

    clip: Clip
    live: bool
    reads: bool = True
    due: list[float] = field(default_factory=list)
    replies: int = 0
    lost: int = 0
    answered: list[tuple[float, float]] = field(default_factory=list)
    """When each examined frame was due, and when its reply came."""

    async def run(self, address: str, start: float, end: float) -> None:
        options = [*CHANNEL_OPTIONS, ("grpc.use_local_subchannel_pool", 1)]
        async with grpc.aio.insecure_channel(address, options) as channel:
            call: Any = channel.stream_stream("/signsight.v1.DetectionService/DetectStream")()
            mode = pb.STREAM_MODE_LIVE if self.live else pb.STREAM_MODE_LOSSLESS
            settings = pb.DetectStreamRequest(settings=pb.StreamSettings(mode=mode))
            await call.write(settings.SerializeToString())
            sending = asyncio.create_task(self._send(call, start, end))
            if self.reads:
                await self._receive(call, end)
            else:  # and midway it vanishes
                await asyncio.sleep((end - start) * 0.6)
            sending.cancel()

    async def _send(self, call: Any, start: float, end: float) -> None:
        for number, message in enumerate(self.clip):
            now = time.monotonic()
            due = start + number / RATE if self.live else now
            if due > end:
                break
            if due > now:
                await asyncio.sleep(due - now)
            self.due.append(due)
            await call.write(message)
        await call.done_writing()

    async def _receive(self, call: Any, end: float) -> None:
        """A lossless stream is left at the `end`, with minutes of frames still on their way."""
        async for data in call:
            reply = pb.DetectStreamResponse.FromString(data)
            is_examined = reply.HasField("result")
            self.lost += reply.index != self.replies or not (is_examined or self.live)
            self.replies += 1
            if is_examined:
                self.answered.append((self.due[reply.index], time.monotonic()))
            if not self.live and time.monotonic() > end:
                return
        self.lost += len(self.due) - self.replies


@dataclass(frozen=True)
class Outcome:
    examined_per_second: float
    live_p99_ms: float
    least_share: float
    """The worst-served stream's frames, over the mean stream's."""
    least_frames: int
    lost: int
    health_ms: float
    megabytes: tuple[float, float]
    """In the first and the last third."""

    @property
    def misses(self) -> list[str]:
        holds = {
            "freshness": not self.live_p99_ms > FRESH_MS,
            "fairness": self.least_share >= LEAST_SHARE,
            "frames lost": not self.lost,
            "health": self.health_ms < HEALTHY_MS,
            "memory": self.megabytes[1] / self.megabytes[0] - 1 < ALLOWED_GROWTH,
        }
        return [name for name, held in holds.items() if not held]


async def watch(server: ServerProcess, opens: float, end: float) -> list[tuple[float, float]]:
    """The milliseconds that a health check takes and the resident MB, five times a second."""
    samples, pages = [], Path(f"/proc/{server.process.pid}/statm")
    async with grpc.aio.insecure_channel(server.address) as channel:
        health: Any = HealthStub(channel)
        await asyncio.sleep(opens - time.monotonic())
        while (asked := time.monotonic()) < end:
            await health.Check(HealthCheckRequest())
            resident = int(pages.read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6
            samples.append(((time.monotonic() - asked) * 1e3, resident))
            await asyncio.sleep(0.2)
    return samples


async def offer(server: ServerProcess, senders: list[Sender], seconds: float) -> Outcome:
    start = time.monotonic() + 0.5
    opens, end = start + SETTLING_SECONDS, start + SETTLING_SECONDS + seconds
    # Real cameras are in step neither in their frames nor in their key frames.
    phases = np.random.default_rng(0).uniform(0, GROUP_SECONDS, len(senders))
    runs: list[Coroutine[Any, Any, Any]] = [
        sender.run(server.address, start + phase, end)
        for sender, phase in zip(senders, phases, strict=True)
    ]
    samples, *_ = await asyncio.gather(watch(server, opens, end), *runs)
    readers = [sender for sender in senders if sender.reads]
    # Not past the end, when each camera's last frame waits with no newer one to take its place.
    served = [[came - due for due, came in s.answered if opens <= came < end] for s in readers]
    shares = [len(waits) for waits in served]
    waits = [wait for s, own in zip(readers, served, strict=True) if s.live for wait in own]
    health, memory = np.transpose(samples)
    first, _, last = map(np.median, np.array_split(memory, 3))
    return Outcome(
        sum(shares) / seconds,
        float(np.percentile(waits, 99)) * 1e3 if waits else math.nan,
        min(shares) * len(shares) / sum(shares),
        min(shares),
        sum(sender.lost for sender in readers),
        float(health.max()),
        (float(first), float(last)),
    )


async def measure(
    server: ServerProcess, kinds: Sequence[str], times: float, seconds: float
) -> bool:
    clips, has_missed = footage(), False
    for kind in kinds:
        clip = clips[kind]
        alone = await offer(server, [Sender(clip, live=False) for _ in range(4)], seconds / 4)
        cameras = math.ceil(times * alone.examined_per_second / RATE)
        click.echo(f"{kind}: capacity {alone.examined_per_second:.0f} frames/s; {cameras} streams")
        for name, senders in {
            "live": [Sender(clip, live=True) for _ in range(cameras)],
            "lossless": [Sender(clip, live=False) for _ in range(cameras)],
            "mixed, and two that never read": [
                *(Sender(clip, live=number % 4 > 0) for number in range(cameras)),
                *(Sender(clip, live, reads=False) for live in (False, True)),
            ],
        }.items():
            got = await offer(server, senders, seconds)
            has_missed |= bool(got.misses)
            click.echo(
                f"  {name}: {got.examined_per_second:.0f} frames/s examined, "
                + ("" if math.isnan(got.live_p99_ms) else f"live p99 {got.live_p99_ms:.0f} ms, ")
                + f"least share {got.least_share:.2f} ({got.least_frames} frames), "
                f"{got.lost} lost, "
                f"slowest health check {got.health_ms:.0f} ms, "
                f"{got.megabytes[0]:.0f} to {got.megabytes[1]:.0f} MB"
                + (f". MISSED: {', '.join(got.misses)}" if got.misses else "")
            )
    return has_missed


@click.command()
@click.option("--kind", "kinds", type=click.Choice(KINDS), multiple=True, default=KINDS)
@click.option("--times", default=10.0, show_default=True, help="The load, over the capacity.")
@click.option("--seconds", default=20.0, show_default=True, help="For each kind of load.")
@click.argument("serve_options", nargs=-1)
def overload(
    kinds: tuple[str, ...], times: float, seconds: float, serve_options: tuple[str, ...]
) -> None:
    cores = sorted(os.sched_getaffinity(0))
    half = len(cores) // 2
    os.sched_setaffinity(0, cores[half:])  # which the server inherits
    with server_process([*SERVE, *serve_options]) as server:
        os.sched_setaffinity(0, cores[:half] or cores)
        raise SystemExit(asyncio.run(measure(server, kinds, times, seconds)))


if __name__ == "__main__":
    overload()

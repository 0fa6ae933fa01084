"""One benchmark run, and its figures as text."""

import platform
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from signsight_bench.frames import jpeg_frames
from signsight_bench.load import CAMERA_RATE, Load, Traffic, drive
from signsight_bench.peers import PeerSpeed, time_peer
from signsight_bench.server_process import SERVE, as_flags, server_process
from signsight_client.client import Client
from signsight_client.frames import ModelInfo
from signsight_models import VERSION
from signsight_models.cores import usable_cores


@dataclass(frozen=True)
class Report:
    format_version: int
    signsight: str
    machine: str
    frames: str
    model: ModelInfo
    seconds_to_ready: float
    flat_out: Load
    one_camera: Load
    peak_memory_mb: float | None
    peer: PeerSpeed | None


def measure(
    inputs: Sequence[Path], detector: Mapping[str, object], seconds: float, *, peers: bool
) -> Report:
    frames = jpeg_frames(inputs)
    kind = "given" if inputs else "drawn"
    peer = time_peer(frames, seconds) if peers else None
    with server_process([*SERVE, *as_flags(detector)]) as server, Client(server.address) as client:
        kilobytes = sum(map(len, frames)) / len(frames) / 1e3
        return Report(
            format_version=1,
            signsight=VERSION,
            machine=f"{usable_cores()} cores, {platform.system()} {platform.machine()}",
            frames=f"{len(frames)} {kind} 720p JPEGs of {kilobytes:.0f} kB",
            model=client.describe(),
            seconds_to_ready=server.seconds_to_ready,
            flat_out=drive([server.address], Traffic(frames, seconds)),
            one_camera=drive([server.address], Traffic(frames, seconds, CAMERA_RATE)),
            peak_memory_mb=server.peak_memory_mb(),
            peer=peer,
        )


def describe(report: Report) -> str:
    model, served, camera = report.model, report.flat_out, report.one_camera
    rows = {
        "Machine": f"{report.machine}, shared with the client",
        "Model": f"{model.name} on {model.device} ({model.runtime}, {model.precision})",
        "Frames": f"{report.frames}, {served.boxes_per_frame:.1f} signs in each",
        "Ready in": f"{report.seconds_to_ready:.1f} s",
        "Served": f"{served.frames_per_second:.0f} frames/s on one lossless stream",
        "One camera": f"p50 {camera.p50_ms:.1f} ms, p99 {camera.p99_ms:.1f} ms at "
        f"{CAMERA_RATE} frames/s; {camera.skipped} skipped",
    }
    if report.peak_memory_mb:
        rows["Peak memory"] = f"{report.peak_memory_mb:.0f} MB"
    if report.peer:
        speeds = report.peer.frames_per_second
        listed = ", ".join(f"{precision} {speed:.1f}" for precision, speed in speeds.items())
        rows["Peer"] = f"{report.peer.name}, untrained, no server: {listed} frames/s"
        rows["Ratio"] = f"{served.frames_per_second / max(speeds.values()):.1f}x the peer's best"
    return "\n".join(f"{name:<12} {text}" for name, text in rows.items())

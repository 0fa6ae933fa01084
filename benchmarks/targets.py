"""Measures the project's speed targets, each as a ratio or a latency from this one run.

It exits with 1 if one is missed. Run it on a quiet machine, with the package installed.
"""

import argparse
import logging
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from itertools import cycle, islice
from pathlib import Path

import av

from signsight_bench.frames import SIZES, Supply, camera_clip, footage
from signsight_bench.machine import peak_memory_mb
from signsight_bench.plan import Plan
from signsight_bench.report import MOST_SKIPPED, Report
from signsight_bench.run import measure
from signsight_bench.server_process import SERVE, ServerProcess, server_process, without_settings
from signsight_bench.standings import leads
from signsight_bench.tables import Row, Table, facts, megabits, number
from signsight_bench.terminal import plain_console, print_table
from signsight_client.connection.client import Client
from signsight_core.errors import SignSightError
from signsight_core.frames import Frame
from signsight_core.media.video_writer import _ENCODER as OVERLAY_ENCODER
from signsight_drives.watcher import SignWatcher

log = logging.getLogger(__name__)

SIGNSIGHT = (sys.executable, "-m", "signsight")
ON_CPU = "--device=cpu"
RATE = 30
LEADS = {1280: 10, 640: 3.5}
P99_MS = {1: 15, 8: 50}
DASHCAM_ENCODER = {"preset": "veryfast", "b": "12M", "g": str(RATE), "bf": "0"}
GROWTH = 10
MOST_GROWTH = 12  # in proportion, give or take the noise of two runs


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_memory_mb: float | None
    working_seconds: float | None = None
    """By `detect`'s own summary, which leaves out its start."""


class Targets:
    def __init__(self, inputs: Sequence[Path], seconds: float, folder: Path) -> None:
        """`seconds` also scales the videos, the folders and the numbers of repeats."""
        self._inputs, self._seconds, self._folder = inputs, seconds, folder
        self._pictures = [path for path in inputs if path.is_dir()] or inputs
        self._supply = Supply(self._pictures)
        self._usual = max(2, round(seconds * 20))  # frames in a video, and files in a folder
        self._repeats = max(1, round(seconds / 2))
        self.reports: list[Report] = []

    def peers(self) -> Iterator[Row]:
        for lead in leads(self._bench(self._pictures, "served", peers=True)):
            theirs = lead.theirs.case
            speeds = [number(row.figures.frames_per_second) for row in (lead.ours, lead.theirs)]
            least = LEADS[theirs.peer_side or 0] if theirs.kind == "peer" else None
            detail = f"{speeds[0]} / {speeds[1]} frames/s; {theirs.contender}"
            yield at_least(f"Served over {lead.rival}", lead.ratio, least, detail)

    def cameras(self) -> Iterator[Row]:
        for row in self._bench(self._pictures, "cameras").of("cameras"):
            count, figures = row.case.cameras or 0, row.figures
            name, frames = f"{count} at {RATE} frames/s", figures.examined + figures.skipped
            p99 = float("inf") if figures.p99_ms is None else figures.p99_ms
            detail = f"p50 {number(figures.p50_ms)} ms"
            yield under(f"Cameras, {name}: p99", p99, P99_MS[count], " ms", detail)
            shares = 100 * figures.skipped_share, 100 * MOST_SKIPPED
            yield under(f"Cameras, {name}: skipped", *shares, "%", f"{figures.skipped} of {frames}")

    def wire(self) -> Iterator[Row]:
        report = self._bench(self._inputs, "wire")
        jpeg, video = report.of("wire")
        speeds = [row.figures.frames_per_second for row in (video, jpeg)]
        rates = [megabits(row, RATE) for row in (jpeg, video)]
        detail = f"{speeds[0]:.0f} / {speeds[1]:.0f} frames/s; {report.setup.footage} at 720p"
        yield at_least("H.264 packets' speed over JPEG's", speeds[0] / speeds[1], None, detail)
        detail = f"{rates[0]:.1f} / {rates[1]:.2f} Mbit/s"
        yield at_least("JPEG's bit rate over H.264's", rates[0] / rates[1], None, detail)

    def video(self) -> Iterator[Row]:
        alone = timed(lambda: decode(self._long_video))
        yield from self._against("`detect` over decoding alone", alone, self._long_run, GROWTH)

    def overlay(self) -> Iterator[Row]:
        loops = 3
        video, out = self._video(loops), self._folder / "overlay.mp4"
        alone = timed(lambda: transcode(video, out))
        ours = detect(video, f"--overlay={out}")
        yield from self._against("`--overlay` over transcoding alone", alone, ours, loops)

    def start(self) -> Iterator[Row]:
        picture = self._folder / "one.jpg"
        picture.write_bytes(self._supply.jpegs("720p")[0])
        for name, most, arguments in (
            ("`signsight --help`", 0.3, ["--help"]),
            ("`detect` on one picture, in a new process", 2, ["detect", ON_CPU, str(picture)]),
        ):
            took = [run([*SIGNSIGHT, *arguments])[0].seconds for _ in range(self._repeats)]
            detail = f"median of {len(took)}; the slowest took {max(took):.2f} s"
            yield under(name, statistics.median(took), most, " s", detail)

    def tracking(self) -> Iterator[Row]:
        """The two take turns, so that a drift in the machine's speed falls on both."""
        jpegs, count = camera_clip(self._inputs, "720p", 10 * RATE).jpegs, 2 * self._usual
        frames = [Frame(jpeg, n / RATE, "drive", n) for n, jpeg in zip(range(count), cycle(jpegs))]
        with own_server() as server, Client(server.address) as client:
            model = client.describe()

            def plain() -> int:
                return sum(len(result.detections) for result in client.stream(frames))

            def tracked() -> None:
                watcher = SignWatcher(model)
                list(watcher.events(client.stream(frames, **watcher.wanted)))

            boxes = plain() / count
            costs = [1 - timed(plain) / timed(tracked) for _ in range(2 * self._repeats + 1)]
        detail = (
            f"median of {len(costs)}, from {min(costs):.1%} to {max(costs):.1%}; "
            f"{boxes:.1f} signs a frame"
        )
        yield under("Throughput lost to tracking", 100 * statistics.median(costs), 5, "%", detail)

    def growth(self) -> Iterator[Row]:
        streams, usual = 4, self._usual
        yield from grown("streams", streams, *map(self._streams, (streams, GROWTH * streams)))
        yield from grown("frames", usual, detect(self._video(1)), self._long_run)
        yield from grown("files", usual, *(detect(self._files(n)) for n in (usual, GROWTH * usual)))

    def _bench(self, inputs: Sequence[Path], part: str, *, peers: bool = False) -> Report:
        plan = Plan(
            inputs=inputs,
            device="cpu",
            runtime="openvino",
            parts=[part],
            sizes=["720p"],
            seconds=self._seconds,
            cameras=list(P99_MS),
            peers=peers,
        )
        self.reports.append(report := measure(plan))
        if report.problems:
            raise SignSightError("\n".join(report.problems))
        return report

    def _against(self, name: str, alone: float, ours: Run, loops: int) -> Iterator[Row]:
        frames = loops * self._usual
        rate = self._first_video.stat().st_size * 8e-6 / (self._usual / RATE)
        for part, took, least in (
            ("", ours.seconds, 0.5),
            (", less its start", ours.working_seconds or ours.seconds, None),
        ):
            detail = (
                f"{frames / took:.0f} / {frames / alone:.0f} frames/s; "
                f"{frames} frames of 1080p H.264 at {rate:.1f} Mbit/s"
            )
            yield at_least(name + part, alone / took, least, detail)

    @cached_property
    def _first_video(self) -> Path:
        path = self._folder / "first.mp4"
        with av.open(str(path), "w") as container:
            stream = container.add_stream("libx264", RATE, DASHCAM_ENCODER)
            stream.width, stream.height = SIZES["1080p"]
            written = 0
            while written < self._usual:
                for picture in footage(self._inputs, "1080p", self._usual - written):
                    container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
                    written += 1
            container.mux(stream.encode())
        return path

    @cached_property
    def _long_video(self) -> Path:
        return self._video(GROWTH)

    @cached_property
    def _long_run(self) -> Run:
        return detect(self._long_video)

    def _video(self, loops: int) -> Path:
        """The first video's packets, over and over."""
        path = self._folder / f"{loops}.mp4"
        with av.open(str(self._first_video)) as source, av.open(str(path), "w") as target:
            stream = target.add_stream_from_template(video := source.streams.video[0])
            for loop in range(loops):
                source.seek(0)
                for packet in source.demux(video):
                    if packet.pts is not None:
                        packet.pts = packet.dts = packet.pts + loop * (video.duration or 0)
                        packet.stream = stream
                        target.mux(packet)
        return path

    def _files(self, count: int) -> Path:
        (folder := self._folder / f"{count}-files").mkdir()
        for place, jpeg in enumerate(islice(cycle(self._supply.jpegs("720p")), count)):
            (folder / f"{place}.jpg").write_bytes(jpeg)
        return folder

    def _streams(self, count: int) -> Run:
        """Lossless streams of equal length, all at once, on a new server."""
        frames = list(islice(cycle(self._supply.jpegs("720p")), max(1, self._usual // 4)))
        with own_server() as server:

            def send(_: int) -> None:
                with Client(server.address) as client:
                    if not all(result.timings for result in client.stream(frames)):
                        raise SignSightError("the server did not examine every frame")

            with ThreadPoolExecutor(count) as threads:
                took = timed(lambda: list(threads.map(send, range(count))))
            return Run(took, server.peak_memory_mb())


def at_least(name: str, ratio: float, least: float | None, detail: str) -> Row:
    if least is None:
        return Row((name, "", detail), (f"{ratio:.2f}x", ""))
    return judged(name, ratio >= least, f"{ratio:.2f}x", f">= {least:g}x", detail)


def under(name: str, value: float, most: float, unit: str, detail: str) -> Row:
    return judged(name, value < most, f"{value:.2f}{unit}", f"< {most:g}{unit}", detail)


def judged(name: str, is_met: bool, figure: str, target: str, detail: str) -> Row:
    return Row((name, "met" if is_met else "MISSED", detail), (figure, target), is_bad=not is_met)


def grown(things: str, usual: int, small: Run, large: Run) -> Iterator[Row]:
    for measure_name, unit, before, after in (
        ("time", "s", small.seconds, large.seconds),
        ("time less the start", "s", small.working_seconds, large.working_seconds),
        ("peak memory", "MB", small.peak_memory_mb, large.peak_memory_mb),
    ):
        if before and after:
            name = f"From {usual} to {GROWTH * usual} {things}: {measure_name}"
            detail = f"{number(before)} to {number(after)} {unit}"
            yield under(name, after / before, MOST_GROWTH, "x", detail)


def own_server() -> AbstractContextManager[ServerProcess]:
    return server_process([*SERVE, ON_CPU], without_settings())


def timed(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def run(command: Sequence[str]) -> tuple[Run, str]:
    """With what it said on stderr. Memory is polled: a child's own count includes its parent's."""
    started, peak = time.perf_counter(), None
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, env=without_settings()
    ) as process:
        while True:
            try:
                said = process.communicate(timeout=0.05)[1].decode(errors="replace")
                break
            except subprocess.TimeoutExpired:
                peak = peak_memory_mb(process.pid) or peak
    if process.returncode:
        raise SignSightError(f"{' '.join(command)} failed:\n{said}")
    return Run(time.perf_counter() - started, peak), said


def detect(source: Path, *options: str) -> Run:
    lines = f"--jsonl={source.with_suffix('.jsonl')}"
    whole, said = run([*SIGNSIGHT, "detect", ON_CPU, str(source), lines, *options])
    summary = re.search(r"Examined (\d+) frames in .* \((\d+) frames/s\)", said)
    if summary is None:
        raise SignSightError(f"`detect` gave no summary:\n{said}")
    return Run(whole.seconds, whole.peak_memory_mb, int(summary[1]) / max(1, int(summary[2])))


def decoded(path: Path) -> Iterator[av.VideoFrame]:
    """With the same FFmpeg as `detect`, on every core, and with no conversion."""
    with av.open(str(path)) as container:
        container.streams.video[0].thread_type = "AUTO"
        yield from container.decode(video=0)


def decode(path: Path) -> int:
    return sum(1 for _ in decoded(path))


def transcode(source: Path, target: Path) -> None:
    with av.open(str(target), "w") as container:
        stream = container.add_stream("libx264", RATE, OVERLAY_ENCODER)
        stream.width, stream.height = SIZES["1080p"]
        stream.thread_type = "AUTO"
        for frame in decoded(source):
            frame.pict_type = av.video.frame.PictureType.NONE  # the encoder picks its key frames
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


PARTS = ("peers", "cameras", "wire", "video", "overlay", "start", "tracking", "growth")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "inputs", nargs="*", type=Path, help="a folder of pictures and a video; else drawn ones"
    )
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--seconds", type=float, default=8, help="for each served measurement")
    options = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    rows: list[Row] = []
    with tempfile.TemporaryDirectory() as folder:
        targets = Targets(options.inputs, options.seconds, Path(folder))
        for part in options.only:
            log.info("Targets: %s", part)
            try:
                rows.extend(getattr(targets, part)())
            except SignSightError as error:
                log.error("%s", error)
                rows.append(judged(part, False, "-", "", "it failed: see above"))
    note = facts(targets.reports[0])["Machine"] if targets.reports else "On the CPU"
    headings = ("Measure", "Verdict", "From"), ("Result", "Target")
    print_table(plain_console(), Table("targets", "Targets", note, *headings, rows))
    return int(any(row.is_bad for row in rows))


if __name__ == "__main__":
    sys.exit(main())

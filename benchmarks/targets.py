"""Measures the project's speed targets on the CPU, and exits with 1 if one is missed."""

import argparse
import logging
import sys
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache, partial
from itertools import cycle, islice
from pathlib import Path
from statistics import median

from signsight_bench.measure.camera_client import CameraClient
from signsight_bench.measure.commands import Run, signsight
from signsight_bench.measure.footage import SIZES, Supply, camera_clip, footage
from signsight_bench.measure.load import CAMERA_RATE
from signsight_bench.measure.memory import memory_samples
from signsight_bench.measure.timing import timed
from signsight_bench.measure.videos import Form, decode_file
from signsight_bench.plan import Plan
from signsight_bench.present.tables import Row, Table, number
from signsight_bench.present.terminal import plain_console, print_table
from signsight_bench.present.verdicts import leads
from signsight_bench.report import MOST_SKIPPED, Report
from signsight_bench.run import measure
from signsight_bench.server_process import SERVE, server_process, without_settings
from signsight_client.connection.client import Client
from signsight_core.errors import SignSightError
from signsight_core.frames import Frame
from signsight_core.media.video_writer import ENCODER
from signsight_drives.watcher import SignWatcher

PARTS = ("peers", "cameras", "wire", "video", "overlay", "start", "tracking", "watch", "growth")
_CPU_INFO = Path("/proc/cpuinfo")
# Without VNNI, the peers' larger networks lose more than ours do.
HAS_VNNI = _CPU_INFO.exists() and "vnni" in _CPU_INFO.read_text()
LEADS = {1280: 9, 640: 2.8} if HAS_VNNI else {1280: 10, 640: 3.5}
P99_MS = {1: 15, 8: 50}
DASHCAM = Form(size=SIZES["1080p"], quality={"preset": "veryfast", "b": "12M", "g": "30"})
OVERLAY = replace(DASHCAM, quality=ENCODER)
GROWTH, MOST_GROWTH = 10, 12  # in proportion, give or take the noise of two runs
ON_CPU = Plan(device="cpu", runtime="openvino", sizes=["720p"], cameras=list(P99_MS))

own_server = partial(server_process, [*SERVE, "--device=cpu"], without_settings())


class Targets:
    def __init__(self, inputs: Sequence[Path], seconds: float, folder: Path) -> None:
        self._inputs, self._seconds, self._folder = inputs, seconds, folder
        self._pictures = [path for path in inputs if path.is_dir()] or inputs
        self._jpegs = partial(Supply(self._pictures).jpegs, "720p")
        self._usual = max(2, round(seconds * 20))  # frames in a video, and files in a folder
        self._repeats = max(1, round(seconds / 2))
        self._video = cache(self._write_video)

    def peers(self) -> Iterator[Row]:
        for ours, theirs, ratio, rival in leads(self._bench(self._pictures, "served", peers=True)):
            least = LEADS[theirs.case.peer_side or 0] if theirs.case.kind == "peer" else None
            detail = f"{ours.speed:.1f} / {theirs.speed:.1f} frames/s; {theirs.case.contender}"
            yield at_least(f"Served over {rival}", ratio, least, detail)

    def cameras(self) -> Iterator[Row]:
        for row in self._bench(self._pictures, "cameras").of("cameras"):
            count, figures = row.case.cameras or 0, row.figures
            p99, skipped = figures.p99_ms or float("inf"), 100 * figures.skipped_share
            detail = f"p50 {number(figures.p50_ms)} ms"
            yield under(f"{count} cameras: p99 in ms", p99, P99_MS[count], detail)
            yield under(f"{count} cameras: % skipped", skipped, 100 * MOST_SKIPPED)

    def wire(self) -> Iterator[Row]:
        jpeg, video = self._bench(self._inputs, "wire").of("wire")
        for name, above, below in (
            ("H.264's frames/s over JPEG's", video.speed, jpeg.speed),
            ("JPEG's Mbit/s over H.264's", jpeg.megabits(CAMERA_RATE), video.megabits(CAMERA_RATE)),
        ):
            yield at_least(name, above / below, None, f"{number(above)} / {number(below)}")

    def video(self) -> Iterator[Row]:
        video = self._video(frames := GROWTH * self._usual)
        alone = timed(lambda: sum(1 for _ in decode_file(video)))
        yield against("`detect` over decoding alone", frames, alone, detect(video))

    def overlay(self) -> Iterator[Row]:
        video, out = self._video(frames := 3 * self._usual), self._folder / "overlay.mp4"
        alone = timed(lambda: OVERLAY.write(self._folder / "copy.mp4", decode_file(video)))
        ours = detect(video, f"--overlay={out}")
        yield against("`--overlay` over transcoding alone", frames, alone, ours)

    def start(self) -> Iterator[Row]:
        picture = self._files(1)
        for name, most, command in (
            ("`signsight --help`", 0.3, partial(signsight, "--help")),
            ("`detect` on one picture", 2, partial(detect, picture)),
        ):
            took = [command().seconds for _ in range(self._repeats)]
            yield under(f"{name}, in s", median(took), most, f"median of {len(took)}")

    def tracking(self) -> Iterator[Row]:
        """The two take turns, so that a drift in the machine's speed falls on both."""
        frames = self._drive()
        with own_server() as server, Client(server.address) as client:

            def cost() -> float:
                plain = timed(lambda: list(client.stream(frames)))
                watcher = SignWatcher(client.describe())
                events = watcher.events(client.stream(frames, **watcher.wanted))
                return 100 - 100 * plain / timed(lambda: list(events))

            _, *costs = (cost() for _ in range(2 * self._repeats + 2))  # the first warms it up
        detail = f"median of {len(costs)}, from {min(costs):.1f} to {max(costs):.1f}"
        yield under("% of throughput lost to tracking", median(costs), 5, detail)

    def watch(self) -> Iterator[Row]:
        """These take turns too."""
        frames = self._drive()
        with (
            own_server() as server,
            Client(server.address) as plain,
            CameraClient(server.address) as camera,
        ):

            def ratio() -> float:
                first, second = (timed(partial(list, c.stream(frames))) for c in (plain, camera))
                return first / second

            _, *ratios = (ratio() for _ in range(2 * self._repeats + 2))
        detail = f"median of {len(ratios)}, from {min(ratios):.2f} to {max(ratios):.2f}"
        yield at_least("WatchCamera's frames/s over DetectStream's", median(ratios), 0.9, detail)

    def growth(self) -> Iterator[Row]:
        for things, usual, run in (
            ("streams", 4, self._streams),
            ("frames", self._usual, lambda count: detect(self._video(count))),
            ("files", self._usual, lambda count: detect(self._files(count))),
        ):
            runs = run(usual), run(GROWTH * usual)
            for unit, small, large in zip(Run._fields, *runs, strict=True):
                name = f"From {usual} to {GROWTH * usual} {things}: growth in {unit}"
                yield under(name, large / small, MOST_GROWTH, f"{number(small)} to {number(large)}")

    def _bench(self, inputs: Sequence[Path], part: str, *, peers: bool = False) -> Report:
        plan = replace(ON_CPU, inputs=inputs, parts=[part], seconds=self._seconds, peers=peers)
        report = measure(plan)
        if report.problems:
            raise SignSightError("\n".join(report.problems))
        return report

    def _drive(self) -> list[Frame]:
        clip = camera_clip(self._inputs, "720p", 10 * CAMERA_RATE)
        jpegs = islice(cycle(clip.jpegs), 2 * self._usual)
        return [Frame(jpeg, n / CAMERA_RATE, "drive", n) for n, jpeg in enumerate(jpegs)]

    def _write_video(self, count: int) -> Path:
        pictures = footage(self._inputs, "1080p", min(count, 2 * CAMERA_RATE))
        frames = islice(cycle(map(DASHCAM.frame, pictures)), count)
        return DASHCAM.write(self._folder / f"{count}.mp4", frames)

    def _files(self, count: int) -> Path:
        (folder := self._folder / f"{count}-files").mkdir()
        for place, jpeg in enumerate(islice(cycle(self._jpegs()), count)):
            (folder / f"{place}.jpg").write_bytes(jpeg)
        return folder

    def _streams(self, count: int) -> Run:
        """Lossless streams of equal length, all at once, on a new server."""
        frames = list(islice(cycle(self._jpegs()), max(1, self._usual // 4)))

        def send(address: str) -> None:
            with Client(address) as client:
                if not all(result.timings for result in client.stream(frames)):
                    raise SignSightError("the server did not examine every frame")

        with own_server() as server, ThreadPoolExecutor(count) as threads:
            with memory_samples(server.process.pid) as memory:
                took = timed(lambda: list(threads.map(send, [server.address] * count)))
            return Run(took, max(memory))


def at_least(name: str, ratio: float, least: float | None, detail: str) -> Row:
    if least is None:
        return judged(name, True, ratio, "", detail)
    return judged(name, ratio >= least, ratio, f">= {least:g}", detail)


def under(name: str, value: float, most: float, detail: str = "") -> Row:
    return judged(name, value < most, value, f"< {most:g}", detail)


def judged(name: str, is_met: bool, value: float | None, target: str, detail: str) -> Row:
    verdict = "MISSED" if not is_met else "met" if target else ""
    names = {"Measure": name, "Verdict": verdict, "From": detail}
    return Row(names, {"Result": value, "Target": target}, is_bad=not is_met)


def against(name: str, frames: int, alone: float, ours: Run) -> Row:
    speeds = f"{frames / ours.seconds:.0f} / {frames / alone:.0f} frames/s"
    return at_least(name, alone / ours.seconds, 0.5, f"{speeds}; {frames} frames of 1080p H.264")


def detect(source: Path, *options: str) -> Run:
    return signsight("detect", "--device=cpu", str(source), f"--jsonl={source}.jsonl", *options)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("inputs", nargs="*", type=Path, help="pictures and a video; else drawn")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--seconds", type=float, default=8, help="also scales videos and repeats")
    options = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    rows: list[Row] = []
    with tempfile.TemporaryDirectory() as folder:
        targets = Targets(options.inputs, options.seconds, Path(folder))
        for part in options.only:
            try:
                rows.extend(getattr(targets, part)())
            except SignSightError as error:
                logging.error("%s", error)
                rows.append(judged(part, False, None, "", "it failed: see above"))
    print_table(plain_console(), Table("targets", "Targets", "On the CPU", rows))
    return int(any(row.is_bad for row in rows))


if __name__ == "__main__":
    sys.exit(main())

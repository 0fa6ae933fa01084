"""Measures one server through gRPC: flat out, by wire format, and under cameras."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache

from signsight_bench.measure.footage import Supply
from signsight_bench.measure.load import Traffic, drive
from signsight_bench.measure.memory import memory_samples
from signsight_bench.plan import Plan
from signsight_bench.report import Capacity, Case, Figures, Measurement, Report
from signsight_client.connection.wire import ServerError
from signsight_core.cores import usable_cores

log = logging.getLogger(__name__)

_USUAL_SHARE = 0.8  # of a server's top speed, at which cameras begin to wait
_CORES_A_SENDER = 4
GPU_STREAMS = 48  # a video's frames are decoded in turn, so it takes many to fill a card


@dataclass(frozen=True)
class Served:
    """Adds each measurement to `report` as it is taken."""

    plan: Plan
    supply: Supply
    report: Report
    address: str
    engine: tuple[str, str, str]
    in_flight: int
    """Enough frames for one stream to keep a CPU busy."""
    pid: int | None = None

    def measure(self, sizes: Sequence[str], parts: Sequence[str]) -> None:
        for size in sizes:
            # H.264 is slow to make, so only a full run has it at every size.
            has_video = "wire" in parts and (self.plan.full or size == sizes[0])
            speeds = {}
            if "served" in parts or ("cameras" in parts and not self.plan.cameras):
                speeds["jpeg"] = self.flat_out(Case("served", *self.engine, size))
            if has_video:
                self.flat_out(Case("wire", *self.engine, size))
                speeds["h264"] = self.flat_out(Case("wire", *self.engine, size, "h264"))
            if "cameras" in parts:
                for wire in ("jpeg", "h264") if has_video else ("jpeg",):
                    self._cameras(Case("cameras", *self.engine, size, wire), speeds.get(wire, 0))

    def flat_out(self, case: Case) -> float:
        on_cpu = usable_cores() if case.wire == "h264" else _senders()
        return self._drive(case, on_cpu if case.device == "cpu" else GPU_STREAMS).frames_per_second

    def _cameras(self, case: Case, top_speed: float) -> None:
        refused = []

        @cache
        def is_held(count: int) -> bool:
            try:
                return self.report.setup.is_held(self._drive(replace(case, cameras=count), count))
            except ServerError as error:
                with self.plan.access.client(self.address) as client:
                    client.describe()  # raises if the server is gone, and not only full
                self.report.problems.append(f"{count} cameras at {case.frames}: {error}")
                refused.append(count)
                return False

        for count in self.plan.cameras or [1]:
            is_held(count)
        if not self.plan.cameras:
            guess, ceiling = _USUAL_SHARE * top_speed / self.plan.camera_fps, self.plan.max_cameras
            most = most_held(is_held, int(guess), ceiling)
            self.report.capacities.append(Capacity(case, most, most + 1 in (ceiling + 1, *refused)))

    def _drive(self, case: Case, streams: int) -> Figures:
        log.info("Measuring %s", case)
        keys = frozenset[int]()
        if case.wire == "h264":
            frames, keys = self.supply.clip(case.size).packets, self.supply.clip(case.size).keys
        elif case.kind == "wire":
            frames = self.supply.clip(case.size).jpegs
        else:
            frames = self.supply.jpegs(case.size)
        rate = self.plan.camera_fps if case.cameras else None
        traffic = Traffic(frames, self.plan.seconds, rate, self.in_flight, keys, self.plan.access)
        if case.device != "cpu":
            traffic = replace(traffic, in_flight=Traffic.in_flight, settling=1)
        with memory_samples(self.pid) as memory:
            figures = drive([self.address] * streams, traffic, _senders())
        figures = replace(figures, peak_memory_mb=max(memory, default=None))
        kilobytes = sum(map(len, frames)) / len(frames) / 1e3
        self.report.measurements.append(Measurement(case, figures, kilobytes))
        return figures


def most_held(is_held: Callable[[int], bool], guess: int, ceiling: int) -> int:
    """The answer was held, and one more was not, unless the answer is `ceiling`. 0 is not tried."""
    held, failed = 0, ceiling + 1
    count, stride = min(max(1, guess), ceiling), max(1, guess // 10)
    while failed - held > 1:
        if is_held(count):
            held, count = count, count + stride
        else:
            failed, count = count, count - stride
        stride *= 2
        if not held < count < failed:
            count = (held + failed) // 2
    return held


def _senders() -> int:
    return max(1, usable_cores() // _CORES_A_SENDER)

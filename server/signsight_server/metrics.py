"""What operators scrape. No label's value comes from a client."""

from collections import Counter as Tally
from collections.abc import Iterable
from typing import Literal, get_args

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Info, ProcessCollector

from signsight_models.detector import Detector, Examination, Findings

Outcome = Literal["answered", "error", "skipped", "abandoned"]

_STAGES = ("queue", "decode", "find", "read", "total")
_SECONDS = [base * 10.0**power for power in range(-4, 1) for base in (1, 2.5, 5)]


class Metrics:
    def __init__(self, detector: Detector, version: str) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        engine = detector.engine
        Info("signsight_model", "The model and where it runs.", registry=registry).info(
            {
                "name": detector.manifest.name,
                "device": engine.device,
                "runtime": engine.runtime,
                "precision": engine.precision,
                "version": version,
            }
        )
        self.streams = Gauge("signsight_streams", "Streams that are open.", registry=registry)
        self.queue_depth = Gauge(
            "signsight_queue_depth", "Frames waiting for a worker.", registry=registry
        )
        self._batch_size = Histogram(
            "signsight_batch_size",
            "Frames in each batch.",
            buckets=[2**power for power in range(7)],
            registry=registry,
        )
        frames = Counter("signsight_frames", "Frames, by outcome.", ["outcome"], registry=registry)
        detections = Counter(
            "signsight_detections", "Signs reported.", ["label"], registry=registry
        )
        stages = Histogram(
            "signsight_stage_seconds",
            "Time in each stage: queue and total for each frame, the others for each batch.",
            ["stage"],
            buckets=_SECONDS,
            registry=registry,
        )
        # Looked up once: it is cheaper, and every series then exists from the first scrape.
        self._frames = {outcome: frames.labels(outcome) for outcome in get_args(Outcome)}
        self._detections = {label: detections.labels(label) for label in detector.manifest.labels}
        self._stages = {stage: stages.labels(stage) for stage in _STAGES}

    def count(self, outcome: Outcome, frames: int = 1) -> None:
        if frames:
            self._frames[outcome].inc(frames)

    def record(self, batch: Examination, waits: Iterable[float]) -> None:
        stages = self._stages
        self._batch_size.observe(len(batch.outcomes))
        stages["decode"].observe(batch.decode)
        stages["find"].observe(batch.find)
        stages["read"].observe(batch.read)
        for wait in waits:
            stages["queue"].observe(wait)
            stages["total"].observe(wait + batch.decode + batch.find + batch.read)
        answered = [outcome for outcome in batch.outcomes if isinstance(outcome, Findings)]
        self.count("answered", len(answered))
        self.count("error", len(batch.outcomes) - len(answered))
        for label, count in Tally(d.label for found in answered for d in found.detections).items():
            self._detections[label].inc(count)

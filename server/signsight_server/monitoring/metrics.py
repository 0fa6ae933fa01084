"""What operators scrape. No label's value comes from a client."""

from collections import Counter as Counts
from collections.abc import Iterable
from typing import Literal, get_args

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Info, ProcessCollector

from signsight_core import VERSION
from signsight_models.detector import BatchResult, Detector, Findings
from signsight_server.monitoring.cameras import Cameras
from signsight_server.monitoring.delivery_metrics import DeliveryCollector
from signsight_server.monitoring.gpu_metrics import GpuCollector

Outcome = Literal["answered", "error", "skipped", "unwanted", "abandoned"]
Refusal = Literal["busy", "memory", "token"]

_STAGES = ("queue", "video", "decode", "find", "read", "total")
_SECONDS = [base * 10.0**power for power in range(-4, 1) for base in (1, 2.5, 5)]


class Metrics:
    def __init__(self, detector: Detector) -> None:
        self.registry = registry = CollectorRegistry()

        def gauge(name: str, text: str) -> Gauge:
            return Gauge(f"signsight_{name}", text, registry=registry)

        def counter(name: str, text: str, label: str) -> Counter:
            return Counter(f"signsight_{name}", text, [label], registry=registry)

        ProcessCollector(registry=registry)
        self.cameras = Cameras()
        registry.register(self.cameras)
        self._model = Info("signsight_model", "The model and where it runs.", registry=registry)
        self.streams = gauge("streams", "Streams that are open.")
        self.max_streams = gauge("max_streams", "Streams that may be open.")
        self.workers = gauge("workers", "Threads that examine frames.")
        self.queue_depth = gauge("queue_depth", "Frames waiting for a worker.")
        self.memory_budget = gauge("memory_budget_bytes", "What calls may claim.")
        self.memory_claimed = gauge("memory_claimed_bytes", "What they have claimed.")
        self.reload_failed = gauge("reload_failed", "1 if SIGHUP kept the old model or tokens.")
        self.delivery = DeliveryCollector()
        registry.register(self.delivery)
        self._batch_size = Histogram(
            "signsight_batch_size",
            "Frames in each batch.",
            buckets=[2**power for power in range(7)],
            registry=registry,
        )
        frames = counter("frames", "Frames, by outcome.", "outcome")
        refusals = counter("refused_calls", "Calls that were turned away.", "reason")
        self._detections = counter("detections", "Signs reported.", "label")
        videos = counter("video_frames", "Examined video frames, by what decoded them.", "decoder")
        self._on_gpu, self._on_cpu = videos.labels("gpu"), videos.labels("cpu")
        stages = Histogram(
            "signsight_stage_seconds",
            "Time in each stage: queue, video and total for each frame, the others for each batch.",
            ["stage"],
            buckets=_SECONDS,
            registry=registry,
        )
        # Looked up once: it is cheaper, and every series then exists from the first scrape.
        self._frames = {outcome: frames.labels(outcome) for outcome in get_args(Outcome)}
        self._refusals = {reason: refusals.labels(reason) for reason in get_args(Refusal)}
        self._stages = {stage: stages.labels(stage) for stage in _STAGES}
        self._labels: dict[str, Counter] = {}
        self.describe(detector)

    def describe(self, detector: Detector) -> None:
        manifest, engine = detector.manifest, detector.engine
        self._labels.update({label: self._detections.labels(label) for label in manifest.labels})
        self._model.info(
            {
                "name": manifest.name,
                "device": engine.device,
                "runtime": engine.runtime,
                "precision": engine.precision,
                "version": VERSION,
            }
        )

    def watch_gpu(self, device: str) -> None:
        self.registry.register(GpuCollector(device))

    def count(self, outcome: Outcome, frames: int = 1) -> None:
        if frames:
            self._frames[outcome].inc(frames)

    def refuse(self, reason: Refusal) -> None:
        self._refusals[reason].inc()

    def record(self, batch: BatchResult, waits: Iterable[float], videos: Iterable[float]) -> None:
        """`waits` and `videos` are each frame's seconds in queues, and in its video's decoder."""
        stages = self._stages
        self._batch_size.observe(len(batch.outcomes))
        stages["decode"].observe(batch.decode)
        stages["find"].observe(batch.find)
        stages["read"].observe(batch.read)
        decoded = 0
        for wait, video, outcome in zip(waits, videos, batch.outcomes, strict=True):
            if video:
                decoded += isinstance(outcome, Findings)
                stages["video"].observe(video)
            stages["queue"].observe(wait)
            stages["total"].observe(wait + video + batch.decode + batch.find + batch.read)
        if batch.on_device:
            self._on_gpu.inc(batch.on_device)
        if decoded > batch.on_device:
            self._on_cpu.inc(decoded - batch.on_device)
        answered = [outcome for outcome in batch.outcomes if isinstance(outcome, Findings)]
        self.count("answered", len(answered))
        self.count("error", len(batch.outcomes) - len(answered))
        for label, count in Counts(d.label for found in answered for d in found.detections).items():
            self._labels[label].inc(count)

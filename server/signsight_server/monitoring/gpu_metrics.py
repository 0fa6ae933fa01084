"""The GPU's memory and use, read from NVIDIA's driver at each scrape."""

import logging
from collections.abc import Iterator
from contextlib import suppress

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

log = logging.getLogger(__name__)


class GpuCollector(Collector):
    """The whole card's figures, with those of any other process on it."""

    def __init__(self, device: str) -> None:
        self._device, self._card = device, None
        try:
            import pynvml
            import torch

            pynvml.nvmlInit()
            # By its UUID, since CUDA and the driver number the cards differently.
            uuid = torch.cuda.get_device_properties(device).uuid
            self._card = pynvml.nvmlDeviceGetHandleByUUID(f"GPU-{uuid}")
        except Exception as error:  # serving matters more than these gauges
            log.warning("There will be no GPU metrics: %s", error)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        if self._card is None:
            return
        import pynvml

        with suppress(pynvml.NVMLError):
            memory = pynvml.nvmlDeviceGetMemoryInfo(self._card)
            yield self._gauge("memory_used_bytes", "In use.", memory.used)
            yield self._gauge("memory_total_bytes", "Fitted.", memory.total)
        with suppress(pynvml.NVMLError):  # a card that is split by MIG has no such figure
            busy = pynvml.nvmlDeviceGetUtilizationRates(self._card).gpu / 100
            yield self._gauge("busy_ratio", "Share of time at work.", busy)

    def _gauge(self, name: str, text: str, value: float) -> GaugeMetricFamily:
        gauge = GaugeMetricFamily(f"signsight_gpu_{name}", text, labels=["device"])
        gauge.add_metric([self._device], value)
        return gauge

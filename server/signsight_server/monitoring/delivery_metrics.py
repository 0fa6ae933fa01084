"""What has become of the events that `--send` was given. Without it, all are 0."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, get_args

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from signsight_drives.delivery.options import Outcome

if TYPE_CHECKING:
    from signsight_drives.delivery.sender import Sender


class DeliveryCollector(Collector):
    sender: "Sender | None" = None

    def collect(self) -> Iterator[Metric]:
        events = CounterMetricFamily("signsight_events", "Events, by outcome.", labels=["outcome"])
        for outcome in get_args(Outcome):
            events.add_metric([outcome], self.sender.outcomes[outcome] if self.sender else 0)
        spool = GaugeMetricFamily(
            "signsight_spool_events", "Events in the spool.", labels=["state"]
        )
        waiting, set_aside = self.sender.backlog if self.sender else (0, 0)
        spool.add_metric(["waiting"], waiting)
        spool.add_metric(["set_aside"], set_aside)
        yield from (events, spool)

"""Several processes' metrics, as one server's."""

from collections.abc import Iterable

from prometheus_client import Metric
from prometheus_client.samples import Sample

# Every process gives the same figure for these, or any one's is the whole server's.
_NOT_SUMMED = (
    "signsight_gpu_",
    "signsight_model",
    "signsight_reload_failed",
    "signsight_spool_",
    "process_start_time",
)


def merge(families: Iterable[Metric]) -> list[Metric]:
    merged: dict[str, tuple[Metric, dict[object, Sample]]] = {}
    for family in families:
        _, samples = merged.setdefault(family.name, (family, {}))
        for sample in family.samples:
            key, value = (sample.name, *sample.labels.items()), sample.value
            if key in samples:
                is_shared = sample.name.startswith(_NOT_SUMMED) or sample.name.endswith("_created")
                value = max(value, samples[key].value) if is_shared else value + samples[key].value
            samples[key] = sample._replace(value=value)
    for family, samples in merged.values():
        family.samples = list(samples.values())
    return [family for family, _ in merged.values()]

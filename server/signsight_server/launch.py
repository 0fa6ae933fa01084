"""`signsight serve`: chooses the devices, and how many processes it takes to keep them busy."""

import logging
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from signsight_core.cores import usable_cores
from signsight_core.errors import SettingError
from signsight_models.detector import Detector
from signsight_models.engine import Engine, Runtime, choose_engines
from signsight_models.gpu.probe import DeviceError, card_memory
from signsight_models.manifest import Precision
from signsight_server import server
from signsight_server.memory import MIB, total_bytes
from signsight_server.processes.supervisor import supervise
from signsight_server.settings import Settings

log = logging.getLogger(__name__)

# The GIL binds a process long before a card is full. But processes take turns on the card, so
# each one more makes every frame wait longer.
_MOST_FOR_A_CARD = 4
_CORES_EACH = 3
_MIB_EACH = 4096
_CARD_MIB_EACH = 6144  # with its share of the decoders, and a second model during a reload


def launch(
    load: Callable[..., Detector],
    settings: Settings,
    *,
    device: str,
    runtime: Runtime | None,
    precision: Precision | None,
    processes: int | None,
    start_logging: Callable[[], object],
) -> None:
    """Serve until SIGTERM. `load` is `Detector`, short of its device, runtime and precision.

    `processes` is for each card. Any new process calls `start_logging` first.
    """

    def on(engine: Engine) -> Callable[[], Detector]:
        """Named in full, so that a reload can never move to another device."""
        return partial(
            load, device=engine.device, runtime=engine.runtime, precision=engine.precision
        )

    engines = choose_engines(device, runtime, precision)
    count = processes or _processes_for(engines[0], settings, cards=len(engines))
    if len(engines) * count > 1:
        if sys.platform != "linux":
            raise SettingError("only Linux spreads one port's connections over several processes")
        loads = [on(engine) for engine in engines * count]
        try:
            supervise(loads, replace(settings, processes=len(loads)), start_logging)
            return
        except DeviceError as error:
            if device != "auto":
                raise
            log.warning("Moving to the CPU, because %s", error)
            device = "cpu"
    loaded = [load(device=device.removesuffix(":all"), runtime=runtime, precision=precision)]
    reload = on(loaded[0].engine)
    server.serve(loaded.pop(), settings, reload)  # keeping no reference, so that a reload frees it


def _processes_for(engine: Engine, settings: Settings, *, cards: int) -> int:
    if engine.device == "cpu" or sys.platform != "linux":
        return 1
    by_cores = usable_cores() // (cards * _CORES_EACH)
    by_memory = (settings.max_memory_mib or total_bytes() // MIB) // (cards * _MIB_EACH)
    by_card = card_memory(engine.card) // MIB // _CARD_MIB_EACH
    return max(1, min(_MOST_FOR_A_CARD, by_cores, by_memory, by_card))

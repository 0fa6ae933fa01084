"""`serve --send`: the signs that cameras pass go to a webhook or a broker."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager

from signsight_drives.delivery.destination import Destination
from signsight_drives.delivery.sender import Sender
from signsight_drives.events import SignEvent
from signsight_server.cameras.watch import OnPassed
from signsight_server.monitoring.metrics import Metrics


@asynccontextmanager
async def delivering(destination: Destination, metrics: Metrics) -> AsyncIterator[OnPassed]:
    """Yields a function that returns once its events are on the disk, and holds up no loop."""
    sender, loop = Sender(destination), asyncio.get_running_loop()
    metrics.delivery.sender = sender

    async def store(events: Sequence[SignEvent]) -> None:
        records = [event.to_record() for event in events]
        # Shielded, since they must be kept even if their call ends meanwhile.
        await asyncio.shield(loop.run_in_executor(writer, sender.send, records))

    with ThreadPoolExecutor(1, "spool") as writer:
        try:
            yield store
        finally:
            await loop.run_in_executor(writer, sender.stop)

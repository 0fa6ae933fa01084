"""`--send`: each sign goes to a webhook or a broker."""

from signsight_client.outputs.output import Output, Totals
from signsight_drives.delivery.destination import Destination
from signsight_drives.delivery.options import WAIT_SECONDS
from signsight_drives.delivery.sender import Sender
from signsight_drives.events import SignEvent


class EventSender(Output):
    def __init__(self, destination: Destination) -> None:
        self._sender = Sender(destination)

    def sign(self, event: SignEvent) -> None:
        self._sender.send([event.to_record()])

    def close(self, totals: Totals) -> None:
        """A job has a problem if its events have not all arrived. A camera's may still wait."""
        sender, outcomes = self._sender, self._sender.outcomes
        waiting = sender.stop() if totals.was_interrupted else sender.close(WAIT_SECONDS)
        if outcomes["set_aside"] or outcomes["dropped"] or (waiting and not totals.is_live):
            totals.problems += 1

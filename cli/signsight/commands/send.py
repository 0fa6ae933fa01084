"""`signsight send`, and the options that `detect` and `serve` share with it."""

from typing import Unpack

import click

from signsight.commands.options import FILE, PATH, GroupedCommand, Number, option_group, setting
from signsight_core.text import counted
from signsight_drives.delivery.options import SECRET_VARIABLE, SPOOL_MIB, WAIT_SECONDS, SendOptions

send_options = option_group(
    "Delivery",
    setting("--send", metavar="URL", help="Each sign, to an http[s] webhook or an mqtt[s] topic."),
    setting(
        "--send-secret-file",
        type=FILE,
        help=f"Holds a token, or the password of the URL's user. Or set {SECRET_VARIABLE}.",
    ),
    setting("--send-ca", type=FILE, help="The authority that signed the receiver's certificate."),
    setting("--send-cert", type=FILE, help="The sender's certificate, for mutual TLS."),
    setting("--send-key", type=FILE, help="Its key."),
    setting(
        "--spool",
        type=PATH,
        metavar="DIR",
        help="Where events wait. [default: in the user's state folder]",
    ),
    setting(
        "--spool-mib",
        type=click.IntRange(1),
        default=SPOOL_MIB,
        help="Past this, the oldest events are dropped.",
    ),
)


@click.command(cls=GroupedCommand)
@send_options
@click.option("--retry-refused", is_flag=True, help="Also send the events that were set aside.")
@click.option(
    "--wait",
    type=Number(0, min_open=True),
    default=WAIT_SECONDS,
    metavar="SECONDS|inf",
    help="How long to wait for a receiver that takes nothing.",
)
def send(retry_refused: bool, wait: float, **options: Unpack[SendOptions]) -> None:
    """Deliver the events that an earlier --send has left in the spool."""
    from signsight_drives.delivery.destination import Destination
    from signsight_drives.delivery.sender import Sender

    sender = Sender(Destination.of(options))
    if retry_refused:
        sender.spool.restore()
    waiting = sender.close(wait)
    delivered, set_aside = sender.outcomes["delivered"], sender.outcomes["set_aside"]
    click.echo(f"Delivered {counted(delivered, 'event')}; {set_aside} set aside; {waiting} waiting")
    click.get_current_context().exit(1 if waiting or set_aside else 0)

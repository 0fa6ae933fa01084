"""`signsight review`."""

import signal
from contextlib import suppress
from pathlib import Path

import click

from signsight.commands.options import PATH


@click.command()
@click.argument("inventory", type=PATH)
@click.option(
    "--tiles",
    metavar="URL",
    help="A background map, such as https://host/{z}/{x}/{y}.png. That host learns where you look.",
)
@click.option("--tiles-credit", metavar="TEXT", help="The credit that the map's maker asks for.")
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="0 takes any free port.")
@click.option("--browser/--no-browser", default=True, help="Open the page, or only print its URL.")
def review(
    inventory: Path, tiles: str | None, tiles_credit: str | None, port: int, browser: bool
) -> None:
    """Check and correct an inventory's signs in a browser. Each decision is stored at once."""
    from signsight_client.loopback import open_browser
    from signsight_client.review.server import review_server
    from signsight_client.review.tiles import Tiles

    background = Tiles.of(tiles, tiles_credit) if tiles else None
    server = review_server(inventory, tiles=background, port=port)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with server, suppress(KeyboardInterrupt):
        click.echo(f"Reviewing at {server.url}\nPress Ctrl-C to stop.", err=True)
        if browser:
            open_browser(server.url)
        server.serve_forever()

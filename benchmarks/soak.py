"""Shows whether a server's memory grows while streams of every kind come and go.

python benchmarks/soak.py [--minutes 30] [--watch]. Linux only. Exits with 1 if it grew, or lost a
frame.
"""

import random
import signal
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from itertools import islice
from statistics import median
from typing import NamedTuple

import click

from signsight_bench.measure.camera_client import CameraClient
from signsight_bench.measure.memory import process_tree, resident_mb
from signsight_bench.server_process import SERVE, server_process
from signsight_client.connection.client import Client
from signsight_client.drawn.drive import draw_frame
from signsight_client.sources.thinning import compress
from signsight_core.frames import Frame
from signsight_core.media.pictures import encode_jpeg

SIZES = ((1280, 720), (1920, 1080), (640, 480))
STRETCHES = 6
ALLOWED_GROWTH = 0.03


class Use(NamedTuple):
    megabytes: float
    threads: float
    files: float


def footage() -> list[list[Frame]]:
    """Each size as raw pixels, JPEG, H.264 and damaged JPEG."""
    clips = []
    for size in SIZES:
        raw = [Frame(draw_frame(280 + n, *size).pixels, n / 30, number=n) for n in range(12)]
        jpegs = [encode_jpeg(frame.pixels()) for frame in raw]
        whole, damaged = (
            [Frame(jpeg[:end], n / 30) for n, jpeg in enumerate(jpegs)] for end in (None, 9000)
        )
        clips += [raw, [*compress(raw)], whole, damaged]
    return clips


def paced(frames: Sequence[Frame], rate: float) -> Iterator[Frame]:
    for frame in frames:
        time.sleep(1 / rate)
        yield frame


def come_and_go(
    connect: Callable[[], Client],
    clips: list[list[Frame]],
    rate: float,
    seed: int,
    over: threading.Event,
) -> Counter[str]:
    """One connection and one stream after another, of which some are left in mid-flow."""
    rng, tally = random.Random(seed), Counter[str]()
    while not over.is_set():
        clip = rng.choice(clips)
        wanted = rng.choice([len(clip), len(clip), rng.randrange(1, len(clip))])
        with connect() as client:
            live, crops = rng.random() < 0.5, rng.random() < 0.5
            with closing(client.stream(paced(clip, rate), live=live, crops=crops)) as results:
                replies = len(list(islice(results, wanted)))
        tally.update(streams=1, frames=replies, lost=wanted - replies)
    return tally


def use_of(pid: int) -> Use:
    tree = process_tree(pid)
    threads = sum(process.num_threads() for process in tree)
    return Use(resident_mb(tree), threads, sum(process.num_fds() for process in tree))


@click.command()
@click.option("--minutes", default=30.0, show_default=True)
@click.option("--streams", default=4, show_default=True, help="Open at any time.")
@click.option("--rate", default=5.0, show_default=True, help="Frames a second from each.")
@click.option("--reloads", is_flag=True, help="Load the model again in each sixth.")
@click.option("--watch", is_flag=True, help="Call WatchCamera, as a new camera each time.")
def soak(minutes: float, streams: int, rate: float, reloads: bool, watch: bool) -> None:
    clips, over, stretches = footage(), threading.Event(), []
    with server_process(SERVE) as server, ThreadPoolExecutor(streams) as threads:
        connect = partial(CameraClient if watch else Client, server.address, reconnect=0)
        runs = [
            threads.submit(come_and_go, connect, clips, rate, seed, over) for seed in range(streams)
        ]
        click.echo("minute  resident MB  threads  open files  (medians)")
        try:
            for stretch in range(1, STRETCHES + 1):
                if reloads:
                    server.process.send_signal(signal.SIGHUP)
                samples = []
                for _ in range(60):
                    time.sleep(minutes / STRETCHES)
                    samples.append(use_of(server.process.pid))
                stretches.append(use := Use(*map(median, zip(*samples, strict=True))))
                click.echo(
                    f"{stretch * minutes / STRETCHES:6.1f}  {use.megabytes:11.1f}  "
                    f"{use.threads:7.0f}  {use.files:10.0f}"
                )
        finally:
            over.set()
        tally = sum((run.result() for run in runs), Counter[str]())
    growth = stretches[-1].megabytes / stretches[1].megabytes - 1  # the first fills the caches
    click.echo(
        f"{tally['streams']} streams, {tally['frames']} frames, {tally['lost']} lost. "
        f"Memory from the second sixth to the last: {growth:+.1%}"
    )
    raise SystemExit(growth > ALLOWED_GROWTH or tally["lost"] > 0)


if __name__ == "__main__":
    soak()

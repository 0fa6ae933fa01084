"""Forwards a vehicle's sign events over a link that comes and goes, and loses none.

    signsight detect 0 --gps gpsd --camera van-7 --events - |
        python forward_events.py https://depot.example/signs spool.db

Each event is on disk before it is sent, and stays there until the depot has answered its POST with
a 2xx status. One may arrive twice, so the depot should drop an `id` that it already has.
"""

import http.client
import signal
import sqlite3
import sys
import threading
from contextlib import closing
from urllib.parse import urlsplit

RETRY_SECONDS = 1
TIMEOUT_SECONDS = 15


def open_spool(path: str) -> sqlite3.Connection:
    spool = sqlite3.connect(path, timeout=60, isolation_level=None)  # each statement is durable
    spool.execute("CREATE TABLE IF NOT EXISTS events (line BLOB NOT NULL)")
    return spool


def store(path: str) -> None:
    with closing(open_spool(path)) as spool:
        for line in sys.stdin.buffer:
            if line.endswith(b"\n"):  # anything else was cut off by a crash
                spool.execute("INSERT INTO events VALUES (?)", [line])


def post(url: str, line: bytes) -> str | None:
    """What went wrong, if anything. Follows no redirect, lest a hotspot's login page say 200."""
    depot = urlsplit(url)
    kind = http.client.HTTPSConnection if depot.scheme == "https" else http.client.HTTPConnection
    try:
        with closing(kind(depot.netloc, timeout=TIMEOUT_SECONDS)) as link:
            target = depot._replace(scheme="", netloc="").geturl() or "/"
            link.request("POST", target, line, {"Content-Type": "application/json"})
            status = link.getresponse().status
    except (OSError, http.client.HTTPException) as error:
        return str(error)
    return None if status // 100 == 2 else f"status {status}"


def main(url: str, path: str) -> None:
    # Told to stop, it still stores the detector's last events. The next run sends them.
    stopping = threading.Event()
    for kind in (signal.SIGINT, signal.SIGTERM):
        signal.signal(kind, lambda *_: stopping.set())
    with closing(open_spool(path)) as spool:
        storing = threading.Thread(target=store, args=[path])
        storing.start()
        last_problem = None
        while not stopping.is_set():
            is_storing = storing.is_alive()
            oldest = spool.execute(
                "SELECT rowid, line FROM events ORDER BY rowid LIMIT 1"
            ).fetchone()
            if not (oldest or is_storing):
                break
            problem = oldest and post(url, oldest[1])
            if problem and problem != last_problem:
                print(f"Keeping events until the depot takes them: {problem}", file=sys.stderr)
            last_problem = problem
            if oldest and not problem:
                spool.execute("DELETE FROM events WHERE rowid = ?", [oldest[0]])
            else:
                stopping.wait(RETRY_SECONDS)
        storing.join()


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])

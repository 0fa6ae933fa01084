"""Clips and GPS logs as dashcams write them, and a browser to look at pages with."""

import shutil
from contextlib import contextmanager
from datetime import UTC, datetime

import av
import pytest

NOON = datetime(2024, 3, 23, 12, tzinfo=UTC).timestamp()


def iso(time):
    return datetime.fromtimestamp(time, UTC).isoformat()


def gpx(start, seconds):
    """Due north from 48, 11, at a ten-thousandth of a degree a second."""
    points = "".join(
        f'<trkpt lat="{48 + n / 1e4}" lon="11"><time>{iso(start + n)}</time></trkpt>\n'
        for n in range(seconds + 1)
    )
    return (
        '<?xml version="1.0" encoding="UTF-8"?>\n<gpx xmlns="http://www.topografix.com/GPX/1/1">'
        f"<trk><name>Straße</name><trkseg>\n{points}</trkseg></trk></gpx>"
    )


def write_clip(path, pictures, rate, created=None):
    with av.open(str(path), "w") as container:
        if created:
            container.metadata["creation_time"] = iso(created)
        stream = container.add_stream("libx264", rate, {"crf": "18", "preset": "ultrafast"})
        stream.height, stream.width = pictures[0].shape[:2]
        for picture in pictures:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        container.mux(stream.encode())
    return path


@contextmanager
def browser_page():
    """Fails on any script error, refused resource, dialog or request that leaves the machine."""
    playwright = pytest.importorskip("playwright.sync_api")
    faults, local = [], ("file:", "data:", "http://127.0.0.1:")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page()
        for kind in ("console", "pageerror", "dialog"):
            page.on(kind, lambda fault: faults.append(str(fault)))
        page.on("request", lambda r: r.url.startswith(local) or faults.append(r.url))
        yield page
        browser.close()
    assert faults == [], faults

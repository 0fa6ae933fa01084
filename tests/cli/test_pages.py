"""What the report and the live view say of a job that goes wrong, in one real browser."""

import re
from collections import Counter

import numpy as np
import pytest

from signsight import (
    Client,
    Clip,
    Detection,
    Frame,
    FrameResult,
    ServerError,
    Update,
    find_signs,
)
from signsight_client.outputs.drawing import draw_detections
from signsight_client.outputs.live_view import LiveView
from signsight_client.outputs.output import Totals
from signsight_client.outputs.report import ReportWriter
from tests.client.footage import browser_page, write_clip
from tests.helpers import LIMIT_50, STOP, drawn, signsight
from tests.serving import needs

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def page():
    with browser_page() as opened:
        yield opened


@pytest.fixture(scope="module")
def card(tmp_path_factory):
    """A stop sign that is in view across the join of two clips, and then a limit."""
    folder = tmp_path_factory.mktemp("a #1? 100%")
    stop, limit = (drawn(number, 640, 360).pixels for number in (STOP, LIMIT_50 + 6))
    write_clip(folder / "20240323_140000.mp4", [stop] * 10, 5)
    write_clip(folder / "20240323_140002.mp4", [stop] * 6 + [np.roll(limit, -300, axis=1)] * 9, 5)
    (folder / f"{MARKUP}.jpg").write_bytes(b"")
    return folder


@needs("chromium")
def test_the_report_leads_to_each_moment_and_filters_on_a_phone(page, card, server):
    report = card / "report.html"
    counts = Counter(s.label for s in find_signs(card, server=server.address, report=report))
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(report.as_uri())
    assert f"{MARKUP}.jpg: the picture is empty" in page.inner_text("#incomplete")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert min(text.bounding_box()["height"] for text in page.locator("svg text").all()) >= 11

    assert counts["stop"] == counts["speed_limit_50"] == 1
    assert page.locator("figure:visible").count() == counts.total()
    page.get_by_role("button", name=re.compile(r"^stop . 1$")).click()
    (figure,) = page.locator("figure:visible").all()
    assert "20240323_140002.mp4" in figure.inner_text()
    with page.expect_popup() as opened:
        figure.get_by_text("Play at 0:01").click()
    assert opened.value.url == (card / "20240323_140002.mp4").as_uri() + "#t=0.0"
    opened.value.close()


def test_a_lost_server_leaves_the_signs_so_far_and_a_report_that_says_so(
    card, server, tmp_path, monkeypatch
):
    def lost_midway(*arguments, **options):
        for result in stream(*arguments, **options):
            if result.frame.number == 8:
                raise ServerError("the server is lost")
            yield result

    stream = Client.stream
    monkeypatch.setattr(Client, "stream", lost_midway)
    signs = find_signs(card / "20240323_140000.mp4", server=server.address, report=tmp_path / "r")
    assert next(signs).label == "stop"
    with pytest.raises(ServerError):
        next(signs)
    assert "failed after 8 frames: the server is lost" in (tmp_path / "r").read_text("utf-8")


@needs("chromium")
def test_every_viewer_of_the_live_view_sees_a_failure(page):
    view, viewers = LiveView("km/h"), [page, page.context.browser.new_page()]
    result = FrameResult(Frame(np.zeros((90, 160, 3), np.uint8)), 160, 90)
    view.frame(Update(result, Clip("camera-0", is_live=True), limit=50))
    for viewer in viewers:
        viewer.goto(view.url)
        viewer.get_by_text("50 km/h").wait_for()
    # The second is busy when the end comes.
    viewers[1].evaluate("setTimeout(() => { for (const t = Date.now(); Date.now() < t + 400;); })")
    view.problem(MARKUP)
    view.close(Totals(failure="the server is lost"))
    for viewer in viewers:
        viewer.get_by_text("Failed: the server is lost").wait_for(timeout=5000)
        assert viewer.inner_text(".limit") == "unknown" and not viewer.inner_text(".rate").isdigit()
        assert MARKUP in viewer.inner_text("#problem")


@needs("chromium")
def test_the_report_tells_a_default_limit_from_a_signed_one(page, tmp_path):
    report, clip = ReportWriter(tmp_path / "r.html", "km/h", "model", {}), Clip("a.mp4")
    for second, origin in enumerate(["sign", "default", "default"]):
        result = FrameResult(Frame(b"", second, "a.mp4"))
        report.frame(Update(result, clip, limit=50, limit_origin=origin))
    report.close(Totals(examined=3))
    page.goto((tmp_path / "r.html").as_uri())
    spans = page.locator(".limits title").all_text_contents()
    assert spans == ["50 from 0:00 to 0:01", "50 by default from 0:01 to 0:02"]
    assert "dashed line" in page.inner_text("section") and not page.locator("#incomplete").count()


def test_no_label_covers_a_sign_in_a_crowd():
    boxes = [(x, y, x + 30, y + 30) for x in range(200, 400, 40) for y in range(100, 220, 40)]
    picture = np.zeros((360, 640, 3), np.uint8)
    marked = draw_detections(picture, [Detection("priority_road", 0.9, box) for box in boxes])
    assert not any(marked[y1 + 3 : y2 - 3, x1 + 3 : x2 - 3].any() for x1, y1, x2, y2 in boxes)
    assert marked[:, :190].any() and marked[:, 400:].any() and marked[:90].any()


def test_escape_codes_in_names_do_not_reach_the_terminal(card, server, tmp_path):
    name = "\x1b]0;title\x07\x1b[2J"
    (tmp_path / f"{name}.mp4").symlink_to(card / "20240323_140000.mp4")
    (tmp_path / f"{name}.jpg").write_bytes(b"")
    done = signsight("detect", tmp_path, "--server", server.address, status=1)
    refused = signsight("detect", card, "--events", tmp_path / name / "a", status=2)
    for text in (done.stdout, done.stderr, refused.stderr):
        assert r"\x1b]0;title\x07\x1b[2J" in text and "\x07" not in text

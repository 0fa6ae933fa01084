"""`find_signs` and `watch_frames`, which run what `detect` runs, and the files that they write."""

import dataclasses
import inspect
import json
import os
import re
import shutil
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
from PIL import Image

import signsight
from signsight import FrameError, SettingError, find_signs, read_video, watch_frames
from signsight_client.drawn.signs import sign_face
from signsight_client.outputs.drawing import draw_detections
from signsight_client.outputs.overlay_files import LIMIT_COLOUR, is_overlay
from signsight_client.sources import inputs
from signsight_core.media.packets import Track
from signsight_core.media.pictures import PICTURE_SUFFIXES, read_picture
from signsight_core.media.video_writer import VideoWriter
from tests.client.footage import NOON, gpx, write_clip
from tests.helpers import STOP, drawn, json_lines
from tests.videos import encode, sliding

SCENE = drawn(STOP, 640, 360)
BARE = np.full((40, 60, 3), 90, np.uint8)
TEXTS = ("jsonl", "events", "geojson", "report")


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("original")
    write_clip(folder / "a.mp4", [SCENE.pixels] * 6, 5, created=NOON)
    (folder / "log.gpx").write_text(gpx(NOON, 3), "utf-8")
    Image.fromarray(SCENE.pixels).save(folder / "b.jpg")
    return folder


@pytest.fixture
def here(original, tmp_path, monkeypatch):
    shutil.copytree(original, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def detect(server):
    return lambda *given, **options: list(find_signs(*given, server=server.address, **options))


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_five_lines_need_no_server(here):
    (sign,) = find_signs("a.mp4", gps="log.gpx")
    assert (sign.label, sign.state) == ("stop", "passed") and sign.crop
    assert (sign.latitude, sign.longitude) == pytest.approx((48.0001, 11))


def test_an_overlay_reuses_a_private_servers_frames(here, monkeypatch):
    monkeypatch.delattr(Track, "pixels")  # the client's own decoder
    expected = list(read_video(encode(here / "b-frames.mp4", sliding(14))))
    updates = list(watch_frames("b-frames.mp4", overlay="boxed.mp4", device="cpu"))
    for update, frame in zip(updates, expected, strict=True):
        assert np.array_equal(update.result.frame.picture, frame.picture)
    assert len(list(read_video("boxed.mp4"))) == 14


def test_each_frame_has_one_update_and_the_last_has_the_last_signs(here, server):
    updates = list(watch_frames([here / "a.mp4"], server=server.address))
    assert [update.result.frame.number for update in updates] == list(range(6))
    assert {found.label for u in updates for found in u.result.detections} == {"stop"}
    assert [event.state for event in updates[-1].events] == ["passed"]


def test_leaving_the_loop_leaves_whole_files(here, server):
    updates = watch_frames("a.mp4", server=server.address, gps="log.gpx", geojson="m", report="r")
    for _ in range(4):
        next(updates)
    updates.close()
    assert len(json.loads((here / "m").read_text())["features"]) == 1
    assert "was interrupted" in (here / "r").read_text("utf-8")


def test_a_program_may_exit_in_the_middle_of_a_job(here):
    program = "import signsight; job = signsight.watch_frames('a.mp4', report='r'); next(job)"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert "was interrupted" in (here / "r").read_text("utf-8")


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"min_scor": 0.5}, TypeError),
        ({"max_fps": 0}, SettingError),
        ({"frame_rate": float("nan")}, SettingError),
        ({"start": "noon"}, SettingError),
        ({"start": NOON * 1000}, SettingError),
        ({"start": float("nan")}, SettingError),
        ({"overlay": "overlay", "events": "overlay"}, SettingError),
        ({"device": "cpu"}, SettingError),
    ],
)
def test_bad_options_are_refused(here, detect, options, error):
    with pytest.raises(error, match=next(iter(options))):
        detect("a.mp4", **options)


def test_a_job_among_its_own_outputs_runs_again(here, detect):
    (here / "a.mp4").unlink()
    (here / "loop.jpg").symlink_to("loop.jpg")
    for _ in range(2):
        problems = []
        signs = detect(".", here / "b.jpg", labels="set", overlay="out", on_problem=problems.append)
        assert [sign.label for sign in signs] == ["stop"]
        assert [problem.partition(":")[0] for problem in problems] == ["loop.jpg"]


def test_a_clock_past_the_calendars_end_gives_no_time(here, detect):
    (sign,) = detect("a.mp4", start="9999-12-31T23:59:59.9Z")
    assert sign.utc is None


def test_every_type_that_reaches_a_user_can_be_imported():
    """Looks at the annotations of every public function, method and field."""
    named = set()
    for public in map(partial(getattr, signsight), dir(signsight)):
        if not getattr(public, "__module__", "").startswith("signsight"):
            continue
        if public in (signsight.Packet, signsight.Manifest):  # their insides are not public
            continue
        names = [name for name in vars(public) if name == "__init__" or name[0] != "_"]
        if public is signsight.Detector:  # its other methods are for the server
            names = ["__init__", "detect", "detect_batch", "warm_up"]
        members = [vars(public)[name] for name in names]
        for function in filter(inspect.isfunction, [public, *members]):
            named.update(re.findall(r"signsight[\w.]*\.(\w+)", str(inspect.signature(function))))
        for field in dataclasses.fields(public) if dataclasses.is_dataclass(public) else ():
            named.update(re.findall(r"signsight[\w.]*\.(\w+)", str(field.type)))
    assert {"Position", "ModelInfo", "Update"} <= named
    assert named - set(dir(signsight)) == set()


@pytest.mark.parametrize(
    "options",
    [{name: "other.mp4"} for name in (*TEXTS, "overlay")] + [{"jsonl": "log.gpx"}],
    ids=str,
)
def test_no_output_replaces_a_users_file(here, detect, options):
    """As when an output's name is forgotten ahead of `*.mp4`."""
    shutil.copy("a.mp4", "other.mp4")
    before = contents(here)
    with pytest.raises(SettingError, match=r"not replaced|would overwrite"):
        detect("a.mp4", **{name: f"new.{name}" for name in TEXTS} | options)
    assert contents(here) == before


def test_earlier_results_stay_until_there_are_new_ones(here, detect, server):
    options = {name: f"out.{name}" for name in TEXTS} | {"overlay": "out.mp4", "gps": "log.gpx"}
    detect("a.mp4", **options)
    before = contents(here)
    (here / "junk.mp4").write_bytes(b"junk" * 99)
    for name in ("typo.mp4", "junk.mp4"):
        with pytest.raises(FrameError, match=name):
            detect(name, **options)
    assert before.items() <= contents(here).items()
    (here / "junk.mp4").unlink()
    for _ in watch_frames("a.mp4", server=server.address, signs="yield", **options):
        whole = [here / name for name in ("out.geojson", "out.report", "out.mp4")]
        assert all(path.read_bytes() == before[path] for path in whole)
    after = contents(here)
    assert after.keys() == before.keys() and after[here / "out.events"] == b""
    assert all(after[path] != before[path] for path in here.glob("out.*"))


def test_a_folder_of_originals_is_neither_replaced_nor_overlooked(here, detect):
    (here / "day2").mkdir()
    shutil.copy("b.jpg", "day2/c.jpg")
    for _ in range(2):
        assert [sign.source for sign in detect(".", overlay="day2")] == [
            *("a.mp4", "b.jpg", "day2/c.jpg")
        ]
    shutil.copy("b.jpg", "day2/b.jpg")
    with pytest.raises(SettingError, match="would overwrite the input"):
        detect(".", overlay="day2")


@pytest.mark.parametrize("suffix", sorted(PICTURE_SUFFIXES))
def test_overlays_are_told_from_other_pictures(here, detect, suffix):
    source, out = here / f"bare{suffix}", here / f"out{suffix}"
    Image.fromarray(BARE).save(source)
    detect(source, overlay=out)
    assert is_overlay(out, here / "gone") and np.abs(read_picture(out) - 90.0).max() < 3
    assert not is_overlay(shutil.copy(source, out), source)
    # As release 0.1.0 wrote them, with signs and without.
    Image.fromarray(draw_detections(SCENE.pixels, SCENE.signs)).save(out, quality=92)
    assert is_overlay(out, source)
    Image.fromarray(read_picture(here / "b.jpg")).save(out, quality=92)
    assert is_overlay(out, here / "b.jpg") and not is_overlay(out, source)


def test_a_copy_of_the_source_is_a_backup_unless_it_lies_among_overlays(here, detect):
    (here / "out").mkdir()
    for name in ("bare.png", "out/bare.png"):
        Image.fromarray(BARE).save(name)
    with pytest.raises(SettingError, match="not replaced"):
        detect("bare.png", "b.jpg", overlay="out")
    detect("b.jpg", overlay="out")
    assert len(detect("bare.png", "b.jpg", overlay="out")) == 1


def test_an_unmarked_video_of_ours_is_told_from_others(here):
    writer = VideoWriter(here / "old.mp4")
    writer.write(BARE, 0)
    writer.close()
    assert is_overlay(here / "old.mp4", here / "a.mp4")
    assert not is_overlay(here / "a.mp4", here / "a.mp4")


def test_one_inputs_trouble_costs_no_other(here, detect, monkeypatch):
    def read_or_crash(path, **options):
        yield from [][0] if path.name == "crash.mp4" else read_video(path, **options)

    monkeypatch.setattr("signsight_client.sources.video.read_video", read_or_crash)
    card, elsewhere = here / "card", here / "elsewhere"
    card.mkdir(), elsewhere.mkdir()
    shutil.copy("a.mp4", card / "crash.mp4")
    shutil.copy("b.jpg", elsewhere)
    for name in ("fifo.jpg", "fifo.mp4"):
        os.mkfifo(card / name)
    for name, target in {"linked": elsewhere, "loop": card, "up": here, "lost": "gone"}.items():
        (card / name).symlink_to(target)
    page = Image.fromarray(BARE)
    page.save(card / "pages.tif", save_all=True, append_images=[page, page])
    Image.new("RGB", (17_000, 8)).save(card / "a-wide.webp", "PNG")
    problems = []
    signs = detect("card", overlay="out", on_problem=problems.append)
    assert [(sign.source, sign.label) for sign in signs] == [("card/linked/b.jpg", "stop")]
    expected = {
        "a-wide.webp": "at most 16383 px",
        "crash.mp4": "IndexError",
        "fifo.jpg": "a pipe",
        "fifo.mp4": "a pipe",
        "lost": "no such file",
        "pages.tif": "first of its 3 pages",
    }
    for problem, (name, cause) in zip(problems, expected.items(), strict=True):
        assert problem.startswith(f"card/{name}: ") and cause in problem


def test_every_output_reports_the_same_signs(here, detect, client):
    """40 is a limit, but not one of the 16 main signs."""
    picture, face = Image.fromarray(SCENE.pixels), sign_face("speed_limit_40").resize((90, 90))
    picture.paste(face, (90, 90), face)
    picture.save("forty.png")
    labels = [sign.label for sign in detect("forty.png", jsonl="f", events="e", overlay="o.png")]
    assert sorted(labels) == ["speed_limit_40", "stop"]
    assert [event["label"] for event in json_lines((here / "e").read_text())] == labels
    assert [
        found["label"] for found in json.loads((here / "f").read_text())["detections"]
    ] == labels
    assert [found.label for found in client.detect("forty.png")] == labels
    assert (read_picture(here / "o.png")[80:190, 80:190] == LIMIT_COLOUR).all(axis=2).any()


def test_the_outputs_tell_of_a_frame_with_too_many_signs(here, detect, monkeypatch):
    def crowded(*arguments, **options):
        for result in stream(*arguments, **options):
            yield dataclasses.replace(result, truncated=result.frame.number == 1)

    stream = signsight.Client.stream
    monkeypatch.setattr(signsight.Client, "stream", crowded)
    detect("a.mp4", jsonl="lines", report="page", overlay="o.mp4")
    flags = [line["truncated"] for line in json_lines((here / "lines").read_text())]
    assert flags == [False, True, False, False, False, False]
    assert "more signs than the model can return: 1" in (here / "page").read_text("utf-8")
    first, second, *_ = (frame.picture[:20, :200].astype(int) for frame in read_video("o.mp4"))
    assert np.abs(first - second).mean() > 30


def test_a_crowded_frame_says_so(here, detect):
    x1, y1, x2, y2 = max(SCENE.signs, key=lambda sign: sign.box[2] - sign.box[0]).box
    sign = Image.fromarray(SCENE.pixels[y1 - 12 : y2 + 12, x1 - 12 : x2 + 12]).resize((80, 80))
    Image.fromarray(np.tile(sign, (9, 16, 1))).save("crowd.png")
    detect("b.jpg", "crowd.png", jsonl="lines", report="page")
    lines = json_lines((here / "lines").read_text())
    assert [line["truncated"] for line in lines] == [False, True]
    assert "more signs than the model can return" in (here / "page").read_text("utf-8")


def test_cameras_that_differ_only_in_the_query_get_their_own_names():
    def name(query):
        (source,) = inputs.find_sources([f"rtsp://van:hunter2@recorder/live?{query}"])
        return str(source.path)

    assert name("channel=2&key=hunter2") == "rtsp://recorder/live?channel=2"
    names = [name(query) for query in ("k=hunter2", "k=hunter3", "k=hunter2")]
    assert names == ["rtsp://recorder/live", "rtsp://recorder/live#2", "rtsp://recorder/live"]

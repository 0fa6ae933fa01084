import threading
from dataclasses import replace
from itertools import chain, islice

import pytest

from signsight import Frame, FrameError, read_video
from signsight_client.connection import lanes
from signsight_client.connection.lanes import stream_in_lanes
from signsight_core.media.parameter_sets import EntryFinder
from signsight_core.media.video_format import VideoFormat
from tests.serving import JPEG
from tests.videos import answers, encode, sliding

QUIET = "log-level=none"
# Each has a key frame in every twelve, and the number of streams that it should get.
VIDEOS = {
    "b-frames.mp4": ({}, 3),
    "headers-repeated.ts": ({}, 3),
    "open-groups.mp4": ({"x264-params": "open-gop=1"}, 1),
    "intra-refresh.mkv": ({"x264-params": "intra-refresh=1", "bf": "0"}, 1),
    "closed.hevc.mp4": ({"codec": "libx265", "x265-params": f"{QUIET}:open-gop=0"}, 3),
    "leading.hevc.ts": (
        {"codec": "libx265", "x265-params": f"{QUIET}:open-gop=0:radl=2:min-keyint=12:scenecut=0"},
        3,
    ),
    "open.hevc.mp4": ({"codec": "libx265"}, 1),
}


@pytest.fixture
def stream(client, monkeypatch):
    """Notes each stream that is opened."""
    monkeypatch.setattr(lanes, "LEAST_FRAMES", 8)

    def counted(frames):
        counted.opened += 1
        return client.stream(frames)

    counted.opened = 0
    return counted


@pytest.mark.parametrize("name", VIDEOS)
def test_lanes_give_what_one_stream_gives(name, client, stream, tmp_path):
    options, streams = VIDEOS[name]
    video = encode(tmp_path / name, sliding(), **options)
    whole = answers(client.stream(read_video(video, packets=True)))
    assert [bool(detections) for *_, detections in whole] == [True] * 30
    assert answers(stream_in_lanes(stream, read_video(video, packets=True), 2)) == whole
    assert stream.opened == streams


@pytest.mark.parametrize("most", [5, 1000])
def test_pictures_damage_and_long_stretches_keep_their_order(
    most, client, stream, tmp_path, monkeypatch
):
    monkeypatch.setattr(lanes, "_MOST_FRAMES", most)
    video = encode(tmp_path / "a.mp4", sliding())

    def frames():
        packets = list(read_video(video, packets=True))
        later = (replace(frame, number=frame.number + 1) for frame in packets[12:])
        damaged = [*packets[:12], Frame(FrameError("damaged"), 0.5, number=12), *later]
        return chain([Frame(JPEG)], damaged, [Frame(JPEG)] * 2, read_video(video, packets=True))

    whole = answers(client.stream(frames()))
    assert len(whole) == 64
    assert answers(stream_in_lanes(stream, frames(), 3)) == whole


def test_leaving_early_leaves_no_lane_running(stream, tmp_path):
    video = encode(tmp_path / "a.mp4", sliding(72))
    results = stream_in_lanes(stream, read_video(video, packets=True), 3)
    assert len(list(islice(results, 2))) == 2
    results.close()
    assert stream.opened == 3
    assert not [thread for thread in threading.enumerate() if thread.name == "signsight-lane"]


def test_a_lane_that_fails_ends_the_job_after_the_earlier_results(client, stream, tmp_path):
    def failing(frames):
        if frames[0].number == 12:
            raise ConnectionError
        yield from stream(frames)

    video, numbers = encode(tmp_path / "a.mp4", sliding()), []
    results = stream_in_lanes(failing, read_video(video, packets=True), 3)
    with pytest.raises(ConnectionError):
        numbers.extend(result.frame.number for result in results)
    assert numbers == list(range(12))


@pytest.mark.parametrize(
    ("packets", "entries"),
    [
        ([[5], [1], [6, 5]], [True, False, True]),
        ([[7, 8, 5], [1], [5], [7, 8, 5]], [True, False, False, True]),
        ([[7, 8, 5], [8, 1], [7, 8, 5]], [True, False, False]),
        ([[], [6]], [False, False]),
    ],
)
def test_a_decoder_starts_only_at_an_idr_frame_that_has_its_parameter_sets(packets, entries):
    finder = EntryFinder(VideoFormat("h264"))
    units = (b"".join(b"\0\0\1" + bytes([kind, 255]) for kind in kinds) for kinds in packets)
    assert list(map(finder.is_entry, units)) == entries

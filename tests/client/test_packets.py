"""A video's own packets give what its decoded frames give, through a real server."""

import asyncio
import random
import zlib
from fractions import Fraction
from itertools import chain, islice

import av
import numpy as np
import pytest

from signsight import Client, Frame, read_video
from signsight_client.connection.pending import PendingFrames
from signsight_client.sources.thinning import compress, limit_rate
from signsight_core.media import packets
from signsight_core.media.packets import Packet
from signsight_core.media.resampling import resize
from signsight_core.media.video_frames import PacketDecoder
from signsight_server.budget import Budget
from signsight_server.job import Job
from signsight_server.settings import Settings
from signsight_server.video.claim import Claim
from signsight_server.video.decoder import VideoDecoder
from tests.helpers import STOP, drawn, encoded
from tests.videos import answers, encode, sliding

PICTURES = sliding()
OPEN_GROUPS = {"x264-params": "open-gop=1:scenecut=0"}


def turned(degrees):
    pictures = [np.rot90(picture, -degrees // 90) for picture in PICTURES]
    return lambda path: encode(path, pictures, prepare=lambda _, s: s.set_display_rotation(degrees))


def wide_pixels(path):
    def stretch(_container, stream):
        stream.codec_context.sample_aspect_ratio = Fraction(4, 3)

    return encode(path, [resize(picture, 480, 360) for picture in PICTURES], prepare=stretch)


def two_sizes(path):
    first = encode(path, PICTURES[:15]).read_bytes()
    path.write_bytes(first + encode(path, sliding(15, 800, 448)).read_bytes())
    return path


def copy_from(start, *, shift):
    """As a cutter does that never encodes. With `shift`, MP4 gets an edit list."""

    def make(path):
        whole = encode(path.with_stem("whole"), sliding(36), **OPEN_GROUPS)
        with av.open(whole) as source, av.open(path, "w") as target:
            stream = target.add_stream_from_template(source.streams.video[0])
            for packet in islice(source.demux(), start, 36):
                ticks = round(shift / packet.time_base)
                packet.pts, packet.dts, packet.stream = (
                    packet.pts - ticks,
                    packet.dts - ticks,
                    stream,
                )
                target.mux(packet)
        return path

    return make


KINDS = {
    "b-frames.mp4": lambda path: encode(path, PICTURES),
    "open-groups.mkv": lambda path: encode(path, PICTURES, **OPEN_GROUPS),
    "hevc.mov": lambda path: encode(path, PICTURES, "libx265"),
    "hevc-10-bit.ts": lambda path: encode(path, PICTURES, "libx265", "yuv420p10le"),
    "full-range.mp4": lambda path: encode(path, PICTURES, layout="yuvj420p"),
    "uneven.mp4": lambda path: encode(path, PICTURES, times_ms=[n * n * 3 for n in range(30)]),
    "no-stamps.h264": lambda path: encode(path, PICTURES, bf="0"),
    "90.mp4": turned(90),
    "180.mp4": turned(180),
    "270.mp4": turned(270),
    "wide-pixels.mp4": wide_pixels,
    "two-sizes.ts": two_sizes,
    "edit-list.mp4": copy_from(0, shift=0.2),
    "starts-midway.ts": copy_from(4, shift=0),
}


def assert_same(results, expected):
    assert [a[:-1] for a in answers(results)] == [a[:-1] for a in answers(expected)]
    for result, wanted in zip(results, expected, strict=True):
        (found,), (sign,) = result.detections, wanted.detections
        assert found.label == sign.label == "stop"
        assert found.box == pytest.approx(sign.box, abs=2.5)  # a neighbour's is 4 px away
        assert np.array_equal(result.frame.pixels(), wanted.frame.pixels())


@pytest.mark.parametrize("name", KINDS)
def test_packets_give_what_decoded_frames_give(server, tmp_path, name):
    path = KINDS[name](tmp_path / name)
    with Client(server.address, in_flight=1) as client:
        results = list(client.stream(read_video(path, packets=True)))
        expected = list(client.stream(read_video(path)))
    assert len(results) >= 24 and all(isinstance(r.frame.picture, Packet) for r in results)
    assert (results[0].width, results[0].height) == (640, 360)
    assert_same(results, expected)


@pytest.mark.parametrize(
    "name", ["b-frames.mp4", "open-groups.mkv", "hevc.mov", "two-sizes.ts", "edit-list.mp4"]
)
def test_a_stream_may_be_cut_after_any_reply(tmp_path, name):
    frames = list(read_video(KINDS[name](tmp_path / name), packets=True))

    def results(call):
        """With the server's decoder alone. A reply's width is a checksum of its picture."""
        decoder = VideoDecoder(PacketDecoder, Claim(Budget(Settings()), lambda _: 1), pace=None)
        for index, request in enumerate(chain(call.requests(), [None])):
            job = Job(None, None, size=0, index=index)
            for done in decoder.decode(job, request.frame.packet) if request else decoder.finish():
                if not done.reply.skipped:
                    done.reply.result.width = zlib.crc32(done.source.y.tobytes())
                yield call.result(done.reply)

    async def cut_after(count):
        ledger = PendingFrames(len(frames), compress=False)
        for frame in frames:
            ledger.add(frame)
        before = list(islice(filter(None, results(ledger.begin())), count))
        return answers([*before, *filter(None, results(ledger.begin()))])

    whole = asyncio.run(cut_after(0))
    assert len(whole) == len(frames)
    assert [n for n in range(1, len(frames)) if asyncio.run(cut_after(n)) != whole] == []


def test_b_frames_with_no_stamps_are_left_to_the_clients_decoder(tmp_path):
    frames = list(read_video(encode(tmp_path / "a.avi", PICTURES), packets=True))
    assert len(frames) == 30 and all(isinstance(f.picture, np.ndarray) for f in frames)


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return encode(tmp_path_factory.mktemp("video") / "a.mp4", sliding(40), **OPEN_GROUPS)


def test_videos_and_pictures_share_a_stream_in_asyncio_too(server, client, video):
    def inputs():
        yield from read_video(video, packets=True)
        yield from read_video(video, packets=True)
        yield Frame(encoded(drawn(STOP).pixels), number=99)

    async def run():
        async with Client(server.address) as other:
            return [result async for result in other.stream_async(inputs())]

    results = list(client.stream(inputs()))
    assert [result.frame.number for result in results] == [*range(40), *range(40), 99]
    assert answers(asyncio.run(run())) == answers(results)


def test_any_frame_can_be_looked_at_in_any_order(video):
    expected = {round(frame.time, 3): frame.picture for frame in read_video(video)}
    frames = list(read_video(video, packets=True))
    for frame in random.Random(0).sample(frames, len(frames)):
        assert np.array_equal(frame.pixels(), expected[round(frame.time, 3)])


def test_a_caller_may_send_only_some_packets(client, video):
    whole = {r.frame.time: r.detections for r in client.stream(read_video(video, packets=True))}
    some = list(client.stream(islice(read_video(video, packets=True), 5, None, 7)))
    assert len(some) == 5 and all(r.detections == whole[r.frame.time] for r in some)


def test_a_video_with_one_key_frame_is_not_kept_whole(client, tmp_path, monkeypatch):
    monkeypatch.setattr(packets, "_MOST_GROUP_BYTES", 1000)
    path = encode(tmp_path / "a.mp4", sliding(120), g="999", bf="0", sc_threshold="0")
    results = list(client.stream(read_video(path, packets=True)))
    assert max(len(result.frame.picture.group.packets) for result in results) < 60
    for result, decoded in zip(results, read_video(path), strict=True):
        assert result.detections and np.array_equal(result.frame.pixels(), decoded.picture)


@pytest.mark.parametrize(("rate", "kept"), [(10, 40), (24.9, 100), (25, 100), (60, 100), (0.5, 2)])
def test_a_rate_limit_keeps_frames_evenly(rate, kept):
    frames = [Frame(b"", n / 25 + n % 2 / 1000, number=n) for n in range(100)]
    numbers = [frame.number for frame in limit_rate(frames, rate)]
    assert abs(len(numbers) - kept) <= (rate == 24.9)
    assert np.ptp(np.diff(numbers)) <= 1


@pytest.mark.parametrize("step", [0.04, 0.2])
def test_a_bit_rate_limit_holds_at_any_frame_rate(client, step):
    noise = np.random.default_rng(0)
    frames = [
        Frame(
            (p + noise.normal(0, 6, p.shape[:2])[..., None]).clip(0, 255).astype("uint8"), n * step
        )
        for n, p in enumerate(sliding(50))
    ]
    small = list(compress(frames, 400))
    kbits = sum(len(f.picture.group[f.picture.index][0]) for f in small) * 8 / 1000
    assert 200 * 50 * step < kbits <= 400 * (50 * step + 1)
    results = list(client.stream(small))
    assert [result.frame.time for result in results] == [frame.time for frame in frames]
    assert sum(d.label == "stop" for result in results for d in result.detections) >= 45


def test_compressing_keeps_odd_and_changing_sizes(client):
    pictures = [PICTURES[0][:-1, :-1]] * 2 + [PICTURES[0]] * 2
    frames = compress(Frame(picture, n / 25, number=n) for n, picture in enumerate(pictures))
    sizes = [(result.frame.number, result.width, result.height) for result in client.stream(frames)]
    assert sizes == [(0, 639, 359), (1, 639, 359), (2, 640, 360), (3, 640, 360)]

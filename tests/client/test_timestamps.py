"""Damage that a container does not notice."""

import re

import av
import numpy as np
import pytest

from signsight import read_video
from signsight_client.sources.recordings import read_header
from tests.videos import encode, problems, sliding

COUNT = 75
TIMES = [number / 25 for number in range(COUNT)]
FRAME_START = re.compile(rb"\x00\x00\x01\xe0")  # of a video packet in MPEG-TS


@pytest.fixture(scope="module", params=["0", "3"], ids="{} B-frames".format)
def clip(request, tmp_path_factory):
    pictures = [picture[:48, :64] for picture in sliding(COUNT)]
    return encode(tmp_path_factory.mktemp("ts") / "a.ts", pictures, bf=request.param).read_bytes()


def times(frames):
    return sorted(frame.time for frame in frames if not problems([frame]))


@pytest.mark.parametrize("packets", [False, True])
@pytest.mark.parametrize("frame", [1, 30, 36, 41, COUNT - 1])
def test_a_flipped_bit_moves_no_frame(clip, tmp_path, frame, packets):
    stamp = [start.start() + 9 for start in FRAME_START.finditer(clip)][frame]
    for byte, bit in ((0, 0x02), (1, 0x80), (1, 0x08), (2, 0x40)):  # 3 hours down to 12 s
        data = bytearray(clip)
        data[stamp + byte] ^= bit
        (tmp_path / "a.ts").write_bytes(data)
        frames = list(read_video(tmp_path / "a.ts", packets=packets))
        assert problems(frames) == []
        assert times(frames) == pytest.approx(TIMES, abs=0.021)
        assert read_header(tmp_path / "a.ts").seconds == pytest.approx(COUNT / 25, abs=0.021)


@pytest.mark.parametrize("packets", [False, True])
@pytest.mark.parametrize("is_zeroed", [True, False], ids=["zeroed", "cut out"])
def test_a_lost_stretch_is_reported(clip, tmp_path, packets, is_zeroed):
    start, end = (len(clip) * third // 3 // 188 * 188 for third in (1, 2))
    (tmp_path / "a.ts").write_bytes(clip[:start] + bytes((end - start) * is_zeroed) + clip[end:])
    frames = list(read_video(tmp_path / "a.ts", packets=packets))
    assert "part of the file is damaged" in problems(frames)
    assert times(frames)[-1] == pytest.approx(TIMES[-1])


@pytest.mark.parametrize("name", ["a.ts", "a.mkv"])
@pytest.mark.parametrize("b_frames", ["0", "3"])
def test_a_pause_is_no_damage(tmp_path, name, b_frames):
    stamps = [40 * n + 8000 * (n > 30) + 3000 * (n > 31) + 2000 * (n == 59) for n in range(60)]
    pictures = [picture[:48, :64] for picture in sliding(60)]
    frames = list(read_video(encode(tmp_path / name, pictures, times_ms=stamps, bf=b_frames)))
    assert problems(frames) == []
    assert times(frames) == pytest.approx([ms / 1000 for ms in stamps])


@pytest.mark.parametrize("packets", [False, True])
@pytest.mark.parametrize("name", ["a.mkv", "a.flv"])
def test_whole_frames_that_are_zeroed_are_reported(tmp_path, name, packets):
    noise = np.random.default_rng(0).integers(0, 255, (COUNT, 48, 64, 3), np.uint8)
    video = encode(tmp_path / name, noise, g="5")
    with av.open(video) as container:
        places = [packet.pos for packet in container.demux()]
    start, end, data = places[20], places[50], video.read_bytes()
    video.write_bytes(data[:start] + bytes(end - start) + data[end:])
    assert "part of the file is damaged" in problems(read_video(video, packets=packets))


@pytest.mark.parametrize("name", ["a.ts", "a.mkv", "a.flv"])
def test_sound_during_a_pause_is_no_damage(tmp_path, name):
    noise = np.random.default_rng(0).uniform(-1, 1, (1, 1024)).astype(np.float32)
    with av.open(tmp_path / name, "w") as file:
        video = file.add_stream("libx264", 25, width=64, height=48)
        sound = file.add_stream("aac", 8000, layout="mono")
        for number in (*range(10), *range(60, 70)):
            frame = av.VideoFrame.from_ndarray(np.zeros((48, 64, 3), np.uint8))
            frame.pts = number
            file.mux(video.encode(frame))
        file.mux(video.encode())
        for number in range(22):
            samples = av.AudioFrame.from_ndarray(noise, "fltp", "mono")
            samples.sample_rate, samples.pts = 8000, 1024 * number
            file.mux(sound.encode(samples))
    frames = list(read_video(tmp_path / name))
    assert (problems(frames), len(frames)) == ([], 20)

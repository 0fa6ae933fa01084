import av
import pytest
from hypothesis import given
from hypothesis import strategies as st

from signsight_core.media.parameter_sets import SequenceFinder
from signsight_core.media.video_format import VideoFormat
from tests.videos import encode, sliding


@pytest.mark.parametrize("suffix", ["mp4", "ts"])
@pytest.mark.parametrize(
    ("codec", "layout", "options", "bytes_a_pixel", "stored"),
    [
        ("libx264", "yuv420p", {"profile": "baseline", "refs": "1", "bf": "0"}, 1.5, 3),
        ("libx264", "yuv420p", {"refs": "16", "x264-params": "cqm=jvt:interlaced=1"}, 1.5, 18),
        ("libx264", "yuv444p10le", {"refs": "5", "bf": "0"}, 6, 7),
        ("libx265", "yuv420p", {"x265-params": "log-level=none:ref=1:bframes=0"}, 1.5, 4),
        ("libx265", "yuv422p10le", {"x265-params": "log-level=none:temporal-layers=2"}, 4, 6),
    ],
)
def test_it_reads_what_the_encoder_was_told(
    tmp_path, suffix, codec, layout, options, bytes_a_pixel, stored
):
    path = encode(tmp_path / f"a.{suffix}", sliding(6, 160, 96), codec, layout, **options)
    with av.open(path) as container:
        context = container.streams.video[0].codec_context
        # A transport stream's key frames carry their own.
        extradata = context.extradata if suffix == "mp4" else b""
        finder = SequenceFinder(VideoFormat(context.name, extradata))
        first, second, *_ = (finder.find(bytes(p)) for p in container.demux() if p.size)
    assert (first.width, first.height, second) == (160, 96, None)
    assert (first.frame_bytes, first.stored_frames) == (160 * 96 * bytes_a_pixel, stored)


@given(
    st.sampled_from(["h264", "hevc"]),
    st.binary(max_size=40),
    st.sampled_from([b"", b"\0\0\1\x67", b"\0\0\1\x42\1", b"\0\0\0\x20\x67"]),
    st.binary(max_size=60),
)
def test_junk_describes_a_size_or_nothing(codec, extradata, start, rest):
    found = SequenceFinder(VideoFormat(codec, extradata)).find(start + rest)
    assert found is None or found.frame_bytes >= found.width * found.height > 0

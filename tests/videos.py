"""Short videos in which every frame can be told from the others by where its sign is."""

from fractions import Fraction
from functools import cache

import av
import numpy as np

from signsight import FrameError
from tests.helpers import STOP, drawn

SLIDE = 4
_OPTIONS = {
    "libx264": {"crf": "18", "preset": "veryfast", "g": "12", "bf": "3", "b_strategy": "0"},
    "libx265": {"crf": "18", "preset": "ultrafast", "g": "12", "x265-params": "log-level=none"},
    "libvpx-vp9": {"crf": "18", "b": "0", "deadline": "realtime", "cpu-used": "8"},
    "mjpeg": {"qmin": "3", "qmax": "3"},
}


@cache
def sliding(count=30, width=640, height=360):
    scene = drawn(STOP, width, height).pixels
    return [np.roll(scene, -SLIDE * (number % 40), axis=1) for number in range(count)]


def encode(
    path, pictures, codec="libx264", layout="yuv420p", *, times_ms=None, prepare=None, **options
):
    """`prepare(container, stream)` may change anything before the first frame."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, 25, _OPTIONS[codec] | options)
        encoder = stream.codec_context
        encoder.height, encoder.width = pictures[0].shape[:2]
        encoder.pix_fmt = layout
        if times_ms:
            encoder.time_base = Fraction(1, 1000)
        if prepare:
            prepare(container, stream)
        for picture, ms in zip(pictures, times_ms or range(0, 10**7, 40), strict=False):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), "rgb24")
            frame.pts, frame.time_base = ms, Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def answers(results):
    """What two routes to the same frames must agree on exactly."""
    return [
        (
            r.frame.number,
            round(r.frame.time, 3),
            r.width,
            r.height,
            r.error,
            r.skipped,
            r.detections,
        )
        for r in results
    ]


def problems(frames):
    return [str(frame.picture) for frame in frames if isinstance(frame.picture, FrameError)]

import io
import json
import os
import subprocess
import sys
from fractions import Fraction
from functools import cache
from pathlib import Path

import av
import numpy as np
from PIL import Image

from signsight_client.drawn.drive import draw_frame
from signsight_core.geometry import as_boxes, pairwise_iou

ROOT = Path(__file__).parent.parent
SHARED_DATA = Path(os.environ.get("SIGNSIGHT_TEST_DATA", ROOT.parent / "shared" / "data"))
LIMIT_50, YIELD_OVER_30, STOP = 30, 205, 292  # frames of the drawn drive
drawn = cache(draw_frame)


def encoded(pixels, kind="JPEG", **options):
    file = io.BytesIO()
    image = pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)
    image.save(file, kind, **{"quality": 92} | options if kind in ("JPEG", "WEBP") else options)
    return file.getvalue()


def assert_finds(detections, signs, smallest=30):
    """Every sign of `smallest` px is found, and nothing is reported that is not there."""

    def is_among(one, others, iou):
        boxes = as_boxes(other.box for other in others if other.label == one.label)
        return (pairwise_iou(as_boxes([one.box]), boxes) >= iou).any()

    large = [sign for sign in signs if sign.box[2] - sign.box[0] >= smallest]
    assert large, "the fixture shows no sign"
    assert [sign for sign in large if not is_among(sign, detections, 0.5)] == []
    assert [found for found in detections if not is_among(found, signs, 0.25)] == []


def write_video(path, pictures, times_ms=None, rotation=0, aspect=None, **options):
    with av.open(str(path.absolute()), "w") as container:
        stream = container.add_stream("libx264", 10, {"crf": "16", "preset": "veryfast"} | options)
        stream.codec_context.height, stream.codec_context.width = pictures[0].shape[:2]
        stream.codec_context.time_base = Fraction(1, 1000)
        if rotation:
            stream.set_display_rotation(rotation)
        if aspect:
            stream.codec_context.sample_aspect_ratio = aspect
        for picture, ms in zip(pictures, times_ms or range(0, 10**6, 100), strict=False):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), "rgb24")
            frame.pts, frame.time_base = ms, Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def users_environment():
    """Without the switches that importing our packages has set in this process."""
    ours = ("ORT_", "OPENVINO_", "YOLO_", "SIGNSIGHT_", "OMP_", "TBB_", "CI")
    return {name: value for name, value in os.environ.items() if not name.startswith(ours)}


def signsight(*arguments, status=0, prefix=(), **options):
    command = [*prefix, sys.executable, "-m", "signsight", *map(str, arguments)]
    options.setdefault("env", users_environment())
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]

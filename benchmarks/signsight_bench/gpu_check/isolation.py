"""Whether damaged video can show another camera's pixels.

NVDEC says nothing of damage, and its surfaces are memory that other streams have used. So one
camera films a pattern and leaves, and the next sends packets that do not fill their frames.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from signsight_bench.gpu_check.trial import Outcome, Trial
from signsight_bench.measure.videos import Form, decode
from signsight_core.media.planes import Decoded, OnDevice

_BLOCK, _FRAMES = 16, 24  # more frames than a decoder has surfaces
_START_CODE = b"\0\0\1"
_MOST_ALIKE = 0.005  # of a frame's blocks; unrelated ones match by chance far less often


def check(trial: Trial) -> Outcome:
    rng = np.random.default_rng(0)
    size = (128, 96) if trial.is_rehearsal else (1280, 720)
    blocks = size[1] // _BLOCK, size[0] // _BLOCK, 3
    # Strong colours, which the other camera's greys cannot resemble.
    colours = rng.permuted(np.full(blocks, (30, 128, 226), np.uint8), axis=2)
    pattern = colours.repeat(_BLOCK, 0).repeat(_BLOCK, 1)
    greys = [rng.integers(0, 256, (45, 80, 1), np.uint8).repeat(3, 2) for _ in range(4)]

    def alike(frame: Decoded | OnDevice) -> float:
        """The share of blocks that show the pattern, all the way across."""
        pixels = trial.detector.pixels(frame).astype(int)
        corners = [pixels[at::_BLOCK, at::_BLOCK] for at in (4, 8, 12)]
        return float(np.all([np.abs(c - colours).max(axis=2) < 12 for c in corners], axis=0).mean())

    frames, leaks = 0, {}
    for codec in ("h264", "hevc"):
        form = Form(codec, size=size, settings="bframes=0:slices=3:scenecut=0")
        first, second = form.encode([pattern] * _FRAMES), form.encode([greys[0], *greys])
        for damage, packets in _damaged(second, codec):
            *_, last = decode(trial.detector, form, first)
            if alike(last) < 0.9:
                return {"error": "the pattern is not recognised even in its own video"}
            del last, _
            shares = [alike(frame) for frame in decode(trial.detector, form, packets)]
            frames += len(shares)
            if max(shares, default=0) > _MOST_ALIKE:
                leaks[f"{codec}, {damage}"] = shares
    return {"frames": frames} | ({"error": f"another camera's pixels: {leaks}"} if leaks else {})


def _damaged(packets: Sequence[bytes], codec: str) -> Iterator[tuple[str, list[bytes]]]:
    key, *rest = packets
    units = [_START_CODE + unit for unit in key.split(_START_CODE)[1:]]
    is_slice = [u[3] & 31 <= 5 if codec == "h264" else u[3] >> 1 < 32 for u in units]
    headers, slices = (
        [unit for unit, kind in zip(units, is_slice, strict=True) if kind == wanted]
        for wanted in (False, True)
    )
    opening = b"".join(headers)
    yield "a key frame cut short", [key[: len(key) // 2], *rest]
    yield "a key frame with hardly any data", [opening + slices[0][:24], *rest]
    yield "a key frame without its first slice", [opening + b"".join(slices[1:]), *rest]
    yield "a key frame with only its first slice", [opening + slices[0], *rest]
    yield "no key frame", [opening + rest[0], *rest[1:]]
    yield "later frames cut short", [key, *(packet[: len(packet) // 5] for packet in rest)]
    yield "a missing frame", [key, rest[0], *rest[2:]]
    yield "zeros in every frame", [p[: len(p) // 2].ljust(len(p), b"\0") for p in packets]

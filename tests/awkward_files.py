"""Saves one scene in the ways that cameras, phones and editors do, sound and broken."""

import struct
import zlib
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from PIL import ExifTags, Image

from tests.helpers import encoded

TENTHS = tuple(range(0, 1000, 100))
_X264 = {"preset": "ultrafast", "crf": "17", "g": "5", "bf": "0"}
_CODEC_OPTIONS = {
    "libx264": _X264,
    "libx265": {"preset": "ultrafast", "crf": "17", "x265-params": "log-level=none:pools=none"},
    "libvpx-vp9": {"deadline": "realtime", "cpu-used": "8", "crf": "17", "b": "0"},
    "mjpeg": {"qmin": "2", "qmax": "2"},
}
# How a camera must store the scene, for each EXIF orientation to turn it upright again.
_STORED_AS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    6: Image.Transpose.ROTATE_90,
    8: Image.Transpose.ROTATE_270,
}
_TS_PACKET = 188


@dataclass(frozen=True)
class Case:
    """What a reader owes one file: the upright scene at `size`, unless there is a `refusal`."""

    name: str
    size: tuple[int, int] | None = None
    times_ms: tuple[int, ...] = (0,)
    is_damaged: bool = False
    """Some frames are lost, and the reader must say so."""
    refusal: str | None = None
    """Words of the cause that must be named."""


def write_pictures(folder: Path, scene: np.ndarray) -> list[Case]:
    image = Image.fromarray(scene)
    jpeg, png = encoded(image), encoded(image, "PNG")
    files = {
        "plain.jpg": jpeg,
        "UPPER.JPG": jpeg,
        "progressive.jpg": encoded(image, progressive=True),
        "chroma_444.jpg": encoded(image, subsampling="4:4:4"),
        "cmyk.jpg": encoded(image.convert("CMYK")),
        "really_png.jpg": png,
        "motion_photo.jpg": jpeg + b"\0\0\0\x18ftypmp42" + bytes(range(256)) * 40,
        "padded.jpg": jpeg[:-2] + bytes(30) + jpeg[-2:],
        "rgba.png": encoded(image.convert("RGBA"), "PNG"),
        "palette.png": encoded(image.quantize(), "PNG"),
        "16bit.png": _deep_png(scene),
        "Straße 12:30 #1.jpg": jpeg,
        **{
            f"plain.{kind.lower()}": encoded(image, kind) for kind in ("WEBP", "BMP", "TIFF", "PPM")
        },
    }
    for orientation, turn in _STORED_AS.items():
        exif = Image.Exif()
        exif[ExifTags.Base.Orientation] = orientation
        files[f"exif_{orientation}.jpg"] = encoded(image.transpose(turn), exif=exif)
    cases = [Case(name, image.size) for name in files]
    for name, size in {"odd_size.jpg": (641, 361), "4k.jpg": (3840, 2160)}.items():
        files[name] = encoded(image.resize(size))
        cases.append(Case(name, size))
    sides = jpeg.index(b"\xff\xc0") + 5  # in the frame header
    for name, content, cause in (
        ("truncated.jpg", jpeg[: len(jpeg) // 2], "truncated"),
        ("empty.jpg", b"", "empty"),
        ("text.jpg", b"<html>404 Not Found</html>", "not a picture"),
        ("huge_header.jpg", jpeg[:sides] + b"\x75\x30" * 2 + jpeg[sides + 4 :], "too large"),
        ("huge_header.png", _png(30_000, 30_000, 8, b"\0"), "too large"),
    ):
        files[name] = content
        cases.append(Case(name, refusal=cause))
    for name, content in files.items():
        (folder / name).write_bytes(content)
    return cases


def write_videos(folder: Path, scene: np.ndarray) -> list[Case]:
    size = scene.shape[1::-1]
    narrow = np.asarray(Image.fromarray(scene).resize((size[0] * 3 // 4, size[1])))
    uneven = (0, 30, 70, 100, 400, 430, 1000, 1040, 1600, 2500)
    files = {
        "h264.mp4": {},
        "h264.mkv": {},
        "hevc.mov": {"codec": "libx265"},
        "hevc_10bit.mp4": {"codec": "libx265", "layout": "yuv420p10le"},
        "vp9.webm": {"codec": "libvpx-vp9"},
        "mjpeg.avi": {"codec": "mjpeg", "layout": "yuvj420p"},
        "full_range.mp4": {"layout": "yuvj420p"},
        "b_frames.mp4": {"options": {"preset": "veryfast", "bf": "3", "b_strategy": "0"}},
        "late_start.ts": {"times_ms": [ms + 7_200_000 for ms in TENTHS]},
        "audio_first.mp4": {"has_audio": True},
        "anamorphic.mp4": {"tracks": [narrow], "aspect": Fraction(4, 3)},
        "two_cameras.mp4": {"tracks": [scene, np.zeros_like(scene)]},
        "latin1_tag.mp4": {"title": "Stra?e"},
        **{
            f"turned_{90 * turns}.mp4": {"tracks": [np.rot90(scene, -turns)], "angle": 90 * turns}
            for turns in (1, 2, 3)
        },
    }
    whole = {name: _film(folder / name, **{"tracks": [scene]} | how) for name, how in files.items()}
    cases = [Case(name, size, TENTHS) for name in files]
    (folder / "latin1_tag.mp4").write_bytes(
        whole["latin1_tag.mp4"].replace(b"Stra?e", b"Stra\xdfe")
    )
    _film(folder / "vfr.mp4", [scene], times_ms=uneven)
    cases.append(Case("vfr.mp4", size, uneven))

    joined, larger = (
        folder / "size_change.ts",
        np.asarray(Image.fromarray(scene).resize((960, 540))),
    )
    halves = (
        _film(joined, [scene], times_ms=TENTHS[:5]),
        _film(joined, [larger], times_ms=TENTHS[5:]),
    )
    joined.write_bytes(b"".join(halves))
    cases.append(Case(joined.name, size, TENTHS))

    stream, matroska = whole["late_start.ts"], whole["h264.mkv"]
    # Two key frames make up most of each file, so these cuts fall inside the second.
    hole = len(stream) * 3 // 4 // _TS_PACKET * _TS_PACKET
    for name, content in {
        "truncated.ts": stream[: hole + 100],
        "damaged.ts": stream[:hole] + stream[hole + 4 * _TS_PACKET :],
        "truncated.mkv": matroska[: len(matroska) * 3 // 4],
    }.items():
        (folder / name).write_bytes(content)
        cases.append(Case(name, size, TENTHS, is_damaged=True))
    (folder / "no_index.mp4").write_bytes(whole["h264.mp4"].rpartition(b"moov")[0][:-4])
    _film(folder / "audio_only.mp4", [], has_audio=True)
    return [
        *cases,
        Case("no_index.mp4", refusal="no index"),
        Case("audio_only.mp4", refusal="no video track"),
    ]


def _film(
    path,
    tracks,
    *,
    codec="libx264",
    layout="yuv420p",
    options=None,
    times_ms=TENTHS,
    angle=0,
    aspect=None,
    title=None,
    has_audio=False,
):
    """Each track shows one still picture. Returns the file's bytes."""
    with av.open(str(path), "w") as container:
        if title:
            container.metadata["title"] = title
        sound = container.add_stream("aac", 8000, layout="mono") if has_audio else None
        streams = []
        for picture in tracks:
            stream = container.add_stream(codec, 10, _CODEC_OPTIONS[codec] | (options or {}))
            encoder = stream.codec_context
            encoder.height, encoder.width = picture.shape[:2]
            encoder.pix_fmt = layout
            if path.suffix != ".avi":  # which has no timestamps, only a rate
                encoder.time_base = Fraction(1, 1000)
            if angle:
                stream.set_display_rotation(angle)
            if aspect:
                encoder.sample_aspect_ratio = aspect
            streams.append(stream)
        if sound:
            silence = av.AudioFrame.from_ndarray(np.zeros((1, 8000), np.float32), "fltp", "mono")
            silence.sample_rate, silence.pts = 8000, 0
            container.mux(sound.encode(silence) + sound.encode())
        for stream, picture in zip(streams, tracks, strict=True):
            for ms in times_ms:
                frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), "rgb24")
                frame.pts, frame.time_base = ms, Fraction(1, 1000)
                container.mux(stream.encode(frame))
            container.mux(stream.encode())
    return path.read_bytes()


def _deep_png(scene):
    """Pillow writes no colour PNG of 16 bits."""
    rows = (scene.astype(np.uint16) * 257).astype(">u2")
    return _png(*scene.shape[1::-1], 16, b"".join(b"\0" + row.tobytes() for row in rows))


def _png(width, height, bits, scanlines):
    header = struct.pack(">IIBBBBB", width, height, bits, 2, 0, 0, 0)
    chunks = b"IHDR" + header, b"IDAT" + zlib.compress(scanlines, 1), b"IEND"
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in chunks
    )

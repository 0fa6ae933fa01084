import io
import struct
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

from signsight_core.errors import FrameError, FrameTooLargeError
from signsight_core.media.pictures import as_source, decode_picture, decoding_bytes, is_plain_jpeg
from tests.helpers import LIMIT_50, drawn, encoded

SCENE = drawn(LIMIT_50, 320, 180).pixels
JPEG = encoded(SCENE)


def turned(tag, turn):
    exif = Image.Exif()
    exif[0x0112] = tag
    return encoded(Image.fromarray(SCENE).transpose(turn), exif=exif)


def claiming(width, height):
    data = bytearray(JPEG)
    struct.pack_into(">HH", data, data.index(b"\xff\xc0") + 5, height, width)
    return bytes(data)


SAME_SCENE = {
    "jpeg": JPEG,
    "progressive": encoded(SCENE, progressive=True),
    "cmyk": encoded(Image.fromarray(SCENE).convert("CMYK")),
    "exif 2": turned(2, Image.Transpose.FLIP_LEFT_RIGHT),
    "exif 3": turned(3, Image.Transpose.ROTATE_180),
    "exif 6": turned(6, Image.Transpose.ROTATE_90),
    "exif 8": turned(8, Image.Transpose.ROTATE_270),
    "stray bytes in the header": JPEG.replace(b"\xff\xda", b"\0\0\xff\xda", 1),
    "stray bytes before the end": JPEG[:-2] + bytes(range(1, 40)) + JPEG[-2:],
    "trailing video": JPEG + b"\0\0\0\x18ftypmp42" * 50,
    "rgba": encoded(Image.fromarray(SCENE).convert("RGBA"), "PNG"),
    **{kind: encoded(SCENE, kind) for kind in ("PNG", "WEBP", "BMP", "PPM", "TIFF")},
}


@pytest.mark.parametrize("name", SAME_SCENE)
def test_gives_the_upright_scene(name):
    pixels = decode_picture(SAME_SCENE[name])
    assert pixels.shape == SCENE.shape
    assert np.abs(pixels.astype(int) - SCENE).mean() < 3


@pytest.mark.parametrize("top", [100, 1023, 65535])
@pytest.mark.parametrize("magic", ["P5", "P6"])
def test_a_ppm_is_scaled_by_its_top_level(magic, top):
    scene = SCENE if magic == "P6" else SCENE[..., :1]
    samples = np.round(scene * (top / 255)).astype(">u2" if top > 255 else "u1")
    data = f"{magic} 320 180 {top}\n".encode() + samples.tobytes()
    assert np.abs(decode_picture(data).astype(int) - scene).max() <= 1
    with pytest.raises(FrameError, match="truncated"):
        decode_picture(data[:-9])


def test_sixteen_bit_grey_is_scaled_not_clipped():
    grey = Image.fromarray(np.full((4, 4), 0x8000, np.uint16))
    assert (decode_picture(encoded(grey, "PNG")) == 128).all()


@pytest.mark.parametrize(
    ("data", "kind", "cause"),
    [
        (b"", FrameError, "empty"),
        (b"<html>404</html>", FrameError, "not a picture"),
        (encoded(SCENE, "GIF"), FrameError, "not a picture"),
        (JPEG[: len(JPEG) // 2], FrameError, "truncated"),
        (JPEG[:2000] + JPEG[4000:], FrameError, "damaged"),
        (JPEG[:2000] + JPEG[4000:] + bytes(8), FrameError, "damaged"),
        (SAME_SCENE["exif 6"][:3000], FrameError, "truncated"),
        (SAME_SCENE["PNG"][:3000], FrameError, "truncated"),
        (claiming(30000, 30000), FrameTooLargeError, "30000x30000"),
        (claiming(40000, 16), FrameTooLargeError, "40000x16"),
    ],
    ids=range(10),
)
def test_refusal_names_the_cause(data, kind, cause):
    with pytest.raises(kind, match=cause):
        decode_picture(data)


@given(st.sampled_from(list(SAME_SCENE)), st.integers(0, 700), st.binary(min_size=1, max_size=4))
def test_damage_gives_a_picture_or_a_frame_error(name, place, noise):
    data = SAME_SCENE[name]
    try:
        pixels = decode_picture(data[:place] + noise + data[place + len(noise) :])
    except FrameError as error:
        assert str(error)
    else:
        assert (pixels.dtype, pixels.shape[2]) == (np.uint8, 3)


@pytest.mark.parametrize("pixels", [SCENE[..., 0], SCENE / 255, SCENE[:0]], ids=range(3))
def test_pixels_of_the_wrong_kind_are_refused(pixels):
    with pytest.raises(FrameError):
        as_source(pixels)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF"])
@pytest.mark.parametrize("tag", range(1, 9))
def test_every_orientation_is_turned_as_pillow_turns_it(kind, tag):
    exif = Image.Exif()
    exif[0x0112] = tag
    data = encoded(SCENE, kind, exif=exif)
    expected = np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(data))).convert("RGB"))
    assert np.array_equal(decode_picture(data), expected)


@pytest.mark.parametrize("name", ["exif 6", "cmyk", "progressive", "stray bytes in the header"])
def test_no_kind_of_jpeg_hides_its_damage(name):
    data = SAME_SCENE[name]
    with pytest.raises(FrameError, match="damaged"):
        decode_picture(data[:-2500] + data[-1000:])


def test_only_upright_baseline_jpegs_are_plain():
    plain = {name for name, data in SAME_SCENE.items() if is_plain_jpeg(data)}
    assert {"jpeg", "trailing video"} <= plain
    assert not plain & {"progressive", "cmyk", "exif 2", "exif 6", "PNG"}


def test_a_jpeg_of_over_100_scans_is_refused_before_it_is_decoded(monkeypatch):
    data = SAME_SCENE["progressive"]
    last_scan, scans = data[data.rindex(b"\xff\xda") : -2], data.count(b"\xff\xda")

    def with_scans(count):
        return data[:-2] + last_scan * (count - scans) + data[-2:]

    assert decoding_bytes(with_scans(100))
    assert decode_picture(data + with_scans(200)).shape == SCENE.shape  # those are past its end
    monkeypatch.delattr("simplejpeg.decode_jpeg")
    with pytest.raises(FrameTooLargeError, match="100 JPEG scans"):
        decode_picture(with_scans(101))


@pytest.mark.parametrize("name", ["jpeg", "exif 6", "cmyk"])
def test_decoding_takes_no_more_than_its_header_says(name):
    tracemalloc.start()
    decode_picture(SAME_SCENE[name])
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert SCENE.nbytes <= peak <= decoding_bytes(SAME_SCENE[name]) <= 3 * SCENE.nbytes

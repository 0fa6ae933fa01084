import av
import numpy as np
import pytest
from av.video.reformatter import ColorRange, Colorspace
from hypothesis import given
from hypothesis import strategies as st

from signsight import Detector
from signsight_core.media.planes import Planes
from signsight_core.media.resampling import cut_crop
from signsight_core.selection import Selection
from tests.helpers import STOP, YIELD_OVER_30, assert_finds, drawn


def as_planes(pixels, standard="bt709", full_range=False):
    frame = av.VideoFrame.from_ndarray(pixels, "rgb24").reformat(
        format="yuv420p",
        dst_colorspace=Colorspace.ITU709 if standard == "bt709" else Colorspace.ITU601,
        dst_color_range=ColorRange.JPEG if full_range else ColorRange.MPEG,
    )
    planes = [
        np.frombuffer(plane, np.uint8).reshape(plane.height, -1)[:, : plane.width]
        for plane in frame.planes
    ]
    return Planes(*planes, standard, full_range)


@pytest.mark.parametrize("full_range", [False, True])
@pytest.mark.parametrize("standard", ["bt601", "bt709"])
@pytest.mark.parametrize("colour", [(0, 0, 0), (255, 255, 255), (210, 20, 30), (10, 70, 190)])
def test_colours_come_back_as_ffmpeg_stored_them(colour, standard, full_range):
    planes = as_planes(np.full((32, 48, 3), colour, np.uint8), standard, full_range)
    scaled = np.empty((8, 12, 3), np.uint8)
    planes.scale_into(scaled)
    assert np.abs(planes.pixels() - np.array(colour)).max() <= 2
    assert np.abs(scaled - np.array(colour)).max() <= 2


@given(st.integers(0, 36), st.integers(0, 24), st.integers(1, 50), st.integers(1, 50))
def test_a_region_equals_that_part_of_an_odd_sized_frame(left, top, width, height):
    planes = as_planes(np.random.default_rng(0).integers(0, 256, (25, 37, 3), np.uint8))
    right, bottom = left + width, top + height
    expected = planes.pixels()[top:bottom, left:right]
    assert np.array_equal(planes.region(left, top, right, bottom), expected)


@pytest.mark.parametrize("margin", [-30.3, 0, 7.5, 60.25, 400])
def test_a_crop_of_the_planes_is_as_true_as_one_of_their_pixels(margin):
    scene = drawn(STOP)
    planes, box = as_planes(scene.pixels), scene.signs[0].box + margin * np.array([-1, -1, 1, 1])
    true = cut_crop(scene.pixels, box, 48).astype(int)
    direct, through_rgb = (
        np.abs(crop - true).mean()
        for crop in (planes.crop(box, 48), cut_crop(planes.pixels(), box, 48))
    )
    assert direct < through_rgb + 0.5  # for rounding


@pytest.mark.parametrize("runtime", ["openvino", "torch"])
@pytest.mark.parametrize("width", [1280, 1100])
def test_signs_are_found_in_planes(runtime, width):
    detector, scene = Detector(device="cpu", runtime=runtime), drawn(YIELD_OVER_30)
    pixels = np.pad(scene.pixels, ((0, 560 * (width != 1280)), (0, 0), (0, 0)))[:, :width]
    wanted = Selection.of(detector.manifest, crops=True)
    (found,) = detector.infer([as_planes(np.ascontiguousarray(pixels))], [wanted]).outcomes
    assert found.size == pixels.shape[1::-1]
    assert_finds(found.detections, scene.signs)
    assert all(detection.crop.startswith(b"\xff\xd8") for detection in found.detections)

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from signsight_core.detection import Detection, Size
from signsight_core.geometry import as_boxes, overlap_of_smaller, pairwise_iou
from signsight_core.media.resampling import cut_crop, resize
from signsight_models.agreement import Agreement, compare
from signsight_models.canvas import canvases, place


@pytest.mark.parametrize(
    ("others", "expected"),
    [([], []), ([(0, 0, 2, 2)], [1]), ([(1, 0, 3, 2), (2, 0, 4, 2), (1, 1, 1, 1)], [1 / 3, 0, 0])],
)
def test_iou(others, expected):
    assert pairwise_iou(as_boxes([(0, 0, 2, 2)]), as_boxes(others))[0] == pytest.approx(expected)


def test_overlap_of_smaller():
    assert overlap_of_smaller((0, 0, 10, 10), (2, 2, 4, 4)) == 1
    assert overlap_of_smaller((0, 0, 10, 10), (9, 0, 11, 2)) == 0.5
    assert overlap_of_smaller((0, 0, 10, 10), (5, 5, 5, 5)) == 0


@given(st.integers(1, 9000), st.integers(1, 9000))
def test_any_frame_fits_a_canvas_in_proportion(width, height):
    canvas, scaled = place(Size(width, height), 640)
    assert canvas in canvases(640)
    assert 1 <= scaled.width <= canvas.width and 1 <= scaled.height <= canvas.height
    assert scaled == pytest.approx(np.array([width, height]) * 640 / max(width, height), abs=1)


@pytest.mark.parametrize("side", [8, 16, 32, 128])
def test_a_crop_is_centred_on_its_box(side):
    picture = np.zeros((300, 300, 3), np.uint8)
    picture[100 : 100 + side, 90 : 90 + side] = 255
    half = side / 2
    crop = cut_crop(picture, (90 - half, 100 - half, 90 + 3 * half, 100 + 3 * half), 32).astype(int)
    assert crop.mean() == pytest.approx(255 / 4, abs=1)
    assert np.abs(crop - crop[::-1, ::-1]).max() <= 1


def test_shrinking_does_not_alias():
    stripes = np.zeros((2160, 3840, 3), np.uint8)
    stripes[:, ::6] = 240
    assert resize(stripes, 640, 360).mean() == pytest.approx(40, abs=12)


def test_agreement_counts_what_either_side_is_sure_of():
    stop, moved = Detection("stop", 0.99, (0, 0, 20, 20)), Detection("stop", 0.99, (18, 0, 40, 20))
    weaker, renamed = Detection("stop", 0.6, stop.box), Detection("yield", 0.99, stop.box)
    assert compare([[]], [[]], 0.5) == Agreement(0, 0)
    assert compare([[Detection("stop", 0.99, (0, 0, 14, 14))]], [[]], 0.5) == Agreement(0, 0)
    assert compare([[stop]], [[weaker]], 0.5) == Agreement(1, 1)
    assert compare([[stop]], [[weaker]], 0.7) == Agreement(1, 0)
    assert compare([[stop], [stop]], [[renamed], [stop, moved]], 0.5) == Agreement(5, 2)

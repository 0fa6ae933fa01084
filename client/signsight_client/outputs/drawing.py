"""Draws boxes and labels on a frame."""

from collections.abc import Iterable, Iterator

import cv2

from signsight_client.outputs.overlay_files import LIMIT_COLOUR, SIGN_COLOUR
from signsight_core.detection import Detection, Pixels
from signsight_core.geometry import shared_area
from signsight_core.labels import ends_limit, limit_on

_FONT = cv2.FONT_HERSHEY_SIMPLEX
_INK, _NOTE_COLOUR = (0, 0, 0), (255, 200, 60)
_FURTHEST_ROWS = 6  # that a label may move from its sign

_Rectangle = tuple[int, int, int, int]
_Colour = tuple[int, int, int]


def draw_detections(
    picture: Pixels, detections: Iterable[Detection], note: str | None = None
) -> Pixels:
    """A copy of `picture` with its signs boxed, and labels that cover none of them.

    In a crowd, a label moves away on a line, or loses its details, or at last is left out.
    """
    pen = _Pen(picture.copy())
    boxes = [(found, pen.box(found)) for found in detections]
    signs = [pen.picture[max(0, y1) : y2, max(0, x1) : x2] for _, (x1, y1, x2, y2) in boxes]
    unlined = [sign.copy() for sign in signs]
    if note:
        pen.label([note], (0, 0, 0, 0), _NOTE_COLOUR)
    for found, box in boxes:
        name = found.label.replace("_", " ")
        number = f"#{found.track_id} " if found.track_id else ""
        pen.label([f"{number}{name} {found.score:.0%}", name], box, _colour(found))
    for sign, pixels in zip(signs, unlined, strict=True):  # a label's line passes behind them
        sign[:] = pixels
    return pen.picture


def _colour(found: Detection) -> _Colour:
    return LIMIT_COLOUR if limit_on(found.label) or ends_limit(found.label) else SIGN_COLOUR


class _Pen:
    def __init__(self, picture: Pixels) -> None:
        self.picture = picture
        unit = max(1.0, max(picture.shape[:2]) / 800)
        self._stroke, self._weight = round(1.6 * unit), max(1, round(0.9 * unit))
        self._scale = 0.48 * unit
        self._taken: list[_Rectangle] = []

    def box(self, found: Detection) -> _Rectangle:
        x1, y1, x2, y2 = (round(edge) for edge in found.box)
        stroke = self._stroke
        box = x1 - stroke, y1 - stroke, x2 + stroke, y2 + stroke  # around the sign, not over it
        cv2.rectangle(self.picture, box[:2], box[2:], _INK, stroke + 2)
        cv2.rectangle(self.picture, box[:2], box[2:], _colour(found), stroke)
        self._taken.append(box)
        return box

    def label(self, texts: list[str], box: _Rectangle, colour: _Colour) -> None:
        """Writes the first of `texts` for which there is room."""
        stroke = self._stroke
        for text in texts:
            (width, height), descent = cv2.getTextSize(text, _FONT, self._scale, self._weight)
            places = self._places(box, width + 4 * stroke, height + descent + 2 * stroke)
            if tag := next(filter(self._is_free, places), None):
                self._taken.append(tag)
                start, end = _nearest(box, tag), _nearest(tag, box)
                cv2.line(self.picture, start, end, colour, self._weight, cv2.LINE_AA)
                cv2.rectangle(self.picture, tag[:2], tag[2:], colour, cv2.FILLED)
                origin = tag[0] + 2 * stroke, tag[1] + stroke + height
                cv2.putText(
                    self.picture, text, origin, _FONT, self._scale, _INK, self._weight, cv2.LINE_AA
                )
                return

    def _places(self, box: _Rectangle, width: int, height: int) -> Iterator[_Rectangle]:
        """Nearest first, and away from the middle, where signs too far off to be read stand."""
        (x1, y1, x2, y2), (bottom, right) = box, self.picture.shape[:2]
        aligned, beside = [x1, x2 - width], [x2, x1 - width]
        if x1 + x2 < right:
            aligned, beside = aligned[::-1], beside[::-1]
        for gap in range(0, _FURTHEST_ROWS * height, height):
            above, below = y1 - height - gap, y2 + gap
            corners = [(aligned[0], above), (beside[0], y1 + gap), (aligned[0], below)]
            corners += [(aligned[1], above), (aligned[1], below), (beside[1], y1 + gap)]
            for x, y in corners:
                left, top = max(0, min(x, right - width)), max(0, min(y, bottom - height))
                yield left, top, left + width, top + height

    def _is_free(self, place: _Rectangle) -> bool:
        return not any(shared_area(place, other) for other in self._taken)


def _nearest(one: _Rectangle, other: _Rectangle) -> tuple[int, int]:
    """The point of `one` that is nearest to the middle of where it faces `other`."""
    x = (max(one[0], other[0]) + min(one[2], other[2])) // 2
    y = (max(one[1], other[1]) + min(one[3], other[3])) // 2
    return min(max(x, one[0]), one[2]), min(max(y, one[1]), one[3])

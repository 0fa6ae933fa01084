"""Draws boxes and labels on a frame."""

from collections.abc import Iterable

import cv2

from signsight_core.detection import Detection, Pixels
from signsight_core.geometry import shared_area
from signsight_drives.limits import bears_on_limit

_FONT = cv2.FONT_HERSHEY_SIMPLEX
# Colours that no sign has, light enough for black text.
_LIMIT_COLOUR, _SIGN_COLOUR, _INK = (0, 235, 255), (120, 255, 70), (0, 0, 0)

_Rectangle = tuple[int, int, int, int]


def draw_detections(picture: Pixels, detections: Iterable[Detection]) -> Pixels:
    """A copy of `picture`, with each label beside its sign and clear of the others if it can be."""
    drawn = picture.copy()
    unit = max(1.0, max(picture.shape[:2]) / 800)
    stroke, scale, weight = round(1.6 * unit), 0.48 * unit, max(1, round(0.9 * unit))
    framed = []
    for detection in detections:
        x1, y1, x2, y2 = (round(edge) for edge in detection.box)
        frame = x1 - stroke, y1 - stroke, x2 + stroke, y2 + stroke  # around the sign, not over it
        colour = _LIMIT_COLOUR if bears_on_limit(detection.label) else _SIGN_COLOUR
        cv2.rectangle(drawn, frame[:2], frame[2:], _INK, stroke + 2)
        cv2.rectangle(drawn, frame[:2], frame[2:], colour, stroke)
        framed.append((detection, frame, colour))
    taken = [frame for _, frame, _ in framed]
    for detection, frame, colour in framed:
        text = f"{detection.label.replace('_', ' ')} {detection.score:.0%}"
        if detection.track_id:
            text = f"#{detection.track_id} {text}"
        (width, height), descent = cv2.getTextSize(text, _FONT, scale, weight)
        size = width + 4 * stroke, height + descent + 2 * stroke
        tag = _place_tag(size, frame, taken, (picture.shape[1], picture.shape[0]))
        taken.append(tag)
        cv2.rectangle(drawn, tag[:2], tag[2:], colour, cv2.FILLED)
        origin = tag[0] + 2 * stroke, tag[1] + stroke + height
        cv2.putText(drawn, text, origin, _FONT, scale, _INK, weight, cv2.LINE_AA)
    return drawn


def _place_tag(
    size: tuple[int, int], frame: _Rectangle, taken: list[_Rectangle], bounds: tuple[int, int]
) -> _Rectangle:
    (width, height), (x1, y1, x2, y2) = size, frame
    places = []
    for x, y in ((x1, y1 - height), (x1, y2), (x2, y1), (x1 - width, y1)):
        left, top = max(0, min(x, bounds[0] - width)), max(0, min(y, bounds[1] - height))
        places.append((left, top, left + width, top + height))
    return min(places, key=lambda place: sum(shared_area(place, other) for other in taken))

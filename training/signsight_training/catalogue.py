"""The signs that the default model knows: their labels, outlines and mirror images."""

from typing import Literal

Outline = Literal["circle", "triangle", "yield", "diamond", "octagon"]

DEFAULT_SIGNS = (
    *(f"speed_limit_{limit}" for limit in (30, 50, 60, 70, 80, 100, 120)),
    *("no_passing", "no_entry", "stop", "yield", "priority_road", "keep_right"),
    *("pedestrians", "children", "road_work"),
)

# In the order of GTSRB's and GTSDB's class ids.
GERMAN_BENCHMARK_SIGNS = (
    *(f"speed_limit_{limit}" for limit in (20, 30, 50, 60, 70, 80)),
    *("end_of_speed_limit", "speed_limit_100", "speed_limit_120", "no_passing"),
    *("no_passing_trucks", "priority_at_next_junction", "priority_road", "yield", "stop"),
    *("no_vehicles", "no_trucks", "no_entry", "danger", "bend_left", "bend_right", "double_bend"),
    *("uneven_road", "slippery_road", "road_narrows", "road_work", "traffic_signals"),
    *("pedestrians", "children", "cyclists", "ice", "wild_animals", "end_of_all_limits"),
    *("turn_right", "turn_left", "go_straight", "go_straight_or_right", "go_straight_or_left"),
    *("keep_right", "keep_left", "roundabout", "end_of_no_passing", "end_of_no_passing_trucks"),
)

SPEED_LIMITS = (*range(5, 50, 5), *range(50, 140, 10))
LABELS = tuple(
    dict.fromkeys([*GERMAN_BENCHMARK_SIGNS, *(f"speed_limit_{limit}" for limit in SPEED_LIMITS)])
)

OTHER = "other"
"""The reader's last class: any other sign, or no sign at all. It is never reported."""

_PAIRS = {
    "keep_right": "keep_left",
    "turn_right": "turn_left",
    "bend_right": "bend_left",
    "go_straight_or_right": "go_straight_or_left",
}
# Symmetrical, or drawn facing either way depending on the country.
_SAME_IN_A_MIRROR = (
    *("no_entry", "yield", "priority_road", "no_vehicles", "danger", "go_straight", "ice"),
    *("priority_at_next_junction", "traffic_signals", "uneven_road", "road_narrows", "cyclists"),
    *("double_bend", "wild_animals", "pedestrians", "children", "no_trucks", "no_passing"),
    *("no_passing_trucks", "road_work", "roundabout", "slippery_road"),
)
MIRRORED = (
    _PAIRS
    | {left: right for right, left in _PAIRS.items()}
    | {label: label for label in _SAME_IN_A_MIRROR}
)
"""What a sign's mirror image means. A sign that is not listed must not be mirrored."""

_TRIANGLES = {"priority_at_next_junction", *GERMAN_BENCHMARK_SIGNS[18:32]}
_ODD_OUTLINES: dict[str, Outline] = {
    "stop": "octagon",
    "yield": "yield",
    "priority_road": "diamond",
}


def outline_of(label: str) -> Outline:
    return "triangle" if label in _TRIANGLES else _ODD_OUTLINES.get(label, "circle")

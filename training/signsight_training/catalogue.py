"""The catalogue as training uses it: the labels in order, their outlines and mirror images."""

from signsight_core.catalogue import Outline, catalogue
from signsight_core.labels import limit_on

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

# Labels keep the class ids that they were released with.
_RELEASED_NEXT = (f"speed_limit_{limit}" for limit in (5, 10, 15, 25, 35, 40, 45, 90, 110, 130))
LABELS = tuple(dict.fromkeys([*GERMAN_BENCHMARK_SIGNS, *_RELEASED_NEXT, *catalogue()]))
SPEED_LIMITS = tuple(sorted({limit for label in LABELS if (limit := limit_on(label))}))

OTHER = "other"
"""The reader's last class: any other sign, or no sign at all. It is never reported."""

MIRRORED = {sign.label: sign.mirror for sign in catalogue().values() if sign.mirror}
"""What a sign's mirror image means. A sign that is not listed must not be mirrored."""


def outline_of(label: str) -> Outline:
    return catalogue()[label].outline if label in catalogue() else "circle"

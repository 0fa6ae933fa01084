"""How often each sign is shown, relative to the others."""

from signsight_core.labels import limit_on, zone_limit_on
from signsight_core.selection import MAIN_SIGNS
from signsight_training.catalogue import GERMAN_BENCHMARK_SIGNS, LABELS, OTHER

# Common on the road, or they decide the limit in force, or they are easily taken for a limit.
_OFTEN = frozenset(
    {"pedestrian_crossing", "no_parking", "no_stopping", "parking", "one_way", "dead_end"}
    | {"cycle_path", "two_way_traffic", "speed_bump", "no_left_turn", "no_right_turn", "no_u_turn"}
    | {"height_limit", "width_limit", "weight_limit", "covered_speed_limit", "advisory_speed"}
    | {"end_of_speed_limit", "end_of_speed_limit_zone", "town_entry", "town_exit"}
    | {"supplementary_plate", "speed_limit_zone_30", "end_of_all_limits"}
)
_SOMETIMES = frozenset(
    {*GERMAN_BENCHMARK_SIGNS, "living_street", "end_of_living_street", "school_speed_limit"}
    | {"motorway", "end_of_motorway", "expressway", "end_of_expressway", "minimum_speed"}
    | {"end_of_priority_road", "crossroads", "no_motor_vehicles", "no_bicycles", "chevron"}
    | {"shared_path", "segregated_path", "footpath", "roundabout_ahead", "give_way_to_oncoming"}
    | {"cycle_crossing", "domestic_animals", "level_crossing_with_barriers"}
)


def importance(label: str) -> float:
    if label == OTHER:
        return 32
    if label not in LABELS:
        return 8  # a user's own sign has few pictures to go on
    if label in MAIN_SIGNS:
        return 3.5
    if label in _OFTEN:
        return 2.5
    if zone_limit_on(label):
        return 0.5
    if limit := limit_on(label):
        return (
            2.5
            if limit % 10 == 0 and limit <= 130
            else 1.2
            if limit < 90 or limit % 10 == 0
            else 0.3
        )
    return 1.6 if label in _SOMETIMES else 0.6

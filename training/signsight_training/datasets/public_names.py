"""What public datasets call our signs."""

from signsight_training.catalogue import SPEED_LIMITS

_ENGLISH = {
    "animals": "wild_animals",
    "bend": "double_bend",
    "construction": "road_work",
    "cycles-crossing": "cyclists",
    "give-way": "yield",
    "go-left": "turn_left",
    "go-right": "turn_right",
    "go-left-or-straight": "go_straight_or_left",
    "go-right-or-straight": "go_straight_or_right",
    "no-overtaking": "no_passing",
    "no-overtaking-trucks-": "no_passing_trucks",
    "no-traffic-both-ways": "no_vehicles",
    "pedestrian-crossing": "pedestrians",
    "priority-at-next-intersection": "priority_at_next_junction",
    "restriction-ends": "end_of_all_limits",
    "restriction-ends-80": "end_of_speed_limit",
    "school-crossing": "children",
    "school_speed_limit_20": "school_speed_limit",
    "stop-sign": "stop",
    "traffic-signal": "traffic_signals",
}
_VIETNAMESE = {
    "bat-dau-duong-cao-toc": "motorway",
    "bat-dau-khu-dong-dan-cu": "town_entry",
    "cac-xe-chi-duoc-di-thang": "go_straight",
    "cac-xe-chi-duoc-re-trai": "turn_left",
    "cam-di-nguoc-chieu": "no_entry",
    "cam-do-xe": "no_parking",
    "cam-dung-xe-va-do-xe": "no_stopping",
    "cam-oto": "no_motor_vehicles",
    "cam-oto-quay-dau-xe": "no_u_turn",
    "cam-oto-re-phai": "no_right_turn",
    "cam-oto-re-trai": "no_left_turn",
    "cam-quay-dau-xe": "no_u_turn",
    "cam-re-phai": "no_right_turn",
    "cam-re-trai": "no_left_turn",
    "cam-re-trai-va-re-phai": "no_turns",
    "cam-su-dung-coi": "no_horn",
    "duong-nguoi-di-bo-sang-ngang-1": "pedestrian_crossing",
    "het-khu-dong-dan-cu": "town_exit",
    "ket-thuc-duong-cao-toc": "end_of_motorway",
    "toc-do-toi-thieu-60": "minimum_speed",
    "cam-vuot": "no_passing",
    "het-cam-vuot": "end_of_no_passing",
    "het-han-che-toc-do-toi-da": "end_of_speed_limit",
    "het-tat-ca-cac-lenh-cam": "end_of_all_limits",
    "huong-phai-di-vong-chuong-ngai-vat-1": "keep_right",
    "noi-giao-nhau-chay-theo-vong-xuyen": "roundabout",
    "toc-do-toi-da-cho-phep": None,  # a limit of any value
    "toc-do-toi-thieu-cho-phep": None,
} | {f"toc-do-toi-da-{limit}": f"speed_limit_{limit}" for limit in SPEED_LIMITS}
_STVO_NUMBERS = {
    "101000": "danger",
    "101051": "ice",
    "103020": "bend_right",
    "112000": "uneven_road",
    "114000": "slippery_road",
    "123000": "road_work",
    "131000": "traffic_signals",
    "142010": "wild_animals",
    "205000": "yield",
    "206000": "stop",
    "209000": "turn_right",
    "209030": "go_straight",
    "214010": "go_straight_or_left",
    "215000": "roundabout",
    "222000": "keep_right",
    "245000": "bus_lane",
    "250000": "no_vehicles",
    "267000": "no_entry",
    "276000": "no_passing",
    "277000": "no_passing_trucks",
    "283010": "no_stopping",
    "283020": "no_stopping",
    "283030": "no_stopping",
    "301000": "priority_at_next_junction",
    "306000": "priority_road",
    "350010": "pedestrian_crossing",
    "450000": "exit_countdown",
} | {f"274{limit:03}": f"speed_limit_{limit}" for limit in SPEED_LIMITS}
_LIMITS = {
    spelling.format(limit): f"speed_limit_{limit}"
    for spelling in ("speed limit {} km/h", "maximum speed limit {}", "limit {}", "{} km/h")
    for limit in SPEED_LIMITS
}
BROAD_NAMES = (
    "sign",
    "traffic sign",
    "road sign",
    "speed limit",
    "prohibitory",
    "mandatory",
    "warning",
)
"""Each covers some of our signs, so teaching it as another sign would unteach them."""

PUBLIC_NAMES: dict[str, str | None] = {
    **_ENGLISH,
    **_VIETNAMESE,
    **_STVO_NUMBERS,
    **_LIMITS,
}
"""Our label for each name, or None where the name does not say which sign it is."""

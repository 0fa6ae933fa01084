"""Which of two boxes is reported where one lies inside the other."""

import numpy as np
import pytest

from signsight_models.cascade import Candidate, Cascade
from signsight_models.cpu.backend import CpuBackend
from signsight_models.manifest import DEFAULT_MODEL, Manifest

PLATE, RING = (100, 100, 200, 200), (120, 110, 180, 170)


@pytest.mark.parametrize(
    ("whole", "probability", "reported"),
    [
        ("speed_limit_ahead", 0.99, {"speed_limit_ahead"}),
        ("end_of_speed_limit_zone", 0.99, {"end_of_speed_limit_zone"}),
        ("speed_limit_ahead", 0.3, {"speed_limit_30"}),
        ("speed_limit_zone_30", 0.99, {"speed_limit_zone_30", "speed_limit_30"}),
        ("speed_limit_zone_20", 0.99, {"speed_limit_zone_20"}),
    ],
)
def test_a_sure_whole_hides_a_surer_part_but_for_a_zones_own_ring(whole, probability, reported):
    manifest = Manifest.load(DEFAULT_MODEL)
    candidates = [
        Candidate(PLATE, 0.9, 0, (manifest.labels.index(whole), probability)),
        Candidate(RING, 0.9, 0, (manifest.labels.index("speed_limit_30"), 0.9999)),
    ]
    cascade = Cascade(manifest, CpuBackend(np.asarray), manifest.long_side)
    (found,) = cascade.read([np.zeros((360, 640, 3), np.uint8)], [candidates])
    assert {detection.label for detection in found} == reported

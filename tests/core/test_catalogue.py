import json
from typing import get_args

from click.testing import CliRunner

from signsight.commands.signs import signs
from signsight_core.catalogue import Outline, catalogue
from signsight_core.labels import limit_on
from signsight_models.manifest import DEFAULT_MODEL, Manifest


def test_each_sign_has_its_own_meaning_and_a_known_outline():
    entries = catalogue().values()
    assert len({sign.meaning for sign in entries}) == len(entries) >= 200
    assert {sign.outline for sign in entries} == set(get_args(Outline))
    assert {limit_on(sign.label) for sign in entries} == {None, *range(5, 161, 5)}


def test_mirroring_twice_changes_nothing_and_once_swaps_left_and_right():
    for sign in catalogue().values():
        if sign.mirror:
            assert catalogue()[sign.mirror].mirror == sign.label
            assert not limit_on(sign.label)
            assert (sign.mirror != sign.label) == (
                ("left" in sign.label) != ("right" in sign.label)
            )


def test_the_command_lists_every_label_of_the_model_with_its_meaning():
    rows = json.loads(CliRunner().invoke(signs, ["--json"]).output)
    assert {row["label"] for row in rows} == set(Manifest.load(DEFAULT_MODEL).labels)
    assert all(row["meaning"] for row in rows)
    lines = [" ".join(line.split()) for line in CliRunner().invoke(signs).output.splitlines()]
    assert {"yield * Give way", "ice Ice or snow"} <= set(lines)

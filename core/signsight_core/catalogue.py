"""The signs that the default model knows, read from `catalogue.toml`."""

import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal

Outline = Literal["circle", "triangle", "yield", "diamond", "octagon", "rectangle"]

_FILE = Path(__file__).with_suffix(".toml")


@dataclass(frozen=True)
class SignType:
    """One entry. The head of `catalogue.toml` describes the fields."""

    label: str
    meaning: str
    outline: Outline
    osm: Mapping[str, str]
    drawings: tuple[str, ...]
    mirror: str | None


@cache
def catalogue() -> Mapping[str, SignType]:
    """Every sign by its label, in the file's order."""
    return {sign.label: sign for sign in _read()}


def _read() -> Iterator[SignType]:
    for name, entry in tomllib.loads(_FILE.read_text(encoding="utf-8")).items():
        for value in entry.get("values", [None]):
            label = name.format(value=value)
            yield SignType(
                label=label,
                meaning=entry["meaning"].format(value=value),
                outline=entry["outline"],
                osm=entry.get("osm", {"traffic_sign": label}),
                drawings=tuple(each.format(value=value) for each in entry.get("drawings", ())),
                mirror=entry.get("mirror"),
            )

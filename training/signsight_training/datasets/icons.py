"""Writes the icons of `icons.toml` as artwork: each is another hand's bicycle, truck or cow.

python -m signsight_training.datasets.icons node_modules/@iconify/json/json icons
"""

import json
import sys
import tomllib
from pathlib import Path

PREFIX = "pictogram--"


def write_icons(collections: Path, out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    subjects = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
    for subject, icons in subjects.items():
        for number, qualified in enumerate(icons, 1):
            prefix, name = qualified.split(":")
            collection = json.loads((collections / f"{prefix}.json").read_bytes())
            icon = {"left": 0, "top": 0, "width": 16, "height": 16}
            icon |= collection | collection["icons"][name]
            svg = '<svg xmlns="http://www.w3.org/2000/svg" viewBox="{left} {top} {width} {height}">'
            svg += "{body}</svg>"
            (out / f"{PREFIX}{subject}--g{number}.svg").write_text(svg.format_map(icon), "utf-8")


if __name__ == "__main__":
    write_icons(*map(Path, sys.argv[1:]))

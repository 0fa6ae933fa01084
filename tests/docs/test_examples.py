"""The docs' examples, run on a drawn drive that passes a stop sign."""

import json
import re
import shutil

import pytest
from click.testing import CliRunner

from signsight.main import main
from tests.client.footage import NOON, gpx, write_clip
from tests.docs.pages import PAGES, blocks, commands
from tests.helpers import drawn, encoded

QUICK = ("check", "detect", "inventory", "signs")
# These need a device, another machine, a person or a trained model.
NOT_RUN = re.compile(r"://|gpsd|--show|--send|--tls|my-model|^detect \d")
CLIP = "card/2024_0323_140000_001F"  # noon in UTC, on a clock set to UTC+2
PROGRAMS = {
    code: f"{page}-{number}"
    for page in PAGES
    for number, code in enumerate(blocks(page, "python"), 1)
}


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("originals")
    (folder / "card").mkdir()
    pictures = [drawn(number, 640, 360).pixels for number in range(270, 300, 6)]
    write_clip(folder / "drive.mp4", pictures, 5, created=NOON)
    write_clip(folder / f"{CLIP}.MP4", pictures, 5)
    for name, start, seconds in (("drive", -2, 8), ("phone", -60, 120), (CLIP, 0, 1)):
        (folder / f"{name}.gpx").write_text(gpx(NOON + start, seconds), "utf-8")
    for name, kind in (("photo.jpg", "JPEG"), ("a.jpg", "JPEG"), ("b.png", "PNG")):
        (folder / name).write_bytes(encoded(pictures[-1], kind))
    return folder


@pytest.fixture
def here(originals, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(originals, tmp_path, dirs_exist_ok=True))
    return tmp_path


def runnable(page):
    return [c for c in commands(page) if c[0] in QUICK and not NOT_RUN.search(" ".join(c))]


def run(command, server):
    """`detect` gets the tests' server, which spares it loading the model each time."""
    name, *arguments = (word.replace("/media/card", "card") for word in command)
    if name == "detect":
        arguments = [word.replace("host:50051", server.address) for word in arguments]
        arguments += ["--server", server.address]
    done = CliRunner().invoke(main.commands[name], arguments, catch_exceptions=False)
    assert done.exit_code == 0, f"{command}: {done.output}"
    return done.output


@pytest.mark.parametrize("code", PROGRAMS, ids=PROGRAMS.values())
def test_python(code, here, server, capsys):
    assert not NOT_RUN.search(re.sub("#.*", "", code))
    exec(code.replace("localhost:50051", server.address), {})
    assert re.search(r"stop|48\.000", capsys.readouterr().out)  # the sign, or its latitude


@pytest.mark.parametrize(
    "command",
    [
        pytest.param(command, id=f"{page}-{number}")
        for page in PAGES
        for number, command in enumerate(runnable(page), 1)
        if command[0] == "detect" and "guides" not in page
    ],
)
def test_detect(command, here, server):
    signs = command[command.index("--signs") + 1] if "--signs" in command else "all"
    assert ("stop 1" in run(command, server)) == bool({"all", "stop"} & set(signs.split(",")))


def test_the_walk_through_for_an_sd_card(here, server, caplog):
    page = "docs/guides/sd-card.md"
    (here / f"{CLIP}.gpx").unlink()
    output = "".join(run(command, server) for command in runnable(page)) + caplog.text
    (warning,) = blocks(page, "text")
    assert warning.partition(": ")[2] in output
    (sign,) = json.loads((here / "signs.geojson").read_text("utf-8"))["features"]
    assert sign["properties"]["traffic_sign"] == "stop"
    assert sign["geometry"]["coordinates"] == pytest.approx([11, 48.006], abs=3e-4)
    assert "stop" in (here / "signs.csv").read_text("utf-8")


def test_the_walk_through_for_your_own_signs_up_to_training(here, server):
    page = "docs/guides/own-signs.md"
    (here / "names.yaml").write_text(*blocks(page, "yaml"), "utf-8")
    *_, checked = (run(command, server) for command in runnable(page))
    assert re.search(r"my-frames \(YOLO\).*\n +stop +[1-9]", checked, re.S)

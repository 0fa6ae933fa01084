"""The rule that every output follows."""

import json
import os

import pytest

from signsight_core.errors import SettingError
from signsight_core.files import check_output, whole_file, write_whole
from signsight_core.text import printable
from tests.helpers import ROOT

# As release 0.1.0 wrote them.
OWN = [
    '{"source": "a.mp4", "frame": 0, "time": 0.0, "width": 64, "height": 48, "speed_limit": null, '
    '"detections": []}\n',
    '{"id": "5f", "camera": "card", "source": "a.mp4", "label": "stop", "score": 0.9, '
    '"first_time": 0.0, "last_time": 1.0, "utc": null, "latitude": null, "longitude": null, '
    '"heading": null, "facing": "forward", "track_id": 1, "crop": null}\n',
    '{"type": "FeatureCollection", "features": [\r\n]}\r\n',
    '{"type": "FeatureCollection", "features": [\n{"type": "Feature", "properties": '
    '{"event": "5f", "file": "a.mp4", "position": "vehicle"}}\n]}\n',
    '<!doctype html>\n<html lang="en">\n<head>\n<title>Signs passed · SignSight</title>',
    '{\n  "format_version": 1,\n  "system": "Linux",\n  "packages": {\n    "av": "18.1.1"',
    (ROOT / "tests/released/bench.json").read_text(),
    "",
]
FOREIGN = [
    "my notes on SignSight",
    "\n",
    '{"source": "a.mp4", "frame": 0}\n',
    '{"id": 1, "camera": "van"}\n',
    json.dumps({"type": "FeatureCollection", "features": [{"type": "Feature"}]}),
    "<!doctype html><title>SignSight</title>",
    '<?xml version="1.0"?><gpx/>',
    (ROOT / "models/signsight_models/default_model/model.json").read_text(),
]


@pytest.mark.parametrize("text", OWN, ids=range(len(OWN)))
def test_an_earlier_output_may_be_replaced(tmp_path, text):
    (tmp_path / "out").write_bytes(text.encode())
    check_output(tmp_path / "out")
    assert (tmp_path / "out").read_bytes() == text.encode()


@pytest.mark.parametrize("text", FOREIGN, ids=range(len(FOREIGN)))
def test_no_other_file_may_even_through_a_link(tmp_path, text):
    (tmp_path / "out").write_text(text)
    (tmp_path / "link").symlink_to("out")
    for name in ("out", "link"):
        with pytest.raises(SettingError, match="not replaced"):
            check_output(tmp_path / name)


def test_a_file_is_replaced_in_one_step_and_keeps_its_links_and_mode(tmp_path):
    path, link = tmp_path / ("long" * 63), tmp_path / "link"
    path.write_text("old")
    path.chmod(0o600)
    link.symlink_to(path)
    with pytest.raises(KeyboardInterrupt), whole_file(link) as partial:
        partial.write_text("half")
        raise KeyboardInterrupt
    assert path.read_text() == "old"
    write_whole(link, "new")
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o600)
    assert link.is_symlink() and len(list(tmp_path.iterdir())) == 2


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    check_output(pipe)
    write_whole(pipe, "text")
    assert os.read(reader, 10) == b"text" and pipe.is_fifo()
    os.close(reader)


def test_only_what_a_terminal_would_obey_is_spelled_out():
    assert printable("a\x1b[2J\r\n\x9b\u202e\udcff") == r"a\x1b[2J\r\n\x9b\u202e\udcff"
    assert printable("Straße 東京\n", keep_lines=True) == "Straße 東京\n"

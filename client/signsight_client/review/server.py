"""Routes the review page's requests."""

import io
import json
import mimetypes
import re
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from pathlib import Path
from urllib.parse import parse_qsl

import msgspec

from signsight_client.loopback import GuardedHandler, LoopbackServer
from signsight_client.review import views
from signsight_client.review.dataset import dataset_files
from signsight_client.review.tiles import Tiles
from signsight_core.errors import SignSightError
from signsight_core.text import printable
from signsight_drives.inventory import exports, geopackage
from signsight_drives.inventory.browsing import Filter
from signsight_drives.inventory.corrections import CorrectionError, Verdict, correct
from signsight_drives.inventory.shapes import Bounds

_MOST_BODY_BYTES = 4096
_NUMBERED = re.compile(r"(sign|footage)/(\d{1,18})")
_TEXT_EXPORTS = {"signs.geojson": exports.write_geojson, "signs.csv": exports.write_csv}
_DATASET = "corrections.zip"


class _Decision(msgspec.Struct):
    verdict: Verdict
    seen: int
    label: str = ""


def review_server(path: Path, *, tiles: Tiles | None = None, port: int = 0) -> LoopbackServer:
    """Bound, but not yet serving. Raises SettingError unless `path` is an inventory."""
    with geopackage.reading(path):
        page = views.page(path, tiles)

    class Handler(_Handler):
        inventory, home = path, page

    return LoopbackServer(Handler, port)


class _Handler(GuardedHandler):
    inventory: Path
    home: str

    def get(self, address: str) -> None:
        route, _, query = address.partition("?")
        with self._answering_errors():
            if not route:
                self.answer("text/html", self.home)
            elif route in _TEXT_EXPORTS or route == _DATASET:
                self._export(route)
            elif (match := _NUMBERED.fullmatch(route)) and match[1] == "footage":
                self._footage(int(match[2]))
            else:
                self._json(self._view(route, dict(parse_qsl(query))))

    def post(self, address: str) -> None:
        with self._answering_errors():
            match, length = _NUMBERED.fullmatch(address), int(self.headers["Content-Length"] or 0)
            if not (match and match[1] == "sign" and 0 < length <= _MOST_BODY_BYTES):
                raise ValueError("this is no decision on a sign")
            decision = msgspec.json.decode(self.rfile.read(length), type=_Decision)
            sign = int(match[2])
            with geopackage.writing(self.inventory) as database:
                correct(database, sign, decision.verdict, label=decision.label, seen=decision.seen)
            self._json(self._view(address, {}))

    def _view(self, route: str, query: dict[str, str]) -> object:
        chosen = Filter(*(query.get(name, "") for name in ("label", "status", "review")))
        with geopackage.reading(self.inventory) as database:
            if route == "overview":
                return views.overview(database)
            if route == "queue":
                after = float(query.get("certainty", -1)), int(query.get("after", 0))
                return views.queue(database, chosen, after)
            if route == "map":
                view = Bounds(*(float(query.get(edge, "")) for edge in Bounds._fields))
                return views.map_layers(database, chosen, view)
            match = _NUMBERED.fullmatch(route)
            return views.detail(database, int(match[2])) if match else None

    def _json(self, content: object) -> None:
        if content is None:
            self.answer("text/plain", "It is not in the inventory", HTTPStatus.NOT_FOUND)
        else:
            self.answer("application/json", json.dumps(content))

    def _footage(self, file: int) -> None:
        with geopackage.reading(self.inventory) as database:
            path = views.playable(database, file)
        if path is None:
            self.answer("text/plain", "That footage has moved or changed", HTTPStatus.NOT_FOUND)
            return
        kind = mimetypes.guess_type(path.name)[0] or ""
        with path.open("rb") as footage:  # a browser plays more than it is told that it can
            self.answer_file(kind if kind.startswith("image/") else "video/mp4", footage, {})

    def _export(self, name: str) -> None:
        """Through a file, so that a slow download does not keep the inventory locked."""
        with tempfile.TemporaryFile() as file:
            with geopackage.reading(self.inventory) as database:
                if name == _DATASET:
                    with zipfile.ZipFile(file, "w") as archive:
                        for member, content in dataset_files(database):
                            archive.writestr(f"corrections/{member}", content)
                else:
                    text = io.TextIOWrapper(file, "utf-8", newline="")
                    _TEXT_EXPORTS[name](database, text)
                    text.detach()
            headers = {"Content-Disposition": f'attachment; filename="{name}"'}
            self.answer_file("application/octet-stream", file, headers)

    @contextmanager
    def _answering_errors(self) -> Iterator[None]:
        try:
            yield
        except CorrectionError as error:
            self.answer("text/plain", str(error), HTTPStatus.CONFLICT)
        except (ValueError, OverflowError, msgspec.MsgspecError) as error:
            self.answer("text/plain", f"Bad request: {error}", HTTPStatus.BAD_REQUEST)
        except SignSightError as error:
            self.answer("text/plain", printable(error), HTTPStatus.SERVICE_UNAVAILABLE)

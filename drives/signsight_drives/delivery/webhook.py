"""Posts each event as JSON."""

import asyncio
from base64 import b64encode
from http.client import responses

import aiohttp
from yarl import URL

from signsight_core import VERSION
from signsight_drives.delivery.destination import Destination
from signsight_drives.delivery.link import TIMEOUT_SECONDS, Failed, Refused, Unavailable, describe

# These say nothing of the event: the receiver is down or busy, or wants other credentials.
_UNAVAILABLE = {401, 407, 408, 425, 429, 503, 511}
# A mistyped URL or a revoked token gets these too, so they are no reason to give an event up.
_IN_DOUBT = {403, 404, 405}
_LONGEST_RETRY_AFTER = 600


class Webhook:
    """For one thread, on which it runs an event loop of its own."""

    def __init__(self, destination: Destination) -> None:
        self._url = URL(destination.origin + destination.target, encoded=True)
        self._tls = destination.tls()
        self._headers = {"Content-Type": "application/json", "User-Agent": f"signsight/{VERSION}"}
        if destination.user:
            pair = b64encode(f"{destination.user}:{destination.secret}".encode()).decode()
            self._headers["Authorization"] = f"Basic {pair}"
        elif destination.secret:
            self._headers["Authorization"] = f"Bearer {destination.secret}"
        self._runner = asyncio.Runner()
        self._session: aiohttp.ClientSession | None = None

    def send(self, line: bytes) -> None:
        try:
            status, retry_after = self._runner.run(self._post(line))
        except aiohttp.ClientConnectorError as error:
            raise Unavailable(describe(error.os_error)) from None
        except OSError as error:
            raise Failed(describe(error)) from None
        except aiohttp.ClientError:
            raise Failed("it hung up, or its answer is not HTTP") from None
        if 200 <= status < 300:
            return
        answer = f"it answers {status} {responses.get(status, '')}".strip()
        if 300 <= status < 400:
            raise Unavailable(f"{answer}, and no redirect is followed")
        if status in _UNAVAILABLE:
            seconds = float(retry_after) if retry_after.isdecimal() else 0
            raise Unavailable(answer, min(seconds, _LONGEST_RETRY_AFTER))
        raise (Refused if 400 <= status < 500 and status not in _IN_DOUBT else Failed)(answer)

    def close(self) -> None:
        if self._session:
            self._runner.run(self._session.close())
            self._runner.close()
            self._session, self._runner = None, asyncio.Runner()

    async def _post(self, line: bytes) -> tuple[int, str]:
        self._session = self._session or aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=self._tls or True),
            headers=self._headers,
            timeout=aiohttp.ClientTimeout(total=2 * TIMEOUT_SECONDS, connect=TIMEOUT_SECONDS),
            cookie_jar=aiohttp.DummyCookieJar(),
        )
        await asyncio.sleep(0.001)  # the loop has stood still: let it see a closed connection
        try:
            # A redirect could carry the credentials elsewhere, or end at a hotspot's "200 OK".
            async with self._session.post(self._url, data=line, allow_redirects=False) as reply:
                return reply.status, reply.headers.get("Retry-After", "")
        except aiohttp.ConnectionTimeoutError as error:
            raise Unavailable(describe(error)) from None

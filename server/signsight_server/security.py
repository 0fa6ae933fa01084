"""Who may call: TLS, client certificates and bearer tokens."""

import asyncio
import hmac
import ssl
from collections.abc import Awaitable, Callable, Iterable
from functools import partial
from typing import Any

import grpc

from signsight_core.errors import SettingError
from signsight_proto import TOKEN_HEADER, TOKEN_PREFIX, is_loopback
from signsight_server.monitoring.metrics import Metrics
from signsight_server.settings import Settings

BAD_TOKEN = "the token is missing or wrong"
_OURS = "/signsight."
_OPEN_TO_ALL = "/grpc.health.v1.Health/"


def check_exposure(settings: Settings) -> None:
    is_guarded = settings.tokens or settings.tls_client_ca or settings.allow_anyone
    if not is_guarded and not is_loopback(settings.host):
        raise SettingError(
            f"anyone who can reach {settings.host} could use this server. Give it --token-file "
            "(or SIGNSIGHT_TOKEN) or --tls-client-ca, or say --allow-anyone"
        )


def tls_context(settings: Settings) -> ssl.SSLContext | None:
    cert, key, authority = settings.tls_cert, settings.tls_key, settings.tls_client_ca
    if not (cert or key or authority):
        return None
    if not (cert and key):
        raise SettingError("TLS needs both --tls-cert and --tls-key")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        context.load_cert_chain(cert, key, password="")
        if authority:
            context.load_verify_locations(authority)
            context.verify_mode = ssl.CERT_REQUIRED
    except ssl.SSLError as error:
        raise SettingError(
            f"the TLS files must be PEM, with the certificate's own key, unencrypted: {error}"
        ) from error
    return context


def credentials(settings: Settings) -> grpc.ServerCredentials | None:
    tls_context(settings)  # gRPC would report a bad file as a port that cannot be opened
    cert, key, authority = settings.tls_cert, settings.tls_key, settings.tls_client_ca
    if not (cert and key):
        return None
    return grpc.ssl_server_credentials(
        [(key.read_bytes(), cert.read_bytes())],
        authority.read_bytes() if authority else None,
        require_client_auth=authority is not None,
    )


class TokenCheck(grpc.aio.ServerInterceptor):
    """Refuses a call by its headers, before any of its messages is read. For one event loop."""

    def __init__(self, tokens: Iterable[str], metrics: Metrics) -> None:
        self._metrics = metrics
        self._streams: dict[asyncio.Timeout, str] = {}
        self.use(tokens)

    def use(self, tokens: Iterable[str]) -> None:
        """Also ends the streams of any other token, which might otherwise go on for ever."""
        self._tokens = [token.encode(errors="surrogateescape") for token in tokens]
        for ending, header in self._streams.items():
            if ending.when() is None and not self.admits(header):
                ending.reschedule(0)

    def admits(self, header: str) -> bool:
        """Counts each refusal."""
        scheme, token = header[: len(TOKEN_PREFIX)], header[len(TOKEN_PREFIX) :]
        given = token.encode(errors="surrogateescape")
        is_known = any(hmac.compare_digest(given, known) for known in self._tokens)
        if is_known and scheme.lower() == TOKEN_PREFIX.lower():
            return True
        self._metrics.refuse("token")
        return False

    async def intercept_service(
        self,
        continuation: Callable[[grpc.HandlerCallDetails], Awaitable[Any]],
        handler_call_details: grpc.HandlerCallDetails,
    ) -> Any:
        call = handler_call_details
        if call.method.startswith(_OPEN_TO_ALL):
            return await continuation(call)
        header = str(dict(call.invocation_metadata).get(TOKEN_HEADER, ""))
        if not self.admits(header):
            return grpc.stream_stream_rpc_method_handler(_refuse)
        handler = await continuation(call)
        if not (handler and handler.stream_stream and call.method.startswith(_OURS)):
            return handler
        return grpc.stream_stream_rpc_method_handler(
            partial(self._until_revoked, handler.stream_stream, header),
            handler.request_deserializer,
            handler.response_serializer,
        )

    async def _until_revoked(
        self, stream: Callable[..., Awaitable[None]], header: str, requests: object, context: Any
    ) -> None:
        try:
            async with asyncio.timeout(None) as ending:
                self._streams[ending] = header
                await stream(requests, context)
        except TimeoutError:
            if not ending.expired():
                raise
            await _refuse(requests, context)
        finally:
            del self._streams[ending]


async def _refuse(_requests: object, context: Any) -> None:
    await context.abort(grpc.StatusCode.UNAUTHENTICATED, BAD_TOKEN)

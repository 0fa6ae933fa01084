"""Who may call: TLS, client certificates and bearer tokens."""

import hmac
import ssl
from collections.abc import Awaitable, Callable, Iterable
from typing import Any

import grpc

from signsight_core.errors import SettingError
from signsight_proto import TOKEN_HEADER, TOKEN_PREFIX, is_loopback
from signsight_server.monitoring.metrics import Metrics
from signsight_server.settings import Settings

_OPEN_TO_ALL = "/grpc.health.v1.Health/"


def check_exposure(settings: Settings) -> None:
    is_guarded = settings.tokens or settings.tls_client_ca or settings.allow_anyone
    if not is_guarded and not is_loopback(settings.host):
        raise SettingError(
            f"anyone who can reach {settings.host} could use this server. Give it --token-file "
            "(or SIGNSIGHT_TOKEN) or --tls-client-ca, or say --allow-anyone"
        )


def credentials(settings: Settings) -> grpc.ServerCredentials | None:
    cert, key, authority = settings.tls_cert, settings.tls_key, settings.tls_client_ca
    if not (cert or key or authority):
        return None
    if not (cert and key):
        raise SettingError("TLS needs both --tls-cert and --tls-key")
    try:  # gRPC would report a bad file as a port that cannot be opened
        trial = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        trial.load_cert_chain(cert, key, password="")
        if authority:
            trial.load_verify_locations(authority)
    except ssl.SSLError as error:
        raise SettingError(
            f"the TLS files must be PEM, with the certificate's own key, unencrypted: {error}"
        ) from error
    return grpc.ssl_server_credentials(
        [(key.read_bytes(), cert.read_bytes())],
        authority.read_bytes() if authority else None,
        require_client_auth=authority is not None,
    )


class TokenCheck(grpc.aio.ServerInterceptor):
    """Refuses a call by its headers, before any of its messages is read."""

    def __init__(self, tokens: Iterable[str], metrics: Metrics) -> None:
        self._headers = [(TOKEN_PREFIX + token).encode() for token in tokens]
        self._metrics = metrics

    async def intercept_service(
        self,
        continuation: Callable[[grpc.HandlerCallDetails], Awaitable[Any]],
        handler_call_details: grpc.HandlerCallDetails,
    ) -> Any:
        call = handler_call_details
        given = str(dict(call.invocation_metadata).get(TOKEN_HEADER, "")).encode()
        is_known = any(hmac.compare_digest(given, header) for header in self._headers)
        if is_known or call.method.startswith(_OPEN_TO_ALL):
            return await continuation(call)
        self._metrics.refuse("token")
        return grpc.stream_stream_rpc_method_handler(_refuse)


async def _refuse(_requests: object, context: Any) -> None:
    await context.abort(grpc.StatusCode.UNAUTHENTICATED, "the token is missing or wrong")

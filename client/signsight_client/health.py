"""The standard gRPC health check, for containers that have no other probe."""

from typing import Any

import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc

from signsight_client.wire import ServerError

_TIMEOUT_SECONDS = 3


def require_serving(address: str) -> None:
    with grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
        stub: Any = health_pb2_grpc.HealthStub(channel)
        try:
            status = stub.Check(health_pb2.HealthCheckRequest(), timeout=_TIMEOUT_SECONDS).status
        except grpc.RpcError as error:
            raise ServerError(f"no server answers at {address}") from error
    if status != health_pb2.HealthCheckResponse.SERVING:
        raise ServerError(f"the server at {address} is stopping")

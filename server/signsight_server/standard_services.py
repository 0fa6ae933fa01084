"""gRPC's own health checking and reflection."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, cast

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from signsight_proto.v1 import detection_pb2

_DETECTION = detection_pb2.DESCRIPTOR.services_by_name["DetectionService"].full_name


@asynccontextmanager
async def health_and_reflection(server: grpc.aio.Server) -> AsyncIterator[None]:
    """Reports SERVING inside the block, and NOT_SERVING while the server drains after it."""
    checks = cast(Any, health).aio.HealthServicer()
    health_pb2_grpc.add_HealthServicer_to_server(checks, server)
    reflection.enable_server_reflection(
        [_DETECTION, health.SERVICE_NAME, reflection.SERVICE_NAME], server
    )
    await checks.set(_DETECTION, health_pb2.HealthCheckResponse.SERVING)
    try:
        yield
    finally:
        await checks.enter_graceful_shutdown()

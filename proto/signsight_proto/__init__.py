"""The gRPC protocol: `v1/detection.proto`, and the stubs that `make stubs` generates from it."""

MAX_MESSAGE_BYTES = 128 * 2**20
"""Room for one raw 8K frame."""

ACCEPTED_HEADER = "signsight-accepted"
"""The response header by which a server says that it has taken a stream's settings."""

KEEPALIVE_MS = 30_000

CHANNEL_OPTIONS = (
    ("grpc.max_send_message_length", MAX_MESSAGE_BYTES),
    ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
    ("grpc.keepalive_time_ms", KEEPALIVE_MS),
    ("grpc.http2.max_pings_without_data", 0),
)
"""Settings that take effect only if both ends have them."""

"""The gRPC protocol: `v1/detection.proto`, and the stubs that `make stubs` generates from it."""

import ipaddress

from signsight_proto.v1 import detection_pb2 as pb

MAX_MESSAGE_BYTES = 128 * 2**20
"""Room for one raw 8K frame."""

ACCEPTED_HEADER = "signsight-accepted"
"""The response header by which a server says that it has taken a call on."""

LATER_TRAILER = "signsight-later"
"""The trailer by which a server that is well says that the same call may succeed later."""

FRAME_TRAILER = "signsight-bad-frame"
"""The trailer by which `Detect` says that its status is about the picture, not the call."""

RESUME_TRAILER = "signsight-bad-resume-token"
"""The trailer by which `WatchCamera` says to call again without the resume token."""

TOKEN_HEADER, TOKEN_PREFIX = "authorization", "Bearer "

CODEC_NAMES = {pb.VIDEO_CODEC_H264: "h264", pb.VIDEO_CODEC_H265: "hevc"}
"""As FFmpeg names them."""

KEEPALIVE_MS = 30_000

CHANNEL_OPTIONS = (
    ("grpc.max_send_message_length", MAX_MESSAGE_BYTES),
    ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
    ("grpc.keepalive_time_ms", KEEPALIVE_MS),
    ("grpc.http2.ping_timeout_ms", 20_000),  # gRPC's own minute overrides keepalive_timeout_ms
    ("grpc.http2.max_pings_without_data", 0),
)
"""Settings that take effect only if both ends have them."""


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"

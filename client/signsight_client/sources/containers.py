"""Opens a video file or URL, and lets FFmpeg read nothing else."""

import errno
import ssl
from pathlib import Path
from typing import Any

import av
import certifi
from av.container import InputContainer

from signsight_client.sources import addresses
from signsight_core.media.video_format import DECODER_OPTIONS

_NETWORK_SECONDS = 10
_NETWORK_OPTIONS = {
    "protocol_whitelist": "tcp,tls,http,https,crypto,rtp,udp",
    "rtsp_transport": "tcp",  # UDP loses packets, and with them whole groups of frames
    "allowed_media_types": "video",
    "analyzeduration": "500000",  # microseconds that a live picture is late from the start
    "tls_verify": "1",
}
# These name other files or hosts to read, whatever their own name ends in. HLS must end in .m3u8.
_PLAYLISTS = {"concat", "dash", "imf", "sdp", "vobsub"}
_FILE_OPTIONS = {
    "protocol_whitelist": "file",
    "format_whitelist": ",".join(av.formats_available - _PLAYLISTS),
}
# Cameras write tags in any encoding. PyAV 19 always lets them pass, and has no such argument.
_ANY_METADATA: dict[str, Any] = (
    {"metadata_errors": "surrogateescape"} if av.__version__.startswith("18.") else {}
)


def open_video(place: str | Path) -> InputContainer:
    timeout = None
    if addresses.is_url(place):
        # Left alone, PyAV's wheels look only where Red Hat keeps its certificates.
        authorities = ssl.get_default_verify_paths().cafile or certifi.where()
        options, timeout = _NETWORK_OPTIONS | {"ca_file": authorities}, _NETWORK_SECONDS
    else:  # an absolute path, since a colon in a name reads as a protocol
        place, options = Path(place).absolute(), _FILE_OPTIONS
    container: InputContainer = av.open(
        str(place), "r", options=DECODER_OPTIONS | options, timeout=timeout, **_ANY_METADATA
    )
    return container


def cause_of(error: av.FFmpegError | OSError, place: str | Path) -> str:
    """FFmpeg's word for it, and what that may mean. The error's own text holds the whole URL."""
    hint = ""
    if str(place).startswith(("https:", "rtsps:")) and error.errno == errno.EIO:
        hint = " (if its certificate is not trusted, name its authority's in SSL_CERT_FILE)"
    elif isinstance(error, av.error.ArgumentError) and not addresses.is_url(place):
        hint = " (a playlist of other files is not followed)"
    elif Path(place).suffix.lower() in (".mp4", ".mov") and isinstance(error, ValueError):
        hint = " (an MP4 or MOV has no index if its recording was cut off)"
    return f"{error.strerror}{hint}"

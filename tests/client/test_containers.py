"""What FFmpeg is handed: odd tags, odd streams, playlists in disguise, and TLS."""

import socket
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from signsight import read_live, read_video
from tests.serving import certify, needs
from tests.videos import encode, problems, sliding

pytestmark = pytest.mark.filterwarnings("error::DeprecationWarning")

TS_PACKET = 188


def small(count):
    return [picture[:48, :64] for picture in sliding(count)]


def assert_whole(path, count, packets=False):
    frames = list(read_video(path, packets=packets))
    assert (len(frames), problems(frames)) == (count, [])


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi"])
def test_tags_need_not_be_utf8(tmp_path, name):
    def tag(container, stream):
        container.metadata["title"] = stream.metadata["title"] = "Stra#e"

    path = encode(tmp_path / name, small(5), prepare=tag)
    path.write_bytes(path.read_bytes().replace(b"Stra#e", "Straße".encode("latin-1")))
    assert_whole(path, 5)
    assert_whole(path, 5, packets=True)


@pytest.mark.parametrize("packets", [False, True])
def test_a_stream_that_the_header_does_not_list(tmp_path, packets):
    """Some dashcams write their GPS so. These come after FFmpeg has stopped looking."""
    path = encode(tmp_path / "a.TS", small(40), times_ms=range(0, 20_000, 500))
    data = path.read_bytes()
    records = b"".join(
        bytes([0x47, 0x43, pid, 0x10]) + b"\0\0\1\xbf\0\xb2" + bytes(178) for pid in range(16)
    )
    late = len(data) // TS_PACKET * 9 // 10 * TS_PACKET
    path.write_bytes(data[:late] + records + data[late:])
    assert_whole(path, 40, packets)


@pytest.mark.parametrize(
    "playlist",
    [
        "ffconcat version 1.0\nfile private.ts\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nprivate.ts\n#EXT-X-ENDLIST\n",
    ],
)
def test_a_playlist_in_disguise_is_not_followed(tmp_path, playlist):
    encode(tmp_path / "private.ts", small(5))
    (tmp_path / "drive.mp4").write_text(playlist)
    (frame,) = read_video(tmp_path / "drive.mp4")
    assert "not a readable video" in str(frame.picture)


def signed_by(authority):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*certify(authority[0].parent, "site", authority))
    return context


@contextmanager
def https_site(folder, authority):
    quiet = type("Quiet", (SimpleHTTPRequestHandler,), {"log_message": lambda *_: None})
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(quiet, directory=folder)) as web:
        web.socket = signed_by(authority).wrap_socket(web.socket, server_side=True)
        threading.Thread(target=web.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield web.server_port
        finally:
            web.shutdown()


@needs("openssl")
def test_https_trusts_what_python_trusts_and_no_more(tmp_path, monkeypatch):
    encode(tmp_path / "a.mkv", small(5))
    ours, theirs = certify(tmp_path, "ours"), certify(tmp_path, "theirs")
    with https_site(tmp_path, ours) as port:
        monkeypatch.setenv("SSL_CERT_FILE", str(ours[0]))
        assert_whole(f"https://127.0.0.1:{port}/a.mkv", 5)
        monkeypatch.setenv("SSL_CERT_FILE", str(theirs[0]))
        (frame,) = read_video(f"https://127.0.0.1:{port}/a.mkv")
        assert "certificate" in str(frame.picture)


@needs("openssl")
def test_rtsps_speaks_only_to_a_trusted_camera(tmp_path, monkeypatch):
    ours, theirs = certify(tmp_path, "ours"), certify(tmp_path, "theirs")

    def heard(listener, context):
        with suppress(OSError), context.wrap_socket(listener.accept()[0], server_side=True) as link:
            return link.recv(7)

    context = signed_by(ours)
    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor() as pool:
        for authority, is_trusted in ((ours, True), (theirs, False)):
            monkeypatch.setenv("SSL_CERT_FILE", str(authority[0]))
            request = pool.submit(heard, listener, context)
            list(read_live(f"rtsps://127.0.0.1:{listener.getsockname()[1]}/front"))
            assert (request.result() == b"OPTIONS") == is_trusted

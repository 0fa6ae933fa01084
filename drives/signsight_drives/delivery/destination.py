"""Where events go, and how the sender proves who it is. No message here repeats a URL."""

import hashlib
import json
import os
import re
import ssl
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

import certifi
from platformdirs import user_state_path

from signsight_core.errors import SettingError
from signsight_drives.delivery.options import SECRET_VARIABLE, SPOOL_MIB, SendOptions

_PORTS = {"http": 80, "https": 443, "mqtt": 1883, "mqtts": 8883}
_DEFAULT_TOPIC = "signsight/events"
_FORM = "--send takes http[s]://[USER@]HOST[:PORT]/PATH or mqtt[s]://[USER@]HOST[:PORT]/TOPIC"


@dataclass(frozen=True, kw_only=True)
class Destination:
    scheme: str
    host: str
    port: int
    target: str = field(repr=False)
    """A webhook's path and query, which may hold a secret, or an MQTT topic."""
    user: str = field(repr=False)
    secret: str = field(repr=False)
    authority: Path | None
    cert: Path | None
    key: Path | None
    spool_folder: Path
    spool_bytes: int

    @classmethod
    def of(cls, options: SendOptions) -> "Destination":
        """Raises SettingError. It connects to nothing and writes nothing."""
        try:
            url = urlsplit((options.get("send") or "").strip(), allow_fragments=False)
            port = _PORTS[url.scheme] if url.port is None else url.port
            host = (url.hostname or "").encode("idna").decode()
        except (KeyError, ValueError):
            raise SettingError(_FORM) from None
        if url.password is not None:
            raise SettingError(
                "--send takes no password, since every user of the machine can see arguments. "
                f"Keep USER@ in the URL, and use --send-secret-file or {SECRET_VARIABLE}"
            )
        if url.scheme not in _PORTS or not port or not re.fullmatch(r"[\w.:-]+", host):
            raise SettingError(_FORM)
        target = url.path + (f"?{url.query}" if url.query else "")
        if (mib := options.get("spool_mib")) is not None and mib < 1:
            raise SettingError(f"spool_mib must be 1 or more, not {mib}")
        destination = cls(
            scheme=url.scheme,
            host=host,
            port=port,
            target=_topic(target) if url.scheme.startswith("mqtt") else _escaped(target),
            user=unquote(url.username or ""),
            secret=_read_secret(_path(options.get("send_secret_file"))),
            authority=_path(options.get("send_ca")),
            cert=_path(options.get("send_cert")),
            key=_path(options.get("send_key")),
            spool_folder=_path(options.get("spool"))
            or user_state_path("signsight", appauthor=False) / "spool",
            spool_bytes=(mib or SPOOL_MIB) * 2**20,
        )
        destination.tls()  # so that a bad file is named before any work begins
        return destination

    @property
    def origin(self) -> str:
        """All of the URL that is safe to show."""
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{self.scheme}://{host}:{self.port}"

    @property
    def spool_file(self) -> Path:
        """One for each URL, so that no event reaches a receiver that it was not meant for."""
        digest = hashlib.sha256(f"{self.origin} {self.target}".encode()).hexdigest()
        return self.spool_folder / f"{self.host.replace(':', '-')[:100]}-{digest[:12]}.sqlite"

    def tls(self) -> ssl.SSLContext | None:
        if not self.scheme.endswith("s"):
            if self.authority or self.cert or self.key:
                raise SettingError("--send-ca, --send-cert and --send-key need https or mqtts")
            return None
        if self.key and not self.cert:
            raise SettingError("--send-key needs --send-cert")
        try:
            context = ssl.create_default_context(cafile=self.authority)
            if not self.authority:  # beside the system's, which some builds of Python cannot find
                context.load_verify_locations(certifi.where())
            if self.cert:
                context.load_cert_chain(self.cert, self.key, password="")
        except OSError as error:
            raise SettingError(
                "--send's TLS files must be PEM, with the certificate's own key, "
                f"unencrypted: {error}"
            ) from error
        return context


def _escaped(target: str) -> str:
    """What is escaped already stays as it is, since a signature may cover it."""
    return quote(os.fsencode(target.partition("#")[0]), safe="%/:?@!$&'()*+,;=[]") or "/"


def _topic(path: str) -> str:
    topic = unquote(path.removeprefix("/")) or _DEFAULT_TOPIC
    if "?" in path or re.search(r"[+#]", topic) or not topic.isprintable() or len(topic) > 1024:
        raise SettingError("--send's MQTT topic must be plain text, with no +, # or query")
    return topic


def _read_secret(file: Path | None) -> str:
    if file is None:
        secret = os.environ.get(SECRET_VARIABLE, "").strip()
    else:
        data = file.read_bytes()
        secret = data.decode(json.detect_encoding(data), "replace").strip()  # UTF-8 or UTF-16
    if (file and not secret) or not secret.isprintable() or "\ufffd" in secret:
        raise SettingError(f"{file or SECRET_VARIABLE} must hold one token or password, as text")
    return secret


def _path(name: str | os.PathLike[str] | None) -> Path | None:
    return Path(name) if name else None

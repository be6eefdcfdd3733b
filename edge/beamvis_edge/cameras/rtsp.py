"""Why FFmpeg could not log in to an RTSP camera, which it does not say."""

import re
import socket
from urllib.parse import urlsplit

from beamvis_edge.cameras.settings import without_login

PORT, TIMEOUT_S = 554, 2.0
ALGORITHM = re.compile(rb'^WWW-Authenticate: *Digest .*algorithm="?(SHA-[\w-]{1,20})', re.I | re.M)


def unsupported_digest(location: str) -> str | None:
    """The digest algorithm that the camera asks for, if it is one that FFmpeg lacks. No login is sent."""
    try:
        parts = urlsplit(location)
        if parts.scheme != "rtsp":
            return None
        with socket.create_connection((parts.hostname, parts.port or PORT), TIMEOUT_S) as line:
            line.sendall(f"DESCRIBE {without_login(location)} RTSP/1.0\r\nCSeq: 1\r\n\r\n".encode())
            answer = line.recv(8192)
    except (OSError, ValueError):
        return None
    return match[1].decode() if (match := ALGORITHM.search(answer)) else None

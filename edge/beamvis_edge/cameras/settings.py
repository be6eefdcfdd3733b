"""One camera's settings. Its source may hold a password, so no message quotes it."""

import os
import re
from typing import Any, Literal
from urllib.parse import quote, urlsplit

from pydantic import Field, SecretStr, ValidationInfo, field_validator, model_validator

from beamvis.errors import BeamvisError
from beamvis_edge.config import Existing, Secret, Settings, beside_settings

Kind = Literal["device", "picamera2", "rtsp", "http", "file"]
CONTROLS = ("width", "height", "fps", "exposure_us", "focus")
LOGIN = ("username", "password")
ALLOWED: dict[Kind, tuple[str, ...]] = {
    "device": (*CONTROLS, "pixel_format"),
    "picamera2": (*CONTROLS, "sensor_mode"),
    "rtsp": LOGIN,
    "http": (*LOGIN, "authority", "reconnect_s"),
    "file": ("fps",),
}


class CameraError(BeamvisError):
    """A camera's fault. Its message is shown, so it never quotes the source."""


def without_login(url: str) -> str:
    parts = urlsplit(url)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()


def _kind(source: str) -> Kind:
    if re.match(r"rtsps?://", source):
        return "rtsp"
    if re.match(r"https?://", source):
        return "http"
    if re.fullmatch(r"picamera2(:\d+)?", source):
        return "picamera2"
    return "device" if re.match(r"\d+$|/dev/(video|v4l/)", source) else "file"


class CameraSettings(Settings):
    """One camera. docs/cameras.md says which settings each kind of source takes."""

    source: Secret
    """A device, `picamera2`, an RTSP or HTTP URL, or the path of a video."""
    username: str | None = None
    """The login of an RTSP or HTTP camera. It needs `password`."""
    password: Secret | None = None
    """That login's password."""
    width: int | None = Field(None, ge=16, le=16_384)
    """The frame's width in pixels. It needs `height`."""
    height: int | None = Field(None, ge=16, le=16_384)
    """The frame's height in pixels."""
    fps: float | None = Field(None, gt=0, le=1000)
    """The frames a second to ask of a camera, or at which to play a video."""
    pixel_format: str | None = Field(None, min_length=4, max_length=4)
    """A V4L2 code, such as MJPG or YUYV."""
    exposure_us: float | None = Field(None, gt=0)
    """A fixed exposure time, in microseconds."""
    focus: float | None = Field(None, ge=0)
    """The lens's position: in the device's own units for V4L2, and in dioptres for Picamera2."""
    sensor_mode: str | None = Field(None, pattern=r"^\d+x\d+$")
    """The size of one of Picamera2's modes, such as "1640x1232". By default, one that sees the most."""
    authority: Existing | None = None
    """The PEM file of the authority that signed an HTTPS camera's certificate, unless it is public."""
    reconnect_s: float | None = Field(None, ge=1)
    """How often a motion JPEG stream is asked for again. By default 2 s, or never if it has timestamps."""
    delay_ms: float | None = Field(None, ge=0, le=1000)
    """The time from a frame's exposure to its arrival. By default, what training found."""

    @model_validator(mode="before")
    @classmethod
    def _from_source(cls, value: Any) -> Any:
        return {"source": value} if isinstance(value, str) else value

    @field_validator("source")
    @classmethod
    def _find(cls, source: SecretStr, info: ValidationInfo) -> SecretStr:
        if _kind(source.get_secret_value()) != "file":
            return source
        if not os.path.isfile(path := beside_settings(source.get_secret_value(), info)):  # noqa: PTH113
            raise ValueError(
                "expected rtsp://, http://, /dev/videoN, picamera2, or a video's path from this file"
            )
        return SecretStr(str(path.resolve()))

    @model_validator(mode="after")
    def _check(self) -> "CameraSettings":
        for name, value in self:
            if value is not None and name not in ("source", "delay_ms", *ALLOWED[self.kind]):
                raise ValueError(f"{name} cannot be set for this kind of source ({self.kind})")
        for a, b in (("width", "height"), LOGIN):
            if (getattr(self, a) is None) != (getattr(self, b) is None):
                raise ValueError(f"expected both {a} and {b}, or neither")
        return self

    @property
    def kind(self) -> Kind:
        return _kind(self.source.get_secret_value())

    @property
    def location(self) -> str:
        """What to open, with the login in it."""
        source = self.source.get_secret_value()
        if self.username is None or self.password is None:
            return source
        login = f"{quote(self.username, safe='')}:{quote(self.password.get_secret_value(), safe='')}"
        return source.replace("://", f"://{login}@", 1)

    @property
    def key(self) -> str:
        """Text that is equal for any two settings that name one camera."""
        source = self.location
        if self.kind == "device":
            return os.path.realpath(f"/dev/video{source}" if source.isdecimal() else source)
        return "picamera2:0" if source == "picamera2" else source

"""Reading a settings file strictly, and the kinds of value in one: paths, secrets and certificates.

The keys themselves are in the `settings` module of the daemon, the agent and the cameras.
"""

import os
import ssl
import sys
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SecretStr,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from beamvis.errors import BeamvisError
from beamvis.files import read_unicode
from beamvis.schema import explain
from beamvis_edge.address import is_loopback, split_address

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

MAX_LINKS = 64


class SettingsError(BeamvisError):
    """Settings that cannot be used."""


class Settings(BaseModel):
    """A table of settings. An unknown key is an error, since a misspelt one would do nothing."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", strict=True, allow_inf_nan=False, hide_input_in_errors=True
    )


S = TypeVar("S", bound=Settings)


def load(kind: type[S], path: Path) -> S:
    try:
        return check(kind, tomllib.loads(read_unicode(path, SettingsError)), path)
    except (tomllib.TOMLDecodeError, RecursionError) as failure:
        raise SettingsError(f"{path}: {failure}") from None


def check(kind: type[S], table: dict[str, Any], path: Path) -> S:
    """The settings of a file at that path."""
    try:
        return kind.model_validate(table, context=path.absolute().parent)
    except ValidationError as invalid:
        raise SettingsError(f"{path}: {explain(invalid)}") from None


def beside_settings(path: str | Path, info: ValidationInfo) -> Path:
    """Paths are relative to the settings file."""
    return Path(info.context or ".", os.path.expanduser(path))  # noqa: PTH111 (Path's raises on unknown users)


def _relative(value: Any, info: ValidationInfo) -> Path:
    if not isinstance(value, str | Path) or "\0" in str(value):
        raise ValueError("expected a path")
    return beside_settings(value, info)


def _existing(value: Any, info: ValidationInfo) -> Path:
    if not os.access(path := _relative(value, info), os.R_OK):
        raise ValueError(f"{path} is missing or cannot be read")
    return path


def reveal(value: Any, info: ValidationInfo) -> Any:
    """A secret is given in place, as `{ env = "NAME" }` or as `{ file = "path" }`."""
    match value:
        case {"env": str(name)} if len(value) == 1:
            if name not in os.environ:
                raise ValueError(f"the environment variable {name} is not set")
            return os.environ[name]
        case {"file": str(name)} if len(value) == 1:
            return read_unicode(_existing(name, info), SettingsError).rstrip("\r\n")
        case dict():
            raise ValueError('expected text, { env = "NAME" } or { file = "path" }')
    return value


def _address(address: Any) -> Any:
    split_address(str(address))
    return address


Relative = Annotated[Path, BeforeValidator(_relative)]
Existing = Annotated[Path, BeforeValidator(_existing)]
Secret = Annotated[SecretStr, Field(strict=False), BeforeValidator(reveal)]
Address = Annotated[str, BeforeValidator(_address)]
LinkName = Annotated[str, Field(pattern=r"^[A-Za-z0-9_.-]{1,64}$")]  # it is part of a certificate's URI


class Tls(Settings):
    """PEM files: this side's certificate and key, and the authority that signs the other side's."""

    certificate: Existing
    key: Existing
    authority: Existing

    @model_validator(mode="after")
    def _check(self) -> "Tls":
        try:
            context = ssl.create_default_context(cafile=self.authority)
            context.load_cert_chain(self.certificate, self.key, password="")
        except OSError as failure:
            raise ValueError(
                f"expected PEM certificates and the matching, unencrypted key ({failure})"
            ) from None
        return self


class Secured(Settings):
    tls: Tls | None = None
    insecure: bool = False

    def require_safe(self, address: str) -> None:
        if not (self.tls or self.insecure or is_loopback(address)):
            raise ValueError(
                f"{address} is not a loopback address, so others could steer the radios. "
                "Set up mutual TLS in [tls], or accept that with insecure = true"
            )

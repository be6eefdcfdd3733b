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
from beamvis.schema import explain, explain_syntax
from beamvis_edge.address import is_loopback, split_address

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

MAX_LINKS = 64


class SettingsError(BeamvisError):
    """Settings that cannot be used."""


class Settings(BaseModel):
    """The base class of a table of settings, such as a driver's `Options`. It is a pydantic model.

    Declare each key as an annotated field, with a default if it is optional. Types are strict, so "5" is not
    a number, and numbers must be finite. An unknown key is an error, since a misspelt one would do nothing.
    An instance is immutable, and errors do not quote the values, which may be passwords.

    This module has types for the usual fields. `Secret` is text that may also be given as `{ env = "NAME" }`
    or `{ file = "path" }`. `Relative` is a path from the settings file's folder, and `Existing` is one that
    must be readable.

    Raises:
        pydantic.ValidationError: A key is missing or unknown, or a value is not valid. `load` turns that into
            a `SettingsError` that names the file and the key.
    """

    model_config = ConfigDict(
        frozen=True, extra="forbid", strict=True, allow_inf_nan=False, hide_input_in_errors=True
    )


S = TypeVar("S", bound=Settings)


def load(kind: type[S], path: Path) -> S:
    """Read a TOML file as settings of that class. It raises `SettingsError`, with the file and the key."""
    text = read_unicode(path, SettingsError)
    try:
        return check(kind, tomllib.loads(text), path)
    except (tomllib.TOMLDecodeError, RecursionError) as failure:
        raise SettingsError(f"{path}: {explain_syntax(failure, text)}") from None


def check(kind: type[S], table: dict[str, Any], path: Path) -> S:
    """Check a table as settings of that class. Its paths are relative to the file at `path`."""
    try:
        return kind.model_validate(table, context=path.absolute().parent)
    except ValidationError as invalid:
        raise SettingsError(f"{path}: {explain(invalid)}") from None


def beside_settings(path: str | Path, info: ValidationInfo) -> Path:
    """A path from a settings file, which is relative to that file's folder."""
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
# A link's name has only these characters, since it is part of a certificate's URI.
LinkName = Annotated[str, Field(pattern=r"^[A-Za-z0-9_.-]{1,64}$")]


class Tls(Settings):
    """The PEM files for mutual TLS between the daemon and an agent or a client.

    A relative path starts from the settings file's folder or, in a program, from the current one.

    Args:
        certificate: The path of this side's certificate.
        key: The path of its private key.
        authority: The path of the certificate of the authority that signs the other side's.

    Raises:
        pydantic.ValidationError: A file is unreadable or is not PEM, or the key is encrypted or does not
            match.
    """

    certificate: Existing
    """The path of this side's certificate."""
    key: Existing
    """The path of that certificate's private key, which must not be encrypted."""
    authority: Existing
    """The path of the certificate of the authority that signs the other side's."""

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
    """Settings for one side of a connection, which needs mutual TLS unless it is on loopback."""

    tls: Tls | None = None
    """The files for mutual TLS."""
    insecure: bool = False
    """Whether to allow an address beyond loopback without TLS. Anyone on the network can then steer."""

    def require_safe(self, address: str) -> None:
        if not (self.tls or self.insecure or is_loopback(address)):
            raise ValueError(
                f"{address} is not a loopback address, so others could steer the radios. "
                "Set up mutual TLS in [tls], or accept that with insecure = true"
            )

"""Writing a new site's settings, for the daemon and for each agent, from a few words on the command line."""

import json
import os
import re
import shlex
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import tomli_w

from beamvis.prediction import End
from beamvis_edge.address import DEFAULT_ADDRESS, is_loopback, split_address
from beamvis_edge.agent.settings import AgentSettings
from beamvis_edge.config import SettingsError, check
from beamvis_edge.daemon.settings import DaemonSettings

DAEMON, BUNDLE = "daemon.toml", "site.beamvis"
VIEW_ADDRESS = "127.0.0.1:8060"

Table = dict[str, Any]


def make_settings(
    cameras: Sequence[str], radios: Mapping[End, str], link: str, host: str
) -> dict[str, Table]:
    """The tables of settings, by file name. All but their certificates and secrets are checked."""
    tables = [_parse(camera, "source") for camera in cameras]
    named = {str(table.pop("name", f"camera{number}")): table for number, table in enumerate(tables, 1)}
    if len(named) < len(tables):
        raise SettingsError("--camera: expected each to have a name of its own")
    files: dict[str, Table] = {
        DAEMON: {"view": VIEW_ADDRESS, "links": {link: {"bundle": BUNDLE, "cameras": named}}}
    }
    check(DaemonSettings, _without_secrets(files[DAEMON]), Path(DAEMON))
    for end, radio in radios.items():
        files[f"{end}.toml"] = agent = {"link": link, "end": end, "radio": _parse(radio, "driver")}
        check(AgentSettings, _without_secrets(agent), Path(f"{end}.toml"))

    address = f"[{host}]" if host.count(":") > 1 and "[" not in host else host
    address += f":{split_address(DEFAULT_ADDRESS)[1]}"
    try:
        split_address(address)
    except ValueError:
        raise SettingsError(
            f"--host: expected a name or an IP address with no port, found {host!r}"
        ) from None
    for name, table in files.items():
        table["listen" if name == DAEMON else "daemon"] = address
        if not is_loopback(address):
            own = "daemon" if name == DAEMON else f"{link}-{table['end']}"
            table["tls"] = {"certificate": f"{own}.pem", "key": f"{own}.key", "authority": "authority.pem"}
    return files


def write_settings(files: Mapping[str, Table]) -> None:
    """Write the files in the current folder. Only their owner may read them, as they may hold a password."""
    if taken := [name for name in files if os.path.lexists(name)]:
        raise SettingsError(f"{taken[0]} exists, and is not replaced; edit it, or use another folder")
    for name, table in files.items():
        Path(name).touch(mode=0o600, exist_ok=False)
        Path(name).write_text(tomli_w.dumps(table), encoding="utf-8")


def _without_secrets(table: Table) -> Table:
    """A password's variable or file may be on another machine, so a stand-in is checked in its place."""
    checked = {key: _without_secrets(one) if isinstance(one, dict) else one for key, one in table.items()}
    if isinstance(secret := table.get("password"), dict) and secret.keys() <= {"env", "file"}:
        checked["password"] = "stand-in"
    return checked


def _parse(text: str, first_key: str) -> Table:
    """A table from text such as "FIRST KEY=VALUE ...". A key may be dotted, as `password.env` is."""
    try:
        first, *options = shlex.split(text)
    except ValueError:
        raise SettingsError(f"expected a {first_key}, then any KEY=VALUE, with every quote closed") from None
    if re.match(r"[\w.]+=", first):
        raise SettingsError(f"expected a {first_key} first, and then any KEY=VALUE")
    table: Table = {first_key: first}
    for option in options:
        if not (match := re.fullmatch(r"(\w+)(?:\.(\w+))?=(.*)", option)):
            raise SettingsError(f"expected KEY=VALUE for each word after the {first_key}; quote any spaces")
        key, inner_key, value = match.groups()
        table[key] = {inner_key: value} if inner_key else _typed(key, value)
    return table


def _typed(key: str, text: str) -> object:
    """A value as JSON reads it, if it is a number, a list, true or false. A login or a name stays text."""
    if key not in ("username", "password", "name") and re.fullmatch(r"[-\d.]+|true|false|\[.*\]", text):
        with suppress(ValueError):
            return json.loads(text)
    return text

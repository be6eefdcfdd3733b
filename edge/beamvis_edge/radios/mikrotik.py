"""MikroTik's 60 GHz radios, through the REST interface of RouterOS 7. It has not met hardware.

The commands are those of MikroTik's W60G manual, in the form that its REST manual gives for other menus.
"""

from typing import Any

import requests
from pydantic import Field
from requests.auth import HTTPBasicAuth

from beamvis.codebook import Weights
from beamvis.prediction import End
from beamvis_edge.config import Existing, Secret, Settings
from beamvis_edge.radios import LockLostError, Radio, RadioError
from beamvis_edge.radios.mikrotik_sectors import RadioModel, codebook_of

SECTORS = 64
TIMEOUT_S = 2.0
NEEDS_SERVICE = "REST needs RouterOS 7, and its www-ssl service enabled with a certificate"
NEEDS_POLICIES = "the user's group needs the policies read, write, api and rest-api"


class MikroTik(Radio):
    """Locks the transmit sector of a whole interface, so it steers only one that has a single station."""

    class Options(Settings):
        host: str = Field(pattern=r"^[\w.:\[\]-]+$")
        """A name or an address, and a port if it is not 443."""
        username: str
        """A user of RouterOS whose group may read, write and use the REST interface."""
        password: Secret
        """That user's password."""
        interface: str = "wlan60-1"
        """The name of the 60 GHz interface in RouterOS."""
        model: RadioModel | None = None
        """The model gives a codebook with the sectors' directions, which a bundle must then share."""
        authority: Existing | None = None
        """The PEM file of the authority that signed its certificate, if that is not a public one."""
        min_interval_s: float = Field(60, ge=0)
        """The least time between locks. It is long, since each change is probably written to flash."""

    options: Options
    beams = range(SECTORS)
    measures = ("signal", "choice")
    release_s = 1.0  # This is a guess, since MikroTik states no time.
    poll_s = 0.3
    prefers_shadow = True

    def __init__(self, options: Options, end: End) -> None:
        super().__init__(options, end)
        self.min_interval_s = options.min_interval_s
        if options.model:
            self.codebook = codebook_of(options.model)
            self.beams = range(len(self.codebook.beams))
        # Connections are kept, since a TLS handshake is slow on these radios. Overlapping calls get one each.
        self._session = session = requests.Session()
        session.trust_env = False  # No proxy from the environment may see or delay a request.
        session.auth = HTTPBasicAuth(options.username.encode(), options.password.get_secret_value().encode())
        session.verify = str(options.authority) if options.authority else True

    def steer(self, beam: int, weights: Weights | None) -> None:
        if not self._monitor():
            raise RadioError(f"{self.options.interface} is not connected")
        self._command("set", {"tx-sector": str(beam)})

    def release(self) -> None:
        interfaces = self._request(
            "GET", "", params={"name": self.options.interface, ".proplist": "tx-sector"}
        )
        # A needless write would wear the flash.
        if [interface.get("tx-sector") for interface in interfaces] != ["auto"]:
            self._command("set", {"tx-sector": "auto"})

    def choice(self) -> int | None:
        return int(state["tx-sector"]) if (state := self._monitor()) else None

    def signal(self) -> float | None:
        return float(state["rssi"]) if (state := self._monitor()) else None

    def _monitor(self) -> dict[str, str] | None:
        """The state of the one link; `None` if there is none. A second station ends any lock."""
        state: dict[str, str] = self._command("monitor", {"once": ""})[0]
        if (stations := state.get("remote-address", "").count(",") + 1) > 1:
            raise LockLostError(
                f"{self.options.interface} has {stations} stations, and a lock would bind them all"
            )
        return state if state.get("connected") in ("true", "yes") else None

    def _command(self, name: str, arguments: dict[str, str]) -> Any:
        return self._request("POST", f"/{name}", json={"numbers": self.options.interface, **arguments})

    def _request(self, method: str, path: str, **content: Any) -> Any:
        options = self.options
        try:
            response = self._session.request(
                method,
                f"https://{options.host}/rest/interface/w60g{path}",
                timeout=TIMEOUT_S,
                allow_redirects=False,
                **content,
            )
            if response.status_code == 401:
                raise RadioError(
                    f"{options.host} refused the login; the password is wrong, or {NEEDS_POLICIES}"
                )
            body = response.json() if response.content else []
        except requests.exceptions.SSLError:
            raise RadioError(
                f"{options.host} has no certificate for that name from a known `authority`; {NEEDS_SERVICE}"
            ) from None
        except requests.ConnectionError:
            raise RadioError(f"{options.host} cannot be reached; {NEEDS_SERVICE}") from None
        except requests.JSONDecodeError:
            raise RadioError(f"{options.host} did not answer in JSON; {NEEDS_SERVICE}") from None
        except requests.RequestException as failure:
            raise RadioError(f"{options.host} gave no usable answer ({type(failure).__name__})") from None
        if response.status_code != 200:
            detail = body.get("detail") or body.get("message") if isinstance(body, dict) else ""
            is_forbidden = "permission" in str(detail) or "not allowed" in str(detail)
            remedy = f"; {NEEDS_POLICIES}" if is_forbidden else ""
            raise RadioError(f"{options.host} answered {response.status_code}: {detail}{remedy}")
        return body

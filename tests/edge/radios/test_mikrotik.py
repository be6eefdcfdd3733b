import base64
import json
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from beamvis.codebook import Codebook
from beamvis.survey.reader import Survey
from beamvis_edge.agent.stream import objection
from beamvis_edge.daemon.policy.readings import ChoiceReading
from beamvis_edge.radio_check import check_radio
from beamvis_edge.radios import RadioError
from beamvis_edge.radios.mikrotik import MikroTik
from beamvis_edge.recording.folder import RecordingFolder
from beamvis_edge.v1 import beam_service_pb2 as pb
from leased import leased
from outside import ROOT, free_port, need, until
from rig import link


class RouterOs(BaseHTTPRequestHandler):
    """One W60G interface behind REST: Basic authentication, every value a string, errors as JSON."""

    protocol_version = "HTTP/1.1"

    def setup(self):
        super().setup()
        self.server.connections += 1

    def do_GET(self):
        self._answer({})

    def do_POST(self):
        self._answer(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))

    def _answer(self, request):
        status, body = self._run(self.server, self.path.removeprefix("/rest/interface/w60g"), request)
        content = json.dumps(
            body if status == 200 else {"error": status, "message": "Failed", "detail": body}
        )
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content.encode())

    def _run(self, router, path, request):
        if self.headers["Authorization"] != "Basic " + base64.b64encode("admin:hünter2".encode()).decode():
            return 401, "Unauthorized"
        if self.command == "GET":
            return 200, [{"tx-sector": router.sector}] if "name=wlan60-1" in path else []
        if request.pop("numbers") != "wlan60-1":
            return 400, "no such item"
        if path == "/set" and not router.may_write:
            return 400, "not enough permissions (9)"
        if path == "/set" and request["tx-sector"] in ["auto", *map(str, range(64))]:
            router.sector = request["tx-sector"]
            router.writes.append(router.sector)
            return 200, []
        if path == "/monitor" and "once" in request:
            one = {
                "remote-address": "02:00:00:00:00:01",
                "rssi": "-61",  # its own sector changes only its peer's
                "tx-sector": router.sector.replace("auto", "28"),
            }
            lists = {key: ",".join([value] * router.stations) for key, value in one.items()}
            return 200, [{"connected": "true", **lists} if router.stations else {"connected": "false"}]
        return 400, "invalid value or command"

    def log_message(self, *_):
        pass


@pytest.fixture
def router(tmp_path):
    need("openssl")
    subprocess.run([ROOT / "deploy/make-certificates.sh", "127.0.0.1"], cwd=tmp_path, check=True)
    (context := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(
        tmp_path / "daemon.pem", tmp_path / "daemon.key"
    )
    with ThreadingHTTPServer(("127.0.0.1", 0), RouterOs) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        server.sector, server.stations, server.writes = "auto", 1, []
        server.connections, server.may_write = 0, True
        host, authority = f"127.0.0.1:{server.server_port}", str(tmp_path / "authority.pem")
        server.options = {"host": host, "username": "admin", "password": "hünter2", "authority": authority}
        server.radio = lambda **changes: MikroTik(MikroTik.Options(**server.options | changes), "tx")
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()


def test_it_locks_reads_and_releases_and_spares_the_flash(router):
    (radio := router.radio()).release()
    assert (radio.choice(), radio.signal()) == (28, -61)
    radio.steer(5, None)
    radio.release()
    radio.release()
    assert router.writes == ["5", "auto"] and router.connections == 1


@pytest.mark.parametrize(("stations", "message"), [(2, "has 2 stations"), (0, "is not connected")])
def test_it_locks_only_an_interface_with_one_station_and_releases_any(router, stations, message):
    router.stations, router.sector = stations, "9"
    with pytest.raises(RadioError, match=message):
        router.radio().steer(5, None)
    router.radio().release()
    assert router.writes == ["auto"]


def test_a_lock_ends_when_a_second_station_joins(router):
    with leased(router.radio(min_interval_s=0), 5) as steering:
        router.stations = 2
        until(lambda: router.sector == "auto" and "has 2 stations" in steering.state()[1])
        router.stations = 1
        until(lambda: steering.state() == (5, ""))


def test_it_passes_the_check_of_drivers_with_one_lock(router):
    assert check_radio(router.radio, print) and router.writes == ["63", "auto"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"authority": None}, "no certificate for that name"),
        ({"password": "hünter3"}, "refused the login.*rest-api"),
        ({"interface": "wlan60-2"}, "answered 400: no such item"),
    ],
)
def test_failures_are_explained_without_the_password(router, changes, message):
    with pytest.raises(RadioError, match=message) as failure:
        router.radio(**changes).release()
    assert "hünter" not in str(failure.value) and not router.writes


def test_a_missing_service_or_policy_is_named(router):
    with pytest.raises(RadioError, match=r"cannot be reached.*www-ssl"):
        router.radio(host=f"127.0.0.1:{free_port()}").release()
    router.may_write = False
    with pytest.raises(RadioError, match=r"not enough permissions.*policies read, write"):
        router.radio().steer(5, None)


def unconnected(**options):
    return MikroTik(MikroTik.Options(host="127.0.0.1", username="admin", password="x", **options), "tx")


@pytest.mark.parametrize(
    ("model", "count", "sector", "azimuth_deg", "elevation_deg"),
    [
        ("wap", 64, 62, 19, None),  # This is the example in MikroTik's manual.
        ("lhg", 64, 53, 0.6, 1.0),  # This and the next are from the guide to alignment.
        ("nray", 63, 31, 0, 0),
    ],
)
def test_a_model_s_sectors_lie_as_far_from_the_centre_as_published(
    model, count, sector, azimuth_deg, elevation_deg
):
    radio = unconnected(model=model)
    beam = radio.codebook.beams[sector]
    assert list(radio.beams) == list(radio.codebook.weights) == list(range(count))
    assert abs(beam.azimuth_deg) == pytest.approx(azimuth_deg, rel=0.1)
    assert elevation_deg is None or abs(beam.elevation_deg) == pytest.approx(elevation_deg, rel=0.1)


def test_a_survey_and_a_bundle_of_bare_numbers_still_serve_and_can_gain_the_directions(tmp_path, frame):
    with RecordingFolder(tmp_path) as folder:
        for sector in (27, 36):
            folder.add({"front": frame}, ChoiceReading((sector, None), {}), "walk", sector)
    bare = Survey.load(tmp_path).codebooks["tx"]
    assert bare == Codebook.of_numbers([27, 36]) and objection(unconnected(), bare) is None

    radio = unconnected(model="wap")
    with RecordingFolder(tmp_path) as folder:
        folder.keep_codebook("tx", radio.codebook)
    survey = Survey.load(tmp_path)
    assert len(survey.captures) == 2 and survey.codebooks["tx"] == radio.codebook
    assert objection(radio, radio.codebook) is objection(unconnected(), radio.codebook) is None


@pytest.mark.parametrize(
    ("mode", "control"), [("", pb.CONTROL_SHADOW), ("mode = 'active'", pb.CONTROL_RATE_LIMITED)]
)
def test_an_old_lock_is_released_and_no_new_one_is_hurried(router, rig, mode, control):
    router.sector = "9"
    rig.serve(link(extra=mode + "\naudit_interval_s = 600"))
    rig.replay_agents("mikrotik", "\n".join(f"{key} = '{value}'" for key, value in router.options.items()))
    until(lambda: router.writes)  # the release has its own thread, and may end after the agent has joined
    until(lambda: rig.decision().control == control)
    assert set(router.writes) == {"auto"}

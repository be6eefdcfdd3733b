"""One agent process for several links."""

import signal
import subprocess

import psutil
import pytest

from beamvis import BeamvisError
from beamvis_edge.agent.settings import AgentSettings
from beamvis_edge.config import load
from outside import ROOT, need, until
from rig import EDGE, End, link, strike

LINKS = "desk", "door"
WIL6210 = "end = 'tx'\n[radio]\ndriver = 'wil6210'\ninterface = 'wlan0'\n"
DESK, DOOR = (f"[links.{name}]\npeer = '02:00:00:00:00:0{n}'\n" for n, name in enumerate(LINKS))


def tls(name):
    return f"tls = {{ certificate = '{name}.pem', key = '{name}.key', authority = 'authority.pem' }}\n"


def access_point(rig, end):
    logs = [rig.folder / f"{name}-{end}.calls" for name in LINKS]
    text = f"daemon = '{rig.address}'\nend = '{end}'\n{tls(f'desk-{end}')}"
    text += "[radio]\ndriver = 'logged_radio:LoggedRadio'\n"
    for name, log in zip(LINKS, logs, strict=True):
        log.touch()
        text += f"[links.{name}]\nlog = '{log}'\n"
    (path := rig.folder / f"{end}.toml").write_text(text)
    process = rig.start(*EDGE, "agent", path)
    return [End(process, log, path) for log in logs]


def test_peers_share_a_process_a_guard_and_a_certificate_and_not_their_faults(rig):
    need("openssl")
    names = [",".join(f"{name}/{end}" for name in LINKS) for end in ("tx", "rx")]
    subprocess.run([ROOT / "deploy/make-certificates.sh", "127.0.0.1", *names], cwd=rig.folder, check=True)
    rig.serve(tls("daemon") + "".join(map(link, LINKS)))
    (desk, door), stations = access_point(rig, "tx"), access_point(rig, "rx")
    until(lambda: all(end.locked for end in (desk, door, *stations)))
    children = psutil.Process(desk.process.pid).children()
    assert sum("spawn_main" in " ".join(child.cmdline()) for child in children) == 1

    (switch := desk.log.with_suffix(".block-steer")).touch()
    blocked_s = until(lambda: not stations[0].locked and stations[0].calls())[-1]["time_s"]
    until(lambda: len(door.calls("steer", blocked_s)) > 2)
    switch.unlink()
    until(lambda: desk.locked and door.locked)

    strike(stations[0].process, signal.SIGKILL)
    until(lambda: not any(end.locked for end in (desk, door, *stations)))
    released_s = strike(desk.process, signal.SIGTERM)
    assert desk.process.wait(10) == 0 and rig.start(*EDGE, "release", desk.settings).wait(20) == 0
    assert desk.calls("release", released_s) and door.calls("release", released_s)


def test_each_link_has_the_shared_settings_and_its_own(tmp_path):
    (path := tmp_path / "agent.toml").write_text(WIL6210 + DESK + DOOR + "sector_type = 'rx'")
    peers = load(AgentSettings, path).peers()
    found = [(p.link, p.options.interface, p.options.peer[-1], p.options.sector_type) for p in peers]
    assert found == [("desk", "wlan0", "0", "tx"), ("door", "wlan0", "1", "rx")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (WIL6210 + DESK + DESK.replace("desk", "door"), "links.door: expected a peer of its own"),
        (WIL6210 + DESK + "[links.door]\n", "links.door: peer: "),
        ("link = 'lab'\n" + WIL6210 + DESK, "expected either"),
        (WIL6210 + "peer = '02:00:00:00:00:01'", "expected either"),
        ("link = 'lab'\nend = 'tx'", "radio: expected a table"),
    ],
)
def test_a_mistake_in_the_links_is_named(tmp_path, text, message):
    (path := tmp_path / "agent.toml").write_text(text)
    with pytest.raises(BeamvisError, match=message):
        load(AgentSettings, path)

import shutil
from unittest.mock import Mock

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from beamvis import BeamvisError, sample
from beamvis_edge.agent.settings import AgentSettings
from beamvis_edge.cli import main
from beamvis_edge.config import load
from beamvis_edge.daemon.settings import DaemonSettings
from rig import link
from room_clip import CLIP

URL = "rtsp://admin:hunter2@camera.invalid/1"
AGENT = f"link = 'lab'\nend = 'tx'\n[radio]\ndriver = 'replay'\nsurvey = '{CLIP}'\n"


def check(tmp_path, text, encoding="utf-8"):
    (path := tmp_path / "daemon.toml").write_text(text, encoding=encoding)
    return CliRunner().invoke(main, ["serve", str(path), "--check"], catch_exceptions=False)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_check_accepts_the_default_on_loopback(tmp_path, encoding):
    assert "lab on 127.0.0.1:50051" in check(tmp_path, link(camera=f"'{URL}'"), encoding).stdout


def test_settings_from_notepad_keep_their_accents(tmp_path):
    shutil.copy(sample.BUNDLE, tmp_path / "entrée.beamvis")
    assert check(tmp_path, link(camera=f"'{URL}'", bundle="entrée.beamvis"), "cp1252").exit_code == 0


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("listen = '0.0.0.0:50051'\n" + link(), "not a loopback address"),
        ("listen = '[::]:50051'\n" + link(), "not a loopback address"),
        ("metrics = 'board.invalid:9464'\n" + link(), "not a loopback address"),
        ("listen = '50051'\n" + link(), "listen: expected HOST:PORT"),
        ("view = 8060\n" + link(), "view: expected HOST:PORT"),
        ("insecure = 'no'\n" + link(), "insecure: Input should be a valid boolean"),
        (link(extra="lease = 3"), "links.lab.lease: no such key"),
        (link(bundle="absent"), "absent: No such file"),
        (link(camera=None, extra=f"cameras.roof = '{URL}'"), "found 'roof'"),
        (link(camera=f"'x{URL}'"), "links.lab.cameras.side.source: expected rtsp://"),
        (
            link(camera=f"{{ source = '{URL}', focus = 3 }}"),
            "focus cannot be set for this kind of source (rtsp)",
        ),
        (link(camera="{ source = '0', width = 640 }"), "both width and height"),
        (link(camera="{ source.env = 'NO_SUCH' }"), "NO_SUCH is not set"),
        (link(camera="'0'") + link("b", "{ source = '/dev/video0', fps = 5 }"), "with other settings"),
        (link(camera=f"'{URL}"), "daemon.toml: Expected"),
        ("\ninsecure\xa0= true\n" + link(), "Line 2 has a typographic no-break space in column 9"),
        (link(camera=f"\u201c{URL}\u201d"), "left double quotation mark"),
        (link(camera=f'"{URL}\u201d'), "right double quotation mark"),
        (link(camera=f"'{URL}\u2019"), "right single quotation mark"),
        ('["line 99 column 1)"]\n' * 2, "Cannot declare"),
        (
            "tls = { certificate = 'daemon.toml', key = 'daemon.toml', authority = 'daemon.toml' }\n"
            + link(),
            "expected PEM",
        ),
    ],
)
def test_a_mistake_is_named_and_no_password_with_it(tmp_path, text, message):
    result = check(tmp_path, text)
    assert result.exit_code == 1 and message in result.output and "hunter2" not in result.output


def test_insecure_permits_another_address(tmp_path):
    assert check(tmp_path, "listen = '0.0.0.0:50051'\ninsecure = true\n" + link()).exit_code == 0


def test_a_secret_comes_from_a_file_beside_the_settings_and_is_escaped(tmp_path):
    (tmp_path / "secret").write_bytes(b"p@ss/w:rd\r\n")
    check(
        tmp_path, link(camera="{ source = 'rtsp://c.invalid/1', username = 'me', password.file = 'secret' }")
    )
    settings = load(DaemonSettings, tmp_path / "daemon.toml")
    assert settings.links["lab"].cameras["side"].location == "rtsp://me:p%40ss%2Fw%3Ard@c.invalid/1"
    assert "p@ss" not in repr(settings)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("daemon = 'board.invalid:50051'\n" + AGENT, "not a loopback address"),
        (AGENT.replace("replay", "talon"), "expected a driver among .*'replay'"),
        (AGENT.replace("replay", "./mine.py:Radio"), 'or "module:Class"'),
        (AGENT.replace("replay", "beamvis_edge.radios:Radio"), "lacks the methods"),
        ("demon = 'a'\n" + AGENT, "demon: no such key"),
        (AGENT + "speed = 2", "radio: speed: no such key"),
    ],
)
def test_an_agents_settings_are_as_strict(tmp_path, text, message):
    (path := tmp_path / "agent.toml").write_text(text)
    with pytest.raises(BeamvisError, match=message):
        load(AgentSettings, path)


def test_a_driver_that_fails_to_start_does_not_show_its_error(tmp_path, monkeypatch):
    (path := tmp_path / "agent.toml").write_text(AGENT)
    monkeypatch.setattr("beamvis_edge.radios.replay.Replay", Mock(side_effect=OSError("admin:hunter2")))
    with pytest.raises(BeamvisError, match=r"^ReplayRadio did not start: OSError$"):
        load(AgentSettings, path).peers()[0].open_radio()


@given(
    key=st.sampled_from(
        ["listen", "tls", "links.b", "links.b.bundle", "links.b.cameras.c", "links.b.cameras.c.source"]
    ),
    value=st.sampled_from(["1", "nan", "[]", "{}", "{env=1}", '"\\u0000"', "{file='.'}", "1979-05-27"])
    | st.text().map(repr),
)
def test_any_value_is_accepted_or_explained(tmp_path_factory, key, value):
    result = check(tmp_path_factory.getbasetemp(), f"{key} = {value}\n" + link())
    assert "is in order" in result.output or (result.exit_code == 1 and result.output.count("\n") == 1)

"""`beamvis-edge check-radio`, against drivers that are right and drivers that are each wrong in one way."""

import re
import signal
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import flawed_radios
from beamvis_edge import cli
from beamvis_edge.agent import guard, steering
from beamvis_edge.radio_check import calls, locks
from outside import ROOT, until
from rig import EDGE
from room_clip import CLIP


@pytest.fixture
def modem(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(cli, "start_logging", lambda: None)
    monkeypatch.setattr(locks, "SHOWS_S", 0.1)
    monkeypatch.setattr(guard, "LAST_CHECK_S", 0)
    monkeypatch.setattr(flawed_radios.Right, "modem", flawed_radios.Modem())
    return flawed_radios.Right.modem


def check(driver, *arguments, options=""):
    name = f"flawed_radios:{driver}" if driver[0].isupper() else driver
    Path("tx.toml").write_text(f"link = 'lab'\nend = 'tx'\n[radio]\ndriver = '{name}'\n{options}")
    return CliRunner().invoke(cli.main, ["check-radio", "tx.toml", *arguments], catch_exceptions=False)


def steps(result, grade):
    """Their texts, by name."""
    return dict(re.findall(rf"^  {grade} +(.+?)  +(.*)", result.output, re.MULTILINE))


@pytest.mark.parametrize("driver", ["Right", "Stock", "SeenBySignal"])
def test_a_right_driver_passes_every_step(modem, driver):
    result = check(driver)
    assert result.exit_code == 0 and result.output.endswith("Nothing failed.\n"), result.output
    assert {"lock", "release", "guard", "rate", "timing", "end"} <= steps(result, "ok").keys()
    assert modem.steered_s and modem.lock is None


@pytest.mark.parametrize(
    ("driver", "step", "words"),
    [
        ("MisspeltMeasures", "driver", "expected a tuple or list"),
        ("LacksMethod", "driver", "no such methods"),
        ("NoBeams", "driver", "no beams"),
        ("ForeignCodebook", "driver", "has no beam 64"),
        ("BareWithChoice", "driver", "a bare array needs"),
        ("SkipsBaseInit", "driver", "super().__init__"),
        ("ChoiceAsText", "choice", "as an int"),
        ("FlatProbes", "probe", "all beams are within"),
        ("StaleProbes", "probe", "depends on the order"),
        ("DeafProbes", "probe", "heard nothing"),
        ("ProbesAsList", "probe", "expected a dict"),
        ("ProbesSwapEnds", "probe", "(tx_beam, rx_beam)"),
        ("ProbesFirstOnly", "probe", "was asked for"),
        ("ProbesInCounts", "probe", "expected dB"),
        ("IgnoresSteer", "lock", "do not show it"),
        ("IgnoresSteerBySignal", "lock", "do not show it"),
        ("OffByOne", "lock", "do not show it"),
        ("LocksAndRaises", "lock", "steer failed: OSError"),
        ("ProbeMovesBeam", "probe in a lock", "no longer on the locked beam"),
        ("ProbeRestoresOldLock", "probe in a lock", "was undone"),
        ("ReleasesOnlyItsOwnLock", "guard", "second instance's release"),
        ("ResetsOnOpening", "guard", "must reset nothing"),
        ("DropsQuickLocks", "rate", "raise min_interval_s"),
    ],
)
def test_a_wrong_driver_fails_at_its_fault_and_is_left_free(modem, driver, step, words):
    result = check(driver)
    assert result.exit_code == 1 and words in steps(result, "FAIL")[step], result.output
    assert modem.lock is None and "hunter2" not in result.output
    assert len(steps(result, "FAIL")) == 1 or driver == "ChoiceAsText"  # That also hides its locks.


def test_a_release_that_does_nothing_or_is_later_than_declared_fails(modem, monkeypatch):
    assert "not back on a beam of its own" in steps(check("IgnoresRelease"), "FAIL")["release"]
    modem.lock = None
    monkeypatch.setattr(locks, "SHOWS_S", 30)
    assert "raise release_s" in steps(check("SlowToRecover"), "FAIL")["release"]
    monkeypatch.setattr(flawed_radios.SlowToRecover, "release_s", 0.5)
    assert check("SlowToRecover").exit_code == 0


def test_a_radio_that_refuses_a_release_is_never_locked(modem, monkeypatch):
    monkeypatch.setattr(steering, "RELEASE_TIMEOUT_S", 0.1)
    assert steps(check("RefusesNeedlessRelease"), "FAIL").keys() == {"start", "end"} and not modem.steered_s


def test_a_steer_that_hangs_is_left_behind_and_the_radio_released(modem, monkeypatch):
    monkeypatch.setattr(calls, "TIMEOUT_S", 1)
    assert "did not return" in steps(check("HangsInSteer"), "FAIL")["lock"] and modem.lock is None


@pytest.mark.parametrize(
    ("driver", "step"), [("NoisyProbes", "noise"), ("SlowSweeps", "timing"), ("Exclusive", "guard")]
)
def test_what_only_costs_quality_is_noted(modem, driver, step):
    result = check(driver)
    assert step in steps(result, "note") and modem.lock is None


def test_what_cannot_be_seen_is_not_called_ok(modem):
    result = check("Blind")
    assert result.exit_code == 0 and result.output.endswith("Not checked: lock, release, guard.\n")


def test_it_keeps_the_rate_limit_and_locks_a_slow_radio_once(modem):
    result = check("Rare")
    assert result.exit_code == 0 and len(modem.steered_s) == 1
    assert {"lock", "release"} <= steps(result, "ok").keys() and "--max-wait-s" in steps(result, "skip")[
        "rate"
    ]
    modem.steered_s.clear()
    assert check("Limited").output.endswith("Nothing failed.\n") and np.diff(modem.steered_s).min() >= 0.05


def test_a_probe_gets_the_peers_beam_from_a_sweep_or_the_user(modem):
    still = f"survey = '{CLIP}'\nfps = 1e-9\n"
    assert check("replay", options=still).exit_code == 0
    bare = f"{still}measures = ['probe']"
    assert "--peer-beam" in steps(check("replay", options=bare), "FAIL")["probe"]
    assert check("replay", "--peer-beam", "6", options=bare).exit_code == 0


@pytest.mark.parametrize(
    ("driver", "words"), [("PlainOptions", "must subclass"), ("no_such_module:Radio", "PYTHONPATH")]
)
def test_a_driver_that_does_not_load_is_explained(modem, driver, words):
    result = check(driver)
    assert result.exit_code == 1 and words in result.output


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_check_that_is_stopped_releases_the_radio(rig, number):
    lock = rig.folder / "lock"
    (rig.folder / "tx.toml").write_text(
        f"link = 'lab'\nend = 'tx'\n[radio]\ndriver = 'flawed_radios:HangsWithLockInFile'\nlock = '{lock}'"
    )
    process = rig.start(*EDGE, "check-radio", "tx.toml")
    until(lock.exists)
    process.send_signal(number)
    assert process.wait(30) == 1 and not lock.exists()


def test_the_guides_driver_passes_as_it_is_printed(rig):
    guide = (ROOT / "docs/own-radio.md").read_text()
    for language, name in [("python", "my_radio.py"), ("toml", "tx.toml")]:
        (rig.folder / name).write_text(re.search(rf"```{language}\n(.*?)```", guide, re.DOTALL)[1])
    process = rig.start(*EDGE, "check-radio", "tx.toml", PYTHONPATH=".")
    assert process.wait(60) == 0 and process.output().endswith("Nothing failed.\n"), process.output()
    assert "it can record winners" in process.output()

"""The demo, and through it a link with warnings, from the camera to `watch`, `gain` and the metrics."""

import os
import pty
import re
import signal
import subprocess
import urllib.request

from beamvis import BeamSelector
from beamvis.survey import Survey
from beamvis_edge.demo import BUNDLE, CAMERA, CLIP, DELAY_MS, FRAMES_PER_S, VIDEO
from outside import free_port, until
from rig import EDGE, strike


def fetch(url):
    return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=20).read().decode()


def test_it_ships_in_a_few_megabytes():
    assert sum(path.stat().st_size for path in (BUNDLE, *CLIP.iterdir())) < 3e6
    assert BeamSelector(BUNDLE).site.warnings and len(Survey.load(CLIP).captures) == 12 * FRAMES_PER_S


def test_in_a_terminal_it_steers_round_a_person_compares_and_stays_until_ctrl_c(rig):
    ours, theirs = pty.openpty()
    demo, text = subprocess.Popen([*EDGE, "demo"], stdout=theirs), ""
    os.close(theirs)
    try:
        while "until Ctrl-C" not in text:
            text += os.read(ours, 4096).decode()
        assert "<title>beamvis" in fetch(re.search(r"http://\S+", text)[0])
        strike(demo, signal.SIGINT)
        assert demo.wait(10) == 0
    finally:
        demo.kill()
        os.close(ours)
    assert "synthetic" in text and "blockage in" in text and "a full sweep" in text
    assert re.search(r"lost  tx 2[6-9], .*blocked", text), "it never took a wall's reflection"
    assert "hand-over: traffic on wifi" in text and re.search(r"in time for \d+ of its [1-9]\d* fades", text)
    assert float(re.search(r"while it steered +([\d.]+)%", text)[1]) > 80


def test_warnings_and_audits_reach_watch_gain_and_the_metrics(rig):
    metrics, health = (f"127.0.0.1:{free_port()}" for _ in range(2))
    camera = f"cameras.{CAMERA} = {{ source = '{VIDEO}', delay_ms = {DELAY_MS} }}"
    rig.serve(f"metrics = '{metrics}'\nhealth = '{health}'\n[links.lab]\nbundle = '{BUNDLE}'\n{camera}\n")
    rig.replay_agents(options=f"survey = '{CLIP}'\nfps = {FRAMES_PER_S}")
    watcher = rig.start(*EDGE, "watch", rig.address)

    async def first_warning(client):
        async for decision in client.watch("lab"):
            if decision.blockage.in_us and decision.blockage.HasField("detour") and decision.candidates:
                return decision
        raise AssertionError("the stream ended")

    decision = rig.ask(first_warning)
    detour, best = decision.blockage.detour, decision.candidates[0]
    assert decision.blockage.in_us < 700_000 and decision.blockage.probability >= 0.5
    assert best.snr_db > detour.snr_db + 3 and len(detour.tx.weights) == 32
    assert [(offset.camera, offset.is_aligned) for offset in decision.offsets] == [(CAMERA, True)]
    until(lambda: re.search(r"audit \d+ is good", watcher.output()) and "blockage in" in watcher.output())

    def metric(name):
        return float(
            re.search(rf"^beamvis_{re.escape(name)} (\S+)", fetch(f"http://{metrics}/metrics"), re.M)[1]
        )

    until(lambda: metric('warnings_total{link="lab",stage="borne_out"}'))
    assert metric('link_seconds_total{link="lab",state="steered"}') > 0
    assert metric('audit_loss_db_bucket{le="+Inf",link="lab"}') > 0
    assert metric('measurements_total{link="lab"}') >= 41 + metric('probes_total{link="lab"}') / 2 > 41
    gain = subprocess.run([*EDGE, "gain", rig.address], capture_output=True, text=True, check=True).stdout
    assert re.match(r"lab\n  Steered for [\d.]+% of \d+ s.\n  Spent \d+ measurements", gain)

    rig.address = health  # which tells nothing else
    assert rig.ask(lambda client: client.info()).name == "UNIMPLEMENTED"

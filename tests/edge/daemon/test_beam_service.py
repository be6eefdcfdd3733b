import asyncio
import json
import shutil
import signal
import socket
import ssl
import subprocess
import time
import urllib.request
from pathlib import Path

import cv2
import numpy as np
import pytest
from grpc import StatusCode

from beamvis import sample
from beamvis.bundle.archive import Bundle
from beamvis.codebook import Codebook
from beamvis_edge.config import Tls
from beamvis_edge.daemon.beam_service import MAX_WATCHERS
from beamvis_edge.v1 import beam_service_pb2 as pb
from outside import ROOT, free_port, need, until
from rig import EDGE, Rig, link, strike

JPEG = sample.FRAME.read_bytes()


def png(height, width):
    return cv2.imencode(".png", np.zeros((height, width), np.uint8))[1].tobytes()


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    rig = Rig(tmp_path_factory.mktemp("served"))
    rig.metrics = f"127.0.0.1:{free_port()}"
    rig.serve(f"metrics = '{rig.metrics}'\n" + link() + link("spare"))
    rig.ends = rig.steered()
    yield rig
    rig.close()


def test_weights_arrive_bit_for_bit_by_every_route(served, selector, frame):
    codebook = selector.site.codebooks["tx"]
    assert served.ask(lambda client: client.codebook("lab", "tx")).identity == codebook.identity
    for call in served.ends[0].calls("steer"):
        assert call["weights"] == codebook.weights[call["beam"]].tobytes().hex()
    decision, best = (
        served.ask(lambda client: client.predict("lab", {"side": JPEG})),
        selector.predict(frame).best,
    )
    sent = decision.candidates[0].tx
    assert (sent.index, np.float32(sent.weights).tobytes()) == (best.tx_beam, best.tx_weights.tobytes())
    assert decision.tx_codebook_id == codebook.identity and not decision.HasField("lease")


def test_watch_prints_rising_decisions_with_their_age_and_lease(served):
    watcher = served.start(*EDGE, "watch", served.address, "--link", "lab", "--json")
    until(lambda: watcher.output().count("valid_for_us") > 5)
    strike(watcher, signal.SIGINT)
    assert watcher.wait(10) == 0
    decisions = [json.loads(line) for line in watcher.output().splitlines()]
    sequences = [int(decision["sequence"]) for decision in decisions]
    assert sequences == sorted(sequences) and sequences[-1] - sequences[0] > len(sequences)
    assert all(
        int(d["frame_age_us"]) + int(d["lease"]["valid_for_us"]) <= 400_000 for d in decisions if "lease" in d
    )


def steer(*requests):
    async def question(client):
        return [response async for response in client.stub.Steer(iter(requests))]

    return question


def hello(link="spare", end=pb.END_TX):
    return pb.SteerRequest(hello=pb.Hello(link=link, end=end))


@pytest.mark.parametrize(
    ("question", "code"),
    [
        (lambda c: c.codebook("attic", "tx"), StatusCode.NOT_FOUND),
        (lambda c: c.predict("lab", {}), StatusCode.INVALID_ARGUMENT),
        (lambda c: c.predict("lab", {"roof": JPEG}), StatusCode.INVALID_ARGUMENT),
        (lambda c: c.predict("lab", {"side": b"text"}), StatusCode.INVALID_ARGUMENT),
        (lambda c: c.predict("lab", {"side": png(160, 90)}), StatusCode.INVALID_ARGUMENT),
        (lambda c: c.predict("lab", {"side": png(6000, 8000)}), StatusCode.INVALID_ARGUMENT),
        (lambda c: c.predict("lab", {"side": bytes(17 * 2**20)}), StatusCode.RESOURCE_EXHAUSTED),
        (steer(pb.SteerRequest(report=pb.Report())), StatusCode.INVALID_ARGUMENT),
        (steer(hello(end=pb.END_UNSPECIFIED)), StatusCode.INVALID_ARGUMENT),
        (steer(hello(), pb.SteerRequest(report=pb.Report())), StatusCode.INVALID_ARGUMENT),
        (
            steer(hello(), pb.SteerRequest(confirm=pb.Confirm(codebook_id="0"))),
            StatusCode.FAILED_PRECONDITION,
        ),
        (steer(hello("lab")), StatusCode.ALREADY_EXISTS),
    ],
)
def test_a_bad_call_gets_its_documented_status(served, question, code):
    assert served.ask(question) == code


def test_a_refusal_that_crosses_the_first_offer_still_arrives(served):
    out_of_order = steer(hello(), pb.SteerRequest(report=pb.Report()))
    for _ in range(100):  # it is a race, which was lost a few times in a hundred
        until(lambda: not served.ask(lambda client: client.info()).links[1].ends[0].HasField("agent"))
        assert served.ask(out_of_order) == StatusCode.INVALID_ARGUMENT


def test_a_flood_of_predictions_is_refused_and_the_link_stays_steered(served):
    large = cv2.imencode(".jpg", cv2.resize(cv2.imread(str(sample.FRAME)), (4000, 3000)))[1].tobytes()

    async def flood(client):
        calls = (client.predict("lab", {"side": large}) for _ in range(12))
        return await asyncio.gather(*calls, return_exceptions=True)

    since_s = time.monotonic()
    answers = [answer for _ in range(6) for answer in served.ask(flood)]
    assert {getattr(answer, "code", None) for answer in answers} == {None, StatusCode.RESOURCE_EXHAUSTED}
    assert not served.ends[0].calls("release", since_s)


def test_watchers_that_never_read_are_limited_and_hold_nobody_up(served):
    async def crowd(client):
        idle = [client.stub.Watch(pb.WatchRequest(link="spare")) for _ in range(MAX_WATCHERS - 1)]
        for call in idle:
            await call.read()
        reader = client.watch("lab")
        sequences = {(await anext(reader)).sequence for _ in range(8)}
        assert len(sequences) == 8
        await anext(client.watch("lab"))

    since_s = time.monotonic()
    assert served.ask(crowd) == StatusCode.RESOURCE_EXHAUSTED
    assert not served.ends[0].calls("release", since_s)
    until(lambda: isinstance(served.decision(), pb.Decision))


def test_grpcurl_finds_the_service_and_its_health(served):
    def grpcurl(*arguments):
        return subprocess.run(
            [need("grpcurl"), "-plaintext", *arguments], capture_output=True, text=True
        ).stdout

    assert '"name": "spare"' in grpcurl(served.address, "beamvis.v1.BeamService/GetInfo")
    assert '"SERVING"' in grpcurl("-d", '{"service": "lab"}', served.address, "grpc.health.v1.Health/Check")


def scrape(server, context=None):
    handlers = urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=context)
    return urllib.request.build_opener(*handlers).open(f"{server}/metrics", timeout=20).read().decode()


def test_metrics_tell_the_links_apart(served):
    text = scrape(f"http://{served.metrics}")
    assert 'beamvis_control{link="lab",state="STEERING"} 1.0' in text
    assert 'beamvis_agent_up{end="rx",link="spare"} 0.0' in text
    assert 'beamvis_decision_seconds_count{link="lab"}' in text


def test_sighup_swaps_a_bundle_without_dropping_streams_and_keeps_it_over_a_bad_one(rig):
    path = Path(shutil.copy(sample.BUNDLE, rig.folder))
    daemon, (tx, _) = rig.serve(link(bundle=path)), rig.steered()
    bundle = Bundle.load(path)
    doubled = [
        b.model_copy(update={"weights": b.weights * 2}) for b in bundle.manifest.site.codebooks["tx"].beams
    ]
    bundle.manifest.site.codebooks["tx"] = Codebook(beams=doubled)
    bundle.save(path)
    strike(daemon, signal.SIGHUP)
    until(lambda: len(tx.calls("steer")[-1]["weights"]) == 24 * 16)
    path.write_bytes(path.read_bytes()[:5000])
    spoiled_s = strike(daemon, signal.SIGHUP)
    until(lambda: "keeps its old bundle" in daemon.output() and len(tx.calls("steer", spoiled_s)) > 1)
    assert rig.ask(lambda client: client.info()).links[0].bundle_id == bundle.identity
    assert " left " not in daemon.output()


def test_the_certificate_recipe_decides_who_may_read_and_steer(rig):
    need("openssl")
    script = ROOT / "deploy/make-certificates.sh"
    (strangers := rig.folder / "strangers").mkdir()
    for folder in (rig.folder, strangers):
        subprocess.run([script, "127.0.0.1", "lab/tx", "lab/rx", "viewer"], cwd=folder, check=True)

    def table(name):
        return f"tls = {{ certificate = '{name}.pem', key = '{name}.key', authority = 'authority.pem' }}\n"

    def files(name):
        return Tls(
            certificate=rig.folder / f"{name}.pem",
            key=rig.folder / f"{name}.key",
            authority=rig.folder / "authority.pem",
        )

    daemon = rig.serve(f"metrics = '127.0.0.1:{(port := free_port())}'\n" + table("daemon") + link())
    assert rig.ask(lambda client: client.info(), files("viewer")).links
    for tls in (None, files("strangers/lab-tx")):
        assert rig.ask(lambda client: client.info(), tls) == StatusCode.UNAVAILABLE
    for name in ("viewer", "lab-rx"):
        assert rig.ask(steer(hello("lab")), files(name)) == StatusCode.PERMISSION_DENIED
    ends = [rig.agent(end, extra=table(f"lab-{end}")) for end in ("tx", "rx")]
    until(lambda: all(end.locked for end in ends))

    context = ssl.create_default_context(cafile=rig.folder / "authority.pem")
    with pytest.raises(OSError):
        scrape(f"https://127.0.0.1:{port}", context)
    context.load_cert_chain(rig.folder / "viewer.pem", rig.folder / "viewer.key")
    with socket.create_connection(("127.0.0.1", port)):  # a client that says nothing holds up nobody
        assert "beamvis_trusted" in scrape(f"https://127.0.0.1:{port}", context)
        strike(daemon, signal.SIGTERM)
        assert daemon.wait(10) == 0 and "Traceback" not in daemon.output()

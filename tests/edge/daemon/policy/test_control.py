import pytest

from beamvis import Candidate, Prediction
from beamvis_edge.cameras.shot import Shot
from beamvis_edge.daemon.policy.agent_state import AgentState
from beamvis_edge.daemon.policy.control import Controller
from beamvis_edge.daemon.policy.decider import Decider
from beamvis_edge.daemon.policy.fusion import Fused
from beamvis_edge.daemon.policy.readings import ChoiceReading
from beamvis_edge.daemon.settings import LinkSettings
from beamvis_edge.v1 import beam_service_pb2 as pb


@pytest.fixture
def agents(selector):
    """Locked since time 0, on radios that take 0.5 s to release."""
    able = pb.Capabilities(measures_choice=True, release_us=500_000)
    agents = {end: AgentState(end, able, 0, book.identity) for end, book in selector.site.codebooks.items()}
    for agent, beam in zip(agents.values(), (18, 6), strict=True):
        agent.hear(pb.Report(applied_beam=beam), 0)
    return agents


@pytest.fixture
def auditing(selector, agents):
    """A controller whose audit began at time 1, and whose agents have released."""
    decider = Decider("lab", selector.site, set_lease_s=10)
    decider.decide(Fused(Prediction((Candidate(18, 6, 1),), None, (), {}), {"side": Shot(None, 0)}), 0, 0)
    controller = Controller("lab", LinkSettings(), selector.site, decider, agents)
    assert controller.control(0.9) == pb.CONTROL_STEERING
    assert not controller.advance_audit(1) and controller.control(1) == pb.CONTROL_AUDITING
    for agent in agents.values():
        agent.hear(pb.Report(), 1.1)
    return controller


def test_the_radios_are_measured_once_they_have_had_time_to_release(auditing):
    assert not auditing.advance_audit(1.4) and auditing.advance_audit(1.5)
    auditing.finish_audit(ChoiceReading((0, 0), {}), 1.6)
    assert auditing.control(1.6) == pb.CONTROL_DOUBTED


def test_an_audit_is_given_up_when_an_agent_leaves(auditing, agents):
    del agents["rx"]
    assert not auditing.advance_audit(1.5) and not auditing.audit and not auditing.monitor.events


def test_a_reading_is_not_held_against_a_bundle_that_came_meanwhile(auditing, selector):
    assert auditing.advance_audit(1.5)
    auditing.change_bundle(selector.site)
    auditing.finish_audit(ChoiceReading((0, 0), {}), 1.6)
    assert auditing.control(1.6) == pb.CONTROL_STEERING

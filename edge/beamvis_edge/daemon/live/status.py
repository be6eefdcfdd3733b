"""Whether a served link is being steered and, if not, why and what to do. The first obstacle is named."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from beamvis.prediction import End, Prediction, Reason
from beamvis_edge.daemon.admission import OVERLOADED, REMEDY
from beamvis_edge.daemon.live.camera_move import describe_move
from beamvis_edge.daemon.live.link_view import SAMPLE_S, Status
from beamvis_edge.daemon.policy.control import FALLBACK_CAUSE
from beamvis_edge.daemon.policy.trust import GOOD_TO_RETURN, Trust
from beamvis_edge.daemon.serving_link import ServingLink
from beamvis_edge.v1 import beam_service_pb2 as pb

STALLED_SHARE = 0.25  # Stalls that take less of the time are hiccups, and the link is steered between them.

STEERING = "Steering"
STALLED = Status(
    "bad",
    "Not steering: the daemon cannot keep up",
    "It is held up for so long that its leases run out, and the radios go back to sweeping.",
    "Look for other work on its machine, a limit on its processor time, or overheating.",
)
SHADOW = Status(
    "waiting",
    "Not steering: shadow mode",
    "It chooses beams and audits them, and locks nothing.",
    'Once most audits are good, set mode = "active" and restart the daemon.',
)
NO_CAMERAS = Status("waiting", "Not steering: no cameras", "A link without cameras only answers Predict.")
DOUBTED = Status(
    "waiting",
    "Not steering: the beam is in doubt",
    "An audit found a better one. The next good audit ends this.",
)
RATE_LIMITED = Status(
    "waiting", "Not steering: a radio's rate limit", "The beam must change sooner than its driver allows."
)
DECLINES = {
    Reason.AMBIGUOUS: Status(
        "waiting",
        "Not steering: a radio has a look-alike",
        "Two things could be the same radio, and no reading has told them apart.",
        "If it lasts, remove the other, or record and box frames that show it.",
    ),
    Reason.OUTSIDE_SURVEY: Status(
        "bad",
        "Not steering: outside the survey",
        "The radios stand far from any surveyed position, or a fixed one has been moved.",
        "Bring them back, or record there and train again.",
    ),
    Reason.UNCERTAIN: Status(
        "waiting",
        "Not steering: unsure of the beam",
        "The best guess may be far wrong here, or the readings are against it, as in a blockage.",
        "If it is always in one place, record more densely there.",
    ),
}
BLIND = Reason.NOT_SEEN, Reason.VIEW_CHANGED
FRAME_TROUBLES = {
    pb.REASON_BAD_FRAME: "the frames do not fit the survey",
    pb.REASON_TOO_SLOW: "too slow for a lease",
    pb.REASON_MODEL_FAILED: "the model failed",
}


def present_status(link: ServingLink, now_s: float) -> Status:
    """The link's status at this moment. An audit counts as steering."""
    if not link.cameras:
        return NO_CAMERAS
    by_control = {
        pb.CONTROL_SHADOW: SHADOW,
        pb.CONTROL_DOUBTED: DOUBTED,
        pb.CONTROL_RATE_LIMITED: RATE_LIMITED,
    }
    return (
        _frame_trouble(link, now_s)
        or _view_trouble(link.decider.prediction)
        or _agent_trouble(link, now_s)
        or _trust_trouble(link)
        or _decline_status(link.decider.prediction)
        or by_control.get(link.decision.control)
        or _steering(link)
    )


def usual_status(recent: Sequence[Status]) -> Status:
    """The majority status among `recent`, oldest first, so that one declined frame does not flash."""
    steered = [status for status in recent if status.headline == STEERING]
    if 2 * len(steered) > len(recent):
        return steered[-1]
    troubles = [status for status in recent if status.headline != STEERING]
    counts = Counter(status.headline for status in troubles)
    return max(reversed(troubles), key=lambda status: counts[status.headline])


def is_stalling(sampled_s: Sequence[float], lease_s: float) -> bool:
    """Whether the event loop has lately been held up for so long that leases ran out.

    `sampled_s` are the times of the latest samples, which were due `SAMPLE_S` apart. A stall makes frames
    look old and agents look silent, so it must be ruled out before either is blamed.
    """
    delays_s = [later - earlier - SAMPLE_S for earlier, later in pairwise(sampled_s)]
    # A stall begins some time before a sample is due, so a delay of half a lease may have used up all of it.
    stalled_s = sum(delay_s for delay_s in delays_s if delay_s > lease_s / 2)
    return stalled_s > 0 and stalled_s > STALLED_SHARE * (sampled_s[-1] - sampled_s[0])


def describe_outage(link: ServingLink, name: str, now_s: float) -> str | None:
    """Why a camera gives no frames that can be searched, if it gives none."""
    camera = link.cameras[name]
    if not camera.shot:
        return f"Camera {name} is down: {camera.fault}." if camera.restarts else f"Camera {name} is starting."
    if (age_s := now_s - camera.shot.time_s) > link.lease.length.lease_s([name]):
        return f"The last frame from camera {name} is {age_s:.1f} s old."
    return link.lease.misfits.get(name)


def _frame_trouble(link: ServingLink, now_s: float) -> Status | None:
    """A problem with the frames or the model. An outage counts only if no other camera shows the radios."""
    lease, prediction = link.lease, link.decider.prediction
    if trouble := FRAME_TROUBLES.get(lease.reason):
        return Status("bad", f"Not steering: {trouble}", f"The link {lease.trouble}.")
    if link.is_shed and not lease.reason:
        return Status("bad", "Not steering: overloaded", f"It is left to sweep, since {OVERLOADED}.", REMEDY)
    if link.failure and not lease.reason:
        return Status("bad", "Not steering: the model failed", f"Choosing its beam raised {link.failure}.")
    if prediction and prediction.reason not in BLIND:
        return None
    return _camera_trouble(link, now_s)


def _camera_trouble(link: ServingLink, now_s: float) -> Status | None:
    """Only a camera that has failed is blamed. One that is starting, or whose frame is late, is awaited."""
    outages = {name: text for name in link.cameras if (text := describe_outage(link, name, now_s))}
    cause = " ".join(outages.values())
    if down := [name for name, camera in link.cameras.items() if camera.restarts and not camera.shot]:
        return Status(
            "bad",
            f"Not steering: no frames from {' or '.join(down)}",
            cause,
            "Check its power and cable, and its source and login in the settings. The daemon keeps trying.",
        )
    if link.decider.prediction and not outages:
        return None
    names = " and ".join(outages or link.cameras)
    return Status("waiting", f"Not steering: waiting for a frame from {names}", cause)


def _steering(link: ServingLink) -> Status:
    radios = " and the ".join(f"{end} radio" for end in link.offers)
    cause = f"The daemon picks the beam of the {radios} from the camera's picture, in place of a sweep."
    return Status("good", STEERING, cause)


def _view_trouble(prediction: Prediction | None) -> Status | None:
    if prediction and prediction.reason is Reason.VIEW_CHANGED:
        lost = {name: off for name, off in prediction.offsets.items() if not (off and off.is_aligned)}
        what = "has moved" if all(lost.values()) else "is covered or has moved"
        return Status(
            "bad",
            f"Not steering: camera {' and '.join(lost)} {what}",
            " ".join(describe_move(name, offset) for name, offset in lost.items()),
            "Uncover it and put it back as it was, or survey again.",
        )
    if prediction and prediction.reason is Reason.NOT_SEEN:
        radios = " and ".join(prediction.unseen) or "a radio"
        return Status(
            "bad",
            f"Not steering: cannot see {radios}",
            f"No camera shows {radios}.",
            "Clear the view. If it is in plain sight, record and box such frames, and train again.",
        )
    return None


def _agent_trouble(link: ServingLink, now_s: float) -> Status | None:
    """A refused agent comes first, then missing ones, then radios' faults. Each names every end concerned."""
    if refused := [end for end in link.offers if end in link.refusals]:
        return Status(
            "bad",
            f"Not steering: the agent of {' and of '.join(refused)} is refused",
            " ".join(f"The last one for {end} was refused, since {link.refusals[end]}." for end in refused),
            "The agent's log says more. A survey must have the radio's own codebook, or none.",
        )
    if missing := [end for end in link.offers if not _has_ready_agent(link, end, now_s)]:
        silent = [f"Agent {link.agents[end].name} is silent." for end in missing if end in link.agents]
        return Status(
            "bad",
            f"Not steering: no agent for {' or '.join(missing)}",
            " ".join(silent) or "None is connected.",
            "Start one beside each radio. If it runs, its log says why it does not reach the daemon.",
        )
    if faulty := [end for end in link.offers if link.agents[end].fault]:
        subject = f"the {faulty[0]} radio has" if len(faulty) == 1 else "both radios have"
        return Status(
            "bad",
            f"Not steering: {subject} a fault",
            " ".join(f"{end}: {link.agents[end].fault}." for end in faulty),
            "Its agent keeps trying. Check the radio, and the driver's settings.",
        )
    return None


def _has_ready_agent(link: ServingLink, end: End, now_s: float) -> bool:
    agent = link.agents.get(end)
    return agent is not None and agent.is_ready(link.offers[end].id, link.lease.lease_s, now_s)


def _trust_trouble(link: ServingLink) -> Status | None:
    monitor = link.controller.monitor
    if monitor.trust is not Trust.LOST:
        return None
    return Status(
        "bad",
        "Not steering: fallen back to sweeping",
        f"The link fell back, since {FALLBACK_CAUSE}. It returns after {GOOD_TO_RETURN} good audits in a "
        f"row, and has had {monitor.good_in_a_row}.",
        "If the room has changed, survey it again.",
    )


def _decline_status(prediction: Prediction | None) -> Status | None:
    return DECLINES[prediction.reason] if prediction and prediction.reason else None

"""Whether a served link is being steered and, if not, why and what to do. The first obstacle is named."""

from collections import Counter
from collections.abc import Sequence

from beamvis.prediction import End, Offset, Prediction, Reason
from beamvis_edge.daemon.admission import OVERLOADED, REMEDY
from beamvis_edge.daemon.live.link_view import Status
from beamvis_edge.daemon.policy.control import FALLBACK_CAUSE
from beamvis_edge.daemon.policy.trust import GOOD_TO_RETURN, Trust
from beamvis_edge.daemon.serving_link import ServingLink
from beamvis_edge.v1 import beam_service_pb2 as pb

STEERING = Status("good", "Steering", "Audits and brief doubts free the radios for moments.")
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
    """An audit is part of steering."""
    if not link.cameras:
        return NO_CAMERAS
    by_control = {
        pb.CONTROL_SHADOW: SHADOW,
        pb.CONTROL_DOUBTED: DOUBTED,
        pb.CONTROL_RATE_LIMITED: RATE_LIMITED,
    }
    return (
        _of_frames(link, now_s)
        or _of_sight(link.decider.prediction)
        or _of_agents(link, now_s)
        or _of_trust(link)
        or _of_decline(link.decider.prediction)
        or by_control.get(link.decision.control, STEERING)
    )


def usual_status(recent: Sequence[Status]) -> Status:
    """A majority vote, so that one declined frame does not flash the headline. The newest comes last."""
    troubles = [status for status in recent if status != STEERING]
    if 2 * len(troubles) < len(recent):
        return STEERING
    counts = Counter(status.headline for status in troubles)
    return max(reversed(troubles), key=lambda status: counts[status.headline])


def describe_move(camera: str, offset: Offset | None) -> str:
    if not offset:
        return f"Camera {camera} is covered, or has moved by more than this bundle can measure."
    roughly = "" if offset.is_aligned else "roughly "
    return f"Camera {camera} has moved: its picture is {roughly}{offset}, against the survey's."


def describe_outage(link: ServingLink, name: str, now_s: float) -> str | None:
    """Why a camera gives no frames that can be searched, if it gives none."""
    camera = link.cameras[name]
    if not camera.shot:
        return f"Camera {name} is down: {camera.fault}."
    if (age_s := now_s - camera.shot.time_s) > link.lease.length.lease_s([name]):
        return f"The last frame from camera {name} is {age_s:.1f} s old."
    return link.lease.misfits.get(name)


def _of_frames(link: ServingLink, now_s: float) -> Status | None:
    """One camera's outage is the cause only if the others do not show the radios."""
    lease, prediction = link.lease, link.decider.prediction
    if trouble := FRAME_TROUBLES.get(lease.reason):
        return Status("bad", f"Not steering: {trouble}", f"The link {lease.trouble}.")
    if link.is_shed and not lease.reason:
        return Status("bad", "Not steering: overloaded", f"It is left to sweep, since {OVERLOADED}.", REMEDY)
    if link.failure and not lease.reason:
        return Status("bad", "Not steering: the model failed", f"Choosing its beam raised {link.failure}.")
    if prediction and prediction.reason not in BLIND:
        return None
    outages = {name: text for name in link.cameras if (text := describe_outage(link, name, now_s))}
    if prediction and not outages:
        return None
    return Status(
        "bad",
        f"Not steering: no frames from {' or '.join(outages or link.cameras)}",
        " ".join(outages.values()),
        "Check its power and cable, and its source and login in the settings. The daemon keeps trying.",
    )


def _of_sight(prediction: Prediction | None) -> Status | None:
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


def _of_agents(link: ServingLink, now_s: float) -> Status | None:
    return next(filter(None, (_of_agent(link, end, now_s) for end in link.offers)), None)


def _of_agent(link: ServingLink, end: End, now_s: float) -> Status | None:
    if refusal := link.refusals.get(end):
        remedy = "The agent's log says more. A survey must have the radio's own codebook, or none."
        cause = f"The last one was refused, since {refusal}."
        return Status("bad", f"Not steering: the agent of {end} is refused", cause, remedy)
    agent = link.agents.get(end)
    if not (agent and agent.is_ready(link.offers[end].id, link.lease.lease_s, now_s)):
        cause = f"Agent {agent.name} is silent." if agent else "None is connected."
        remedy = "Start it. If it runs, its log says why it does not reach the daemon."
        return Status("bad", f"Not steering: no agent for {end}", cause, remedy)
    if agent.fault:
        remedy = "Its agent keeps trying. Check the radio, and the driver's settings."
        return Status("bad", f"Not steering: the {end} radio has a fault", agent.fault, remedy)
    return None


def _of_trust(link: ServingLink) -> Status | None:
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


def _of_decline(prediction: Prediction | None) -> Status | None:
    return DECLINES[prediction.reason] if prediction and prediction.reason else None

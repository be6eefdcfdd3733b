"""The protocol's messages in words, for people."""

from beamvis.prediction import describe
from beamvis_edge.messages import control_name, pair_of, reason_name, unpack_pair
from beamvis_edge.v1 import beam_service_pb2 as pb


def describe_decision(decision: pb.Decision) -> str:
    if decision.candidates:
        best = decision.candidates[0]
        expected = f", {best.snr_db:.0f} dB" if best.HasField("snr_db") else ""
        control = control_name(decision.control).lower().replace("_", " ")
        text = f"{describe(pair_of(best))} ({best.probability:.0%}{expected}), {control}"
    else:
        text = f"no beam ({reason_name(decision.reason)})"
        text += ", fallback" if decision.control == pb.CONTROL_FALLBACK else ""
    return f"{text}; {describe_blockage(decision.blockage)}" if decision.HasField("blockage") else text


def describe_blockage(blockage: pb.Blockage) -> str:
    when = f"blockage in {blockage.in_us / 1e6:.2f} s" if blockage.in_us else "blocked"
    detour = f"detour {describe(pair_of(blockage.detour))}" if blockage.HasField("detour") else "no detour"
    return f"{when} ({blockage.probability:.0%}), {detour}"


def describe_audit(audit: pb.Audit) -> str:
    decided, found = describe(unpack_pair(audit.decided)), describe(unpack_pair(audit.found))
    text = f"audit {audit.number} is {'good' if audit.is_good else 'bad'}: the radios"
    gain = f"{audit.loss_db:.1f} dB more"
    if unpack_pair(audit.found) == (None, None):
        return f"{text} had {gain} by themselves than on {decided}"
    if found == decided:
        return f"{text} also chose {found}"
    return f"{text} chose {found} over {decided}" + (f", for {gain}" if audit.HasField("loss_db") else "")


def describe_tally(tally: pb.Tally) -> list[str]:
    """Sentences on what a link has gained or, in shadow mode, would have."""
    if not tally.served_s:
        return ["Nothing yet, since it has not had all its agents."]
    is_shadow = tally.shadowed_s > tally.steered_s
    share = max(tally.steered_s, tally.shadowed_s) / tally.served_s
    verb = "Would have steered" if is_shadow else "Steered"
    rates = [count / tally.served_s for count in (tally.measurements, tally.probes, tally.sweeps)]
    return [
        f"{verb} for {share:.1%} of {tally.served_s:.0f} s.",
        "Spent {:.0f} measurements a second, in {:.0f} probes and {:.1f} sweeps.".format(*rates),
        _describe_audits(tally),
        _describe_warnings(tally),
    ]


def _describe_audits(tally: pb.Tally) -> str:
    if not tally.audits:
        return "No audit has had a result, so nothing is known of the beams' quality."
    text = f"Audits: {tally.good_audits} of {tally.audits} were good"
    if not (measured := tally.measured_audits):
        return f"{text}, by the radios' choice alone."
    return (
        f"{text}; of {measured} measured in dB, {tally.audits_within_1db / measured:.0%} lost 1 dB at most, "
        f"and {tally.loss_db / measured:.1f} dB on average."
    )


def _describe_warnings(tally: pb.Tally) -> str:
    text = f"Blockage warnings: {tally.warnings}"
    if not tally.warnings:
        return f"{text}."
    return f"{text}; of {tally.checked_warnings} that could be checked, {tally.borne_out_warnings} came true."


def describe_choice(choice: pb.Choice) -> str:
    causes = {
        pb.CAUSE_FORESEEN: ", since somebody nears its first link",
        pb.CAUSE_FADED: ", since its first link has faded",
        pb.CAUSE_WORSE: ", which is the better for now",
    }
    lease = "" if choice.HasField("lease") else "; left to the system's own failover"
    return f"traffic on {choice.way}{causes.get(choice.cause, '')}{lease}"


def describe_station(station: pb.StationInfo) -> list[str]:
    """Sentences on what hand-over has done for a station or, without an agent, would have done."""
    total_s = sum(way.chosen_s for way in station.ways)
    shares = ", ".join(f"{way.name} for {way.chosen_s / (total_s or 1):.0%}" for way in station.ways)
    routers = list(map(_describe_router, station.routers))
    return [
        f"Chose {shares} of {total_s:.0f} s, with {station.choice.sequence} switches.",
        f"Had left {station.ways[0].name} in time for {station.avoided_fades} of its {station.fades} fades.",
        *(routers or ["No agent moves its traffic."]),
    ]


def _describe_router(router: pb.RouterInfo) -> str:
    if router.fault:
        return f"Agent {router.name}: {router.fault}."
    if router.applied_way:
        return f"Agent {router.name} holds the traffic on {router.applied_way}."
    return f"Agent {router.name} leaves the traffic to the system's routes."

"""`beamvis-edge serve CONFIG`, which also notes each lease that it gives, in a file beside its settings."""

import json
import sys
import time
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

from beamvis_edge.__main__ import main
from beamvis_edge.daemon.agent_session import AgentSession
from beamvis_edge.daemon.serving_link import ServingLink
from beamvis_edge.v1 import beam_service_pb2 as pb

FILE = "leases.jsonl"


class Given(NamedTuple):
    link: str
    end: str
    beam: int
    time_s: float
    expiry_s: float


def read_leases(folder: Path) -> list[Given]:
    return [Given(*json.loads(line)) for line in (folder / FILE).read_text().split("\n")[:-1]]


def serve_and_note() -> None:
    stamp = ServingLink.stamped

    def stamp_and_note(link: ServingLink, agent: AgentSession | None) -> pb.Decision:
        decision = stamp(link, agent)
        if agent and decision.HasField("lease"):
            beam = getattr(decision.candidates[0], agent.end).index
            given = Given(link.name, agent.end, beam, time.monotonic(), link.lease.expiry_s)
            notes.write(json.dumps(given) + "\n")
        return decision

    path = Path(sys.argv[-1]).with_name(FILE)
    with path.open("a", buffering=1) as notes, patch.object(ServingLink, "stamped", stamp_and_note):
        main()


if __name__ == "__main__":
    serve_and_note()

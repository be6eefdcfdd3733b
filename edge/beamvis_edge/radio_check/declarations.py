"""Whether what a driver says of itself is complete and consistent. None of this calls the radio."""

from collections.abc import Iterator
from typing import get_args

from beamvis_edge.agent.bare_array import only_probes
from beamvis_edge.agent.stream import objection
from beamvis_edge.radio_check.results import StepError, StepResult
from beamvis_edge.radios import Measure, Radio

MEASURES = get_args(Measure)


def check_declarations(radio: Radio) -> Iterator[StepResult]:
    """Raises `StepError` if no agent could use the driver."""
    if not hasattr(radio, "end"):
        raise StepError("its __init__ must call super().__init__(options, end)")
    if not set(radio.measures) <= set(MEASURES):
        raise StepError(f"measures is {radio.measures!r}; expected a tuple or list of some of {MEASURES}")
    written = {name for name in MEASURES if getattr(type(radio), name) is not getattr(Radio, name)}
    if missing := sorted(set(radio.measures) - written):
        raise StepError(f"measures names {missing}, but it has no such methods")
    if not (radio.sweeps_by_itself or only_probes(radio)):
        raise StepError('a bare array needs "probe" in measures, and neither "sweep" nor "choice"')
    if not (radio.min_interval_s >= 0 and radio.release_s >= 0 and radio.poll_s > 0):
        raise StepError("expected min_interval_s and release_s of 0 or more, and poll_s above 0")
    if not (radio.beams or radio.codebook):
        raise StepError("it has no beams to try. Set its beams or codebook, or codebook in the settings")
    if radio.codebook and (reason := objection(radio, radio.codebook)):
        raise StepError(f"it would refuse its own codebook: {reason}")

    count = len(radio.codebook.beams if radio.codebook else radio.beams or ())
    measures = ", ".join(sorted(radio.measures)) or "nothing"
    yield StepResult("ok", "driver", f"{type(radio).__name__} has {count} beams, and measures {measures}")
    if "sweep" in radio.measures or only_probes(radio):
        yield StepResult("ok", "recording", "it can record a survey with levels")
    elif "choice" in radio.measures:
        yield StepResult("ok", "recording", "it can record winners, if every end reports its choice")
    else:
        yield StepResult("note", "recording", "with no sweep, probe or choice, its peer must sweep or probe")

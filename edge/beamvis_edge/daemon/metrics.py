"""Prometheus metrics. They are read from the links when asked for, and cost a decision almost nothing."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from itertools import accumulate

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from beamvis_edge.address import split_address
from beamvis_edge.config import SettingsError, Tls
from beamvis_edge.daemon.link import Link
from beamvis_edge.daemon.policy.tally import LOSS_BOUNDS_DB
from beamvis_edge.daemon.policy.trust import Trust
from beamvis_edge.daemon.serving_link import ServingLink
from beamvis_edge.daemon.station import Station
from beamvis_edge.v1 import beam_service_pb2 as pb

LATENCY_BUCKETS_S = (0.0005, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5)


def _counter(name: str, text: str, *labels: str) -> CounterMetricFamily:
    return CounterMetricFamily(f"beamvis_{name}", text, labels=["link", *labels])


def _gauge(name: str, text: str, *labels: str) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"beamvis_{name}", text, labels=["link", *labels])


class LinkCollector(Collector):
    """The metrics of any link, served or recorded: its cameras, its agents and its control state."""

    def __init__(self, links: Mapping[str, Link]) -> None:
        self._links = links

    def collect(self) -> Iterator[Metric]:
        frames = _counter("camera_frames", "Frames decoded", "camera")
        restarts = _counter("camera_restarts", "Times that a camera failed or did not open", "camera")
        live = _gauge("camera_up", "1 while a camera delivers frames", "camera")
        agents = _gauge("agent_up", "1 while an end has an agent that confirmed its codebook", "end")
        control = _gauge("control", "1 for whether a link is steered, or why not", "state")
        for name, link in self._links.items():
            for label, camera in link.cameras.items():
                frames.add_metric([name, label], camera.frames)
                restarts.add_metric([name, label], camera.restarts)
                live.add_metric([name, label], camera.shot is not None)
            for end, codebook in link.offers.items():
                agent = link.agents.get(end)
                agents.add_metric([name, end], agent is not None and agent.confirmed == codebook.id)
            for state, code in pb.Control.items()[1:]:
                control.add_metric([name, state.removeprefix("CONTROL_")], link.decision.control == code)
        yield from (frames, restarts, live, agents, control)


class ServingCollector(Collector):
    """The further metrics of a served link: its decisions, its audits and its gain."""

    def __init__(self, links: Mapping[str, ServingLink]) -> None:
        self._links = links
        text = "From the oldest decoded frame to its decision"
        self._latency = Histogram(
            "beamvis_decision_seconds", text, ["link"], registry=None, buckets=LATENCY_BUCKETS_S
        )
        for link in links.values():
            link.frame_listeners.append(partial(self._note_latency, link))

    def _note_latency(self, link: ServingLink) -> None:
        self._latency.labels(link.name).observe(link.latency_s)

    def collect(self) -> Iterator[Metric]:
        decisions = _counter("decisions", "Decisions: BEAM, or the reason for none", "outcome")
        bundle = _gauge("bundle_info", "The bundle that is being served", "id")
        trusted = _gauge("trusted", "0 while audits show the model failing")
        events = _counter("monitor_events", "Good audits, bad audits and fall-backs", "event")
        for name, link in self._links.items():
            monitor = link.controller.monitor
            bundle.add_metric([name, link.model.identity], 1)
            trusted.add_metric([name], monitor.trust is not Trust.LOST)
            # The counters are copied, since the event loop changes them meanwhile.
            for outcome, count in dict(link.outcomes).items():
                decisions.add_metric([name, outcome], count)
            for event, count in dict(monitor.events).items():
                events.add_metric([name, event], count)
        yield from (decisions, bundle, trusted, events, *self._latency.collect())
        yield from self._gain()

    def _gain(self) -> Iterator[Metric]:
        seconds = _counter("link_seconds", "Time steered, shadowed, free or waiting for agents", "state")
        probes = _counter("probes", "Pairs probed")
        sweeps = _counter("sweeps", "Sweeps, and readings of the radios' own choice", "cause")
        measurements = _counter("measurements", "Probes, and both ends' beams for each sweep")
        losses = HistogramMetricFamily("beamvis_audit_loss_db", "The loss that audits found", labels=["link"])
        warnings = _counter("warnings", "Blockage warnings given, checked and borne out", "stage")
        for name, link in self._links.items():
            tally = link.tally
            for state, duration_s in tally.seconds.items():
                seconds.add_metric([name, state], duration_s)
            probes.add_metric([name], tally.probes)
            for cause, count in tally.sweeps.items():
                sweeps.add_metric([name, cause], count)
            measurements.add_metric([name], tally.measurements)
            buckets = zip(map(floatToGoString, LOSS_BOUNDS_DB), accumulate(tally.losses), strict=True)
            losses.add_metric([name], list(buckets), tally.loss_db)
            for stage in ("given", "checked", "borne_out"):
                warnings.add_metric([name, stage], getattr(tally.warnings, stage))
        yield from (seconds, probes, sweeps, measurements, losses, warnings)


class StationCollector(Collector):
    """The metrics of each station's hand-over."""

    def __init__(self, stations: Mapping[str, Station]) -> None:
        self._stations = stations

    def collect(self) -> Iterator[Metric]:
        def counter(name: str, text: str, *labels: str) -> CounterMetricFamily:
            return CounterMetricFamily(f"beamvis_station_{name}", text, labels=["station", *labels])

        chosen = GaugeMetricFamily("beamvis_station_way", "1 for the chosen way", labels=["station", "way"])
        agents = GaugeMetricFamily(
            "beamvis_station_agents", "Agents that move the traffic", labels=["station"]
        )
        seconds = counter("way_seconds", "Time for which each way was chosen", "way")
        switches = counter("switches", "Changes of the chosen way")
        fades = counter("fades", "Fades of the first link: all, and those that were avoided", "stage")
        for name, station in self._stations.items():
            switching = station.switching
            for way, duration_s in switching.seconds.items():
                chosen.add_metric([name, way], way == switching.way)
                seconds.add_metric([name, way], duration_s)
            agents.add_metric([name], len(station.routers))
            switches.add_metric([name], switching.switches)
            fades.add_metric([name, "seen"], switching.fades)
            fades.add_metric([name, "avoided"], switching.avoided_fades)
        yield from (chosen, agents, seconds, switches, fades)


@contextmanager
def serve_metrics(address: str, tls: Tls | None, collectors: Iterable[Collector]) -> Iterator[None]:
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    for collector in collectors:
        registry.register(collector)
    host, port = split_address(address)
    certificate, key, authority = map(str, (tls.certificate, tls.key, tls.authority)) if tls else (None,) * 3
    try:
        server, _ = start_http_server(
            port, host, registry, certificate, key, authority, client_auth_required=bool(tls)
        )
    except OSError as failure:
        raise SettingsError(f"cannot serve metrics on {address}: {failure.strerror}") from None
    if tls:  # or one silent client would hold up the thread that accepts, and with it the daemon's stop
        server.socket.do_handshake_on_connect = False  # type: ignore[attr-defined]
        server.handle_error = lambda *_: None  # type: ignore[method-assign]
    try:
        yield
    finally:
        server.shutdown()
        server.server_close()

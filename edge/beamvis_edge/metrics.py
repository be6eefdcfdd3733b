"""Prometheus metrics. They are read from the links when asked for, and cost a decision almost nothing."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from beamvis_edge.config import SettingsError, Tls, split_address
from beamvis_edge.link import Link
from beamvis_edge.monitor import Trust
from beamvis_edge.v1 import beam_service_pb2 as pb

LATENCY_BUCKETS_S = (0.0005, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5)


class LinkCollector(Collector):
    def __init__(self, links: Mapping[str, Link]) -> None:
        self._links = links

    def collect(self) -> Iterator[Metric]:
        def counter(name: str, text: str, label: str) -> CounterMetricFamily:
            return CounterMetricFamily(f"beamvis_{name}", text, labels=["link", label])

        def gauge(name: str, text: str, label: str) -> GaugeMetricFamily:
            return GaugeMetricFamily(f"beamvis_{name}", text, labels=["link", label])

        decisions = counter("decisions", "Decisions: BEAM, or the reason for none", "outcome")
        frames = counter("camera_frames", "Frames decoded", "camera")
        restarts = counter("camera_restarts", "Times that a camera failed or did not open", "camera")
        live = gauge("camera_up", "1 while a camera delivers frames", "camera")
        agents = gauge("agent_up", "1 while an end has an agent that confirmed its codebook", "end")
        control = gauge("control", "1 for whether a link is steered, or why not", "state")
        bundle = gauge("bundle_info", "The bundle that is being served", "id")
        events = counter(
            "monitor_events", "Good and bad audits, collapses of the signal, fall-backs", "event"
        )
        trusted = GaugeMetricFamily(
            "beamvis_trusted", "0 while audits show the model failing", labels=["link"]
        )
        for name, link in self._links.items():
            for outcome, count in dict(link.outcomes).items():  # a copy, as this is another thread
                decisions.add_metric([name, outcome], count)
            for label, camera in link.cameras.items():
                frames.add_metric([name, label], camera.frames)
                restarts.add_metric([name, label], camera.restarts)
                live.add_metric([name, label], camera.shot is not None)
            for end, codebook in link.offers.items():
                agents.add_metric(
                    [name, end], bool((seat := link.seats.get(end)) and seat.confirmed == codebook.id)
                )
            for state, code in pb.Control.items()[1:]:
                control.add_metric([name, state.removeprefix("CONTROL_")], link.decision.control == code)
            if link.model and link.monitor:
                bundle.add_metric([name, link.model.identity], 1)
                trusted.add_metric([name], link.monitor.trust is not Trust.LOST)
                for event, count in dict(link.monitor.events).items():
                    events.add_metric([name, event], count)
        yield from (decisions, frames, restarts, live, agents, control, bundle, trusted, events)


@contextmanager
def serve_metrics(address: str, tls: Tls | None, links: Mapping[str, Link]) -> Iterator[None]:
    registry = CollectorRegistry()
    registry.register(LinkCollector(links))
    ProcessCollector(registry=registry)
    text = "From the oldest decoded frame to its decision"
    latency = Histogram(
        "beamvis_decision_seconds", text, ["link"], registry=registry, buckets=LATENCY_BUCKETS_S
    )
    observed: dict[str, float] = {}

    def observe(link: Link) -> None:
        if link.frame_s is not None and observed.get(link.name) != link.frame_s:
            observed[link.name] = link.frame_s
            latency.labels(link.name).observe(link.latency_s)

    for link in links.values():
        link.observers.append(partial(observe, link))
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

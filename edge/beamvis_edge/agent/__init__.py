"""The agent, which runs beside a radio: it obeys the daemon for as long as each lease lasts."""

from beamvis_edge.agent.routing import RouteAgent
from beamvis_edge.agent.stream import Agent

__all__ = ["Agent", "RouteAgent"]

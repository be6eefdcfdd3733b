"""The `beamvis-edge` command. Each command imports what it needs, since an access point has no OpenCV."""

import asyncio
import json
import logging
import time
from pathlib import Path
from typing import Any

import click
from pydantic import ValidationError

from beamvis.console import PATH, Commands, suggest
from beamvis.prediction import ENDS, End
from beamvis.schema import explain
from beamvis_edge import lifetime
from beamvis_edge.address import DEFAULT_ADDRESS, split_address
from beamvis_edge.config import SettingsError, Tls, load

config_argument = click.argument("config", type=PATH)


@click.group(cls=Commands, extra="edge")
@click.version_option(package_name="beamvis")
@click.option("--verbose", is_flag=True, help="Log a driver's tracebacks too. They may show passwords.")
def main(verbose: bool) -> None:
    """Serve beams from cameras to access points over gRPC."""
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", datefmt="%H:%M:%S")
    logging.getLogger("beamvis_edge").setLevel(logging.DEBUG if verbose else logging.INFO)
    logging.getLogger("grpc").setLevel(logging.ERROR)  # it warns of every stream that a stop ends


@main.command()
@click.option(
    "--seconds", type=click.FloatRange(0), help="0 runs until Ctrl-C.  [default: 8; 0 with --external]"
)
@click.option("--port", type=click.IntRange(0, 65535), help="[default: a free one; 50051 with --external]")
@click.option("--external", type=click.Choice(ENDS), help="Leave this end free for an agent of your own.")
def demo(seconds: float | None, port: int | None, external: End | None) -> None:
    """Steer two replayed radios from a clip of a synthetic room."""
    from beamvis_edge.demo import demo

    logging.getLogger("beamvis_edge").setLevel(logging.WARNING)
    usual_seconds, usual_port = (0, split_address(DEFAULT_ADDRESS)[1]) if external else (8, 0)
    seconds, port = usual_seconds if seconds is None else seconds, usual_port if port is None else port
    lifetime.run(demo(seconds, port, external, click.echo))


@main.command()
@config_argument
@click.option("--check", is_flag=True, help="Check the settings and the bundles, and open nothing.")
def serve(config: Path, check: bool) -> None:
    """Run the daemon. SIGHUP reloads the bundles."""
    lifetime.defer_hangups()
    from beamvis_edge.daemon.daemon import Daemon
    from beamvis_edge.daemon.settings import DaemonSettings

    daemon = Daemon(load(DaemonSettings, config))

    async def serve() -> None:
        async with daemon.running():
            await lifetime.reassure_systemd()

    if check:
        click.echo(f"{config} is in order: {', '.join(daemon.links)} on {daemon.server.address}")
        for name in (name for name, link in daemon.links.items() if not link.cameras):
            click.echo(f"Link {name} has no cameras, so it answers Predict and steers nothing.")
    else:
        lifetime.run(serve(), on_hangup=daemon.reload)


@main.command()
@config_argument
@click.option("-o", "--output", required=True, type=PATH, metavar="SURVEY", help="Made, or continued.")
@click.option("--link", help="Needed if the settings have several.")
@click.option(
    "--end", "ends", type=click.Choice(ENDS), multiple=True, default=ENDS, help="Those with an agent."
)
@click.option("--captures", type=click.IntRange(1), help="Stop when the survey has this many.")
@click.option("--rate", type=click.FloatRange(0.01, 100), default=2.0, help="Captures a second.")
@click.option(
    "--max-gap-ms", type=click.FloatRange(1), default=100.0, help="From a frame to its measurement."
)
@click.option("--group-seconds", type=click.FloatRange(0.1), default=10.0, help="How long a group lasts.")
def record(config: Path, output: Path, link: str | None, **plan: Any) -> None:
    """Record a survey with the daemon's cameras and agents. It needs no bundle; Ctrl-C ends it."""
    from beamvis_edge.daemon.settings import DaemonSettings
    from beamvis_edge.recording.recorder import Plan, record

    lifetime.run(record(load(DaemonSettings, config), link, output, Plan(**plan)))
    if (output / "frames.csv").exists():
        suggest("beamvis-convert", "label", output)


@main.command()
@click.argument("address", default=DEFAULT_ADDRESS)
@click.option("--link", "links", multiple=True, help="Repeat for several.  [default: all]")
@click.option("--json", "as_json", is_flag=True, help="Print a line of JSON for each decision.")
@click.option("--tls", nargs=3, type=PATH, metavar="CERTIFICATE KEY AUTHORITY", help="PEM files.")
def watch(address: str, links: tuple[str, ...], as_json: bool, tls: tuple[Path, Path, Path] | None) -> None:
    """Print a daemon's decisions as they change."""
    from google.protobuf.json_format import MessageToDict

    from beamvis_edge.client import Client
    from beamvis_edge.messages import summarise

    try:
        files = Tls(certificate=tls[0], key=tls[1], authority=tls[2]) if tls else None
    except ValidationError as invalid:
        raise SettingsError(f"--tls: {explain(invalid)}") from None

    async def follow(client: Client, link: str) -> None:
        async for decision in client.watch(link):
            if as_json:
                click.echo(
                    json.dumps(
                        MessageToDict(
                            decision,
                            always_print_fields_with_no_presence=True,
                            preserving_proto_field_name=True,
                        )
                    )
                )
            else:
                click.echo(f"{time.strftime('%H:%M:%S')} {link} #{decision.sequence}: {summarise(decision)}")

    async def watch() -> None:
        async with Client(address, files) as client:
            names = links or [link.name for link in (await client.info()).links]
            await asyncio.gather(*(follow(client, name) for name in names))

    lifetime.run(watch())


@main.command()
@config_argument
def agent(config: Path) -> None:
    """Steer one radio by the daemon's decisions."""
    from beamvis_edge.agent import Agent
    from beamvis_edge.agent.settings import AgentSettings

    settings = load(AgentSettings, config)
    lifetime.run(Agent.guarded(settings.open_radio, settings.link, settings.daemon, settings.tls).run())


@main.command()
@config_argument
def release(config: Path) -> None:
    """Hand an agent's radio back to its own sweep, after a crash."""
    from beamvis_edge.agent.settings import RadioSettings
    from beamvis_edge.agent.steering import release_now

    settings = load(RadioSettings, config)
    release_now(settings.open_radio())
    click.echo(f"The {settings.end} radio sweeps by itself.")

"""The `beamvis-edge` command. Each command imports what it needs, since an access point has no OpenCV."""

import asyncio
import json
import logging
import math
import os
import shlex
import signal
import sys
import time
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from pydantic import ValidationError

from beamvis.console import PATH, Commands, suggest
from beamvis.errors import BeamvisError
from beamvis.prediction import ENDS, End
from beamvis.schema import explain
from beamvis_edge import lifetime
from beamvis_edge.address import DEFAULT_ADDRESS, split_address
from beamvis_edge.config import SettingsError, Tls, load
from beamvis_edge.logs import describe_failure, start_logging

if TYPE_CHECKING:
    from beamvis_edge.client import Client

CLIENT_PROTOCOLS = ("beamvis_edge.v1.beam_service_pb2_grpc",)
DAEMON_PROTOCOLS = (*CLIENT_PROTOCOLS, "grpc_health.v1.health", "grpc_reflection.v1alpha.reflection")

config_argument = click.argument("config", type=PATH)
address_argument = click.argument("address", default=DEFAULT_ADDRESS)
tls_option = click.option("--tls", nargs=3, type=PATH, metavar="CERTIFICATE KEY AUTHORITY", help="PEM files.")


def _import_protocols(modules: tuple[str, ...]) -> None:
    """Import generated gRPC code, and explain a failure. It refuses an old protobuf or grpcio."""
    try:
        for module in modules:
            import_module(module)
    except (ModuleNotFoundError, MemoryError):
        raise  # `Commands` has its own messages for these.
    except Exception as failure:
        raise BeamvisError(
            "the protocol did not load. If protobuf or grpcio is old, run: "
            f"pip install --upgrade protobuf grpcio\n{describe_failure(failure)}"
        ) from None


@click.group(cls=Commands, extra="edge")
@click.version_option(package_name="beamvis")
@click.option("--verbose", is_flag=True, help="Log a driver's tracebacks too. They may show passwords.")
def main(verbose: bool) -> None:
    """Serve beams from cameras to access points over gRPC."""
    start_logging()
    logging.getLogger("beamvis_edge").setLevel(logging.DEBUG if verbose else logging.INFO)
    logging.getLogger("grpc").setLevel(logging.ERROR)  # gRPC warns of every stream that a normal stop ends.


@main.command()
@click.option(
    "--seconds",
    type=click.FloatRange(0),
    help="Stop after this long; 0 runs until Ctrl-C.  [default: one loop; a terminal keeps the view]",
)
@click.option(
    "--port", type=click.IntRange(0, 65535), help="For gRPC.  [default: a free one; 50051 with --external]"
)
@click.option("--view-port", type=click.IntRange(0, 65535), help="For the live view.  [default: a free one]")
@click.option("--external", type=click.Choice(ENDS), help="Leave this end free for an agent of your own.")
def demo(seconds: float | None, port: int | None, view_port: int | None, external: End | None) -> None:
    """Steer two replayed radios round a person, in a clip of a synthetic hall."""
    _import_protocols(DAEMON_PROTOCOLS)
    from beamvis_edge.demo.show import demo

    logging.getLogger("beamvis_edge").setLevel(logging.WARNING)
    if port is None:
        port = split_address(DEFAULT_ADDRESS)[1] if external else 0
    if seconds == 0 or (external and seconds is None):
        seconds = math.inf
    stays = seconds is None and sys.stdout.isatty()
    lifetime.run(demo(seconds, stays, port, view_port or 0, external, click.echo))


@main.command()
@click.option(
    "--camera",
    "cameras",
    multiple=True,
    required=True,
    metavar='"SOURCE KEY=VALUE..."',
    help='Such as "/dev/video0 width=1280 height=720". Repeat for several; name=NAME names one.',
)
@click.option("--tx", metavar='"DRIVER KEY=VALUE..."', help='Such as "wil6210 interface=wlan0 peer=MAC".')
@click.option("--rx", metavar='"DRIVER KEY=VALUE..."', help="The same. Leave out an end that does not steer.")
@click.option("--link", default="lab", help="Its name.")
@click.option("--host", default="127.0.0.1", help="The daemon's address, if agents run on other machines.")
def init(cameras: tuple[str, ...], tx: str | None, rx: str | None, link: str, host: str) -> None:
    """Write daemon.toml, and tx.toml and rx.toml for the agents, in the current folder."""
    from beamvis_edge.first_settings import DAEMON, make_settings, write_settings

    if not (radios := {end: radio for end, radio in zip(ENDS, (tx, rx), strict=True) if radio is not None}):
        raise click.UsageError("expected --tx, --rx or both")
    files = make_settings(cameras, radios, link, host)
    write_settings(files)
    click.echo(f"Wrote {', '.join(files)}")
    if "tls" in files[DAEMON]:
        command = shlex.join(["make-certificates.sh", host, *(f"{link}/{end}" for end in radios)])
        click.echo(f"Make their certificates here, with the script in beamvis's deploy folder: {command}")
    for end in radios:
        click.echo(f"Beside the {end} radio, start: beamvis-edge agent {end}.toml")
    only_end = ["--end", *radios] if len(radios) == 1 else []
    suggest("beamvis-edge", "record", DAEMON, "-o", "survey", *only_end)


@main.command()
@config_argument
@click.option("--check", is_flag=True, help="Check the settings, bundles and surveys, and start nothing.")
def serve(config: Path, check: bool) -> None:
    """Run the daemon. SIGHUP reloads the bundles."""
    lifetime.defer_hangups()
    _import_protocols(DAEMON_PROTOCOLS)
    from beamvis_edge.daemon.daemon import Daemon
    from beamvis_edge.daemon.settings import DaemonSettings
    from beamvis_edge.recording.learner import check_surveys, learning

    daemon = Daemon(load(DaemonSettings, config))

    async def serve() -> None:
        async with learning(daemon.links.values()), daemon.running():
            await lifetime.reassure_systemd()

    if check:
        check_surveys(daemon.links.values())
        click.echo(f"{config} is in order: {', '.join(daemon.links)} on {daemon.server.address}")
        for name in (name for name, link in daemon.links.items() if not link.cameras):
            click.echo(f"Link {name} has no cameras, so it answers Predict and steers nothing.")
    else:
        lifetime.run(serve(), on_hangup=daemon.reload)


@main.command()
@config_argument
@click.option("-o", "--output", required=True, type=PATH, metavar="SURVEY", help="Made, or continued.")
@click.option(
    "--link",
    "links",
    multiple=True,
    help="Repeat for several; each then gets a folder in SURVEY.  [default: all]",
)
@click.option(
    "--end", "ends", type=click.Choice(ENDS), multiple=True, default=ENDS, help="Those with an agent."
)
@click.option("--captures", type=click.IntRange(1), help="Stop when the survey has this many.")
@click.option("--rate", type=click.FloatRange(0.01, 100), default=10.0, help="Captures a second.")
@click.option(
    "--max-gap-ms", type=click.FloatRange(1), default=100.0, help="From a frame to its measurement."
)
@click.option("--group-seconds", type=click.FloatRange(0.1), default=10.0, help="How long a group lasts.")
def record(config: Path, output: Path, links: tuple[str, ...], **plan: Any) -> None:
    """Record a survey with the daemon's cameras and agents. It needs no bundle; Ctrl-C ends it."""
    _import_protocols(DAEMON_PROTOCOLS)
    from beamvis_edge.daemon.settings import DaemonSettings
    from beamvis_edge.recording.recorder import Plan, record, survey_folders

    settings = load(DaemonSettings, config)
    folders = survey_folders(settings, links, output)
    lifetime.run(record(settings, folders, Plan(**plan)))
    for link, folder in folders.items():
        if (folder / "frames.csv").exists():
            bundle = os.path.relpath(settings.links[link].bundle or f"{link}.beamvis")
            suggest("beamvis-convert", "build", folder, "-o", bundle)


def _client(address: str, tls: tuple[Path, Path, Path] | None) -> "Client":
    from beamvis_edge.client import Client

    try:
        split_address(address)
    except ValueError as error:
        raise SettingsError(
            f"{address!r} is not an address: {error}. The daemon's is `listen` in its settings"
        ) from None
    try:
        return Client(address, Tls(certificate=tls[0], key=tls[1], authority=tls[2]) if tls else None)
    except ValidationError as invalid:
        raise SettingsError(f"--tls: {explain(invalid)}") from None


@main.command()
@address_argument
@click.option("--link", "links", multiple=True, help="Repeat for several.  [default: all]")
@click.option("--json", "as_json", is_flag=True, help="Print a line of JSON for each decision.")
@tls_option
def watch(address: str, links: tuple[str, ...], as_json: bool, tls: tuple[Path, Path, Path] | None) -> None:
    """Print a daemon's decisions as they change, with its warnings, audits and hand-overs."""
    _import_protocols(CLIENT_PROTOCOLS)
    from google.protobuf.json_format import MessageToDict

    from beamvis_edge.summaries import describe_audit, describe_choice, describe_decision

    def print_json(message: Any) -> None:
        fields = MessageToDict(
            message, always_print_fields_with_no_presence=True, preserving_proto_field_name=True
        )
        click.echo(json.dumps(fields))

    async def follow_station(client: "Client", station: str) -> None:
        async for choice in client.watch_station(station):
            if as_json:
                print_json(choice)
            else:
                click.echo(
                    f"{time.strftime('%H:%M:%S')} {station} #{choice.sequence}: {describe_choice(choice)}"
                )

    async def follow(client: "Client", link: str) -> None:
        audits = 0
        async for decision in client.watch(link):
            if as_json:
                print_json(decision)
                continue
            start = f"{time.strftime('%H:%M:%S')} {link} #{decision.sequence}:"
            if decision.audit.number != audits:
                audits = decision.audit.number
                click.echo(f"{start} {describe_audit(decision.audit)}")
            click.echo(f"{start} {describe_decision(decision)}")

    async def watch() -> None:
        async with _client(address, tls) as client:
            info = await client.info()
            names = links or [link.name for link in info.links]
            stations = [
                one.choice.station for one in info.stations if any(way.name in names for way in one.ways)
            ]
            await asyncio.gather(
                *(follow(client, name) for name in names),
                *(follow_station(client, name) for name in stations),
            )

    lifetime.run(watch())


@main.command()
@address_argument
@tls_option
def gain(address: str, tls: tuple[Path, Path, Path] | None) -> None:
    """Say what each link has gained or, in shadow mode, would have."""
    _import_protocols(CLIENT_PROTOCOLS)
    from beamvis_edge.summaries import describe_station, describe_tally

    async def gain() -> None:
        async with _client(address, tls) as client:
            info = await client.info()
            for link in info.links:
                lines = describe_tally(link.tally) if link.HasField("tally") else ["It is being recorded."]
                click.echo("\n  ".join([link.name, *lines]))
            for station in info.stations:
                click.echo("\n  ".join([f"station {station.choice.station}", *describe_station(station)]))

    lifetime.run(gain())


@main.command()
@config_argument
def agent(config: Path) -> None:
    """Steer a radio by the daemon's decisions, toward one peer or several."""
    _import_protocols(CLIENT_PROTOCOLS)
    from beamvis_edge.agent import Agent
    from beamvis_edge.agent.settings import AgentSettings

    settings = load(AgentSettings, config)
    agents = [Agent.guarded(p.open_radio, p.link, settings.daemon, settings.tls) for p in settings.peers()]
    lifetime.run(Agent.run_together(agents))


@main.command()
@config_argument
@click.option("--release", is_flag=True, help="Only hand the traffic back to the system, as after a crash.")
def route(config: Path, release: bool) -> None:
    """Move a station's traffic by the daemon's choices, before its link is blocked."""
    _import_protocols(CLIENT_PROTOCOLS)
    from beamvis_edge.agent.route_settings import RouteSettings, SwitchSettings
    from beamvis_edge.agent.routing import RouteAgent, SwitchAsRadio
    from beamvis_edge.agent.steering import release_now

    if release:
        release_now(SwitchAsRadio(load(SwitchSettings, config).open_switch))
        click.echo("The traffic follows the system's own routes.")
    else:
        settings = load(RouteSettings, config)
        lifetime.run(RouteAgent(settings.open_switch, settings.station, settings.daemon, settings.tls).run())


@main.command()
@config_argument
def release(config: Path) -> None:
    """Hand an agent's radio back to its own sweep, after a crash. It keeps trying for a minute."""
    _import_protocols(CLIENT_PROTOCOLS)
    from beamvis_edge.agent.settings import RadioSettings
    from beamvis_edge.agent.steering import release_now

    settings = load(RadioSettings, config)
    radios, failures = [], []
    for peer in settings.peers():
        try:
            radios.append(peer.open_radio())
        except BeamvisError as failure:  # The other peers must be released all the same.
            failures.append(failure)
    if radios:
        # Otherwise Ctrl-C would wait for the threads that keep trying.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        release_now(*radios, is_last_resort=True)
    if failures:
        raise failures[0]
    if all(radio.sweeps_by_itself for radio in radios):
        click.echo(f"The {settings.end} radio sweeps by itself.")
    else:
        click.echo(f"The {settings.end} radio is released. It finds no beam until its agent runs.")


@main.command()
@config_argument
@click.option(
    "--peer-beam",
    type=click.IntRange(0),
    help="The peer's beam in each probe, if it steers too.  [default: the best of a sweep, or none]",
)
@click.option(
    "--max-wait-s",
    type=click.FloatRange(0, 3600),
    default=10.0,
    help="For the radio's min_interval_s, in all. Steps whose locks do not fit are skipped.",
)
def check_radio(config: Path, peer_beam: int | None, max_wait_s: float) -> None:
    """Try an agent's driver on its radio: lock, release, probe, timing and noise.

    It needs no daemon. Stop the agent and keep the radios still. The link is briefly put on a poor beam.
    """
    _import_protocols(CLIENT_PROTOCOLS)
    from beamvis_edge import radio_check
    from beamvis_edge.agent.settings import AgentSettings
    from beamvis_edge.radio_check.results import StepResult

    results: list[StepResult] = []

    def show(result: StepResult) -> None:
        results.append(result)
        click.echo(f"  {result.grade:<4}  {result.step:<15}  {result.text}")

    for peer in load(AgentSettings, config).peers():
        click.echo(f"{peer.link}/{peer.end}")
        radio_check.check_radio(peer.open_radio, show, peer_beam, max_wait_s)
    if failed := [result.step for result in results if result.grade == "FAIL"]:
        raise click.ClickException(f"the driver failed: {', '.join(failed)}")
    skipped = [result.step for result in results if result.grade == "skip"]
    click.echo(f"Nothing failed. Not checked: {', '.join(skipped)}." if skipped else "Nothing failed.")


@main.command()
@config_argument
def calibrate_phaser(config: Path) -> None:
    """Measure a Phaser's elements and its source, for the agent with these settings. Stop the agent first."""
    _import_protocols(CLIENT_PROTOCOLS)
    from beamvis_edge.agent.settings import RadioSettings
    from beamvis_edge.radios.phaser import Phaser
    from beamvis_edge.radios.phaser_calibration import calibrate, check_name

    def ask(instruction: str) -> None:
        click.prompt(f"{instruction}. Then press Enter", default="", show_default=False)
        click.echo("Measuring. Keep out of the way.")

    options = load(RadioSettings, config).peers()[0].options
    if not isinstance(options, Phaser.Options):
        raise SettingsError(f'{config}: expected driver = "phaser"')
    check_name(options.calibration)
    calibration = calibrate(options.open_kit(), ask)
    calibration.save(options.calibration)
    click.echo(f"Wrote {options.calibration}. The source is at {calibration.source_hz / 1e9:.4f} GHz.")
    suggest("beamvis-edge", "check-radio", config)

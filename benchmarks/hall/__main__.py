"""Write the timed surveys of a drawn hall. From benchmarks/, run: python -m hall SURVEYS/hall"""

from pathlib import Path
from typing import NamedTuple

import click

from beamvis.console import PATH
from hall.play import play
from hall.site import Hall, HallCamera, Triple
from hall.surveys import write_survey

HALLS = {
    "first": Hall(),
    "second": Hall(
        width_m=8.5,
        length_m=9.0,
        access_point=(5.0, 0.3, 1.5),
        camera=HallCamera(origin=(0.3, 8.8, 3.2), target=(4.6, 4.0, 0.3), field_of_view_deg=85),
        markers_bgr=((40, 40, 210), (40, 180, 50)),
        wall_losses_db=(9, 6),
        people=3,
        seed=2,
    ),
    "beside": Hall(  # This hall's camera is beside the access point, and cannot see it.
        access_point=(3.2, 0.3, 1.5),
        camera=HallCamera(origin=(3.7, 0.35, 2.7), target=(3.4, 4.2, 0.4), field_of_view_deg=95),
        seed=3,
    ),
    "robot": Hall(
        camera=HallCamera(origin=(3.5, 4.6, 5.0), target=(3.5, 4.2, 0), field_of_view_deg=105),
        station="robot",
        seed=4,
    ),
    "carrier": Hall(station="carried", seed=5),
    "fisheye": Hall(
        camera=HallCamera(
            origin=(3.5, 4.2, 3.2), target=(3.5, 4.1, 0), field_of_view_deg=180, is_fisheye=True
        ),
        seed=6,
    ),
}


class Take(NamedTuple):
    seconds: int
    seed: int
    boxed: int | None = None
    """How many captures keep their boxes, as a user would leave them. With `None`, all do."""
    turn_deg: float = 0
    twins: int = 0
    carried: Triple = (0, 0, 0)
    aimed: Triple = (0, 0, 0)
    knocked_deg: Triple = (0, 0, 0)


TAKES = {
    "train": Take(180, seed=1, boxed=20),
    "test": Take(120, seed=2),
    "long": Take(420, seed=12),
    "turning": Take(40, seed=3, turn_deg=30),
    "twins": Take(60, seed=4, twins=2),
    "bumped": Take(30, seed=5, aimed=(0.25, -0.2, 0.2)),
    "steady": Take(30, seed=5),
    "knocked": Take(30, seed=5, knocked_deg=(2.0, -2.0, 1.0)),
    "carried": Take(30, seed=5, carried=(-0.35, 0.1, -0.2)),
}


@click.command(help=__doc__)
@click.argument("output", type=PATH)
@click.argument("names", nargs=-1, type=click.Choice(list(TAKES)))
@click.option("--hall", "which", type=click.Choice(list(HALLS)), default="first")
def main(output: Path, names: tuple[str, ...], which: str) -> None:
    output.mkdir(parents=True, exist_ok=True)
    for name in names or TAKES:
        take = TAKES[name]
        hall = HALLS[which].with_camera_moved(take.carried, take.aimed, take.knocked_deg)
        write_survey(
            output / name, play(hall, take.seconds, take.seed, take.turn_deg, take.twins), take.boxed
        )
        click.echo(f"wrote {output / name}")


if __name__ == "__main__":
    main()

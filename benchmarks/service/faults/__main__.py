"""Random faults against four links on one camera. From benchmarks/, run: python -m service.faults

The seed fixes each link's series of faults. How they overlap depends on the machine.
"""

import click

from service.deployment import Deployment
from service.faults.trial import LEASE_S, FaultTrial

LINKS = 4


@click.command(help=__doc__)
@click.option("--count", default=2000)
@click.option("--seed", default=0)
def main(count: int, seed: int) -> None:
    with Deployment.open() as deployment:
        outcome = FaultTrial(deployment, LINKS).run(count, seed)
        tracebacks = deployment.output().count("Traceback")
    for name, times in outcome.faults.most_common():
        click.echo(f"{times:6}  {name}")
    click.echo(f"{outcome.locks} locks, and {tracebacks} tracebacks in the logs")
    click.echo(f"the longest that a radio stayed on a beam with no lease: {outcome.longest_overstay_s:.3f} s")
    click.echo(
        f"a lease of {LEASE_S} s ended at most {outcome.longest_past_a_frame_s:.3f} s after a good frame"
    )
    if not outcome.is_safe:
        raise click.ClickException("that is too long")


if __name__ == "__main__":
    main()

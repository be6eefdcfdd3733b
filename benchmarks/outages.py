"""Hand-over against a simulated survey's truth. Give a bundle and a survey for each of a station's links.

A link carries nothing while its direct path has lost 10 dB. The fades are played as recorded, and then as
abruptly as measured ones come: with no sign before that moment.
"""

from dataclasses import replace
from pathlib import Path

import click
import numpy as np

from beamvis import BeamSelector
from beamvis.console import PATH
from beamvis.evaluation.blockage.fades import BLOCKED_DB, Fades
from beamvis.evaluation.blockage.foresight import judge, warnings_over
from beamvis.evaluation.blockage.outage import SurveyedLink, compare_outages
from beamvis.evaluation.scoring import predict_captures
from beamvis.survey import Survey
from truth import losses_db

ABRUPT_DB = 17.0  # This is the median depth of the blockages in scenario 17 of DeepSense 6G.
TOUCHED_DB = 0.5


def watch(bundle: Path, folder: Path) -> SurveyedLink:
    selector, survey = BeamSelector(bundle), Survey.load(folder)
    outcomes, lost_db = list(predict_captures(selector, survey, survey.captures)), losses_db(survey)
    times_s = np.array([outcome.capture.time_s for outcome in outcomes], float)
    return SurveyedLink(
        selector, survey, outcomes, Fades(times_s, np.array([lost_db[o.capture.name] for o in outcomes]))
    )


def made_abrupt(link: SurveyedLink) -> SurveyedLink:
    """The link with abrupt fades: a shadowed capture gets the last clear sweep, less `ABRUPT_DB` if
    blocked."""
    sweeps, values = link.survey.sweeps, {}
    clear_db = sweeps.values[link.outcomes[0].capture.name]
    for outcome, depth_db in zip(link.outcomes, link.fades.depths_db, strict=True):
        clear_db = sweeps.values[outcome.capture.name] if depth_db < TOUCHED_DB else clear_db
        values[outcome.capture.name] = clear_db - ABRUPT_DB * (depth_db >= BLOCKED_DB)
    return link._replace(survey=replace(link.survey, sweeps=replace(sweeps, values=values)))


@click.command(help=__doc__)
@click.option("--link", "paths", type=(PATH, PATH), multiple=True, required=True, metavar="BUNDLE SURVEY")
def main(paths: list[tuple[Path, Path]]) -> None:
    links = [watch(bundle, folder) for bundle, folder in paths]
    first = links[0]
    click.echo(
        f"Warnings on the first link: {judge(first.fades, warnings_over(first.selector, first.outcomes))}"
    )
    for name, played in (("as recorded", links), ("abrupt", list(map(made_abrupt, links)))):
        for count in sorted({1, len(links)}):
            for switch_s in (0.1, 0.3):
                click.echo(f"\nLinks: {count}; fades {name}\n{compare_outages(played[:count], switch_s)}")


if __name__ == "__main__":
    main()

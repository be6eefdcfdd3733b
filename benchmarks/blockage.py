"""Blockage warnings, against a simulated survey's truth."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import click
import numpy as np

from beamvis import BeamSelector
from beamvis.bundle.figures import WarningScore
from beamvis.console import PATH
from beamvis.evaluation.blockage.fades import Fades, dips_db, measure_fades
from beamvis.evaluation.blockage.foresight import judge, warnings_over
from beamvis.evaluation.scoring import Outcome, predict_captures
from beamvis.images import Frame
from beamvis.selector import Selector
from beamvis.survey import Capture, Survey
from beamvis_convert.training.blockage.fitter import Fitter
from disturbances import dim, flicker, move
from truth import losses_db

Change = Callable[[Frame, float], Frame]
CHANGES: dict[str, Change] = {
    "as recorded": lambda frame, _: frame,
    "dimmed": lambda frame, time_s: dim(frame, 1 - 0.4 * min(time_s / 60, 1)),
    "shifted": lambda frame, _: move(frame, right=0.0141, down=-0.0141),
    "flickering": flicker,
}
COUNTS, DRAWS = (2, 5, 10, 20), 5


@dataclass(frozen=True)
class ChangedSurvey(Survey):
    change: Change = field(kw_only=True)

    def frame(self, capture: Capture, camera: str) -> Frame:
        return self.change(super().frame(capture, camera), capture.time_s or 0)


def watched(selector: Selector, survey: Survey) -> list[Outcome]:
    return list(predict_captures(selector, survey, survey.captures))


def against_truth(selector: Selector, survey: Survey, outcomes: Sequence[Outcome]) -> WarningScore:
    lost_db = losses_db(survey)
    times_s = np.array([outcome.capture.time_s for outcome in outcomes], float)
    fades = Fades(times_s, np.array([lost_db[outcome.capture.name] for outcome in outcomes]))
    figures = judge(fades, warnings_over(selector, outcomes))
    assert figures
    return figures


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@click.argument("bundle", type=PATH)
@click.argument("test", type=PATH)
@click.argument("names", nargs=-1, type=click.Choice(list(CHANGES)))
def score(bundle: Path, test: Path, names: tuple[str, ...]) -> None:
    """Score warnings on frames as recorded, dimmed to 0.6 over a minute, shifted by 2%, and flickering."""
    selector, survey = BeamSelector(bundle), Survey.load(test)
    for name in names or CHANGES:
        changed = ChangedSurvey(**vars(survey), change=CHANGES[name])
        click.echo(f"{name}: {against_truth(selector, survey, watched(selector, changed))}")


@main.command()
@click.argument("bundle", type=PATH)
@click.argument("training", type=PATH)
@click.argument("test", type=PATH)
@click.option(
    "--signal", is_flag=True, help="Learn from the best pair's level in whole dB, as stock radios give."
)
def curve(bundle: Path, training: Path, test: Path, signal: bool) -> None:
    """The link is placed anew from stretches of the training survey that hold so many blockages."""
    selector, survey, unseen = BeamSelector(bundle), Survey.load(training), Survey.load(test)
    site, networks = selector.site, selector.networks
    assert site.warnings
    outcomes, tested = watched(selector, survey), watched(selector, unseen)
    fades = measure_fades(selector, survey, outcomes)
    if signal:
        levels_db = [np.nanmax(survey.sweeps.values[outcome.capture.name]).round() for outcome in outcomes]
        fades = Fades(fades.times_s, dips_db(fades.times_s, np.array(levels_db)))
    fitter = Fitter(site, networks, site.warnings.view, outcomes, fades, seed=0)
    onsets = fades.onsets()
    cuts = [0, *((onsets[:-1] + onsets[1:]) // 2), len(outcomes)]
    for count in (*COUNTS, len(onsets)):
        results = []
        for first in np.unique(np.linspace(0, len(onsets) - count, DRAWS).astype(int)):
            warnings = fitter.fit(range(cuts[first], cuts[first + count]))
            taught = Selector(site.model_copy(update={"warnings": warnings}), networks)
            figures = against_truth(taught, unseen, tested)
            results.append(f"{figures.foreseen:.0%} at {figures.false_time:.1%}")
        click.echo(f"{count:>3} blockages: {', '.join(results)}")


if __name__ == "__main__":
    main()

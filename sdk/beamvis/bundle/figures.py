"""The figures that a bundle carries about itself: how it did in validation, in warning and in parity."""

from beamvis.prediction import Pair, describe
from beamvis.schema import Schema


class Figures(Schema):
    """Shares of all captures: a declined capture or an unmeasured pair is a miss. Winners give no dB."""

    top1: float
    top3: float
    top5: float
    within_1db: float | None
    mean_loss_db: float | None
    """The mean loss against the best pair, over the captures that were answered with a measured pair."""
    unmeasured: int


class Score(Schema):
    captures: int
    from_frames: int
    """The captures that went through both stages. The rest were answered from their boxes."""
    answered: float
    declined: dict[str, int]
    model: Figures
    fixed_pair: Pair
    """The one pair that does best on these same captures."""
    fixed: Figures
    """That pair's figures in dB. Each top-K is that of the K pairs which win most often."""

    def __str__(self) -> str:
        def line(name: str, figures: Figures) -> str:
            within = "-" if figures.within_1db is None else f"{figures.within_1db:.1%}"
            loss = "-" if figures.mean_loss_db is None else f"{figures.mean_loss_db:.2f} dB"
            return f"{name:<16}{within:>12}{loss:>11}{figures.top1:>8.1%}{figures.top3:>8.1%}"

        declined = "".join(f", {count} {reason}" for reason, count in self.declined.items())
        unmeasured = f", {self.model.unmeasured} with an unmeasured pair" if self.model.unmeasured else ""
        left_out = sum(self.declined.values()) + self.model.unmeasured
        caveat = (
            f"\nOur mean loss leaves out the {left_out} captures with no answer, or an unmeasured one."
            if left_out and self.model.mean_loss_db is not None
            else ""
        )
        return (
            f"{self.captures} captures ({self.from_frames} from frames): "
            f"{self.answered:.1%} answered{declined}{unmeasured}\n"
            f"{'':<16}{'within 1 dB':>12}{'mean loss':>11}{'top-1':>8}{'top-3':>8}\n"
            f"{line('beamvis', self.model)}\n"
            f"{line('best fixed beam', self.fixed)}   ({describe(self.fixed_pair)}){caveat}"
        )


class Parity(Schema):
    """How closely the bundle followed the full-precision models when it was exported."""

    cases: int
    answered: int
    """The cases that the full-precision models answered."""
    agreement: float
    """The share on which both declined, or both chose the same pair or a near tie."""
    max_score_error: float
    max_position_error_px: float
    max_snr_error_db: float | None = None
    """The largest error in the leading pairs' SNR, for the same positions; `None` without SNR."""

    def __str__(self) -> str:
        snr = "" if self.max_snr_error_db is None else f", SNR within {self.max_snr_error_db:.2f} dB"
        return (
            f"{self.agreement:.1%} of {self.cases} cases agree with full precision "
            f"({self.answered} answered); scores within {self.max_score_error:.2f}, "
            f"positions within {self.max_position_error_px:.1f} px{snr}"
        )


class WarningScore(Schema):
    """How well blockages were warned of, by a tracker with no readings."""

    blockages: int
    foreseen: float
    """The share for which a warning stood from 0.25 s before."""
    foreseen_early: float
    """The share for which a warning stood from 0.5 s before."""
    false_time: float | None
    """The share of the clear time that was under a warning."""
    timing_error_s: float | None
    """The median of `in_s`'s error, 0.25 s before."""

    def __str__(self) -> str:
        false = "the link was never clear for long"
        if self.false_time is not None:
            false = f"false warnings in {self.false_time:.1%} of the clear time"
        timing = "" if self.timing_error_s is None else f", timed to {self.timing_error_s:.2f} s"
        return (
            f"{self.foreseen:.0%} of {self.blockages} blockages foreseen by 0.25 s "
            f"({self.foreseen_early:.0%} by 0.5 s){timing}; {false}"
        )

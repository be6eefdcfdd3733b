"""Whether a link has faded, for hand-over. It outlasts the link's trackers, and needs no frames."""

from beamvis.link.dips import Dips

RESUME_S = 0.3  # Once probes have stopped, a signal is given this much longer to come again.


class LinkLevels:
    """A signal and a probe have different scales, so each is held against its own usual level."""

    def __init__(self) -> None:
        self.signals, self.probes = Dips(), Dips()

    def is_known(self, now_s: float) -> bool:
        """Whether a fade would show. Probes stop whenever the tracker has nothing to ask."""
        return self.signals.is_heard or self._is_probed(now_s)

    def is_faded(self, now_s: float) -> bool:
        """Probes come first, since a signal is not read while the beams keep changing."""
        if self._is_probed(now_s):
            return self.probes.is_faded(now_s)
        is_awaited = (
            self._is_probed(now_s - RESUME_S) and self.signals.is_heard and self.signals.is_silent(now_s)
        )
        return self.signals.is_faded(now_s) and not is_awaited

    def _is_probed(self, now_s: float) -> bool:
        return self.probes.is_heard and not self.probes.is_silent(now_s)

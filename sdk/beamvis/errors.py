"""The errors that bad input, files or settings cause."""


class BeamvisError(Exception):
    """Base of them all. The message says what was expected, what came and what to do."""


class FrameError(BeamvisError):
    """A frame or box that the selector cannot use."""


class BundleError(BeamvisError):
    """A bundle that is damaged, too large, too new, or computed wrongly on this machine."""


class SurveyError(BeamvisError):
    """A survey or codebook that cannot be read, or holds too little to learn from."""

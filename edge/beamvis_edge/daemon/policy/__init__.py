"""The rules for whether to steer a link, to which beams and for how long.

Nothing here does I/O or reads a clock. The caller passes the time in, so tests can simulate it.
"""

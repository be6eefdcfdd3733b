"""A link's memory: from sightings to tracks, and from tracks and readings to probes and a beam.

Nothing here reads a clock or does I/O. A pair is known by its number among the site's `pairs`.
"""

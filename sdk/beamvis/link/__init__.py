"""One link: a Bayesian filter over its channel, and the rule that steers, probes or sweeps by that.

Nothing here reads a clock or does I/O. A pair is known by its number among the site's `pairs`.
"""

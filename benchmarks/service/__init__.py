"""The real daemon and its agents, as processes on loopback, with replayed radios."""

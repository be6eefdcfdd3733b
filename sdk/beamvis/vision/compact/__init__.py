"""The default pipeline: a small detector on a window round each radio, then a network over positions."""

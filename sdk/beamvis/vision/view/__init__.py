"""Aligning frames with the surveyed view. A position in a frame means nothing until that is done."""

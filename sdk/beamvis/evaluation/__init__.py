"""Judging a bundle: its accuracy on a survey, and its answers and speed on this machine."""

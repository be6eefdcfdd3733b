"""Judging blockage warnings against a timed survey's own fades."""

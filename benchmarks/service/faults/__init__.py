"""Random faults against a real daemon and its agents, and the check that no radio outstays its lease."""

"""From a survey to a run: the full-precision networks of either pipeline."""

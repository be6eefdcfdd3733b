"""The `paper` pipeline: training it, and taking over models that were trained elsewhere."""

"""From a run to a bundle: quantisation, and the parity check that a bundle must pass."""

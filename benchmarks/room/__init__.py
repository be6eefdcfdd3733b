"""The synthetic room that the figures come from."""

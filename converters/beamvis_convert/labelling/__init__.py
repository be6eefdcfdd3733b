"""A local page on which to box the radios in a few well-spread captures."""

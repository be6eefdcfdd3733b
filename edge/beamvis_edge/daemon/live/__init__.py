"""The live view. The page asks for each state and picture, so nothing is done while nobody looks."""

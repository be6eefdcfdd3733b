"""The live view. The page asks for each state and picture, so it costs little while nobody looks."""

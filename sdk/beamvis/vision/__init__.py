"""Stage 1: whether a camera has moved, and the two pipelines that find the radios in its frames."""

"""What the cameras say: tracks, the ways in which they could be a link, and who may block it."""

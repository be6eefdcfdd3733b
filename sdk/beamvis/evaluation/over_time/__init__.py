"""Playing a timed survey as a live link, with the tracker and with the same radios but no camera."""

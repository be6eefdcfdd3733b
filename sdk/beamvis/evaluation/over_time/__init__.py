"""A timed survey played as a live link: the tracker, beside the same radios with no camera."""

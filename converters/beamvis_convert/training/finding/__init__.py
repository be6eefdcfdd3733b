"""Finding the station in a survey that has no boxes: it is the thing whose place goes with the sweeps."""

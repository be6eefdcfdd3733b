"""Whether to steer a link, to what and for how long. All of it is given its clock, and does no I/O."""

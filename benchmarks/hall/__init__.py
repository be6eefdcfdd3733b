"""A drawn hall, in which a station roams and people walk through its link. All of it is synthetic."""

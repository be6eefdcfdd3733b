"""The columns of a survey's tables. docs/formats.md says what each means.

`reader.py`, `sweeps.py` and `signals.py` read their values, and `new_rows.py` writes them.
"""

from beamvis.prediction import ENDS

CORNERS = ("x0", "y0", "x1", "y1")
UNKNOWN = "unknown"
"""The device of a box that a detector found, and that may or may not be the station."""
BEAM_COLUMNS = ("tx_beam", "rx_beam")

FRAME_COLUMNS = ("capture", "camera", "image")
BOX_COLUMNS = ("capture", "camera", "device", *CORNERS)
SIGNAL_COLUMNS = {end: f"{end}_signal_db" for end in ENDS}
HEADING_COLUMNS = {end: f"{end}_heading_deg" for end in ENDS}
CAPTURE_COLUMNS = ("capture", "group", "time_s", *SIGNAL_COLUMNS.values(), *HEADING_COLUMNS.values())

REQUIRED_COLUMNS = {
    "frames.csv": FRAME_COLUMNS,
    "boxes.csv": BOX_COLUMNS,
    # This table also needs one or both of BEAM_COLUMNS, and snr_db unless its rows are winners.
    "sweeps.csv": ("capture",),
    "captures.csv": ("capture",),
}
"""A table's header is the first line that names all of these. Unknown columns are kept, and are not read."""

DECIMAL_COLUMNS = (*CORNERS, "snr_db", "time_s", *SIGNAL_COLUMNS.values(), *HEADING_COLUMNS.values())
"""The columns whose numbers show whether a table uses decimal commas."""

MISNAMED = {"snr_db": "snr"} | {
    f"{end}_beam": f"^{end}$|(?=.*{end}).*(beam|sector|index|idx|codeword)" for end in ENDS
}
"""For each optional column of `sweeps.csv`, a pattern of the other names that a user might give it.

Such a name is refused. If it were ignored, sweeps would be read as winners, or an end as not steering.
"""

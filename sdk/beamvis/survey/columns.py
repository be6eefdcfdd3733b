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
    "sweeps.csv": ("capture",),  # then either or both of BEAM_COLUMNS, and snr_db unless its rows are winners
    "captures.csv": ("capture",),
}
"""By which each table's header is found. Any other column is kept, and means nothing."""

DECIMAL_COLUMNS = (*CORNERS, "snr_db", "time_s", *SIGNAL_COLUMNS.values(), *HEADING_COLUMNS.values())
"""Those whose numbers may have a decimal comma."""

MISNAMED = {"snr_db": "snr"} | {
    f"{end}_beam": f"^{end}$|(?=.*{end}).*(beam|sector|index|idx|codeword)" for end in ENDS
}
"""Without these columns `sweeps.csv` means something else, so a name that matches the pattern is an error."""

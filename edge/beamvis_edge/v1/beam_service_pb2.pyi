from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class End(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    END_UNSPECIFIED: _ClassVar[End]
    END_TX: _ClassVar[End]
    END_RX: _ClassVar[End]

class Reason(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    REASON_UNSPECIFIED: _ClassVar[Reason]
    REASON_NOT_SEEN: _ClassVar[Reason]
    REASON_AMBIGUOUS: _ClassVar[Reason]
    REASON_OUTSIDE_SURVEY: _ClassVar[Reason]
    REASON_VIEW_CHANGED: _ClassVar[Reason]
    REASON_NO_FRAME: _ClassVar[Reason]
    REASON_BAD_FRAME: _ClassVar[Reason]
    REASON_TOO_SLOW: _ClassVar[Reason]
    REASON_MODEL_FAILED: _ClassVar[Reason]
    REASON_UNCERTAIN: _ClassVar[Reason]

class Control(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    CONTROL_UNSPECIFIED: _ClassVar[Control]
    CONTROL_STEERING: _ClassVar[Control]
    CONTROL_WAITING_FOR_AGENTS: _ClassVar[Control]
    CONTROL_RADIO_FAULT: _ClassVar[Control]
    CONTROL_SHADOW: _ClassVar[Control]
    CONTROL_AUDITING: _ClassVar[Control]
    CONTROL_DOUBTED: _ClassVar[Control]
    CONTROL_FALLBACK: _ClassVar[Control]
    CONTROL_RATE_LIMITED: _ClassVar[Control]
    CONTROL_RECORDING: _ClassVar[Control]

class MeasurementKind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    MEASUREMENT_KIND_UNSPECIFIED: _ClassVar[MeasurementKind]
    MEASUREMENT_KIND_CHOICE: _ClassVar[MeasurementKind]
    MEASUREMENT_KIND_SWEEP: _ClassVar[MeasurementKind]

class Cause(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    CAUSE_UNSPECIFIED: _ClassVar[Cause]
    CAUSE_FORESEEN: _ClassVar[Cause]
    CAUSE_FADED: _ClassVar[Cause]
    CAUSE_WORSE: _ClassVar[Cause]
END_UNSPECIFIED: End
END_TX: End
END_RX: End
REASON_UNSPECIFIED: Reason
REASON_NOT_SEEN: Reason
REASON_AMBIGUOUS: Reason
REASON_OUTSIDE_SURVEY: Reason
REASON_VIEW_CHANGED: Reason
REASON_NO_FRAME: Reason
REASON_BAD_FRAME: Reason
REASON_TOO_SLOW: Reason
REASON_MODEL_FAILED: Reason
REASON_UNCERTAIN: Reason
CONTROL_UNSPECIFIED: Control
CONTROL_STEERING: Control
CONTROL_WAITING_FOR_AGENTS: Control
CONTROL_RADIO_FAULT: Control
CONTROL_SHADOW: Control
CONTROL_AUDITING: Control
CONTROL_DOUBTED: Control
CONTROL_FALLBACK: Control
CONTROL_RATE_LIMITED: Control
CONTROL_RECORDING: Control
MEASUREMENT_KIND_UNSPECIFIED: MeasurementKind
MEASUREMENT_KIND_CHOICE: MeasurementKind
MEASUREMENT_KIND_SWEEP: MeasurementKind
CAUSE_UNSPECIFIED: Cause
CAUSE_FORESEEN: Cause
CAUSE_FADED: Cause
CAUSE_WORSE: Cause

class Beam(_message.Message):
    __slots__ = ("index", "weights", "azimuth_deg", "elevation_deg")
    INDEX_FIELD_NUMBER: _ClassVar[int]
    WEIGHTS_FIELD_NUMBER: _ClassVar[int]
    AZIMUTH_DEG_FIELD_NUMBER: _ClassVar[int]
    ELEVATION_DEG_FIELD_NUMBER: _ClassVar[int]
    index: int
    weights: _containers.RepeatedScalarFieldContainer[float]
    azimuth_deg: float
    elevation_deg: float
    def __init__(self, index: _Optional[int] = ..., weights: _Optional[_Iterable[float]] = ..., azimuth_deg: _Optional[float] = ..., elevation_deg: _Optional[float] = ...) -> None: ...

class Codebook(_message.Message):
    __slots__ = ("id", "beams")
    ID_FIELD_NUMBER: _ClassVar[int]
    BEAMS_FIELD_NUMBER: _ClassVar[int]
    id: str
    beams: _containers.RepeatedCompositeFieldContainer[Beam]
    def __init__(self, id: _Optional[str] = ..., beams: _Optional[_Iterable[_Union[Beam, _Mapping]]] = ...) -> None: ...

class Candidate(_message.Message):
    __slots__ = ("tx", "rx", "probability", "snr_db")
    TX_FIELD_NUMBER: _ClassVar[int]
    RX_FIELD_NUMBER: _ClassVar[int]
    PROBABILITY_FIELD_NUMBER: _ClassVar[int]
    SNR_DB_FIELD_NUMBER: _ClassVar[int]
    tx: Beam
    rx: Beam
    probability: float
    snr_db: float
    def __init__(self, tx: _Optional[_Union[Beam, _Mapping]] = ..., rx: _Optional[_Union[Beam, _Mapping]] = ..., probability: _Optional[float] = ..., snr_db: _Optional[float] = ...) -> None: ...

class Blockage(_message.Message):
    __slots__ = ("in_us", "probability", "detour")
    IN_US_FIELD_NUMBER: _ClassVar[int]
    PROBABILITY_FIELD_NUMBER: _ClassVar[int]
    DETOUR_FIELD_NUMBER: _ClassVar[int]
    in_us: int
    probability: float
    detour: Candidate
    def __init__(self, in_us: _Optional[int] = ..., probability: _Optional[float] = ..., detour: _Optional[_Union[Candidate, _Mapping]] = ...) -> None: ...

class CameraOffset(_message.Message):
    __slots__ = ("camera", "is_known", "is_aligned", "right_px", "down_px", "roll_deg", "zoom")
    CAMERA_FIELD_NUMBER: _ClassVar[int]
    IS_KNOWN_FIELD_NUMBER: _ClassVar[int]
    IS_ALIGNED_FIELD_NUMBER: _ClassVar[int]
    RIGHT_PX_FIELD_NUMBER: _ClassVar[int]
    DOWN_PX_FIELD_NUMBER: _ClassVar[int]
    ROLL_DEG_FIELD_NUMBER: _ClassVar[int]
    ZOOM_FIELD_NUMBER: _ClassVar[int]
    camera: str
    is_known: bool
    is_aligned: bool
    right_px: float
    down_px: float
    roll_deg: float
    zoom: float
    def __init__(self, camera: _Optional[str] = ..., is_known: bool = ..., is_aligned: bool = ..., right_px: _Optional[float] = ..., down_px: _Optional[float] = ..., roll_deg: _Optional[float] = ..., zoom: _Optional[float] = ...) -> None: ...

class BeamPair(_message.Message):
    __slots__ = ("tx_beam", "rx_beam")
    TX_BEAM_FIELD_NUMBER: _ClassVar[int]
    RX_BEAM_FIELD_NUMBER: _ClassVar[int]
    tx_beam: int
    rx_beam: int
    def __init__(self, tx_beam: _Optional[int] = ..., rx_beam: _Optional[int] = ...) -> None: ...

class Audit(_message.Message):
    __slots__ = ("number", "is_good", "decided", "found", "loss_db")
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    IS_GOOD_FIELD_NUMBER: _ClassVar[int]
    DECIDED_FIELD_NUMBER: _ClassVar[int]
    FOUND_FIELD_NUMBER: _ClassVar[int]
    LOSS_DB_FIELD_NUMBER: _ClassVar[int]
    number: int
    is_good: bool
    decided: BeamPair
    found: BeamPair
    loss_db: float
    def __init__(self, number: _Optional[int] = ..., is_good: bool = ..., decided: _Optional[_Union[BeamPair, _Mapping]] = ..., found: _Optional[_Union[BeamPair, _Mapping]] = ..., loss_db: _Optional[float] = ...) -> None: ...

class Lease(_message.Message):
    __slots__ = ("stamp_us", "valid_for_us")
    STAMP_US_FIELD_NUMBER: _ClassVar[int]
    VALID_FOR_US_FIELD_NUMBER: _ClassVar[int]
    stamp_us: int
    valid_for_us: int
    def __init__(self, stamp_us: _Optional[int] = ..., valid_for_us: _Optional[int] = ...) -> None: ...

class Decision(_message.Message):
    __slots__ = ("link", "sequence", "candidates", "reason", "tx_codebook_id", "rx_codebook_id", "frame_age_us", "lease", "control", "blockage", "offsets", "unseen", "audit")
    LINK_FIELD_NUMBER: _ClassVar[int]
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    CANDIDATES_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    TX_CODEBOOK_ID_FIELD_NUMBER: _ClassVar[int]
    RX_CODEBOOK_ID_FIELD_NUMBER: _ClassVar[int]
    FRAME_AGE_US_FIELD_NUMBER: _ClassVar[int]
    LEASE_FIELD_NUMBER: _ClassVar[int]
    CONTROL_FIELD_NUMBER: _ClassVar[int]
    BLOCKAGE_FIELD_NUMBER: _ClassVar[int]
    OFFSETS_FIELD_NUMBER: _ClassVar[int]
    UNSEEN_FIELD_NUMBER: _ClassVar[int]
    AUDIT_FIELD_NUMBER: _ClassVar[int]
    link: str
    sequence: int
    candidates: _containers.RepeatedCompositeFieldContainer[Candidate]
    reason: Reason
    tx_codebook_id: str
    rx_codebook_id: str
    frame_age_us: int
    lease: Lease
    control: Control
    blockage: Blockage
    offsets: _containers.RepeatedCompositeFieldContainer[CameraOffset]
    unseen: _containers.RepeatedScalarFieldContainer[End]
    audit: Audit
    def __init__(self, link: _Optional[str] = ..., sequence: _Optional[int] = ..., candidates: _Optional[_Iterable[_Union[Candidate, _Mapping]]] = ..., reason: _Optional[_Union[Reason, str]] = ..., tx_codebook_id: _Optional[str] = ..., rx_codebook_id: _Optional[str] = ..., frame_age_us: _Optional[int] = ..., lease: _Optional[_Union[Lease, _Mapping]] = ..., control: _Optional[_Union[Control, str]] = ..., blockage: _Optional[_Union[Blockage, _Mapping]] = ..., offsets: _Optional[_Iterable[_Union[CameraOffset, _Mapping]]] = ..., unseen: _Optional[_Iterable[_Union[End, str]]] = ..., audit: _Optional[_Union[Audit, _Mapping]] = ...) -> None: ...

class GetInfoRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class GetInfoResponse(_message.Message):
    __slots__ = ("version", "links", "stations")
    VERSION_FIELD_NUMBER: _ClassVar[int]
    LINKS_FIELD_NUMBER: _ClassVar[int]
    STATIONS_FIELD_NUMBER: _ClassVar[int]
    version: str
    links: _containers.RepeatedCompositeFieldContainer[LinkInfo]
    stations: _containers.RepeatedCompositeFieldContainer[StationInfo]
    def __init__(self, version: _Optional[str] = ..., links: _Optional[_Iterable[_Union[LinkInfo, _Mapping]]] = ..., stations: _Optional[_Iterable[_Union[StationInfo, _Mapping]]] = ...) -> None: ...

class LinkInfo(_message.Message):
    __slots__ = ("name", "bundle_id", "cameras", "ends", "lease_us", "tally")
    NAME_FIELD_NUMBER: _ClassVar[int]
    BUNDLE_ID_FIELD_NUMBER: _ClassVar[int]
    CAMERAS_FIELD_NUMBER: _ClassVar[int]
    ENDS_FIELD_NUMBER: _ClassVar[int]
    LEASE_US_FIELD_NUMBER: _ClassVar[int]
    TALLY_FIELD_NUMBER: _ClassVar[int]
    name: str
    bundle_id: str
    cameras: _containers.RepeatedCompositeFieldContainer[CameraInfo]
    ends: _containers.RepeatedCompositeFieldContainer[EndInfo]
    lease_us: int
    tally: Tally
    def __init__(self, name: _Optional[str] = ..., bundle_id: _Optional[str] = ..., cameras: _Optional[_Iterable[_Union[CameraInfo, _Mapping]]] = ..., ends: _Optional[_Iterable[_Union[EndInfo, _Mapping]]] = ..., lease_us: _Optional[int] = ..., tally: _Optional[_Union[Tally, _Mapping]] = ...) -> None: ...

class Tally(_message.Message):
    __slots__ = ("served_s", "steered_s", "shadowed_s", "probes", "sweeps", "measurements", "audits", "good_audits", "measured_audits", "audits_within_1db", "loss_db", "warnings", "checked_warnings", "borne_out_warnings")
    SERVED_S_FIELD_NUMBER: _ClassVar[int]
    STEERED_S_FIELD_NUMBER: _ClassVar[int]
    SHADOWED_S_FIELD_NUMBER: _ClassVar[int]
    PROBES_FIELD_NUMBER: _ClassVar[int]
    SWEEPS_FIELD_NUMBER: _ClassVar[int]
    MEASUREMENTS_FIELD_NUMBER: _ClassVar[int]
    AUDITS_FIELD_NUMBER: _ClassVar[int]
    GOOD_AUDITS_FIELD_NUMBER: _ClassVar[int]
    MEASURED_AUDITS_FIELD_NUMBER: _ClassVar[int]
    AUDITS_WITHIN_1DB_FIELD_NUMBER: _ClassVar[int]
    LOSS_DB_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    CHECKED_WARNINGS_FIELD_NUMBER: _ClassVar[int]
    BORNE_OUT_WARNINGS_FIELD_NUMBER: _ClassVar[int]
    served_s: float
    steered_s: float
    shadowed_s: float
    probes: int
    sweeps: int
    measurements: int
    audits: int
    good_audits: int
    measured_audits: int
    audits_within_1db: int
    loss_db: float
    warnings: int
    checked_warnings: int
    borne_out_warnings: int
    def __init__(self, served_s: _Optional[float] = ..., steered_s: _Optional[float] = ..., shadowed_s: _Optional[float] = ..., probes: _Optional[int] = ..., sweeps: _Optional[int] = ..., measurements: _Optional[int] = ..., audits: _Optional[int] = ..., good_audits: _Optional[int] = ..., measured_audits: _Optional[int] = ..., audits_within_1db: _Optional[int] = ..., loss_db: _Optional[float] = ..., warnings: _Optional[int] = ..., checked_warnings: _Optional[int] = ..., borne_out_warnings: _Optional[int] = ...) -> None: ...

class CameraInfo(_message.Message):
    __slots__ = ("name", "live", "width", "height")
    NAME_FIELD_NUMBER: _ClassVar[int]
    LIVE_FIELD_NUMBER: _ClassVar[int]
    WIDTH_FIELD_NUMBER: _ClassVar[int]
    HEIGHT_FIELD_NUMBER: _ClassVar[int]
    name: str
    live: bool
    width: int
    height: int
    def __init__(self, name: _Optional[str] = ..., live: bool = ..., width: _Optional[int] = ..., height: _Optional[int] = ...) -> None: ...

class EndInfo(_message.Message):
    __slots__ = ("end", "codebook_id", "agent", "applied_beam")
    END_FIELD_NUMBER: _ClassVar[int]
    CODEBOOK_ID_FIELD_NUMBER: _ClassVar[int]
    AGENT_FIELD_NUMBER: _ClassVar[int]
    APPLIED_BEAM_FIELD_NUMBER: _ClassVar[int]
    end: End
    codebook_id: str
    agent: str
    applied_beam: int
    def __init__(self, end: _Optional[_Union[End, str]] = ..., codebook_id: _Optional[str] = ..., agent: _Optional[str] = ..., applied_beam: _Optional[int] = ...) -> None: ...

class GetCodebookRequest(_message.Message):
    __slots__ = ("link", "end")
    LINK_FIELD_NUMBER: _ClassVar[int]
    END_FIELD_NUMBER: _ClassVar[int]
    link: str
    end: End
    def __init__(self, link: _Optional[str] = ..., end: _Optional[_Union[End, str]] = ...) -> None: ...

class GetCodebookResponse(_message.Message):
    __slots__ = ("codebook",)
    CODEBOOK_FIELD_NUMBER: _ClassVar[int]
    codebook: Codebook
    def __init__(self, codebook: _Optional[_Union[Codebook, _Mapping]] = ...) -> None: ...

class Frame(_message.Message):
    __slots__ = ("camera", "image")
    CAMERA_FIELD_NUMBER: _ClassVar[int]
    IMAGE_FIELD_NUMBER: _ClassVar[int]
    camera: str
    image: bytes
    def __init__(self, camera: _Optional[str] = ..., image: _Optional[bytes] = ...) -> None: ...

class PredictRequest(_message.Message):
    __slots__ = ("link", "frames", "current")
    LINK_FIELD_NUMBER: _ClassVar[int]
    FRAMES_FIELD_NUMBER: _ClassVar[int]
    CURRENT_FIELD_NUMBER: _ClassVar[int]
    link: str
    frames: _containers.RepeatedCompositeFieldContainer[Frame]
    current: Candidate
    def __init__(self, link: _Optional[str] = ..., frames: _Optional[_Iterable[_Union[Frame, _Mapping]]] = ..., current: _Optional[_Union[Candidate, _Mapping]] = ...) -> None: ...

class PredictResponse(_message.Message):
    __slots__ = ("decision",)
    DECISION_FIELD_NUMBER: _ClassVar[int]
    decision: Decision
    def __init__(self, decision: _Optional[_Union[Decision, _Mapping]] = ...) -> None: ...

class WatchRequest(_message.Message):
    __slots__ = ("link",)
    LINK_FIELD_NUMBER: _ClassVar[int]
    link: str
    def __init__(self, link: _Optional[str] = ...) -> None: ...

class WatchResponse(_message.Message):
    __slots__ = ("decision",)
    DECISION_FIELD_NUMBER: _ClassVar[int]
    decision: Decision
    def __init__(self, decision: _Optional[_Union[Decision, _Mapping]] = ...) -> None: ...

class Hello(_message.Message):
    __slots__ = ("link", "end", "name", "capabilities", "codebook", "beams")
    LINK_FIELD_NUMBER: _ClassVar[int]
    END_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    CAPABILITIES_FIELD_NUMBER: _ClassVar[int]
    CODEBOOK_FIELD_NUMBER: _ClassVar[int]
    BEAMS_FIELD_NUMBER: _ClassVar[int]
    link: str
    end: End
    name: str
    capabilities: Capabilities
    codebook: Codebook
    beams: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, link: _Optional[str] = ..., end: _Optional[_Union[End, str]] = ..., name: _Optional[str] = ..., capabilities: _Optional[_Union[Capabilities, _Mapping]] = ..., codebook: _Optional[_Union[Codebook, _Mapping]] = ..., beams: _Optional[_Iterable[int]] = ...) -> None: ...

class Capabilities(_message.Message):
    __slots__ = ("min_interval_us", "release_us", "measures_choice", "measures_sweep", "prefers_shadow", "locks_receive_beam", "measures_probe", "sweeps_by_probing")
    MIN_INTERVAL_US_FIELD_NUMBER: _ClassVar[int]
    RELEASE_US_FIELD_NUMBER: _ClassVar[int]
    MEASURES_CHOICE_FIELD_NUMBER: _ClassVar[int]
    MEASURES_SWEEP_FIELD_NUMBER: _ClassVar[int]
    PREFERS_SHADOW_FIELD_NUMBER: _ClassVar[int]
    LOCKS_RECEIVE_BEAM_FIELD_NUMBER: _ClassVar[int]
    MEASURES_PROBE_FIELD_NUMBER: _ClassVar[int]
    SWEEPS_BY_PROBING_FIELD_NUMBER: _ClassVar[int]
    min_interval_us: int
    release_us: int
    measures_choice: bool
    measures_sweep: bool
    prefers_shadow: bool
    locks_receive_beam: bool
    measures_probe: bool
    sweeps_by_probing: bool
    def __init__(self, min_interval_us: _Optional[int] = ..., release_us: _Optional[int] = ..., measures_choice: bool = ..., measures_sweep: bool = ..., prefers_shadow: bool = ..., locks_receive_beam: bool = ..., measures_probe: bool = ..., sweeps_by_probing: bool = ...) -> None: ...

class Measure(_message.Message):
    __slots__ = ("id", "kind", "peer_beams", "budget_us")
    ID_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    PEER_BEAMS_FIELD_NUMBER: _ClassVar[int]
    BUDGET_US_FIELD_NUMBER: _ClassVar[int]
    id: int
    kind: MeasurementKind
    peer_beams: _containers.RepeatedScalarFieldContainer[int]
    budget_us: int
    def __init__(self, id: _Optional[int] = ..., kind: _Optional[_Union[MeasurementKind, str]] = ..., peer_beams: _Optional[_Iterable[int]] = ..., budget_us: _Optional[int] = ...) -> None: ...

class Probe(_message.Message):
    __slots__ = ("id", "pairs")
    ID_FIELD_NUMBER: _ClassVar[int]
    PAIRS_FIELD_NUMBER: _ClassVar[int]
    id: int
    pairs: _containers.RepeatedCompositeFieldContainer[BeamPair]
    def __init__(self, id: _Optional[int] = ..., pairs: _Optional[_Iterable[_Union[BeamPair, _Mapping]]] = ...) -> None: ...

class Sample(_message.Message):
    __slots__ = ("tx_beam", "rx_beam", "snr_db")
    TX_BEAM_FIELD_NUMBER: _ClassVar[int]
    RX_BEAM_FIELD_NUMBER: _ClassVar[int]
    SNR_DB_FIELD_NUMBER: _ClassVar[int]
    tx_beam: int
    rx_beam: int
    snr_db: float
    def __init__(self, tx_beam: _Optional[int] = ..., rx_beam: _Optional[int] = ..., snr_db: _Optional[float] = ...) -> None: ...

class Measurement(_message.Message):
    __slots__ = ("id", "choice", "signal_db", "samples", "stamp_us")
    ID_FIELD_NUMBER: _ClassVar[int]
    CHOICE_FIELD_NUMBER: _ClassVar[int]
    SIGNAL_DB_FIELD_NUMBER: _ClassVar[int]
    SAMPLES_FIELD_NUMBER: _ClassVar[int]
    STAMP_US_FIELD_NUMBER: _ClassVar[int]
    id: int
    choice: int
    signal_db: float
    samples: _containers.RepeatedCompositeFieldContainer[Sample]
    stamp_us: int
    def __init__(self, id: _Optional[int] = ..., choice: _Optional[int] = ..., signal_db: _Optional[float] = ..., samples: _Optional[_Iterable[_Union[Sample, _Mapping]]] = ..., stamp_us: _Optional[int] = ...) -> None: ...

class Offer(_message.Message):
    __slots__ = ("codebook", "report_interval_us", "peer_beams")
    CODEBOOK_FIELD_NUMBER: _ClassVar[int]
    REPORT_INTERVAL_US_FIELD_NUMBER: _ClassVar[int]
    PEER_BEAMS_FIELD_NUMBER: _ClassVar[int]
    codebook: Codebook
    report_interval_us: int
    peer_beams: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, codebook: _Optional[_Union[Codebook, _Mapping]] = ..., report_interval_us: _Optional[int] = ..., peer_beams: _Optional[_Iterable[int]] = ...) -> None: ...

class Confirm(_message.Message):
    __slots__ = ("codebook_id",)
    CODEBOOK_ID_FIELD_NUMBER: _ClassVar[int]
    codebook_id: str
    def __init__(self, codebook_id: _Optional[str] = ...) -> None: ...

class Report(_message.Message):
    __slots__ = ("stamp_us", "applied_beam", "fault", "signal_db", "signal_stamp_us", "heading_deg", "heading_stamp_us")
    STAMP_US_FIELD_NUMBER: _ClassVar[int]
    APPLIED_BEAM_FIELD_NUMBER: _ClassVar[int]
    FAULT_FIELD_NUMBER: _ClassVar[int]
    SIGNAL_DB_FIELD_NUMBER: _ClassVar[int]
    SIGNAL_STAMP_US_FIELD_NUMBER: _ClassVar[int]
    HEADING_DEG_FIELD_NUMBER: _ClassVar[int]
    HEADING_STAMP_US_FIELD_NUMBER: _ClassVar[int]
    stamp_us: int
    applied_beam: int
    fault: str
    signal_db: float
    signal_stamp_us: int
    heading_deg: float
    heading_stamp_us: int
    def __init__(self, stamp_us: _Optional[int] = ..., applied_beam: _Optional[int] = ..., fault: _Optional[str] = ..., signal_db: _Optional[float] = ..., signal_stamp_us: _Optional[int] = ..., heading_deg: _Optional[float] = ..., heading_stamp_us: _Optional[int] = ...) -> None: ...

class SteerRequest(_message.Message):
    __slots__ = ("hello", "confirm", "report", "measurement")
    HELLO_FIELD_NUMBER: _ClassVar[int]
    CONFIRM_FIELD_NUMBER: _ClassVar[int]
    REPORT_FIELD_NUMBER: _ClassVar[int]
    MEASUREMENT_FIELD_NUMBER: _ClassVar[int]
    hello: Hello
    confirm: Confirm
    report: Report
    measurement: Measurement
    def __init__(self, hello: _Optional[_Union[Hello, _Mapping]] = ..., confirm: _Optional[_Union[Confirm, _Mapping]] = ..., report: _Optional[_Union[Report, _Mapping]] = ..., measurement: _Optional[_Union[Measurement, _Mapping]] = ...) -> None: ...

class SteerResponse(_message.Message):
    __slots__ = ("offer", "decision", "measure", "probe")
    OFFER_FIELD_NUMBER: _ClassVar[int]
    DECISION_FIELD_NUMBER: _ClassVar[int]
    MEASURE_FIELD_NUMBER: _ClassVar[int]
    PROBE_FIELD_NUMBER: _ClassVar[int]
    offer: Offer
    decision: Decision
    measure: Measure
    probe: Probe
    def __init__(self, offer: _Optional[_Union[Offer, _Mapping]] = ..., decision: _Optional[_Union[Decision, _Mapping]] = ..., measure: _Optional[_Union[Measure, _Mapping]] = ..., probe: _Optional[_Union[Probe, _Mapping]] = ...) -> None: ...

class Choice(_message.Message):
    __slots__ = ("station", "sequence", "way", "cause", "lease")
    STATION_FIELD_NUMBER: _ClassVar[int]
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    WAY_FIELD_NUMBER: _ClassVar[int]
    CAUSE_FIELD_NUMBER: _ClassVar[int]
    LEASE_FIELD_NUMBER: _ClassVar[int]
    station: str
    sequence: int
    way: str
    cause: Cause
    lease: Lease
    def __init__(self, station: _Optional[str] = ..., sequence: _Optional[int] = ..., way: _Optional[str] = ..., cause: _Optional[_Union[Cause, str]] = ..., lease: _Optional[_Union[Lease, _Mapping]] = ...) -> None: ...

class WayInfo(_message.Message):
    __slots__ = ("name", "is_backup", "chosen_s")
    NAME_FIELD_NUMBER: _ClassVar[int]
    IS_BACKUP_FIELD_NUMBER: _ClassVar[int]
    CHOSEN_S_FIELD_NUMBER: _ClassVar[int]
    name: str
    is_backup: bool
    chosen_s: float
    def __init__(self, name: _Optional[str] = ..., is_backup: bool = ..., chosen_s: _Optional[float] = ...) -> None: ...

class RouterInfo(_message.Message):
    __slots__ = ("name", "applied_way", "fault")
    NAME_FIELD_NUMBER: _ClassVar[int]
    APPLIED_WAY_FIELD_NUMBER: _ClassVar[int]
    FAULT_FIELD_NUMBER: _ClassVar[int]
    name: str
    applied_way: str
    fault: str
    def __init__(self, name: _Optional[str] = ..., applied_way: _Optional[str] = ..., fault: _Optional[str] = ...) -> None: ...

class StationInfo(_message.Message):
    __slots__ = ("choice", "ways", "routers", "fades", "avoided_fades")
    CHOICE_FIELD_NUMBER: _ClassVar[int]
    WAYS_FIELD_NUMBER: _ClassVar[int]
    ROUTERS_FIELD_NUMBER: _ClassVar[int]
    FADES_FIELD_NUMBER: _ClassVar[int]
    AVOIDED_FADES_FIELD_NUMBER: _ClassVar[int]
    choice: Choice
    ways: _containers.RepeatedCompositeFieldContainer[WayInfo]
    routers: _containers.RepeatedCompositeFieldContainer[RouterInfo]
    fades: int
    avoided_fades: int
    def __init__(self, choice: _Optional[_Union[Choice, _Mapping]] = ..., ways: _Optional[_Iterable[_Union[WayInfo, _Mapping]]] = ..., routers: _Optional[_Iterable[_Union[RouterInfo, _Mapping]]] = ..., fades: _Optional[int] = ..., avoided_fades: _Optional[int] = ...) -> None: ...

class WatchStationRequest(_message.Message):
    __slots__ = ("station",)
    STATION_FIELD_NUMBER: _ClassVar[int]
    station: str
    def __init__(self, station: _Optional[str] = ...) -> None: ...

class WatchStationResponse(_message.Message):
    __slots__ = ("choice",)
    CHOICE_FIELD_NUMBER: _ClassVar[int]
    choice: Choice
    def __init__(self, choice: _Optional[_Union[Choice, _Mapping]] = ...) -> None: ...

class RouteRequest(_message.Message):
    __slots__ = ("station", "name", "ways", "stamp_us", "applied_way", "fault")
    STATION_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    WAYS_FIELD_NUMBER: _ClassVar[int]
    STAMP_US_FIELD_NUMBER: _ClassVar[int]
    APPLIED_WAY_FIELD_NUMBER: _ClassVar[int]
    FAULT_FIELD_NUMBER: _ClassVar[int]
    station: str
    name: str
    ways: _containers.RepeatedScalarFieldContainer[str]
    stamp_us: int
    applied_way: str
    fault: str
    def __init__(self, station: _Optional[str] = ..., name: _Optional[str] = ..., ways: _Optional[_Iterable[str]] = ..., stamp_us: _Optional[int] = ..., applied_way: _Optional[str] = ..., fault: _Optional[str] = ...) -> None: ...

class RouteResponse(_message.Message):
    __slots__ = ("choice",)
    CHOICE_FIELD_NUMBER: _ClassVar[int]
    choice: Choice
    def __init__(self, choice: _Optional[_Union[Choice, _Mapping]] = ...) -> None: ...

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from beamvis import BeamvisError
from beamvis.survey.table import Table

CLEAN = "capture,beam,snr_db\nsalle-é,12,7.5\nb,3,\n"


def read(tmp_path, content):
    (path := tmp_path / "t.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    rows = [
        (r.name("capture"), r.integer("beam"), r.number("snr_db")) for r in Table(path, ["capture", "beam"])
    ]
    return [(name, beam, None if math.isnan(snr) else snr) for name, beam, snr in rows]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("cp1252"),
        b"\xef\xbb\xbf" + CLEAN.encode("cp1252"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";").replace(".", ","),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "Lab survey, March\n\n" + CLEAN + ",,\n\n",
        ' Capture , "BEAM" ,SNR (dB)\n salle-é , 12.0 , "7,5"\n,,\nb,3,N/A',
        ",snr_db,note,beam,capture\n0,7.5,fine,12,salle-é\n1,nan,,3,b\n",
        'capture,"Distance, m",beam,snr_db\nsalle-é,"one,\nor two",12,7.5\nb,5" off,3,\n',
        "capture,beam,snr_db\nsalle-é,12,7.5\ncapture,beam,snr_db\nb,3,-inf\n",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, content):
    assert read(tmp_path, content) == [("salle-é", 12, 7.5), ("b", 3, None)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "expected a header with capture, beam"),
        ("name,beam\n", "found 'name,beam'"),
        ("capture,beam,beam\n", "line 1: two columns are named beam"),
        ("title\ncapture,beam\n\na,1.5\n", "line 4: expected a whole number for beam, found '1.5'"),
        ("capture,beam,snr_db\na,1,7,5\n", "line 2: expected 3 values, found 4"),
        ('capture,beam,snr_db\na,1,"1,234"\n', "line 2: .* decimals or thousands"),
        ("capture,beam,snr_db\na,1,high\n", "line 2: expected a number for snr_db"),
        ("capture,beam,snr_db\na,1,inf\n", "line 2: expected a finite number"),
        ('capture,beam,note\na,1,"by the door\nb,2,\n', "line 2: .* is a quote left open"),
        pytest.param(
            'capture,beam,note\na,1,"two\nlines"\nb,2,"open\n' + "c,3,\n" * 30_000,
            "line 4: .* is a quote left open",
            id="a quote left open in a long table",
        ),
        ("capture,beam\n,1\n", "line 2: capture is empty"),
    ],
)
def test_a_fault_is_named_with_its_line(tmp_path, content, message):
    with pytest.raises(BeamvisError, match=f"t.csv.*{message}"):
        read(tmp_path, content)


@given(
    rows=st.lists(
        st.tuples(st.text("abcüé-_", min_size=1), st.integers(0, 999), st.floats(-99, 99)), min_size=1
    ),
    dialect=st.sampled_from([(",", "."), (";", ","), (";", "."), ("\t", ","), ("\t", ".")]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    ending=st.sampled_from(["\n", "\r\n", "\n\n"]),
)
def test_any_rows_survive_any_dialect(tmp_path_factory, rows, dialect, encoding, ending):
    delimiter, point = dialect
    lines = [("capture", "beam", "snr_db"), *((a, str(b), repr(c).replace(".", point)) for a, b, c in rows)]
    content = ending.join(map(delimiter.join, lines)).encode(encoding)
    assert read(tmp_path_factory.getbasetemp(), content) == rows


@pytest.mark.parametrize("name", ["滥垛咎肮", "Ω", "側面", "b"])
def test_utf8_is_never_taken_for_another_encoding(tmp_path, name):
    assert read(tmp_path, f"capture,beam,snr_db\n{name},1,\N{MINUS SIGN}17.8\n") == [(name, 1, -17.8)]


@pytest.mark.parametrize("encoding", ["cp1250", "utf-8", "utf-8-sig", "utf-16"])
def test_rewriting_and_appending_keep_a_tables_bytes_and_mode(tmp_path, encoding):
    text = "Laboř;;\r\n#;Poznámka;SNR (dB);capture\r\n1;Ťuká žluťoučký kůň;7,5;a"
    (path := tmp_path / "t.csv").write_bytes(text.encode(encoding))
    path.chmod(0o600)
    for _ in range(2):
        with path.open("ab") as file:
            file.write(Table(path, ["capture"]).appendix([{"capture": "b", "snr_db": 2.25}]))
    table = Table(path, ["capture"])
    table.rewrite(path, table)
    assert path.read_bytes() == (text + "\r\n;;2,25;b" * 2 + "\r\n").encode(encoding)
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_name_that_a_tables_encoding_lacks_is_refused(tmp_path):
    (path := tmp_path / "t.csv").write_text(CLEAN, "cp1252")
    with pytest.raises(BeamvisError, match="lacks '側面'; save it as UTF-8"):
        Table(path, ["capture"]).appendix([{"capture": "側面"}])


@given(st.binary(max_size=200))
def test_any_bytes_give_rows_or_a_message(tmp_path_factory, junk):
    try:
        assert isinstance(read(tmp_path_factory.getbasetemp(), b"capture,beam\n" + junk), list)
    except BeamvisError as error:
        assert "t.csv" in str(error)


@given(st.lists(st.lists(st.sampled_from(["", " ", "a", "capture", "1.5", "x"]), max_size=4)), st.booleans())
def test_an_untidy_row_does_not_change_how_the_others_are_read(tmp_path_factory, rows, ends_open):
    def outcome(ending):
        lines = ["capture,x,y", *(",".join(row) for row in rows)]
        (path := folder / "table.csv").write_text("\n".join(lines) + ending)
        try:
            return [(row.line, *map(row.text, ["capture", "x", "y"])) for row in Table(path, ["capture"])]
        except BeamvisError as error:
            return str(error)

    folder = tmp_path_factory.mktemp("table")
    assert outcome("" if ends_open else "\n") == outcome("\n\n,\n")


def test_lines_and_encodings_hold_across_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr("beamvis.survey.table.BLOCK_ROWS", 2)
    (path := tmp_path / "table.csv").write_bytes(
        'capture,x,y\na,1,2\nb,"two\nlines",3\n\nü,4,5\n'.encode("cp1252")
    )
    assert [(row.line, row.text("capture")) for row in Table(path, ["capture"])] == [
        (2, "a"),
        (3, "b"),
        (6, "ü"),
    ]

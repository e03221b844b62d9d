"""Band plans as spreadsheets and editors save them."""

import pytest

from wser import WserError
from wser.federated.client.band_plan import read_band_plan

EXPECTED_PLAN = [(87.5e6, 108e6, "WBFM"), (118e6, 137e6, "AM")]


@pytest.fixture
def read_text(tmp_path):
    def read_text(text, encoding="utf-8"):
        (tmp_path / "plan.csv").write_bytes(text.encode(encoding))
        return read_band_plan(tmp_path / "plan.csv")

    return read_text


@pytest.mark.parametrize(
    "text",
    [
        '"87.5M","108M","WBFM"\r\n118M, 137M, "AM" # air band\r\n',
        "\ufefflow,high,label\n87.5M,108M,WBFM\n118M,137M,AM",
        "87.5M,108M,WBFM,\r,,,\r118M,137M,AM,\r",
        "87.5M\t108M\tWBFM\n118M\t137M\tAM\n",
        "sep=;\nvon;bis;Art\n87,5M;108M;WBFM\n118,0M;137,0M;AM\n",
        "My bands,,\nStart (MHz),Stop (MHz),Mode\n87.5,108,WBFM\n118,137,AM\n",
        'label,notes,high_khz,low_khz\nWBFM,"two\nlines",108000,87500\nAM,,137000,118000\n',
        '"# low, high, label",,\n8.75E+07,1.08E+08,WBFM\n118000000,137000000,AM\n',
        ',"87,500,000","108,000,000",WBFM\n,118.000.000,137 000 000,AM\n',
    ],
)
def test_saved_variants_give_the_same_plan(read_text, text):
    assert read_text(text) == EXPECTED_PLAN


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("11000, 29000, beacon", (11e3, 29e3, "beacon")),
        ("-500, 500, CW", (-500, 500, "CW")),
        ("88 Hz, 108 Hz, hum", (88, 108, "hum")),
        ('1M, 2M, "link #2, west"', (1e6, 2e6, "link #2, west")),
        ("1M, 2M, a\x1b[2Jb", (1e6, 2e6, r"a\x1b[2Jb")),
    ],
)
def test_offsets_in_hertz_and_unusual_labels(read_text, text, expected):
    assert read_text(text) == [expected]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("88,108,WBFM", "line 1: 88 has no unit: write 88M"),
        ("low,high,label\n88,108M,WBFM", "line 2: 88 has no unit"),
        ("1,090M;1,091M;PPM", "'1,090M' is ambiguous"),
        ("433,88M,433,9M,2FSK", "line 1: expected"),
        ("1M,2M,AM\n#REF!,108M,WBFM", "line 2: '#REF!' is not a number"),
        ("88X,108X,WBFM\n118M,137M,AM", "line 1: '88X' is not a number"),
        ("centre,bandwidth,label\n100k,200k,AM", "line 1: the header must name"),
        ('88M,108M,"WBFM\n118M,137M,AM\n', "close its quotation mark"),
    ],
)
def test_an_ambiguous_plan_is_refused_with_its_cause(read_text, text, message):
    with pytest.raises(WserError, match=message):
        read_text(text)


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_another_encoding_is_named_as_the_cause(read_text, encoding):
    with pytest.raises(WserError, match="CSV UTF-8"):
        read_text("1M,2M,télémesure", encoding)

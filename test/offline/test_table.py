import duckdb
import numpy as np
import pytest

from rim_detector.errors import RimError
from rim_detector.offline import table_source
from rim_detector.offline.table import read_table

CLEAN = "x,größe,error\n0.5,1200,-0.25\n1.25,31000,0.125\n2,-4000,1e-3\n"
VALUES = {"x": [0.5, 1.25, 2], "größe": [1200, 31000, -4000], "error": [-0.25, 0.125, 0.001]}
HEADER, BODY = CLEAN.split("\n", 1)
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def read(content, name="table.csv", **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, **options)

    return read


def as_lists(table):
    return {name: values.tolist() for name, values in table.columns.items()}


SAVED = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": GERMAN,
    "decimal commas between tabs": GERMAN.replace(";", "\t"),
    "thousands points": GERMAN.replace("31000", "31.000").replace("1200", "1.200"),
    "thousands spaces": GERMAN.replace("31000", "31\u202f000"),
    "thousands commas": CLEAN.replace("31000", '"31,000"'),
    "two decimal marks": "x;größe;error\n0,5;1200;-0.25\n1,25;31000;0.125\n2;-4e3;.001",
    "minus sign": CLEAN.replace("-0", "−0"),
    "BOM and CRLF": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "mixed line ends": CLEAN.replace("\n", "\r", 1).replace("\n", "\r\n", 1),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "UTF-16 big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "Windows-1252": GERMAN.encode("cp1252"),
    "decomposed accents": CLEAN.replace("ö", "o\u0308"),
    "blank rows": CLEAN.replace("\n", "\n\n , ,\n  \n"),
    "title": "Run 3, robot A, 2024\nSite, hall B\n\n" + GERMAN,
    "title as wide as the table": "Run 3, robot A, hall B\n\n" + CLEAN,
    "padded title": "Run 3,,\nrate,50,\n,,\n" + CLEAN,
    "separator line": "sep=;\n" + GERMAN,
    "groups and units": f"pose,pose,fit\n{HEADER}\nm,mm,m/s\n{BODY}",
    "numpy header": "# " + CLEAN,
    "spaces": CLEAN.replace(",", " , "),
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "index column": ",x,größe,error\n0,0.5,1200,-0.25\n1,1.25,31000,0.125\n2,2,-4000,1e-3\n",
    "text": 'x,note,größe,error\n0.5,"a; b,\nc",1200,-.25\n1.25,5" wheel,31e3,.125\n2,,-4e3,1e-3\n',
    "totals": "run," + HEADER + "\na,0.5,1200,-0.25\nb,1.25,31000,0.125\nc,2,-4000,1e-3\n"
    "Total,3.75,28200,-0.124\n",
}


@pytest.mark.parametrize("form", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(read, form):
    assert as_lists(read(SAVED[form])) == VALUES


@pytest.mark.parametrize("name", ["a[1].csv", "*.csv", "it's.parquet", "s3:x=1.gz"])
def test_a_path_is_only_a_path(read, name):
    read("x\n7\n", "a1.csv")
    assert as_lists(read(CLEAN, name)) == VALUES


@pytest.mark.parametrize("blank", ["", " ", "NaN", "NA", "n/a", "#DIV/0!", "#N/A", "null", "-"])
def test_blank_cells_are_missing(read, blank):
    table = read(f"a,b\n1,2\n{blank},4\n5\n")
    np.testing.assert_equal(table.values(["a", "b"]), [[1, 2], [np.nan, 4], [5, np.nan]])
    assert table.notes[0].startswith("1 of the rows, from data row 3 on, have fewer cells")


def test_what_is_left_out_is_told(read):
    table = read("Run 3\na,floor,none,docked\n1,wood,,TRUE\n2,tile,,false\n")
    assert as_lists(table) == {"a": [1, 2], "docked": [1, 0]}
    assert [word in " ".join(table.notes) for word in ("line 1", "'floor'", "'none'")] == [True] * 3
    with pytest.raises(RimError, match="'floor' holds text, such as 'wood'"):
        table.name("floor")


@pytest.mark.parametrize(
    "stamps",
    [
        ("2024-03-13 23:59:59.5", "2024-03-14T00:00:01"),
        ("2024-03-31T01:59:59.5+01:00", "2024-03-31T03:00:01+02:00"),
        ("13.03.2024 23:59:59,5", "14.03.2024 00:00:01"),
        ("3/13/2024 23:59:59.500", "3/14/2024 12:00:01 AM"),
        ("01/02/2024 10:00:00.5", "01/02/2024 10:00:02"),  # the same whichever comes first
        ("10:59:59,5", "11:00:01"),
    ],
)
def test_date_times_become_seconds(read, stamps):
    table = read("when;a\n{};1\n{};2\n".format(*stamps))
    assert (table.time_name(), table.columns["when"].tolist()) == ("when", [0, 1.5])


def test_names_match_in_any_letter_case_unless_that_is_unclear(read):
    table = read("Error,ab,AB\n1,2,3\n", ignore=["ERROR"])
    assert (list(table.columns), table.name("AB")) == (["ab", "AB"], "AB")
    with pytest.raises(RimError, match="'ab', 'AB'"):
        table.name("Ab")


@pytest.mark.parametrize("rows", [3, 30, 300])
@pytest.mark.parametrize("floor", ["old tile", "20 °C", "±½"])
def test_valid_utf_8_is_read_as_utf_8_however_many_symbols_it_has(read, rows, floor):
    body = "".join(f"{n},{floor},−0.{n}5\n" for n in range(rows))
    table = read("x,floor,res\n" + body)
    assert table.columns["res"].tolist() == [float(f"-0.{n}5") for n in range(rows)]


def test_another_code_page_can_be_named(read):
    content = "скорость;a\n0,5;1\n".encode("cp1251")
    assert "Windows-1252" in read(content).notes[0]
    assert read(content, encoding="cp1251").columns["скорость"] == [0.5]


def test_parquet(tmp_path):
    path = tmp_path / "table.parquet"
    duckdb.sql(
        """SELECT * FROM (VALUES (1::UBIGINT, 0.5, true, TIMESTAMP_NS '2024-01-01', 'a', [1], 0),
        (2, NULL, false, TIMESTAMP_NS '2024-01-01 00:00:00.25', 'b', [2], 1))
        t("it's", "a""b", docked, stamp, floor, rays, __index_level_0__)"""
    ).write_parquet(str(path))
    table = read_table(path)
    expected = {"it's": [1, 2], 'a"b': [0.5, np.nan], "docked": [1, 0], "stamp": [0, 0.25]}
    np.testing.assert_equal(as_lists(table), expected)
    assert list(table.left_out) == ["floor", "rays"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        (HEADER, "no rows of numbers"),
        (BODY, "no header"),
        ("a b\n1.5 2.5\n", "commas, semicolons or tabs"),
        ("a,a\n1,2\n", "two columns are called 'a'"),
        ("a,b\n" + "1,2\n" * 900 + "0,5,2\n", "data row 901 has more cells"),
        ("a,b\n" + "1,2\n" * 900 + "0,5,2,5,1\n", "902"),
        ("a,b\n" + "1,2\n" * 900 + "1,2O\n", "'b' has '2O' in data row 901"),
        (CLEAN + CLEAN, "'x' has 'x' in data row 4"),
        ("a;b\n0,5;1\n0.25;2\n1,5;3\n", "'0.25' in data row 2"),
        ("a;b\n1.234;5\n", "1.234 may have a decimal mark"),
        ("t,b\n01/02/2024,1\n01/03/2024,2\n", "day or the month first"),
        ('a,b\n1,2\n3,"4\n5,6\n', "quote opens in data row 2"),
        (b"PK\3\4....", "workbook"),
        (b"PAR1 cut off", "table.csv"),
        (bytes(range(256)), "not UTF-8|no rows of numbers"),
        ("a," * 3000 + "\n" + "1," * 3000, "over the limit"),
        ("a" * 2**21, "over the limit"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_an_unclear_table_is_refused_with_its_cause(read, content, cause):
    with pytest.raises(RimError, match=cause):
        read(content)


def test_files_that_cannot_be_opened(tmp_path, read, monkeypatch):
    with pytest.raises(RimError, match="No such file"):
        read_table(tmp_path / "none.csv")
    monkeypatch.setattr(table_source, "MAX_BYTES", 10)
    with pytest.raises(RimError, match="over the limit"):
        read(CLEAN)


def test_real_tables_agree_with_numpy(data):
    for path in [data / "kairos-motion/normal_plan.csv", data / "husky-terrain/mixed.csv"]:
        table, expected = read_table(path), np.genfromtxt(path, delimiter=",", names=True)
        assert len(table.columns) > 3
        for name, values in table.columns.items():
            np.testing.assert_equal(values, expected[name])

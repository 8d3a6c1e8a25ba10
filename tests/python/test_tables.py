"""Tables as loggers, spreadsheets and people save them."""

import gzip
import random

import hartley
import numpy as np
import pandas as pd
import pytest
from hartley.errors import Error

NAN = np.nan
CLEAN = "time,speed (m/s),load\n2024-01-31 23:59:58,1.5,-20\n2024-02-01 00:00:01,1234.25,7\n"
TIMES = np.array(["2024-01-31T23:59:58", "2024-02-01T00:00:01"], "M8[ns]")
VALUES = [[1.5, -20], [1234.25, 7]]


@pytest.fixture
def load(tmp_path):
    def load_text(text, name="table.csv", **options):
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return hartley.load(tmp_path / name, **options)

    return load_text


def respelled(first, second):
    return CLEAN.replace("2024-01-31 23:59:58", first).replace("2024-02-01 00:00:01", second)


SAME = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN[:-1],
    "bom": "\ufeff" + CLEAN,
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "utf-16be": ("\ufeff" + CLEAN).encode("utf-16be"),
    "gzip": gzip.compress(CLEAN.encode()),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", " | "),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "thousands": CLEAN.replace(",", ";").replace(".", ",").replace("1234", "1.234"),
    "quoted thousands": CLEAN.replace("1234.25", '"1,234.25"'),
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "typographic minus": CLEAN.replace("-20", "−20"),
    "all quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "spaces after commas": CLEAN.replace(",", ", "),
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "empty rows": "\n" + CLEAN.replace("\n", "\n,,\n\n"),
    "titles": "Rig 3, north wall\nSerial,12,rev B,2019\n\n" + CLEAN,
    "padded title": "Rig 3,,\n,,\n" + CLEAN,
    "comments": "# rig 3\n" + CLEAN.replace("-20\n", "-20\n# paused\n"),
    "header in a comment": "# " + CLEAN,
    "unit row": CLEAN.replace(" (m/s),load\n", ",load\n,m/s,-\n"),
    "units after values": CLEAN.replace(" (m/s)", "").replace("5,", "5 m/s,"),
    "wide brackets": CLEAN.replace("(m/s)", "（m/s）"),
    "text column": "".join(f'{line},"a, ""b""\nc"\n' for line in CLEAN.splitlines()),
    "row numbers": "".join(
        f"{n},{x}\n" for n, x in zip(["", 0, 1], CLEAN.splitlines(), strict=True)
    ),
    "row names of R": CLEAN.replace("\n2024-01", '\n"1",2024-01').replace(
        "\n2024-02", '\n"2",2024-02'
    ),
    "joined files": CLEAN.replace("-20\n", "-20\ntime,speed (m/s),load\n"),
    "footer": CLEAN + "Total,1235.75,-13\nEnd of data\n",
    "cut last line": CLEAN + "2024-02-01 00:00:04,3",
    "aligned": (
        "time                  speed (m/s)   load\n----\n"
        "2024-01-31 23:59:58          1.50    -20\n2024-02-01 00:00:01       1234.25      7\n"
    ),
    "single spaces": CLEAN.replace(",", " "),
    "iso with a zone": respelled("2024-02-01T00:59:58+01:00", "2024-02-01T00:00:01.000Z"),
    "day first": respelled("31/01/2024 23:59:58", "01/02/2024 00:00:01"),
    "day first with points": respelled("31.1.24 23:59:58", "1.2.24 0:00:01"),
    "month first": respelled("1/31/2024 11:59:58 PM", "2/1/2024 12:00:01 AM"),
    "month names": respelled("31-Jan-2024 23:59:58", "01-Feb-2024 00:00:01"),
    "a and p": respelled("1/31/2024 11:59:58p", "2/1/2024 12:00:01a"),
    "a zone in the title": respelled("2024-01-31 18:59:58", "2024-01-31 19:00:01").replace(
        "time", '"Date Time, GMT-05:00"'
    ),
    "days and their fractions": "Date," + respelled("45322,0.99997685185", "45323,0.00001157407"),
    "days and times of day": "Date," + respelled("45322,23:59:58", "45323,00:00:01"),
    "compact": respelled("20240131235958", "20240201000001"),
    "date and time apart": "date," + respelled("2024-01-31,23:59:58", "2024-02-01,00:00:01"),
    "parts": respelled("2024,1,31,23,59,58", "2024,2,1,0,0,1").replace(
        "time", "Year,Month,Day,Hour,Min,Sec"
    ),
    "spreadsheet days": respelled("45322.99997685185", "45323.00001157407").replace("time", "Date"),
} | {
    f"epoch with {zeros} zeros": respelled("1706745598" + "0" * zeros, "1706745601" + "0" * zeros)
    for zeros in (0, 3, 6, 9)
}


@pytest.mark.parametrize("form", SAME)
def test_every_form_gives_the_same_table(load, form):
    table = load(SAME[form])
    assert table.channels == (hartley.Channel("speed", "m/s"), hartley.Channel("load"))
    assert table.samples.tolist() == VALUES
    assert (table.times == TIMES).all()


@pytest.mark.parametrize(
    "text, options, names, values",
    [
        ("1,2\n3,4\n", {}, ["ch0", "ch1"], [[1, 2], [3, 4]]),
        (" 1,5  2,5\n-3,5  4,25\n", {}, ["ch0", "ch1"], [[1.5, 2.5], [-3.5, 4.25]]),
        ("x\n1,5\n2,25\n", {}, ["x"], [[1.5], [2.25]]),
        ("1,5\n2\n3,25\n", {}, ["ch0"], [[1.5], [2], [3.25]]),
        (
            "512 498 503\n510 499 501\n",
            {},
            ["ch0", "ch1", "ch2"],
            [[512, 498, 503], [510, 499, 501]],
        ),
        ("21 100.25\n22 100.5\n", {}, ["ch0", "ch1"], [[21, 100.25], [22, 100.5]]),
        ("p\n1 013\n1 120\n", {}, ["p"], [[1013], [1120]]),
        ("100,512\n101,498\n102", {}, ["ch0", "ch1"], [[100, 512], [101, 498]]),
        ("# logger\nt,adc\n0,512\n1,498\n2", {}, ["adc"], [[512], [498]]),
        ("t,x,status\n0,1.25,ok\n1,2.25,ok\n2,3.", {}, ["x"], [[1.25], [2.25]]),
        ("0,1,2\n.5,.6,.7\n", {}, ["ch0", "ch1", "ch2"], [[0.5, 0.6, 0.7]]),
        ("a,a\n1,2\n", {}, ["a", "a.1"], [[1, 2]]),
        ("a,b\n1,\nNA,#N/A\n3,4\n", {}, ["a", "b"], [[1, NAN], [NAN, NAN], [3, 4]]),
        ("a,b\n-9999.0,ERR\n1,2\n", {"missing": [-9999, "ERR"]}, ["a", "b"], [[NAN, NAN], [1, 2]]),
        ("a\n1\n\n2\n", {"missing": ""}, ["a"], [[1], [NAN], [2]]),
        ("T (°C),p\n20,1\n21,2\n".encode("cp1252"), {}, ["T", "p"], [[20, 1], [21, 2]]),
        ("温度\n1\n".encode("gbk"), {"encoding": "gbk"}, ["温度"], [[1]]),
        ("a\tb\n1,234\t5\n", {"decimal": ","}, ["a", "b"], [[1.234, 5]]),
        ("a\tb\n1,234\t5\n", {"decimal": "."}, ["a", "b"], [[1234, 5]]),
        ("a,b\n1,2\n3\n4,x\n5,6\n", {"skip_bad_lines": True}, ["a", "b"], [[1, 2], [5, 6]]),
        ("400,500\n1,2\n", {"header_line": 1}, ["400", "500"], [[1, 2]]),
        ("9,9,9\na,b\n1,2\n", {"skip_lines": 1}, ["a", "b"], [[1, 2]]),
        ("t,a,b\n0,1,2\n1,3,4\n", {"columns": ["b", 1]}, ["b", "a"], [[2, 1], [4, 3]]),
        ("t,a\n0,1\n1,3\n", {"time": "none"}, ["t", "a"], [[0, 1], [1, 3]]),
        ("a\n9007199254740993\n", {"dtype": np.int64}, ["a"], [[9007199254740993]]),
        ("T,RH\n20.1,50\n20.2,51\n", {}, ["T", "RH"], [[20.1, 50], [20.2, 51]]),
        (
            "a;b\n1,5;2\n#NV;3\n#WERT!;4\n####;5\n#### end\n",
            {},
            ["a", "b"],
            [[1.5, 2], [NAN, 3], [NAN, 4], [NAN, 5]],
        ),
        ("X0,0,0\nDelta_X,1,1\nX_Value,a,b\n0,1,2\n1,3,4\n", {}, ["a", "b"], [[1, 2], [3, 4]]),
        (
            "Length,7,1\nSource,CH1,2\nUnits,V,3\nScale,2,4\n,,5\n,,6\n,,7\n",
            {},
            ["ch0"],
            [[n] for n in range(1, 8)],
        ),
        ("x\n1.5D+02\n", {}, ["x"], [[150]]),
    ],
)
def test_values_and_names(load, text, options, names, values):
    table = load(text, **options)
    assert table.names == names
    np.testing.assert_array_equal(table.samples, values)


@pytest.mark.parametrize(
    "text, options, seconds",
    [
        ("Time (ms),x\n5,1\n10,2\n", {}, [0.005, 0.01]),
        ("x,elapsed_us\n1,5\n2,10\n", {}, [5e-6, 1e-5]),
        ("t;x\n0,5;1\n1,5;2\n", {}, [0.5, 1.5]),
        ("n,x\n1,1\n2,2\n", {"time": "n", "time_unit": "min"}, [60, 120]),
        ("clock,x\n23:59:59,1\n00:00:01.5,2\n", {}, [86399, 86401.5]),
        ("time,x\n59:59.0,1\n00:00.5,2\n", {}, [3599, 3600.5]),
        ("T,x\n0,1\n2,2\n", {}, [0, 2]),
        ("Second,Value\n-1,1\n2,2\n", {}, [-1, 2]),
    ],
)
def test_clocks_with_an_unknown_start(load, text, options, seconds):
    assert (load(text, **options).times / np.timedelta64(1, "s")).tolist() == seconds


@pytest.mark.parametrize("codes", ["94255,2018,1000", 'Site,,\n"94,255",2018.0,1e3'])
def test_a_first_line_of_codes_is_no_row(load, codes):
    text = codes + "\n" + "".join(f"1,{minute},0.5\n" for minute in range(30))
    assert len(load(text)) == 30 and len(load(text, header_line=0)) == 31


def test_days_that_fall_on_minutes_are_a_spreadsheets(load):
    times = load("timestamp,x\n41610.8854166667,1\n41610.8888888889,2\n").times
    assert (times == np.array(["2013-12-02T21:15", "2013-12-02T21:20"], "M8")).all()


@pytest.mark.parametrize(
    "text",
    [
        "Date,Time,x\n2024-03-15,0900,1\n2024-03-15,2300,2\n",
        "YYYYMMDD,HH,T\n20240315,9,1\n20240315,23,2\n",
    ],
)
def test_a_number_beside_a_date_is_its_time_of_day(load, text):
    table = load(text)
    assert (table.times == np.array(["2024-03-15T09", "2024-03-15T23"], "M8")).all()
    assert table.samples.tolist() == [[1], [2]]


@pytest.mark.parametrize(
    "text, words",
    [
        ("t,a\n0,1013.25\n1,10", "line 3, the last, but it has no end, and '10' may be cut short"),
        ("t,a\n0,1\n4e-10,2\n8e-10,3\n", "rounded to whole ns; rate=2500000000"),
        ("a,b\n1,MM\n2,MM\n3,1.2\n", "if 'MM' means no value, give it to missing="),
        ("t,a\n2024-03-15 10:00,1\n", "as UTC; timezone="),
    ],
)
def test_what_may_be_wrong_is_said(load, capsys, text, words):
    load(text)
    assert words in capsys.readouterr().err


def test_an_hour_that_comes_twice_goes_forwards(load):
    text = "t,x\n" + "".join(f"2024-10-27 02:{minute},1\n" for minute in (15, 45, 15, 45))
    times = load(text, timezone="Europe/Paris").times
    assert times[0] == np.datetime64("2024-10-27T00:15")
    assert (np.diff(times) == np.timedelta64(30, "m")).all()


def test_the_order_of_dates_is_found_far_into_the_file(load):
    times = pd.date_range("2024-03-04", periods=200_000, freq="500ms")
    for spelling in ("%d/%m/%Y", "%m/%d/%Y"):
        text = "".join(times.strftime(f"{spelling} %H:%M:%S.%f,1\n"))
        assert (load(text).times == times.to_numpy()).all()


@pytest.mark.parametrize(
    "text, words",
    [
        ("t,x\n01/02/2024,1\n01/03/2024,2\n", "line 2.*dates='dmy'"),
        ("t,x\n02/02/2024,1\n03/02/2024,2\n", "line 3.*dates='dmy'"),
        ("a\tb\n1,234\t5\n", "line 2, column 1.*decimal="),
        ("a;b\n1,5;2\n2,5;3\n3.25;4\n", "line 4, column 1.*decimal="),
        ("time,x\n45322.99997685185,1\n45323.00001157407,2\n", "time_unit="),
        ("a,b\n1,5,2,5\n", "line 1 has 2 fields"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "line 3 has 3 fields.*skip_bad_lines="),
        ("a,b\n1,2\nRESET\n3,4\n", "line 3"),
        ("a,b\n1,2\n3,ERR\n", "line 3, column 2 'b': 'ERR'.*missing="),
        ("a\n1 V\n2 V\n3 mV\n4 V\n", "line 4.*another unit"),
        ("t,x\n2024-01-01,1\n,2\n2024-01-03,3\n", "line 3, column 1"),
        ("a,b,c\n1;5,2,3\n4,5,6\n7,8,9\n", "line 2, column 1"),
        ("a,b\nx,y\n", "no rows of numbers"),
        ("", "empty"),
    ],
)
def test_what_is_unclear_names_the_line_and_the_cure(load, text, words):
    with pytest.raises(Error, match=words):
        load(text)


def test_it_says_what_it_took_and_skipped(load, capsys):
    load("Rig 3\ntime,site,x\n0,north,-9999\n\n1,north,\n2,north,1\nEnd\n")
    said = capsys.readouterr().err
    for words in (
        "skipped 1 line above the rows, from line 1: 'Rig 3'",
        "its clock is column 1 'time', in seconds",
        "skipped column 2 'site', which holds text",
        "missing=-9999",
        "skipped 1 empty line, from line 4",
        "from line 7, below the rows: 'End'",
        "read 1 missing value as NaN",
    ):
        assert words in said
    load("x\n1\n", quiet=True)
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize("seed", range(60))
def test_what_pandas_writes_comes_back(load, seed):
    pick = random.Random(seed).choice
    generator = np.random.default_rng(seed)
    shape = pick([3, 50, 30_000 if seed % 10 == 0 else 9]), pick([1, 2, 5])
    frame = pd.DataFrame(generator.normal(0, pick([1e-5, 1, 1e5]), shape)).add_prefix("x ")
    frame.iloc[1, 1:] = NAN
    is_timed = pick([False, True])
    if is_timed:
        frame.index = pd.date_range("2024-01-31", periods=len(frame), freq=pick(["7ms", "D"]))
    separator, decimal = pick([",.", ";,", ";.", "\t.", "\t,", ",,"])
    text = frame.to_csv(
        sep=separator,
        decimal=decimal,
        index=is_timed or pick([False, True]),
        na_rep=pick(["", "NA", "null"]),
        lineterminator=pick(["\n", "\r\n"]),
    )
    table = load(text.encode(pick(["utf-8", "utf-8-sig", "utf-16"])))
    assert table.names == list(frame.columns)
    np.testing.assert_array_equal(table.samples, frame.to_numpy())
    assert (table.times == frame.index.to_numpy()).all() if is_timed else table.times is None


@pytest.mark.parametrize("seed", range(8))
def test_numbers_of_any_length_are_rounded_as_python_rounds_them(load, seed):
    chance = random.Random(seed)
    separator, decimal, end = chance.choice([",.\n", ";,\n", ("\t", ".", "\r\n")])

    def number():
        digits = "".join(chance.choices("0123456789", k=chance.randint(2, 19)))
        point = chance.randint(1, min(len(digits) - 1, 14))
        power = chance.choice(["", "", "", "e-7", "E-30"])
        return f"{chance.choice(['', '-'])}{digits[:point]}.{digits[point:]}{power}"

    rows = [[number(), number() if chance.random() < 0.9 else "", number()] for _ in range(5000)]
    lines = [separator.join(row).replace(".", decimal) + end for row in [["a", "b", "c"], *rows]]
    expected = np.array([[float(cell or "nan") for cell in row] for row in rows])
    assert load("".join(lines)).samples.tobytes() == expected.tobytes()


def test_what_comes_late_in_the_head_still_counts(load):
    plain = "10;20;\n" * 20_000
    assert load(plain + "1;2;3\n" * 10).samples.shape == (20_010, 3)
    assert load("a;b\n" + plain.replace(";\n", "\n") + "1,5;2,25\n").samples[-1, 0] == 1.5

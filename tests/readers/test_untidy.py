"""A table reads the same however it was saved, and a damaged file never gives a traceback."""

import csv
import gzip
import io
import json
from contextlib import suppress
from datetime import date
from pathlib import Path

import polars as pl
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

import goldkit as gk
from goldkit._reports.plan import read_plan

LOGS = Path(__file__).parent.parent / "fixtures" / "logs"
HEADER = ["case_id", "system", "stratum", "score", "output"]
ROWS = [["007", "base", "café", 0.5, 'a "b",\nc;'], ["7", "base", "other", None, "d"], ["x", "base", "café", 1, "e"]]


def delimited(rows, separator=",", end="\n", **options):
    text = io.StringIO(newline="")
    csv.writer(text, delimiter=separator, lineterminator="\r\n", **options).writerows([["\1", *r] for r in rows])
    quote = '"' if options else ""
    lines = text.getvalue().split(f"{quote}\1{quote}{separator}")[1:]
    return "".join(line[:-2] + end for line in lines)


def workbook(*sheets, hidden=()):
    data = io.BytesIO()
    with xlsxwriter.Workbook(data, {"strings_to_formulas": False, "strings_to_urls": False, "in_memory": True}) as book:
        for number, rows in enumerate(sheets, 1):
            sheet = book.add_worksheet(f"s{number}")
            for place, row in enumerate(rows):
                sheet.write_row(place, 0, row)
            if number in hidden:
                sheet.hide()
    return data.getvalue()


def parquet(rows):
    data = io.BytesIO()
    pl.DataFrame(rows[1:], rows[0], orient="row", strict=False, infer_schema_length=None).write_parquet(data)
    return data.getvalue()


def objects(rows):
    return [dict(zip(rows[0], row, strict=True)) for row in rows[1:]]


def by_column(rows):
    return {name: {str(n): row[name] for n, row in enumerate(objects(rows))} for name in rows[0]}


def with_commas(rows):
    return [[str(cell).replace(".", ",") if isinstance(cell, float) else cell for cell in row] for row in rows]


def padded(rows):
    header = [f" {name.upper().replace('_', ' ')} " for name in rows[0]]
    return [["Results, final"], [""], ["", *header, ""], [""] * 7, *(["", *row, ""] for row in rows[1:]), ["", " "]]


FORMS = {
    "plain.csv": delimited,
    "tabs.tsv": lambda rows: delimited(rows, "\t"),
    "pipes.txt": lambda rows: delimited(rows, "|", "\r"),
    "quoted.CSV": lambda rows: delimited(rows, end="\r\r\n", quoting=csv.QUOTE_ALL),
    "german.csv": lambda rows: ("sep=;\r\n" + delimited(with_commas(rows), ";", "\r\n")).encode("cp1252"),
    "marked.csv": lambda rows: delimited(rows).encode("utf-8-sig"),
    "unicode.txt": lambda rows: delimited(rows, "\t", "\r\n").encode("utf-16"),
    "padded.csv": lambda rows: delimited(padded(rows)),
    "joined.csv": lambda rows: "\ufeff" + delimited(rows[:2]) + "\n\ufeff" + delimited([rows[0], *rows[2:]]),
    "fenced.csv": lambda rows: f"```csv\n{delimited(rows)}```\n",
    "packed.csv.gz": lambda rows: gzip.compress(delimited(rows).encode(), mtime=0),
    "lines.jsonl": lambda rows: "\ufeff" + "\r\n\r\n".join(json.dumps(row) for row in objects(rows)),
    "list.json": lambda rows: json.dumps(objects(rows), indent=1, ensure_ascii=False).encode("utf-16"),
    "wrapped.json": lambda rows: json.dumps({"model": "m", "results": objects(rows)}),
    "columns.json": lambda rows: json.dumps(by_column(rows)),
    "table.parquet": parquet,
    "book.xlsx": lambda rows: workbook([["Notes"], ["score", "what it means"]], padded(rows)),
}

# Names start and end with a letter, since the spaces around a name are not part of it.
TEXT = st.text("ab é€,;\t|\"'\n=0", max_size=6).map("q{}z".format)
SCORE = st.none() | st.integers(0, 1) | st.sampled_from([0.5, 0.125, 1 / 3, -2.25, 1e-12, 1234.5])
TABLES = st.dictionaries(
    TEXT | st.sampled_from(["007", "7", "1.10", "NA"]), st.tuples(SCORE, TEXT), min_size=1, max_size=5
)


@pytest.fixture(scope="module")
def save(tmp_path_factory):
    folder = tmp_path_factory.mktemp("untidy")

    def save(name, content):
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return folder / name

    return save


@pytest.mark.parametrize("name", FORMS)
@settings(max_examples=5)
@given(cases=TABLES)
def test_a_table_reads_back_the_same(save, name, cases):
    rows = [[case, "base", "café", score, output] for case, (score, output) in cases.items()]
    table = gk.read_runs(save(name, FORMS[name]([HEADER, *rows]))).table
    assert table.select(HEADER).rows() == [tuple(row) for row in rows]


@pytest.mark.parametrize("name", FORMS)
def test_ratings_read_like_runs(save, name):
    rows = [["case_id", "rater", "label"], ["é", "human", 1.5], ["é", "judge", 2], ["007", "human", 3.5]]
    ratings = gk.read_ratings(save(name, FORMS[name](rows)))
    assert ratings.table["case_id", "value"].rows() == [("007", 3.5), ("é", 1.5), ("é", 2)]


@pytest.mark.parametrize("name", [name for name in FORMS if name not in ("wrapped.json", "columns.json")])
def test_datasets_read_like_runs(save, name):
    rows = [["case_id", "stratum", "input"], ["007", "café", "a;\nb"], ["7", "other", "c"]]
    assert gk.read_dataset(save(name, FORMS[name](rows))).table["case_id", "stratum"].rows() == [
        ("007", "café"),
        ("7", "other"),
    ]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_plans_read_like_runs(save, encoding):
    runs = save("runs.csv", "case_id,score\na,1")
    text = 'Title\xa0= "Café"\r\n\r\n[[Reports]]\r\nReport = " Scores"\r\nRuns = "runs.csv"\r\nPass-At = 0.5\r\n'
    plan = read_plan(save("plan.toml", text.encode(encoding)))
    assert (plan.title, plan.jobs[0].name, plan.jobs[0].values) == (
        "Café",
        "scores",
        {"runs": [str(runs)], "pass_at": 0.5},
    )


@pytest.mark.parametrize(
    ("text", "outputs"),
    [
        ('case_id,score,output\na,1,5" wide\nb,0,x\nc,1,7" long\n', ['5" wide', "x", '7" long']),
        ('case_id, score, output\na, 1, "x, y"\n', ["x, y"]),
        ('case_id\tscore\toutput\na\t1\t"Yes" she said\n', ['"Yes" she said']),
        ("case_id,score,output\na,1,x,,\n", ["x"]),
        ("case_id,score,output\ra,1," + "x" * 200_000, ["x" * 200_000]),
        (
            '{"case_id": "a", "score": 1, "output": "x\\ud83d"}\n{"Case_ID": "b", "Score": 0, "output": [1]}',
            ["x?", "[1]"],
        ),
    ],
    ids=range(6),
)
def test_loosely_written_text(save, text, outputs):
    runs = gk.read_runs(save("loose.txt", text))
    assert runs.table["output"].to_list() == outputs and not runs.findings


def test_short_rows_and_totals_are_counted(save):
    runs = gk.read_runs(save("a.csv", "Title\n\ncase_id,score,stratum\na,1,x\nb,1\n\nTotal,2,\n"))
    assert runs.table["case_id"].to_list() == ["a", "b"]
    found = {finding.code: finding.message for finding in runs.findings}
    assert "row 7" in found["left_out"] and "1 row with fewer cells than the header, from row 5" in found["short_rows"]
    assert gk.read_runs(save("a.csv", "case_id,score\nproduct,1\nsum,1\n")).roster.height == 2


def test_rows_are_numbered_as_a_spreadsheet_shows_them(save):
    rows = padded([HEADER, ROWS[0], ["b", "base", "x", "maybe", "y"]])
    for path in (save("a.csv", delimited(rows)), save("a.xlsx", workbook(rows))):
        with pytest.raises(gk.GoldkitError, match="row 6, score"):
            gk.read_runs(path)


def test_like_sheets_are_read_together_and_hidden_ones_never(save):
    sheet = [["case_id", "score"], ["a", 1]]
    path = save("a.xlsx", workbook(sheet, [["case_id", "stratum", "group"], ["a", "x", "y"]], sheet, sheet, hidden=[4]))
    with pytest.raises(gk.GoldkitError, match=r"(?s)sheet “s1”, row 2 and .*sheet “s3”, row 2.*--column run=sheet"):
        gk.read_runs(path)
    runs = gk.read_runs(path, columns={"system": "sheet"})
    assert runs.systems == ["s1", "s3"] and "passed over “s2”" in runs.findings[0].message and len(runs.inputs) == 1
    with pytest.raises(gk.GoldkitError, match="several sheets"):
        gk.read_dataset(save("b.xlsx", workbook(sheet, sheet)))


def test_a_workbooks_dates(tmp_path):
    pl.DataFrame({"case_id": [12], "score": True, "date": date(2026, 2, 1)}).write_excel(tmp_path / "a.xlsx")
    assert gk.read_runs(tmp_path / "a.xlsx").table["case_id", "score", "date"].rows() == [("12", 1, date(2026, 2, 1))]


def whole_files():
    for name in ("plain.csv", "unicode.txt", "packed.csv.gz", "lines.jsonl", "table.parquet", "book.xlsx"):
        data = FORMS[name]([HEADER, *ROWS])
        yield pytest.param(name, data.encode() if isinstance(data, str) else data, id=name)
    for name in ("inspect-ai/aborted-0.3.298.eval", "deepeval/latest_test_run.json"):
        yield pytest.param(Path(name).name, (LOGS / name).read_bytes(), id=name)


@pytest.mark.parametrize(("name", "data"), list(whole_files()))
@settings(max_examples=12)
@given(place=st.integers(0, 999), junk=st.none() | st.binary(min_size=1, max_size=4))
def test_a_damaged_file_gives_no_traceback(save, name, data, place, junk):
    at = len(data) * place // 1000
    with suppress(gk.GoldkitError):
        runs = gk.read_runs(save(name, data[:at] + (junk + data[at + len(junk) :] if junk else b"")))
        # Only text that is read line by line can be cut without its reader knowing.
        assert junk or name in ("plain.csv", "unicode.txt", "lines.jsonl")
        assert runs.table.height


def test_a_row_cut_short_is_refused_or_counted(save):
    text = "case_id,score,stratum\na,1,x\nb,0.5,x"
    for cut in range(text.index("b,") + 1, text.rindex(",") + 1):
        assert "short_rows" in [finding.code for finding in gk.read_runs(save("a.csv", text[:cut])).findings]


@pytest.mark.parametrize("header", ["case_id,score,answer", "item,ok,answer"])
@pytest.mark.parametrize(
    "cell",
    ["Orders:\n| Date | Status | Version |\n|---|---|---|\n", "x\ncase_id;score;run\n1;2;3", "a|date|status|run|b"],
)
def test_a_table_inside_a_cell_is_not_the_header(save, header, cell):
    columns = dict(zip(["case_id", "score"], header.split(","), strict=False))
    runs = gk.read_runs(save("a.csv", f'{header}\na,1,"{cell}"\nb,0,no\n'), columns=columns)
    assert runs.table["score", "answer"].rows() == [(1, cell), (0, "no")]


def test_a_row_of_values_that_are_standard_names_is_not_the_header(save):
    assert gk.read_runs(save("a.csv", "case_id,score,a,b,c\nx,1,date,status,group\ny,0,,,")).table.height == 2


@pytest.mark.parametrize(
    ("encoding", "word"), [("gbk", "退款"), ("Shift-JIS", "返金"), ("windows-1251", "Возврат"), ("latin-1", "Ñandú")]
)
def test_an_encoding_is_named_and_can_be_set(save, encoding, word):
    table = save("a.csv", f"case_id,stratum,score\na,{word},1".encode(encoding))
    lines = save("b.jsonl", f'{{"case_id": "a", "stratum": "{word}", "score": 1}}'.encode(encoding))
    unicode = save("c.csv", f"case_id,stratum,score\na,{word},1")
    runs = gk.read_runs([table, lines, unicode], encoding=encoding)
    assert runs.table["stratum"].to_list() == [word] * 3
    assert not runs.findings and runs.parameters["encoding"] == encoding


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("gbk", "如何取消我的订单"),
        ("shift_jis", "パスワードを忘れました"),
        ("cp1251", "Возврат денег за заказ"),
        ("big5", "如何取消我的訂單"),
        ("cp949", "비밀번호를 잊어버렸어요"),
        ("cp1252", "Rückgabe à São Paulo"),
    ],
)
def test_an_encoding_is_detected_and_shown(save, encoding, text):
    runs = gk.read_runs(save("a.csv", f"case_id,input,score\na,{text},1\nb,{text},0".encode(encoding)))
    (note,) = runs.findings
    assert runs.table["input"].to_list() == [text] * 2 and note.severity == "note" and text[:3] in note.message


def test_colour_codes_are_text(save):
    runs = gk.read_runs(save("a.csv", "case_id,output,score\na,\x1b[31mred\x1b[0m,1"))
    assert runs.table["output"][0] == "\x1b[31mred\x1b[0m" and not runs.findings


def test_every_reader_names_an_assumed_encoding(save):
    path = save("a.csv", "case_id,input,human,judge\na,café,1,1".encode("cp1252"))
    for read in (gk.read_ratings, gk.read_dataset):
        assert any(finding.code == "assumed" and "cp1252" in finding.message for finding in read(path).findings)


def test_unmarked_utf16_reads_once_it_is_named(save):
    assert gk.read_runs(save("a.csv", "case_id,score\na,1".encode("utf-16-le")), encoding="UTF-16LE").table.height == 1


@pytest.mark.parametrize(("encoding", "cause"), [("rot13", "Unknown encoding"), ("utf-8", "is not text in")])
def test_a_wrong_encoding_is_refused(save, encoding, cause):
    with pytest.raises(gk.GoldkitError, match=cause):
        gk.read_runs(save("a.csv", b"case_id,score\n\xe9,1"), encoding=encoding)

import gzip
import json

import polars as pl
import pytest
import xlsxwriter

from goldkit import GoldkitError
from goldkit._files import corpus, limits
from goldkit._files.corpus import open_corpus

ROWS = [{"id": "007", "text": "Café, or thé?"}, {"id": "7", "text": "Two\nlines"}]
CSV = 'id,text\n007,"Café, or thé?"\n7,"Two\nlines"\n'
JSONL = "".join(json.dumps(row) + "\n" for row in ROWS)


def read(source):
    return [(text.id or f"{text.file}:{text.line}", *text.fields) for text in open_corpus(source)]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", CSV),
        ("a.CSV", "\ufeff" + CSV.replace("id,text", " ID ,Text")),
        ("a.csv", CSV.encode("cp1252")),
        ("a.csv", CSV.encode("utf-16")),
        ("a.csv", 'text;id\r\nCafé, or thé?;007\r\n;\r\n"Two\nlines";7\r\n'),
        ("a.tsv", 'id\ttext\n007\tCafé, or thé?\n7\t"Two\nlines"'),
        ("a.csv.gz", gzip.compress(CSV.encode())),
        ("a.jsonl", "\ufeff" + JSONL.replace("\n", "\r\n\r\n")),
        ("a.jsonl.gz", gzip.compress(JSONL.encode())),
        ("a.json", json.dumps(ROWS, indent=2)),
        ("a.jsonl", json.dumps(ROWS, indent=2)),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 12 else "",
)
def test_every_spelling_of_a_table_gives_the_same_records(write, name, content):
    assert read(write(name, content)) == [tuple(row.values()) for row in ROWS]


def test_parquet_workbooks_and_frames(tmp_path):
    frame, expected = pl.DataFrame(ROWS), [tuple(row.values()) for row in ROWS]
    frame.with_columns(tokens=[1, 2, 3]).write_parquet(tmp_path / "[a].parquet")
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        frame.write_excel(book)
        book.add_worksheet("More").write("A1", "A note")
    assert read(tmp_path / "[a].parquet") == read(frame) == read(frame.lazy()) == expected
    assert read(tmp_path / "a.xlsx") == [*expected, ("a.xlsx:More:1", "A note")]


def test_a_title_or_a_first_row_of_data_is_searched_too(write):
    assert read(write("a.csv", "Export\n\n" + CSV))[:2] == [("a.csv:1", "Export"), ("007", "Café, or thé?")]
    assert read(write("b.csv", '"one\ntwo",en\nsatu,id\ndua,id\n')) == [
        ("b.csv:1", "one\ntwo", "en"),
        ("b.csv:3", "satu", "id"),
        ("b.csv:4", "dua", "id"),
    ]


def test_records_without_ids_are_named_by_their_lines_and_broken_json_is_kept(write):
    assert read(write("a.jsonl", '{"q": "one"}\n\n{"q": "cut sho')) == [
        ("a.jsonl:1", "one"),
        ("a.jsonl:3", '{"q": "cut sho'),
    ]
    assert read(write("a.json", json.dumps([{"q": "one"}, "]two"], indent=1))) == [
        ("a.json:2", "one"),
        ("a.json:5", "]two"),
    ]


def test_stretches_of_a_long_file_overlap_and_know_their_lines(write, monkeypatch):
    monkeypatch.setattr(corpus, "_BLOCK_BYTES", 200)
    monkeypatch.setattr(corpus, "_CARRIED_CHARACTERS", 50)
    opened = open_corpus(write("a.txt", "".join(f"line {n}\r\n" for n in range(1, 200))))
    stretches = list(opened)
    assert (len(stretches) > 5, opened.size) == (True, 1)
    assert all(text.fields[0].startswith(f"line {text.line}\n") for text in stretches)
    for n in range(1, 197):
        assert any(f"line {n}\nline {n + 1}\nline {n + 2}\n" in text.fields[0] for text in stretches)


def test_a_tree_is_read_once_without_tooling_and_what_is_not_text_is_reported(write, tmp_path):
    for name in ("src/a.py", "src/deep/b.md", "src/.git/config", "src/env/pyvenv.cfg", "src/node_modules/c.js"):
        write(name, "words")
    write("src/logo.png", b"\x89PNG\0\0")
    write("src/mixed.txt", "kept 丁".encode() + b"\x81\xff\n")
    (tmp_path / "src" / "loop").symlink_to(tmp_path / "src")
    opened = open_corpus([tmp_path / "src", tmp_path / "src" / "a.py"])
    assert [text.file for text in opened] == ["src/a.py", "src/deep/b.md", "src/mixed.txt"]
    error, warning = opened.findings
    assert (error.severity, warning.severity) == ("error", "note")
    assert "“src/mixed.txt”" in error.message
    assert "“src/logo.png”" in warning.message


def test_names_tell_files_apart_without_a_path_of_the_machine(write, tmp_path, monkeypatch):
    files = [write(f"{name}/prompt.md", name) for name in ("one", "two")]
    for source in (files, tmp_path / "**" / "*.md"):
        assert list(open_corpus(source).files) == ["one/prompt.md", "two/prompt.md"]
    monkeypatch.chdir(tmp_path)
    assert list(open_corpus(".").files) == ["one/prompt.md", "two/prompt.md"]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.txt", "", "no text to search in “a.txt”"),
        ("a.zip", b"PK\3\4\0\0", "no text to search in “a.zip”"),
        ("a.xlsx", "not a workbook", "no text to search in “a.xlsx”. a.xlsx is damaged"),
        ("a.parquet", "not Parquet at all", "Cannot read a.parquet"),
        ("a.jsonl.gz", gzip.compress(JSONL.encode())[:-12], "Cannot read a.jsonl.gz"),
        ("a.jsonl", "[" * 3000 + "]" * 3000, "Cannot read a.jsonl"),
        ("a.txt", "x" * 20_000, "A line of a.txt has more than the limit"),
    ],
    ids=["empty", "binary", "workbook", "parquet", "cut-short", "nested", "long-line"],
)
def test_what_cannot_be_searched_is_refused_and_never_passes_as_clean(write, monkeypatch, name, content, cause):
    monkeypatch.setattr(limits, "LINE_BYTES", 10_000)
    with pytest.raises(GoldkitError, match=cause):
        read(write(name, content))


@pytest.mark.parametrize("source", ["absent/*.md", "", [], [3], 3])
def test_a_source_that_names_nothing_is_refused(source):
    with pytest.raises(GoldkitError):
        open_corpus(source)

"""What could not be searched never passes as clean."""

import bz2
import io

import polars as pl
import pytest
import xlsxwriter

import goldkit as gk

GIFT = "Can I return a gift to the café without the receipt?"
CHINESE = "没有收据的礼物可以退货吗请告诉我"


def workbook(stray=False, hidden=False):
    data = io.BytesIO()
    with xlsxwriter.Workbook(data) as book:
        book.add_worksheet().write("A1", "Nothing of note")
        sheet = book.add_worksheet()
        sheet.write("A1", GIFT)
        if stray:
            sheet.write("XFD1", "x")
        if hidden:
            sheet.hide()
    return data.getvalue()


@pytest.fixture
def checked(write, tmp_path):
    """The check and the report on a folder with a harmless prompt, and whatever else was written there."""
    write("material/system.md", "Answer briefly and politely.")

    def checked(text=GIFT, against="material"):
        cases = pl.DataFrame({"id": ["a"], "input": [text], "expected": ["yes"]})
        return gk.check(cases, against=tmp_path / against), gk.leakage(cases, tmp_path / against)

    return checked


@pytest.mark.parametrize(
    ("name", "content", "text", "cause"),
    [
        ("train.xlsx", workbook(stray=True), GIFT, "limit of 10,000 columns"),
        ("cut.xlsx", workbook()[:-50], GIFT, "damaged or cut short"),
        ("train.docx", workbook(), GIFT, "Binary"),
        ("train.txt.bz2", bz2.compress(GIFT.encode()), GIFT, "compressed"),
        ("train.pdf", b"%PDF-1.4\nstream Gap@E0b;1 endstream", GIFT, "compressed"),
        ("train.jsonl", b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n", GIFT, "LFS"),
        ("wide.txt", f"Note: {GIFT}".encode("utf-32"), GIFT, "not text in"),
        ("half.txt", "Hello".encode("utf-16") + b"\x00\xd8a\x00", GIFT, "not text in"),
        ("late.txt", b"a line\n" * 200 + "Can I return it?".encode("utf-16-le"), GIFT, "not text in"),
        ("gbk.txt", CHINESE.encode("gbk"), CHINESE, "Windows-1252"),
        ("mixed.txt", "café crème\n".encode() + b"\xe9\n", GIFT, "mixes UTF-8"),
    ],
    ids=lambda value: value if isinstance(value, str) and "." in value else "",
)
def test_a_file_that_was_not_searched_fails_the_check_with_its_cause(write, checked, name, content, text, cause):
    write(f"material/{name}", content)
    check, report = checked(text)
    (error,) = check.table.filter(severity="error").to_dicts()
    assert (check.exit_code, error["code"]) == (1, "files_unread")
    assert name in error["message"]
    assert cause in error["message"]
    assert report.headline.startswith("Cannot tell")
    assert name in report.next_step


def test_a_broken_link_fails_until_the_other_files_are_named(checked, tmp_path):
    (tmp_path / "material" / "train.jsonl").symlink_to(tmp_path / "unmounted")
    assert "broken link" in checked()[0].findings[0].message
    assert checked(against="material/**/*.md")[0].exit_code == 0


def test_a_logo_and_western_text_fail_no_check(write, checked):
    write("material/logo.PNG", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR")
    write("material/.DS_Store", b"\0\0\0\1Bud1")
    write("material/old.txt", "Thé ou crème ?".encode("cp1252"))
    check, report = checked()
    assert check.exit_code == 0
    assert {"left_out", "encoding"} <= {finding.code for finding in check.findings}
    assert report.headline.startswith("No case was found")


def test_a_hidden_sheet_text_stored_as_bytes_and_text_named_as_an_image_are_searched(write, checked, tmp_path):
    write("material/a.xlsx", workbook(hidden=True))
    write("material/b.png", GIFT)
    pl.DataFrame({"text": [GIFT.encode(), b"\xff\xd8"]}).write_parquet(tmp_path / "material" / "c.parquet")
    write("material/d.bin", b"\0\0")
    _, report = checked()
    assert sorted(report.table["file"]) == ["material/a.xlsx", "material/b.png", "material/c.parquet"]
    assert {"leak", "files_unread"} <= {finding.code for finding in report.findings}

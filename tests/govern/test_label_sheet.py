import csv
import shutil
import zipfile

import polars as pl
import pytest

import goldkit as gk
from goldkit._govern.sheet_file import Edit, load_sheet, save

JUDGED = pl.DataFrame({"case_id": [f"c{n}" for n in range(200)], "judge": ["fail", *["pass"] * 4] * 40})
FRAGILE = ["=SUM(A1)", "+1", "-x", "@a", "007", "1.10", "1-2", "'=quoted", "TRUE", "Mar 3", "</script><b>x", 'é;,"q']


def filled(path, label):
    save(path, [Edit(row, "label", label(row)) for row in load_sheet(path).rows.to_dicts()])
    return path


def test_a_draw_is_seeded_blind_and_the_same_in_any_row_order():
    sheet = gk.label_sheet(JUDGED, size=30)
    assert sheet.equals(gk.label_sheet(JUDGED.reverse(), size=30))
    assert set(sheet["case_id"]) != set(gk.label_sheet(JUDGED, size=30, seed=1)["case_id"])
    assert set(sheet["case_id"]) < set(gk.label_sheet(JUDGED, size=60)["case_id"])
    assert sheet.equals(gk.label_sheet(JUDGED.with_columns(judge=pl.lit("pass")), size=30))
    assert sheet["label"].null_count() == 30


def test_overlap_goes_to_every_rater_and_the_rest_is_shared_out():
    sheet = gk.label_sheet(JUDGED, size=40, raters=["a", "b", "c"], overlap=0.25)
    assert sorted(sheet["case_id"].value_counts()["count"]) == [1] * 30 + [3] * 10
    assert sheet["rater"].value_counts()["count"].to_list() == [20] * 3


def test_every_system_of_a_drawn_case_is_labelled():
    both = pl.concat([JUDGED.with_columns(system=pl.lit(name)) for name in ("old", "new")])
    sheet = gk.label_sheet(both, size=20)
    assert (sheet.height, sheet["case_id"].n_unique()) == (40, 20)
    assert set(sheet.unique("case_id", keep="first")["system"]) == {"old", "new"}


@pytest.mark.parametrize(("size", "fails"), [(40, 20), (100, 40)])
def test_by_verdict_balances_until_one_verdict_runs_out(size, fails):
    verdicts = gk.label_sheet(JUDGED, size=size, sampling="by_verdict").join(
        JUDGED, on="case_id", maintain_order="left"
    )
    assert (verdicts.height, (verdicts["judge"] == "fail").sum()) == (size, fails)
    assert 5 < verdicts["judge"].rle().len() < size - 5


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_a_filled_sheet_reads_back_with_its_sampling(tmp_path, suffix):
    JUDGED.write_csv(tmp_path / "judged.csv")
    gk.label_sheet(JUDGED, size=8, sampling="by_verdict", out=tmp_path / f"sheet.{suffix}")
    verdicts = dict(JUDGED.rows())
    sheet = filled(tmp_path / f"sheet.{suffix}", lambda row: verdicts[row["case_id"]])
    ratings = gk.read_ratings([tmp_path / "judged.csv", sheet])
    assert (ratings.sampling, ratings.drawn_by) == ("by_verdict", "judge")
    rates = gk.calibration(ratings).table.filter(pl.col("statistic").is_in(["human_rate", "corrected_rate"]))
    assert rates["estimate"].to_list() == pytest.approx([0.8, 0.8])
    with pytest.raises(gk.GoldkitError, match="drawn as by_verdict"):
        gk.calibration(ratings, sampling="random")
    with pytest.raises(gk.GoldkitError, match="Read that judge's file too"):
        JUDGED.rename({"judge": "other"}).write_csv(tmp_path / "other.csv")
        gk.calibration(gk.read_ratings([tmp_path / "other.csv", sheet], judges=["other"]))


def test_skipped_rows_are_counted(tmp_path):
    skipped = gk.label_sheet(JUDGED, size=3, out=tmp_path / "sheet.csv")["case_id"][1]
    ratings = gk.read_ratings(filled(tmp_path / "sheet.csv", lambda row: None if row["case_id"] == skipped else "pass"))
    assert [(finding.code, finding.case_ids) for finding in ratings.findings] == [("unfilled_sheet", (skipped,))]


def test_labels_from_outside_the_sheet_void_its_record(tmp_path, write):
    gk.label_sheet(JUDGED, size=2, out=tmp_path / "sheet.csv")
    chosen = write("chosen.csv", "case_id,human\npicked,fail\n")
    ratings = gk.read_ratings([chosen, filled(tmp_path / "sheet.csv", lambda row: "pass")])
    assert (ratings.sampling, [finding.code for finding in ratings.findings]) == (None, ["mixed_sampling"])


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_text_is_inert_in_a_spreadsheet_and_reads_back_as_typed(tmp_path, suffix):
    path = tmp_path / f"sheet.{suffix}"
    gk.label_sheet(pl.DataFrame({"case_id": FRAGILE, "output": FRAGILE, "judge": 1}), size=len(FRAGILE), out=path)
    if suffix == "csv":
        cells = [cell for row in csv.reader(path.read_text(encoding="utf-8-sig").splitlines()) for cell in row]
        assert [cell for cell in cells if cell.startswith(tuple("=+-@0"))] == []
    else:
        page = zipfile.ZipFile(path).read("xl/worksheets/sheet1.xml")
        assert (b"<f>" in page, page.count(b't="s"')) == (False, page.count(b"<c "))
    assert sorted(gk.read_ratings(path).cases["case_id", "output"].rows()) == sorted(zip(FRAGILE, FRAGILE, strict=True))


def test_a_sheet_from_a_dataset_has_no_key_and_no_hidden_case(example):
    dataset = gk.read_dataset(example / "support")
    with pytest.warns(UserWarning, match=f"leaves out {len(dataset.protected & dataset.accepted.keys())} "):
        sheet = gk.label_sheet(example / "support", size=100)
    assert sheet.columns == ["case_id", "input", "label", "rater", "goldkit_draw"]
    assert all(dataset.cases[name].may_show for name in sheet["case_id"])


def test_holdout_text_on_a_sheet_is_logged_as_an_exposure(example, tmp_path, write):
    folder = shutil.copytree(example / "support", tmp_path / "support")
    before = gk.read_dataset(folder)
    judged = pl.DataFrame({"case_id": list(before.accepted), "judge": 1})
    gk.label_sheet(gk.read_ratings(judged, dataset=folder), size=40)
    with_text = gk.read_ratings(judged.with_columns(input="case_id"), dataset=folder)
    with pytest.raises(gk.GoldkitError, match="exists"):
        gk.label_sheet(with_text, size=40, reveal=True, out=write("taken.csv", ""))
    with pytest.warns(UserWarning, match="reveal=True"):
        assert before.protected.isdisjoint(gk.label_sheet(with_text, size=200)["case_id"])
    assert gk.read_dataset(folder).log == before.log

    drawn = gk.label_sheet(with_text, size=40, reveal=True, out=tmp_path / "sheet.csv")["case_id"]
    [entry] = gk.read_dataset(folder).log[len(before.log) :]
    assert (entry.event, entry.details) == ("exposure", {"use": "label_sheet"})
    assert set(entry.case_ids) == {name for name in drawn if before.cases[name].split == "holdout"}
    with pytest.warns(UserWarning, match="no log"):
        bare = write("cases.jsonl", '{"id": "a", "split": "holdout"}')
        gk.label_sheet(
            gk.read_ratings(write("judged.csv", "case_id,input,judge\na,Why?,1\n"), dataset=bare), size=1, reveal=True
        )


def test_a_bare_file_shows_its_rows_but_those_that_it_puts_in_the_holdout():
    judged = pl.DataFrame({"case_id": ["a", "b", "c"], "output": ["x", "y", "z"], "judge": 1})
    assert sorted(gk.label_sheet(judged, size=3)["output"]) == ["x", "y", "z"]
    marked = judged.with_columns(split=pl.Series(["development", None, "holdout"]))
    with pytest.warns(UserWarning, match="leaves out 1 "):
        assert sorted(gk.label_sheet(marked, size=2)["output"]) == ["x", "y"]
    assert gk.label_sheet(marked, size=3, reveal=True).height == 3


def test_a_sheet_is_never_overwritten(write):
    path = write("sheet.csv", "a week of labels")
    with pytest.raises(gk.GoldkitError, match="exists"):
        gk.label_sheet(JUDGED, size=5, out=path)
    assert path.read_text(encoding="utf-8") == "a week of labels"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"size": 201}, "only 200 cases"),
        ({"size": 0}, "size is 0"),
        ({"size": 5, "overlap": 50}, "overlap is 50"),
        ({"size": 5, "raters": ["a", "A"]}, "each only once"),
        ({"size": 5, "sampling": "other_system"}, "Unknown sampling"),
        ({"size": 5, "out": "sheet.txt"}, "kind of sheet"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(gk.GoldkitError, match=message):
        gk.label_sheet(JUDGED, **options)


def test_a_rater_may_not_have_a_judges_name():
    with pytest.raises(gk.GoldkitError, match="name of a judge"):
        gk.label_sheet(pl.DataFrame({"case_id": ["a"], "judge": [1]}), size=1, raters=["Judge"])

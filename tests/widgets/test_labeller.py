import json
import re
import shutil
import stat
import zipfile
from importlib import import_module
from pathlib import Path

import polars as pl
import pytest
import xlsxwriter

import goldkit as gk
from goldkit._govern.sheet_file import load_sheet

FIXTURES = Path(__file__).parents[1] / "fixtures"
ODD = "</script><b>x</b> *a* costs $5 and $10\n=SUM(A1)"
JUDGED = pl.DataFrame(
    {
        "case_id": ["007", "7", "v1.2", "<i>d"],
        "system": "the-favourite",
        "judge": ["pass", "fail"] * 2,
        "input": [f"question {n}" for n in range(4)],
        "output": ODD,
    }
)


@pytest.fixture
def sheet(tmp_path):
    return tmp_path / "sheet.csv"


def draw(sheet, judged=JUDGED, **options):
    """Write a sheet, and return the first rater's ids in order."""
    rows = gk.label_sheet(judged, size=4, out=sheet, **options)
    return rows.filter(rater=rows["rater"][0])["case_id"].to_list()


def saved(sheet, rater="human"):
    table = gk.read_ratings(sheet).table
    return dict(table.filter(rater=rater).drop_nulls("value").select("case_id", "label").rows())


def test_a_chat_reads_as_a_dialogue(sheet, drive):
    chat = [{"role": "user", "content": "Is it late?"}, {"role": "assistant", "content": "No."}]
    draw(sheet, JUDGED.with_columns(input=pl.lit(json.dumps(chat))))
    assert "user: Is it late?\n\nassistant: No." in drive(gk.labeller(sheet)).text


@pytest.mark.parametrize("name", ["sheet.csv", "sheet.xlsx"])
def test_each_label_is_saved_at_once_and_a_new_form_resumes(tmp_path, name, drive):
    ids = draw(sheet := tmp_path / name)
    drive(gk.labeller(sheet)).click("pass", "fail")
    assert saved(sheet) == {ids[0]: "pass", ids[1]: "fail"}
    again = drive(gk.labeller(sheet))
    assert f"3 of 4: case {ids[2]}" in again.text
    again.click("Back")
    assert "Your label here: “fail”" in again.text
    again.click("Next", "pass", "pass")
    assert "All done" in again.text
    assert list(again.buttons) == ["Back"]
    JUDGED.write_csv(judged := tmp_path / "judged.csv")
    ratings = gk.read_ratings([judged, sheet])
    assert (ratings.sampling, ratings.table.filter(role="human")["value"].sum()) == ("random", 3)


def test_skipping_going_back_and_clearing(sheet, drive):
    ids = draw(sheet)
    form = drive(gk.labeller(sheet))
    assert "Back" not in form.buttons
    form.click("Skip", "pass", "Back", "fail", "pass", "pass")
    assert "1 skipped" in form.text
    assert saved(sheet) == {ids[1]: "fail", ids[2]: "pass", ids[3]: "pass"}
    form.click("Go to skipped", "fail", "Back")
    assert (f"case {ids[0]}" in form.text, saved(sheet)[ids[0]]) == (True, "fail")
    form.click("Clear label")
    assert (f"case {ids[0]}" in form.text, ids[0] in saved(sheet)) == (True, False)


def test_raters_share_a_sheet_blind_to_each_other_the_judge_and_the_system(sheet, drive):
    draw(sheet, raters=["simulated-a", "simulated-b"], overlap=1)
    first, second = (drive(gk.labeller(sheet, rater=name)) for name in ("Simulated-A ", "simulated-b"))
    for _ in range(4):
        first.click("fail")
        assert not any(
            word in drive(gk.labeller(sheet, rater="simulated-b")).text for word in ("fail", "-a", "favourite")
        )
        second.click("pass")
    assert [list(saved(sheet, f"simulated-{x}").values()) for x in "ab"] == [["fail"] * 4, ["pass"] * 4]
    for rater, message in ((None, "Say who you are"), ("simulated-c", "Unknown rater")):
        with pytest.raises(gk.GoldkitError, match=message):
            gk.labeller(sheet, rater=rater)


def test_text_stays_text_after_saving(sheet, drive):
    draw(sheet)
    drive(gk.labeller(sheet)).click("pass")
    assert ODD in drive(gk.labeller(sheet)).text
    assert "Run this cell" in gk.labeller(sheet)._repr_mimebundle_()["text/plain"]


def test_a_scale_gives_its_own_buttons(sheet, drive):
    judged = gk.read_ratings(JUDGED.with_columns(judge=pl.Series([1, 2, 4, 5])), level="ordinal", scale=(1, 5))
    draw(sheet, judged)
    form = drive(gk.labeller(sheet))
    assert list(form.buttons) == [*"12345", "Skip"]
    form.click("3")
    assert pl.read_csv(sheet, infer_schema=False)["label"][0] == "3"


@pytest.mark.parametrize(("scale", "refused"), [((0, 100), ["101", "good"]), (None, ["1,000", "yes", "n/a"])])
def test_a_typed_score_must_be_a_number_on_the_scale(sheet, drive, scale, refused):
    draw(sheet, gk.read_ratings(JUDGED.with_columns(judge=pl.Series([1, 20, 45, 5])), level="interval", scale=scale))
    form = drive(gk.labeller(sheet))
    for text in refused:
        form.set("Textarea", text)
        form.click("Save")
        assert f"Not saved. “{text}” is not a score" in form.text
    form.set("Textarea", "72,5")
    form.click("Save")
    assert gk.read_ratings(sheet).table["value"].to_list() == [72.5]


def test_a_newcomer_types_answers_without_seeing_the_key(sheet, write, drive):
    cases = "".join(
        f'{{"id": "{n}", "input": "ask {n}", "expected": {{"kind": "exact", "value": "key"}}}}\n' for n in "abcd"
    )
    draw(sheet, gk.read_dataset(write("cases.jsonl", cases)))
    form = drive(gk.labeller(sheet))
    assert ("ask" in form.text, "key" in form.text) == (True, False)
    form.click("Save")
    assert "Not saved. The box is empty" in form.text
    form.set("Textarea", "=1+1")
    form.click("Save", "Back")
    assert "Your label here: “=1+1”" in form.text
    assert pl.read_csv(sheet)["label"][0] == "'=1+1"


def test_a_failed_save_is_shown_and_stays_on_the_case(sheet, drive):
    ids = draw(sheet)
    form = drive(gk.labeller(sheet))
    moved = sheet.rename(sheet.with_name("moved.csv"))
    form.click("pass")
    assert all(words in form.text for words in ("Not saved", "sheet.csv", "1 of 4", "labelled 0 of 4"))
    moved.rename(sheet)
    form.click("pass")
    assert (saved(sheet), "Not saved" in form.text) == ({ids[0]: "pass"}, False)


def test_a_batch_run_gets_no_form(sheet, monkeypatch):
    monkeypatch.setattr(import_module("goldkit._widgets.labeller"), "in_batch", lambda: True)
    assert gk.labeller(sheet) is None


@pytest.mark.parametrize("grades", [[4.6667, 2.3333, 1.5, 3.25], [4, 5, 4, 5], [1 + n / 7 for n in range(28)]])
def test_the_buttons_are_the_stated_scales_whatever_the_judge_gave(sheet, drive, grades):
    draw(sheet, gk.read_ratings(pl.DataFrame({"case_id": range(len(grades)), "judge": grades}), scale=(1, 5)))
    assert list(drive(gk.labeller(sheet)).buttons) == [*"12345", "Skip"]


def test_a_scale_taken_from_the_judge_alone_is_pointed_out(sheet):
    with pytest.warns(UserWarning, match="State the scale"):
        draw(sheet, JUDGED.with_columns(judge=pl.Series([3, 4, 5, 5])))


def test_a_second_click_on_a_label_or_a_move_does_nothing(sheet, drive):
    ids = draw(sheet)
    form = drive(gk.labeller(sheet))
    for name in ("pass", "Skip"):
        button = form.buttons[name]
        button.click()
        button.click()
    assert (saved(sheet), "3 of 4: case" in form.text) == ({ids[0]: "pass"}, True)


def test_a_second_form_of_one_rater_is_told_before_it_replaces_a_label(sheet, drive):
    ids = draw(sheet)
    first, second = drive(gk.labeller(sheet)), drive(gk.labeller(sheet))
    first.click("pass", "pass")
    second.click("fail")
    assert ("Not saved. Another form" in second.text, saved(sheet)[ids[0]]) == (True, "pass")
    second.click("fail")
    assert (saved(sheet), "3 of 4: case" in second.text) == ({ids[0]: "fail", ids[1]: "pass"}, True)


def pairs(size):
    """Pairs in which a judge always picks the output that says "good"."""
    wins = [n % 4 > 0 for n in range(size)]
    texts = {
        "output_a": ["good" if win else "bad" for win in wins],
        "output_b": ["bad" if win else "good" for win in wins],
    }
    return pl.DataFrame({"case_id": range(size), "input": ODD, **texts, "judge": ["A" if win else "B" for win in wins]})


def better(text):
    return "first" if text.index("good") < text.index("bad") else "second"


@pytest.mark.parametrize("name", ["sheet.csv", "sheet.xlsx"])
def test_pairs_come_in_a_random_recorded_order_and_a_perfect_judge_stays_perfect(tmp_path, name, drive):
    pairs(12).write_csv(judged := tmp_path / "judged.csv")
    rows = gk.label_sheet(judged, size=12, out=(sheet := tmp_path / name))
    assert set(rows["order"]) == {"original", "swapped"}
    form = drive(gk.labeller(sheet))
    while "All done" not in form.text:
        assert "swapped" not in form.text
        form.click(better(form.text))
    values = gk.read_ratings([judged, sheet]).table.pivot("role", index="case_id", values="value")
    assert values["human"].to_list() == values["judge"].to_list()


def test_a_sheet_of_pairs_that_lost_its_order_is_refused():
    rows = gk.label_sheet(pairs(8), size=8).with_columns(label=pl.lit("first"))
    no_record = rows.with_columns(goldkit_draw=pl.when(order="original").then("goldkit_draw"))
    for damaged in (rows.drop("order"), no_record):
        with pytest.raises(gk.GoldkitError, match="lost its order"):
            gk.read_ratings(damaged)


def test_the_order_of_a_pair_is_a_fair_coin_for_each_rater_and_one_for_all_criteria():
    judged = pairs(2000).join(pl.DataFrame({"criterion": ["tone", "facts"]}), how="cross")
    rows = gk.label_sheet(judged, size=2000, raters=["a", "b"], overlap=1)
    orders = rows.unique(["case_id", "rater", "order"]).pivot("rater", index="case_id", values="order")
    for share in ((orders["a"] == "swapped").mean(), (orders["a"] == orders["b"]).mean()):
        assert 0.46 < share < 0.54


def rubric():
    criteria = pl.DataFrame({"criterion": ["costs $5 and $10", "tone"]})
    return gk.read_ratings(JUDGED.with_columns(judge=4.5).join(criteria, how="cross"), scale=(1, 5))


@pytest.mark.parametrize("name", ["sheet.csv", "sheet.xlsx"])
def test_a_case_has_all_its_criteria_and_a_note_on_one_screen(tmp_path, name, drive):
    ids = draw(sheet := tmp_path / name, rubric())
    form = drive(gk.labeller(sheet))
    assert all(words in form.text for words in ("costs $5 and $10", "tone", "1 of 4"))
    form.press("2")
    form.set("Text", "=unsure <b>")
    assert "1 of 4: case" in form.text
    form.press("9", "5")
    assert "2 of 4: case" in form.text
    form.press("1", screen=-1)
    form.press("Backspace", "3")
    assert "1 of 4: case" in form.text
    table = gk.read_ratings(sheet).table
    assert table["case_id", "value", "note", "reason"].rows() == [
        (ids[0], 3, "=unsure <b>", "=unsure <b>"),
        (ids[0], 5, None, None),
    ]


def test_a_workbook_keeps_all_that_people_added_and_its_mode(tmp_path, drive):
    rows = gk.label_sheet(JUDGED, size=4)
    with xlsxwriter.Workbook(sheet := tmp_path / "sheet.xlsx") as book:
        guide, page = book.add_worksheet("guide"), book.add_worksheet("mine")
        guide.write_column(0, 0, ["Read me", 2, 3])
        guide.write_formula("A4", "=A2+A3", value=5)
        chart = book.add_chart({"type": "bar"})
        chart.add_series({"values": "=guide!A2:A3"})
        guide.insert_chart("C1", chart)
        page.write("B1", "A title")
        for y, cells in enumerate([[name.title() for name in rows.columns], *rows.rows()], 2):
            page.write_row(y, 1, cells)
    sheet.chmod(0o600)
    (link := tmp_path / "link.xlsx").symlink_to(sheet)

    def parts():
        with zipfile.ZipFile(sheet) as archive:
            return {name: archive.read(name) for name in archive.namelist()}

    before, form = parts(), drive(gk.labeller(link))
    form.set("Text", "Hard to say")
    form.click("pass", "fail", "Back", "Clear label")
    assert {name for name in before if parts()[name] != before[name]} == {"xl/workbook.xml", "xl/worksheets/sheet2.xml"}
    assert gk.read_ratings(sheet).table["case_id", "label", "note"].rows() == [
        (rows["case_id"][0], "pass", "Hard to say")
    ]
    assert stat.S_IMODE(sheet.stat().st_mode) == 0o600


def test_sheets_of_every_format_open_and_take_labels(tmp_path, drive):
    old = Path(shutil.copy(FIXTURES / "sheet-1.csv", tmp_path))
    drive(gk.labeller(old)).click("Back", "fail")
    assert saved(old, "simulated-a") == {"=b": "fail", "007": "fail"}
    assert old.read_bytes() == (FIXTURES / "sheet-1.csv").read_bytes().replace(b",pass,", b",fail,").replace(
        b",fail,", b',"fail",'
    )

    table = gk.read_ratings(FIXTURES / "sheet-2.csv").table
    assert table["order", "label", "value", "note"].rows() == [
        ("swapped", "first", 0, "Shorter."),
        ("original", "first", 1, None),
    ]
    assert "All done" in drive(gk.labeller(FIXTURES / "sheet-2.csv")).text


def contrast(element):
    """WCAG's contrast ratio of an element's text and its own background."""
    colours = element.evaluate("part => [getComputedStyle(part).color, getComputedStyle(part).backgroundColor]")
    luminances = []
    for colour in colours:
        red, green, blue = ((int(part) / 255) ** 2.2 for part in re.findall(r"\d+", colour)[:3])
        luminances.append(0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05)
    return max(luminances) / min(luminances)


def double_click(page, button, answer):
    """A double click so slow that the kernel's `answer` to the first click is drawn before the second."""
    button.hover()
    for clicks in (1, 2):
        page.mouse.down(click_count=clicks)
        page.mouse.up(click_count=clicks)
        answer.wait_for()


@pytest.mark.browser
def test_the_forms_in_jupyterlab(jupyterlab, tmp_path, write):
    gk.label_sheet(pairs(8), size=4, out=(sheet := tmp_path / "pairs.xlsx"))
    draw(graded := tmp_path / "rubric.csv", rubric())
    write("set/goldkit.toml", "format = 1")
    proposal = {"status": "proposed", "input": ODD, "expected": "no"}
    cases = write("set/cases.jsonl", "".join(json.dumps({"id": name, **proposal}) + "\n" for name in "xy"))
    page = jupyterlab(
        'import goldkit as gk, os\nprint("kernel", os.getpid())\ngk.labeller("pairs.xlsx")',
        'gk.labeller("rubric.csv")',
        'gk.review_queue("set", reviewer="simulated-a")',
    )
    page.set_viewport_size({"width": 1400, "height": 1800})
    pair, grades, queue = (page.locator(".gk-form").nth(n) for n in range(3))
    queue.get_by_text("Case x").wait_for()
    page.wait_for_function("getComputedStyle(document.querySelector('.gk-form')).borderRadius === '6px'")
    left, right = (pair.get_by_text(name, exact=True).bounding_box() for name in ("First", "Second"))
    assert (left["y"], left["width"]) == (right["y"], pytest.approx(right["width"], abs=1))

    double_click(page, pair.get_by_role("button", name="first"), pair.get_by_text("2 of 4: case"))
    pair.get_by_placeholder("A note").press_sequentially("1 is rude")
    page.keyboard.press("Enter")
    page.keyboard.press("3")
    pair.get_by_text("labelled 2 of 4").wait_for()
    assert load_sheet(sheet).rows["label", "note"].rows() == [
        ("first", None),
        ("tie", "1 is rude"),
        *[(None, None)] * 2,
    ]

    grades.get_by_text("Output", exact=True).click()
    page.keyboard.type("xm42")
    grades.get_by_text("2 of 4: case").wait_for()
    page.keyboard.press("5")
    grades.get_by_text("a label on 1 of its 2").wait_for()
    assert load_sheet(graded).rows["label"].drop_nulls().to_list() == ["4", "2", "5"]

    queue.get_by_text("Reject").click()
    queue.get_by_placeholder("Why?").press_sequentially("Asks 2 things.")
    double_click(page, queue.get_by_role("button", name="Record verdict"), queue.get_by_text("You voted to reject"))

    for theme in ("Light", "Dark"):
        page.evaluate(f"window.jupyterapp.commands.execute('apputils:change-theme', {{theme: 'JupyterLab {theme}'}})")
        page.locator(f"body[data-jp-theme-name='JupyterLab {theme}']").wait_for(state="attached")
        page.locator("#jupyterlab-splash").wait_for(state="detached")
        page.screenshot(path=tmp_path / f"{theme}.png")
        assert min(map(contrast, page.locator(".gk-form button:enabled:visible").all())) > 4.5
    assert all(ODD in form.inner_text() for form in (pair, grades, queue))
    assert (page.locator(".gk-form mjx-container").count(), "Not saved" in queue.inner_text()) == (0, False)
    assert cases.read_text(encoding="utf-8").count("Asks 2 things.") == 1

    kernel = page.locator(".jp-OutputArea-output pre")
    first = kernel.inner_text().strip()
    page.evaluate("window.jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
    page.command("notebook:run-all-cells")
    kernel.filter(has_not_text=first).wait_for()
    pair.get_by_role("button", name="Back").click()
    pair.get_by_text("Your label here: “tie”").wait_for()
    assert pair.get_by_placeholder("A note").input_value() == "1 is rude"


@pytest.mark.parametrize("name", ["sheet.csv", "sheet.xlsx"])
def test_the_answer_key_is_shown_and_an_empty_output_does_not_give_its_system_away(tmp_path, name, drive):
    judged = JUDGED.with_columns(Expected=pl.lit("=the key"), output=pl.Series(["Yes.", None, "", " "]))
    ids = draw(sheet := tmp_path / name, judged)
    form = drive(gk.labeller(sheet))
    for case_id in ids:
        assert ("=the key" in form.text, "the-favourite" in form.text) == (True, False)
        assert ("(empty)" in form.text) == (case_id != "007")
        form.click("pass")
    assert gk.read_ratings(sheet).table["value"].to_list() == [1] * 4


def test_a_dataset_gives_the_answer_key_of_the_cases_that_it_does_not_protect(write):
    cases = [{"id": split, "split": split, "expected": f"{split} key"} for split in ("development", "holdout")]
    dataset = write("cases.jsonl", "\n".join(map(json.dumps, cases)))
    judged = write("judged.csv", "case_id,output,judge\ndevelopment,a,1\nholdout,,0\n")
    rows = gk.label_sheet(gk.read_ratings(judged, dataset=dataset), size=2).sort("case_id")
    assert rows["expected"].to_list() == ["development key", None]

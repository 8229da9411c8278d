"""Growing a dataset: from production data, from a team's spreadsheet, and by verdicts in bulk."""

import json
import random
import re
from collections import Counter

import polars as pl
import pytest

import goldkit as gk

COLUMNS = ("--column", "input=Message", "--column", "stratum=intent", "--column", "group=customer")


def sentence(chance):
    return " ".join("".join(chance.choices("bcdfglmnprstaeiou", k=6)) for _ in range(14))


@pytest.fixture
def traffic(tmp_path):
    """Simulated messages: 60 inputs in each of two strata and 3 in a third, each also repeated and reworded."""
    chance, rows = random.Random(0), []
    for stratum, size in (("refunds", 60), ("billing", 60), ("rare", 3)):
        for number in range(size):
            text = sentence(chance)
            for form in (text, text.upper(), f"hello {text[:-7]} thanks"):
                rows.append((form, stratum, f"{stratum}-{number % 12}", "pat@example.com"))
    frame = pl.DataFrame([*rows, (None, "rare", "x", "")], ["Message", "intent", "customer", "email"], orient="row")
    frame.write_csv(tmp_path / "traffic.csv")
    return frame


@pytest.fixture
def drawn(tmp_path, goldkit_command):
    def run(*words, out="drafts.csv", columns=COLUMNS):
        done = goldkit_command("sample", tmp_path / "traffic.csv", "--out", tmp_path / out, *columns, *words)
        assert done.exit_code == 0, done.output
        return pl.read_csv(tmp_path / out, infer_schema=False), done.output

    return run


def origins(texts):
    return [text.lower().removeprefix("hello ")[:20] for text in texts]


def test_a_draw_is_by_stratum_and_group_and_has_no_input_twice(traffic, drawn):
    sheet, said = drawn("--per-stratum", 12)
    assert Counter(sheet["stratum"]) == {"refunds": 12, "billing": 12, "rare": 3}
    assert len(set(origins(sheet["input"]))) == sheet["id"].n_unique() == sheet["group"].n_unique() == 27
    for text, ref in sheet.select("input", "provenance.ref").rows():
        assert traffic["Message"][int(ref.removeprefix("traffic.csv, row ")) - 2] == text
    assert all(words in said for words in ("9 cases short", "1 row with no input", "goldkit case propose"))
    assert "example.com" not in sheet.write_csv()
    assert drawn("--per-stratum", 12, out="same.csv")[0].equals(sheet)
    assert not drawn("--per-stratum", 12, "--seed", 1, out="other.csv")[0].equals(sheet)


def test_a_mapped_heading_that_two_columns_have_is_refused(write, goldkit_command, tmp_path):
    path = write("traffic.csv", "Message,message\nWhere is my order?,ok")
    done = goldkit_command("sample", path, "--out", tmp_path / "a.csv", "--column", "input=Message", "--per-stratum", 1)
    assert done.exit_code == 2 and "2 columns named" in done.output


def test_a_draw_skips_what_is_held_exactly_or_nearly(traffic, drawn, folder, write):
    texts = traffic.filter(intent="refunds")["Message"].to_list()[::3]
    folder.accept(*(folder.record(f"h{n}", input={"text": f"so {text}"}) for n, text in enumerate(texts[:25])))
    training = write("train.jsonl", "".join(json.dumps({"prompt": f"Q: {text[7:]}"}) + "\n" for text in texts[25:50]))
    sheet, said = drawn("--per-stratum", 60, "--dataset", folder.path, "--not-in", training)
    assert sorted(origins(sheet.filter(stratum="refunds")["input"])) == sorted(origins(texts[50:]))
    assert ("that the dataset holds" in said, "--not-in files hold" in said) == (True, True)
    assert drawn("--per-stratum", 60, "--not-in", folder.path, "--not-in", training, out="b.csv")[0].equals(sheet)


def test_a_draw_follows_sizing(traffic, drawn, write, tmp_path):
    result = gk.sizing(cases={"refunds": 90, "billing": 400}, budget=40)
    wanted = {name: n for name, n in result.tables["allocation"].select("name", "cases_to_add").rows() if n}
    assert wanted
    result.tables["allocation"].write_csv(tmp_path / "plan.csv")
    for number, plan in enumerate([write("sizing.json", result.to_json()), tmp_path / "plan.csv"]):
        assert Counter(drawn("--plan", plan, out=f"{number}.csv")[0]["stratum"]) == wanted


def test_text_reaches_the_dataset_as_it_was_and_runs_in_no_spreadsheet(drawn, folder, write, goldkit_command, tmp_path):
    texts = ["=SUM(A1:A9) is what I typed", '\'quoted, "twice"\nover', "返品できますか", "007", "mail pat@example.com"]
    pl.DataFrame({"input": texts, "date": "2026-03-01"}).write_csv(tmp_path / "traffic.csv")
    sheet, said = drawn("--per-stratum", 9, columns=())
    assert not sheet["input"].str.starts_with("=").any()
    assert "PERSONAL DATA (an email address) in 1 draft" in said
    assert goldkit_command("case", "propose", folder.path, "--from", tmp_path / "drafts.csv", "--by=a").exit_code == 0
    new = [folder.read().cases[name] for name in sheet["id"]]
    assert sorted(case.input for case in new) == sorted(texts)
    assert {(case.provenance.source, str(case.provenance.captured)) for case in new} == {("traffic", "2026-03-01")}


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ((), "how many"),
        (("--per-stratum=2", "--column=input=Mesage"), "no column “Mesage”"),
        (("--per-stratum=2",), "--column input=HEADING"),
        (("--per-stratum=2", *COLUMNS, "--not-in=gone.txt"), "gone.txt"),
        (("--per-stratum=2", *COLUMNS, "--out=traffic.csv"), "already there"),
        ((*COLUMNS, "--plan=traffic.csv"), "no column cases_to_add"),
    ],
)
def test_a_draw_that_is_refused(traffic, goldkit_command, tmp_path, monkeypatch, words, said):
    monkeypatch.chdir(tmp_path)
    done = goldkit_command("sample", "traffic.csv", "--out=drafts.csv", *words)
    assert (done.exit_code, said in done.output, (tmp_path / "drafts.csv").exists()) == (2, True, False)


OWN = (
    "Our cases\n\nTicket;Subject;Question;Right answer;Status\n7;Gift;No receipt?;yes;Done\n8;Lamp;Too late?;no;Open\n"
)
MAPPED = ("--column=input=question", "--column=expected=Right answer", "--column=progress=Status")


def test_a_team_s_own_spreadsheet_comes_in(folder, write, goldkit_command, tmp_path):
    own = write("own.csv", OWN)
    goldkit_command("init", tmp_path / "set", "--from", own, *MAPPED, "--column=id=Ticket", "--id-prefix=s-")
    case = gk.read_dataset(tmp_path / "set").accepted["s-8"]
    assert (case.input, case.expected["value"], case.record["progress"]) == ("Too late?", "no", "Open")
    for _ in range(2):
        words = (*MAPPED, "--column=input=Subject+Question", "--id-prefix=s-", "--by=a")
        assert goldkit_command("case", "propose", folder.path, "--from", own, *words).exit_code == 0
    assert list(folder.read().cases)[-4:] == ["s-001", "s-002", "s-003", "s-004"]
    assert folder.read().cases["s-003"].input == {"Subject": "Gift", "Question": "No receipt?"}


def test_a_tolerance_in_a_cell_or_a_flag_is_a_number(folder, write, goldkit_command):
    own = write("own.csv", "id,expected.kind,expected.value,expected.tolerance\nfee,number,4,0.5\n")
    goldkit_command("case", "propose", folder.path, "--from", own, "--by=a")
    goldkit_command("case", "supersede", folder.path, "fee", "--id=fee-2", "--set=expected.tolerance=1", "--by=a")
    assert [folder.read().cases[name].expected["tolerance"] for name in ("fee", "fee-2")] == [0.5, 1]


@pytest.mark.parametrize("setting", ["expected.fields.total=41", "=41"])
def test_a_setting_that_would_change_no_field_is_refused(folder, goldkit_command, setting):
    before = folder.files()
    done = goldkit_command("case", "supersede", folder.path, "plain", "--id=next", f"--set={setting}", "--by=a")
    assert (done.exit_code, folder.files()) == (2, before)


def test_an_id_of_0_takes_the_prefix_too(write, goldkit_command, tmp_path):
    own = write("own.jsonl", '{"id": 0, "input": "a"}\n{"id": 1, "input": "b"}\n')
    goldkit_command("init", tmp_path / "set", "--from", own, "--id-prefix=s-")
    assert list(gk.read_dataset(tmp_path / "set").cases) == ["s-0", "s-1"]


def test_json_takes_columns_too_and_a_displaced_field_is_kept(write, goldkit_command, tmp_path):
    own = write("own.jsonl", '{"id": 1, "key": "k", "q": {"n": 2}, "a": "4", "meta": {"from": "authored"}}\n')
    words = ("--column=id=key", "--column=input=q", "--column=expected=a", "--column=provenance.source=meta.from")
    goldkit_command("init", tmp_path / "set", "--from", own, *words)
    case = gk.read_dataset(tmp_path / "set").cases["k"]
    assert (case.input, case.provenance.source, case.record["original_id"]) == ({"n": 2}, "authored", 1)


def test_verdicts_come_in_bulk(folder, write, goldkit_command):
    sheet = write(
        "v.csv", "Case ID,Verdict,Reviewer,Why\nnew,Accept,a,\nnew,yes,b,\nplain,reject,a,Wrong.\nhidden,,a,\n"
    )
    done = goldkit_command("case", "review", folder.path, "--from", sheet, "--column=rationale=Why")
    assert "Recorded 3 verdicts, and passed over 1 row" in done.output
    assert (folder.status("new"), folder.read().cases["plain"].open_dispute.reason) == ("accepted", "Wrong.")


@pytest.mark.parametrize(
    ("row", "said"),
    [
        ("nwe,accept,,", "Did you mean “new”"),
        ("new,maybe,,", "not a verdict"),
        ("new,reject,,", "rationale"),
        ("new,accept,a better answer,", "Its expected is not"),
        ("new,accept,,b", "Leave out --by"),
    ],
)
def test_one_bad_verdict_records_none(folder, write, goldkit_command, row, said):
    sheet, before = write("v.csv", f"id,verdict,expected,by\nplain,accept,answer of plain,\n{row}\n"), folder.files()
    done = goldkit_command("case", "review", folder.path, "--from", sheet, "--by=a")
    assert (done.exit_code, "v.csv, row 3" in done.output, said in done.output) == (2, True, True)
    assert folder.files() == before


def test_the_guide_completes_the_sheet_that_its_draw_gives(example, write, drawn):
    guide = (example.parent / "docs" / "from-traffic.md").read_text("utf-8")
    traffic, completed = re.findall(r"```csv\n(.*?)```", guide, re.DOTALL)[:2]
    write("traffic.csv", traffic)
    columns = ("--column=input=message", "--column=stratum=topic", "--column=group=customer")
    shown = pl.read_csv(completed.encode()).drop("expected", "why_this_exists")
    assert drawn("--per-stratum", 2, columns=columns)[0].select(shown.columns).equals(shown)
    assert (
        len(re.findall(r"^goldkit [a-z]+ (?:golden|traffic|propose|review|resolve|release)", guide, re.MULTILINE)) == 14
    )


def test_a_log_of_nested_json_is_drawn_from(write, goldkit_command, tmp_path):
    messages = [{"role": "user", "content": "Hello"}]
    log = write("log.jsonl", json.dumps({"request": {"messages": messages}, "meta": {"intent": "greeting"}}))
    columns = ("--column=input=request.messages", "--column=stratum=meta.intent")
    for out in (tmp_path / "a.csv", tmp_path / "a.jsonl"):
        goldkit_command("sample", log, "--out", out, "--per-stratum=1", *columns)
        (case,) = gk.read_dataset(out).cases.values()
        assert (case.input, case.stratum, case.status) == (messages, "greeting", "proposed")


def test_a_stratum_spelt_in_two_ways_draws_a_warning(write, drawn):
    write("traffic.csv", "input,stratum\nOne thing,Refunds\nAnother,refunds\n")
    assert "look like one" in drawn("--per-stratum", 1, columns=())[1]

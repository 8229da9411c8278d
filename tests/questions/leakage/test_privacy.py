"""The text of a holdout or confidential case is in no output."""

import json

import pytest

import goldkit as gk

HIDDEN = [{"split": "holdout"}, {"privacy": {"sensitivity": "confidential"}}, {"privacy": {"sensitivity": "secret"}}]


def shuffled(text):
    return " ".join(reversed(text.split()))


def everything(result):
    shown = [result.show(name) for name in ("main", "review", "copies", "cleared", "findings")]
    return " ".join([result.to_json(), repr(result), *(f"{view._repr_html_()} {view}" for view in shown if view)])


@pytest.mark.parametrize("mark", HIDDEN, ids=["holdout", "confidential", "unknown"])
def test_neither_side_of_a_pair_with_a_hidden_case_is_shown(cases, texts, prose, mark):
    secret, plain = prose(20), prose(20)
    dataset = cases(hidden={"input": secret, **mark}, twin=shuffled(secret), plain=plain)
    result = gk.leakage(dataset, texts(copy=secret, reworded=shuffled(secret)[7:], other=shuffled(plain)))
    assert {"hidden", "twin", "plain"} == set(result.table["case_id"])
    assert result.tables["review"].drop_nulls("text")["text"].to_list() == [plain]
    output = everything(result)
    assert "withheld" in output
    assert [word for word in secret.split() if word in output] == []


def test_a_copy_shows_both_texts_on_the_page_and_in_no_json(cases, texts, prose):
    plain, around = prose(20), prose(5)
    dataset, outside = cases(plain=plain), texts(copy=f"{around} {plain}")
    result = gk.leakage(dataset, outside)
    assert result.tables["copies"].select("text", "other_text").rows() == [(plain, f"{around} {plain}")]
    assert around in result.show("copies")._repr_html_()
    assert plain not in result.to_json()
    assert plain not in everything(gk.leakage(dataset, outside, show_text=False))


@pytest.mark.parametrize("status", ["accepted", "deprecated"])
@pytest.mark.parametrize(("size", "quoted"), [(3, 3), (6, 6), (60, 9)], ids=["short", "whole", "a-stretch"])
def test_a_text_near_an_open_case_is_withheld_when_it_quotes_a_hidden_one(cases, texts, prose, status, size, quoted):
    secret, plain = prose(size), prose(40)
    dataset = cases(hidden={"input": secret, "split": "holdout", "status": status}, plain=plain)
    result = gk.leakage(dataset, texts(t=f"{shuffled(plain)} {' '.join(secret.split()[:quoted])}"))
    assert result.tables["review"].filter(case_id="plain").select("other", "other_text").rows() == [("t", None)]


def test_a_case_that_has_since_moved_to_the_holdout_is_hidden_in_an_old_version(cases, texts, prose):
    secret = prose(20)
    then, now = cases(a=secret), cases(a={"input": secret, "split": "holdout"})
    result = gk.leakage(gk.Dataset(now.cases, _load=lambda _: then), texts(t=shuffled(secret)), version="1.0.0")
    assert result.tables["review"].select("case_id", "text").rows() == [("a", None)]


def test_no_file_of_the_report_and_no_line_of_the_commands_holds_hidden_text(
    folder, write, prose, goldkit_command, tmp_path
):
    holdout, confidential, plain = prose(20), prose(20), prose(20) + " </td><script>"
    dataset = folder(
        [
            {"id": "h", "input": {"message": holdout}, **HIDDEN[0]},
            {"id": "c", "input": confidential, **HIDDEN[1]},
            {"id": "twin", "input": shuffled(holdout), "split": "development"},
            {"id": "plain", "input": plain},
        ]
    )
    outside = [holdout, f"As in {confidential}", *map(shuffled, (holdout, confidential, plain))]
    train = write("train.jsonl", "\n".join(json.dumps({"text": text}) for text in outside))
    report = goldkit_command("report", "leakage", "--dataset", dataset, "--against", train, "--out", tmp_path / "out")
    check = goldkit_command("check", dataset, "--against", train)
    assert (report.exit_code, check.exit_code) == (0, 1)
    files = {path.suffix: path.read_text(encoding="utf-8") for path in (tmp_path / "out").glob("leakage.*")}
    assert all(plain[:20] in files[suffix] for suffix in (".html", ".json", ".ipynb"))
    assert "<script>" not in files[".html"]
    output = report.output + check.output + "".join(files.values())
    assert [word for word in f"{holdout} {confidential}".split() if word in output] == []

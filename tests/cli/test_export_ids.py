import json

import polars as pl
import pytest

import goldkit as gk

IDS = ["007", "é,1"]


@pytest.fixture
def export(goldkit_command, write):
    cases = [{"id": name, "input": name, "expected": "a", "status": "accepted"} for name in [*IDS, "7"]]
    cases.append({"id": "draft", "input": "b", "expected": "a", "status": "proposed"})
    dataset = write("cases.jsonl", "\n".join(map(json.dumps, cases)))
    return lambda name, content: goldkit_command("export", dataset, "--ids", write(name, content))


def report(**columns):
    return gk.Result("own", "", "", pl.DataFrame(columns)).to_json()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("ids.txt", "\ufeffe\u0301,1\r\n\r\n 007 \r\n007\r\ndraft"),
        ("ids", "case_id\n007\né,1\n".encode("utf-16")),
        ("ids.csv", 'Case ID,stratum\n\'007,a\n"é,1",b\n'),
        ("ids.jsonl", "\n".join(json.dumps({"case_id": name}) for name in IDS)),
        ("own.json", report(case_id=IDS)),
    ],
)
def test_only_the_listed_cases_are_exported(export, name, content):
    done = export(name, content)
    assert sorted(json.loads(line)["case_id"] for line in done.stdout.splitlines()) == IDS


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("ids.txt", "007\n008", "“008”"),
        ("ids.txt", "case_id\n", "no case"),
        ("ids.csv", "name,size\n007,1", "case_id"),
        ("own.json", report(system=["a"]), "case_id"),
    ],
)
def test_a_list_that_cannot_be_followed_exports_nothing(export, name, content, said):
    done = export(name, content)
    assert (done.exit_code, done.stdout, said in done.stderr) == (2, "", True)

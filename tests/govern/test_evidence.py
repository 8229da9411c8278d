import datetime as dt
import html
import json
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import cmarkgfm
import polars as pl
import pytest

import goldkit as gk
from goldkit._govern import changes
from goldkit._govern.evidence import file_evidence, sealed
from goldkit._govern.evidence_page import markdown, printable
from goldkit._govern.init import init
from goldkit._govern.redact import redact
from goldkit._govern.tag import tag

FROZEN = Path(__file__).parent.parent / "fixtures" / "evidence-1"
SIGNED = FROZEN.with_name("evidence-1-signed")
POLICY = '[[release.rules]]\nrequire = "all_pass"\n'
RESULTS = "case_id,system,score\nplain,bot,0\nincident,bot,1\nrisky,bot,1\nhidden,bot,1\n"
DAY = dt.date(2026, 3, 2)
FILED = "evidence/2026-03-02-bot-1-0a1b2c3d"
SIGNING = ["--by", "lead", "--decision", "promote to staging", "--rationale", "The one failure is cosmetic."]


@pytest.fixture
def gated(folder, write):
    """The folder at version 1.0.1, with a policy that the results in `runs` fail on the case plain."""
    folder.append("goldkit.toml", POLICY)
    folder.do(tag)
    folder.runs = write("runs.csv", RESULTS)
    return folder


def file(folder, date=DAY):
    result = json.loads(gk.release(folder.path, folder.runs).to_json())
    return file_evidence(folder.path, result, date, simulated=False)


def file_as_named(folder):
    with mock.patch("secrets.token_hex", return_value=FILED[-8:]):
        return file(folder)


def test_a_failed_gate_exits_1_writes_its_report_and_files_its_evidence(gated, goldkit_command, tmp_path):
    flags = ["--dataset", gated.path, "--runs", gated.runs, "--out", tmp_path / "out"]
    before = gated.files()
    assert goldkit_command("report", "release", *flags, "--candidat", "bot").exit_code == 2
    assert gk.release(gated.path, gated.runs).exit_code == 1
    assert gated.files() == before
    assert goldkit_command("report", "release", *flags).exit_code == 1
    written = {path.suffix: path.read_bytes() for path in (tmp_path / "out").iterdir()}
    record = json.loads(written[".json"])
    assert (sorted(written), record["decision"]) == ([".html", ".ipynb", ".json", ".md"], "fail")
    after = gated.files()
    assert (json.loads(after[record["filed_as"]]), after[record["filed_as"][:-4] + "md"]) == (record, written[".md"])
    exposure, decision = gated.read().log[-2:]
    assert (exposure.event, exposure.case_ids, decision.details["seal"]) == ("exposure", ("hidden",), record["seal"])
    evidence = [written[".json"], written[".md"], after[record["filed_as"][:-4] + "html"]]
    assert not any(b"question of" in content for content in evidence)
    assert (b"question of plain" in written[".html"], b"question of hidden" in b"".join(written.values())) == (
        True,
        False,
    )
    assert gated.faults() == []
    assert (
        goldkit_command("verify", tmp_path / "out" / "release.json", gated.runs, "--dataset", gated.path).exit_code == 0
    )


@pytest.mark.parametrize("place", ["outside", "the dataset's folder"])
def test_a_folder_that_was_searched_verifies_until_it_changes(gated, goldkit_command, tmp_path, place):
    material = tmp_path / "prompts" if place == "outside" else gated.path
    (material / "old").mkdir(parents=True)
    (material / "system.txt").write_text("Be brief.", "utf-8")
    (material / "old" / "system.txt").write_text("Be kind.", "utf-8")
    result = json.loads(gk.release(gated.path, gated.runs, against=material).to_json())
    file_evidence(gated.path, result, DAY, simulated=False)
    assert goldkit_command("verify", gated.path, gated.runs, material).exit_code == 0
    (material / "old" / "system.txt").write_text("Be rude.", "utf-8")
    assert goldkit_command("verify", gated.path, gated.runs, material).exit_code == 1


def test_filing_never_overwrites_even_side_by_side(gated, goldkit_command):
    first = file_as_named(gated)
    with ThreadPoolExecutor(2) as pool:
        names = {each.record["filed_as"] for each in pool.map(file, [gated] * 2)}
    assert {name[: -len("-0a1b2c3d.json")] for name in names} == {f"evidence/2026-03-02-bot-{n}" for n in (2, 3)}
    assert json.loads(gated.files()[f"{FILED}.json"]) == first.record
    assert goldkit_command("verify", gated.path).exit_code == 0
    assert any("up to 3 times" in found.message for found in gk.release(gated.path, gated.runs).findings)


def test_evidence_of_another_dataset_is_not_filed(gated):
    result = json.loads(gk.release(gated.path, gated.runs).to_json())
    result["parameters"]["dataset_hash"], before = "0" * 64, gated.files()
    with pytest.raises(gk.GoldkitError, match="did not run on"):
        file_evidence(gated.path, result, DAY, simulated=False)
    assert gated.files() == before


def test_a_dispute_removes_a_blocker_only_with_a_new_version(gated):
    gated.do(changes.dispute, "plain", by="author", reason="The key is wrong.")
    gated.replace("goldkit.toml", "all_pass", "report_only")
    result = gk.release(gated.path, gated.runs)
    later = next(found for found in result.findings if found.code == "later_disputes")
    assert (result.exit_code, later.severity, later.case_ids) == (1, "warning", ("plain",))
    gated.replace("goldkit.toml", "report_only", "all_pass")
    gated.do(changes.resolve, "plain", by="owner", cause="policy_change", outcome="deprecate", rationale="Changed.")
    gated.do(tag)
    result = gk.release(gated.path, gated.runs)
    assert (result.exit_code, result.tables["disputes"].row(0)[:3]) == (0, ("plain", "deprecate", "policy_change"))
    old = gk.release(gated.read("1.0.1"), gated.runs)
    assert (old.exit_code, {"later_changes", "later_disputes"} <= {found.code for found in old.findings}) == (1, True)
    stale = gk.release(gated.path, pl.read_csv(gated.runs).with_columns(version=pl.lit("1.0.1")))
    assert "old_version" in {found.code for found in stale.findings}
    file(gated, dt.date.today() + dt.timedelta(2))
    assert gk.release(gated.path, gated.runs).tables["disputes"].is_empty()


def test_a_folder_needs_a_tag_and_another_policy_is_pointed_out(gated, write, tmp_path):
    init(tmp_path / "untagged", write("cases.csv", "id\nplain\n"))
    with pytest.raises(gk.GoldkitError, match="goldkit tag"):
        gk.release(tmp_path / "untagged", gated.runs)
    result = gk.release(gated.path, gated.runs, policy=write("lax.toml", POLICY.replace("all_pass", "report_only")))
    assert (result.inputs[-1].file, "other_policy" in {found.code for found in result.findings}) == ("lax.toml", True)


def test_evidence_outlives_later_versions_a_redaction_and_windows_line_ends(gated, goldkit_command):
    file_as_named(gated)
    gated.do(redact, ["plain"], by="owner", reason="Erasure was asked for.")
    gated.accept(gated.record("later"))
    gated.do(tag)
    for name in (f"{FILED}.json", f"{FILED}.md", f"{FILED}.html"):
        gated.replace(name, "\n", "\r\n")
    done = goldkit_command("verify", gated.path / f"{FILED}.json")
    assert (done.exit_code, done.output.count("ok:")) == (0, 5)
    assert "not checked: The inputs “runs.csv”" in done.output


def resealed(folder):
    path = folder.path / f"{FILED}.json"
    record = json.loads(path.read_bytes())
    record["table"][0]["verdict"] = record["decision"] = "pass"
    path.write_text(json.dumps(sealed(record, DAY, simulated=False).record), "utf-8")


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (
            lambda f: f.replace(f"{FILED}.json", '"decision": "fail"', '"decision": "pass"'),
            "changed after it was sealed",
        ),
        (resealed, "no decision with this seal"),
        (lambda f: f.replace(f"{FILED}.md", "Do not ship", "Ship"), "Markdown was changed"),
        (lambda f: f.replace(f"{FILED}.html", "Do not ship", "Ship"), "page was changed"),
        (lambda f: f.replace(f"{FILED}.json", "{", "<"), "damaged"),
        (lambda f: (f.path / f"{FILED}.json").unlink(), "it is gone"),
        (lambda f: shutil.copy(f.path / f"{FILED}.json", f.path / "evidence/copy.json"), "not filed under this name"),
        (lambda f: f.replace("versions/1.0.1/cases.jsonl", "answer of plain", "anything"), "cannot be read"),
        (lambda f: f.runs.write_text(RESULTS.replace("0", "1"), "utf-8"), "No decision here rested on this file"),
    ],
)
def test_verify_finds_what_changed(gated, goldkit_command, change, words):
    file_as_named(gated)
    change(gated)
    done = goldkit_command("verify", gated.path, gated.runs)
    assert (done.exit_code, words in done.output) == (1, True), done.output


@pytest.mark.parametrize(
    ("content", "words"),
    [("[]", "not release evidence"), ('{"format": 1}', "not release evidence"), ('{"format": 2}', "Upgrade goldkit")],
)
def test_verify_refuses_other_files(write, goldkit_command, content, words):
    done = goldkit_command("verify", write("other.json", content))
    assert (done.exit_code, words in done.output) == (2, True)


def test_evidence_of_format_1_still_verifies_and_is_still_written(goldkit_command, write):
    done = goldkit_command(
        "verify",
        FROZEN / "release.json",
        FROZEN / "runs.csv",
        FROZEN / "policy.toml",
        "--dataset",
        FROZEN / "cases.jsonl",
    )
    assert (done.exit_code, done.output.count("ok:"), "not checked" in done.output) == (0, 4, False)
    edited = write("cases.jsonl", (FROZEN / "cases.jsonl").read_bytes().replace(b"proposed", b"accepted"))
    assert goldkit_command("verify", FROZEN / "release.json", "--dataset", edited).exit_code == 1

    def fields(value, path=""):
        if isinstance(value, dict):
            return {field for key, item in value.items() for field in fields(item, f"{path}.{key}")}
        return {field for item in value for field in fields(item, path)} if isinstance(value, list) else {path}

    result = gk.release(FROZEN / "cases.jsonl", FROZEN / "runs.csv", baseline="old", policy=FROZEN / "policy.toml")
    now = sealed(json.loads(result.to_json()), DAY, simulated=False).record
    then = json.loads((FROZEN / "release.json").read_bytes())
    assert all(then["tables"].values())
    assert fields(then) <= fields(now)


@pytest.mark.parametrize("path", [FROZEN / "release.json", *SIGNED.glob("set/evidence/*.json")])
def test_stored_evidence_still_renders(path):
    record = json.loads(path.read_bytes())
    for page in (markdown(record, simulated=False), printable(record, simulated=False)):
        assert all(row["case_id"] in page for row in record["tables"]["blocking"])
        assert record["seal"] in page


@pytest.mark.parametrize(
    "name",
    [
        "www.example.org",
        "https://example.org/a",
        "a@example.org",
        "~a~ #12 :smile:",
        "</script><b>x",
        "v1.2",
        "=SUM(A1)",
        "*a*",
        "a|b `c` [d](e) _f_ &lt; \\",
    ],
)
def test_names_stay_text_in_the_markdown_the_page_and_the_chart(write, name):
    cases = write("cases.jsonl", json.dumps({"id": name, "stratum": name}))
    runs = pl.DataFrame({"case_id": [name], "system": name, "score": 0})
    result = gk.release(cases, runs, policy={"rules": [{"stratum": name, "require": "all_pass"}]})
    record, text = sealed(json.loads(result.to_json()), DAY, simulated=False)
    github = cmarkgfm.github_flavored_markdown_to_html(text, options=cmarkgfm.Options.CMARK_OPT_UNSAFE)
    plain = {"h1", "h2", "p", "strong", "code", "ul", "li", "details", "summary", "table", "thead", "tbody", "tr"}
    assert set(re.findall(r"<(\w+)", github)) == {*plain, "th", "td"}
    for page in (github, printable(record, simulated=False)):
        cells = [html.unescape(cell).replace("\u2060", "") for cell in re.findall(r"<td[^>]*>([^<]*)</td>", page)]
        assert cells.count(name) == 3
    assert json.dumps(f"1. {name};")[1:-1] in result.chart().to_json()
    assert "<b>" not in result.show("blocking")._repr_html_()


def test_the_filed_page_starts_with_what_it_is_evidence_of_and_folds_nothing(write):
    cases = write("cases.csv", "id\n" + "\n".join(f"case-{n}" for n in range(600)))
    runs = pl.DataFrame({"case_id": [f"case-{n}" for n in range(600)], "system": "bot", "score": 0})
    result = gk.release(cases, runs, policy={"rules": [{"require": "all_pass"}]})
    record = sealed(json.loads(result.to_json()), DAY, simulated=False).record
    page = printable(record, simulated=False)
    top = page[page.index("<body>") : page.index("Do not ship")]
    assert all(fact in top for fact in ("cases.csv", "bot", "2026-03-02", record["seal"]))
    assert (page.count("<td>case-"), "<details" in page, "<script" in page) == (600, False, False)


@pytest.mark.parametrize("suffix", [".json", ".md", ".html"])
def test_any_filed_file_is_verified_and_signed_and_so_is_a_copy(gated, goldkit_command, tmp_path, suffix):
    file_as_named(gated)
    filed, before = gated.path / f"{FILED}{suffix}", gated.files()
    assert goldkit_command("sign", filed, *SIGNING).exit_code == 0
    assert all(gated.files()[name] == content for name, content in before.items() if name != "log.jsonl")
    (signature,) = (gated.path / "evidence/signatures").iterdir()
    for named in (filed, signature, gated.path, gated.path / "evidence"):
        done = goldkit_command("verify", named)
        assert (done.exit_code, "“promote to staging”. Rationale: The one failure" in done.output) == (0, True)
    copy = Path(shutil.copy(filed, tmp_path / f"sent{suffix}"))
    assert goldkit_command("verify", copy, "--dataset", gated.path).exit_code == 0
    assert goldkit_command("sign", copy, *SIGNING).exit_code == 2
    assert goldkit_command("sign", copy, *SIGNING, "--dataset", gated.path).exit_code == 0
    copy.write_bytes(copy.read_bytes().replace(b"Do not ship", b"Ship"))
    assert goldkit_command("verify", copy, "--dataset", gated.path).exit_code == 1
    assert goldkit_command("sign", copy, *SIGNING, "--dataset", gated.path).exit_code == 2
    assert gated.faults() == []


@pytest.mark.parametrize(
    "change",
    [
        lambda path: path.write_bytes(path.read_bytes().replace(b"staging", b"production")),
        lambda path: path.unlink(),
        lambda path: shutil.copy(path, path.with_name("another.json")),
    ],
)
def test_verify_finds_a_signature_that_was_changed_removed_or_added(gated, goldkit_command, change):
    file(gated)
    assert "does not change that" in goldkit_command("sign", gated.path, *SIGNING).output
    change(next((gated.path / "evidence/signatures").iterdir()))
    done = goldkit_command("verify", gated.path)
    assert (done.exit_code, "signature" in done.output) == (1, True)


def test_sign_refuses_what_is_unclear_unfiled_or_altered(gated, goldkit_command):
    def refusal(*arguments):
        before, done = gated.files(), goldkit_command("sign", *arguments)
        assert (done.exit_code, gated.files()) == (2, before)
        return done.output

    assert "holds no evidence" in refusal(gated.path, *SIGNING)
    assert "not filed in a dataset folder" in refusal(FROZEN / "release.json", *SIGNING)
    file_as_named(gated)
    assert "--rationale is empty" in refusal(gated.path, *SIGNING[:-1], " ")
    gated.replace(f"{FILED}.md", "Do not ship", "Ship")
    assert "Markdown was changed" in refusal(gated.path, *SIGNING)
    file(gated)
    assert "2 decisions of 2026-03-02" in refusal(gated.path, *SIGNING)


def test_the_same_decisions_and_signatures_on_two_branches_merge_in_git(gated, goldkit_command):
    def git(*arguments):
        named = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
        subprocess.run(["git", *named, *arguments], cwd=gated.path, check=True, capture_output=True)

    def commit():
        git("add", "-A")
        git("commit", "-m", "Work")

    file_as_named(gated)
    # The log is goldkit merge's to resolve; here git keeps the lines of both sides.
    (gated.path / ".gitattributes").write_text("log.jsonl merge=union\n", "utf-8")
    git("init", "-b", "start")
    commit()
    for branch in ("one", "two"):
        git("switch", "-c", branch, "start")
        file(gated)
        assert goldkit_command("sign", gated.path / f"{FILED}.md", *SIGNING).exit_code == 0
        commit()
    git("merge", "one", "-m", "Merge")
    done = goldkit_command("verify", gated.path)
    assert (done.exit_code, done.output.count("matches its seal"), done.output.count("Signed by")) == (0, 3, 2)


def test_signed_evidence_of_several_measures_still_verifies(goldkit_command):
    done = goldkit_command("verify", SIGNED / "set", SIGNED / "runs.csv", SIGNED / "train.txt")
    assert (done.exit_code, "Signed by “release owner”" in done.output, "page is as it was" in done.output) == (
        0,
        True,
        True,
    )
    (filed,) = (SIGNED / "set" / "evidence").glob("*.json")
    then = json.loads(filed.read_bytes())
    now = json.loads(
        gk.release(SIGNED / "set", SIGNED / "runs.csv", baseline="old", against=SIGNED / "train.txt").to_json()
    )
    assert then["table"][0].keys() <= now["table"][0].keys()
    assert then["parameters"].keys() <= now["parameters"].keys()
    assert all(then["tables"][name][0].keys() <= now["tables"][name][0].keys() for name in ("leaks", "leakage"))
    assert [row["verdict"] for row in now["table"]] == [row["verdict"] for row in then["table"]]

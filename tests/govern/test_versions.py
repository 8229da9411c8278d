import hashlib
import json
import shutil
from pathlib import Path

import pytest

import goldkit as gk
from goldkit._govern.changes import deprecate, dispute, propose
from goldkit._govern.tag import tag

FIXTURES = Path(__file__).parent.parent / "fixtures"
# This folder is frozen: it shows that what an earlier release wrote still opens. Never write it again.
FORMAT_1 = FIXTURES / "format-1"
HELD = {
    "1.0.0": ("4e43467dfccf4049", ["lib-0001", "lib-0003"]),
    "1.1.0": ("3df7fd2f9070ebdc", ["argued", "held", "lib-0001", "lib-0003", "private"]),
    "2.0.0": ("d6f2fc0186e93173", ["argued-2", "held", "lib-0001"]),
}


@pytest.mark.parametrize(
    ("change", "version", "kind"),
    [
        (lambda f: f.do(deprecate, "plain", by="a", reason="Easy."), "2.0.0", "removal"),
        (lambda f: f.do(dispute, "plain", by="a", reason="Unclear."), "2.0.0", "removal"),
        (lambda f: f.accept(f.record("next", supersedes="plain")), "2.0.0", "relabel"),
        (lambda f: f.replace("goldkit.toml", 'revision = "1"', 'revision = "2"'), "2.0.0", "contract"),
        (lambda f: f.accept(f.record("more")), "1.1.0", "addition"),
        (lambda f: f.append("goldkit.toml", "[slices.rude]"), "1.1.0", "contract"),
        (lambda f: f.edit("plain", slices=["legal"]), "1.1.0", "move"),
        (lambda f: f.edit("plain", allowed_uses=["exploration"]), "1.1.0", "move"),
        (lambda f: f.do(propose, [{"id": "idea"}], by="a"), "1.0.1", "metadata"),
        (lambda f: f.edit("plain", why_this_exists="Guards against late returns."), "1.0.1", "metadata"),
        (lambda f: f.replace("goldkit.toml", "payments-team", "billing-team"), "1.0.1", "contract"),
    ],
)
def test_the_bump_follows_from_the_difference(folder, change, version, kind):
    change(folder)
    assert gk.diff(folder.path).table["change"].to_list() == [kind]
    assert version in gk.diff(folder.path).next_step
    assert folder.do(tag) == version
    assert gk.diff(folder.path, new=version).table["change"].to_list() == [kind]
    assert "nothing changed" in gk.diff(folder.path).headline


def test_tag_refuses_no_change_a_small_step_and_a_failed_check(folder, goldkit_command):
    assert "Nothing has changed" in goldkit_command("tag", folder.path).output
    folder.do(deprecate, "plain", by="a", reason="Easy.")
    for asked, words in (("1.9.0", "too small"), ("patch", "too small"), ("../2.0.0", "not a version")):
        assert words in goldkit_command("tag", folder.path, "--version", asked).output
    folder.replace("goldkit.toml", "min_cases = 1", "min_cases = 4")
    done = goldkit_command("tag", folder.path)
    assert done.exit_code == 1 and "below the contract's minimum of 4" in done.output
    assert folder.read().versions == ("1.0.0",)
    folder.replace("goldkit.toml", "min_cases = 4", "min_cases = 3")
    done = goldkit_command("tag", folder.path, "--version", "10.0.0")
    assert "Tagged 10.0.0" in done.output and "too few to bridge" in done.output


def test_a_past_version_opens_while_the_working_file_is_broken(folder):
    folder.append("cases.jsonl", "<<<<<<< HEAD")
    assert len(folder.read("v1").accepted) == 4
    with pytest.raises(gk.GoldkitError, match="line 6"):
        folder.read()


def test_a_checkout_with_other_line_ends_keeps_its_hashes(folder):
    before = folder.read().hash
    for name, data in folder.files().items():
        (folder.path / name).write_bytes(data.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n"))
    assert folder.read().hash == folder.read("1.0.0").hash == before
    assert gk.check(folder.path).table.is_empty()


@pytest.mark.parametrize("name", ["status-spelling.jsonl", "lifecycle-spelling.jsonl"])
def test_each_spelling_is_adopted_checked_and_tagged(name, tmp_path, goldkit_command):
    source = FIXTURES / "cases" / name
    for words in (("init", tmp_path, "--from", source), ("check", tmp_path), ("tag", tmp_path), ("check", tmp_path)):
        assert (done := goldkit_command(*words)).exit_code == 0, done.output
    bare, frozen = gk.read_dataset(source), gk.read_dataset(tmp_path, version="1.0.0")
    assert len(frozen.accepted) == 2 and frozen.table.equals(bare.table)
    assert [case.content for case in frozen.cases.values()] == [case.content for case in bare.cases.values()]
    assert "case_id" not in (tmp_path / "cases.jsonl").read_text("utf-8")
    assert len(list((tmp_path / "guides").iterdir())) == 4
    assert "already has a goldkit.toml" in goldkit_command("init", tmp_path).output
    if name.startswith("status"):
        assert list(gk.read_dataset(tmp_path, version="v12").accepted) == ["lib-0001", "lib-0002"]


def test_an_adopted_proposal_with_a_pending_adjudication_goes_through_review(tmp_path, goldkit_command):
    def run(step, by, *words):
        return goldkit_command("case", step, tmp_path, "DN-003", "--rationale=r", f"--by={by}", *words).output

    goldkit_command("init", tmp_path, "--from", FIXTURES / "cases" / "lifecycle-spelling.jsonl")
    run("review", "a", "--verdict=accept")
    assert "is disputed" in run("review", "b", "--verdict=reject")
    assert "party to the dispute" in run("resolve", "a", "--cause=ambiguous_input", "--outcome=keep")
    assert "is accepted" in run("resolve", "c", "--cause=ambiguous_input", "--outcome=keep")
    assert gk.read_dataset(tmp_path).cases["DN-003"].reviewers == ("a", "c")
    assert gk.check(tmp_path).exit_code == 0


def test_init_never_overwrites_cases(write, tmp_path, goldkit_command):
    mine = write("set/cases.jsonl", text := '{"id":"a", "input": "q", "expected": "x"}\n')
    assert goldkit_command("init", mine.parent, "--from", write("other.csv", "id\nb\n")).exit_code == 2
    assert goldkit_command("init", mine.parent).exit_code == goldkit_command("tag", mine.parent).exit_code == 0
    assert mine.read_text("utf-8") == text


def test_the_frozen_folder_of_format_1_opens_and_takes_changes(tmp_path, goldkit_command):
    for version, (start, accepted) in HELD.items():
        then = gk.read_dataset(FORMAT_1, version=version)
        assert (then.hash[:16], sorted(then.accepted)) == (start, accepted)
    assert gk.read_dataset(FORMAT_1).versions == tuple(HELD)
    assert gk.check(FORMAT_1).exit_code == 0
    copy = shutil.copytree(FORMAT_1, tmp_path / "copy")
    for name in gk.read_dataset(copy).cases:
        assert "History" in goldkit_command("case", "show", copy, name).output
    assert goldkit_command("case", "review", copy, "waiting", "--verdict=accept", "--by=simulated-b").exit_code == 0
    assert "Tagged 2.1.0" in goldkit_command("tag", copy).output


@pytest.mark.parametrize("version", HELD)
def test_hashes_are_as_the_format_page_says(version):
    def sha(text):
        return hashlib.sha256(text.encode()).hexdigest()

    root = FORMAT_1 / "versions" / version
    cases = {}
    for line in (root / "cases.jsonl").read_text("utf-8").splitlines():
        case = json.loads(line)
        cases[case["id"]] = sha(line) if "redacted" not in case or version == "2.0.0" else case["redacted"]["hash"]
        if case.get("reviews") and "input" in case:
            canonical = json.dumps([case["input"], case["expected"]], sort_keys=True, separators=(",", ":"))
            assert case["reviews"][-1]["content"] == sha(canonical)[:16]
    parts = [sha((root / "contract.toml").read_text("utf-8")), *sorted(cases.values())]
    manifest = json.loads((root / "manifest.json").read_text("utf-8"))
    log = (FORMAT_1 / "log.jsonl").read_text("utf-8").splitlines()[: manifest["log_lines"]]
    assert (manifest["cases"], manifest["hash"]) == (cases, sha("".join(f"{part}\n" for part in parts)))
    assert manifest["log"] == sha("\n".join(log))


@pytest.mark.parametrize(
    ("file", "key"),
    [("goldkit.toml", "format ="), ("log.jsonl", '"format":'), ("versions/1.0.0/manifest.json", '"format":')],
)
def test_a_newer_format_is_refused(folder, goldkit_command, file, key):
    folder.replace(file, f"{key} 1", f"{key} 2")
    before = folder.files()
    for words in (["check"], ["case", "deprecate", "--by=a", "--reason=r"]):
        done = goldkit_command(*words, folder.path, *(["plain"] if words[1:] else []))
        assert done.exit_code == 2 and "Upgrade goldkit" in done.output
    assert folder.files() == before


def test_a_version_reads_the_same_beside_cases_that_were_edited_and_moved(folder):
    tagged = gk.read_dataset(folder.path, version="1.0.0")
    folder.edit("risky", stratum="other")
    file = folder.path / "cases.jsonl"
    first, second, *rest = file.read_text("utf-8").splitlines(keepends=True)
    file.write_text("".join([second, first, *rest]), "utf-8")
    now = gk.read_dataset(folder.path)
    assert not now.table.equals(tagged.table)
    assert now.at("1.0.0").table.equals(tagged.table)

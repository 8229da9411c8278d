"""After a redaction the text is in no file of the folder, and the check fails if it returns."""

import json
import re
import shlex
import shutil
from pathlib import Path

import polars as pl
import pytest

import goldkit as gk
from goldkit._files import embeddings
from goldkit._govern import changes
from goldkit._govern.redact import redact
from goldkit._govern.split import split
from goldkit._govern.tag import tag

FIXTURES = Path(__file__).parent.parent / "fixtures"
EMAIL, CARD = "pat@example.com", "4111 1111 1111 1111"
SECRET = "My landlord keeps opening the parcels that you leave in the hall"


@pytest.fixture
def erase(folder, goldkit_command):
    words = ("--by=officer", "--reason=Requested.", "--yes")
    return lambda *names: goldkit_command("case", "redact", folder.path, *words, *names)


@pytest.fixture
def secret(folder):
    folder.accept(folder.record("secret", input=SECRET))
    folder.do(tag)


@pytest.fixture
def follow(folder, goldkit_command):
    """Run a command of the first error's remedy."""

    def run(place=0):
        remedy = gk.check(folder.path).table["remedy"][0]
        words = shlex.split(re.findall(r"goldkit ((?:case redact|repair) .*?(?:WHY|NAME))\.", remedy)[place])
        done = goldkit_command(*words, *(["--yes"] if "redact" in words else []))
        assert done.exit_code == 0, done.output

    return run


def holding(folder, text):
    return sorted(name for name, data in folder.files().items() if text.lower().encode() in data.lower())


def as_an_earlier_release_stored(folder, monkeypatch, *records):
    with monkeypatch.context() as patch:
        patch.setattr("goldkit._dataset.spelling.pseudonym", lambda name: name)
        folder.accept(*records)
        folder.do(tag)


def test_a_group_that_is_an_email_is_a_digest_and_joins_that_customers_cases(
    folder, write, goldkit_command, erase, monkeypatch
):
    earlier = [folder.record(name, group=EMAIL, split="holdout") for name in ("first", "second")]
    as_an_earlier_release_stored(folder, monkeypatch, *earlier)
    snapshots = {name: data for name, data in folder.files().items() if name.startswith("versions/")}
    traffic = write("traffic.csv", "input,customer\nWhere is the lamp?,Pat@Example.com\nIs it in stock?,c7\n")
    sheet = traffic.with_name("drafts.csv")
    goldkit_command("sample", traffic, "--out", sheet, "--per-stratum=5", "--column=group=customer")
    assert "example" not in sheet.read_text("utf-8").lower()
    assert goldkit_command("case", "propose", folder.path, "--from", sheet, "--by=a").exit_code == 0
    folder.do(split, validation=0, holdout=0)
    cases = folder.read().cases
    lamp, stock = (next(case for case in cases.values() if word in case.input) for word in ("lamp", "stock"))
    assert (lamp.group, lamp.split, stock.group) == (cases["first"].group, "holdout", "c7")
    assert folder.files().items() >= snapshots.items()

    before = folder.read("1.1.0")
    assert erase("first").exit_code == 0
    assert (holding(folder, EMAIL), folder.faults()) == ([], [])
    after = folder.read("1.1.0")
    assert after.table.equals(before.table)
    assert (after.hash, after.cases["second"].hash) == (before.hash, before.cases["second"].hash)
    assert after.cases["second"].input == "question of second"


def test_an_email_that_an_earlier_redaction_left_fails_the_check_until_it_is_erased(folder, monkeypatch, follow):
    as_an_earlier_release_stored(folder, monkeypatch, folder.record("first", group=EMAIL))
    with monkeypatch.context() as patch:
        for module in ("spelling", "erasure"):
            patch.setattr(f"goldkit._dataset.{module}.pseudonym", lambda name: name)
        patch.setattr("goldkit._govern.redact.search.details", lambda text: [])
        folder.do(redact, ["first"], by="a", reason="r")
    shutil.rmtree(folder.path / "erasures")
    assert (len(holding(folder, EMAIL)), set(folder.faults())) == (2, {("not_erased", "first")})
    follow()
    assert (holding(folder, EMAIL), folder.faults(), "first" in folder.read("1.1.0").accepted) == ([], [], True)


@pytest.mark.parametrize("in_place", [False, True])
def test_an_adopted_group_is_stored_as_a_digest(write, goldkit_command, tmp_path, in_place):
    source = write("set/cases.jsonl" if in_place else "own.jsonl", json.dumps({"id": "a", "group": "+44 20 7946 0958"}))
    goldkit_command("init", tmp_path / "set", "--from", source)
    assert json.loads((tmp_path / "set/cases.jsonl").read_text("utf-8"))["group"].startswith("person-")


@pytest.mark.parametrize("name", ["drafts.csv", "drafts.jsonl"])
@pytest.mark.parametrize("number", [CARD, CARD.replace(" ", "\xa0"), "4111111111111111", "GB82 WEST 1234 5698 7654 32"])
def test_a_card_is_masked_on_the_sheet(folder, write, goldkit_command, name, number):
    traffic = write("traffic.csv", f"input\nYou charged no.{number} twice for order 4111111111111112\n")
    sheet = traffic.with_name(name)
    assert "masked" in goldkit_command("sample", traffic, "--out", sheet, "--per-stratum=1").output
    assert goldkit_command("case", "propose", folder.path, "--from", sheet, "--by=a").exit_code == 0
    stored = list(folder.read().cases.values())[-1].input
    assert re.fullmatch(r"You charged no.\[(card|bank account) number\] twice for order 4111111111111112", stored)


def test_a_card_is_refused_without_a_privacy_review(folder, goldkit_command):
    words = ("case", "propose", folder.path, "--id=t", "--set=provenance.source=traffic", f"--set=input=Use {CARD}")
    before = folder.files()
    done = goldkit_command(*words, "--by=a")
    assert (done.exit_code, "“t”" in done.output, "4111" in done.output, folder.files()) == (2, True, False, before)
    assert goldkit_command(*words, "--by=a", "--set=privacy.review=A test number.").exit_code == 0
    folder.edit("new", input=f"Use {CARD}", provenance={"source": "traffic"})
    assert goldkit_command("case", "review", folder.path, "new", "--verdict=accept", "--by=b").exit_code == 2


def test_replacements_that_hold_the_text_are_redacted_too_or_kept(folder, secret, erase):
    folder.accept({"id": "second", "supersedes": "secret", "input": SECRET.replace("hall", "porch")})
    folder.do(changes.supersede, "second", {"id": "third", "expected": "other"}, by="a")
    before = folder.files()
    done = erase("secret")
    assert (done.exit_code, "“second” and “third”" in done.output, folder.files()) == (2, True, before)
    assert erase("third").exit_code == erase("secret", "second").exit_code == 2
    assert erase("secret", "--keep=secnd").exit_code == 2
    assert erase("secret", "--keep=second", "--keep=third").exit_code == 0
    folder.do(changes.supersede, "third", {"id": "fourth"}, by="a")
    assert folder.faults() == []
    assert erase("second", "third", "fourth").exit_code == 0
    assert (holding(folder, "landlord"), folder.faults()) == ([], [])
    assert erase("secret").exit_code == 2


def test_a_replacement_with_none_of_the_text_needs_no_word(folder, secret, erase):
    fresh = {"input": "Do you ship abroad?", "expected": "yes", "why_this_exists": "Invents no border."}
    folder.accept({"id": "second", "supersedes": "secret", **fresh})
    assert erase("secret").exit_code == 0
    assert erase("plain").exit_code == 0
    folder.accept(folder.record("after", supersedes="plain"))
    assert folder.faults() == []


def test_another_case_or_file_that_quotes_it_is_named(folder, erase, goldkit_command):
    folder.accept(folder.record("secret", input={"message": SECRET, "from": EMAIL}))
    folder.append("guides/labelling-guide.md", "For example:\n\n> " + SECRET.replace(" that", "\n> that"))
    folder.do(tag)
    folder.accept(folder.record("quote", input=f"She wrote: {SECRET}."), folder.record("same", input=f"I am {EMAIL}"))
    (folder.path / "old.jsonl").write_text(json.dumps({"prompt": f"Hello\n{SECRET}"}), "utf-8")
    named = re.findall("“(.*?)”", erase("secret").output)
    assert named == ["quote", "same", "guides/labelling-guide.md", "old.jsonl"]
    (folder.path / "old.jsonl").unlink()
    (folder.path / "guides/labelling-guide.md").write_text("No example.", "utf-8")
    words = ("secret", "quote", "same", "--by=a", f"--reason={EMAIL} wrote: {SECRET}", "--yes")
    assert goldkit_command("case", "redact", folder.path, *words).exit_code == 0
    assert (holding(folder, "landlord"), holding(folder, EMAIL), folder.faults()) == ([], [], [])
    folder.append("versions/1.1.0/guides/labelling-guide.md", "Afterthought.")
    assert folder.faults() == [("altered_history", None)]


def test_packed_and_hidden_files_are_searched_and_one_that_cannot_be_is_named(folder, secret, erase):
    pl.DataFrame({"input": [SECRET]}).write_excel(folder.path / "drafts.xlsx")
    pl.DataFrame({"input": [SECRET]}).write_parquet(folder.path / "runs.parquet")
    (folder.path / ".ipynb_checkpoints").mkdir()
    shutil.copy(folder.path / "cases.jsonl", folder.path / ".ipynb_checkpoints/cases-checkpoint.jsonl")
    (folder.path / "old.7z").write_bytes(b"7z\0\1")
    named = re.findall("“(.*?)”", erase("secret").output)
    assert named == [".ipynb_checkpoints/cases-checkpoint.jsonl", "drafts.xlsx", "runs.parquet"]
    (folder.path / named[0]).unlink()
    done = erase("secret", "--keep=drafts.xlsx", "--keep=runs.parquet")
    assert (done.exit_code, "“old.7z” could not be searched" in done.output) == (0, True)


def test_no_vector_of_the_text_stays_in_the_cache(secret, erase, write, monkeypatch):
    monkeypatch.setattr(embeddings, "VECTORS", write("cache/vectors.sqlite", "vectors"))
    assert (erase("secret").exit_code, embeddings.VECTORS.exists()) == (0, False)
    embeddings.VECTORS.mkdir()
    done = erase("plain")
    assert (done.exit_code, str(embeddings.VECTORS) in done.stderr) == (0, True)


def test_a_case_whose_id_is_the_number_0_is_erased_too(write, goldkit_command, tmp_path):
    rows = [{"id": number, "input": text, "expected": "x"} for number, text in enumerate([SECRET, "Hello?"])]
    lines = "".join(f"{json.dumps(row)}\n" for row in rows)
    path = write("set/cases.jsonl", lines)
    goldkit_command("init", path.parent, "--from", path)
    assert goldkit_command("tag", path.parent).exit_code == 0
    write("set/cases.jsonl.orig", lines)
    done = goldkit_command("case", "redact", path.parent, "0", "--by=a", "--reason=r", "--yes")
    held = [file for file in path.parent.rglob("*") if file.is_file() and b"landlord" in file.read_bytes()]
    assert (done.exit_code, held) == (0, [])


def test_a_document_that_many_cases_share_stops_nothing(folder, erase):
    folder.accept(*(folder.record(f"c{n}", input={"document": SECRET, "question": f"Is it {n}?"}) for n in range(5)))
    assert erase("c0").exit_code == 0


def test_an_erased_input_does_not_return_under_a_new_id(folder, secret, erase, write, goldkit_command, follow):
    erase("secret")
    assert goldkit_command("case", "propose", folder.path, "--id=x", f"--set=input={SECRET}", "--by=a").exit_code == 2
    traffic = write("traffic.csv", f"input\n{SECRET}\n")
    words = ("--out", traffic.with_name("drafts.csv"), "--per-stratum=1", "--dataset", folder.path)
    assert "nothing to draw" in goldkit_command("sample", traffic, *words).output
    folder.edit("new", input=SECRET.upper())
    assert folder.faults() == [("not_erased", "secret")]
    follow()
    assert (holding(folder, "landlord"), folder.faults()) == ([], [])


@pytest.mark.parametrize("keeps", [False, True])
def test_a_replacement_made_on_another_branch_fails_the_merge(folder, secret, repo, goldkit_command, follow, keeps):
    mended = {"id": "second", "input": SECRET.replace("hall", "porch")}
    repo.branch("a", lambda: folder.do(redact, ["secret"], by="a", reason="r"))
    repo.branch("b", lambda: folder.do(changes.supersede, "secret", mended, by="b"), lambda: folder.do(tag))
    repo.stop("b", "a")
    done = goldkit_command("merge", folder.path)
    assert (done.exit_code, "“second”" in done.output, folder.faults()) == (1, True, [("not_erased", "secret")])
    follow(int(keeps))
    assert (bool(holding(folder, "landlord")), folder.faults()) == (keeps, [])


def test_a_snapshot_tagged_meanwhile_and_merged_by_hand_is_mended_by_redact(folder, secret, repo, erase):
    repo.branch("a", lambda: folder.do(redact, ["secret"], by="a", reason="r"))
    repo.branch("b", lambda: folder.append("goldkit.toml", "# A comment."), lambda: folder.do(tag))
    repo.stop("b", "a")
    repo.keep_both_logs()
    assert holding(folder, SECRET) == ["versions/1.1.1/cases.jsonl"]
    assert folder.faults() == [("not_erased", "secret")]
    assert "secret" in folder.read("1.1.1").protected
    assert erase("secret").exit_code == 0
    assert (holding(folder, SECRET), folder.faults()) == ([], [])
    assert "secret" in folder.read("1.1.1").accepted


@pytest.mark.parametrize("copy", ["cases.jsonl.edited", "cases.jsonl.orig"])
def test_a_copy_of_the_cases_is_erased_too(folder, secret, erase, copy):
    text = (folder.path / "cases.jsonl").read_text("utf-8")
    for broken in (text, text.replace('hall"', "hall")):
        (folder.path / copy).write_text(broken, "utf-8")
        assert folder.faults() == ([] if broken == text else [("not_erased", "secret")])
        assert erase("secret").exit_code == 0
        assert (holding(folder, SECRET), copy in holding(folder, "question of plain")) == ([], True)


def test_a_merge_keeps_hand_edits_without_the_erased_text(folder, secret, repo, goldkit_command):
    repo.branch("a", lambda: folder.do(redact, ["secret"], by="a", reason="r"))
    repo.branch("b", lambda: folder.do(changes.review, "secret", by="c", verdict="accept"))
    repo.stop("b", "a")
    folder.replace("cases.jsonl", "question of new", "my own edit")
    assert goldkit_command("merge", folder.path).exit_code == 0
    assert (holding(folder, SECRET), holding(folder, "my own edit")) == ([], ["cases.jsonl.edited"])


def test_a_merge_that_drops_the_whole_redaction_is_seen(folder, repo, follow):
    repo.branch("a", lambda: folder.do(changes.propose, [folder.record("secret", input=SECRET)], by="a"))
    repo.git("branch", "-f", "main")
    repo.branch("a", lambda: folder.do(redact, ["secret"], by="a", reason="r"))
    repo.branch("b", lambda: folder.do(changes.review, "secret", by="c", verdict="accept"))
    assert repo.git("merge", "-X", "ours", "a")
    assert (holding(folder, SECRET), set(folder.faults())) == (["cases.jsonl"], {("not_erased", "secret")})
    follow()
    assert (holding(folder, SECRET), folder.faults()) == ([], [])


def test_a_guide_that_another_branch_tagged_loses_its_quotation(folder, secret, repo, goldkit_command):
    guide = folder.path / "guides/labelling-guide.md"
    guide.write_text(f"For example: {SECRET}\n", "utf-8")
    folder.do(tag)
    repo.commit()
    repo.branch("a", guide.unlink, lambda: folder.do(redact, ["secret"], by="a", reason="r"))
    repo.branch("b", lambda: folder.accept(folder.record("more")), lambda: folder.do(tag))
    repo.stop("b", "a")
    assert goldkit_command("merge", folder.path).exit_code == 0
    assert holding(folder, SECRET) == []


def test_many_cases_are_erased_with_as_many_readings_of_a_snapshot_as_one(tmp_path, goldkit_command, monkeypatch):
    from goldkit._govern import store

    read, readings = store.read_snapshot, []
    monkeypatch.setattr(store, "read_snapshot", lambda *given: readings.append(1) or read(*given))
    ids = [f"c{n}" for n in range(60)]
    pl.DataFrame({"id": ids, "input": [f"Where is the parcel of order {n}?" for n in ids], "expected": "x"}).write_csv(
        tmp_path / "own.csv"
    )
    goldkit_command("init", tmp_path / "set", "--from", tmp_path / "own.csv")
    goldkit_command("tag", tmp_path / "set")
    times = []
    for names in (ids[:1], ids[1:40]):
        readings.clear()
        done = goldkit_command("case", "redact", tmp_path / "set", *names, "--by=a", "--reason=r", "--yes")
        times.append((done.exit_code, len(readings)))
    assert times[0] == times[1] and times[0][0] == 0


def test_signed_evidence_of_an_earlier_release_verifies_after_a_redaction(tmp_path, goldkit_command):
    copy = shutil.copytree(FIXTURES / "evidence-1-signed" / "set", tmp_path / "set")
    names = list(gk.read_dataset(copy).cases)
    done = goldkit_command("case", "redact", copy, *names, "--by=a", "--reason=r", "--yes")
    assert (done.exit_code, goldkit_command("verify", copy).exit_code) == (0, 0), done.output


def test_a_version_knows_what_has_been_protected_since(folder):
    folder.edit("plain", privacy={"sensitivity": "confidential"})
    folder.do(redact, ["risky"], by="a", reason="r")
    versions = folder.read("1.0.0"), folder.read().at("1.0.0")
    shutil.rmtree(folder.path)
    assert [version.protected for version in versions] == [{"plain", "risky", "hidden"}] * 2


@pytest.mark.parametrize("name", ["format-1", "format-1-merged"])
def test_a_folder_of_an_earlier_release_needs_no_repair_and_takes_a_redaction(name, tmp_path, goldkit_command):
    copy = shutil.copytree(FIXTURES / name, tmp_path / "copy")
    assert "nothing to repair" in goldkit_command("repair", copy, "--by=a").output
    dataset = gk.read_dataset(copy)
    hashes = [dataset.at(version).hash for version in dataset.versions]
    assert goldkit_command("case", "redact", copy, *dataset.cases, "--by=a", "--reason=r", "--yes").exit_code == 0
    assert [gk.read_dataset(copy, version=version).hash for version in dataset.versions] == hashes
    assert gk.check(copy).table.filter(pl.col("code") == "not_erased").is_empty()

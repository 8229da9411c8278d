import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

import goldkit as gk
from goldkit._govern import changes
from goldkit._govern.init import init
from goldkit._govern.merge import RealConflict, merge
from goldkit._govern.store import transaction
from goldkit._govern.tag import tag

HUNK = rb"(?ms)^<<<<<<<[^\n]*\n(.*?)^=======\n(.*?)^>>>>>>>[^\n]*\n"
CONTRACT = """format = 1
decision = "Ship the assistant"
population = "Support messages"
unit = "One message"
guide_revision = "1"

[strata.refunds]
owner = "payments-team"
min_cases = 1

[slices.legal]
reviewers = ["counsel-a", "counsel-b", "counsel-c"]

[policies]
returns = "v1"
"""


def record(name, **fields):
    """A complete proposal."""
    return {
        "id": name,
        "stratum": "refunds",
        "input": f"question of {name}",
        "expected": {"kind": "exact", "value": f"answer of {name}"},
        "why_this_exists": "Guards against promising a late return.",
        "provenance": {"source": "synthetic"},
        "policy_refs": ["returns@v1"],
    } | fields


class Folder:
    """A dataset folder, changed by commands or by hand."""

    record = staticmethod(record)

    def __init__(self, path):
        self.path = Path(path)

    def do(self, step, *arguments, **options):
        with transaction(self.path) as t:
            return step(t, *arguments, **options)

    def accept(self, *records):
        with transaction(self.path) as t:
            for case in changes.propose(t, records, by="author"):
                for by in ("counsel-a", "counsel-b"):
                    changes.review(t, case.id, by=by, verdict="accept")

    def read(self, version=None):
        return gk.read_dataset(self.path, version=version)

    def status(self, name):
        return self.read().cases[name].status

    def edit(self, name, **fields):
        """Set fields in an editor. With none, delete the line."""
        file = self.path / "cases.jsonl"
        rows = [(line, json.loads(line)) for line in file.read_text("utf-8").splitlines()]
        kept = [
            json.dumps(row | fields) if row["id"] == name else line for line, row in rows if fields or row["id"] != name
        ]
        file.write_text("".join(f"{line}\n" for line in kept), "utf-8")

    def replace(self, file, old, new):
        data = (self.path / file).read_bytes()
        assert old.encode() in data
        (self.path / file).write_bytes(data.replace(old.encode(), new.encode()))

    def append(self, file, text):
        with (self.path / file).open("a", encoding="utf-8") as out:
            out.write(text + "\n")

    def faults(self, severity="error"):
        table = gk.check(self.path).table
        return sorted(table.filter(severity=severity).select("code", "case_id").rows(), key=str)

    def files(self):
        found = (path for path in self.path.rglob("*") if path.is_file() and path.name != ".lock")
        return {path.relative_to(self.path).as_posix(): path.read_bytes() for path in found}


@pytest.fixture(scope="session")
def tagged_folder(tmp_path_factory):
    made = Folder(tmp_path_factory.mktemp("tagged"))
    init(made.path)
    (made.path / "goldkit.toml").write_text(CONTRACT, "utf-8")
    made.accept(
        record("plain", group="g1", split="development"),
        record("incident", provenance={"source": "incident", "ref": "INC-1"}),
        record("risky", slices=["legal"]),
        record("hidden", group="g2", split="holdout"),
    )
    made.do(changes.propose, [record("new")], by="author")
    made.do(tag)
    return made


@pytest.fixture
def folder(tagged_folder, tmp_path):
    """Version 1.0.0 with no fault: the accepted cases plain, incident, risky and hidden, and the proposal new."""
    return Folder(shutil.copytree(tagged_folder.path, tmp_path / "golden"))


class Repository:
    def __init__(self, folder):
        self.folder = folder
        self.git("init", "-q", "-b", "main")
        self.commit()

    def git(self, *words):
        settings = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "core.editor=true"]
        alone = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        done = subprocess.run(["git", *settings, *words], cwd=self.folder.path.parent, env=alone, capture_output=True)
        assert done.returncode == 0 or words[0] in ("merge", "rebase", "cherry-pick"), done.stderr
        return done.returncode == 0

    def commit(self, message="work"):
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", message)

    def branch(self, name, *steps):
        """A branch from main, with a commit for each step."""
        self.git("checkout", "-q", "-B", name, "main")
        for step in steps:
            step()
            self.commit(name)

    def stop(self, ours, theirs):
        self.git("checkout", "-q", "--detach", ours)
        assert not self.git("merge", theirs)

    def keep_both_logs(self):
        """Resolve by hand: both sides of the log, and our side of any other conflict."""
        for name, data in self.folder.files().items():
            kept = rb"\1\2" if name == "log.jsonl" else rb"\1"
            (self.folder.path / name).write_bytes(re.sub(HUNK, kept, data))

    def joined(self, first, *others, how="merge"):
        """The dataset after bringing branches together. Of two versions with one name, the first branch's is kept."""
        self.git("checkout", "-q", "--detach", first)
        for other in others:
            done = self.git(how, other)
            while not done:
                try:
                    merge(self.folder.path)
                except RealConflict as error:
                    lines = error.message.splitlines()[1:]
                    if not all("tagged other cases" in line for line in lines):
                        self.git(how, "--abort")
                        raise
                    versions = [line.split()[-1].rstrip(".") for line in lines]
                    merge(self.folder.path, **{"ours" if how == "merge" else "theirs": versions})
                done = self.git(how, "--continue")
                assert done or (how == "rebase" and b"<<<<<<<" in b"".join(self.folder.files().values()))
        return self.folder.read()


@pytest.fixture
def repo(folder, unavailable):
    if not shutil.which("git"):
        unavailable("git is not on PATH")
    return Repository(folder)

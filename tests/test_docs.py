"""The examples in the docs run: each page's `python` and `sh` blocks in order, in a folder with a copy of `data/`.

A block after `<!-- file: NAME -->` is saved under that name, and one after `<!-- not run: WHY -->` is passed over.
One after `<!-- cell: NOTEBOOK [TAG] -->` is added to that notebook, for a later command to run.
An `sh` block holds goldkit and git commands; one that should exit with another code than 0 ends in `# exits N`.
"""

import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import nbformat
import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"(?:<!-- (file|cell|not run): (.*?) -->\n+)?^```(\w*)\n((?s:.*?))^```$", re.MULTILINE)
# What a page's examples must have written.
WRITTEN = {
    "docs/your-own-analysis.md": {
        "reports/teams.html": ["worse than assistant-2 for payments.", ">payments</text>", ">ref-001</td>", "SHA-256"]
    }
}


def name(page):
    return page.relative_to(ROOT).as_posix()


def blocks(page):
    found = BLOCK.findall(page.read_text(encoding="utf-8"))
    return [b for b in found if b[0] in ("file", "cell") or (not b[0] and b[2] in ("python", "sh"))]


def add_cell(target, language, source):
    file, *tags = target.split()
    notebook = nbformat.read(file, 4) if Path(file).exists() else nbformat.v4.new_notebook()
    new_cell = nbformat.v4.new_code_cell if language == "python" else nbformat.v4.new_markdown_cell
    notebook.cells.append(new_cell(source, metadata={"tags": tags}))
    nbformat.write(notebook, file)


def git(words):
    person = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    alone = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    done = subprocess.run(["git", *person, *words[1:]], env=alone, capture_output=True, text=True, check=False)
    return done.returncode, done.stdout + done.stderr


def outcome(done):
    return done.exit_code, done.output


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=name)
def test_examples_run(page, example, tmp_path, monkeypatch, write, goldkit_command):
    shutil.copytree(example, tmp_path / "data")
    monkeypatch.chdir(tmp_path)
    namespace = {}
    for mark, file, language, code in blocks(page):
        if mark == "cell":
            add_cell(file, language, code)
        elif mark:
            write(file, code)
        elif language == "python":
            exec(compile(code, name(page), "exec"), namespace)
        else:
            for line in code.replace("\\\n", " ").splitlines():
                if words := shlex.split(line, comments=True):
                    assert words[0] in ("goldkit", "git"), line
                    expected = re.search(r"# exits (\d)", line)
                    status, output = git(words) if words[0] == "git" else outcome(goldkit_command(*words[1:]))
                    assert status == int(expected[1] if expected else 0), f"{line}\n{output}"
    for file, texts in WRITTEN.get(name(page), {}).items():
        written = Path(file).read_text(encoding="utf-8")
        assert [text for text in texts if text not in written] == []


def test_the_pytest_guide_fails_with_the_decision(example, monkeypatch):
    monkeypatch.chdir(example.parent)
    namespace = {}
    exec(blocks(ROOT / "docs/pytest.md")[0][3], namespace)
    with pytest.raises(AssertionError, match=r"(?s)Do not ship.*refunds.*Next: "):
        namespace["test_the_candidate_may_ship"]()


def test_links_lead_somewhere():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text("utf-8"))]
    assert links
    assert [(name(page), link) for page, link in links if not (page.parent / link).exists()] == []

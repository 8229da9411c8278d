import base64
import json
import re
import subprocess
import sys

import nbformat
import psutil
import pytest

import goldkit as gk
from goldkit._display.notebook import MIME
from goldkit._reports.catalog import notebook_path


def kernels():
    return [
        child for child in psutil.Process().children(recursive=True) if "goldkit._reports.kernel" in child.cmdline()
    ]


def test_own_notebook_runs_here_with_its_text_intact(notebook, tmp_path, write, monkeypatch):
    stale = {"argv": ["no-such-python"], "language": "python", "display_name": "stale"}
    monkeypatch.setenv("JUPYTER_PATH", str(write("kernels/python3/kernel.json", json.dumps(stale)).parents[2]))
    path = notebook(
        "own",
        'label = "x"',
        "# Mine",
        "import sys\nprint(sys.executable, ascii(label))",
        "## Empty section",
        "None",
        "## Chart",
        "import altair as alt\nalt.Chart({'values': [{'x': 1}]}).mark_point().encode(x='x:Q')",
    )
    done = gk.render(path, out=tmp_path / "{out}", label='1.10 <b>"{x}"\n#')
    html = done.html.read_text(encoding="utf-8")
    assert f"{sys.executable} &#x27;1.10 &lt;b&gt;&quot;{{x}}&quot;\\n#&#x27;" in html
    assert ("<svg" in html, "<script" in html, "Empty section" in html, "Simulated" in html) == (
        True,
        False,
        False,
        False,
    )
    assert (done.headline, done.exit_code) == ("Mine ran to its end.", 0)
    nbformat.validate(nbformat.read(done.notebook, 4))


@pytest.mark.parametrize(
    ("code", "timeout", "said"),
    [
        ("1 / 0", 120, "cell 2 with ZeroDivisionError"),
        ("raise SystemExit(0)", 120, "stopped before its last cell"),
        ("import os; os._exit(1)", 120, "lost its kernel"),
        ("import time; time.sleep(600)", 2, "did not finish in 2 seconds"),
    ],
)
def test_a_failed_run_leaves_earlier_reports_and_no_kernel(notebook, write, code, timeout, said):
    page = b'<!doctype html>\n<title>Earlier \xc2\xb7 goldkit</title><body class="gk">'
    earlier = write("out/own.html", page)
    with pytest.raises(gk.GoldkitError, match=said):
        gk.render(notebook("own", "", code, "1"), out=earlier.parent, timeout=timeout)
    assert [(path.name, path.read_bytes()) for path in earlier.parent.iterdir()] == [("own.html", page)]
    assert kernels() == []


def test_working_cells_are_neither_run_nor_shown(tmp_path):
    new = nbformat.v4
    stale = [new.new_output("stream", text="stale output")]
    cells = [
        new.new_code_cell("ran = 'it ran'", metadata={"tags": ["notebook-only"]}),
        new.new_markdown_cell("Work with it", metadata={"tags": ["working"]}),
        new.new_code_cell("1 / 0", metadata={"tags": ["working"]}, outputs=stale),
        new.new_code_cell("print(ran)"),
    ]
    nbformat.write(new.new_notebook(cells=cells), tmp_path / "own.ipynb")
    done = gk.render(tmp_path / "own.ipynb", out=tmp_path / "out")
    html = done.html.read_text(encoding="utf-8")
    assert "it ran" in html
    assert "Work with it" not in html
    assert nbformat.read(done.notebook, 4).cells[2].outputs == []


def test_a_notebook_is_never_replaced_by_its_executed_copy(notebook, tmp_path):
    with pytest.raises(gk.GoldkitError, match="would replace"):
        gk.render(notebook("own", ""), out=tmp_path)


def test_plain_papermill_runs_a_notebook(tmp_path, write):
    runs = write("mine.csv", "item,score\n" + "".join(f"{n},{n % 2}\n" for n in range(40)))
    flags = ["-p", "runs", runs, "-p", "columns", "case_id=item", "-p", "effect", "0.2"]
    command = [sys.executable, "-m", "papermill", notebook_path("sizing"), tmp_path / "out.ipynb", *flags]
    subprocess.run(command, check=True, capture_output=True, cwd=tmp_path)
    shown = [o.get("data", {}) for c in nbformat.read(tmp_path / "out.ipynb", 4).cells for o in c.get("outputs", ())]
    (result,) = [data[MIME] for data in shown if MIME in data]
    assert (result["table"][0]["cases"], result["parameters"]["effect"]) == (40, 0.2)
    assert not any("widget" in kind for data in shown for kind in data)


def test_own_notebook_runs_as_in_jupyterlab_and_may_hold_the_call_that_renders_it(tmp_path, write, monkeypatch):
    new, picture = nbformat.v4, base64.b64encode(b"pasted").decode()
    write("lab/beside.csv", "beside")
    write("lab/helpers.py", "WORD = 'imported'")
    write("lab/my figure.png", "linked")
    write("above.csv", "above")
    declared = 'near: Path = "beside.csv"\nfar: Path | None = None'
    cells = [
        new.new_code_cell("from pathlib import Path\nimport goldkit as gk, helpers"),
        new.new_code_cell(declared, metadata={"tags": ["parameters"]}),
        new.new_code_cell('gk.prepare("mine", globals())'),
        new.new_code_cell("print(Path(near).read_text(), Path(far).read_text(), helpers.WORD)"),
        new.new_code_cell("1 / 0", metadata={"tags": ["skip-execution"]}),
        new.new_markdown_cell(
            "![a](attachment:a%20b.png) ![c](<my figure.png>)", attachments={"a b.png": {"image/png": picture}}
        ),
        new.new_code_cell('gk.render("mine.ipynb", out="inner", far=far)'),
    ]
    nbformat.write(new.new_notebook(cells=cells), tmp_path / "lab/mine.ipynb")
    monkeypatch.chdir(tmp_path)
    html = gk.render("lab/mine.ipynb", far="above.csv").html.read_text(encoding="utf-8")
    assert "beside above imported" in html
    assert re.findall('src="data:image/png;base64,(.*?)"', html) == [picture, base64.b64encode(b"linked").decode()]
    assert ("inner" in html, [path.name for path in tmp_path.rglob("*.html")]) == (False, ["mine.html"])


def test_a_name_from_a_skipped_cell_is_traced_to_its_tag(tmp_path):
    new = nbformat.v4
    skipped = new.new_code_cell("%precision 2\nimport math as maths", metadata={"tags": ["working"]})
    nbformat.write(new.new_notebook(cells=[skipped, new.new_code_cell("maths.pi")]), tmp_path / "own.ipynb")
    with pytest.raises(gk.GoldkitError, match="“maths” from a cell tagged working"):
        gk.render(tmp_path / "own.ipynb", out=tmp_path / "out")

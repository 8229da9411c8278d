"""Notebooks in a real JupyterLab. One server serves a whole story, since each takes long to start."""

import re

import nbformat
import pytest

NAME = "orders $50 to $200"
PARAMETERS = 'runs: list[Path] = "mine.csv"\nconfidence: float = 0.95'
CELLS = [
    "from pathlib import Path\nimport goldkit as gk",
    PARAMETERS,
    'gk.prepare("renamed", globals())\ndata = gk.read_runs(runs)',
    "result = gk.scores(data, confidence=confidence)\nresult",
    'shown = result.show("population")',
    'result.table.write_csv("saved.csv")',
    'print("reached", "the end")',
]
NOTEBOOK = "window.jupyterapp.shell.currentWidget"


def run_all_with(page, parameters):
    """Edit the parameters, run all, and give the text of each cell's output once nothing is left to run."""
    page.evaluate(f"text => {NOTEBOOK}.content.widgets[1].model.sharedModel.setSource(text)", parameters)
    page.evaluate("async () => { await window.jupyterapp.commands.execute('notebook:run-all-cells').catch(() => {}) }")
    page.wait_for_function(f"{NOTEBOOK}.content.widgets.every(cell => cell.model.executionState === 'idle')")
    # A cell is idle before its output arrives. Messages come in order, so one more request flushes them all.
    request = f"{NOTEBOOK}.sessionContext.session.kernel.requestExecute({{code: '', silent: true}})"
    page.evaluate(f"async () => {{ await {request}.done; await new Promise(requestAnimationFrame) }}")
    return page.evaluate(f"{NOTEBOOK}.content.widgets.map(cell => cell.outputArea.node.textContent)")


def contrast(cell):
    """WCAG's contrast ratio of a table cell's text, with the pointer on its row."""
    cell.hover()
    colours = cell.evaluate("cell => [getComputedStyle(cell).color, getComputedStyle(cell.parentNode).backgroundColor]")
    luminances = []
    for colour in colours:
        red, green, blue = ((int(part) / 255) ** 2.2 for part in re.findall(r"\d+", colour)[:3])
        luminances.append(0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05)
    return max(luminances) / min(luminances)


@pytest.mark.browser
def test_a_notebook_reads_well_and_shows_nothing_stale(jupyterlab, write, tmp_path):
    strata = [NAME, "other"]
    write("mine.csv", "case_id,stratum,score\n" + "".join(f"{n},{strata[n % 2]},{n % 3 % 2}\n" for n in range(40)))
    write("broken.csv", "nothing,useful\n1,2\n")
    page = jupyterlab(*CELLS)
    page.locator(".jp-OutputArea", has_text="reached the end").wait_for()
    assert "weight" in page.locator(".jp-Cell").nth(4).locator(".gk p").inner_text()

    cell = page.locator(".gk td", has_text=NAME)
    assert contrast(cell) > 7
    page.evaluate("window.jupyterapp.commands.execute('apputils:change-theme', {theme: 'JupyterLab Dark'})")
    page.locator("body[data-jp-theme-light=false]").wait_for(state="attached")
    page.locator("#jupyterlab-splash").wait_for(state="detached")
    assert contrast(cell) > 7
    assert (cell.inner_text(), page.locator(".gk mjx-container").count()) == (NAME, 0)
    assert (page.locator("figure svg:visible").count(), page.locator("figure img:visible").count()) == (1, 0)
    page.screenshot(path=tmp_path / "dark.png")
    executed = nbformat.from_dict(page.evaluate(f"{NOTEBOOK}.model.toJSON()"))

    saved = write("saved.csv", "mine")
    for old, new, place, said in [
        ('"mine.csv"', '"mien.csv"', 2, str(tmp_path.resolve())),
        ('"mine.csv"', '"broken.csv"', 2, "GoldkitError"),
        ('"mine.csv"', "mine.csv", 1, "NameError"),
        ("0.95", "95", 3, "confidence"),
    ]:
        outputs = run_all_with(page, PARAMETERS.replace(old, new))
        assert said in outputs[place]
        assert not any(outputs[place + 1 :])
        assert saved.read_bytes() == b"mine"
    assert "reached the end" in run_all_with(page, PARAMETERS)[-1]

    for each in executed.cells:
        each.metadata.pop("trusted", None)
    nbformat.write(executed, tmp_path / "colleague.ipynb")
    page.evaluate("() => { window.jupyterapp.commands.execute('docmanager:open', {path: 'colleague.ipynb'}) }")
    image = page.locator("figure img:visible")
    image.wait_for()
    page.screenshot(path=tmp_path / "untrusted.png")
    assert image.evaluate("image => image.decode().then(() => image.naturalWidth)") > 500
    assert page.locator("figure:visible").inner_text().strip() == ""


def drawn(page):
    """The charts on show, as pictures that the theme can colour and as plain images."""
    return page.locator("figure svg:visible").count(), page.locator("figure img:visible").count()


def edit(page, old, new):
    """Change the first cell that holds some text, and give its place."""
    script = """([old, text]) => {
        const cells = window.jupyterapp.shell.currentWidget.content.widgets.map(cell => cell.model.sharedModel)
        const place = cells.findIndex(cell => cell.getSource().includes(old))
        cells[place].setSource(cells[place].getSource().replace(old, text))
        return place
    }"""
    return page.evaluate(script, [old, new])


def finish(page, command):
    page.evaluate("async name => { await window.jupyterapp.commands.execute(name).catch(() => {}) }", command)


@pytest.mark.browser
def test_any_chart_is_drawn_offline_in_a_fresh_notebook(jupyterlab, tmp_path):
    chart = "alt.Chart({'values': [{'x': 1}, {'x': 2}]}).mark_point().encode(x='x:Q').interactive()"
    page = jupyterlab(f"import altair as alt\n{chart}")
    page.locator("figure svg:visible").wait_for()
    page.screenshot(path=tmp_path / "light.png")
    page.evaluate("window.jupyterapp.commands.execute('apputils:change-theme', {theme: 'JupyterLab Dark'})")
    page.locator("body[data-jp-theme-light=false]").wait_for(state="attached")
    page.locator("#jupyterlab-splash").wait_for(state="detached")
    page.screenshot(path=tmp_path / "dark.png")
    assert "invert" in page.locator("figure svg:visible").evaluate("svg => getComputedStyle(svg).filter")
    assert drawn(page) == (1, 0)

    executed = nbformat.from_dict(page.evaluate(f"{NOTEBOOK}.model.toJSON()"))
    executed.cells[0].metadata.pop("trusted", None)
    nbformat.write(executed, tmp_path / "colleague.ipynb")
    page.evaluate("() => { window.jupyterapp.commands.execute('docmanager:open', {path: 'colleague.ipynb'}) }")
    page.locator("figure img:visible").wait_for()
    page.screenshot(path=tmp_path / "untrusted.png")
    assert (drawn(page), page.outside) == ((0, 1), [])


@pytest.mark.browser
def test_a_chart_edited_in_jupyterlab_is_on_the_page(jupyterlab, goldkit_command, tmp_path):
    page = jupyterlab(name="compare.ipynb")
    page.locator(".jp-OutputArea", has_text="Simulated example, not your data").first.wait_for(state="attached")
    place = edit(page, '"no change"), most=5', '"my own label"), most=5')
    finish(page, "notebook:run-all-cells")
    page.wait_for_function(f"{NOTEBOOK}.content.widgets.every(cell => cell.model.executionState !== 'running')")
    assert "my own label" in page.evaluate(
        f"JSON.stringify({NOTEBOOK}.content.widgets[{place}].model.toJSON().outputs)"
    )
    page.evaluate(f"{NOTEBOOK}.context.save()")
    assert goldkit_command("report", tmp_path / "compare.ipynb", "--out", tmp_path / "out").exit_code == 0
    html = (tmp_path / "out/compare.html").read_text(encoding="utf-8")
    assert (">my own label</text>" in html, html.count("Simulated example"), page.outside) == (True, 1, [])


@pytest.mark.browser
def test_the_examples_form_says_so_and_closes_when_the_parameters_change(jupyterlab, tmp_path):
    declared = 'runs: list[Path] = "example"\nconfidence: float = 0.95'
    explorer = "gk.sizing_explorer(data, baseline='assistant-2', candidate='assistant-3')"
    page = jupyterlab(CELLS[0], declared, CELLS[2], explorer)
    save = page.get_by_role("button", name="Save plan")
    save.wait_for()
    page.screenshot(path=tmp_path / "form.png")
    assert "Simulated example" in page.locator(".jp-Cell").nth(3).inner_text()
    edit(page, '"example"', '"mien.csv"')
    page.evaluate(f"{NOTEBOOK}.content.activeCellIndex = 3")
    finish(page, "notebook:run-all-above")
    save.wait_for(state="detached")

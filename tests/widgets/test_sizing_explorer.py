from importlib import import_module

import ipywidgets as widgets
import polars as pl
import pytest

import goldkit as gk


@pytest.fixture
def explore(drive, tmp_path, monkeypatch):
    """A driver of an explorer, with its sliders and text boxes by the first word of their label."""
    monkeypatch.chdir(tmp_path)

    def explore(*runs, **options):
        form = drive(gk.sizing_explorer(*runs, **options))
        form.sliders = {slider.description.split()[0]: slider for slider in form.visible(widgets.FloatSlider)}
        form.boxes = {(box.description or box.placeholder).split()[0]: box for box in form.visible(widgets.Text)}
        return form

    return explore


def test_each_slider_changes_the_plan_and_reset_restores_it(explore):
    form = explore(cases={"refunds": 40})
    assert "Add 67 cases" in form.text
    seen = [form.text]
    for name, value in {"Effect": 0.05, "Churn": 0.1, "Power": 0.9, "Repeats": 3, "Budget": 50}.items():
        form.sliders[name].value = value
        assert form.text not in seen
        seen.append(form.text)
    assert "Add 50 cases" in form.text
    assert "effect=0.05, churn=0.1, power=0.9, repeats=3, budget=50" in form.text
    assert form.boxes["Power"].value == "90%"
    form.click("Reset")
    assert (form.text, form.boxes["Power"].value, form.sliders["Power"].value) == (seen[0], "80%", 0.8)


@pytest.mark.parametrize(
    ("name", "typed", "value"),
    [
        ("Power", "70%", 0.7),
        ("Power", "70", 0.7),
        ("Power", "0.7", 0.7),
        ("Power", "45 %", 0.45),
        ("Churn", "0.5%", 0.005),
        ("Effect", "7.5 points", 0.075),
        ("Budget", "1,500", 1500),
        ("Repeats", "12", 12),
    ],
)
def test_a_typed_value_is_taken_as_typed(explore, name, typed, value):
    form = explore(cases=40)
    form.boxes[name].value = typed
    assert form.form.result.parameters[name.lower()] == value


@pytest.mark.parametrize(("name", "typed"), [("Power", "high"), ("Power", "0,700"), ("Budget", "10%"), ("Churn", "")])
def test_an_unclear_value_leaves_the_plan_as_it_was(explore, name, typed):
    form = explore(cases=40)
    plan, shown = form.form.result, form.boxes[name].value
    form.boxes[name].value = typed
    assert (form.form.result, form.boxes[name].value, "the plan is unchanged" in form.text) == (plan, shown, True)


def test_the_plan_on_show_is_saved_and_a_file_is_replaced_only_when_asked(explore, tmp_path):
    form, path = explore(cases={"=refunds": 40, "orders": 30}), tmp_path / "plan.csv"
    path.write_bytes(b"mine")
    form.sliders["Budget"].value = 30
    assert "Replace the file" not in form.buttons
    form.click("Save plan", "Save plan")
    form.click("Replace the file")
    assert path.read_bytes() == b"mine"
    path.write_bytes(b"name,cases,cases_to_add\n")
    form.click("Replace the file")
    saved = pl.read_csv(path)
    assert (saved["cases_to_add"].sum(), "'=refunds" in saved["name"]) == (30, True)


def test_an_impossible_setting_is_explained_in_place_and_saves_nothing(explore, tmp_path):
    form = explore(cases=40, score=0.3)
    form.sliders["Effect"].value = 0.5
    form.click("Save plan")
    assert ("cannot happen" in form.text, "Not saved" in form.text, list(tmp_path.iterdir())) == (True, True, [])


def test_a_batch_run_gets_no_widget(monkeypatch):
    monkeypatch.setattr(import_module("goldkit._widgets.sizing_explorer"), "in_batch", lambda: True)
    assert gk.sizing_explorer(cases=40) is None


@pytest.mark.browser
def test_a_plan_is_slid_typed_and_saved_in_jupyterlab(jupyterlab, tmp_path):
    def to_add(**options):
        return gk.sizing(cases={"refunds": 40}, **options).table["cases_to_add"][1]

    page = jupyterlab('import goldkit as gk\ngk.sizing_explorer(cases={"refunds": 40})')
    page.get_by_text("Add 67 cases").wait_for()
    page.locator(".noUi-handle").first.press("ArrowRight")
    page.get_by_text(f"Add {to_add(effect=0.11)} cases").wait_for()
    page.get_by_placeholder("Power").fill("70%")
    page.get_by_placeholder("Power").press("Enter")
    more = to_add(effect=0.11, power=0.7)
    page.get_by_text(f"Add {more} cases").wait_for()
    page.get_by_role("button", name="Save plan").click()
    page.get_by_text("Saved the plan").wait_for()
    assert pl.read_csv(tmp_path / "plan.csv")["cases_to_add"].to_list() == [more]

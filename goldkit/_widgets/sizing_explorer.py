"""Sliders on `sizing`."""

import re
from collections.abc import Callable, Mapping
from functools import partial
from html import escape
from pathlib import Path
from typing import Any, NamedTuple

import ipywidgets as widgets

from goldkit._core.runs import Runs
from goldkit._display import html
from goldkit._display.result import Result
from goldkit._display.svg import picture
from goldkit._display.views import View
from goldkit._files.publish import Kind, Output, opens_with, publish
from goldkit._files.reading import Source
from goldkit._files.spreadsheet_escape import safe_cells, safe_csv
from goldkit._findings import GoldkitError, count, quoted
from goldkit._questions.sizing import read_for_plan, sizing
from goldkit._widgets.form import Column, button, in_batch, row, said, show

_NUMBER = re.compile(r"\s*([1-9]\d{0,2}(?:,\d{3})+(?:\.\d*)?|\d+\.?\d*|\.\d+)\s*(%|points?)?\s*")
_PLAN = Kind("a plan", opens_with(r"(\w+,)+cases_to_add\b"))


class _Setting(NamedTuple):
    """One option's slider. A typed value may lie between its steps, or beyond its ends."""

    label: str
    start: float
    low: float
    high: float
    step: float
    is_share: bool = False

    def write(self, value: float) -> str:
        return f"{value * 100:.4g}%" if self.is_share else f"{value:,.10g}"

    def read(self, text: str) -> float:
        """A share may be typed as 70%, 70 or 0.7."""
        typed = _NUMBER.fullmatch(text)
        if not typed or (typed[2] and not self.is_share):
            raise GoldkitError(
                f"{self.label} cannot be {quoted(text)}, so the plan is unchanged.",
                f"Type a number, such as {self.write(self.start)}.",
            )
        value = float(typed[1].replace(",", ""))
        return value / 100 if self.is_share and (typed[2] or value >= 1) else value


def sizing_explorer(runs: "Runs | Source | None" = None, **options: Any) -> Any:
    """Sliders for effect, churn, power, repeats and budget, over a live plan that a button saves.

    Parameters
    ----------
    runs : Runs, path or frame, optional
        Results to measure from, as in `sizing`.
    **options
        Any options of `sizing`. The explorer starts from their plan.

    Returns
    -------
    ipywidgets widget or None
        Its `result` is the `Result` on show, or None while the settings are impossible. A batch run gets None in
        place of the widget.

    Notes
    -----
    A slider overrides an option only once it is moved, so churn stays as measured in each stratum until then. The
    settings that give the plan on show are printed under the answer.

    The box beside a slider takes a typed value, even one beyond the slider's ends. A share may be typed as `70%`, `70`
    or `0.7`.

    The plan for a policy, a percentage or a quantile has only the slider for power.

    "Save plan" writes the `allocation` table on show as CSV. It asks before it replaces an earlier plan.

    Examples
    --------
    >>> import goldkit as gk
    >>> explorer = gk.sizing_explorer(cases={"refunds": 40}, effect=0.1)
    >>> explorer.result.next_step
    'Add 67 cases to “refunds”.'
    """
    if in_batch():
        return None
    data = None if runs is None else read_for_plan(runs, options.get("policy"))
    return _Explorer(partial(sizing, data, **options)).widget


class _Explorer:
    """The settings that were moved, and the widgets that show them and their plan."""

    def __init__(self, plan: Callable[..., Result]) -> None:
        start = plan()
        self.plan, self.settings = plan, _settings(start)
        self.moved: dict[str, float] = {}
        self.syncing = False
        self.controls = {name: self._control(name) for name in self.settings}
        self.notice, self.shown = widgets.HTML(said("")), widgets.HTML(_page(start, {}))
        self.file = widgets.Text("plan.csv", description="File", style={"description_width": "9em"})
        self.replace = button("Replace the file", partial(self._save, replace=True), self.notice, "warning")
        self.file.observe(lambda _: show(self.replace, False), "value")
        show(self.replace, False)
        actions = [button("Save plan", self._save, self.notice), button("Reset", self._reset, self.notice)]
        sliders = row(*(widgets.HBox(pair) for pair in self.controls.values()))
        self.widget = Column([sliders, row(self.file, *actions, self.replace), self.notice, self.shown])
        self.widget.result = start

    def _control(self, name: str) -> tuple[Any, Any]:
        """A slider's own readout takes 70% for 70 and 1,000 for 1, so a text box stands in for it."""
        setting = self.settings[name]
        slider = widgets.FloatSlider(
            setting.start,
            min=min(setting.low, setting.start),
            max=max(setting.high, setting.start),
            step=setting.step,
            description=setting.label,
            readout=False,
            continuous_update=False,
            style={"description_width": "9em"},
            layout={"width": "22em"},
        )
        box = widgets.Text(
            setting.write(setting.start), placeholder=setting.label, continuous_update=False, layout={"width": "6em"}
        )
        for control in (slider, box):
            control.observe(lambda change: self._change(name, change.new), "value")
        return slider, box

    def _change(self, name: str, given: float | str) -> None:
        if self.syncing:
            return
        setting = self.settings[name]
        try:
            value = setting.read(given) if isinstance(given, str) else given
        except GoldkitError as error:
            self._sync()
            self.notice.value = said(f"{error.message} {error.remedy}", alert=True)
            return
        value = float(f"{value:.10g}")
        self.moved[name] = int(value) if value.is_integer() else value
        if setting.write(value) == setting.write(setting.start):
            del self.moved[name]
        self._redraw()

    def _reset(self) -> None:
        self.moved.clear()
        self._redraw()

    def _sync(self) -> None:
        self.syncing = True
        for name, (slider, box) in self.controls.items():
            value = self.moved.get(name, self.settings[name].start)
            slider.value, box.value = value, self.settings[name].write(value)
        self.syncing = False

    def _redraw(self) -> None:
        self.notice.value, self.widget.result = said(""), None
        show(self.replace, False)
        moved: dict[str, float | None] = {**self.moved}
        if moved.get("budget") == 0:
            moved["budget"] = None
        try:
            self.widget.result = self.plan(**moved)
            self.shown.value = _page(self.widget.result, moved)
            if "repeats" in self.settings and "repeats" not in moved:
                # With a budget, the plan chooses the repeats.
                planned = self.widget.result.table["repeats"][0]
                self.settings["repeats"] = self.settings["repeats"]._replace(start=planned)
        except GoldkitError as error:
            self.shown.value = said(f"{error.message} {error.remedy}", alert=True)
        self._sync()

    def _save(self, replace: bool = False) -> None:
        if self.widget.result is None:
            raise GoldkitError("These settings give no plan.", "Change them, or press Reset.")
        path = Path(self.file.value.strip()).expanduser()
        if path.suffix.lower() != ".csv":
            raise GoldkitError(f"{quoted(self.file.value)} is not the name of a CSV file.", "End it with .csv.")
        if path.exists() and not replace:
            show(self.replace, True)
            raise GoldkitError(f"{path.absolute()} exists.", "Type another name, or press “Replace the file”.")
        allocation = self.widget.result.tables["allocation"]
        publish({path: Output(_PLAN, safe_csv(safe_cells(allocation)))})
        show(self.replace, False)
        added = count(allocation["cases_to_add"].sum(), "case")
        self.notice.value = said(f"Saved the plan to add {added} as {path.absolute()}.")


def _settings(start: Result) -> dict[str, _Setting]:
    asked: Mapping[str, Any] = start.parameters
    whole, power = start.table.row(0, named=True), _Setting("Power", asked["power"], 0.5, 0.99, 0.01, is_share=True)
    if "rule" in whole:
        return {"power": power}
    goal = asked["goal"]
    target = asked[goal]
    if goal == "min_rate":
        settings = {goal: _Setting("Minimum rate", target, 0.5, 0.99, 0.01, is_share=True)}
    elif start.measure.is_rate:
        settings = {goal: _Setting(goal.capitalize(), target, 0.01, 0.5, 0.01, is_share=True)}
    else:
        settings = {goal: _Setting(goal.capitalize(), target, target / 10, target * 5, target / 10)}
    if whole["churn"] is not None:
        settings["churn"] = _Setting("Churn", whole["churn"], 0.0, 0.4, 0.01, is_share=True)
    settings["power"] = power
    settings["repeats"] = _Setting("Repeats", whole["repeats"], 1, 10, 1)
    most = max(2 * float(start.tables["allocation"]["cost"].sum()), 100.0)
    step = 10.0 ** max(len(f"{most:.0f}") - 3, 0)
    settings["budget"] = _Setting("Budget (0: no limit)", asked.get("budget", 0.0), 0.0, most, step)
    return settings


def _page(result: Result, moved: Mapping[str, object]) -> str:
    main = result._main_view()
    answer = html.answer(result.headline, result.next_step, result.findings)
    settings = ", ".join(f"{name}={value}" for name, value in moved.items())
    keep = f"<p>To get this plan again, set <code>{escape(settings)}</code>.</p>" if moved else ""
    return f"{answer}{keep}{picture(main.chart)}{html.view(View(table=main.table))}"

"""A form for labelling a sheet, one case at a time."""

from functools import partial
from pathlib import Path
from typing import Any

import ipywidgets as widgets

from goldkit._display.cards import laid_out
from goldkit._files.names import names
from goldkit._files.reading import PathName
from goldkit._files.table import fold
from goldkit._findings import GoldkitError, listing, one_of, quoted
from goldkit._govern.sheet_file import ChangedElsewhere, Edit, Sheet, load_sheet, save
from goldkit._read.sheet import NOTE, TEXTS
from goldkit._widgets import form
from goldkit._widgets.form import in_batch

Row = dict[str, Any]


def labeller(sheet: PathName, *, rater: str | None = None) -> Any:
    """A JupyterLab form for one person's rows of a sheet that `label_sheet` wrote.

    It shows one output, or a pair side by side, with what was expected and all its criteria, and no judge's verdict or
    other rater's label. Each label and note is saved to the sheet at once, and the form opens at the first case that
    lacks a label. docs/labelling.md shows it in use.

    Parameters
    ----------
    sheet : path
        The `.csv` or `.xlsx` sheet.
    rater : str, optional
        The rater's name in the sheet. It may be left out when the sheet has only one.

    Returns
    -------
    widget or None
        The form, which shows itself as the last line of a cell. Under papermill or nbval it is None.

    Notes
    -----
    After one click in the form, the number keys give labels and Backspace goes back. A grade's key is its own number,
    and 0 stands for 10 on a scale from 1. Enter or Escape leaves the note box, whose text goes in the sheet's `note`
    column. The last page leads back to skipped cases. The system is named only when the sheet has no outputs.

    If you have two forms open, the second tells you before it replaces a label from the first. Saving keeps the file's
    permissions and a workbook's other worksheets.

    Examples
    --------
    >>> import tempfile
    >>> import goldkit as gk
    >>> import polars as pl
    >>> judged = pl.DataFrame({"case_id": ["a", "b"], "output": ["Paris", "Lyon"], "judge": [1, 0]})
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     rows = gk.label_sheet(judged, size=2, raters=["first"], out=f"{folder}/sheet.csv")
    ...     form = gk.labeller(f"{folder}/sheet.csv", rater="first")
    """
    return None if in_batch() else _Labeller(Path(sheet).expanduser().absolute(), rater).widget


class _Labeller:
    """A screen is one output, or pair, with a row for each criterion. One past the last is the closing page.

    `place` is the screen on show, and `cursor` the row of it that a number key labels.
    """

    note: Any
    saved_note: str

    def __init__(self, path: Path, rater: str | None) -> None:
        sheet = load_sheet(path)
        self.path, self.rater = path, _rater(names(sheet.rows["rater"]), rater, path.name)
        self.choices, self.holds_outputs = sheet.choices, sheet.holds_outputs
        own = sheet.rows.filter(rater=self.rater)
        self.screens = [rows.to_dicts() for rows in own.partition_by("case_id", "system", "order", *TEXTS)]
        self.place, self.cursor = self._unfinished(0), 0
        self.trail: list[int] = []

        self.title, self.text, self.notice = widgets.HTML(), widgets.HTML(), widgets.HTML(form.said(""))
        self.button = partial(form.button, notice=self.notice)
        self.controls = widgets.VBox()
        self.keyboard = form.Keyboard(self._press, self.notice)
        # The controls stand above the text, so that they stay under the pointer from case to case.
        self.widget = form.form(self.title, self.controls, self.notice, self.text, keyboard=self.keyboard)
        self._draw()

    @property
    def rows(self) -> list[Row]:
        return self.screens[self.place] if self.place < len(self.screens) else []

    def _offered(self, row: Row) -> list[str]:
        return self.choices.get(row["criterion"], [])

    def _unfinished(self, start: int) -> int:
        total = len(self.screens)
        return next((place for place in range(start, total) if not _is_done(self.screens[place])), total)

    def _save(self, *edits: Edit) -> None:
        """Save some labels, and the note if it has changed."""
        if self.rows and self.note.value != self.saved_note:
            edits = (*edits, Edit(_noted(self.rows), NOTE, self.note.value.strip() or None))
        if not edits:
            return
        try:
            self._take(save(self.path, edits))
        except ChangedElsewhere:
            self._take(load_sheet(self.path))
            raise
        self.saved_note = self.note.value

    def _take(self, sheet: Sheet) -> None:
        """Take the file's labels and notes, so that what another form has labelled is not asked again."""
        stored = {_key(row): row for row in sheet.rows.filter(rater=self.rater).to_dicts()}
        self.screens = [[stored.get(_key(row), row) for row in screen] for screen in self.screens]
        self._mark()

    def _label(self, number: int, label: str) -> None:
        if not label:
            raise GoldkitError("The box is empty.", "Type an answer, or skip this case.")
        row, rows = self.rows[number], len(self.rows)
        # Someone who came back to mend one criterion may want to mend another.
        is_revisit = rows > 1 and _is_done(self.rows)
        self._save(Edit(row, "label", label))
        criterion = f" on {row['criterion']}" if rows > 1 else ""
        self.notice.value = form.said(f"Saved {quoted(label)} for case {quoted(row['case_id'])}{criterion}.")
        if _is_done(self.rows) and not is_revisit:
            self._go(self._unfinished(self.place))
        else:
            self._move_cursor(number + 1)

    def _move_cursor(self, start: int) -> None:
        """To the next row that has no label or, if all have one, to the next row."""
        onward = [(start + step) % len(self.rows) for step in range(len(self.rows))]
        self.cursor = min(onward, key=lambda number: self.rows[number]["label"] is not None, default=0)
        self._mark()

    def _press(self, key: str) -> None:
        if key == "Backspace" and self.cursor:
            self.cursor -= 1
            self._mark()
        elif key == "Backspace":
            self._back()
        elif self.rows and (label := _keys(self._offered(self.rows[self.cursor])).get(key)):
            self._label(self.cursor, label)

    def _save_note(self) -> None:
        self._save()
        self.notice.value = form.said(f"Saved the note on case {quoted(self.rows[0]['case_id'])}.")

    def _clear(self) -> None:
        self._save(*(Edit(row, "label", None) for row in self.rows))
        self.notice.value = form.said(f"Cleared what you gave case {quoted(self.rows[0]['case_id'])}.")
        self._draw()

    def _skip(self) -> None:
        self._save()
        self._go(self.place + 1 if self.rows else self._unfinished(0))

    def _go(self, place: int) -> None:
        self.trail.append(self.place)
        self.place = place
        self._draw()

    def _back(self) -> None:
        self._save()
        self.place = self.trail.pop() if self.trail else max(self.place - 1, 0)
        self._draw()

    def _draw(self) -> None:
        """Show a screen, with controls of its own, so that a late click or key for the last one does nothing."""
        rows = self.rows
        self.lines = [self._line(number, row) for number, row in enumerate(rows)]
        self.back, self.skip = self.button("Back", self._back), self.button("Skip", self._skip)
        self.clear = self.button("Clear labels" if len(rows) > 1 else "Clear label", self._clear)
        self.saved_note = (_noted(rows)[NOTE] or "") if rows else ""
        self.note = form.text_box(self.saved_note, "A note, if any, before you label", self._save_note, self.notice)
        for control in (self.clear, self.note):
            form.show(control, rows)
        self.text.value = _page(rows[0], self.holds_outputs) if rows else ""
        hint = widgets.HTML(form.said(self._hint()))
        form.replace(self.controls, *self.lines, form.row(self.back, self.skip, self.clear, self.note), hint)
        self.keyboard.screen += 1
        self._move_cursor(0)

    def _line(self, number: int, row: Row) -> Any:
        """One criterion's buttons, or its box for a typed answer."""
        controls = [self.button(word, partial(self._label, number, word)) for word in self._offered(row)]
        keys = {word: key for key, word in _keys(self._offered(row)).items() if key != word}
        for control in controls:
            control.add_class("gk-choice")
            if control.description in keys:
                control.add_class("gk-keyed").tooltip = keys[control.description]
        if not controls:
            # Sent whole when the box is left, so that a click cannot overtake the last keystrokes.
            box = widgets.Textarea(row["label"] or "", placeholder="Your answer or score", continuous_update=False)
            controls = [box, self.button("Save", lambda: self._label(number, box.value.strip()), style="primary")]
        if len(self.rows) == 1:
            return form.row(*controls)
        name = widgets.HTML(form.name(row["criterion"] or ""), layout={"width": "16em"})
        return form.row(name, *controls).add_class("gk-criterion")

    def _hint(self) -> str:
        if not any(map(self._offered, self.rows)):
            return ""
        ask = "Choose the better output. " if self.rows[0]["order"] else ""
        where = " for the shaded criterion" if len(self.rows) > 1 else ""
        return f"{ask}After a click in this form, a number key gives that label{where}, and Backspace goes back."

    def _mark(self) -> None:
        """Bring the heading and the controls up to date with the labels."""
        rows, total = self.rows, len(self.screens)
        left = total - sum(map(_is_done, self.screens))
        progress = f"Rater {quoted(self.rater)} has labelled {total - left:,} of {total:,} in {self.path.name}."
        if rows:
            criterion = f", on {rows[0]['criterion']}" if len(rows) == 1 and rows[0]["criterion"] else ""
            heading = f"{self.place + 1:,} of {total:,}: case {rows[0]['case_id']}{criterion}"
            self.title.value = form.title(heading, f"{progress} {_state(rows)}")
            self.skip.description = "Next" if _is_done(rows) else "Skip"
        else:
            self.title.value = form.title(f"{left:,} skipped" if left else "All done", progress)
            self.skip.description = "Go to skipped"
        for number, (row, line) in enumerate(zip(rows, self.lines, strict=True)):
            (line.add_class if number == self.cursor else line.remove_class)("gk-current")
            for control in line.children:
                if isinstance(control, widgets.Button) and self._offered(row):
                    is_chosen = fold(control.description) == fold(row["label"] or "")
                    control.icon, control.button_style = ("check", "primary") if is_chosen else ("", "")
        self.back.disabled = not (self.trail or self.place)
        self.clear.disabled = all(row["label"] is None for row in rows)
        form.show(self.skip, rows or left)


def _key(row: Row) -> tuple[str | None, ...]:
    return row["case_id"], row["system"], row["criterion"], row["order"]


def _is_done(rows: list[Row]) -> bool:
    return all(row["label"] is not None for row in rows)


def _noted(rows: list[Row]) -> Row:
    """The row that holds a screen's note."""
    return next((row for row in rows if row[NOTE]), rows[0])


def _keys(offered: list[str]) -> dict[str, str]:
    """A grade's key is its own number, with 0 for 10 where it is free. Other labels are counted from 1."""
    if not all(word.removeprefix("-").isdecimal() for word in offered):
        return dict(zip("1234567890", offered, strict=False))
    keys = {word: word for word in offered if len(word) == 1}
    return {"0": "10"} | keys if "10" in offered else keys


def _state(rows: list[Row]) -> str:
    labels = [row["label"] for row in rows if row["label"] is not None]
    if len(rows) > 1:
        return f"This one has a label on {len(labels)} of its {len(rows)} criteria."
    return f"Your label here: {quoted(labels[0])}." if labels else "This one has no label yet."


def _page(row: Row, holds_outputs: bool) -> str:
    """The system is named only where the rater needs it to find the output, since its name could sway them."""
    case = {"Input": laid_out(row["input"] or ""), "Expected": row["expected"]}
    if row["first"] or row["second"] or row["order"]:
        pair = {"First": _or_empty(row["first"]), "Second": _or_empty(row["second"])}
        return form.passages(case) + form.side_by_side(pair)
    if holds_outputs:
        return form.passages(case | {"Output": _or_empty(row["output"])})
    lacking = None if row["input"] else "The sheet has none. Look the case up by its id."
    return form.passages(case | {"System": row["system"], "Text": lacking})


def _or_empty(output: object) -> object:
    return "(empty)" if output is None or not str(output).strip() else output


def _rater(known: list[str], asked: str | None, file: str) -> str:
    if asked is None and len(known) != 1:
        raise GoldkitError(f"{file} has rows for {listing(known, 30)}.", "Say who you are with rater=.")
    name = next((name for name in known if asked is None or fold(name) == fold(asked)), str(asked))
    one_of("rater", name, known)
    return name

"""The parts that forms share. Users' text goes through `html.escape`, and never into a label that renders LaTeX."""

import json
from collections.abc import Callable, Mapping
from functools import partial
from html import escape
from pathlib import Path
from typing import Any

import anywidget
import ipywidgets as widgets
import traitlets

from goldkit._display.notebook import kernel_shell
from goldkit._findings import GoldkitError

# Colours are inherited or see-through, so that a dark theme works too.
_TEXT = "line-height:1.45;overflow-wrap:anywhere;white-space:pre-wrap;margin:0"
_BOX = f"{_TEXT};font-size:1.1em;max-height:24em;overflow:auto;padding:.5em .7em;background:#8882;border-radius:4px"


def in_batch() -> bool:
    """Whether papermill or nbval is running this cell. Widgets can hang there, so none may be created.

    A front end with a person behind it offers keyboard input with each request to run a cell; batch runners do not.
    """
    shell = kernel_shell()
    return shell is not None and not shell.kernel.get_parent()["content"].get("allow_stdin", False)


class Keyboard(anywidget.AnyWidget):
    """An unseen part of a form, which passes on its key presses and drops the second click of a double click.

    A key counts only for the `screen` that the browser was showing when it was pressed.
    """

    _esm = Path(__file__).with_name("keyboard.js").read_text(encoding="utf-8")
    _css = Path(__file__).with_name("form.css").read_text(encoding="utf-8")
    screen = traitlets.Int(0).tag(sync=True)

    def __init__(self, press: Callable[[str], None] | None = None, notice: Any = None) -> None:
        super().__init__()

        def receive(_: object, message: dict[str, Any], buffers: object) -> None:
            if press is not None and message.get("screen") == self.screen:
                _attempt(self, partial(press, message["key"]), notice)

        self.on_msg(receive)


class Column(widgets.VBox):  # type: ignore[misc]
    """Widgets in a column. A notebook stores its `repr`, and shows that when it is opened without its kernel."""

    def __repr__(self) -> str:
        return "An interactive goldkit form. Run this cell in JupyterLab to use it."


def form(*parts: Any, keyboard: Keyboard) -> Any:
    """Widgets in a column of readable width."""
    return Column([*parts, keyboard], layout={"max_width": "66em"}).add_class("gk-form")


def row(*parts: Any) -> Any:
    """Widgets side by side, wrapping on a narrow screen."""
    return widgets.HBox(parts, layout={"flex_flow": "row wrap"})


def _attempt(control: Any, action: Callable[[], None], notice: Any) -> None:
    """Act for a control that is still open. A refusal goes in `notice`, since a notebook hides a click's errors."""
    if control.comm is None:
        return
    notice.value = said("")
    try:
        action()
    except GoldkitError as error:
        notice.value = said(f"Not saved. {error.message} {error.remedy}", alert=True)


def button(text: str, action: Callable[[], None], notice: Any, style: str = "") -> Any:
    """A button that does nothing once it has been replaced."""
    made = widgets.Button(description=text, button_style=style, layout={"width": "auto", "min_width": "6em"})
    made.on_click(lambda _: _attempt(made, action, notice))
    return made


def text_box(text: str, placeholder: str, action: Callable[[], None], notice: Any) -> Any:
    """A line of text that acts when it is left."""
    made = widgets.Text(text, placeholder=placeholder, continuous_update=False, layout={"flex": "1 1 16em"})
    made.observe(lambda _: _attempt(made, action, notice), "value")
    return made


def replace(box: Any, *parts: Any) -> None:
    """Give a box new parts, and close the old ones."""
    old, box.children = box.children, parts
    for part in old:
        _close(part)


def _close(widget: Any) -> None:
    for part in getattr(widget, "children", ()):
        _close(part)
    widget.close()
    widget.layout.close()
    if hasattr(widget, "style"):
        widget.style.close()


def show(widget: Any, visible: object) -> None:
    widget.layout.display = None if visible else "none"


def said(message: str, *, alert: bool = False) -> str:
    """A line on what just happened. It keeps its height when empty, so that nothing below it jumps."""
    look = "border-left:4px solid #d9534f;padding-left:.6em;font-weight:600" if alert else "opacity:.8"
    return f'<p role="{"alert" if alert else "status"}" style="{_TEXT};min-height:1.45em;{look}">{_safe(message)}</p>'


def title(text: str, detail: str) -> str:
    return f'<p style="{_TEXT}"><strong style="font-size:1.25em">{_safe(text)}</strong>\n{_safe(detail)}</p>'


def name(text: str) -> str:
    return f'<p dir="auto" style="{_TEXT};font-weight:600">{_safe(text)}</p>'


def side_by_side(fields: Mapping[str, object]) -> str:
    """`passages` in columns of equal width, so that neither draws the eye."""
    columns = "".join(f"<div>{passages({name: value})}</div>" for name, value in fields.items())
    grid = "display:grid;grid-template-columns:repeat(auto-fit,minmax(14em,1fr));gap:0 1em"
    return f'<div style="{grid}">{columns}</div>'


def passages(fields: Mapping[str, object]) -> str:
    """Each field that has a value, in a box under its name. Anything but text is shown as JSON."""
    return "".join(
        f'<p style="{_TEXT};margin-top:.6em;font-weight:600">{_safe(name)}</p>'
        f'<div dir="auto" tabindex="0" style="{_BOX}">{_safe(value)}</div>'
        for name, value in fields.items()
        if value not in (None, "")
    )


def _safe(value: object) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=2)
    # JSON can hold half a surrogate pair, which could not be sent to the browser.
    return escape(text.encode(errors="backslashreplace").decode())

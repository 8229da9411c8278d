"""Saying that something rests on the simulated example, wherever a notebook or a page shows it."""

import hashlib
from collections.abc import Iterable
from functools import cache
from typing import Any

from goldkit._display.notebook import display_aside
from goldkit._reports.catalog import EXAMPLE

_SAID = "Simulated example, not your data."
# A page says it once, at its top, and leaves this out. Its colour suits a light theme and a dark one.
MARK = f'<p style="margin:.2em 0;padding-left:.5em;border-left:3px solid #c90;font-size:.875em">{_SAID}</p>'


def is_simulated(hashes: Iterable[str | None]) -> bool:
    """Whether any input is a file of the example. It is known by content, so that a copy of it is too."""
    return not _example_hashes().isdisjoint(hashes)


class Marker:
    """Marks the example's outputs in a notebook, where they stay on show after the parameters have changed."""

    def __init__(self, shell: Any) -> None:
        self.namespace = shell.user_ns
        self.forms: list[Any] = []
        html = shell.display_formatter.formatters["text/html"]
        for home, name in (("_display.result", "Result"), ("_files.summary", "Summarised")):
            html.for_type(f"goldkit.{home}.{name}", lambda shown: _marked(shown, shown))
        # A section does not know its inputs, and is drawn from the notebook's answer.
        for home, name in (("_display.views", "View"), ("_display.html", "Fragment")):
            html.for_type(f"goldkit.{home}.{name}", lambda shown: _marked(shown, self.namespace.get("result")))
        html.for_type("goldkit._widgets.form.Column", self._mark_form)

    def _mark_form(self, form: Any) -> None:
        if _rests_on_example(getattr(form, "result", None)):
            self.forms.append(form)
            display_aside(MARK, _SAID)

    def close_forms(self) -> None:
        """So that the example's plan cannot be saved in the belief that it is the user's."""
        while self.forms:
            self.forms.pop().close()


def _marked(shown: Any, source: object) -> str:
    return (MARK if _rests_on_example(source) else "") + str(shown._repr_html_())


def _rests_on_example(source: object) -> bool:
    return is_simulated(getattr(origin, "sha256", None) for origin in getattr(source, "inputs", ()))


@cache
def _example_hashes() -> set[str]:
    return {hashlib.sha256(path.read_bytes()).hexdigest() for path in EXAMPLE.rglob("*") if path.is_file()}

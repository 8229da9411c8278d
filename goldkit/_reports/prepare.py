"""`prepare`: the first call of every notebook."""

import re
from copy import deepcopy
from pathlib import Path
from typing import Any, NamedTuple

from goldkit._display.notebook import draw_offline, kernel_shell
from goldkit._files.reading import read_toml
from goldkit._findings import GoldkitError
from goldkit._reports.catalog import EXAMPLE_PLAN, notebook_path, report_names
from goldkit._reports.declaration import EXAMPLE, Parameter, cell_parameters, declaration
from goldkit._reports.history import refuse_misspelt, refuse_unknown_injected, set_in
from goldkit._reports.parameters import checked, on_example
from goldkit._reports.stale import watch_cells

_ANNOTATED = re.compile(r"^\w+ *: *\w.*=", re.MULTILINE)
_LAST_CALL = "_goldkit_prepared"


class _Call(NamedTuple):
    """What a call of `prepare` was given and what it left, with the number of cells that had then run."""

    given: dict[str, Any]
    left: dict[str, Any]
    cells: int


def prepare(report: str, namespace: dict[str, Any]) -> None:
    """Check a notebook's parameters, in place. If none names your own data, fill in the example's.

    Call it in the cell after the parameters. Each value is converted to its annotated type, and each `Path` must exist
    and is left as text. A `Path` whose default is `"example"` gets the simulated example's file of that name: `runs`,
    `ratings`, `dataset`, `traffic`, `sheet` or `against`. Your data is never mixed with the example's.

    Parameters
    ----------
    report : str
        The report whose notebook this is, or is a copy of. In a notebook of your own, its file's name.
    namespace : dict
        The notebook's `globals()`.

    Returns
    -------
    None
        The values are changed in `namespace`.

    Raises
    ------
    GoldkitError
        If a value does not fit its type, a file is missing, a name is nearly a parameter's, or the parameters cell
        ended in an error.

    Notes
    -----
    You may set a parameter in a later cell and call this again. What the example had filled in is then taken back.
    Each answer and section that rests on the example says so, and a form on it is closed.

    From this call on, a failed cell leaves nothing stale for the cells below it. If the cell sets the parameters or
    `data`, both `data` and `result` are forgotten. If it sets `result`, that is forgotten. To keep an answer while you
    try other parameters, give it another name.

    Examples
    --------
    >>> import goldkit as gk
    >>> values = {"confidence": "0.9"}
    >>> gk.prepare("compare", values)
    This runs on the simulated example. Name your own files in the parameters cell.
    >>> values["confidence"], values["candidate"]
    (0.9, 'assistant-3')
    """
    history = namespace.get("In", [])
    declared = _declared(str(report), history)
    shell = kernel_shell()
    if shell is not None and shell.user_ns is namespace:
        watch_cells(shell, list(declared))
    draw_offline()
    typed = {name: p for name, p in declared.items() if p.type is not Any}
    refuse_unknown_injected(history, declared)
    refuse_misspelt(history, [name for name, p in declared.items() if p.is_annotated], namespace)
    if last := namespace.pop(_LAST_CALL, None):
        _take_back(last, history, namespace)
    given = {name: namespace.get(name, p.default) for name, p in typed.items()}
    values = checked(typed, given)
    if on_example(typed, values):
        values |= _example_values(report, typed, values)
        print("This runs on the simulated example. Name your own files in the parameters cell.")
    namespace.update(values)
    namespace[_LAST_CALL] = _Call(given, deepcopy(values), len(history))


def _take_back(last: _Call, history: list[str], namespace: dict[str, Any]) -> None:
    """Undo what the last call filled in, and what the rest of its cell derived, unless the user has set it since."""
    chosen = {name for cell in history[last.cells :] for name in set_in(cell.partition("prepare(")[0])}
    derived = set_in(history[last.cells - 1]) if last.cells else set()
    for name, given in last.given.items():
        now, left = namespace.get(name), last.left[name]
        is_untouched = type(now) is type(left) and now == left
        if name not in chosen and (is_untouched or name in derived):
            namespace[name] = given


def _declared(report: str, history: list[str]) -> dict[str, Parameter]:
    """A kernel does not know its notebook's file. Where that is not at hand, the cells that have run declare."""
    if report in report_names():
        return declaration(notebook_path(report)).parameters
    own = Path(report if report.lower().endswith(".ipynb") else f"{report}.ipynb")
    if own.is_file():
        return declaration(own).parameters
    if not history:
        return declaration(notebook_path(report)).parameters
    for cell in reversed(history[:-1]):
        if _ANNOTATED.search(cell):
            try:
                return cell_parameters(cell)
            except SyntaxError:
                raise GoldkitError("The parameters cell cannot be read.", "Keep it to plain assignments.") from None
    return {}


def _example_values(report: str, declared: dict[str, Parameter], values: dict[str, Any]) -> dict[str, Any]:
    """What the example's plan gives the parameters that are still unset."""
    plan = read_toml(EXAMPLE_PLAN)
    entries = {entry["report"]: entry for entry in plan["reports"]}
    unset = [name for name, p in declared.items() if values[name] == p.default and p.default in (None, EXAMPLE)]
    wanted = [name for name in unset if values[name] == EXAMPLE and declared[name].is_path]
    if report in entries:
        planned = plan["defaults"] | entries[report]
    else:
        files = {name: value for entry in entries.values() for name, value in entry.items()} | plan["defaults"]
        if lacking := [name for name in wanted if name not in files]:
            raise GoldkitError(f"The example has no file for {lacking[0]}.", "Name your own files in the parameters.")
        planned = {name: files[name] for name in wanted}
    example = {name: value for name, value in planned.items() if name in unset}
    return dict.fromkeys(wanted) | checked(declared, example, EXAMPLE_PLAN.parent)

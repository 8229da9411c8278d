"""What the cells that a kernel has run say about a notebook's parameters."""

import ast
import re
from collections.abc import Collection, Mapping, Sequence
from difflib import get_close_matches

from goldkit._findings import GoldkitError, one_of, quoted

_ASSIGNED = re.compile(r"^(\w+) *[:=](?!=)", re.MULTILINE)
_INJECTED = "# Parameters\n"
# Near enough for two letters swapped in four, and too far for `dataset_name` beside `dataset`.
_NEAR = 0.75


def assigned(cell: str) -> list[str]:
    """The names that a cell assigns at the start of a line. It need not be valid Python."""
    return _ASSIGNED.findall(cell)


def set_in(cell: str) -> set[str]:
    """The names that a cell sets in any way."""
    try:
        nodes = ast.walk(ast.parse(cell))
    except SyntaxError:
        return set(assigned(cell))
    return {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}


def is_parameters_cell(cell: str, parameters: Collection[str]) -> bool:
    return 2 * len(set(assigned(cell)).intersection(parameters)) > len(parameters)


def refuse_unknown_injected(history: Sequence[str], declared: Collection[str]) -> None:
    """Plain papermill only warns of an unknown parameter, and then runs on the default."""
    for place, cell in enumerate(history):
        if cell.startswith(_INJECTED):
            known = dict.fromkeys([*declared, *assigned("\n".join(history[:place]))])
            for name in assigned(cell):
                if not name.startswith("PAPERMILL_"):
                    one_of("parameter", name, known)


def refuse_misspelt(history: Sequence[str], parameters: Collection[str], namespace: Mapping[str, object]) -> None:
    """Refuse a setting that is nearly a parameter's name, from the last parameters cell on: nothing would read it.

    A name with a type of its own is meant, unless it stands in the place of the parameter that it is like.
    """
    starts = [place for place, cell in enumerate(history) if is_parameters_cell(cell, parameters)]
    start = starts[-1] if starts else -1
    meant: set[str] = set()
    for place, cell in enumerate(history):
        if place < start or (cell.startswith(_INJECTED) and place != start):
            continue
        for name, has_type in _settings(cell, is_parameters=place == start).items():
            near = get_close_matches(name.lower(), list(parameters), n=1, cutoff=_NEAR)
            if name in parameters or name in meant or name not in namespace or not near:
                continue
            if has_type and (place != start or near[0] in assigned(cell)):
                meant.add(name)
            elif place == start or not any({name, near[0]} & set_in(later) for later in history[place + 1 : -1]):
                raise GoldkitError(
                    f"{quoted(name)} is not a parameter, so it would change nothing.",
                    f"Did you mean {quoted(near[0])}? If it is a name of your own, give it a type: {name}: str = …",
                )


def _settings(cell: str, *, is_parameters: bool) -> dict[str, bool]:
    """Each name that a cell of settings sets, and whether it has a type. A cell that does other work has none."""
    try:
        statements = ast.parse(cell).body
    except SyntaxError:
        return {}
    found = {}
    for statement in statements:
        match statement:
            case ast.AnnAssign(target=ast.Name(id=name)):
                found[name] = True
            case ast.Assign(targets=[ast.Name(id=name)], value=value) if is_parameters or _is_plain(value):
                found[name] = False
            case _ if not is_parameters:
                return {}
    return found


def _is_plain(value: ast.expr) -> bool:
    """Whether a value is written out, and reads no variable."""
    return all(node.id == "Path" for node in ast.walk(value) if isinstance(node, ast.Name))

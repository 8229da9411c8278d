"""A report's parameters, read from its notebook's `parameters` cell.

That cell is the only declaration: flags, plan keys and validation all derive from it. Each parameter is one statement,
`name: type = default  # help`. The type and the help are optional.
"""

import ast
import io
import json
import tokenize
from pathlib import Path
from types import UnionType
from typing import Any, Literal, NamedTuple, Union, get_args, get_origin

from goldkit._findings import GoldkitError

# The default of an input that the example supplies.
EXAMPLE = "example"
TIMEOUT = 600.0
# Cell tags. A report runs the first kind and skips the second; neither is on its page.
NOTEBOOK_ONLY, WORKING = "notebook-only", "working"
# The tag by which papermill skips a cell.
SKIPPED = "skip-execution"
# The tag of a heading whose section unfolds on the page.
FOLDED = "folded"
_TYPES = {kind.__name__: kind for kind in (str, int, float, bool, list, dict, tuple, Path)} | {"Literal": Literal}


class Parameter(NamedTuple):
    name: str
    type: Any
    default: Any
    help: str
    is_annotated: bool

    @property
    def options(self) -> tuple[Any, ...]:
        """The alternatives of a union, or the one type."""
        return get_args(self.type) if get_origin(self.type) in (Union, UnionType) else (self.type,)

    @property
    def container(self) -> type | None:
        """`list` or `dict` if the parameter takes several values."""
        return next((kind for o in self.options for kind in (list, dict) if (get_origin(o) or o) is kind), None)

    @property
    def is_path(self) -> bool:
        return any(option is Path or Path in get_args(option) for option in self.options)

    @property
    def flag(self) -> str:
        name = self.name.removesuffix("s") if self.name in ("columns", "traffic_columns") else self.name
        return "--" + name.replace("_", "-")


class Declaration(NamedTuple):
    title: str
    parameters: dict[str, Parameter]


def declaration(notebook: Path) -> Declaration:
    """A notebook's title and parameters. No code in it is run."""
    try:
        cells = json.loads(notebook.read_bytes())["cells"]
        prose = "\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "markdown")
        code = ["".join(cell["source"]) for cell in cells if "parameters" in cell["metadata"].get("tags", ())]
        parameters = cell_parameters(code[0] if code else "")
    except (ValueError, KeyError, TypeError, SyntaxError, OSError) as error:
        raise GoldkitError(
            f"Cannot read the notebook {notebook.name}: {error}.",
            "Open it in JupyterLab, keep its parameters cell to plain assignments, and save it again.",
        ) from None
    title = next((line[2:].strip() for line in prose.splitlines() if line.startswith("# ")), notebook.stem)
    return Declaration(title, parameters)


def cell_parameters(source: str) -> dict[str, Parameter]:
    statements = ast.parse(source).body
    tokens = tokenize.generate_tokens(io.StringIO(source).readline)
    comments = {token.start[0]: token.string.lstrip("# ") for token in tokens if token.type == tokenize.COMMENT}
    found = {}
    for statement in statements:
        match statement:
            case ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as value, annotation=annotation):
                kind = _type(annotation)
            case ast.Assign(targets=[ast.Name(id=name)], value=value):
                kind = Any if _literal(value) is None else type(_literal(value))
                kind = int | float if kind is int else kind
            case _:
                continue
        comment = comments.get(statement.lineno, "")
        found[name] = Parameter(name, kind, _literal(value), comment, isinstance(statement, ast.AnnAssign))
    return found


def _literal(node: ast.expr) -> Any:
    try:
        return ast.literal_eval(node)
    except ValueError:
        return None


def _type(node: ast.expr) -> Any:
    """The type that an annotation names. One that goldkit does not know takes any value."""
    match node:
        case ast.BinOp(left=left, op=ast.BitOr(), right=right):
            return Union[_type(left), _type(right)]  # noqa: UP007
        case ast.Subscript(value=ast.Name(id="Literal" | "list" | "dict" | "tuple" as name), slice=inner):
            generic: Any = _TYPES[name]
            return generic[_literal(inner) if name == "Literal" else _type(inner)]
        case ast.Tuple(elts=parts):
            return tuple(map(_type, parts))
        case ast.Name(id=name):
            return _TYPES.get(name, Any)
        case ast.Constant(value=value) if value is None or value is ...:
            return value
        case _:
            return Any

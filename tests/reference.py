"""The reference, from the public docstrings and each room's `findings.toml`. `python -m tests.reference` writes it."""

import inspect
import re
import textwrap
from pathlib import Path

from numpydoc.docscrape import NumpyDocString

import goldkit as gk
from goldkit._display import glossary
from goldkit._findings import catalogue

ROOT = Path(__file__).parent.parent
PAGES = ROOT / "docs" / "reference"
NOTICE = "<!-- Made by python -m tests.reference. Edit the docstring, glossary or findings.toml, not this page. -->"
# The methods that are public. Other members of a class are public if its docstring lists them.
METHODS = {"Result": ["chart", "show", "to_json"], "Runs": ["cases", "against"]}


def public():
    """Each public function and class by its name."""
    found = {name: getattr(gk, name) for name in gk.__all__ if name not in ("charts", "stats")}
    found |= {f"charts.{name}": getattr(gk.charts, name) for name in gk.charts.__all__}
    return found | {f"stats.{name}": getattr(gk.stats, name) for name in gk.stats.__all__}


def methods(name):
    return {f"{name}.{method}": getattr(getattr(gk, name), method) for method in METHODS.get(name, ())}


def parsed(thing):
    return NumpyDocString(inspect.getdoc(thing))


def column_table(columns):
    rows = "".join(f"| `{name}` | {heading} | {meaning} |\n" for name, (heading, _, meaning) in columns.items())
    return f"| Column | Heading | Meaning |\n|---|---|---|\n{rows}".strip()


def tables(report):
    """What the glossary says of a report's tables and columns."""
    page = glossary.pages().get(report)
    if page is None:
        return []
    own = dict(page.get("columns", {}))
    for table, entry in page["tables"].items():
        own |= {f"{name}` in `{table}": column for name, column in entry.get("columns", {}).items()}
    rows = "".join(f"| `{name}` | {entry['about']} |\n" for name, entry in page["tables"].items())
    intro = (
        "`main` is `result.table`, and the rest are in `result.tables`. [Common columns](columns.md) are not repeated."
    )
    return ["## Tables", intro, f"| Table | Rows |\n|---|---|\n{rows}".strip(), column_table(own) if own else ""]


def columns_page():
    limits = "`low` and `high` are the limits of `estimate`, and `NAME_low` and `NAME_high` those of `NAME`."
    intro = f"These mean the same in every table, unless a function's page says otherwise. {limits}"
    return "\n\n".join(["# Columns", intro, column_table(glossary.pages()["common"]["columns"])])


def call(name, function):
    """A signature without its annotations."""
    parameters = inspect.signature(function).parameters.values()
    plain = inspect.Signature([p.replace(annotation=p.empty) for p in parameters if p.name != "self"])
    return "\n".join(textwrap.wrap(f"{name}{plain}", 110, subsequent_indent="    "))


def entries(items):
    lines = []
    for name, kind, description in items:
        lead = f"`{name}` ({kind})" if name and kind else f"`{name or kind}`"
        lines.append(f"- {lead}: " + textwrap.indent("\n".join(description), "  ").lstrip())
    return "\n".join(lines)


def entry(name, thing, level="#"):
    doc = parsed(thing)
    parts = [f"{level} {name}"]
    if not inspect.isclass(thing):
        parts.append(f"```text\n{call(name, thing)}\n```")
    parts += ["\n".join(doc["Summary"]), "\n".join(doc["Extended Summary"])]
    for section in ("Parameters", "Attributes", "Returns", "Raises"):
        if doc[section]:
            parts += [f"{level}# {section}", entries(doc[section])]
    for section in ("Notes", "References"):
        if doc[section]:
            parts += [f"{level}# {section}", "\n".join(doc[section])]
    parts += tables(name)
    if doc["Examples"]:
        parts += [f"{level}# Example", "```pycon\n" + "\n".join(doc["Examples"]) + "\n```"]
    parts += [entry(*method, level="##") for method in methods(name).items()]
    return "\n\n".join(filter(None, parts))


def findings_page():
    intro = (
        "An `error` is a rule or check that failed. A `warning` could reverse the answer, and a `note` cannot.\n"
        "Input that could be read in two ways gets no finding: it is refused, with exit code 2.\n\n"
        "Programs should read tables and exit codes. Sentences and notes may change in any release."
    )
    rooms = {}
    for code, (severity, meaning, title) in catalogue().items():
        rooms.setdefault(title, []).append(f"| `{code}` | {severity} | {meaning} |")
    parts = ["# Findings", intro]
    for title in sorted(rooms):
        parts += [f"## {title}", "\n".join(["| Code | Kind | Meaning |", "|---|---|---|", *rooms[title]])]
    return "\n\n".join(parts)


def index_page():
    rows = []
    for name, thing in public().items():
        summary = re.split(r"(?<=[.?]) ", " ".join(parsed(thing)["Summary"]))[0]
        rows.append(f"| [`{name}`]({name}.md) | {summary} |")
    table = "\n".join(["| Name | Job |", "|---|---|", *rows])
    more = "[Findings](findings.md) has the code of every caveat, and [Columns](columns.md) those that tables share."
    return f"# Reference\n\n{inspect.getdoc(gk)}\n\n{table}\n\n{more}"


def pages():
    """The text of each page, by its path."""
    texts = {name: entry(name, thing) for name, thing in public().items()}
    texts |= {"README": index_page(), "findings": findings_page(), "columns": columns_page()}
    return {PAGES / f"{name}.md": f"{NOTICE}\n\n{text}\n" for name, text in texts.items()}


if __name__ == "__main__":
    PAGES.mkdir(exist_ok=True)
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")

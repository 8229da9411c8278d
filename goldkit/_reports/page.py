"""An executed notebook as one HTML page: no code and no request."""

import hashlib
import re
from base64 import b64decode, b64encode
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from html import escape, unescape
from mimetypes import guess_type
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from markdown_it import MarkdownIt

from goldkit import __version__
from goldkit._display.html import templates
from goldkit._display.notebook import ASIDE
from goldkit._files.publish import Output, publish
from goldkit._reports.declaration import FOLDED, NOTEBOOK_ONLY, WORKING
from goldkit._reports.outputs import PAGE, linked_rows, rows_of
from goldkit._reports.simulated import MARK, is_simulated

_MARKDOWN = MarkdownIt("commonmark").enable("table")
_UNTRUSTED_CHART = re.compile(r'<img class="gk-untrusted"[^>]*>')
_PICTURE = re.compile(r"""(<img\b[^>]*?\ssrc=)(["'])(.*?)\2""")
_CSV_LINK = re.compile(r'<a download="rows\.csv" href="data:text/csv;base64,([^"]*)">')


def page(
    template: str, name: str, title: str, inputs: Sequence[Mapping[str, Any]], sortable: bool = False, **values: object
) -> str:
    """Fill a template that extends `page.html`. The only script that it allows is the one that sorts tables."""
    environment = templates()
    script = environment.loader.get_source(environment, "tables.js")[0].replace("\r\n", "\n")
    html = environment.get_template(template).render(
        name=name,
        title=title,
        inputs=inputs,
        simulated=is_simulated(origin["sha256"] for origin in inputs),
        made=datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC"),
        version=__version__,
        script=script if sortable else "",
        script_hash="sha256-" + b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        **values,
    )
    return str(html)


def page_files(path: Path, html: str) -> dict[Path, Output]:
    """A page, with each CSV that it holds moved to a linked file beside it."""
    tables: dict[str, Path] = {}

    def link(found: re.Match[str]) -> str:
        table = tables.setdefault(found[1], path.with_name(f"{path.stem}.rows-{len(tables) + 1}.csv"))
        return f'<a href="./{quote(table.name)}">'

    files = {path: Output(PAGE, _CSV_LINK.sub(link, html))}
    return files | {table: Output(rows_of(path), b64decode(content)) for content, table in tables.items()}


def publish_page(path: Path, files: Mapping[Path, Output], inputs: Collection[Path] = ()) -> None:
    """Write a page's files, and remove the tables that only the earlier page linked to."""
    publish(files, inputs=inputs, obsolete=[table for table in linked_rows(path) if table not in files])


def report_page(name: str, title: str, notebook: Any, result: Mapping[str, Any], folder: Path = Path()) -> str:
    """The notebook's prose and outputs, then the result's provenance. `folder` is the notebook's own."""
    parameters = {key: _written(value) for key, value in result["parameters"].items() if value not in (None, "")}
    opening, *sections = _sections(notebook, folder)
    sortable = any("gk-long-table" in block for section in [opening, *sections] for block in section.blocks)
    values = {"opening": opening.blocks, "sections": sections, "parameters": parameters}
    return page("report.html", name, title, result["inputs"], sortable, **values)


@dataclass
class _Section:
    """A heading's HTML, and that of the prose and outputs under it. `outputs` are those of its code cells."""

    heading: str = ""
    is_folded: bool = False
    blocks: list[str] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)


def _sections(notebook: Any, folder: Path) -> list[_Section]:
    """The opening and each `##` section. One whose code shows nothing is left out, prose and all."""
    sections, titled = [_Section()], False
    for cell in notebook.cells:
        tags = cell.metadata.get("tags", ())
        if NOTEBOOK_ONLY in tags or WORKING in tags:
            continue
        if cell.cell_type == "code":
            output = "".join(map(_output, cell.outputs))
            sections[-1].outputs.append(output)
            sections[-1].blocks.append(output)
        elif cell.cell_type == "markdown":
            source = cell.source
            if not titled:
                source = re.sub(r"(?m)^# .*$", "", source, count=1)
                titled = source != cell.source
            if source.startswith("## "):
                heading, _, source = source.partition("\n")
                sections.append(_Section(_MARKDOWN.renderInline(heading[3:]), FOLDED in tags))
            sections[-1].blocks.append(_with_pictures(_MARKDOWN.render(source), cell.get("attachments", {}), folder))
    return [sections[0], *(section for section in sections[1:] if not section.outputs or any(section.outputs))]


def _with_pictures(html: str, attachments: Mapping[str, Mapping[str, str]], folder: Path) -> str:
    """A page makes no request, so the pictures that are pasted in a cell, or lie in its folder, go inside it."""

    def inside(found: re.Match[str]) -> str:
        name = unquote(unescape(found[3]))
        forms = attachments.get(name.removeprefix("attachment:"), {})
        kind = guess_type(name)[0] or ""
        if not forms and kind.startswith("image/"):
            with suppress(OSError, ValueError):
                forms = {kind: b64encode((folder / name).read_bytes()).decode()}
        if not forms:
            return found[0]
        kind, content = next(iter(forms.items()))
        if content.lstrip().startswith("<"):
            content = b64encode(content.encode()).decode()
        return f'{found[1]}"data:{escape(kind)};base64,{escape(content)}"'

    return _PICTURE.sub(inside, html)


def _output(output: Any) -> str:
    if output.output_type == "stream":
        return f"<pre>{escape(output.text)}</pre>" if output.name == "stdout" else ""
    data = output.get("data", {})
    if "application/vnd.jupyter.widget-view+json" in data or ASIDE in output.get("metadata", {}):
        return ""
    if markup := data.get("text/html") or data.get("image/svg+xml"):
        # A page has the styles once for all its outputs, and its charts need no stand-in.
        styles = templates().get_template("parts.css").render()
        return _UNTRUSTED_CHART.sub("", markup.removeprefix(MARK)).replace(f"<style>{styles}</style>", "")
    if picture := next((kind for kind in ("image/png", "image/jpeg") if kind in data), None):
        return f'<img alt="" src="data:{picture};base64,{escape(data[picture])}">'
    if "text/markdown" in data:
        return str(_MARKDOWN.render(data["text/markdown"]))
    return f"<pre>{escape(data['text/plain'])}</pre>" if "text/plain" in data else ""


def _written(value: object) -> str:
    if isinstance(value, dict):
        stated = {key: item for key, item in value.items() if item not in (None, "")}
        return "; ".join(map(_setting, stated.items()))
    if isinstance(value, bool):
        return "yes" if value else "no"
    return ", ".join(map(_written, value)) if isinstance(value, list) else str(value)


def _setting(entry: tuple[str, object]) -> str:
    key, value = entry
    if isinstance(value, dict):
        return f"{key} ({_written(value)})" if value else key
    return f"{key} = {_written(value)}"
